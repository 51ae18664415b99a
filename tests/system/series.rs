//! Series, comparisons, thresholds, reruns, lists and the capacity search.

use serde_json::{Value, json};

use crate::containers::{SERVE, SERVER, write_system};
use crate::support::{Ended, Image, Running, Sandbox, docker, has_docker, kpi};

pub fn column(objects: &[Value], pointer: &str) -> Value {
    objects.iter().map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// The built-in `echo` under another name, in `NAME.toml`.
fn write_echo(sandbox: &Sandbox, name: &str, delay_ms: u32) {
    let system = include_str!("../../benchmarks/echo/system.toml");
    let system = system.replacen("name = \"echo\"", &format!("name = \"{name}\""), 1);
    let system = system.replacen("default = 0", &format!("default = {delay_ms}"), 1);
    sandbox.write(&format!("{name}.toml"), system);
}

fn with_threshold(sandbox: &Sandbox, line: &str, threshold: &str) -> Ended {
    Running::start(sandbox.command(line).args(["--fail-if", threshold])).wait()
}

#[test]
fn systems_take_turns_at_each_step_of_a_sweep_and_end_in_one_table() {
    let sandbox = Sandbox::new();
    let _serve = sandbox.daemon("serve");
    write_echo(&sandbox, "other", 0);
    let run = sandbox.run("run loadtest echo other.toml --sweep tasks=1,2 --repeat 2 --series s");
    let table = run.expect_code(0).stdout;
    assert!(table.contains("other tasks=2 ÷ echo tasks=2"), "{table}");
    let all = sandbox.run("list --series s --ascending --json").objects();
    let turns = ["echo", "other", "echo", "other", "other", "echo", "other", "echo"];
    assert_eq!(column(&all, "/system"), json!(turns));
    assert_eq!(column(&all, "/parameters/tasks"), json!([1, 1, 2, 2, 2, 2, 1, 1]));

    let ids = |filter: &str| {
        let found = sandbox.run(&format!("list {filter} --json")).expect_code(0).objects();
        String::from_iter(found.iter().flat_map(|it| it["id"].as_str()))
    };
    sandbox.run("tag 2-3 Night other-tag").expect_code(0);
    assert_eq!(sandbox.json("tag 3 --remove other-tag")["tags"], json!(["Night"]));
    for (filter, expected) in [
        ("--system other -p tasks=2.0", "54"),
        ("--benchmark loadtest --state finished --state failed --limit 3", "876"),
        ("--tag Night --tag other-tag", "2"),
        ("--search nig --system echo", "3"),
        ("-s delay_ms=0 --since 1h --ascending --limit 2", "12"),
        ("--until 2020-01-01", ""),
        ("--state queued", ""),
        ("--sort tasks_sent --system echo", "6381"),
        ("--sort tasks_sent --ascending --limit 5", "12783"),
    ] {
        assert_eq!(ids(filter), expected, "{filter}");
    }
    assert_eq!(sandbox.run("analyse loadtest echo --json").expect_code(0).stdout, "");
}

#[test]
fn a_system_that_fails_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write_system("exit 1", "");
    let run = sandbox.run("run loadtest ./ echo -p tasks=1 --repeat 2 --json").expect_code(1);
    assert_eq!(column(&run.objects(), "/state"), json!(["failed", "finished", "finished"]));
}

#[test]
fn a_bad_series_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        ("run loadtest echo --sweep tasks=1,x", "`tasks`"),
        ("run loadtest echo --sweep task=1,2", "no parameter `task`"),
        ("run loadtest echo --sweep tasks=1,2 -p tasks=3", "is swept"),
        ("run loadtest echo --sweep tasks=1,2 --repeat 6000", "at most 10000"),
        ("run loadtest echo echo", "two systems are named `echo`"),
        ("run loadtest echo --fail-if worse", "needs --repeat"),
        ("run loadtest echo --baseline none", "names no experiment"),
        ("capacity loadtest echo -p rate=3", "sets `rate` itself"),
        ("compare 1-99999999999", "more than 10000"),
    ] {
        let error = sandbox.run(line).expect_code(2).stderr;
        assert!(error.contains(words), "{line}: {error}");
    }
    assert_eq!(sandbox.run("list --json").stdout, "");
}

#[test]
fn thresholds_set_exit_code_3() {
    let sandbox = Sandbox::new();
    let run = "run loadtest echo -p tasks=4 -p task_timeout=1s";
    let failure = |line: &str, it| with_threshold(&sandbox, line, it).expect_code(3).stderr;
    assert!(failure(run, "tasks_sent > 3").contains("tasks_sent > 3: it is 4"));
    assert!(failure("compare 1", "zeal < 3").contains("`zeal` was not measured"));
    let lossy = failure(&format!("{run} -s drop_every=4"), "tasks_sent > 4");
    assert!(lossy.contains("failures allowed"), "{lossy}");
    let allowed = "compare 2 --allow-failures 100% --format junit";
    let junit = with_threshold(&sandbox, allowed, "tasks_sent > 4").expect_code(0).stdout;
    assert!(junit.contains("failures=\"0\"") && junit.contains("tasks_sent &gt; 4"), "{junit}");
}

#[test]
fn wrong_answers_pass_no_limit_on_time_even_in_another_installation() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    here.run("run loadtest echo -p tasks=4 -s wrong_every=2").expect_code(0);
    there.write("a.ttl", here.run("export 1 --format turtle").expect_code(0).stdout);
    there.run("import a.ttl").expect_code(0);
    let judged = with_threshold(&there, "compare 1", "latency_p50_ms > 1e9").expect_code(3);
    assert!(judged.stderr.contains("2 of 4 tasks did not succeed"), "{}", judged.stderr);
    let row = judged.stdout.lines().find(|line| line.starts_with("tasks_per_second"));
    assert!(row.is_some_and(|row| row.ends_with('†')), "{}", judged.stdout);
}

