use smial_grpc::{Experiment, Load, Warning};

use super::{compare, run, runs, timed, with_queries};
use crate::{Allowance, Check, Gate, Threshold};

pub fn gate(threshold: &str, allowance: &str) -> Gate {
    Gate { thresholds: vec![threshold.parse().unwrap()], allowance: allowance.parse().unwrap() }
}

/// 1,000 tasks at 100 a second, of which the last was answered after `runtime_s`.
pub fn paced(runtime_s: f64) -> Experiment {
    Experiment {
        parameters_json: r#"{"rate":100}"#.into(),
        load: Load::OpenLoop.into(),
        ..run("s", &[("tasks_sent", 1000.0), ("runtime_s", runtime_s), ("x", 5.0)])
    }
}

pub fn saturated(run: Experiment) -> Experiment {
    let warning = Warning { kind: "harness_out_of_cpu".into(), message: "no CPU".into() };
    Experiment { warnings: vec![warning], ..run }
}

fn failed(checks: Vec<Check>) -> Vec<String> {
    checks.into_iter().filter(|it| it.failure.is_some()).map(|it| it.name).collect()
}

#[test]
fn each_sign_means_what_it_says() {
    let fails = |text: &str| !failed(gate(text, "0").judge(&run("s", &[("x", 5.0)]))).is_empty();
    assert!(
        ["x>4", " x >= 5", "x == 5", "x != 4", "x <= 5e0", "x < 1_000", "y > 9"]
            .into_iter()
            .all(fails)
    );
    assert!(!["x > 5", "x >= 6", "x == 4", "x != 5", "x <= -4", "x < 5"].into_iter().any(fails));
    for text in ["", "x", "> 5", "x >", "x => 5", "x > nan", "x > 5ms", "x worse by 5"] {
        assert!(text.parse::<Threshold>().is_err(), "{text}");
    }
    assert!(["-1", "101%", "0.5"].iter().all(|text| text.parse::<Allowance>().is_err()));
}

#[test]
fn a_run_that_proves_nothing_fails() {
    let judge = |run| failed(gate("x > 9", "0").judge(&run));
    assert_eq!(judge(paced(10.1)), [""; 0]);
    assert_eq!(judge(paced(11.0)), ["rate held"]);
    assert_eq!(judge(saturated(paced(10.0))), ["harness kept up"]);
    let mut bounded = paced(10.0);
    bounded.kpis[2].lower_bound = true;
    assert_eq!(judge(bounded), ["x > 9"]);
}

#[test]
fn failures_need_an_allowance() {
    let run = run("s", &[("tasks_sent", 100.0), ("tasks_timed_out", 7.0), ("x", 1.0)]);
    let passes = |threshold, allowance| failed(gate(threshold, allowance).judge(&run)).is_empty();
    assert!(passes("x > 2", "7") && passes("x > 2", "7%") && passes("tasks_timed_out > 9", "0"));
    assert!(!passes("x > 2", "6") && !passes("x > 2", "6.9%"));
}

#[test]
fn a_regression_must_be_real_and_large_enough() {
    let fails = |threshold, after: &[f64]| {
        let comparison = compare(runs("s", &[10.1, 10.2, 10.15]), runs("s", after));
        !failed(gate(threshold, "0").judge_comparison(&comparison)).is_empty()
    };
    let slower = [11.1, 11.2, 11.15];
    assert!(fails("worse", &slower) && fails("x worse by 5%", &slower));
    assert!(!fails("x worse by 15%", &slower) && !fails("worse", &[9.5, 12.5, 11.5]));
    assert!(fails("x worse", &[10.1]) && fails("y worse", &[10.1, 10.2]), "neither can be judged");
}

#[test]
fn an_inconclusive_comparison_passes_only_if_it_rules_the_loss_out() {
    let failure = |threshold, after: &[f64]| {
        let comparison = compare(runs("s", &[10.1, 10.2, 10.15]), runs("s", after));
        assert_eq!(comparison.rows[0].figures[1].verdict(), Some(crate::Verdict::Inconclusive));
        gate(threshold, "0").regressions(&comparison, 1).remove(0).failure
    };
    let (doubled, scattered, same) = ([11.5, 40.5, 15.5], [7.5, 13.5, 10.1], [10.12, 10.25, 10.1]);
    for threshold in ["x worse by 5%", "x worse", "worse by 5%", "worse"] {
        assert!(failure(threshold, &doubled).unwrap().contains("too few or too scattered"));
        assert_eq!(failure(threshold, &scattered).is_some(), threshold.starts_with('x'));
        assert_eq!(failure(threshold, &same), None);
    }
    assert_eq!(failure("x worse by 100%", &scattered), None);
    let counts = |counts: &[f64]| runs("s", counts);
    assert!(!regresses("x worse by 1%", counts(&[3.0, 3.0]), counts(&[3.0, 3.0])));
    assert!(regresses("x worse", counts(&[0.0, 0.0]), counts(&[0.0, 90.0])));
}

