//! Which nodes an experiment gets, and when; and further attempts.

use serde_json::{Value, json};

use crate::collector::Collector;
use crate::data::described;
use crate::support::{Running, Sandbox, assert_all_correct, assert_failed};

const SHORT: &str = "run loadtest echo -p tasks=100";
const ENDLESS: &str = "run loadtest echo -p rate=10 --detach";

/// A coordinator, and then an agent for each name and its options.
fn start(sandbox: &Sandbox, agents: &[&str]) -> Vec<Running> {
    let lines = agents.iter().map(|agent| format!("agent --shards 1 --name {agent}"));
    ["coordinator".to_owned()].into_iter().chain(lines).map(|line| sandbox.daemon(&line)).collect()
}

/// The `key` of each of `list`, in order and run together.
fn all(list: &Value, key: &str) -> String {
    list.as_array().unwrap().iter().map(|it| it[key].as_str().unwrap()).collect()
}

#[track_caller]
fn wait_for_reason(sandbox: &Sandbox, id: u32, words: &str) {
    sandbox.wait_until(id, |it| it["waiting_reason"].as_str().is_some_and(|it| it.contains(words)));
}

fn node(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.run("nodes --json").objects().into_iter().find(|it| it["name"] == name).unwrap()
}

#[test]
fn experiments_share_a_cluster_and_neither_a_large_nor_an_impossible_one_suffers_or_blocks() {
    let sandbox = Sandbox::new();
    let harness = ["a --roles benchmark,store", "b --roles benchmark,store"];
    let systems = ["x --roles system", "y --roles system --label gpu=yes"];
    let _daemons = start(&sandbox, &[harness, systems].concat());
    sandbox.json(&format!("{ENDLESS} --system-label gpu=other --priority 9"));
    sandbox.json(&format!("{ENDLESS} --system-label gpu=yes"));
    sandbox.json(ENDLESS);
    let running = [2, 3].map(|id| all(&sandbox.wait_for_state(id, "running")["nodes"], "name"));
    assert_eq!(running, ["ay", "bx"]);
    wait_for_reason(&sandbox, 1, "is labelled gpu=other");

    let large = "-p generators=2 --benchmark-nodes 2 --system-nodes 2";
    sandbox.json(&format!("{SHORT} --detach {large}"));
    sandbox.json(&format!("{SHORT} --detach"));
    sandbox.json("cancel 3");
    wait_for_reason(&sandbox, 5, "`b` is kept for experiment 4");
    sandbox.json("nodes drain y");
    assert_eq!(node(&sandbox, "y")["state"], "draining");
    // Now that the large one cannot run, it keeps no node from the small one.
    assert_all_correct(&sandbox.wait_for_state(5, "finished"), 100);
    assert_eq!(sandbox.json("cancel 2")["state"], "cancelled");
    wait_for_reason(&sandbox, 4, "`y` is drained");

    sandbox.json("nodes resume y");
    let large = sandbox.wait_for_state(4, "finished");
    assert_all_correct(&large, 100);
    assert_eq!(all(&large["nodes"], "name"), "abxy");
    assert_eq!(all(&large["components"], "node"), "axba", "the generators are on two nodes");
    let _late = sandbox.daemon("agent --name z --roles system --label gpu=other");
    sandbox.wait_for_state(1, "running");
}

#[test]
fn slots_divide_a_node_and_its_cores_and_the_results_say_so() {
    let sandbox = Sandbox::new();
    let _daemons = start(&sandbox, &["n --slots 2 --allow-processes"]);
    let script = "grep Cpus_allowed_list /proc/self/status
        until [ -e go ]; do sleep 0.05; done; exec $SMIAL component echo";
    sandbox.write_system(script, "");
    for _ in 0..3 {
        sandbox.json("run loadtest system.toml -p tasks=100 --detach");
    }
    for id in [1, 2] {
        sandbox.wait_for_state(id, "initialising");
    }
    wait_for_reason(&sandbox, 3, "is busy");
    sandbox.write("go", "");
    let ended = [1, 2, 3].map(|id| sandbox.wait_for_state(id, "finished"));
    assert_eq!([0, 1].map(|at| &ended[at]["nodes"][0]["slot"]), [0, 1]);
    assert!(ended.iter().all(|it| all(&it["warnings"], "kind").contains("node_shared")));
    let [first, second] = [0, 1].map(|at| &ended[at]["components"][1]["cores"]);
    // A machine with one physical core has none to share out.
    if let Some(cores) = first.as_array() {
        assert!(second.as_array().unwrap().iter().all(|core| !cores.contains(core)));
        assert_ne!(sandbox.run("logs 1").stdout, sandbox.run("logs 2").stdout);
    }
}

