//! What the members of enums are called in messages, on pages and in JSON.

use crate::Load;

macro_rules! names {
    ($($kind:ident { $($member:ident $name:literal,)* })*) => {$(
        impl crate::$kind {
            /// Its public name.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$member => $name,)*
                }
            }
        }
    )*};
}

names! {
    ChallengeStage {
        Unspecified "unknown", Open "open", Closed "closed", Running "running",
        Embargoed "embargoed", Published "published",
    }
    EntryKind {
        Unspecified "entry", Benchmark "benchmark", System "system",
    }
    EventKind {
        Unspecified "unknown", Created "created", StateChanged "state_changed",
        Rescheduled "rescheduled", Deleted "deleted",
    }
    NodeRole {
        Unspecified "unknown", Benchmark "benchmark", System "system", Store "store",
    }
    Party {
        Unspecified "platform", Platform "platform", Benchmark "benchmark", System "system",
    }
    Phase {
        Unspecified "unknown", Preparing "preparing", Initialising "initialising",
        Running "running", Draining "draining", Sealing "sealing", Evaluating "evaluating",
        Stopping "stopping",
    }
    Standing {
        Unspecified "unknown", Active "active", Drained "drained", SetAside "set_aside",
        Removed "removed",
    }
    State {
        Unspecified "unknown", Queued "queued", Preparing "preparing",
        Initialising "initialising", Running "running", Evaluating "evaluating",
        Finished "finished", Failed "failed", Cancelled "cancelled",
    }
    TokenRole {
        Unspecified "unknown", Join "join", Guest "guest", Member "member", Organiser "organiser",
        Admin "admin",
    }
}

impl Load {
    /// Its public name, if it is known.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Unspecified => None,
            Self::OpenLoop => Some("open-loop"),
            Self::ClosedLoop => Some("closed-loop"),
            Self::Saturation => Some("saturation"),
        }
    }
}
