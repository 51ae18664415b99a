//! The `rules` benchmark, on real engines.

use std::path::Path;

use serde_json::{Value, json};

use crate::manual::follow;
use crate::support::{Image, Sandbox, assert_failed, available, has_docker, kpi};

const ENGINES: [&str; 4] = ["swi-prolog", "clingo", "jena-rules", "sqlite"];
const SMALL: &str = "-p test=tc/d20_parsize30_no_cyc";

fn has_engines() -> bool {
    let files = [
        "/usr/bin/swipl",
        "/usr/bin/clingo",
        "/usr/bin/sqlite3",
        "/usr/share/java/jena-core.jar",
        "/usr/share/wordnet",
    ];
    available("the rule engines and WordNet", files.iter().all(|file| Path::new(file).exists()))
}

fn samples() -> Option<String> {
    let samples = std::env::var("SMIAL_SAMPLES").ok();
    samples.is_none().then(|| eprintln!("skipped: SMIAL_SAMPLES is not set"));
    samples.map(|samples| format!("{samples}/rules"))
}

fn queries(experiment: &Value) -> Vec<&Value> {
    let entries = experiment["queries"].as_array().unwrap_or_else(|| panic!("{experiment}"));
    entries.iter().filter(|entry| entry["step"] == "query").collect()
}

/// One field of each query.
fn column(experiment: &Value, field: &str) -> Value {
    queries(experiment).into_iter().map(|entry| entry[field].clone()).collect()
}

#[track_caller]
fn assert_all_right(experiment: &Value) {
    for entry in queries(experiment) {
        assert_eq!(entry["outcome"], "correct", "{}: {entry}", experiment["system"]);
        assert_eq!(entry["rows"], entry["expected_rows"]);
    }
    assert_eq!(kpi(experiment, "tasks_correct"), queries(experiment).len() as f64);
}

fn quick_preset(engine: &str) {
    if !has_engines() {
        return;
    }
    let experiment = Sandbox::new().json(&format!("run rules {engine} -p preset=quick"));
    assert_all_right(&experiment);
    assert_eq!(queries(&experiment).len(), 30);
    let steps = ["load_s", "materialise_s", "query_s"].map(|name| kpi(&experiment, name));
    assert!(steps.iter().all(|time| *time > 0.0));
    assert_eq!(kpi(&experiment, "total_s"), steps.iter().sum::<f64>());
    assert!(kpi(&experiment, "engine_memory_peak_bytes") > 1e6);
    let warnings = experiment["warnings"].to_string();
    assert!(warnings.contains("stood in for the real data set: lubm/departments2, mondial/"));
    assert!(warnings.contains("wine needs its rules and facts"), "{warnings}");
}

#[test]
fn the_quick_preset_on_swi_prolog() {
    quick_preset("swi-prolog");
}

#[test]
fn the_quick_preset_on_clingo() {
    quick_preset("clingo");
}

#[test]
fn the_quick_preset_on_jena() {
    quick_preset("jena-rules");
}

#[test]
fn the_quick_preset_on_sqlite() {
    quick_preset("sqlite");
}

#[test]
fn the_samples_have_their_known_answers() {
    let Some(data) = samples().filter(|_| has_engines()) else { return };
    let line = format!("run rules clingo sqlite -p test=tc,wine -p data={data} --json");
    let [clingo, sqlite] = &Sandbox::new().run(&line).expect_code(0).objects()[..] else {
        panic!()
    };
    assert_all_right(clingo);
    assert_eq!(column(clingo, "rows"), json!([10_000, 100, 100, 554, 13, 0, 89]));
    assert_eq!(column(sqlite, "rows"), json!([10_000, 100, 100, 554, 13, 0, null]));
    assert_eq!(column(sqlite, "outcome")[6], "unsupported");
}

/// Names that engines reserve, constants that look alike or like syntax, and a predicate with both
/// facts and rules, in a file from Windows.
#[test]
fn every_translation_keeps_the_meaning() {
    if !has_engines() {
        return;
    }
    let sandbox = Sandbox::new();
    let program = r#"number(7). number(007). number(-1.5). number(''). number(done). number(4294967296).
        number('it''s "a" \\ %20 +, (x).'). number('再帰 é'). number('not'). number(' ?X'). number(dynamic).
        select(7,7). select(7,done). select(done,''). wide(7,007,7). wide(done,7,'').
        number(_y) :- wide(_y,_,_y).
        select(X,Z) :- wide(X,_,Y), select(Y,Z).
        length(X,'a b',X) :- number(X), not select(X,_), not nothing(X).
        idle(X) :- idle(X), number(X).
        order(X) :- number(X), not lonely(X).
        lonely(X) :- number(X), not select(_,X).
        ?- number(X). ?- select(X,X). ?- length(X,'a b',Y). ?- idle(X). ?- order(X). ?- wide(X,007,X)."#;
    sandbox.write("odd.dl", format!("\u{feff}{}", program.replace('\n', "\r\n")));
    let lazy = "jena-rules sqlite -s materialise=false";
    for systems in [&ENGINES.join(" "), lazy] {
        let line = format!("run rules {systems} -p data=odd.dl --json");
        for experiment in sandbox.run(&line).expect_code(0).objects() {
            assert_all_right(&experiment);
            assert_eq!(column(&experiment, "rows"), json!([11, 1, 9, 0, 3, 1]));
        }
    }
}