#[test]
fn a_node_that_fails_what_others_finish_is_set_aside() {
    let sandbox = described();
    let agents = [
        "a --roles benchmark,store --allow-processes",
        "good --roles system --allow-processes",
        "tiny --roles system --allow-processes --cache-limit 1KB",
    ];
    let mut daemons = start(&sandbox, &agents);
    let run = format!("{} -s own=corpus.nt", crate::data::RUN);
    assert_failed(&sandbox.unfinished(&format!("{run} --attempts 1")), "platform", "tiny");
    let crashed = sandbox.unfinished("run loadtest echo -s crash_at=1");
    assert_eq!(crashed["failed_attempts"], json!([]), "the system's fault is tried only once");
    for failures in 0..3 {
        if failures == 2 {
            daemons.drain(..).rev().for_each(drop);
            daemons = start(&sandbox, &agents);
        }
        assert_eq!(node(&sandbox, "tiny")["standing"], "active");
        let experiment = sandbox.json(&run);
        assert_all_correct(&experiment, 10);
        assert_eq!(all(&experiment["nodes"], "name"), "agood");
        let [attempt] = &experiment["failed_attempts"].as_array().unwrap()[..] else { panic!() };
        assert_eq!(attempt["cause"]["nodes"], json!(["tiny"]), "{attempt}");
    }
    assert_eq!(sandbox.json(&run)["failed_attempts"], json!([]));
    let tiny = node(&sandbox, "tiny");
    assert_eq!(tiny["state"], "set aside");
    assert!(tiny["standing_reason"].to_string().contains("experiments `3`, `4`, `5`"), "{tiny}");
    sandbox.json("nodes resume tiny");
    assert_eq!(all(&sandbox.json(SHORT)["nodes"], "name"), "atiny");
}

#[test]
fn a_further_attempt_keeps_the_id_the_trace_and_the_logs_and_counts_each_task_once() {
    let (mut sandbox, collector) = (Sandbox::new(), Collector::start());
    sandbox.set_variable("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.clone());
    sandbox.set_variable("OTEL_EXPORTER_OTLP_HEADERS", crate::collector::HEADER.into());
    sandbox.set_variable("OTEL_BSP_SCHEDULE_DELAY", "50".into());
    let systems = ["x --roles system --allow-processes", "y --roles system --allow-processes"];
    let mut daemons = start(&sandbox, &[&["a --roles benchmark,store"][..], &systems].concat());
    // Only the first start hangs, and so has tasks in the store when its node goes.
    sandbox.write("speaker.py", include_str!("speaker.py"));
    let script = "mkdir first 2>/dev/null && exec python3 speaker.py silent
        echo second; exec $SMIAL component echo";
    sandbox.write_system(script, "");
    let run = sandbox.start("run loadtest system.toml -p tasks=500 --json");
    sandbox.wait_until(1, |it| it["progress"]["tasks_sent"] == 500);
    let logs = sandbox.start("logs 1 --follow");
    logs.wait_to_say("speaking");
    daemons.pop();
    daemons.push(sandbox.daemon(&format!("agent --name {}", systems[1])));

    let experiment = run.wait().expect_code(0).object();
    assert_all_correct(&experiment, 500);
    assert_eq!(sandbox.records(1).len(), 500);
    assert_eq!(experiment["failed_attempts"][0]["nodes"], json!(["a", "y"]));
    assert_eq!(all(&experiment["nodes"], "name"), "ax");
    assert!(sandbox.run("show 1").stdout.contains("Attempt 1 failed: node `y` came back"));
    for log in [logs.wait().stdout, sandbox.run("logs 1").stdout] {
        assert_eq!(["speaking", "second"].map(|it| log.matches(it).count()), [1, 1], "{log}");
    }
    let earlier = sandbox.run("logs 1 --component attempt-1.system").expect_code(0).stdout;
    assert!(earlier.contains("speaking") && !earlier.contains("second"), "{earlier}");

    assert!(collector.span("failed attempt").error().unwrap().contains("`y`"));
    for name in ["experiment", "failed attempt", "node x"] {
        assert_eq!(experiment["trace_id"], hex::encode(collector.span(name).span.trace_id));
    }
}

#[test]
fn records_lie_on_the_store_nodes_beside_their_evaluator_and_none_may_be_missing() {
    let sandbox = Sandbox::new();
    let stores = ["s --roles store --allow-processes", "t --roles store --allow-processes"];
    let agents = [&["a --roles benchmark,system --allow-processes"][..], &stores].concat();
    let mut daemons = start(&sandbox, &agents);
    sandbox.write("call.py", include_str!("call.py"));
    let script = "python3 call.py start evaluator; exec $SMIAL component loadtest";
    sandbox.write_loadtest(script, "[benchmark.roles.evaluator]\ncommand = ['true']");
    let experiment = sandbox.json("run benchmark.toml echo -p tasks=20000 --store-nodes 2");
    assert_all_correct(&experiment, 20_000);
    assert_eq!([0, 1, 2].map(|at| &experiment["nodes"][at]["shards"]), [0, 1, 1]);
    assert_eq!(all(&experiment["components"], "node"), "aat");
    assert_eq!(sandbox.records(1).len(), 20_000);

    daemons.pop();
    let away = sandbox.run("export 1").expect_code(4);
    assert!(away.stdout.is_empty() && away.stderr.contains("`t`"), "{away:?}");
    std::fs::remove_dir_all(sandbox.home().join("nodes/t")).unwrap();
    daemons.push(sandbox.daemon(&format!("agent --name {}", stores[1])));
    let lost = sandbox.run("export 1 -o records.csv");
    assert!(lost.code != Some(0) && lost.stderr.contains("shard 1 of experiment 1"), "{lost:?}");
    assert!(!sandbox.path().join("records.csv").exists());
}
