//! Turns batches into spans and parts.

use smial_transport::{Batch, Column, Cursor, IdCursor, LabelCursor, Measure, Payloads};

use crate::StoreError;
use crate::block::{Block, slot_of, stretches};
use crate::compression::Probe;
use crate::database::Appender;
use crate::format::{INLINE_BYTES, Measured, Side, Span, Strings, stored_width};
use crate::parts::PartWriter;
use crate::payload_file::FileWriter;
use crate::sealed::SealedShard;
use crate::sorter::Sorter;
use crate::store::Shard;

/// A shard that takes records. Dropping it leaves the shard unsealed.
pub struct ShardWriter {
    shard: Shard,
    database: Appender,
    parts: PartWriter,
    /// For each side, that of its payloads and that of its details.
    probes: [[Probe; 2]; Side::ALL.len()],
    spans: Sorter,
    /// An append failed, so that records are missing.
    incomplete: bool,
}

impl ShardWriter {
    pub(crate) fn new(shard: Shard, database: Appender, payloads: FileWriter) -> Self {
        let (parts, probes) = (PartWriter::new(payloads), Default::default());
        Self { shard, database, parts, probes, spans: Sorter::default(), incomplete: false }
    }

    /// Stores each record's task if it has `sent_ns`, its delivery if it has `delivered_ns`, and its
    /// response if it has `answered_ns`. Blocks while the disk is behind.
    pub fn append(&mut self, batch: Batch) -> Result<(), StoreError> {
        let stretches = stretches(&batch.ids, |block| block);
        let absent = Batch::default();
        for side in Side::ALL {
            let Some(mut source) = Source::new(&batch, side, &absent) else { continue };
            for &(block, count) in &stretches {
                self.append_stretch(block, side, count, &mut source)
                    .inspect_err(|_| self.incomplete = true)?;
            }
        }
        Ok(())
    }

    /// Returns once every record is synced to disk.
    pub fn seal(mut self) -> Result<SealedShard, StoreError> {
        self.spans.write(&mut self.database)?;
        self.parts.close()?;
        self.database.close()?;
        if !self.incomplete {
            self.shard.mark_sealed()?;
        }
        self.shard.open()
    }

    fn append_stretch(
        &mut self,
        block: Block,
        side: Side,
        count: usize,
        source: &mut Source<'_>,
    ) -> Result<(), StoreError> {
        for (strings, probe) in source.strings.iter_mut().zip(&mut self.probes[side as usize]) {
            let data = strings.upcoming(count);
            strings.address = (data.len() >= INLINE_BYTES)
                .then(|| self.parts.write(&mut self.database, probe, data))
                .transpose()?;
        }
        let mut left = count;
        while left > 0 {
            let span = source.next_span(left);
            left -= span.count as usize;
            if span.stamp_ns != 0 {
                self.spans.push(&mut self.database, (block, side), &span)?;
            }
        }
        Ok(())
    }
}

/// Reads one side of a batch as spans.
struct Source<'a> {
    ids: IdCursor<'a>,
    labels: LabelCursor<'a>,
    /// The stamp, planned time, time limit, warm-up mark and reason.
    integers: [Cursor<'a>; 5],
    /// The payloads and the details.
    strings: [StringSource<'a>; 2],
    measures: &'a [Measure],
    index: usize,
}

impl<'a> Source<'a> {
    /// Columns that belong to another side are read from `absent`.
    fn new(batch: &'a Batch, side: Side, absent: &'a Batch) -> Option<Self> {
        let (stamps, payloads, task, response) = match side {
            Side::Task => (&batch.sent_ns, &batch.expected, batch, absent),
            Side::Delivery => (&batch.delivered_ns, &absent.expected, absent, absent),
            Side::Response => (&batch.answered_ns, &batch.responses, absent, batch),
        };
        let integers =
            [stamps, &task.planned_ns, &task.time_limit_ns, &task.warmup, &response.reasons];
        (!stamps.is_empty()).then(|| Self {
            ids: batch.ids.cursor(),
            labels: task.labels.cursor(),
            integers: integers.map(Column::cursor),
            strings: [payloads, &response.details].map(StringSource::new),
            measures: &response.measures,
            index: 0,
        })
    }

    /// The longest span of at most `most` records.
    fn next_span(&mut self, most: usize) -> Span {
        let (label, labelled) = self.labels.peek();
        let integers = self.integers.each_mut().map(Cursor::peek);
        let lengths = self.strings.each_mut().map(|strings| strings.lengths.peek());
        let most = if self.measures.is_empty() { most.min(labelled) } else { 1 };
        let most = integers.iter().chain(&lengths).fold(most, |most, run| most.min(run.count));
        let (slot, text_id, count) = match &mut self.ids {
            IdCursor::Text(text) => (0, text.take_bytes().to_vec(), 1),
            IdCursor::Numbers(numbers) => {
                let run = numbers.peek();
                let count = most.min(run.count);
                numbers.advance(count);
                (slot_of(run.value), Vec::new(), count)
            }
        };
        let measured = |measure: &Measure| {
            let value = measure.values[self.index];
            (!value.is_nan())
                .then(|| Measured { name: measure.name.clone(), bits: value.to_bits() })
        };
        let measures = self.measures.iter().filter_map(measured).collect();
        self.index += count;
        self.labels.advance(count);
        self.integers.iter_mut().for_each(|cursor| cursor.advance(count));
        let [payload, detail] = self.strings.each_mut().map(|strings| strings.take(count));
        let [stamp_ns, planned_ns, time_limit_ns, warmup, reason] = integers.map(|run| run.value);
        let (slot, count, label) = (slot as u32, count as u32, label.to_owned());
        Span {
            slot,
            text_id,
            count,
            stamp_ns,
            payload,
            label,
            planned_ns,
            time_limit_ns,
            warmup,
            reason,
            detail,
            measures,
        }
    }
}

/// Reads a column of payloads as [`Strings`].
struct StringSource<'a> {
    lengths: Cursor<'a>,
    data: &'a [u8],
    digests: bool,
    /// Where the start of `data` was written, unless it stays inline.
    address: Option<u64>,
}

impl<'a> StringSource<'a> {
    fn new(payloads: &'a Payloads) -> Self {
        let digests = payloads.are_digests() && !payloads.is_empty();
        Self { lengths: payloads.lengths().cursor(), data: payloads.data(), digests, address: None }
    }

    /// The bytes of the next `count` strings.
    fn upcoming(&self, mut count: usize) -> &'a [u8] {
        let (mut lengths, mut bytes) = (self.lengths.clone(), 0);
        while count > 0 {
            let run = lengths.peek();
            let taken = run.count.min(count);
            lengths.advance(taken);
            bytes += taken * stored_width(run.value, self.digests);
            count -= taken;
        }
        &self.data[..bytes]
    }

    /// The next `count` strings, which must have one length. Empty strings are not stored.
    fn take(&mut self, count: usize) -> Option<Strings> {
        let len = self.lengths.peek().value;
        self.lengths.advance(count);
        let (bytes, rest) = self.data.split_at(count * stored_width(len, self.digests));
        self.data = rest;
        let mut strings = Strings { len, digests: self.digests, ..Strings::default() };
        match &mut self.address {
            None => strings.inline = bytes.to_vec(),
            Some(address) => {
                strings.address = *address;
                *address += bytes.len() as u64;
            }
        }
        (len > 0).then_some(strings)
    }
}
