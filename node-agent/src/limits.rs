//! The agent's bounds and periods.

use std::time::Duration;

/// Links that one component may have open. One more is refused.
pub const OPEN_LINKS: usize = 1024;

/// The most of a log that travels in one message.
pub const LOG_PIECE_BYTES: u64 = 1 << 20;

/// While the coordinator takes a log, its writer may be this far ahead. It keeps a cancel quick.
pub const LOG_BACKLOG_BYTES: u64 = 4 << 20;

/// Deliveries of records at once. One more is refused.
pub const FETCHES: usize = 256;

/// How long an ended component's output may stay open.
pub const OUTPUT_GRACE: Duration = Duration::from_secs(2);

/// How long an agent that shuts down waits for its runs.
pub const SHUTDOWN_TIME: Duration = Duration::from_secs(10);

/// How often traffic is reported.
pub const REPORT_PERIOD: Duration = Duration::from_millis(250);

/// How often a sign of life is sent.
pub const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);
