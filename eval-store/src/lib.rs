//! The evaluation store: takes the parts of records in any order, and gives them back joined.
//!
//! Each shard of each run is one RocksDB database. Every call blocks.

mod assemble;
mod block;
mod compression;
mod database;
mod error;
mod format;
mod join;
mod parts;
mod payload_file;
mod sealed;
mod sorter;
mod store;
mod writer;

pub use block::partition;
pub use error::StoreError;
pub use sealed::SealedShard;
pub use store::Store;
pub use writer::ShardWriter;