/// It swaps two columns, so its counts are right.
#[test]
fn a_wrong_engine_is_caught() {
    let sandbox = Sandbox::new();
    sandbox.write("pairs.dl", "e(1,2). e(2,3). ?- e(X,Y). ?- e(1,Y). ?- e(X,3).");
    let script = r#"import json, sys
LISTS = {"e(X,Y)": [["2", "1"], ["3", "2"]], "e(1,Y)": [["2"]], "e(X,3)": [["2"]]}
for line in sys.stdin:
    [(verb, order)] = json.loads(line)["order"].items()
    rows = LISTS.get(order.get("query"))
    count = 5 if order.get("query") == "e(X,3)" else len(rows or [])
    print(json.dumps({"list": rows, "count": count}.get(verb)), flush=True)"#;
    let command = json!(["smial", "adapt", "lines", "python3", "-c", script]);
    sandbox.write(
        "liar.toml",
        format!("[system]\nname = 'liar'\napis = ['rules']\ncommand = {command}"),
    );
    let experiment = sandbox.json("run rules liar.toml -p data=pairs.dl");
    assert_eq!(column(&experiment, "outcome"), json!(["wrong", "correct", "wrong"]));
    assert_eq!(
        column(&experiment, "first_failure"),
        json!(["expected 2 rows; found 2 rows, with the false (2,1)", null, "expected 1; found 5"])
    );
    assert_eq!(kpi(&experiment, "tasks_wrong"), 2.0);
    assert!(experiment["kpis"]["total_s"].is_null());
}

#[test]
fn outcomes_are_distinct_and_none_stops_the_rest() {
    if !has_engines() {
        return;
    }
    let sandbox = Sandbox::new();
    let names = ["endless", "greedy", "broken", "wrong", "right"];
    let program = names.map(|name| format!("{name}(X) :- e(X). ?- {name}(X).")).join("\n");
    sandbox.write("data/five.dl", format!("e(1). e(2).\n{program}"));
    sandbox.write("data/loop.dl", "e(1,2). t(X,Y) :- e(X,Y). t(X,Y) :- t(X,Z), t(Z,Y). ?- t(X,Y).");
    sandbox.write(
        "tuned/own/five/five.pl",
        "endless(_) :- sleep(3600).\ngreedy(X) :- greedy(X), e(X).\nbroken(X) :- absent(X).\n\
         wrong(1).\nright(X) :- e(X).\nt(1,2).",
    );
    sandbox.write(
        "both.toml",
        "[benchmark]\nname = 'both'\nextends = 'rules'\n\
         defaults = { data = 'data', test = 'five, loop', query_timeout = '8s' }\n\
         [[system]]\nname = 'prolog'\nextends = 'swi-prolog'\n\
         defaults = { tuned = 'tuned', stack_mib = 8 }\n\
         [[system]]\nname = 'sql'\nextends = 'sqlite'",
    );
    let table = sandbox.run("run both.toml").expect_code(0).stdout;
    let [prolog, sql] = [1, 2].map(|id| sandbox.json(&format!("show {id}")));
    let outcomes = json!(["timed_out", "out_of_memory", "error", "wrong", "correct", "correct"]);
    assert_eq!(column(&prolog, "outcome"), outcomes);
    assert!(column(&prolog, "first_failure")[2].to_string().contains("absent/1"));
    assert_eq!(prolog["cases"][0]["tuned"], json!(["rules"]));
    assert_eq!(kpi(&sql, "tasks_correct"), 5.0);
    for (query, words) in [
        ("five endless(X)", "timed out"),
        ("five greedy(X)", "out of memory"),
        ("five broken(X)", "failed"),
        ("five wrong(X)", "wrong"),
        ("loop t(X,Y)", "unsupported"),
    ] {
        assert!(table.lines().any(|row| row.starts_with(query) && row.contains(words)), "{table}");
    }
}

