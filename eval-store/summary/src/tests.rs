use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use smial_link::{Outcome, Summary};
use smial_transport::Row;

use super::*;

const MS: u64 = 1_000_000;
const START: u64 = 5_000 * MS;

fn task(outcome: Outcome, answered_after_ns: Option<u64>) -> Row<'static> {
    let answered_ns = answered_after_ns.map_or(0, |ns| START + ns);
    Row {
        planned_ns: START,
        sent_ns: START,
        delivered_ns: START,
        answered_ns,
        outcome,
        ..Row::default()
    }
}

fn answered(ms: u64) -> Row<'static> {
    task(Outcome::Answered, Some(ms * MS))
}

fn summarise<'a>(rows: impl IntoIterator<Item = Row<'a>>) -> Summary {
    let mut accumulator = Accumulator::new(START);
    accumulator.add(&rows.into_iter().collect());
    accumulator.finish()
}

fn summarise_in_shards(rows: &[Row<'_>], shards: usize) -> Summary {
    let mut merged = Summary::default();
    for shard in (0..shards).rev() {
        merge(&mut merged, &summarise(rows.iter().copied().skip(shard).step_by(shards)));
    }
    merged
}

#[track_caller]
fn assert_near(kpis: &Kpis, name: &str, expected: f64) {
    let value = kpis.get(name).unwrap_or_else(|| panic!("{name} is absent"));
    assert!((value - expected).abs() <= expected / 1000.0, "{name} is {value}, not {expected}");
}

#[test]
fn kpis_of_known_latencies() {
    let warmup = Row { warmup: true, ..answered(60_000) };
    let summary = summarise((1..=1000).map(answered).chain([warmup]));
    let kpis = kpis(&summary);
    let expected = [
        ("tasks_sent", 1000.0),
        ("tasks_answered", 1000.0),
        ("tasks_failed", 0.0),
        ("tasks_timed_out", 0.0),
        ("tasks_unanswered", 0.0),
        ("tasks_per_second", 1000.0),
        ("runtime_s", 1.0),
        ("latency_mean_ms", 500.5),
        ("latency_stddev_ms", 288.675),
        ("latency_p50_ms", 500.0),
        ("latency_p90_ms", 900.0),
        ("latency_p99_ms", 990.0),
        ("latency_p999_ms", 999.0),
        ("latency_max_ms", 1000.0),
        ("responses_duplicate", 0.0),
        ("responses_unknown", 0.0),
        ("generator_lag_p99_ms", 0.0),
    ];
    assert!(kpis.values.iter().map(|(name, _)| name).eq(expected.map(|(name, _)| name)));
    expected.into_iter().for_each(|(name, value)| assert_near(&kpis, name, value));
    assert!(kpis.lower_bounds.is_empty());
    assert_eq!(summary.warmup_tasks, 1);
}

#[test]
fn latency_counts_from_the_plan_and_service_time_from_delivery() {
    let summary =
        summarise([Row { sent_ns: START + 3 * MS, delivered_ns: START + 4 * MS, ..answered(10) }]);
    assert_near(&kpis(&summary), "latency_p50_ms", 10.0);
    assert_near(&kpis(&summary), "generator_lag_p99_ms", 3.0);
    assert_near(&service_time_kpis(&summary), "service_time_p50_ms", 6.0);
}

#[test]
fn percentiles_among_timed_out_tasks_are_lower_bounds() {
    let timed_out = Row { time_limit_ns: 2000 * MS, ..task(Outcome::TimedOut, None) };
    let kpis = kpis(&summarise((1..=95).map(answered).chain([timed_out; 5])));
    assert_near(&kpis, "latency_p90_ms", 90.0);
    assert_near(&kpis, "latency_p99_ms", 2000.0);
    assert_eq!(
        kpis.lower_bounds,
        ["latency_mean_ms", "latency_p99_ms", "latency_p999_ms", "latency_max_ms"]
    );
}

#[test]
fn fast_failures_do_not_flatter() {
    let kpis =
        kpis(&summarise([answered(40)].into_iter().chain([task(Outcome::Failed, Some(MS)); 9])));
    assert_near(&kpis, "latency_p50_ms", 40.0);
    assert_near(&kpis, "tasks_per_second", 25.0);
    assert!(kpis.lower_bounds.contains(&"latency_p50_ms".to_owned()));
}

#[test]
fn what_was_not_measured_is_absent() {
    for summary in [Summary::default(), summarise([task(Outcome::Unanswered, None)])] {
        let kpis = kpis(&summary);
        for name in
            ["tasks_per_second", "runtime_s", "latency_mean_ms", "latency_p50_ms", "latency_max_ms"]
        {
            assert_eq!(kpis.get(name), None, "{name}");
        }
        assert_eq!(service_time_kpis(&summary), Kpis::default());
    }
}

#[test]
fn a_tiny_spread_of_long_latencies_is_exact() {
    let rows = [0, 1].map(|ns| task(Outcome::Answered, Some(3_600_000 * MS + ns)));
    assert_near(&kpis(&summarise(rows)), "latency_stddev_ms", 0.5e-6);
}

#[test]
fn an_answer_before_the_plan_is_counted() {
    assert_eq!(
        summarise([Row { planned_ns: START + 2 * MS, ..answered(1) }]).negative_latencies,
        1
    );
}

#[test]
fn merging_equals_summarising_at_once() {
    for seed in 0..20 {
        let mut rng = StdRng::seed_from_u64(seed);
        let span_ns = MS << rng.random_range(5..28);
        let mut rows = Vec::new();
        while rows.len() < 500 {
            let planned_ns = START + rng.random_range(0..span_ns);
            let row = Row {
                label: ["", "a", "b"][rng.random_range(0..3)],
                planned_ns,
                sent_ns: planned_ns + rng.random_range(0..MS),
                delivered_ns: planned_ns + MS,
                answered_ns: planned_ns + rng.random_range(MS..900 * MS),
                outcome: Outcome::try_from(rng.random_range(1..=4)).unwrap(),
                warmup: rng.random_bool(0.1),
                ..Row::default()
            };
            rows.extend(std::iter::repeat_n(row, rng.random_range(1..9)));
        }
        let whole = summarise(rows.iter().copied());
        assert_eq!(summarise_in_shards(&rows, 7), whole, "seed {seed}");
        assert!(whole.periods.keys().all(|&number| u64::from(number) < MAX_PERIODS));
        assert_eq!(
            whole.periods.values().map(tally::tasks).sum::<u64>() + whole.warmup_tasks,
            rows.len() as u64
        );
    }
}

#[test]
fn the_labels_that_sort_first_are_listed() {
    let labels: Vec<_> = (0..MAX_LABELS + 10).rev().map(|number| format!("{number:06}")).collect();
    let rows: Vec<_> =
        labels.iter().chain(&labels[..20]).map(|label| Row { label, ..answered(1) }).collect();
    let whole = summarise(rows.iter().copied());
    assert_eq!(
        whole.labels.last_key_value().map(|(label, tally)| (&**label, tally.answered)),
        Some(("009999", 2))
    );
    assert_eq!(whole.unlisted_label_tasks, 20);
    assert!(summarise_in_shards(&rows, 3) == whole);
}
