//! What components use is kept over time, and a benchmark can ask for it.

use smial_link::frame::Body;
use smial_link::{Reply, reply};
use smial_runtime::cgroup::Cgroup;
use smial_transport::frame::Decoder;

use crate::support::{Sandbox, assert_all_correct, available, kpi};

#[test]
fn a_components_usage_is_a_series_that_ends_with_its_totals() {
    // Root in a container has no cgroups of its own either.
    let has_cgroups = rustix::process::geteuid().is_root() && Cgroup::base().is_some();
    if !available("root, and the right to make cgroups", has_cgroups) {
        return;
    }
    let sandbox = Sandbox::new();
    let burn = "import time\nheld = b'x' * 100_000_000\nwhile time.process_time() < 0.5: pass";
    sandbox.write("burn.py", burn);
    sandbox.write_system(r#"python3 burn.py; sleep 2; exec "$SMIAL" component echo"#, "");
    sandbox.json("run loadtest system.toml -p tasks=10");
    let experiment = sandbox.json("show 1");
    let [benchmark, system] = [0, 1].map(|place| &experiment["components"][place]["usage"]);
    assert!(benchmark["cpu_s"].as_f64().unwrap() > 0.0);
    assert!(system["cpu_s"].as_f64().unwrap() >= 0.5);
    assert!(system["memory_peak_bytes"].as_f64().unwrap() >= 1e8);
    assert!((system["cpu_s"].as_f64().unwrap() - kpi(&experiment, "system_cpu_s")).abs() < 0.01);
    let series = system["series"].as_array().unwrap();
    assert!(series.len() >= 2 && series[0]["memory_bytes"].is_u64());
    for figure in ["time_s", "cpu_s"] {
        assert!(series.iter().map(|sample| sample[figure].as_f64().unwrap()).is_sorted());
    }
    assert_eq!(series.last().unwrap()["cpu_s"], system["cpu_s"]);
    assert!(experiment["kpis"].get("system_disk_bytes").is_none());
}

/// Fills the system's scratch folder in steps, and saves the reply to a `usage` call after each.
const ASK: &str = r#"import os, socket
for step in "123":
    with open(f"{os.environ['SMIAL_SCRATCH']}/../../.system/scratch/{step}", "wb") as file:
        file.write(b"x" * 2**20)
    link = socket.socket(socket.AF_UNIX)
    link.connect(os.environ["SMIAL_SOCKET"])
    link.sendall(bytes([0, 0, 0, 4, 0x0A, 2, 0x62, 0]))
    with open(step, "wb") as file:
        file.write(link.recv(1024))"#;

#[test]
fn a_running_benchmark_gets_figures_from_after_its_call() {
    let sandbox = Sandbox::new();
    sandbox.write("ask.py", ASK);
    let command = r#"command = ["sh", "-c", 'python3 ask.py; exec "$SMIAL" component loadtest']"#;
    let benchmark = include_str!("../../benchmarks/loadtest/benchmark.toml");
    sandbox.write("benchmark.toml", benchmark.replace("builtin = \"loadtest\"", command));
    let experiment = sandbox.json("run benchmark.toml echo -p tasks=10");
    assert_all_correct(&experiment, 10);
    for step in 1..=3 {
        let mut decoder = Decoder::default();
        decoder.space().extend(std::fs::read(sandbox.path().join(step.to_string())).unwrap());
        let body = decoder.frame().unwrap().unwrap().body;
        let Body::Reply(Reply { result: Some(reply::Result::Usage(usage)) }) = body else {
            panic!("{body:?}");
        };
        assert_eq!(usage.disk_bytes.map(|bytes| bytes >> 20), Some(step));
    }
    assert_eq!(kpi(&experiment, "system_disk_bytes") as u64 >> 20, 3);
}
