//! Compares the store with a naive join, on seeded runs of every shape.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use smial_link::{Outcome, Reason, Summary};
use smial_store::{SealedShard, Store, partition};
use smial_summary::Accumulator;
use smial_transport::{Batch, BatchBuilder, Id, Payload, Row};

use crate::{new_store, noise, read};

const FIRST_PLANNED_NS: u64 = 100;
const MEASURES: [&[(&str, f64)]; 3] = [&[], &[("rows", 3.0)], &[("bytes", 0.0), ("rows", -1.5)]];

struct Generator<'a> {
    rng: StdRng,
    texts: &'a [String],
    /// Half of it compresses.
    bytes: &'a [u8],
}

impl<'a> Generator<'a> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn slice(&mut self, len: usize) -> &'a [u8] {
        &self.bytes[self.rng.random_range(0..self.bytes.len() - len)..][..len]
    }

    fn ids(&mut self) -> Vec<Id<'a>> {
        let mut ids = Vec::new();
        for _ in 0..self.rng.random_range(1..4) {
            let count = self.pick(&[1, 5, 300]);
            match self.rng.random_range(0..5) {
                0 => ids.extend((0..count).map(|_| Id::Number(self.rng.random()))),
                1 => ids.extend(self.texts[..count as usize].iter().map(|text| Id::from(&**text))),
                2 => ids.extend((0..count).map(|back| Id::Number(u64::MAX - back))),
                3 => ids.extend((0..count).map(|step| Id::Number(step * 37))),
                _ => ids.extend((4000..4000 + count * 3).map(Id::Number)),
            }
        }
        ids.sort();
        ids.dedup();
        ids
    }

    /// One side for most of the IDs, in runs that differ only in their payloads' bytes.
    fn side(&mut self, ids: &[Id<'a>], template: fn(&mut Self) -> Row<'a>) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        let mut ids = ids.iter();
        while ids.len() > 0 {
            let (template, is_kept) = (template(self), self.rng.random_bool(0.9));
            for &id in ids.by_ref().take(self.pick(&[1, 1, 3, 40, 200])).filter(|_| is_kept) {
                let [expected, response] = [template.expected, template.response]
                    .map(|payload| Payload::Bytes(self.slice(payload.len() as usize)));
                rows.push(Row { id, expected, response, ..template });
            }
        }
        if self.rng.random_bool(0.3) {
            rows.shuffle(&mut self.rng);
        }
        rows
    }

    fn payload(&mut self) -> Payload<'a> {
        Payload::Bytes(&self.bytes[..self.pick(&[0, 1, 64, 64, 1500])])
    }

    fn task(&mut self) -> Row<'a> {
        Row {
            label: self.pick(&["", "q1", "q2"]),
            planned_ns: self.pick(&[0, FIRST_PLANNED_NS]),
            sent_ns: self.rng.random_range(100..104),
            time_limit_ns: self.pick(&[0, 0, 10]),
            warmup: self.rng.random_bool(0.1),
            expected: self.payload(),
            ..Row::default()
        }
    }

    fn delivery(&mut self) -> Row<'a> {
        Row { delivered_ns: self.rng.random_range(104..108), ..Row::default() }
    }

    fn response(&mut self) -> Row<'a> {
        let detail_len = self.pick(&[0, 0, 0, 20]);
        Row {
            answered_ns: self.rng.random_range(105..116),
            reason: self.pick(&[Reason::Unspecified, Reason::Unspecified, Reason::Truncated]),
            response: self.payload(),
            detail: self.slice(detail_len),
            measures: MEASURES[self.pick(&[0, 0, 0, 1, 2])].into(),
            ..Row::default()
        }
    }

    /// As a driver gives them: all sides at once, but not in every record.
    fn whole(&mut self) -> Row<'a> {
        let (task, delivery) = (self.task(), self.delivery());
        let Row { answered_ns, reason, response, detail, measures, .. } = self.response();
        let (delivered_ns, answered_ns) =
            (self.pick(&[delivery.delivered_ns, 0]), self.pick(&[answered_ns, 0]));
        Row { delivered_ns, answered_ns, reason, response, detail, measures, ..task }
    }

    fn batches(&mut self, ids: &[Id<'a>]) -> Vec<Batch> {
        let tasks = if self.rng.random_bool(0.3) { Self::whole } else { Self::task };
        let mut batches = Vec::new();
        for template in [tasks, Self::delivery, Self::delivery, Self::response, Self::response] {
            let (mut builder, size) = (BatchBuilder::default(), self.pick(&[1, 50, 2000]));
            for row in self.side(ids, template) {
                if builder.len() == size || !builder.accepts(row.id) {
                    batches.push(builder.finish());
                }
                builder.push(&row);
            }
            batches.push(builder.finish());
        }
        batches.shuffle(&mut self.rng);
        let digest_share = self.pick(&[0.0, 0.0, 0.5, 1.0]);
        for batch in batches.iter_mut().filter(|_| self.rng.random_bool(digest_share)) {
            batch.expected.digest();
            batch.responses.digest();
        }
        batches
    }
}

