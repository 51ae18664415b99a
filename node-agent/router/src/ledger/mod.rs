//! The tasks that are sent and not yet resolved, kept as runs of IDs. It has no clock and no I/O.
//!
//! It decides when windows open and when a run has drained. The outcomes that count are the join's.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use smial_transport::{Batch, Id, Ids};
use twox_hash::XxHash3_128;

use crate::generators::planned_or_sent;

/// An integer ID, or above all of those the hash of a text ID.
type Key = u128;

/// Tasks with consecutive IDs that left together.
#[derive(Clone, Debug)]
pub struct Outstanding {
    first: Key,
    text: Option<Box<[u8]>>,
    pub count: u64,
    pub stream: u32,
    /// That of the first of the tasks that left together.
    pub planned_ns: u64,
    /// `u64::MAX` with no time limit.
    pub deadline_ns: u64,
}

impl Outstanding {
    pub fn ids(&self) -> impl Iterator<Item = Id<'_>> {
        (0..self.count).map(|index| {
            self.text.as_deref().map_or_else(|| Id::Number(self.first as u64 + index), Id::Text)
        })
    }

    fn end(&self) -> Key {
        self.first + Key::from(self.count)
    }

    fn part(&self, first: Key, end: Key) -> Self {
        Self { first, count: (end - first) as u64, ..self.clone() }
    }

    /// Runs with a time limit come first, the soonest due first; then the others, the oldest first.
    fn rank(&self) -> (u64, u64, Key) {
        (self.deadline_ns, self.planned_ns, self.first)
    }
}

pub struct Ledger {
    runs: BTreeMap<Key, Outstanding>,
    ranks: BTreeSet<(u64, u64, Key)>,
    most_runs: usize,
    exact: bool,
}

impl Ledger {
    pub fn new(most_runs: usize) -> Self {
        Self { runs: BTreeMap::new(), ranks: BTreeSet::new(), most_runs, exact: true }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Whether [`Self::expire`] has to let go of some tasks.
    pub fn is_overfull(&self) -> bool {
        self.runs.len() > self.most_runs
    }

    /// False once it has let go of a task whose answer would still count.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    pub fn next_deadline_ns(&self) -> u64 {
        self.ranks.first().map_or(u64::MAX, |rank| rank.0)
    }

    /// Adds tasks, or gives the ID of one that is outstanding already.
    pub fn add(&mut self, stream: u32, tasks: &Batch) -> Result<(), String> {
        let (mut planned, mut sent) = (tasks.planned_ns.cursor(), tasks.sent_ns.cursor());
        let mut limits = tasks.time_limit_ns.cursor();
        for (mut first, mut left, text) in key_runs(&tasks.ids) {
            while left > 0 {
                let (sent_ns, limit) = (sent.peek(), limits.peek());
                let count = left.min(sent_ns.count).min(limit.count);
                let run = Outstanding {
                    first,
                    text: text.map(Box::from),
                    count: count as u64,
                    stream,
                    planned_ns: planned_or_sent(planned.peek().value, sent_ns.value),
                    deadline_ns: if limit.value == 0 {
                        u64::MAX
                    } else {
                        sent_ns.value.saturating_add(limit.value)
                    },
                };
                if let Some(known) = self.overlap(first, run.end()) {
                    let repeated = known.part(known.first.max(first), known.end());
                    return Err(repeated.ids().take(1).map(|id| id.to_string()).collect());
                }
                (first, left) = (run.end(), left - count);
                self.insert(run);
                [&mut planned, &mut sent, &mut limits]
                    .into_iter()
                    .for_each(|cursor| cursor.skip(count));
            }
        }
        Ok(())
    }

    /// Removes the outstanding tasks among `ids`. `resolved` gets each run of them, in order,
    /// with the position in `ids` of its first.
    pub fn resolve(&mut self, ids: &Ids, mut resolved: impl FnMut(usize, &Outstanding)) {
        let mut position = 0;
        for (first, count, _) in key_runs(ids) {
            let end = first + count as Key;
            let mut next = first;
            while let Some(known) = self.take_overlap(next, end) {
                let (from, to) = (known.first.max(first), known.end().min(end));
                next = to;
                for (first, end) in [(known.first, from), (to, known.end())] {
                    if first < end {
                        self.insert(known.part(first, end));
                    }
                }
                resolved(position + (from - first) as usize, &known.part(from, to));
            }
            position += count;
        }
    }

    /// Removes the tasks whose deadline has passed. It also lets go of those with none if
    /// `give_up`, and of as many as it has no room for.
    pub fn expire(&mut self, now_ns: u64, give_up: bool, mut removed: impl FnMut(&Outstanding)) {
        loop {
            let due = self.ranks.first().filter(|rank| rank.0 < now_ns);
            let unlimited = self.ranks.range((u64::MAX, 0, 0)..).next();
            let surplus = match (give_up, self.is_overfull()) {
                (_, true) => unlimited.or(self.ranks.first()),
                (true, false) => unlimited,
                (false, false) => None,
            };
            self.exact &= due.is_some() || surplus.is_none();
            let Some(run) = due.or(surplus).map(|rank| rank.2).and_then(|key| self.remove(key))
            else {
                return;
            };
            removed(&run);
        }
    }

    /// The first run that has a key in `first..end`.
    fn overlap(&self, first: Key, end: Key) -> Option<&Outstanding> {
        let overlapping = self.runs.range(..end).rev().map(|(_, run)| run);
        overlapping.take_while(|run| run.end() > first).last()
    }

    fn take_overlap(&mut self, first: Key, end: Key) -> Option<Outstanding> {
        if first == end {
            return None;
        }
        // Mostly a run starts at `first`, which takes one search of the tree.
        self.remove(first).or_else(|| {
            let covering = self.runs.range(..first).next_back().filter(|(_, it)| it.end() > first);
            let (&key, _) = covering.or_else(|| self.runs.range(first..end).next())?;
            self.remove(key)
        })
    }

    fn insert(&mut self, run: Outstanding) {
        self.ranks.insert(run.rank());
        self.runs.insert(run.first, run);
    }

    fn remove(&mut self, key: Key) -> Option<Outstanding> {
        self.runs.remove(&key).inspect(|run| {
            self.ranks.remove(&run.rank());
        })
    }
}

/// Each run of IDs as its first key, its length and, for a text ID, the text.
fn key_runs(ids: &Ids) -> impl Iterator<Item = (Key, usize, Option<&[u8]>)> {
    let (numbers, text) = match ids {
        Ids::Numbers(numbers) => (Some(numbers.runs()), None),
        Ids::Text(_) => (None, Some(ids.iter())),
    };
    let numbers = numbers.into_iter().flatten().map(|run| (run.value.into(), run.count, None));
    numbers.chain(text.into_iter().flatten().filter_map(|id| match id {
        Id::Text(text) => Some((XxHash3_128::oneshot(text) >> 2 | 1 << 126, 1, Some(text))),
        Id::Number(_) => None,
    }))
}
