//! The Rust SDK's examples, which `cargo test --workspace` builds beside the binary.

use serde_json::Value;

use crate::manual::{shell, take};
use crate::support::{Running, Sandbox, kpi};

/// Runs the benchmark and the system of an example's description.
fn run_example(sandbox: &Sandbox, description: &str) -> Value {
    let examples = sandbox.program.with_file_name("examples");
    assert!(
        examples.join("squares").exists(),
        "run `cargo build --package smial-sdk --examples` first"
    );
    let command = format!("command = [\"{}/", examples.display());
    sandbox.write("example.toml", description.replace("command = [\"", &command));
    sandbox.json("run example.toml example.toml")
}

#[track_caller]
fn assert_correct(experiment: &Value, tasks: u32) {
    assert_eq!(
        ["tasks_sent", "tasks_correct"].map(|name| kpi(experiment, name)),
        [f64::from(tasks); 2]
    );
}

#[test]
fn the_guide_shows_the_smallest_benchmark_and_system_and_they_run() {
    let [system, benchmark, description, script] = take(include_str!("../../docs/rust-sdk.md"));
    assert_eq!(system, include_str!("../../sdk/rust/examples/shout_system.rs"));
    assert_eq!(benchmark, include_str!("../../sdk/rust/examples/shout_benchmark.rs"));
    assert_eq!(description, include_str!("../../sdk/rust/examples/shout.toml"));
    let sandbox = Sandbox::new();
    // The build that brought this test stands in for the guide's.
    let (build, rest) = script.split_once('\n').unwrap();
    assert!(build.starts_with("cargo build") && build.ends_with("--examples --target-dir target"));
    sandbox.write("sdk/rust/examples/shout.toml", description);
    let script = format!("mkdir target; ln -s \"$(dirname \"$SMIAL\")\" target/release\n{rest}");
    Running::start(&mut shell(&sandbox, &script)).wait().expect_code(0);
    assert_correct(&sandbox.json("show 1"), 300);
    assert_eq!(sandbox.records(1).iter().filter(|record| record["label"] == "straße").count(), 100);
}

const SQUARES: &str = include_str!("../../sdk/rust/examples/squares.toml");

#[test]
fn every_role_runs_in_replicas_on_one_node() {
    assert_correct(&run_example(&Sandbox::new(), SQUARES), 5000);
}

#[test]
fn queues_broadcasts_and_shards_span_nodes() {
    let sandbox = Sandbox::new();
    let _coordinator = sandbox.daemon("coordinator");
    let _agents = ["benchmark", "system", "store --shards 3"].map(|role| {
        let name = role.split(' ').next().unwrap();
        sandbox.daemon(&format!("agent --allow-processes --name {name} --roles {role}"))
    });
    let experiment = run_example(&sandbox, SQUARES);
    assert_correct(&experiment, 5000);
    assert_eq!(experiment["nodes"].as_array().unwrap().len(), 3);
}