fn naive_join(batches: &[Batch]) -> (BTreeMap<Id<'_>, Row<'_>>, Summary) {
    let parts: Vec<_> = batches.iter().flat_map(Batch::rows).collect();
    let mut records = BTreeMap::new();
    for &Row { id, label, planned_ns, sent_ns, time_limit_ns, warmup, expected, .. } in &parts {
        let planned_ns = if planned_ns == 0 { sent_ns } else { planned_ns };
        if sent_ns != 0 {
            records.insert(
                id,
                Row {
                    id,
                    label,
                    planned_ns,
                    sent_ns,
                    time_limit_ns,
                    warmup,
                    expected,
                    ..Row::default()
                },
            );
        }
    }
    let mut deliveries: Vec<_> = parts.iter().filter(|part| part.delivered_ns != 0).collect();
    deliveries.sort_by_key(|part| std::cmp::Reverse(part.delivered_ns));
    for part in deliveries {
        records.entry(part.id).and_modify(|record| record.delivered_ns = part.delivered_ns);
    }
    let mut responses: Vec<_> = parts.iter().filter(|part| part.answered_ns != 0).collect();
    responses.sort_by_key(|part| part.answered_ns);
    let (mut duplicate_responses, mut unknown_responses) = (0, 0);
    for &Row { id, answered_ns, reason, response, detail, measures, .. } in responses {
        match records.get_mut(&id).filter(|record| (1..=answered_ns).contains(&record.delivered_ns))
        {
            None => unknown_responses += 1,
            Some(record) if record.answered_ns != 0 => duplicate_responses += 1,
            Some(record) => {
                *record = Row { answered_ns, reason, response, detail, measures, ..*record }
            }
        }
    }
    let mut accumulator = Accumulator::new(FIRST_PLANNED_NS);
    for record in records.values_mut() {
        let is_in_time = (1..=record.sent_ns + record.time_limit_ns).contains(&record.answered_ns);
        record.outcome = match record {
            _ if record.time_limit_ns != 0 && !is_in_time => Outcome::TimedOut,
            Row { answered_ns: 0, .. } => Outcome::Unanswered,
            Row { reason: Reason::Unspecified, .. } => Outcome::Answered,
            _ => Outcome::Failed,
        };
        accumulator.add(&Batch::from_iter([*record]));
    }
    (records, Summary { duplicate_responses, unknown_responses, ..accumulator.finish() })
}

fn store_in_shards(store: &Store, run: &str, shards: u32, batches: &[Batch]) -> Vec<SealedShard> {
    let mut writers: Vec<_> = (0..shards).map(|shard| store.create(run, shard).unwrap()).collect();
    for (shard, batch) in batches.iter().flat_map(|batch| partition(batch.clone(), shards)) {
        writers[shard as usize].append(batch).unwrap();
    }
    writers.into_iter().map(|writer| writer.seal().unwrap()).collect()
}

fn assert_records(shards: &[SealedShard], payloads: bool, expected: &BTreeMap<Id<'_>, Row<'_>>) {
    let shards: Vec<_> = shards.iter().map(|shard| read(shard, payloads)).collect();
    let mut unseen = expected.clone();
    for batches in &shards {
        for batch in batches {
            Batch::try_from(smial_link::Batch::from(batch)).expect("a joined batch may be sent");
        }
        let rows: Vec<_> = batches.iter().flat_map(Batch::rows).collect();
        assert!(rows.iter().map(|row| row.id).filter(|id| matches!(id, Id::Number(_))).is_sorted());
        for row in rows {
            let whole = unseen.remove(&row.id).expect("a task comes once");
            let bare = Row { expected: Payload::default(), response: Payload::default(), ..whole };
            assert_eq!(row, if payloads { whole } else { bare });
        }
    }
    assert!(unseen.is_empty());
}

#[test]
fn one_shard_or_seven_agree_with_a_naive_join() {
    let (_folder, store) = new_store();
    let texts: Vec<_> = (4000..4300).map(|number| number.to_string()).collect();
    let bytes = [noise(100_000), b"the same words again ".repeat(5_000)].concat();
    for seed in 0..30 {
        println!("seed {seed}");
        let mut generator =
            Generator { rng: StdRng::seed_from_u64(seed), texts: &texts, bytes: &bytes };
        let ids = generator.ids();
        let batches = generator.batches(&ids);
        let (records, summary) = naive_join(&batches);

        let count = if seed % 3 == 0 { 7 } else { 1 };
        let shards = store_in_shards(&store, &seed.to_string(), count, &batches);
        assert_records(&shards, true, &records);
        assert_records(&shards, false, &records);
        let mut merged = Summary::default();
        for shard in &shards {
            smial_summary::merge(&mut merged, &shard.summarise(FIRST_PLANNED_NS).unwrap());
        }
        assert_eq!(merged, summary);
        for &id in ids.sample(&mut generator.rng, 8).chain(&[Id::Number(1), Id::from("other")]) {
            let found: Vec<_> = shards.iter().filter_map(|it| it.lookup(id).unwrap()).collect();
            assert_eq!(
                found.iter().flat_map(Batch::rows).collect::<Vec<_>>(),
                Vec::from_iter(records.get(&id).copied())
            );
        }
    }
}
