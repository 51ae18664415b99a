//! Gathers spans in memory, so that those of one block and side share a key in whatever order they
//! come, and each table gets its keys in order: a memtable takes scattered ones five times slower.

use std::ops::Range;

use prost::Message;

use crate::StoreError;
use crate::block::Block;
use crate::database::Appender;
use crate::format::{Side, Span, spans_key};

/// A key takes no further span at this size.
const SPANS_BYTES: usize = 64 << 10;

/// What a span costs beside its bytes, here and in a memtable.
const ENTRY_BYTES: usize = 48;

#[derive(Default)]
pub(crate) struct Sorter {
    bytes: Vec<u8>,
    entries: Vec<(Block, Side, Range<u32>)>,
    sequence: u64,
}

impl Sorter {
    pub fn push(
        &mut self,
        database: &mut Appender,
        (block, side): (Block, Side),
        span: &Span,
    ) -> Result<(), StoreError> {
        let start = self.bytes.len() as u32;
        span.encode_length_delimited(&mut self.bytes).expect("a vector grows");
        self.entries.push((block, side, start..self.bytes.len() as u32));
        if self.bytes.len() + self.entries.len() * ENTRY_BYTES >= database.table_bytes() {
            self.write(database)?;
            database.end_table()?;
        }
        Ok(())
    }

    /// Writes all that it has.
    pub fn write(&mut self, database: &mut Appender) -> Result<(), StoreError> {
        self.entries.sort_unstable_by_key(|(block, side, range)| (*block, *side, range.start));
        let mut spans = Vec::new();
        let mut entries = self.entries.drain(..).peekable();
        while let Some((block, side, range)) = entries.next() {
            spans.extend_from_slice(&self.bytes[range.start as usize..range.end as usize]);
            let goes_on = entries.peek().is_some_and(|next| (next.0, next.1) == (block, side));
            if !goes_on || spans.len() >= SPANS_BYTES {
                database.put(&spans_key(block, side, self.sequence), &spans)?;
                self.sequence += 1;
                spans.clear();
            }
        }
        self.bytes.clear();
        Ok(())
    }
}
