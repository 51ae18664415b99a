//! `smial evaluate`

use crate::manual::python_has;
use crate::support::{Sandbox, assert_counts, kpi};

const SYSTEM: &str = r#"[system]
name = "shout"
apis = ["answers", "extraction"]
command = ["smial", "adapt", "command", "sh", "answer.sh"]
"#;

fn sandbox(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("system.toml", SYSTEM.replace("\"smial\"", &format!("{:?}", sandbox.program)));
    sandbox.write("answer.sh", script);
    sandbox
}

#[test]
fn corrected_gold_gives_a_second_result_without_the_system() {
    let sandbox = sandbox("q=$(cat); [ $q != fail ] && echo $q | tr a-z A-Z");
    sandbox.write("gold.csv", "question,answer\na,A\nb,wrong\nc,c\nfail,X\ndropped,x\n");
    let first = sandbox.json("run answers system.toml -p gold=gold.csv");
    let counts = [("sent", 5), ("answered", 4), ("failed", 1)];
    assert_counts(&first, &[&counts[..], &[("correct", 1), ("wrong", 3)]].concat());

    sandbox.write("answer.sh", "exit 1");
    sandbox.write("gold.csv", "question,answer\nnew,NEW\nb,B\na,A\nc,c\nfail,X\n");
    let second = sandbox.json("evaluate 1 -p gold=gold.csv");
    assert_counts(&second, &[&counts[..], &[("correct", 2), ("wrong", 1)]].concat());
    assert_eq!((kpi(&second, "accuracy"), &second["evaluation_of"]), (0.5, &"1".into()));
    assert_eq!(second["warnings"].as_array().unwrap().len(), 2, "{}", second["warnings"]);
    assert!(second["kpis"]["latency_p50_ms"].is_null() && second["kpis"]["runtime_s"].is_null());
    assert_eq!(sandbox.json("show 1"), first);
    let records = sandbox.run("export 2 --format csv --payloads").expect_code(0).stdout;
    assert!(!records.contains("wrong,B") && records.lines().count() >= 6, "{records}");

    let third = sandbox.json("evaluate 2 -p ignore_case=true");
    assert_eq!((kpi(&third, "tasks_correct"), &third["evaluation_of"]), (3.0, &"1".into()));

    // Each is the response's first letter, and then its verdict's.
    let verdicts = |id| {
        let records = sandbox.run(&format!("export {id} --payloads --json")).objects();
        let letter = |it: &serde_json::Value| it.as_str().map_or("-", |it| &it[..1]).to_owned();
        let pairs = records.iter().map(|it| letter(&it["response"]) + &letter(&it["verdict"]));
        Vec::from_iter(pairs.collect::<std::collections::BTreeSet<_>>()).join(" ")
    };
    assert_eq!(verdicts(1), "-- Ac Bw Cw Dw");
    assert_eq!(verdicts(2), "-- A- B- Cw D-", "one answer was not scored, and it may be any other");
    sandbox.write("gold.csv", "question,answer\na,a\nb,b\nc,other\nfail,X\ndropped,dropped\n");
    sandbox.json("evaluate 3 -p gold=gold.csv");
    assert_eq!(verdicts(4), "-- Ac Bc Cw Dc", "the scorer ignores case");
}

#[test]
fn corrected_entities_are_scored_again() {
    let sandbox = sandbox(r#"echo '[{"start": 0, "end": 4, "type": "LOC"}]'"#);
    sandbox.write("old.conll", "Köln B-PER\nlebt O\n");
    sandbox.write("new.conll", "Köln B-LOC\nlebt O\n");
    let first = sandbox.json("run extraction system.toml -p gold=old.conll -p rates=0");
    let second = sandbox.json("evaluate 1 -p gold=new.conll");
    assert_eq!([first, second].map(|it| kpi(&it, "typing_micro_f1")), [0.0, 1.0]);
}

#[test]
fn what_cannot_be_scored_again_says_why() {
    let sandbox = sandbox("cat");
    sandbox.write("gold.csv", "question,answer\na,a\n");
    sandbox.write("other.csv", "question,answer\nb,b\n");
    sandbox.json("run answers system.toml -p gold=gold.csv");
    sandbox.json("run loadtest echo -p tasks=1");
    let unrelated = sandbox.unfinished("evaluate 1 -p gold=other.csv");
    assert!(unrelated["cause"].to_string().contains("no stored task is in this gold standard"));
    for (line, words) in [
        ("evaluate 1 -p rate=5", "`rate` needs a new run"),
        ("evaluate 2", "`loadtest` cannot score again"),
        ("evaluate 3", "only a finished one has records"),
    ] {
        let said = sandbox.run(line).expect_code(2).stderr;
        assert!(said.contains(words), "{line}: {said}");
    }
}

#[test]
fn a_python_benchmark_scores_again() {
    if !python_has("smial") {
        return;
    }
    let sandbox = sandbox("cat");
    let keys = "name = 'b'\napis = ['answers']\ncommand = ['python3', 'b.py']\nscoring = ['right']";
    let parameter = "parameters.right = { type = 'text', default = 'no' }";
    sandbox.write("b.toml", format!("[benchmark]\n{keys}\n{parameter}"));
    let program = "import smial
b = smial.Benchmark()
right = b.parameters['right']
if not b.replay([(7, right)]):
    b.ready()
    b.tasks().send(smial.Task('yes', right, id=7))
    b.seal()
b.report({'same': sum(it.response == it.expected for it in b.records())})";
    sandbox.write("b.py", program);
    let runs = ["run b.toml system.toml", "evaluate 1 -p right=yes"].map(|it| sandbox.json(it));
    assert_eq!(runs.map(|it| kpi(&it, "same")), [0.0, 1.0]);
}
