//! Builds summaries from records, and merges them.

use smial_link::{Outcome, Summary, Tally};
use smial_transport::Batch;

use crate::histogram::{self, Precision};
use crate::tally::{self, Alike};

/// The most labels that a summary lists. It keeps those that sort first.
pub const MAX_LABELS: usize = 10_000;

/// The most periods in a summary. They start at one second, and double until the run fits.
pub const MAX_PERIODS: u64 = 1_000;

const SHORTEST_PERIOD_NS: u64 = 1_000_000_000;

/// Summarises joined records.
pub struct Accumulator {
    summary: Summary,
    first_planned_ns: u64,
}

impl Accumulator {
    /// Periods count from `first_planned_ns`, which must be the same in all summaries that merge.
    pub fn new(first_planned_ns: u64) -> Self {
        Self {
            summary: Summary { period_ns: SHORTEST_PERIOD_NS, ..Summary::default() },
            first_planned_ns,
        }
    }

    /// Adds joined records. Neighbours with equal stamps cost as much as one.
    pub fn add(&mut self, batch: &Batch) {
        let mut labels = batch.labels.cursor();
        let mut cursors = [
            &batch.planned_ns,
            &batch.sent_ns,
            &batch.delivered_ns,
            &batch.answered_ns,
            &batch.time_limit_ns,
            &batch.outcomes,
            &batch.warmup,
        ]
        .map(|column| column.cursor());
        let mut left = batch.len();
        while left > 0 {
            let (label, labelled) = labels.peek();
            let runs = cursors.each_mut().map(|cursor| cursor.peek());
            let count = runs.iter().fold(left.min(labelled), |count, run| count.min(run.count));
            labels.advance(count);
            cursors.iter_mut().for_each(|cursor| cursor.advance(count));
            left -= count;

            let [planned_ns, sent_ns, delivered_ns, answered_ns, time_limit_ns, outcome, warmup] =
                runs.map(|run| run.value);
            let (count, outcome) =
                (count as u64, Outcome::try_from(outcome as i32).unwrap_or_default());
            if warmup == 0 {
                let tasks = Alike {
                    count,
                    outcome,
                    planned_ns,
                    sent_ns,
                    delivered_ns,
                    answered_ns,
                    time_limit_ns,
                };
                self.record(label, &tasks);
            } else {
                self.summary.warmup_tasks += count;
            }
        }
    }

    /// Gives the summary. Only the join knows of duplicate and unknown responses, so it sets those.
    pub fn finish(self) -> Summary {
        self.summary
    }

    fn record(&mut self, label: &str, tasks: &Alike) {
        let summary = &mut self.summary;
        tally::record(summary.total.get_or_insert_default(), Precision::Fine, tasks);
        let lag_ns = tasks.sent_ns.saturating_sub(tasks.planned_ns);
        histogram::record(&mut summary.generator_lag, Precision::Fine, lag_ns, tasks.count);
        if tasks.outcome == Outcome::Answered {
            let service_ns = tasks.answered_ns.saturating_sub(tasks.delivered_ns);
            histogram::record(&mut summary.service_time, Precision::Fine, service_ns, tasks.count);
            if tasks.answered_ns < tasks.planned_ns {
                summary.negative_latencies += tasks.count;
            }
        }
        if !label.is_empty() {
            update_label(summary, label, |tally| tally::record(tally, Precision::Coarse, tasks));
        }
        let since_ns = tasks.planned_ns.saturating_sub(self.first_planned_ns);
        tally::record(period_at(summary, since_ns), Precision::Coarse, tasks);
    }
}

/// Adds `from` to `into`, with the result that one accumulator would have given for both.
pub fn merge(into: &mut Summary, from: &Summary) {
    if let Some(total) = &from.total {
        tally::merge(into.total.get_or_insert_default(), total);
    }
    for (label, theirs) in &from.labels {
        update_label(into, label, |ours| tally::merge(ours, theirs));
    }
    lengthen_periods(into, from.period_ns.max(SHORTEST_PERIOD_NS));
    for (&number, theirs) in &from.periods {
        tally::merge(period_at(into, u64::from(number).saturating_mul(from.period_ns)), theirs);
    }
    histogram::merge(&mut into.service_time, &from.service_time);
    histogram::merge(&mut into.generator_lag, &from.generator_lag);
    into.warmup_tasks += from.warmup_tasks;
    into.duplicate_responses += from.duplicate_responses;
    into.unknown_responses += from.unknown_responses;
    into.negative_latencies += from.negative_latencies;
    into.unlisted_label_tasks += from.unlisted_label_tasks;
}

fn update_label(summary: &mut Summary, label: &str, update: impl FnOnce(&mut Tally)) {
    if let Some(tally) = summary.labels.get_mut(label) {
        return update(tally);
    }
    update(summary.labels.entry(label.to_owned()).or_default());
    if summary.labels.len() > MAX_LABELS
        && let Some((_, last)) = summary.labels.pop_last()
    {
        summary.unlisted_label_tasks += tally::tasks(&last);
    }
}

/// The period that holds the moment `since_ns` after the first planned task.
fn period_at(summary: &mut Summary, since_ns: u64) -> &mut Tally {
    while since_ns / summary.period_ns >= MAX_PERIODS {
        lengthen_periods(summary, 2 * summary.period_ns);
    }
    summary.periods.entry((since_ns / summary.period_ns) as u32).or_default()
}

fn lengthen_periods(summary: &mut Summary, period_ns: u64) {
    if period_ns <= summary.period_ns {
        return;
    }
    let shorter_ns = std::mem::replace(&mut summary.period_ns, period_ns);
    for (number, tally) in std::mem::take(&mut summary.periods) {
        let number = u64::from(number).saturating_mul(shorter_ns) / period_ns;
        tally::merge(summary.periods.entry(number as u32).or_default(), &tally);
    }
}
