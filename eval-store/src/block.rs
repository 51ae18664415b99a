//! Blocks of task IDs: the unit of sharding and of joining.

use smial_transport::{Batch, BatchBuilder, Id, Ids};
use twox_hash::XxHash3_64;

/// The integer IDs in a block.
pub(crate) const BLOCK_IDS: usize = 4096;

/// Below this mean length, slices of a batch cost more to move than copies of its records.
const SHORTEST_SLICE: usize = 64;

/// Consecutive integer IDs, or the text IDs with one hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Block {
    Numbers(u64),
    Text(u64),
}

impl Block {
    pub const FIRST: Self = Self::Numbers(0);

    pub fn of(id: Id<'_>) -> Self {
        match id {
            Id::Number(number) => Self::Numbers(number / BLOCK_IDS as u64),
            Id::Text(text) => Self::Text(XxHash3_64::oneshot(text)),
        }
    }

    fn shard(self, shards: u32) -> u32 {
        let (Self::Numbers(number) | Self::Text(number)) = self;
        (number % u64::from(shards)) as u32
    }
}

/// The place of an integer ID in its block.
pub(crate) fn slot_of(number: u64) -> usize {
    (number % BLOCK_IDS as u64) as usize
}

/// Cuts IDs into stretches whose blocks have the same `group`, and gives the length of each.
pub(crate) fn stretches<G: PartialEq>(ids: &Ids, group: impl Fn(Block) -> G) -> Vec<(G, usize)> {
    let mut stretches: Vec<(G, usize)> = Vec::new();
    let mut push = |id: Id<'_>, count: usize| match (group(Block::of(id)), stretches.last_mut()) {
        (group, Some((last, len))) if *last == group => *len += count,
        (group, _) => stretches.push((group, count)),
    };
    match ids {
        Ids::Text(_) => ids.iter().for_each(|id| push(id, 1)),
        Ids::Numbers(numbers) => {
            for run in numbers.runs() {
                let mut done = 0;
                while done < run.count {
                    let first = run.value + done as u64;
                    let count = (run.count - done).min(BLOCK_IDS - slot_of(first));
                    push(Id::Number(first), count);
                    done += count;
                }
            }
        }
    }
    stretches
}

/// Splits a batch over shards, keeping the order of each shard's records. A shard may be named more
/// than once. Payloads are copied only if the IDs are scattered.
pub fn partition(mut batch: Batch, shards: u32) -> Vec<(u32, Batch)> {
    if shards <= 1 {
        return vec![(0, batch)];
    }
    let stretches = stretches(&batch.ids, |block| block.shard(shards));
    if stretches.len() <= (batch.len() / SHORTEST_SLICE).max(2) {
        return stretches
            .into_iter()
            .map(|(shard, count)| (shard, batch.split_to(count)))
            .collect();
    }
    let mut builders: Vec<_> = (0..shards).map(|_| BatchBuilder::default()).collect();
    let mut rows = batch.rows();
    for (shard, count) in stretches {
        rows.by_ref().take(count).for_each(|row| builders[shard as usize].push(&row));
    }
    let used = (0..).zip(builders).filter(|(_, builder)| !builder.is_empty());
    used.map(|(shard, mut builder)| (shard, builder.finish())).collect()
}
