//! What users have reported of other SPARQL benchmarks and of stores, replayed by a mock store.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::http_servers::{
    Act, Mock, Seen, assert_never_stored, assert_says, entry, free_port, measure, reply,
};
use crate::support::{Sandbox, assert_failed, kpi};

const JSON: &str = "200 OK\ncontent-type: application/sparql-results+json";
const CSV: &str = "200 OK\ncontent-type: text/csv";
const CHUNKED_CSV: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/csv\r\ntransfer-encoding: chunked\r\n\r\n";

fn table(rows: usize) -> String {
    json!({"head": {"vars": []}, "results": {"bindings": vec![json!({}); rows]}}).to_string()
}

/// The name of a query that [`queries`] wrote.
fn name(request: &Seen) -> String {
    request.sparql().split_once('#').unwrap_or_default().1.to_owned()
}

/// A sandbox with a query of each name in the folder `q`.
fn queries(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    names
        .iter()
        .for_each(|name| sandbox.write(&format!("q/{name}.rq"), format!("SELECT * {{}} #{name}")));
    sandbox
}

/// A store that is well, except in what `act` does with the named queries.
fn store(act: impl Fn(&str, &Seen) -> Act + Send + Sync + 'static) -> Mock {
    Mock::start(move |request| match &*name(request) {
        "" => reply(JSON, r#"{"boolean": true}"#),
        name => act(name, request),
    })
}

fn run(sandbox: &Sandbox, store: &Mock, parameters: &str) -> Value {
    sandbox.json(&format!("run sparql {}/query -p queries=q {parameters}", store.url))
}

/// The names of the timed queries that the store has had.
fn names_seen(store: &Mock) -> Vec<String> {
    store.take().iter().map(name).filter(|name| !name.is_empty()).collect()
}

/// Asserts that a query's one execution failed in this `way`, with `words` in its cause.
#[track_caller]
fn assert_fails(experiment: &Value, name: &str, way: &str, words: &str) {
    let query = entry(experiment, "queries", name);
    assert_eq!(
        json!([query["succeeded"], query["failed"], query[way]]),
        json!([0, 1, 1]),
        "{query}"
    );
    assert_says(&query["first_failure"], words);
}

#[test]
fn failures_stand_beside_the_rates_and_lower_the_penalised_ones() {
    let store = store(
        |name, _| if name == "good" { reply(JSON, table(1)) } else { reply("500 Error", "") },
    );
    let experiment = run(&queries(&["good", "bad"]), &store, "-p runs=2 -p penalty=1h");
    let kpi = |name| kpi(&experiment, name);
    assert_eq!(
        [kpi("queries_succeeded"), kpi("queries_failed"), kpi("failed_share")],
        [2.0, 2.0, 0.5]
    );
    assert!((0.99..1.0).contains(&kpi("penalised_qmph")) && kpi("qmph") > 100.0);
    assert_says(&experiment["warnings"], "2 of 4 requests failed");
}

#[test]
fn a_query_has_one_name_and_reaches_the_store_unaltered_whatever_its_line_endings() {
    let (sandbox, store) = (Sandbox::new(), store(|_, _| reply(JSON, table(1))));
    let texts =
        ["SELECT * { #a\r\n\r\n\t?s  ?p 'é + &%20' }", "SELECT * { #b\r}", "SELECT * { #c\n}"];
    sandbox.write("q", format!("\u{feff}# Three\n{}\r\n\r\n{}\r{}", texts[0], texts[1], texts[2]));
    for (number, method, sent_as) in [(1, "form", "POST"), (2, "post", "POST"), (3, "get", "GET")] {
        let experiment = run(&sandbox, &store, &format!("-p method={method}"));
        let seen = store.take().split_off(1);
        assert_eq!(seen.iter().map(Seen::sparql).collect::<Vec<_>>(), texts);
        assert!(seen.iter().all(|request| request.method == sent_as));
        assert_eq!(
            experiment["query_texts"],
            json!({"q-1": texts[0], "q-2": texts[1], "q-3": texts[2]})
        );
        let labels: Vec<_> =
            sandbox.records(number).into_iter().map(|it| it["label"].clone()).collect();
        assert_eq!(labels, ["q-1", "q-2", "q-3"]);
    }
}

#[test]
fn clients_start_on_different_queries_and_a_seed_repeats_an_order() {
    let (sandbox, store) =
        (queries(&["a", "b", "c", "d", "e", "f"]), store(|_, _| reply(JSON, table(1))));
    run(&sandbox, &store, "-p clients=2");
    let mut records = sandbox.records(1);
    records.sort_by_key(|record| {
        (measure(record, "client").as_u64(), record["sent_ns"].parse::<u64>().unwrap())
    });
    assert_eq!(records.iter().map(|record| &*record["label"]).collect::<String>(), "abcdefdefabc");

    store.take();
    let [first, again, other] = [1, 1, 2].map(|seed| {
        run(&sandbox, &store, &format!("-p order=shuffled -p runs=2 -p seed={seed}"));
        names_seen(&store)
    });
    assert!(first == again && first != other && first.len() == 12);
}

#[test]
fn a_large_update_is_streamed_from_disk() {
    let (sandbox, store) = (Sandbox::new(), store(|_, _| reply("204 No Content", "")));
    let update = format!("INSERT DATA {{ <a:s> <a:p> '{}' }} #large", "é&words".repeat(600_000));
    sandbox.write("q/large.ru", format!("\u{feff}{update}"));
    for method in ["form", "post"] {
        assert_eq!(
            kpi(&run(&sandbox, &store, &format!("-p method={method}")), "updates_succeeded"),
            1.0
        );
        assert!(store.take().pop().unwrap().sparql() == update);
    }
}

#[test]
fn drivers_on_two_nodes_each_stream_their_own_copy_of_a_large_update() {
    let (sandbox, store) = (Sandbox::new(), store(|_, _| reply("204 No Content", "")));
    let _coordinator = sandbox.daemon("coordinator");
    let _agents = ["left", "right"].map(|name| sandbox.daemon(&format!("agent --name {name}")));
    let update = format!("INSERT DATA {{ <a:s> <a:p> '{}' }} #large", "words".repeat(900_000));
    sandbox.write("q/large.ru", &update);
    let spread = "-p method=post -p clients=2 -p drivers=2 --benchmark-nodes 2";
    let experiment = run(&sandbox, &store, spread);
    let node = |name| entry(&experiment, "components", name)["node"].as_str().unwrap();
    assert_ne!(node("benchmark-driver-1"), node("benchmark-driver-2"));
    assert_eq!(kpi(&experiment, "updates_succeeded"), 2.0);
    assert_eq!(store.take().iter().filter(|seen| seen.body == update).count(), 2);
}

#[test]
fn one_deadline_covers_a_reply_that_never_ends_and_what_follows_is_suspect() {
    let store = store(|name, _| match name {
        "a-endless" => Act::SendForever(CHUNKED_CSV.into(), b"2\r\na\n\r\n".into()),
        _ => reply(JSON, table(1)),
    });
    let sandbox = queries(&["a-endless", "b-next"]);
    let experiment = run(&sandbox, &store, "-p query_timeout=2s");
    assert_fails(&experiment, "a-endless", "timed_out", "within 2s");
    assert_eq!(
        (kpi(&experiment, "tasks_timed_out"), kpi(&experiment, "tasks_answered")),
        (1.0, 1.0)
    );
    assert_eq!(store.take().iter().map(name).collect::<Vec<_>>(), ["", "a-endless", "", "b-next"]);
    assert_says(&experiment["warnings"], "1 requests followed a timeout");
    assert_eq!(measure(&sandbox.records(1)[1], "suspect"), 1);
}

#[test]
fn a_store_that_dies_on_a_query_is_probed_and_reported() {
    let dead = AtomicBool::new(false);
    let store =
        Mock::start(move |request| match dead.fetch_or(name(request) == "a-fatal", Relaxed) {
            false if name(request).is_empty() => reply(JSON, r#"{"boolean": true}"#),
            _ => Act::SendAndClose(vec![]),
        });
    let experiment = run(&queries(&["a-fatal", "b", "c"]), &store, "");
    assert_fails(&experiment, "a-fatal", "errors", "connection closed");
    assert_says(&experiment["warnings"], "2 requests were sent while the store was not answering");

    let nobody = format!("run sparql http://127.0.0.1:{}/ -p queries=q", free_port());
    assert_failed(&queries(&["a"]).unfinished(&nobody), "benchmark", "cannot connect to");
}

#[test]
fn the_manuals_examples_name_only_parameters_that_exist() {
    for (page, description) in [
        (include_str!("../../docs/sparql.md"), smial_sparql::DESCRIPTION),
        (include_str!("../../docs/http.md"), smial_http::DESCRIPTION),
    ] {
        for example in page.split("-p ").skip(1) {
            let name = example.split('=').next().unwrap();
            assert!(description.contains(&format!("[benchmark.parameters.{name}]")), "{name}");
        }
        for table in
            description.split("[benchmark.").filter(|table| !table.starts_with("roles")).skip(1)
        {
            let name = table.split([']', '.']).nth(1).unwrap();
            assert!(page.contains(&format!("`{name}`")), "the manual lacks {name}");
        }
    }
}

#[test]
fn updates_do_not_make_up_for_a_rate_that_queries_miss() {
    let store = store(|name, _| {
        std::thread::sleep(std::time::Duration::from_millis(if name == "read" { 100 } else { 0 }));
        reply(JSON, table(1))
    });
    let sandbox = queries(&["read"]);
    (0..20).for_each(|it| sandbox.write(&format!("u/{it}.ru"), "CLEAR ALL #write"));
    let load = "-p updates=u -p rate=100 -p runs=5 -p clients=1 --fail-if latency_p50_ms>1e9";
    let line = format!("run sparql {}/query -p queries=q {load} --json", store.url);
    let ended = sandbox.run(&line).expect_code(3);
    assert!(ended.stderr.contains("of 100 asked"), "{}", ended.stderr);
    let experiment = ended.object();
    assert_eq!(["paced_tasks", "tasks_sent"].map(|it| kpi(&experiment, it)), [5.0, 105.0]);
    assert!(kpi(&experiment, "driver_busy_share") < 0.9, "it waited for the store");
}

#[test]
fn updates_go_to_their_own_endpoint_with_their_own_credentials() {
    let store = store(|_, request| match request.target.as_str() {
        "/query" => reply("400 Bad Request", format!("{:?}", request.headers)),
        _ => reply("200 OK\ncontent-type: text/html", "<p>Success</p>"),
    });
    let sandbox = queries(&["read"]);
    sandbox.write("q/write.ru", "CLEAR ALL #write");
    sandbox.write("reader", "r:read-secret");
    sandbox.write("writer", "w:x");
    sandbox.write("headers", "\u{feff}# Ours\r\nX-Api-Key: Key header-secret\r\n\r\n");
    let access =
        "-p credentials_file=reader -p update_credentials_file=writer -p headers_file=headers";
    let experiment = run(&sandbox, &store, access);
    let seen: Vec<_> =
        store.take().into_iter().filter(|request| !name(request).is_empty()).collect();
    let routes: Vec<_> = seen
        .iter()
        .map(|it| [&it.target, it.header("authorization"), it.header("x-api-key")])
        .collect();
    let key = "Key header-secret";
    assert_eq!(
        routes,
        [["/query", "Basic cjpyZWFkLXNlY3JldA==", key], ["/update", "Basic dzp4", key]]
    );
    assert!(seen[1].body.starts_with("update="));
    assert_fails(&experiment, "read", "errors", "Basic [hidden]");
    for secret in ["read-secret", "cjpyZWFkLXNlY3JldA", "header-secret"] {
        assert_never_stored(&sandbox, secret);
    }
}

#[test]
fn capped_partial_and_broken_off_results_are_truncated() {
    let cases = [
        ("capped", "capped the result at 3 rows"),
        ("anytime", "partial: RC...: Returning incomplete results"),
        ("status-206", "partial"),
        ("no-last-chunk", "broke off"),
        ("short", "broke off"),
        ("open", "cut off"),
        ("blazegraph", "TimeoutException"),
        ("qlever", "An error has occurred"),
        ("fuseki", "Query cancelled"),
    ];
    let store = store(|name, _| match name {
        "capped" => reply(&format!("{JSON}\nX-SPARQL-MaxRows: 3"), table(3)),
        "anytime" => reply(
            &format!(
                "{JSON}\nX-SQL-State: S1TAT\nX-SQL-Message: RC...: Returning incomplete results"
            ),
            table(3),
        ),
        "status-206" => reply(&JSON.replace("200 OK", "206 Partial"), table(3)),
        "no-last-chunk" => Act::SendAndClose(format!("{CHUNKED_CSV}4\r\na\n1\n\r\n").into()),
        "short" => Act::SendAndClose(format!("HTTP/1.1 {CSV}\ncontent-length: 9\n\na\n1\n").into()),
        "open" => reply(JSON, table(3).trim_end_matches('}')),
        "blazegraph" => reply(
            CSV,
            "a\n1SPARQL-QUERY: queryStr=SELECT * {}\njava.util.concurrent.TimeoutException\n",
        ),
        "qlever" => reply(
            CSV,
            "a\n1\n\n !!!!>># An error has occurred while exporting the query result.\nTimeout\n",
        ),
        "fuseki" => reply(
            "200 OK\ncontent-type: text/turtle",
            "<a:s> <a:p> 1 .\n##  Query cancelled due to timeout during execution   ##\n## Incomplete results ##\n",
        ),
        _ => reply(JSON, table(10_000)),
    });
    let sandbox = queries(&[&cases.map(|(name, _)| name)[..], &["round"]].concat());
    sandbox.write("q/fuseki.rq", "DESCRIBE <a:s> #fuseki");
    let experiment = run(&sandbox, &store, "");
    for (name, words) in cases {
        assert_fails(&experiment, name, "truncated", words);
    }
    assert_eq!(kpi(&experiment, "tasks_answered"), 1.0);
    assert_says(&experiment["warnings"], "exactly that at which stores cap results: round.");
}

#[test]
fn an_empty_result_in_place_of_an_error_shows_across_runs() {
    let calls = AtomicU32::new(0);
    let store =
        store(move |_, _| reply(JSON, table(if calls.fetch_add(1, Relaxed) == 1 { 0 } else { 5 })));
    let experiment = run(&queries(&["a"]), &store, "-p runs=3");
    let query = entry(&experiment, "queries", "a");
    assert_eq!(json!([query["rows"], query["rows_min"]]), json!([5, 0]));
    assert_says(&experiment["warnings"], "rows changed from run to run");
}

#[test]
fn bad_replies_are_explained_and_never_retried() {
    let cases = [
        ("busy", "HTTP 429 Too Many Requests: Query timed out"),
        ("graph", "it is a graph"),
        ("html", "text/html"),
        ("long", "use method=form"),
        ("mislabelled", "cannot be decoded"),
    ];
    let store = store(|name, _| match name {
        "busy" => reply("429 Too Many Requests", "Query timed out"),
        "graph" => reply("200 OK\ncontent-type: application/n-triples", "<a:s> <a:p> <a:o> .\n"),
        "html" => reply("200 OK\ncontent-type: text/html", "<p>Sign in</p>"),
        "long" => reply("414 URI Too Long", ""),
        _ => reply(&format!("{JSON}\ncontent-encoding: gzip"), table(1)),
    });
    let names = cases.map(|(name, _)| name);
    let experiment = run(&queries(&names), &store, "-p method=get");
    for (name, words) in cases {
        assert_fails(&experiment, name, "errors", words);
    }
    let seen = store.take().split_off(1);
    assert_eq!(seen.iter().map(name).collect::<Vec<_>>(), names);
    for request in seen {
        assert_eq!([&request.method, request.header("accept-encoding")], ["GET", ""]);
        assert!(
            request
                .header("accept")
                .split(", ")
                .all(|it| it.starts_with("application/sparql-results"))
        );
    }
}

#[test]
fn the_replys_own_type_chooses_the_parser_and_odd_lines_are_rows() {
    let store = store(|name, _| match name {
        "csv" => reply(CSV, "a\r\n\"two\r\nlines\"\r\n\r\n"),
        _ => reply(
            "200 OK\ncontent-type: Text/Tab-Separated-Values; charset=utf-8",
            "?a\n\"raw \r and \"\"\n\n",
        ),
    });
    let experiment = run(&queries(&["csv", "tsv"]), &store, "");
    assert_eq!(
        ["csv", "tsv"].map(|name| entry(&experiment, "queries", name)["rows"].clone()),
        [2, 2]
    );
    assert_eq!(store.take()[1].header("content-type"), "application/x-www-form-urlencoded");
}

#[test]
fn a_redirect_keeps_the_body_and_leaves_credentials_on_their_origin() {
    let target = store(|_, _| reply(JSON, table(1)));
    let location = format!("308 Permanent Redirect\nlocation: {}/moved", target.url);
    let origin = Mock::start(move |_| reply(&location, ""));
    let sandbox = queries(&["a"]);
    sandbox.write("login", "user:secret");
    sandbox.write("headers", "X-Key: secret");
    let experiment =
        run(&sandbox, &origin, "-p credentials_file=login -p headers_file=headers -p runs=2");
    assert_eq!(kpi(&experiment, "queries_succeeded"), 2.0);
    assert!(names_seen(&origin).is_empty());
    for request in target.take() {
        assert_eq!(
            [&request.target, request.header("authorization"), request.header("x-key")],
            ["/moved", "", ""]
        );
    }

    let elsewhere =
        format!("301 Moved\nlocation: {}/", target.url.replace("127.0.0.1", "localhost"));
    let origin = Mock::start(move |_| reply(&elsewhere, ""));
    let refused = sandbox.unfinished(&format!("run sparql {} -p queries=q", origin.url));
    assert_failed(&refused, "benchmark", "redirects to another host");
    assert!(target.take().is_empty());
}

#[test]
fn a_digest_nonce_is_reused_until_the_store_replaces_it() {
    let answered = AtomicU32::new(0);
    let store = Mock::start(move |request| {
        let nonce = format!("nonce=\"{}\"", answered.load(Relaxed) / 4);
        if !request.header("authorization").contains(&format!(" {nonce}")) {
            return reply(
                &format!("401 No\nwww-authenticate: Digest realm=\"r\", qop=\"auth\", {nonce}"),
                "",
            );
        }
        answered.fetch_add(1, Relaxed);
        reply(JSON, table(1))
    });
    let sandbox = queries(&["a"]);
    sandbox.write("login", "user:secret");
    let experiment = run(&sandbox, &store, "-p credentials_file=login -p runs=6");
    assert_eq!(kpi(&experiment, "queries_succeeded"), 6.0);
    assert_says(&experiment["warnings"], "1 requests met a Digest challenge");
    assert!(
        store.take().iter().all(|request| !request.header("authorization").starts_with("Basic"))
    );
}
