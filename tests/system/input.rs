//! Bad input is refused before anything starts.

use serde_json::json;

use crate::support::{Sandbox, assert_all_correct};

#[test]
fn refusals_name_the_cause_and_start_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("sorter.toml", "[system]\nname = 'sorter'\napis = ['sort']\ncommand = ['sort']");
    sandbox.write("typo.toml", "[system]\nname = 'typo'\napis = ['echo']\nbuiltin = 'ecko'");
    sandbox.write("tagger.toml", "[system]\nname = 't'\napis = ['extraction']\ncommand = ['cat']");
    sandbox.write("kin.dl", "kin(a,b). ?- kin(X,Y).");
    for (line, expected) in [
        ("run loadtset echo", "did you mean `loadtest`?"),
        ("run loadtest ehco", "did you mean `echo`?"),
        ("run loadtest typo.toml", "did you mean `echo`?"),
        ("run loadtest echo -p taks=1", "did you mean `tasks`?"),
        ("run loadtest echo -s wrong=1", "did you mean `wrong_every`?"),
        ("run loadtest echo -p tasks=many", "must be a whole number, not `many`"),
        ("run loadtest echo -p tasks=-1", "must be at least 1"),
        ("run loadtest echo -p keep=digest", "did you mean `digests`?"),
        ("run loadtest echo -p tasks", "NAME=VALUE"),
        ("run loadtest echo --timeout soon", "must be a duration"),
        ("run loadtest sorter.toml", "These fit: `echo`"),
        ("run sorter.toml echo", "defines no benchmark"),
        ("run loadtest missing.toml", "cannot read missing.toml"),
        ("run loadtest http://127.0.0.1:1/", "cannot put its tasks to a URL"),
        ("run sparql http://127.0.0.1:1/", "`queries`"),
        ("run sparql http://127.0.0.1:1/ -p queries=nowhere", "cannot find nowhere"),
        ("run sparql http://user:hunter2@127.0.0.1:1/ -p queries=.", "credentials"),
        ("run sparql user:hunter2@127.0.0.1:1/query -p queries=.", "whole URL"),
        ("run rules sqlite -p test=join3", "no test `join3`; there are join1,"),
        ("run rules sqlite -p test=tc/big", "transitive_closure has no case `big`"),
        ("run rules sqlite -p data=kin.dl --sweep test=kin,kim", "no test `kim`"),
        ("run http http://127.0.0.1:1/ -p streams=2", "streams need protocol=http2"),
        ("run http http://127.0.0.1:1/ -p phases=fast", "the phase `fast`"),
        ("run geographica oxigraph -p workload=micro -p n=8", "`n` is not for workload=micro"),
        ("run extraction tagger.toml -p rates=1;2", "is no list such as 1,2"),
        ("agent --name ../up", "not a valid name"),
    ] {
        let ended = sandbox.run(&format!("{line} --json")).expect_code(2);
        assert!(ended.stderr.contains(expected), "{line}: {}", ended.stderr);
        assert!(ended.stdout.is_empty() && !ended.stderr.contains("hunter2"), "{ended:?}");
        assert!(!sandbox.home().exists(), "{line}");
    }
}

#[test]
fn an_unknown_experiment_is_bad_input() {
    let sandbox = Sandbox::new();
    for command in ["show", "logs", "cancel", "delete", "export"] {
        let ended = sandbox.run(&format!("{command} 99")).expect_code(2);
        assert!(ended.stdout.is_empty() && ended.stderr.contains("99"), "{ended:?}");
    }
}

#[test]
fn detaching_needs_a_lasting_coordinator() {
    let ended = Sandbox::new().run("run loadtest echo --detach").expect_code(4);
    assert!(ended.stderr.contains("smial serve"), "{ended:?}");
}

#[test]
fn check_reports_each_file_and_shows_the_line_at_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.toml", "[system]\nname = 'bad'\ncomand = ['x']\n");
    sandbox.write("good.toml", "\u{feff}[system]\r\nname = 'good'\r\ncommand = ['x']");
    sandbox.write("long.toml", format!("[system]{}x", " ".repeat(100_000)));
    let ended = sandbox.run("check bad.toml good.toml long.toml loadtest --json").expect_code(2);
    for words in ["bad.toml:3", "did you mean `command`?", "comand = ['x']", "long.toml:1"] {
        assert!(ended.stderr.contains(words), "{}", ended.stderr);
    }
    let [good, loadtest] = &ended.objects()[..] else { panic!("{ended:?}") };
    assert_eq!((&good["systems"][0]["name"], &good["benchmarks"]), (&json!("good"), &json!([])));
    assert_eq!(good["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(loadtest["benchmarks"][0]["parameters"]["tasks"]["type"], "integer");
}

#[test]
fn one_of_several_systems_in_a_file_runs_by_name() {
    let sandbox = Sandbox::new();
    let echo = include_str!("../../benchmarks/echo/system.toml").replace("[system]", "[[system]]");
    sandbox.write("two.toml", echo + "\n[[system]]\nname = 'other'\ncommand = ['false']");
    assert!(sandbox.run("run loadtest two.toml").expect_code(2).stderr.contains("FILE#NAME"));
    assert_all_correct(&sandbox.json("run loadtest two.toml#echo -p tasks=10"), 10);
}
