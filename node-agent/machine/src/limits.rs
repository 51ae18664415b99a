//! The bounds and periods of a run.

use std::time::Duration;

/// Calls of one side that may await the coordinator's answer.
pub const PENDING_REQUESTS: usize = 1024;

/// The size of those calls together.
pub const PENDING_REQUEST_BYTES: usize = 4 << 20;

/// The KPIs, sections and warnings that a node's components may report for one run.
pub const FINDINGS: usize = 10_000;

/// Their size together.
pub const FINDINGS_BYTES: usize = 24 << 20;

/// A longer cause of a failure is cut.
pub const CAUSE_BYTES: usize = 4096;

/// The longest name of a queue.
pub const QUEUE_NAME_BYTES: usize = 128;

/// Added to each deadline, so that a coordinator that is there is the one to name the cause.
pub const DEADLINE_GRACE: Duration = Duration::from_secs(2);

/// A component that is stopped in the middle of a run has this long to save its state.
pub const STOP_GRACE: Duration = Duration::from_secs(10);
