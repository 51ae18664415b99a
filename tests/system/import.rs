//! What `smial import` makes of IGUANA's and KOBE's files.

use std::path::PathBuf;

use serde_json::json;

use crate::http_servers::{Mock, reply};
use crate::support::{Running, Sandbox, kpi};

#[test]
fn an_imported_suite_sends_what_iguana_would() {
    let sandbox = Sandbox::new();
    let json = "200 OK\ncontent-type: application/sparql-results+json";
    let store = Mock::start(move |_| reply(json, r#"{"head": {}, "boolean": true}"#));
    sandbox.write("queries.txt", "ASK { ?a ?b 1 }\r\nASK { ?a ?b 2 }");
    let worker = json!({
        "type": "SPARQLProtocolWorker", "connection": "store", "number": 2, "timeout": "1 min",
        "queries": {"path": "./queries.txt"}, "completionTarget": {"number": 3},
        "requestType": "post query",
    });
    let suite = json!({
        "connections": [{"name": "store", "endpoint": store.url}],
        "tasks": [{"type": "stresstest", "workers": [worker]}],
        "storages": [{"type": "csv file", "directory": "results"}],
    });
    sandbox.write("suite.json", format!("{suite:#}"));
    let said = sandbox.run("import suite.json --output made").expect_code(0).stdout;
    assert!(said.contains("`storages` is left out"), "{said}");
    let run = said.lines().find_map(|line| line.trim().strip_prefix("smial ")).unwrap();
    assert_eq!(kpi(&sandbox.json(&run.replace('\'', "")), "queries_succeeded"), 12.0);
    assert_eq!(store.take().iter().filter(|seen| seen.body == "ASK { ?a ?b 2 }").count(), 6);

    sandbox.write("made/suite.toml", "# edited");
    let refusal = sandbox.run("import suite.json --output made").expect_code(2).stderr;
    assert!(refusal.contains("made/suite.toml"), "{refusal}");
    sandbox.write("old.yml", "tasks:\n  - className: Stresstest\n");
    let refusal = sandbox.run("import old.yml").expect_code(2).stderr;
    assert!(refusal.contains("old.yml:2") && refusal.contains("IGUANA 3"), "{refusal}");
}

fn write_benchmark(sandbox: &Sandbox, queries: &[&str]) {
    let queries = queries.iter().map(|name| json!({"name": name, "queryString": "ASK {}"}));
    let datasets = json!([{"name": "a", "templateRef": "absent"}]);
    let benchmark = json!({
        "apiVersion": "kobe.semagrow.org/v1alpha1", "kind": "Benchmark", "metadata": {"name": "b"},
        "spec": {"datasets": datasets, "queries": Vec::from_iter(queries)},
    });
    sandbox.write("benchmark.yaml", benchmark.to_string());
}

#[test]
fn a_query_that_has_left_its_benchmark_does_not_stay_behind_to_be_run() {
    let sandbox = Sandbox::new();
    write_benchmark(&sandbox, &["kept", "dropped"]);
    for _ in 0..2 {
        sandbox.json("import benchmark.yaml");
    }
    write_benchmark(&sandbox, &["kept"]);
    let refusal = sandbox.run("import benchmark.yaml").expect_code(2).stderr;
    assert!(refusal.contains("b-queries/dropped.rq"), "{refusal}");
}

#[test]
fn one_invalid_file_keeps_those_of_every_kind_from_being_imported() {
    let (elsewhere, sandbox) = (Sandbox::new(), Sandbox::new());
    elsewhere.json("run loadtest echo -p tasks=1");
    sandbox.write("results.ttl", elsewhere.run("export 1 --format turtle").expect_code(0).stdout);
    write_benchmark(&sandbox, &["q"]);
    sandbox.write("bad.yml", "tasks: []");
    sandbox.write("bad.ttl", "@prefix broken");
    for files in ["results.ttl bad.yml", "benchmark.yaml bad.ttl"] {
        sandbox.run(&format!("import {files}")).expect_code(2);
    }
    assert!(!sandbox.path().join("b.toml").exists());
    let imported = sandbox.run("import results.ttl benchmark.yaml --json").expect_code(0).objects();
    assert_eq!(json!([imported[0]["added"], imported[1]["files"][1]]), json!([true, "./b.toml"]));
}

#[test]
fn every_valid_sample_imports_and_every_other_is_refused_at_its_line() {
    let Some(samples) = std::env::var_os("SMIAL_SAMPLES").map(PathBuf::from) else {
        return eprintln!("skipped: this test needs SMIAL_SAMPLES");
    };
    let import = |sandbox: &Sandbox, files: &[PathBuf]| {
        Running::start(sandbox.command("import --json").args(files)).wait()
    };
    for (file, cause) in [
        ("iguana/iguana.yml", "IGUANA 3"),
        ("iguana/iguana.json", "IGUANA 3"),
        ("iguana/iguana-valid.yml", ":23: `className` is of IGUANA 3"),
        ("iguana/iguana-valid.json", "IGUANA 3"),
        ("iguana/suite-configs/invalid/wrong-task.yaml", "wrong-task.yaml:22: "),
        ("iguana/suite-configs/invalid/invalid-number.yaml", "invalid-number.yaml:76: "),
        ("kobe/federator-fedx/fedxtemplate.yaml", "fedxtemplate.yaml:8: "),
    ] {
        let refusal = import(&Sandbox::new(), &[samples.join(file)]).expect_code(2).stderr;
        assert!(refusal.contains(cause), "{refusal}");
    }
    let paths =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|it| it.unwrap().path());
    let kobe = paths(samples.join("kobe")).flat_map(paths);
    let kobe: Vec<_> = kobe.filter(|path| !path.ends_with("fedxtemplate.yaml")).collect();
    let suites = ["example-suite.yml", "graalvm/suite.yml", "suite-configs/valid/config-full.yaml"];
    for file in suites.map(|it| samples.join("iguana").join(it)).iter().chain(&kobe) {
        let imported = import(&Sandbox::new(), std::slice::from_ref(file)).expect_code(0).object();
        assert!(imported["files"][0].is_string(), "{imported}");
    }
    let sandbox = Sandbox::new();
    let all = import(&sandbox, &kobe).expect_code(0).object();
    let files = all["files"].as_array().unwrap().iter().filter_map(|path| path.as_str());
    assert_eq!(files.filter(|path| path.ends_with(".rq")).count(), 70);
    assert_eq!(all["runs"].as_array().unwrap().len(), 8);
    let delayed = sandbox.json("check toyexp-delays.toml");
    let delays = &delayed["benchmarks"][0]["parameters"]["delays"]["default"];
    assert_eq!(delays, "toy1:2150ms@100% toy2/toy1:3000ms@50% toy2:2000ms@100%");
}
