//! The gRPC services of the coordinator: the package `smial.v1`.

#![allow(clippy::large_enum_variant, clippy::too_many_lines, reason = "generated code")]

mod figures;
mod names;

tonic::include_proto!("smial.v1");

/// The encoded `FileDescriptorSet` of the package and its imports, with their comments.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The most experiments in a [`SubmitManyRequest`].
pub const MAX_SUBMISSIONS_IN_CALL: usize = 1000;

/// An agent and its coordinator must agree on this.
pub const PROTOCOL_VERSION: u32 = 1;

/// The largest message that a peer must accept: a batch that holds one record of the largest size.
pub const MAX_MESSAGE_BYTES: usize = 529 << 20;

/// The metadata key that names the field at fault in an `INVALID_ARGUMENT` error.
pub const FIELD_KEY: &str = "smial-field";

/// The name of the data set in which a side's commands start.
pub const WORKING_FOLDER: &str = ".";

/// How long nodes have to answer a [`Survey`], and so how long they admit each other for it.
pub const SURVEY_TIME: std::time::Duration = std::time::Duration::from_secs(120);

impl Trace {
    /// The trace's ID, in hexadecimal.
    pub fn id(&self) -> Option<&str> {
        self.traceparent.split('-').nth(1)
    }
}

impl State {
    /// Whether the experiment will never change again.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Cancelled)
    }
}

impl Node {
    /// What it is doing, such as `draining`.
    pub fn state(&self) -> &'static str {
        match (self.connected, self.standing(), self.experiments.is_empty()) {
            (false, ..) => "away",
            (_, Standing::SetAside, _) => "set aside",
            (_, Standing::Drained, false) => "draining",
            (_, Standing::Drained, true) => "drained",
            (.., false) => "busy",
            (.., true) => "free",
        }
    }
}

impl DataSet {
    /// Whether components of this side may see it.
    pub fn is_seen_by(&self, side: smial_link::Side) -> bool {
        if side == smial_link::Side::System { self.system } else { self.benchmark }
    }

    /// Whether a side on this node may see it.
    pub fn is_for(&self, member: &Member) -> bool {
        self.benchmark && member.benchmark || self.system && member.system
    }

    /// Whether it is never hashed or copied.
    pub fn is_secret(&self) -> bool {
        self.sha256.is_empty()
    }
}
