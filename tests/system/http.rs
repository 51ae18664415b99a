//! The `http` benchmark, against nginx and against a mock.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;

use crate::http_servers::{Act, Mock, Nginx, assert_says, entry, free_port, installed, reply};
use crate::manual::take;
use crate::support::{Sandbox, assert_failed, kpi};

#[test]
fn nginx_counts_the_requests_that_we_do() {
    if !installed("nginx") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("page", "x".repeat(12_200));
    let nginx = Nginx::start(&sandbox, "root .;");
    let [plain, http2, tls] = &nginx.urls;
    // nginx closes each connection after a hundred requests.
    for (url, protocol, parameters, requests) in [
        (plain, "1.1", "requests=3001 -p connections=7 -p threads=2", Some(3001)),
        (plain, "1.1", "duration=300ms", None),
        (plain, "1.1", "rate=1000 -p duration=500ms -p connections=5 -p drivers=2", Some(500)),
        (plain, "1.1", "phases=0..400:500ms,0:100ms,100:200ms", Some(120)),
        (plain, "1.1", "rate=2000 -p requests=200 -p arrivals=poisson", Some(200)),
        (tls, "1.1", "requests=500 -p connections=2 -p ca_file=ca.pem", Some(500)),
        (
            http2,
            "2.0",
            "requests=2000 -p connections=2 -p protocol=http2 -p streams=16",
            Some(2000),
        ),
        (
            tls,
            "2.0",
            "requests=500 -p connections=1 -p protocol=http2 -p streams=8 -p ca_file=ca.pem",
            Some(500),
        ),
    ] {
        let experiment = sandbox.json(&format!("run http {url}/page -p {parameters}"));
        let log = nginx.take_log(&sandbox);
        let counts = ["tasks_sent", "tasks_answered"].map(|name| kpi(&experiment, name) as usize);
        assert_eq!(counts, [log.len(); 2], "{parameters}: {}", experiment["warnings"]);
        assert!(requests.map_or(!log.is_empty(), |requests| requests == log.len()), "{parameters}");
        assert!(log.iter().all(|line| *line == format!("HTTP/{protocol} GET /page")));
        let bytes = kpi(&experiment, "bytes_per_second") / kpi(&experiment, "requests_per_second");
        assert_eq!(bytes.round(), 12_200.0);
    }

    let warmed =
        sandbox.json(&format!("run http {plain}/page -p rate=200 -p warmup=200ms -p requests=10"));
    assert_eq!((kpi(&warmed, "tasks_sent"), nginx.take_log(&sandbox).len()), (10.0, 50));
    let missing = sandbox.json(&format!("run http {plain}/missing -p requests=5"));
    assert_eq!(entry(&missing, "requests", "GET")["statuses"], json!({"404": 5}));
    assert_eq!((kpi(&missing, "tasks_failed"), kpi(&missing, "requests_per_second")), (5.0, 0.0));
}