#[test]
fn a_system_that_hangs_is_started_again() {
    let sandbox = Sandbox::new();
    sandbox.write("one.dl", "e(1). f(1). ?- e(X). ?- f(X).");
    let script = r#"while read -r line; do case $line in
        *'"query":"e(X)"'*) sleep 3600 ;; *'"list"'*) echo '[["1"]]' ;; *'"count"'*) echo 1 ;; *) echo null ;;
        esac; done"#;
    let command = json!(["smial", "adapt", "lines", "sh", "-c", script]);
    sandbox.write(
        "slow.toml",
        format!("[system]\nname = 'slow'\napis = ['rules']\ncommand = {command}"),
    );
    let experiment = sandbox.json("run rules slow.toml -p data=one.dl -p query_timeout=5s");
    assert_eq!(column(&experiment, "outcome"), json!(["timed_out", "correct"]));
}

#[test]
fn a_slip_in_a_file_is_named_before_any_case_runs() {
    if !has_engines() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("data/tc/b.P", "par(1,2).\npar(2 3).");
    let failed = sandbox.unfinished("run rules sqlite -p data=data -p test=join2,tc");
    assert_failed(&failed, "benchmark", "b.P:2: expected `,` or `)`, but found `3).`");
}

#[test]
fn rubens_configuration_and_folders_work() {
    if !has_engines() {
        return;
    }
    let sandbox = Sandbox::new();
    let case = "d9_parsize9_cyc";
    let stem = format!("files/Mine/datalog_recursion/transitive_closure/{case}");
    sandbox.write(&format!("{stem}.jena"), "par\r\n1\r\n2\r\npar\r\n2\r\n3\r\n");
    let rules = "# closure\n[(?x par ?y) -> (?x tc ?y)]\n[(?x par ?z) (?z tc ?y) -> (?x tc ?y)]";
    sandbox.write(&format!("{stem}.rules"), rules);
    let tuned = json!({ "queries": [{ "name": "2nd argument bound", "query": ",tc,3" }] });
    sandbox.write(&format!("{stem}_queries.json"), tuned.to_string());
    let settings = json!({ "dataFolderName": "Mine", "heap_mib": 256, "threads": 8 });
    let configuration = json!({
        "testDataPath": "files",
        "engines": [
            { "name": "Jena (small)", "classpath": "at.sti2.engines.Jena", "settings": settings },
            { "name": "VLog", "classpath": "at.sti2.engines.VLog" },
        ],
        "testCases": [
            { "testCategory": "datalog_recursion", "testName": "transitive_closure", "testCaseIdentifier": case },
        ],
    });
    sandbox.write("ruben.json", format!("\u{feff}{configuration}"));
    let left_out = sandbox.json("import ruben.json")["left_out"].to_string();
    assert!(left_out.contains("VLog") && left_out.contains("`threads`"), "{left_out}");
    let experiment = sandbox.json("run ruben.toml");
    assert_eq!(experiment["system_parameters"]["heap_mib"], 256);
    assert_eq!(column(&experiment, "rows"), json!([3, 2, 0, 2]));
    assert_eq!(column(&experiment, "outcome"), json!(vec!["unchecked"; 4]));
}

#[test]
fn rubens_own_configurations_are_imported() {
    let Some(samples) = samples() else { return };
    let sandbox = Sandbox::new();
    for (name, cases, systems) in [("Configuration", 35, 1), ("Configuration_SemReasoner", 2, 4)] {
        let imported = sandbox.json(&format!("import {samples}/Benchmark_{name}.json"));
        let file = imported["files"][0].as_str().unwrap();
        let checked = sandbox.json(&format!("check {file}"));
        assert_eq!(checked["systems"].as_array().unwrap().len(), systems);
        let text = std::fs::read_to_string(sandbox.path().join(file)).unwrap();
        let tests = text.lines().find(|line| line.starts_with("test = ")).unwrap();
        assert_eq!(tests.split(',').count(), cases, "{tests}");
    }
}

#[test]
fn an_engine_runs_as_a_container() {
    if !has_engines() || !has_docker() {
        return;
    }
    let sandbox = Sandbox::new();
    let image = Image::busybox().program("/usr/bin/sqlite3").change("USER 1000").import(&sandbox);
    let keys = format!("name = 'boxed'\nextends = 'sqlite'\nimage = '{}'", image.id);
    sandbox.write("boxed.toml", format!("[system]\n{keys}"));
    let experiment = sandbox.json(&format!("run rules boxed.toml {SMALL},join2/p3"));
    assert_all_right(&experiment);
    assert!(experiment["components"].to_string().contains(&image.id));
    assert!(kpi(&experiment, "engine_memory_peak_bytes") > 1e6);
}

#[test]
fn the_manual() {
    if has_engines() {
        let experiments = follow::<3>(include_str!("../../docs/rules.md"));
        experiments.iter().for_each(assert_all_right);
        assert_eq!(column(&experiments[0], "rows"), json!([2, 1]));
    }
}
