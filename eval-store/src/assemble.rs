//! Collects joined records into batches, a run at a time.

use smial_transport::limits::{BATCH_BYTES, MAX_BATCH_RECORDS, MAX_MEASURES};
use smial_transport::{
    Batch, Column, Id, Ids, LabelsBuilder, Measure, Payload, Payloads, PayloadsBuilder, Runs,
};

use crate::StoreError;
use crate::format::{Measured, Strings};
use crate::join::Joined;
use crate::parts::{PartReader, Stored};

/// What a run of records can cost in a batch's integer columns.
const RUN_BYTES: usize = 32;

/// How much of each record is wanted.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Depth {
    /// What the KPIs need.
    Stamps,
    /// Also details and measures.
    Details,
    /// Also expected results and responses.
    Payloads,
}

pub(crate) struct Assembler {
    depth: Depth,
    reader: PartReader,
    draft: Draft,
}

#[derive(Default)]
struct Draft {
    len: usize,
    bytes: usize,
    /// Holds the integer columns and the measures.
    batch: Batch,
    numbers: Runs<1>,
    text_ids: PayloadsBuilder,
    labels: LabelsBuilder,
    /// The expected results, responses and details.
    strings: [StringColumn; 3],
}

impl Assembler {
    pub fn new(depth: Depth) -> Self {
        Self { depth, reader: PartReader::default(), draft: Draft::default() }
    }

    /// Adds as many of the records as fit in the batch, and gives their number: 0 if it is full.
    pub fn push(&mut self, stored: &Stored, joined: &Joined<'_>) -> Result<usize, StoreError> {
        let (task, response) = (joined.task.span, joined.response.map(|response| response.span));
        let (payloads, details) = (self.depth >= Depth::Payloads, self.depth >= Depth::Details);
        let response_skip = joined.response.map_or(0, |response| response.skip);
        let strings = [
            (task.payload.as_ref().filter(|_| payloads), joined.task.skip),
            (response.and_then(|span| span.payload.as_ref()).filter(|_| payloads), response_skip),
            (response.and_then(|span| span.detail.as_ref()).filter(|_| details), response_skip),
        ];
        let measures = response.filter(|_| details).map_or(&[][..], |span| &span.measures);
        let draft = &mut self.draft;
        if !draft.accepts(joined.first_id, strings.map(|(strings, _)| strings), measures) {
            return Ok(0);
        }
        let width =
            strings.iter().filter_map(|(strings, _)| strings.map(Strings::width)).sum::<usize>();
        let fitting = (BATCH_BYTES - draft.bytes).checked_div(width).unwrap_or(usize::MAX);
        let count = joined
            .count
            .min(MAX_BATCH_RECORDS - draft.len)
            .min(fitting.max(usize::from(draft.len == 0)));
        if count == 0 {
            return Ok(0);
        }
        for (column, (strings, skip)) in draft.strings.iter_mut().zip(strings) {
            column.push(strings, count);
            if let Some(strings) = strings {
                self.reader.read(stored, strings, (skip, count), &mut column.data)?;
            }
        }
        draft.push_measures(measures);
        draft.push_columns(joined, count);
        draft.bytes += RUN_BYTES + count * width + task.text_id.len() + task.label.len();
        draft.bytes += size_of::<f64>() * count * draft.batch.measures.len();
        Ok(count)
    }

    /// Gives the batch, unless it is empty, and starts a new one.
    pub fn finish(&mut self) -> Result<Option<Batch>, StoreError> {
        let Draft { len, mut batch, numbers, mut text_ids, mut labels, strings, .. } =
            std::mem::take(&mut self.draft);
        batch.ids = if numbers.len() == len {
            Ids::Numbers(numbers)
        } else {
            Ids::Text(text_ids.finish(len))
        };
        batch.labels = labels.finish(len);
        let [expected, responses, details] = strings.map(StringColumn::finish);
        (batch.expected, batch.responses, batch.details) = (expected?, responses?, details?);
        for column in [&mut batch.time_limit_ns, &mut batch.warmup, &mut batch.reasons] {
            if column.sum() == 0 {
                *column = Column::default();
            }
        }
        for measure in &mut batch.measures {
            measure.values.resize(len, f64::NAN);
        }
        Ok((len > 0).then_some(batch))
    }
}

