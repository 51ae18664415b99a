//! The messages that components and agents exchange: the package `smial.link.v1`.

include!(concat!(env!("OUT_DIR"), "/smial.link.v1.rs"));

/// The variable that holds the path of a component's socket.
pub const SOCKET_VARIABLE: &str = "SMIAL_SOCKET";

/// For a component that has no image: the folder that holds its side's [`Folder`]s on this node.
pub const FOLDERS_VARIABLE: &str = "SMIAL_FOLDERS";

/// For a component that has no image: where it may leave a folder for later experiments.
pub const KEPT_VARIABLE: &str = "SMIAL_KEPT";

/// The parameter that holds the path of an earlier experiment's records, when they are scored again.
pub const STORED_RECORDS: &str = "smial.stored_records";

/// How that file starts. Batches follow, each after its length in 4 bytes, big-endian.
pub const STORED_RECORDS_HEADER: &[u8] = b"smial records 1\n";

/// The file among a side's folders that has the output of a transcribed component.
pub fn transcript_name(component: &str) -> String {
    format!(".{component}.log")
}

impl Side {
    /// Its public name.
    pub fn name(self) -> &'static str {
        if self == Self::System { "system" } else { "benchmark" }
    }

    /// Whether components of this side may use queues of `scope`.
    pub fn may_use(self, scope: Scope) -> bool {
        matches!(
            (self, scope),
            (Self::Benchmark, Scope::Benchmark | Scope::Shared)
                | (Self::System, Scope::System | Scope::Shared)
        )
    }
}

impl Outcome {
    /// Its public name, once it is known.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Unspecified => None,
            Self::Answered => Some("answered"),
            Self::Failed => Some("failed"),
            Self::TimedOut => Some("timed_out"),
            Self::Unanswered => Some("unanswered"),
        }
    }
}

impl Reason {
    /// Its public name, if there is a reason.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Unspecified => None,
            Self::Error => Some("error"),
            Self::OutOfMemory => Some("out_of_memory"),
            Self::Unsupported => Some("unsupported"),
            Self::Truncated => Some("truncated"),
        }
    }
}

impl From<frame::Body> for Frame {
    fn from(body: frame::Body) -> Self {
        Self { body: Some(body), more: false }
    }
}
