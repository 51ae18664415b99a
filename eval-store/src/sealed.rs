//! Reads a sealed shard.

use std::sync::Arc;

use smial_link::Summary;
use smial_summary::Accumulator;
use smial_transport::{Batch, Id};

use crate::StoreError;
use crate::assemble::{Assembler, Depth};
use crate::block::Block;
use crate::join::Join;
use crate::parts::Stored;

/// A shard whose records are complete and on disk.
#[derive(Clone)]
pub struct SealedShard {
    stored: Arc<Stored>,
}

impl SealedShard {
    pub(crate) fn new(stored: Stored) -> Self {
        Self { stored: Arc::new(stored) }
    }

    /// Its joined records: first those with integer IDs, ascending, then those with text IDs.
    /// Expected results and responses are read only for `payloads`. An error ends the records.
    pub fn records(
        &self,
        payloads: bool,
    ) -> impl Iterator<Item = Result<Batch, StoreError>> + Send + use<> {
        Records::new(self, if payloads { Depth::Payloads } else { Depth::Details })
    }

    /// The joined record of one task, with its payloads.
    pub fn lookup(&self, id: Id<'_>) -> Result<Option<Batch>, StoreError> {
        let (block, mut join) = (Block::of(id), Join::new());
        join.load(block, &mut self.stored.database.scan_from(block))?;
        let mut assembler = Assembler::new(Depth::Payloads);
        if let Some(joined) = join.get(id) {
            assembler.push(&self.stored, &joined)?;
        }
        assembler.finish()
    }

    /// Its counts and latencies, with periods counted from `first_planned_ns`.
    pub fn summarise(&self, first_planned_ns: u64) -> Result<Summary, StoreError> {
        let mut accumulator = Accumulator::new(first_planned_ns);
        let mut records = Records::new(self, Depth::Stamps);
        for batch in &mut records {
            accumulator.add(&batch?);
        }
        let Join { duplicate_responses, unknown_responses, .. } = records.join;
        Ok(Summary { duplicate_responses, unknown_responses, ..accumulator.finish() })
    }
}

struct Records {
    stored: Arc<Stored>,
    join: Join,
    next_block: Option<Block>,
    assembler: Assembler,
    failed: bool,
}

impl Records {
    fn new(shard: &SealedShard, depth: Depth) -> Self {
        let (stored, assembler) = (Arc::clone(&shard.stored), Assembler::new(depth));
        Self { stored, join: Join::new(), next_block: Some(Block::FIRST), assembler, failed: false }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, StoreError> {
        // A scan borrows the database, so it cannot outlive one batch.
        let mut scan = None;
        loop {
            if let Some(joined) = self.join.peek() {
                match self.assembler.push(&self.stored, &joined)? {
                    0 => break,
                    count => self.join.advance(count),
                }
            } else if let Some(block) = self.next_block {
                let scan = scan.get_or_insert_with(|| self.stored.database.scan_from(block));
                self.next_block = self.join.load(block, scan)?;
            } else {
                break;
            }
        }
        self.assembler.finish()
    }
}

impl Iterator for Records {
    type Item = Result<Batch, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.next_batch().inspect_err(|_| self.failed = true).transpose()
    }
}
