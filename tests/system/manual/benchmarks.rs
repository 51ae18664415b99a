//! The pages of the built-in benchmarks, of imports and of linked data.

use serde_json::{Value, json};

use super::{follow, follow_in, leave_running, paste, take};
use crate::http_servers::{
    Mock, Nginx, assert_says, entry, free_port, installed, reply, wait_for_port,
};
use crate::sparql::{oxigraph, workload};
use crate::support::{Sandbox, kpi};

const OXIGRAPH_PORT: &str = "7878";

fn experiments<const N: usize>(sandbox: &Sandbox) -> [Value; N] {
    std::array::from_fn(|index| sandbox.json(&format!("show {}", index + 1)))
}

/// A query's rows, successes and failures.
#[track_caller]
fn counts(experiment: &Value, query: &str) -> [u64; 3] {
    let query = entry(experiment, "queries", query);
    ["rows", "succeeded", "failed"].map(|name| query[name].as_u64().expect(name))
}

#[track_caller]
fn assert_delayed(experiment: &Value, source: &str, millis: f64) {
    let source = entry(experiment, "sources", source);
    assert!(source["requests"] != 0 && source["delayed"] == source["requests"], "{source}");
    assert!(kpi(experiment, "latency_max_ms") >= millis);
}

#[test]
fn http() {
    if !installed("nginx") {
        return;
    }
    let [plain, scenario, mixed] = take(include_str!("../../../docs/http.md"));
    let sandbox = Sandbox::new();
    let service = r#"location / { return 200 hello; } location = /users { return 201; }
        location ~ ^/users/(\d+)$ { return 200 '{"id": $1, "active": true}'; }"#;
    let nginx = Nginx::start(&sandbox, service);
    let sent_by = |sample: &str| {
        let sample = sample.replace("http://127.0.0.1:8080", &nginx.urls[0]);
        paste(&sandbox, &sample.replace("https://127.0.0.1:8443", &nginx.urls[2]));
        let log = nginx.take_log(&sandbox);
        move |start: &str| log.iter().filter(|line| line.starts_with(start)).count()
    };
    assert_eq!(["HTTP/1.1 GET /", "HTTP/2.0 GET /"].map(sent_by(plain)), [2000, 2000]);
    sandbox.write("scenario.toml", scenario);
    assert_eq!(["HTTP/1.1 GET /users/", "HTTP/1.1 POST /users"].map(sent_by(mixed)), [270, 30]);

    let experiments = experiments::<3>(&sandbox);
    assert_eq!(experiments.each_ref().map(|it| kpi(it, "failed_share")), [0.0; 3]);
    assert_eq!(kpi(&experiments[2], "tasks_correct"), 270.0);
}

#[test]
fn sparql() {
    if !(installed("oxigraph") && installed("virtuoso-t")) {
        return;
    }
    let [serve, runs] = take(include_str!("../../../docs/sparql.md"));
    let (sandbox, port) = (Sandbox::new(), free_port());
    let _store = leave_running(&sandbox, &serve.replace(OXIGRAPH_PORT, &port.to_string()));
    wait_for_port(port);
    paste(&sandbox, &runs.replace(OXIGRAPH_PORT, &port.to_string()));
    let [timed, checked, mixed] = experiments(&sandbox);
    assert_eq!(counts(&timed, "friends"), [2, 5, 0]);
    assert_eq!((counts(&checked, "friends"), kpi(&checked, "tasks_correct")), ([2, 1, 0], 1.0));
    assert_eq!((counts(&mixed, "friends"), kpi(&mixed, "updates_succeeded")), ([2, 200, 0], 10.0));
}

#[test]
fn stores() {
    if !(installed("oxigraph") && installed("virtuoso-t")) {
        return;
    }
    let [loaded, cold, small] = follow(include_str!("../../../docs/stores.md"));
    let all = [&loaded, &cold, &small];
    assert_eq!(all.map(|it| counts(it, "friends")), [[1, 1, 0], [1, 3, 0], [1, 1, 0]]);
    assert_eq!(all.map(|it| &it["features"]["load_reused"]), [false, true, false]);
    assert_eq!(small["system"], "small-virtuoso");
}

