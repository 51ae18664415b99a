//! Counts are exact, and latency hides nothing.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_all_correct, assert_counts, assert_failed, kpi};

fn stamp(record: &HashMap<String, String>, name: &str) -> u64 {
    record[name].parse().unwrap()
}

#[test]
fn every_task_is_answered_stamped_and_exported() {
    let sandbox = Sandbox::new();
    let experiment = sandbox.json("run loadtest echo -p tasks=2e4");
    assert_all_correct(&experiment, 20_000);
    assert_eq!(experiment["cause"], Value::Null);
    assert_eq!(experiment["load"], "saturation");
    assert_eq!(experiment["parameters"]["task_bytes"], 64);
    let latencies = ["p50", "p90", "p99", "p999", "max"]
        .map(|name| kpi(&experiment, &format!("latency_{name}_ms")));
    assert!(latencies.is_sorted() && latencies[0] > 0.0, "{latencies:?}");
    let rate = kpi(&experiment, "tasks_per_second");
    assert!(kpi(&experiment, "tasks_stored_per_second") <= rate);

    let records = sandbox.records(1);
    assert_eq!(records.len(), 20_000);
    assert_eq!(records.iter().map(|it| &it["task_id"]).collect::<BTreeSet<_>>().len(), 20_000);
    for record in &records {
        let stamps = ["planned_ns", "sent_ns", "delivered_ns", "answered_ns"];
        assert!(stamps.map(|name| stamp(record, name)).is_sorted(), "{record:?}");
    }
    let first = records.iter().map(|it| stamp(it, "planned_ns")).min().unwrap();
    let last = records.iter().map(|it| stamp(it, "answered_ns")).max().unwrap();
    assert!((rate * (last - first) as f64 / 1e9 - 20_000.0).abs() < 1.0);
}

#[test]
fn with_no_answer_there_is_no_mean_latency() {
    let experiment = Sandbox::new().json("run loadtest echo -p tasks=5 -s drop_every=1");
    assert_counts(&experiment, &[("sent", 5), ("unanswered", 5)]);
    assert_eq!(experiment["kpis"].get("latency_mean_ms"), None);
}

#[test]
fn several_generators_share_the_tasks() {
    let experiment = Sandbox::new().json("run loadtest echo -p tasks=10001 -p generators=4");
    assert_all_correct(&experiment, 10_001);
}

#[test]
fn a_window_makes_a_closed_loop() {
    let sandbox = Sandbox::new();
    let experiment = sandbox.json("run loadtest echo -p tasks=200 -p in_flight=1");
    assert_all_correct(&experiment, 200);
    assert_eq!(experiment["load"], "closed-loop");
    let mut records = sandbox.records(1);
    records.sort_by_key(|record| stamp(record, "sent_ns"));
    assert!(records.windows(2).all(|it| stamp(&it[0], "answered_ns") <= stamp(&it[1], "sent_ns")));
}

#[test]
fn wrong_answers_are_counted_with_payloads_and_with_digests() {
    let sandbox = Sandbox::new();
    for keep in ["all", "digests"] {
        let line = format!("run loadtest echo -p tasks=5000 -p keep={keep} -s wrong_every=100");
        let counts = [("sent", 5000), ("answered", 5000), ("correct", 4950), ("wrong", 50)];
        assert_counts(&sandbox.json(&line), &counts);
    }
    for id in [1, 2] {
        let records = sandbox.records(id);
        let count = |verdict| records.iter().filter(|it| it["verdict"] == verdict).count();
        assert_eq!(["correct", "wrong"].map(count), [4950, 50]);
    }
    let records = sandbox.run("export 2 --payloads --json").expect_code(0).objects();
    assert!(records.iter().all(|it| it["response"].as_str().unwrap().starts_with("xxh3:")));
    assert_eq!(records.iter().filter(|it| it["response"] != it["expected"]).count(), 50);
}

#[test]
fn dropped_tasks_are_unanswered_and_rank_slowest() {
    let sandbox = Sandbox::new();
    let experiment = sandbox.json("run loadtest echo -p tasks=5000 -s drop_every=100");
    let counts = [("sent", 5000), ("answered", 4950), ("correct", 4950), ("unanswered", 50)];
    assert_counts(&experiment, &counts);
    let bounds = experiment["lower_bounds"].as_array().unwrap();
    assert!(bounds.contains(&json!("latency_p999_ms")), "{bounds:?}");
    assert!(!bounds.contains(&json!("latency_p90_ms")), "{bounds:?}");
    let records = sandbox.records(1);
    let dropped: Vec<_> = records.iter().filter(|it| it["outcome"] == "unanswered").collect();
    assert_eq!(dropped.len(), 50);
    assert!(dropped.iter().all(|record| record["answered_ns"].is_empty()));
}

#[test]
fn dropped_tasks_time_out_under_a_limit() {
    let line = "run loadtest echo -p tasks=1000 -p task_timeout=3s -s drop_every=100";
    let counts = [("sent", 1000), ("answered", 990), ("correct", 990), ("timed_out", 10)];
    assert_counts(&Sandbox::new().json(line), &counts);
}

#[test]
fn a_crash_is_the_systems_fault() {
    let experiment = Sandbox::new().unfinished("run loadtest echo -p tasks=5000 -s crash_at=500");
    assert_failed(&experiment, "system", "exit");
    assert!(experiment["cause"]["log_tail"].to_string().contains("500"), "{experiment}");
}

/// A stall of one second in five delays a fifth of the tasks, evenly from a second down to nothing.
/// A busy machine can only add to that.
fn assert_stall_shows(sandbox: &Sandbox, further: &str) {
    let stall = "-p rate=1000 -p tasks=5000 -s stall_at=1000 -s stall_ms=1000";
    let experiment = sandbox.json(&format!("run loadtest echo {stall} {further}"));
    assert_all_correct(&experiment, 5000);
    assert_eq!(experiment["load"], "open-loop");
    assert!(kpi(&experiment, "latency_p99_ms") > 940.0, "{}", experiment["kpis"]);
    assert!(kpi(&experiment, "latency_p90_ms") > 490.0, "{}", experiment["kpis"]);
}

#[test]
fn a_stall_shows_in_the_latency() {
    assert_stall_shows(&Sandbox::new(), "");
}

#[test]
fn a_stall_shows_even_when_it_blocks_the_generator() {
    let sandbox = Sandbox::new();
    assert_stall_shows(&sandbox, "-p task_bytes=65536 -p keep=digests");
    let lags =
        sandbox.records(1).into_iter().map(|it| stamp(&it, "sent_ns") - stamp(&it, "planned_ns"));
    assert!(lags.max().unwrap() > 200_000_000, "the generator was not blocked");
}

#[test]
fn memory_stays_flat_while_the_system_stalls() {
    let sandbox = Sandbox::new();
    let serve = sandbox.daemon("serve");
    let load = "-p tasks=1024 -p task_bytes=1048576 -p keep=digests -s stall_at=1 -s stall_ms=2000";
    assert_all_correct(&sandbox.json(&format!("run loadtest echo {load}")), 1024);
    let status = std::fs::read_to_string(format!("/proc/{}/status", serve.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak_kib < 256 << 10, "1 GiB of tasks took {peak_kib} KiB");
}
