use serde_json::json;

use crate::tests::{convert, description, refusal};

const SUITE: &str = "\
connections:
  - name: my store
    endpoint: http://127.0.0.1:1/query
    updateEndpoint: http://127.0.0.1:1/write
    authentication: { user: user, password: open-sesame }
metrics: [{ type: PQPS, penalty: 1500 }]
tasks:
  - type: stresstest
    warmupworkers:
      - { type: SPARQLProtocolWorker, connection: my store, timeout: 1s, queries: { path: /q }, completionTarget: { number: 4 } }
    workers:
      - type: SPARQLProtocolWorker
        connection: my store
        requestType: post url-enc update
        queries: { path: /u, format: folder }
        timeout: 1 Min 0.5 secs
        completionTarget: { duration: PT2M }
      - &reader
        type: SPARQLProtocolWorker
        connection: my store
        number: 3
        acceptHeader: text/csv
        queries: { path: /q, format: separator, order: random, seed: 7 }
        timeout: 60.5S
        completionTarget: { duration: 120s }
      - *reader
";

#[test]
fn readers_and_writers_become_one_experiment_with_no_password() {
    let conversion = convert(SUITE).unwrap();
    let wanted = json!({
        "queries": "/q", "separator": r"\n\n", "method": "get", "query_timeout": "1m 500ms",
        "duration": "2m", "order": "shuffled", "seed": 7, "format": "csv", "clients": 6, "warmup": 4,
        "penalty": "1500ms", "credentials_env": "SMIAL_SECRET_MY_STORE", "updates": "/u",
        "update_clients": 1, "update_endpoint": "http://127.0.0.1:1/write",
    });
    assert_eq!(description(&conversion, "file.toml")["benchmark"][0]["defaults"], wanted);
    assert_eq!(conversion.runs, [["./file.toml#file-1", "http://127.0.0.1:1/query"]]);
    assert!(!format!("{conversion:?}").contains("open-sesame"));
}

#[test]
fn workers_that_one_experiment_cannot_hold_run_apart_and_that_is_said() {
    let conversion = convert(&SUITE.replace("PT2M", "1d")).unwrap();
    let writers = &description(&conversion, "file.toml")["benchmark"][1]["defaults"];
    let figures = ["queries", "duration", "warmup"].map(|name| &writers[name]);
    assert_eq!(json!(figures), json!(["/u", "1day", 0]));
    assert!(conversion.left_out.iter().any(|it| it.contains("as 2 experiments")));
}

#[test]
fn no_two_logins_share_a_variable() {
    let names = ["a-b", "A b", "a-b"];
    let connections = names[..2].iter().map(|name| {
        json!({"name": name, "endpoint": "http://127.0.0.1:1/", "authentication": {"user": "u"}})
    });
    let tasks = names.map(|name| {
        json!({"type": "stresstest", "workers": [{
            "type": "SPARQLProtocolWorker", "connection": name, "timeout": "1s",
            "queries": {"path": "/q"}, "completionTarget": {"number": 1},
        }]})
    });
    let suite = json!({"connections": Vec::from_iter(connections), "tasks": tasks});
    let made = description(&convert(&suite.to_string()).unwrap(), "file.toml");
    let variables = [0, 1, 2].map(|at| &made["benchmark"][at]["defaults"]["credentials_env"]);
    assert_eq!(variables, ["SMIAL_SECRET_A_B", "SMIAL_SECRET_A_B_2", "SMIAL_SECRET_A_B"]);
}

#[test]
fn a_fault_has_its_line_and_its_cause() {
    for (right, wrong, line, cause) in [
        ("type: stresstest", "type: test", 8, "stresstest"),
        ("number: 3", "number: 0", 21, "nonzero"),
        ("number: 3", "numbr: 3", 21, "numbr"),
        ("60.5S", "soon", 24, "`soon` is not a time"),
        ("- name: my store", "- name: other", 10, "no connection `my store`"),
        ("//127.0.0.1:1/query", "//user:open-sesame@127.0.0.1:1/", 3, "credentials"),
        ("type: stresstest", "className: Stresstest", 8, "IGUANA 3"),
    ] {
        let message = refusal(&SUITE.replace(right, wrong));
        assert!(message.starts_with(&format!("file.yml:{line}: ")), "{message}");
        assert!(message.contains(cause) && !message.contains("open-sesame"), "{message}");
    }
}

#[test]
fn fuzzed_and_deep_suites_are_converted_or_refused() {
    smial_ordeals::fuzz_text(200, SUITE, convert);
    for deep in [smial_ordeals::nested("[", "", "]"), smial_ordeals::nested("- ", "a", "")] {
        assert!(convert(&format!("{SUITE}storages:\n  {deep}")).is_err());
    }
}
