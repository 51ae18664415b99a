use smial_grpc::{Direction, Experiment, Load, Member, Phase, RunReport};
use smial_link::{Column, Findings, Traffic, Usage};

use crate::lifecycle::Reports;
use crate::tests::model::{FIRST_PLANNED_NS, records, summary};
use crate::tests::plan;

fn result(concurrency: u32, change: impl FnOnce(&mut RunReport)) -> Experiment {
    let member = Member { node: "a".into(), system: true, shards: 1, ..Member::default() };
    let mut report = RunReport {
        done: Phase::Stopping.into(),
        summary: Some(summary(&records(0, 10))),
        traffic: Some(Traffic { tasks_sent: 10, ..Traffic::default() }),
        ..RunReport::default()
    };
    change(&mut report);
    let mut reports = Reports::new(&[member]);
    reports.accept("a", report);
    let (mut experiment, mut plan) = (Experiment::default(), plan("abacus"));
    plan.concurrency = concurrency;
    super::fill(&mut experiment, &plan, &reports, true);
    experiment
}

fn kinds(experiment: &Experiment) -> Vec<&str> {
    experiment.warnings.iter().map(|it| it.kind.as_str()).collect()
}

fn value(experiment: &Experiment, name: &str) -> Option<f64> {
    experiment.kpis.iter().find(|it| it.name == name).map(|it| it.value)
}

#[test]
fn the_benchmarks_kpis_follow_the_platforms_and_cannot_replace_them() {
    let kpis = [("tasks_sent", 1.0), ("aha", 2.0), ("tasks_correct", 3.0), ("zeal", 4.0)];
    let kpis = kpis.into_iter().chain([
        ("nan", f64::NAN),
        ("system_cpu_s", 5.0),
        ("responses_unknown", 6.0),
    ]);
    let findings = Findings {
        kpis: kpis.map(|(name, value)| (name.into(), value)).collect(),
        sections_json: [("queries".into(), "[]".into()), ("bad".into(), "{".into())].into(),
        warnings: vec!["hm".into()],
    };
    let result = result(0, |it| it.findings = Some(findings));
    assert_eq!((value(&result, "tasks_sent"), value(&result, "system_cpu_s")), (Some(10.0), None));
    assert_eq!(result.kpis.iter().filter(|it| it.name == "responses_unknown").count(), 1);
    let own = &result.kpis[result.kpis.len() - 3..];
    let own: Vec<_> = own.iter().map(|it| (&*it.name, &*it.unit, it.direction())).collect();
    let higher = Direction::Higher;
    let undeclared = ("aha", "", Direction::Unspecified);
    assert_eq!(own, [("zeal", "points", higher), ("tasks_correct", "tasks", higher), undeclared]);
    assert_eq!(kinds(&result), ["benchmark", "section_ignored", "kpi_ignored"]);
    let details = result.details.unwrap();
    assert_eq!(details.sections_json.keys().collect::<Vec<_>>(), ["queries"]);
    assert_eq!((&*details.labels[0].label, details.periods.len()), ("q1", 1));
}

#[test]
fn what_was_not_measured_is_absent() {
    let plain = result(0, |_| {});
    assert_eq!((value(&plain, "service_time_max_ms"), plain.load()), (None, Load::Saturation));
    assert_eq!((plain.warnings, plain.details.unwrap().clock_error_ns), (vec![], None));
    let usage = Usage { cpu_ns: Some(1_500_000_000), ..Usage::default() };
    let measured = result(1, |it| it.system_usage = Some(usage));
    let values = ["service_time_max_ms", "system_cpu_s", "system_io_bytes"];
    assert_eq!(values.map(|name| value(&measured, name)), [Some(1.0), Some(1.5), None]);
}

#[test]
fn doubts_become_warnings() {
    let base = Traffic { tasks_sent: 10, ..Traffic::default() };
    let stall = |paced, ms: u64| Traffic { paced, store_stall_ns: ms * 1_000_000, ..base };
    let cases = [
        (stall(true, 20), "part of the latencies"),
        (stall(false, 200), "the harness, not the system"),
        (Traffic { clock_error_ns: 1_000_000, ..base }, "may differ by 1.000 ms"),
    ];
    for (traffic, text) in cases {
        let warnings = result(0, |it| it.traffic = Some(traffic)).warnings;
        assert!(matches!(&warnings[..], [one] if one.message.contains(text)), "{warnings:?}");
    }
    assert_eq!(result(0, |it| it.traffic = Some(stall(false, 20))).warnings, []);

    let mut late = records(0, 10);
    let all = |ns| Some(Column { values: vec![FIRST_PLANNED_NS + ns], counts: vec![10] });
    (late.sent_ns, late.delivered_ns) = (all(50_000_000), all(50_000_000));
    late.answered_ns = all(60_000_000);
    let mut summary = summary(&late);
    (summary.duplicate_responses, summary.unknown_responses, summary.negative_latencies) =
        (1, 2, 3);
    let result = result(0, |it| (it.summary, it.traffic) = (Some(summary), Some(stall(true, 0))));
    let expected =
        ["generator_lag", "duplicate_responses", "unknown_responses", "negative_latencies"];
    assert_eq!((kinds(&result), result.load()), (expected.to_vec(), Load::OpenLoop));
}

#[test]
fn lag_is_the_generators_own_only_if_the_system_was_not_holding_it_up() {
    // Each task's lag, its wait in the queue and its service time, in milliseconds.
    let is_slow = |[lag, queue, service]: [u64; 3], traffic: Traffic, busy_share: Option<f64>| {
        let mut late = records(0, 10);
        let all =
            |ms| Some(Column { values: vec![FIRST_PLANNED_NS + ms * 1_000_000], counts: vec![10] });
        (late.planned_ns, late.sent_ns, late.delivered_ns) = (all(0), all(lag), all(lag + queue));
        late.answered_ns = all(lag + queue + service);
        let kpis = busy_share.map(|it| ("driver_busy_share".to_owned(), it)).into_iter().collect();
        let result = result(0, |it| {
            (it.summary, it.traffic) = (Some(summary(&late)), Some(traffic));
            it.findings = Some(Findings { kpis, ..Findings::default() });
        });
        kinds(&result).contains(&"generator_slow")
    };
    let driven = Traffic { tasks_sent: 10, paced: true, ..Traffic::default() };
    let queued = Traffic { responders_ended: 1, ..driven };
    let windowed = Traffic { windowed: true, ..queued };
    assert!(is_slow([50, 0, 5], queued, None) && is_slow([500, 0, 5], windowed, None));
    assert!(!is_slow([50, 100, 1], queued, None), "the system has a queue");
    assert!(!is_slow([50, 0, 5], windowed, None), "the system has a full window");
    assert!(!is_slow([5, 0, 1], queued, None), "that is not late");
    assert!(is_slow([50, 0, 1], driven, Some(0.97)));
    assert!(!is_slow([50, 0, 1], driven, Some(0.3)) && !is_slow([50, 0, 1], driven, None));
}