#[test]
fn a_query_that_is_slower_in_each_of_a_few_runs_may_be_so_by_chance() {
    let with = |ms: f64| {
        let kpis = Some(smial_grpc::Figures { latency_p50_ms: Some(ms), ..Default::default() });
        let labels = vec![smial_grpc::LabelKpis { label: "q".into(), kpis }];
        let details = Some(smial_grpc::Details { labels, ..Default::default() });
        Experiment { details, ..run("s", &[]) }
    };
    let regresses_to = |after: [f64; 2]| {
        regresses("worse by 5%", [10.1, 10.9].map(with).into(), after.map(with).into())
    };
    assert!(!regresses_to([11.5, 14.5]) && regresses_to([101.5, 102.5]));
}

#[test]
fn the_rate_is_held_by_the_tasks_that_it_is_for() {
    let mut with_updates = paced(10.0);
    with_updates.kpis.extend(run("s", &[("paced_tasks", 500.0), ("paced_runtime_s", 10.0)]).kpis);
    assert_eq!(failed(gate("x > 9", "0").judge(&with_updates)), ["rate held"]);
}

fn regresses(threshold: &str, before: Vec<Experiment>, after: Vec<Experiment>) -> bool {
    !failed(gate(threshold, "100%").judge_comparison(&compare(before, after))).is_empty()
}

#[test]
fn wrong_answers_count_unless_a_threshold_says_how_right_they_must_be() {
    let run = &timed(1.0, ("tasks_wrong", 7.0))[0];
    assert_eq!(failed(gate("x > 9", "6").judge(run)), ["failures allowed"]);
    assert_eq!(failed(gate("x > 9", "7").judge(run)), [""; 0]);
    let mut scored = gate("x > 9", "0");
    scored.thresholds.push("tasks_wrong worse".parse().unwrap());
    assert_eq!(failed(scored.judge(run)), [""; 0]);
    let wrong = |count| timed(1.0, ("tasks_wrong", count));
    assert!(regresses("worse", wrong(0.0), wrong(1.0)));
    assert!(!regresses("worse", wrong(7.0), wrong(7.0)));
}

#[test]
fn a_query_given_up_in_the_warm_up_is_a_failure() {
    let counts = ["tasks_failed", "tasks_timed_out", "tasks_unanswered", "x"].map(|it| (it, 0.0));
    let queries = r#"[{"name":"q","succeeded":0,"failed":1,"timed_out":1}]"#;
    let run = with_queries(queries, run("s", &counts));
    assert_eq!(failed(gate("x > 9", "0").judge(&run)), ["failures allowed"]);
    assert_eq!(crate::Marks::of_runs(&[run]).to_string(), "1 timed out");
}

#[test]
fn a_flawed_reference_hides_no_regression() {
    let flawed = timed(1.0, ("tasks_failed", 50.0));
    assert!(regresses("x worse by 5%", flawed, timed(9.0, ("tasks_failed", 0.0))));
}

#[test]
fn a_kpi_that_some_runs_lack_or_only_bound_cannot_pass() {
    let whole = || runs("s", &[10.1, 10.2, 10.15]);
    let (mut partial, mut bounded) = (whole(), whole());
    partial[0].kpis.clear();
    bounded[0].kpis[0].lower_bound = true;
    for threshold in ["worse", "x worse"] {
        assert!(!regresses(threshold, whole(), whole()));
        assert!(regresses(threshold, whole(), partial.clone()));
        assert!(regresses(threshold, whole(), bounded.clone()));
    }
    let [mut loaded, reused] = [(); 2].map(|()| timed(1.0, ("y", 1.0)));
    loaded[0].kpis.extend(run("s", &[("load_s", 3.0)]).kpis);
    assert!(!regresses("worse", loaded, reused), "the reference lacks it too");
}

#[test]
fn limits_apply_to_every_system_of_one_series() {
    let series = [runs("a", &[50.0]), runs("b", &[1.0])].concat();
    let comparison = crate::compare(crate::group(vec![(String::new(), series)]));
    assert_eq!(failed(gate("x > 9", "0").judge_comparison(&comparison)), ["x > 9"]);
}

#[test]
fn fuzzed_thresholds_are_refused_or_can_be_judged() {
    let judge = |threshold: &str, allowance: &str| {
        let gate = Gate { thresholds: vec![threshold.parse()?], allowance: allowance.parse()? };
        Ok::<_, &str>(gate.judge(&paced(10.0)))
    };
    for sound in ["x >= 1_000.5", "x worse by 5%"] {
        smial_ordeals::fuzz_text(500, sound, |text| judge(text, "0"));
    }
    smial_ordeals::fuzz_text(500, "0.5%", |text| judge("x > 1", text));
}
