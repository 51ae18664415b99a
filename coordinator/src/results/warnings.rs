//! Reasons to doubt a result.

use smial_catalog::list;
use smial_grpc::{Phase, Warning};
use smial_link::{Histogram, Summary, Traffic};
use smial_summary::Kpis;

use crate::lifecycle::Reports;

const MAX_WARNINGS: usize = 256;
/// A paced task that leaves later than this is late: it is well beyond a timer's error.
const LATE_NS: u64 = 10_000_000;
/// With fewer late tasks than this share, the 99th percentile of latency is not theirs.
const LATE_SHARE: f64 = 0.01;
/// A driver's thread that works for this share of the time has none to spare.
const SATURATED_SHARE: f64 = 0.9;
/// A system that holds up a generator with no window has a queue, of 20 ms of work at the least.
const SHORT_STAY_NS: f64 = 10e6;
/// One that holds up any generator has, on average, more than this many tasks.
const FEW_TASKS: f64 = 0.5;
/// A stall counts from this long and this share of the runtime on. In a paced run it adds to
/// latency; in any other it only lowers the rate.
const PACED_STALL: (f64, f64) = (0.01, 0.01);
const UNPACED_STALL: (f64, f64) = (0.1, 0.1);
/// Clocks are too loose when their error exceeds this share of the median latency.
const CLOCK_ERROR_SHARE: f64 = 0.1;

#[derive(Default)]
pub struct Warnings(Vec<Warning>);

impl Warnings {
    /// Those of the nodes and of the benchmark.
    pub fn reported(reports: &Reports) -> Self {
        let mut warnings = Self::default();
        for report in reports.iter() {
            for Warning { kind, message } in &report.warnings {
                warnings.add(kind, message.clone());
            }
            for message in report.findings.iter().flat_map(|findings| &findings.warnings) {
                warnings.add("benchmark", message.clone());
            }
        }
        warnings
    }

    /// Once there are many, only a new kind is added.
    pub fn add(&mut self, kind: &str, message: String) {
        let is_full = self.0.len() >= MAX_WARNINGS;
        if !self.0.iter().any(|it| it.kind == kind && (is_full || it.message == message)) {
            self.0.push(Warning { kind: kind.to_owned(), message });
        }
    }

    pub fn into_list(self) -> Vec<Warning> {
        self.0
    }

    pub fn derive(&mut self, summary: &Summary, kpis: &Kpis, traffic: &Traffic) {
        let derived = [
            ("store_stalled", store_stalled(kpis, traffic)),
            ("generator_lag", generator_lag(summary).filter(|_| traffic.paced)),
            ("loose_clocks", loose_clocks(kpis, traffic)),
            (
                "duplicate_responses",
                counted(summary.duplicate_responses, "responses to tasks that already had one"),
            ),
            (
                "unknown_responses",
                counted(summary.unknown_responses, "responses to tasks that it was never given"),
            ),
            (
                "negative_latencies",
                (summary.negative_latencies > 0).then(|| {
                    format!(
                        "{} tasks were answered before they were planned, so the nodes' clocks \
                         disagreed by more than the latency",
                        summary.negative_latencies
                    )
                }),
            ),
        ];
        for (kind, message) in derived {
            message.into_iter().for_each(|message| self.add(kind, message));
        }
    }

    /// Tells the lag of a generator that could go no faster from that of one which the system held up.
    pub fn blame_lag(
        &mut self,
        summary: &Summary,
        traffic: &Traffic,
        driver_busy_share: Option<f64>,
    ) {
        let is_slow = match driver_busy_share {
            Some(share) => share >= SATURATED_SHARE,
            None => has_left_system_idle(summary, traffic).unwrap_or(false),
        };
        if is_slow && self.0.iter().any(|it| it.kind == "generator_lag") {
            let message = "the generator could not keep its schedule, so the harness, not the \
                           system, was the limit; use more generators, drivers or threads";
            self.add("generator_slow", message.to_owned());
        }
    }

    pub fn unless_stopped(&mut self, reports: &Reports) {
        let nodes = list(reports.behind(Phase::Stopping));
        if !nodes.is_empty() {
            let doubt = "logs and resource totals may be incomplete";
            self.add("stop_unconfirmed", format!("node {nodes} did not confirm its stop: {doubt}"));
        }
    }
}

fn counted(count: u64, what: &str) -> Option<String> {
    (count > 0).then(|| format!("the system sent {count} {what}; they were left out"))
}

fn store_stalled(kpis: &Kpis, traffic: &Traffic) -> Option<String> {
    let (stall_s, runtime_s) = (traffic.store_stall_ns as f64 / 1e9, kpis.get("runtime_s")?);
    let ((least_s, least_share), meaning) = match traffic.paced {
        true => (PACED_STALL, "that wait is part of the latencies"),
        false => (UNPACED_STALL, "the harness, not the system, was the limit"),
    };
    (stall_s >= least_s && stall_s >= least_share * runtime_s).then(|| {
        format!(
            "tasks waited {stall_s:.2} s for the store in a run of {runtime_s:.2} s, so \
             {meaning}; use keep=digests, a faster disk or more store nodes"
        )
    })
}

fn generator_lag(summary: &Summary) -> Option<String> {
    let lag = summary.generator_lag.as_ref()?;
    let buckets = lag.values.iter().zip(&lag.counts);
    let late: u64 = buckets.filter(|(ns, _)| **ns > LATE_NS).map(|(_, count)| count).sum();
    let share = late as f64 / lag.counts.iter().sum::<u64>() as f64;
    (share >= LATE_SHARE).then(|| {
        format!(
            "{:.0}% of tasks left over {} ms behind their schedule, by up to {:.0} ms, and their \
             latencies include that: the system did not take them, or the generator was too slow",
            share * 100.0,
            LATE_NS / 1_000_000,
            lag.max as f64 / 1e6
        )
    })
}

/// Whether the system had no backlog while tasks were late, and no stall of its explains that.
fn has_left_system_idle(summary: &Summary, traffic: &Traffic) -> Option<bool> {
    // Tasks that a driver put to the system itself passed no queue of ours.
    let is_queued = traffic.responders_open + traffic.responders_ended > 0;
    let total = summary
        .total
        .as_ref()
        .filter(|it| is_queued && it.failed + it.timed_out + it.unanswered == 0)?;
    let sum_ns = |durations: &Histogram| {
        durations.sum.map_or(0.0, |sum| sum.high as f64 * 2f64.powi(64) + sum.low as f64)
    };
    let (tasks, lag_ns) = (total.answered as f64, sum_ns(summary.generator_lag.as_ref()?));
    let stay_ns = sum_ns(total.latency.as_ref()?) - lag_ns;
    let runtime_ns = total.last_answered_ns.saturating_sub(total.first_planned_ns) as f64;
    let has_no_backlog =
        stay_ns / runtime_ns < FEW_TASKS || !traffic.windowed && stay_ns / tasks < SHORT_STAY_NS;
    Some(has_no_backlog && lag_ns / tasks > summary.service_time.as_ref()?.max as f64)
}

fn loose_clocks(kpis: &Kpis, traffic: &Traffic) -> Option<String> {
    let (error_ms, median_ms) = (traffic.clock_error_ns as f64 / 1e6, kpis.get("latency_p50_ms")?);
    (error_ms > CLOCK_ERROR_SHARE * median_ms).then(|| {
        format!(
            "the nodes' clocks may differ by {error_ms:.3} ms, which is much beside a median \
             latency of {median_ms:.3} ms"
        )
    })
}