#[test]
fn the_manuals_scenario_fills_mixes_and_checks() {
    let service = Mock::start(|request| match request.target.strip_prefix("/users/") {
        Some("3") => reply("200 OK", r#"{"id": 4, "active": true}"#),
        Some(id) => reply("200 OK", format!(r#"{{"id": {id}, "active": true}}"#)),
        None if request.body.contains("Yew") => reply("200 OK", ""),
        None => reply("201 Created", ""),
    });
    let sandbox = Sandbox::new();
    let [_, scenario, _] = take(include_str!("../../docs/http.md"));
    sandbox.write("load/scenario.toml", scenario);
    sandbox.write("load/users.csv", "id,name\n1,\"Ash \"\"A\"\"\"\n2,Elm\n3,Yew\n");
    sandbox.write("login", "user:secret");
    let parameters = "-p scenario=load -p requests=30 -p drivers=2 -p credentials_file=login";
    let experiment = sandbox.json(&format!("run http {} {parameters}", service.url));

    let (read, create) =
        (entry(&experiment, "requests", "read"), entry(&experiment, "requests", "create"));
    assert_eq!(json!([read["succeeded"], read["wrong"]]), json!([18, 9]));
    assert_says(&read["first_failure"], "expected /id = 3, /active = true; found instead /id = 4");
    assert_eq!(json!([create["succeeded"], create["errors"]]), json!([2, 1]));
    assert_eq!((kpi(&experiment, "tasks_correct"), kpi(&experiment, "tasks_wrong")), (18.0, 9.0));
    let posts: Vec<_> =
        service.take().into_iter().filter(|request| request.method == "POST").collect();
    assert!(posts.iter().any(|post| post.body == r#"{"id": 1, "name": "Ash \"A\""}"#), "{posts:?}");
    for post in posts {
        let headers =
            ["content-type", "x-request-id", "authorization"].map(|name| post.header(name));
        assert!(matches!(
            headers,
            ["application/json", "new-1" | "new-2" | "new-3", "Basic dXNlcjpzZWNyZXQ="]
        ));
    }
}

#[test]
fn a_stall_shows_in_the_latency_of_every_request_that_was_due() {
    let stalled = AtomicBool::new(false);
    let service = Mock::start(move |_| {
        if !stalled.swap(true, Relaxed) {
            std::thread::sleep(Duration::from_secs(1));
        }
        reply("200 OK", "")
    });
    let run = format!("run http {} -p rate=100 -p requests=100 -p connections=1", service.url);
    let experiment = Sandbox::new().json(&run);
    assert_eq!(kpi(&experiment, "tasks_answered"), 100.0);
    assert!(
        kpi(&experiment, "latency_p50_ms") >= 490.0 && kpi(&experiment, "latency_max_ms") >= 1000.0
    );
}

#[test]
fn an_overloaded_run_ends_with_every_request_accounted_for() {
    let service = Mock::start(|_| Act::SendForever(vec![], vec![]));
    let parameters = "-p rate=1000 -p duration=500ms -p connections=2 -p request_timeout=200ms";
    let experiment = Sandbox::new().json(&format!("run http {} {parameters}", service.url));
    assert_eq!(
        (kpi(&experiment, "tasks_sent"), kpi(&experiment, "tasks_timed_out")),
        (500.0, 500.0)
    );
    assert_says(&experiment["warnings"], "never left");
}

#[test]
fn a_secret_is_only_taken_from_a_variable_that_is_meant_for_it() {
    let mut sandbox = Sandbox::new();
    sandbox.set_variable("OTHER", "user:open-sesame".into());
    let server = Mock::start(|_| reply("200 OK", ""));
    for given in ["OTHER", "user:open-sesame"] {
        let line = format!("run http {} -p credentials_env={given}", server.url);
        let refusal = sandbox.run(&line).expect_code(2).stderr;
        assert!(refusal.contains("SMIAL_SECRET_") && !refusal.contains("sesame"), "{refusal}");
    }
    let retyped = "parameters.credentials_env = { secret = false, default = 'OTHER' }";
    sandbox.write("own.toml", format!("[benchmark]\nname = 'own'\nextends = 'http'\n{retyped}"));
    let experiment = sandbox.unfinished(&format!("run own.toml {}", server.url));
    assert_failed(&experiment, "benchmark", "SMIAL_SECRET_");
    assert!(server.take().is_empty());

    sandbox.write("login", "user:open-sesame");
    let line = format!("run http {} -p requests=1 -p credentials_file=login", server.url);
    let login = entry(&sandbox.json(&line), "data", "credentials_file").clone();
    assert!(login["sha256"].as_str().is_none_or(str::is_empty), "{login}");
}

#[test]
fn what_cannot_run_says_why() {
    let sandbox = Sandbox::new();
    let url = format!("http://127.0.0.1:{}/", free_port());
    for (parameters, cause) in
        [("requests=1", "cannot connect to"), ("credentials_env=SMIAL_SECRET_UNSET", "is not set")]
    {
        assert_failed(
            &sandbox.unfinished(&format!("run http {url} -p {parameters}")),
            "benchmark",
            cause,
        );
    }
}
