//! An agent's decisions, with no I/O or clock. The agent's actors carry them out, and so does the
//! simulation of the control plane.

mod limits;
mod reports;
mod run;
mod runs;

pub use reports::{Follower, Reports};
pub use run::{Answer, Effect, Event, Machine, Ticket, party, platform_fault};
pub use runs::{Order, Runs, Step};