#[test]
fn a_rerun_needs_no_description_and_takes_changes() {
    let sandbox = Sandbox::new();
    write_echo(&sandbox, "gone", 1);
    let first = sandbox.json("run loadtest gone.toml -p tasks=3 -p seed=7 -p task_timeout=1500ms");
    std::fs::remove_file(sandbox.path().join("gone.toml")).unwrap();
    let again = sandbox.json("rerun 1");
    for same in ["system", "parameters", "system_parameters"] {
        assert_eq!(again[same], first[same]);
    }
    let changed = sandbox.json("rerun 2 -p tasks=4 -s wrong_every=1");
    assert_eq!([&changed["rerun_of"], &changed["parameters"]["seed"]], [&json!("2"), &json!(7)]);
    assert_eq!(kpi(&changed, "tasks_wrong"), 4.0);
    assert!(sandbox.run("rerun 1 -p task=1").expect_code(2).stderr.contains("`task`"));
}

#[test]
fn a_rerun_refuses_data_that_has_changed_unless_it_is_given_anew() {
    let sandbox = Sandbox::new();
    let loadtest = include_str!("../../benchmarks/loadtest/benchmark.toml");
    sandbox.write("b.toml", format!("{loadtest}\n[benchmark.parameters.data]\ntype = 'path'\n"));
    sandbox.write("data", "one");
    let first = sandbox.json("run b.toml echo -p tasks=1 -p data=data");
    assert_eq!(sandbox.json("rerun 1")["data"], first["data"]);
    sandbox.write("data", "another");
    let cause = sandbox.unfinished("rerun 1")["cause"].to_string();
    assert!(cause.contains("changed"), "{cause}");
    assert_ne!(sandbox.json("rerun 1 -p data=data")["data"], first["data"]);
}

/// The delay is so long that a busy machine adds little to it.
#[test]
fn a_tenth_slower_is_found_against_a_baseline() {
    let sandbox = Sandbox::new();
    let _serve = sandbox.daemon("serve");
    let run = "run loadtest echo -p tasks=3 -p in_flight=1";
    sandbox.run(&format!("{run} --sweep delay_ms=300,330 --repeat 8")).expect_code(0);
    sandbox.run("baseline set before 1,4,5,8,9,12,13,16").expect_code(0);
    let judged = "compare before 2,3,6,7,10,11,14,15 --kpi latency_p50_ms --json";
    let judged = with_threshold(&sandbox, judged, "latency_p50_ms worse by 5%").expect_code(3);
    let slower = &judged.object()["kpis"][1];
    assert_eq!(slower["verdict"], "worse", "{slower}");
    assert!(slower["ratio_low"].as_f64() < Some(1.1) && Some(1.09) < slower["ratio_high"].as_f64());

    let single = sandbox.json("compare 1 2 --kpi latency_p50_ms");
    assert!(single["kpis"][1]["ratio"].is_number() && single["kpis"][1]["verdict"].is_null());
    sandbox.json("baseline remove before");
    assert_eq!(sandbox.run("baseline list --json").stdout, "");
}

/// A task takes 400 ms, so the system holds 2.5 a second.
#[test]
fn the_capacity_of_a_fixed_delay_is_found() {
    let sandbox = Sandbox::new();
    let search = "capacity loadtest echo -s delay_ms=400 --from 2 --precision 3 --hold 1s --json";
    let found = with_threshold(&sandbox, search, "latency_p50_ms > 460").expect_code(0).object();
    let capacity = found["capacity"].as_f64().unwrap();
    assert!((capacity / 2.5 - 1.0).abs() <= 0.05, "{found}");
    assert_eq!(found["limit"], "system");
}

#[test]
fn a_generator_that_cannot_keep_the_rate_is_not_the_systems_limit() {
    if !crate::manual::python_has("smial") {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "import time, smial
with smial.Benchmark() as it:
    tasks = (time.sleep(0.3) or smial.Task('x') for _ in range(it.parameters['tasks']))
    it.run(tasks, lambda records: {}, pace=smial.Pace.constant(it.parameters['rate']))";
    sandbox.write("slow.py", script);
    let description =
        "[benchmark]\nname = 'slow'\napis = ['echo']\ncommand = ['python3', 'slow.py']
        parameters = { rate = { type = 'number' }, tasks = { type = 'integer' } }";
    sandbox.write("slow.toml", description);
    let search = "capacity slow.toml echo --from 100 --min-rate 100 --hold 100ms --json";
    let found = with_threshold(&sandbox, search, "latency_p50_ms > 500").expect_code(3).object();
    assert_eq!(found["limit"], "harness", "{found}");
    assert!(found["trials"][0]["reason"].to_string().contains("generator"), "{found}");
}

#[test]
fn a_rerun_keeps_its_image_when_the_name_has_moved_on() {
    let Some(sandbox) = has_docker().then(Sandbox::new) else { return };
    let [old, new] = ["old", "new"].map(|it| Image::busybox().file("/age", it).import(&sandbox));
    let name = format!("smial-test-rerun:{}", std::process::id());
    write_system(&sandbox, &name, SERVE, SERVER);
    let run = "run http system.toml -p requests=1";
    let image_of = |line| sandbox.json(line)["components"][1]["image"]["id"].clone();
    docker(&sandbox, &format!("tag {} {name}", old.id));
    assert_eq!(image_of(run), old.id);
    docker(&sandbox, &format!("tag {} {name}", new.id));
    assert_eq!([image_of(run), image_of("rerun 1")], [&*new.id, &old.id]);
}
