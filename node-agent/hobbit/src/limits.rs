//! The gateway's bounds. Those of its broker are in `smial_amqp::limits`.

use std::time::Duration;

/// The disk space that an experiment's waiting messages may take.
pub const QUOTA_BYTES: u64 = 16 << 30;
/// The memory for the IDs and time stamps of the tasks in the built-in storage.
pub const LEDGER_BYTES: usize = 512 << 20;
/// The memory for expected results that came before their tasks; the rest wait on disk.
pub const EARLY_BYTES: usize = 16 << 20;
/// The messages that go to the storage's thread at once.
pub const PARCEL_BYTES: usize = 1 << 20;

/// All result models of an experiment.
pub const RESULT_BYTES: usize = 32 << 20;
/// The triples that a result can hold, as Turtle.
pub const KEPT_TRIPLES_BYTES: usize = 4 << 20;
/// The points of all series of a result.
pub const SERIES_POINTS: usize = 50_000;
/// KPIs, and the length of one that is a text.
pub const KPIS: usize = 4096;
pub const KPI_TEXT_CHARACTERS: usize = 200;

/// A request in JSON.
pub const REQUEST_BYTES: usize = 1 << 20;
/// Linux starts no program with a longer variable.
pub const VARIABLE_BYTES: usize = (128 << 10) - 1;
// These four are for each side, so that neither can use up the other's.
pub const CONTAINERS: usize = 500;
pub const WAITING_REPLIES: usize = 4096;
pub const ERROR_REPORTS: usize = 32;
pub const WARNINGS: usize = 64;
pub const ERROR_TEXT_CHARACTERS: usize = 8192;
/// The names of the queues that the system has written to.
pub const REMEMBERED_QUEUES: usize = 8192;
pub const LOGGED_REFUSALS: usize = 1000;

/// A controller ignores the end of a container whose name it has yet to write down.
pub const NAME_SETTLES: Duration = Duration::from_millis(500);
/// How long the connections of a container that has ended may stay open and silent.
pub const LAST_WORDS: Duration = Duration::from_secs(5);
/// How long all may be silent after a container could not be started. HOBBIT's newer library takes
/// the refusal for a name, and would wait for ever.
pub const STUCK: Duration = Duration::from_secs(60);
