use std::path::Path;
use std::time::Duration;

use serde_json::json;
use smial_catalog::{Better, File, MAIN_ROLE, Program, ReadError};

const FULL: &str = r#"
[benchmark]
name = "sorting"
summary = """
Sorts
lists"""
apis = ["sort"]
command = ["./sorting", "--fast"]
env = { LEVEL = 3 }
timeout = "1.5h"

[benchmark.roles.generator]
[benchmark.roles.judge]
builtin = "judge"
env = { STRICT = true }

[benchmark.parameters.zeta]
type = "path"
default = "data/lists"
[benchmark.parameters.alpha]
type = "duration"
default = "250ms"

[benchmark.kpis.tasks_correct]
unit = "tasks"
better = "higher"

[[system]]
name = "quick"
apis = ["sort"]
builtin = "quick"
[[system]]
name = "lonely"
builtin = "lonely"
replicas = 2
"#;

fn read(text: &str) -> Result<File, ReadError> {
    File::from_toml("b.toml", text, Some(Path::new("/bench")))
}

#[test]
fn a_file_defines_what_it_says() {
    let file = read(FULL).unwrap();
    let benchmark = &file.benchmarks[0];
    assert_eq!(benchmark.timeout, Some(Duration::from_secs(5400)));
    assert_eq!(benchmark.roles["generator"], benchmark.roles[MAIN_ROLE]);
    let judge = &benchmark.roles["judge"];
    assert_eq!(judge.program, Program::Builtin("judge".into()));
    assert_eq!(json!(judge.env), json!({"LEVEL": "3", "STRICT": "true"}));
    let defaults = benchmark.parameters.resolve("it", &[]).unwrap();
    assert_eq!(json!(defaults).to_string(), r#"{"zeta":"/bench/data/lists","alpha":0.25}"#);
    assert_eq!(benchmark.kpi("tasks_correct").unwrap().better, Some(Better::Higher));
    assert_eq!(benchmark.kpi("latency_p99_ms").unwrap().unit, "ms");
    assert_eq!(file.systems.iter().map(|system| system.replicas).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(file.warnings, ["system `lonely` has no `apis`, so it fits no benchmark"]);
}

#[test]
fn the_model_survives_json() {
    let file = read(FULL).unwrap();
    let stored = serde_json::to_string(&file).unwrap();
    let restored: File = serde_json::from_str(&stored).unwrap();
    assert_eq!(restored, file);
    assert!(restored.benchmarks[0].parameters.keys().eq(["zeta", "alpha"]));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", FULL.trim().replace('\n', "\r\n"));
    assert_eq!(read(&windows).unwrap(), read(FULL).unwrap());
    let spelled = read("[system]\r\nname = 'a'\r\ncommand = [\"\"\"a\r\nb\\r\\n\"\"\"]").unwrap();
    let command = smial_catalog::Program::Command(vec!["a\nb\r\n".into()]);
    assert_eq!(spelled.systems[0].roles["main"].program, command);
}

#[test]
fn faults_are_named_with_their_line() {
    let parameter = "[benchmark.parameters.n]\n";
    for (rest, expected) in [
        ("sumary = 'x'", "4: unknown key `sumary`; did you mean `summary`?"),
        ("apis = 'echo'", "4: `apis` must be an array of strings"),
        ("command = ['x']", "3: `builtin` and `command` exclude each other"),
        ("timeout = 'soon'", "4: `timeout` must be a duration"),
        ("timeout = 0", "4: `timeout` must be longer than zero"),
        ("name = 'c'", "4: not valid TOML: duplicate key"),
        ("[benchmark.roles.main]", "4: `main` is the role that the section itself describes"),
        ("[benchmark.roles.'../x']", "4: `../x` is not a valid name"),
        ("[benchmark.kpis.runtime_s]", "4: `runtime_s` is measured by the platform"),
        ("[benchmark.kpis.k]\nbetter = 'Higher'", "5: `better` cannot be `Higher`; did you mean"),
        ("[benchmark.parameters.keep]\ntype = 'text'", "4: `keep` sets the store's mode"),
        ("[system]\nname = 's'", "4: `system` needs a `command`, an `image` or a `builtin`"),
        ("[system]\nname = 's'\ncommand = []", "6: `command` must start with a program"),
        (parameter, "4: `n` lacks the key `type`"),
        (&format!("{parameter}type = 'int'"), "5: `type` cannot be `int`; did you mean `integer`?"),
        (&format!("{parameter}type = 'number'\nsecret = true"), "6: `secret` is for paths"),
        (&format!("{parameter}type = 'path'\nurl = 'http://a/b'"), "4: `n` lacks the key `sha256`"),
        (
            &format!("{parameter}type = 'path'\nurl = 'http://a/b'\nsha256 = 'f'"),
            "6: `url` is a URL, and needs",
        ),
        (&format!("{parameter}type = 'path'\nmount = '/a/../b'"), "6: `mount` must be an absolute"),
        (&format!("{parameter}type = 'text'\nmin = 1"), "6: `min` is for integers"),
        (&format!("{parameter}type = 'number'\nmin = 2\nmax = 1"), "6: `min` is above `max`"),
        (
            &format!("{parameter}type = 'integer'\nmin = 1\ndefault = 0"),
            "7: `default` must be at least 1, not `0`",
        ),
    ] {
        let error = read(&format!("[benchmark]\nname = 'b'\nbuiltin = 'b'\n{rest}")).unwrap_err();
        assert!(error.to_string().starts_with(&format!("b.toml:{expected}")), "{error}");
    }
}

#[test]
fn empty_and_repeated_definitions_are_refused() {
    assert!(read("").unwrap_err().to_string().contains("neither a [benchmark] nor a [system]"));
    let twice = "[[system]]\nname = 's'\nbuiltin = 's'\n".repeat(2);
    assert_eq!(read(&twice).unwrap_err().to_string(), "b.toml:4: `system` repeats the name `s`");
}

#[test]
fn files_that_are_no_descriptions_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("b.toml");
    for (content, expected) in [(vec![b' '; 2 << 20], "at most 1 MiB"), (vec![0xff, 0xfe], "UTF-8")]
    {
        std::fs::write(&path, content).unwrap();
        assert!(File::read_text(&path).unwrap_err().to_string().contains(expected));
    }
}

#[test]
fn no_damaged_file_makes_the_reader_panic() {
    let refused = (0..FULL.len())
        .flat_map(|at| [FULL[..at].to_owned(), format!("{}é{}", &FULL[..at], &FULL[at + 1..])])
        .filter(|damaged| read(damaged).is_err())
        .count();
    assert!(refused > FULL.len());
}

#[test]
fn fuzzed_and_deep_descriptions_are_read_or_refused() {
    use smial_ordeals::{fuzz_text, nested};
    let container = "[[system]]\nname = 'box'\nimage = 'a.invalid:5000/b:1'\nmemory = '1.5GiB'\n\
                     cpus = 0.5\nendpoint = { port = 80, path = '/a' }\nready_timeout = '90s'";
    [FULL, container].into_iter().for_each(|sound| fuzz_text(500, sound, read));
    for deep in [nested("[", "", "]"), nested("{a=", "1", "}"), nested("", "{a", ".a") + "=1}"] {
        assert!(read(&format!("benchmark = {deep}")).is_err());
    }
}
