//! The broker's bounds.

use std::time::Duration;

/// The largest frame, as RabbitMQ offers it.
pub const FRAME_BYTES: usize = 128 << 10;
/// The smallest limit on frames that the specification lets a client ask for.
pub const LEAST_FRAME_BYTES: usize = 4096;
/// The largest body, as in RabbitMQ 3.
pub const BODY_BYTES: u64 = 128 << 20;
/// What the half-received messages of one connection may hold.
pub const INCOMPLETE_BYTES: usize = 2 * BODY_BYTES as usize;

pub const CONNECTIONS: usize = 4096;
/// For each connection.
pub const CHANNELS: u16 = 2047;
/// Queues, exchanges, bindings and consumers: this many of each.
pub const ENTITIES: usize = 8192;

/// Waiting messages that all queues together keep in memory.
pub const WAITING_BYTES: usize = 256 << 20;
/// A queue shorter than this stays in memory, however long the others are.
pub const SHORT_QUEUE_BYTES: usize = 32 << 10;
/// A backlog's files are about this large, and each is deleted once it has been read.
pub const SEGMENT_BYTES: u64 = 256 << 20;

/// Unacknowledged messages that all channels together keep.
pub const UNACKNOWLEDGED_BYTES: usize = 256 << 20;
/// Consumers with no prefetch limit may never acknowledge, so a channel keeps only their newest.
pub const RECALLABLE_BYTES: usize = 4 << 20;

/// A connection with this much unsent gets no further delivery.
pub const OUTPUT_BYTES: usize = 256 << 10;
/// The replies that may pile up on top of that before the client counts as deaf.
pub const UNREAD_REPLY_BYTES: usize = 8 << 20;

pub const HEARTBEAT_SECONDS: u16 = 60;
/// How long a client may take to be admitted, and again to open its connection.
pub const OPENING: Duration = Duration::from_secs(60);
/// How long a client may take to confirm that its connection is closed.
pub const CLOSING: Duration = Duration::from_secs(3);
