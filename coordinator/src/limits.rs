//! The coordinator's deadlines and bounds.

use std::time::Duration;

/// How long a node may be silent or away before its run fails, unless configured otherwise.
pub const NODE_TIMEOUT: Duration = Duration::from_secs(10);

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
pub const DEFAULT_READY_TIMEOUT: Duration = Duration::from_secs(300);
pub const DEFAULT_SILENCE_LIMIT: Duration = Duration::from_secs(300);
/// Ten years, which keeps the sum of a clock reading and a time limit far from overflow.
pub const LONGEST_TIME_LIMIT: Duration = Duration::from_secs(3650 * 24 * 3600);

/// How long preparing may stand still.
pub const PREPARING_MS: u64 = 60_000;
/// An engine loads an image in silence, so each this many bytes of one add a millisecond.
pub const LOADED_BYTES_PER_MS: u64 = 5_000;
/// Sealing reads every record, so it gets a further millisecond for each [`SEALED_TASKS_PER_MS`].
pub const SEALING_MS: u64 = 600_000;
pub const SEALED_TASKS_PER_MS: u64 = 10;
pub const STOPPING_MS: u64 = 10_000;
/// Keeps a cancellation under two seconds, whatever the nodes do.
pub const CANCELLING_MS: u64 = 1_500;
/// After a restart no deadline falls sooner than this, so that nodes can say what they did meanwhile.
pub const RESUMING_MS: u64 = 10_000;

pub const MAX_COMPONENTS: usize = 1024;
pub const MAX_CLOSED_QUEUES: usize = 4096;
pub const MAX_QUEUE_NAME_BYTES: usize = 128;
/// Every node gets every component's launch and parameters with each change of the run.
pub const MAX_COMPONENTS_BYTES: usize = 2 << 20;

pub const MAX_QUEUED: usize = 20_000;
pub const MAX_KEY_BYTES: usize = 256;
/// How many of a call's submissions are checked side by side.
pub const CHECKS_AT_ONCE: usize = 4;
pub const EVENTS_IN_PAGE: i64 = 1000;
/// Start times are times of day, and the machine may sleep or have its clock set.
pub const LONGEST_ALARM: Duration = Duration::from_secs(10);
pub const MAX_SERIES_BYTES: usize = 64;
pub const MAX_TAGS: usize = 64;
pub const MAX_TAG_BYTES: usize = 256;
pub const MAX_DESCRIPTION_BYTES: usize = 1 << 20;
pub const MAX_PARAMETERS_BYTES: usize = 256 << 10;
pub const MAX_NAME_BYTES: usize = 255;

pub const DEFAULT_PAGE_SIZE: usize = 100;
pub const MAX_PAGE_SIZE: usize = 1000;
/// A page ends once it is this large, so that it fits the 4 MiB that gRPC clients take by default.
pub const PAGE_BYTES: usize = 2 << 20;

pub const LOG_PIECE_BYTES: usize = 64 << 10;
pub const LOG_TAIL_BYTES: u64 = 8 << 10;
pub const LOG_TAIL_LINES: usize = 20;

/// Messages on their way to one agent. One that falls further behind loses its session.
pub const OUTBOX_MESSAGES: usize = 256;
/// Messages from one agent that may wait in mailboxes. Its session is not read beyond that.
pub const INBOX_MESSAGES: usize = 64;

pub const MAX_RECORD_READERS: usize = 16;
pub const STREAM_WINDOW_BYTES: u32 = 1 << 20;
/// More than all stalled deliveries can hold, so that they never block an agent's heartbeats.
pub const CONNECTION_WINDOW_BYTES: u32 = 2 * MAX_RECORD_READERS as u32 * STREAM_WINDOW_BYTES;
/// How long a reader of records waits for a shard's node, which may be just starting.
pub const NODE_WAIT: Duration = Duration::from_secs(3);
/// How long a node may take over the next part of a delivery.
pub const DELIVERY_WAIT: Duration = Duration::from_secs(60);
/// How long connections get to close at shutdown.
pub const CLOSING_WAIT: Duration = Duration::from_millis(250);

pub const JOIN_TOKEN_LIFETIME: Duration = Duration::from_secs(3600);
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// TLS handshakes in progress. Further connections wait in the kernel.
pub const MAX_HANDSHAKES: usize = 1024;
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Frees the connections of callers that have vanished.
pub const PING_PERIOD: Duration = Duration::from_secs(60);

pub const DEFAULT_ATTEMPTS: u32 = 3;
pub const MAX_ATTEMPTS: u32 = 10;
pub const FAILURES_TO_SET_ASIDE: usize = 3;
pub const MAX_LABELS: usize = 64;
pub const MAX_SLOTS: u32 = 64;

pub const MAX_USERS: u32 = 100_000;
pub const MAX_OWN_BASELINES: u32 = 1000;