impl Draft {
    fn accepts(&self, id: Id<'_>, strings: [Option<&Strings>; 3], measures: &[Measured]) -> bool {
        let known = &self.batch.measures;
        let new_measures =
            measures.iter().filter(|new| known.iter().all(|column| column.name != new.name));
        self.len == 0
            || (self.bytes < BATCH_BYTES
                && matches!(id, Id::Text(_)) == self.numbers.is_empty()
                && self
                    .strings
                    .iter()
                    .zip(strings)
                    .all(|(column, strings)| column.accepts(strings))
                && known.len() + new_measures.count() <= MAX_MEASURES)
    }

    /// Sets the measures of the next record. A span that has any holds only one record.
    fn push_measures(&mut self, measures: &[Measured]) {
        let columns = &mut self.batch.measures;
        for Measured { name, bits } in measures {
            let position =
                columns.iter().position(|column| column.name == *name).unwrap_or_else(|| {
                    columns.push(Measure { name: name.clone(), ..Measure::default() });
                    columns.len() - 1
                });
            columns[position].values.resize(self.len, f64::NAN);
            columns[position].values.push_back(f64::from_bits(*bits));
        }
    }

    fn push_columns(&mut self, joined: &Joined<'_>, count: usize) {
        let (task, response) = (joined.task.span, joined.response.map(|response| response.span));
        match joined.first_id {
            Id::Number(number) => self.numbers.push_run(number, count),
            Id::Text(text) => self.text_ids.set(self.len, Payload::Bytes(text)),
        }
        self.labels.set_run(self.len, &task.label, count);
        let batch = &mut self.batch;
        batch
            .planned_ns
            .push_run(if task.planned_ns == 0 { task.stamp_ns } else { task.planned_ns }, count);
        batch.sent_ns.push_run(task.stamp_ns, count);
        batch.delivered_ns.push_run(joined.delivered_ns, count);
        batch.answered_ns.push_run(response.map_or(0, |span| span.stamp_ns), count);
        batch.time_limit_ns.push_run(task.time_limit_ns, count);
        batch.warmup.push_run(task.warmup, count);
        batch.outcomes.push_run(joined.outcome() as u64, count);
        batch.reasons.push_run(response.map_or(0, |span| span.reason), count);
        self.len += count;
    }
}

/// A column of payloads that is filled straight from storage.
#[derive(Default)]
struct StringColumn {
    lengths: Column,
    data: Vec<u8>,
    /// Unknown while all strings are empty.
    digests: Option<bool>,
}

impl StringColumn {
    fn accepts(&self, strings: Option<&Strings>) -> bool {
        self.digests.zip(strings).is_none_or(|(digests, strings)| digests == strings.digests)
    }

    /// Adds `count` strings, whose bytes the caller then appends to `data`.
    fn push(&mut self, strings: Option<&Strings>, count: usize) {
        let empty = match (strings, self.digests) {
            (None, _) => count,
            (Some(_), None) => self.lengths.len(),
            (Some(_), Some(_)) => 0,
        };
        self.digests = self.digests.or(strings.map(|strings| strings.digests));
        if self.digests == Some(true) && empty > 0 {
            self.data.extend(Payload::default().hash().to_le_bytes().repeat(empty));
        }
        self.lengths.push_run(strings.map_or(0, |strings| strings.len), count);
    }

    fn finish(self) -> Result<Payloads, StoreError> {
        let Some(digests) = self.digests else { return Ok(Payloads::default()) };
        Payloads::new(self.lengths, self.data.into(), digests).map_err(StoreError::damaged)
    }
}