#[test]
fn federation() {
    if !installed("oxigraph") {
        return;
    }
    let [query, run, comment, line, metrics] = take(include_str!("../../../docs/federation.md"));
    let sandbox = Sandbox::new();
    sandbox.write("q1.rq", query);
    paste(&sandbox, run);
    let [experiment] = experiments(&sandbox);
    assert_eq!(counts(&experiment, "q1"), [1, 1, 0]);
    assert_delayed(&experiment, "drugs", 200.0);
    assert_eq!(entry(&experiment, "sources", "genes")["delayed"], 0);

    let run = |system: &str| {
        sandbox.json(&format!("run federation {system} -p sources=sources -p queries=q1.rq"))
    };
    let json = "200 OK\ncontent-type: application/sparql-results+json";
    let listener = Mock::start(move |_| reply(json, r#"{"head": {}, "boolean": true}"#));
    run(&listener.url);
    let sent = listener.take().iter().map(|it| it.sparql()).find(|it| it.contains("SERVICE"));
    let shape = |text: &str| text.lines().next().unwrap().replace(char::is_numeric, "0");
    assert_eq!(shape(&sent.unwrap()), shape(comment));

    sandbox.write("lines", format!("{line}Query: q1 - Run: 1 - Joins: 4\n"));
    let serve = "cat lines; exec oxigraph serve --bind {address}:7878";
    let description = format!(
        "[system]\nname = 'talkative'\napis = ['sparql']\nbuiltin = 'store'\n[system.roles.serve]\n\
         command = ['sh', '-c', '{serve}']\nendpoint = {{ port = 7878, path = '/query' }}\n{metrics}"
    );
    sandbox.write("talkative.toml", description);
    let experiment = run("talkative.toml");
    let names = ["source_selection_ms", "compile_ms", "sources", "execution_ms", "joins"];
    let means = names.map(|name| kpi(&experiment, &format!("federator_{name}")));
    assert_eq!(means, [12.0, 31.0, 2.0, 88.0, 4.0]);
}

/// How many queries passed, were unsupported and failed.
fn verdicts(experiment: &Value) -> [f64; 3] {
    ["passed", "unsupported", "failing"].map(|name| kpi(experiment, &format!("queries_{name}")))
}

#[test]
fn geographica_on_started_stores() {
    if !installed("oxigraph") {
        return;
    }
    let [quick, several, _, _, rewrite, rewritten] =
        take(include_str!("../../../docs/geographica.md"));
    let sandbox = Sandbox::new();
    paste(&sandbox, quick);
    let said = paste(&sandbox, several);
    let row = |name| said.lines().rfind(|line| line.trim().starts_with(name)).expect(&said);
    assert_eq!(row("Q1_Boundary_CLC/cold").matches("unsupported").count(), 2, "{said}");
    assert!(!row("Q2_Envelope_CLC/warm").contains("unsupported"), "{said}");
    sandbox.write("rewrites/Q28_Extent_GAG.rq", rewrite);
    paste(&sandbox, rewritten);

    let experiments = experiments::<4>(&sandbox);
    let wanted = [[23.0, 6.0, 0.0], [1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [1.0, 0.0, 0.0]];
    assert_eq!(experiments.each_ref().map(verdicts), wanted);
    assert_eq!(experiments[2]["features"]["data_origin"], "given");
}

#[test]
fn geographica_at_a_url() {
    if !installed("oxigraph") {
        return;
    }
    let [_, _, serve, run, _, _] = take(include_str!("../../../docs/geographica.md"));
    let (sandbox, port) = (Sandbox::new(), free_port());
    let _store = leave_running(&sandbox, &serve.replace(OXIGRAPH_PORT, &port.to_string()));
    wait_for_port(port);
    paste(&sandbox, &run.replace(OXIGRAPH_PORT, &port.to_string()));
    let [experiment] = experiments(&sandbox);
    assert_eq!(verdicts(&experiment), [36.0, 0.0, 0.0]);
    assert!(experiment["kpis"]["cold_total_s"].is_null());
}

#[test]
fn hobbit() {
    let Some((sandbox, _images)) = crate::hobbit::with_python_images() else { return };
    let said = follow_in(&sandbox, include_str!("../../../docs/hobbit.md"));
    let [experiment] = experiments(&sandbox);
    assert_eq!(["pairs", "correct"].map(|name| kpi(&experiment, name)), [50.0, 45.0]);
    for words in ["Squarer", "heard 17", experiment["rdf"]["turtle"].as_str().unwrap()] {
        assert!(said.contains(words), "no {words:?} in {said}");
    }
    let exported = paste(&sandbox, "smial export 1 --format turtle");
    assert!(exported.contains("<http://example.org/squares/tasks> "), "{exported}");
    let tasks = std::fs::read_to_string(sandbox.path().join("tasks.csv")).unwrap();
    assert!(tasks.lines().count() == 1 + 50 && tasks.contains("delivered_ns"), "{tasks}");
}

#[test]
fn import() {
    if !installed("oxigraph") {
        return;
    }
    let sandbox = workload();
    let store = oxigraph(&sandbox);
    let url = "http://127.0.0.1:7878/query";
    let said =
        follow_in(&sandbox, &include_str!("../../../docs/import.md").replace(url, &store.url));
    assert!(said.contains(&format!("smial run ./suite.toml#suite-1 {}", store.url)), "{said}");
    assert!(said.contains("`oxigraph` stands in"), "{said}");
    let [iguana, kobe] = experiments(&sandbox);
    assert_eq!([counts(&iguana, "queries"), counts(&kobe, "names")], [[10, 6, 0], [1, 1, 0]]);
    assert_delayed(&kobe, "people", 150.0);
}

#[test]
fn rdf() {
    let [serve, ask, moving] = take(include_str!("../../../docs/rdf.md"));
    let (mut sandbox, port) = (Sandbox::new(), free_port());
    sandbox.set_variable("no_proxy", "*".into());
    let coordinator = leave_running(&sandbox, &serve.replace("7740", &port.to_string()));
    coordinator.wait_to_say(&format!("127.0.0.1:{port}"));
    let said = paste(&sandbox, &ask.replace("7740", &port.to_string()));
    let (before, rows) = said.split_once("system,best\r\n").expect(&said);
    let json_ld = &before[before.find("[{\"@id\"").expect(before)..];
    let json_ld: Value = json_ld.parse().unwrap();
    for iri in ["https://bench.example.org/experiments/1", "creativecommons.org/licenses/by/4.0/"] {
        assert_says(&json_ld, iri);
    }
    let experiments = experiments::<6>(&sandbox);
    let best = experiments.iter().map(|it| kpi(it, "tasks_per_second")).fold(0.0, f64::max);
    let rate: f64 = rows.trim().strip_prefix("echo,").expect(rows).parse().unwrap();
    assert!((rate / best - 1.0).abs() < 1e-9, "{rate} {best}");

    paste(&sandbox, moving);
    let moved = paste(&sandbox, "SMIAL_HOME=elsewhere smial list --json");
    let tasks =
        moved.lines().map(|it| it.parse::<Value>().unwrap()["parameters"]["tasks"].as_u64());
    let mut tasks: Vec<_> = tasks.collect();
    tasks.sort();
    assert_eq!(json!(tasks), json!([10, 30, 40, 1000, 1000]));
}
