//! RocksDB, set up for one burst of writes, within a memory budget.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rocksdb::{
    BlockBasedOptions, Cache, DB, DBCompressionType, DBPinnableSlice, DBRawIterator, FlushOptions,
    LogLevel, Options, WriteBatch, WriteOptions,
};

use crate::StoreError;
use crate::block::Block;
use crate::format::{Side, spans_key};

/// The tables that the shards of a node are gathering may hold this much together. Each may have
/// two more on their way to the disk.
const GATHERING_BYTES: usize = 24 << 20;
const MEMTABLES: i32 = 3;
const CACHE_BYTES: usize = 16 << 20;

/// Entries are written together, since a write costs more than a small entry.
const WRITE_BATCH_BYTES: usize = 128 << 10;

/// What the shards of a node share.
#[derive(Clone)]
pub(crate) struct Engine {
    options: Options,
    writers: Arc<AtomicUsize>,
}

impl Engine {
    pub fn new() -> Result<Self, StoreError> {
        // A shard that is dropped unsealed is of no use, so nobody should wait for its flush.
        let mut options =
            Options::default().get_options_from_string("avoid_flush_during_shutdown=true")?;
        options.create_if_missing(true);
        options.set_log_level(LogLevel::Error);
        options.set_stats_dump_period_sec(0);
        options.set_stats_persist_period_sec(0);
        options.set_max_background_jobs(16);
        options.set_bytes_per_sync(1 << 20);
        options.set_max_open_files(64);
        options.set_table_cache_num_shard_bits(0);
        options.set_max_file_opening_threads(1);
        options.set_advise_random_on_open(false);
        options.set_compression_type(DBCompressionType::None);
        // `Appender::end_table` comes before this size.
        options.set_write_buffer_size(2 * GATHERING_BYTES);
        options.set_arena_block_size(1 << 20);
        options.set_max_write_buffer_number(MEMTABLES);
        // Level 0 must not grow without end: reads visit each of its tables, and a scan holds
        // them all open.
        options.set_level_zero_file_num_compaction_trigger(24);
        options.set_level_zero_slowdown_writes_trigger(96);
        options.set_level_zero_stop_writes_trigger(96);
        let mut tables = BlockBasedOptions::default();
        tables.set_block_size(16 << 10);
        tables.set_block_cache(&Cache::new_lru_cache(CACHE_BYTES));
        options.set_block_based_table_factory(&tables);
        Ok(Self { options, writers: Arc::default() })
    }

    pub fn create(&self, folder: &Path) -> Result<Appender, StoreError> {
        let mut write = WriteOptions::new();
        write.disable_wal(true);
        let database = DB::open(&self.options, folder)?;
        self.writers.fetch_add(1, Ordering::Relaxed);
        let (batch, writers) = (WriteBatch::new(), Arc::clone(&self.writers));
        Ok(Appender { database, write, batch, writers })
    }

    pub fn open(&self, folder: &Path) -> Result<Database, StoreError> {
        Ok(Database(DB::open_for_read_only(&self.options, folder, false)?))
    }
}

/// The database of a sealed shard.
pub(crate) struct Database(DB);

impl Database {
    /// Scans spans, from the start of `block` on.
    pub fn scan_from(&self, block: Block) -> DBRawIterator<'_> {
        let mut scan = self.0.raw_iterator();
        scan.seek(spans_key(block, Side::Task, 0));
        scan
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<DBPinnableSlice<'_>>, StoreError> {
        Ok(self.0.get_pinned(key)?)
    }
}

/// A database that is being written.
///
/// It keeps to the budget itself, because a `WriteBufferManager` can stall every shard once one of
/// them cannot flush.
pub(crate) struct Appender {
    database: DB,
    write: WriteOptions,
    batch: WriteBatch,
    /// How many share the budget.
    writers: Arc<AtomicUsize>,
}

impl Appender {
    /// This shard's share of the budget.
    pub fn table_bytes(&self) -> usize {
        GATHERING_BYTES / self.writers.load(Ordering::Relaxed)
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<(), StoreError> {
        self.batch.put(key, value);
        if self.batch.size_in_bytes() < WRITE_BATCH_BYTES { Ok(()) } else { self.write_batch() }
    }

    /// Sends what was put on its way to the disk, and blocks while that is behind.
    pub fn end_table(&mut self) -> Result<(), StoreError> {
        self.write_batch()?;
        let mut in_background = FlushOptions::new();
        in_background.set_wait(false);
        Ok(self.database.flush_opt(&in_background)?)
    }

    /// Syncs everything, and closes the database.
    pub fn close(mut self) -> Result<(), StoreError> {
        self.write_batch()?;
        Ok(self.database.flush()?)
    }

    fn write_batch(&mut self) -> Result<(), StoreError> {
        Ok(self.database.write_opt(std::mem::take(&mut self.batch), &self.write)?)
    }
}

impl Drop for Appender {
    fn drop(&mut self) {
        self.writers.fetch_sub(1, Ordering::Relaxed);
    }
}
