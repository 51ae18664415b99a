//! HOBBIT's whole flow, with images that know nothing of Smial.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Engine, Image, Imported, Running, Sandbox, assert_failed, has_docker, kpi,
};

const RUN: &str = "run benchmark.ttl system.ttl";
const PACKAGES: &str = "/usr/lib/python3/dist-packages";
const JARS: [&str; 3] = ["amqp-client.jar", "slf4j-api.jar", "slf4j-nop.jar"];

fn output(command: &mut Command) -> String {
    Running::start(command).wait().expect_code(0).stdout
}

/// Debian's Python, and what pika needs of its library.
fn python() -> Image {
    const NEEDS: &str = "import encodings.idna, json, pika, random, sys, typing
for module in list(sys.modules.values()):
    for path in getattr(module, '__file__', None), getattr(module, '__cached__', None):
        print(path or '')";
    let files = output(
        Command::new("/usr/bin/python3").args(["-S", "-c", NEEDS]).env("PYTHONPATH", PACKAGES),
    );
    let files = files.lines().filter(|path| std::fs::exists(path).unwrap());
    files
        .fold(Image::busybox().program("/usr/bin/python3"), Image::copy)
        .file("/core.py", include_str!("hobbit/core.py"))
        .file("/squares.py", include_str!("hobbit/squares.py"))
        .change(&format!("ENV PYTHONHOME=/usr PYTHONPATH={PACKAGES}"))
        .change(r#"CMD ["/bin/python3", "-S", "/squares.py"]"#)
}

fn java(sandbox: &Sandbox) -> Image {
    let jars = JARS.map(|jar| format!("/usr/share/java/{jar}"));
    let (class_path, here) = (jars.join(":"), sandbox.path().display());
    sandbox.write("Squares.java", include_str!("hobbit/Squares.java"));
    output(sandbox.program("javac").args(["-cp", &class_path, "-d", "classes", "Squares.java"]));
    let modules = "java.base,java.sql,java.security.sasl";
    output(sandbox.program("jlink").args(["--add-modules", modules, "--output", "jre"]));
    let made = output(
        Command::new("find")
            .args([format!("{here}/classes"), format!("{here}/jre")])
            .args(["-type", "f"]),
    );
    let java = format!("{here}/jre/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1");
    let command = format!("{java} -cp {class_path}:{here}/classes Squares");
    let image =
        made.lines().chain(jars.iter().map(String::as_str)).fold(Image::busybox(), Image::copy);
    image.change(&format!("CMD {}", json!(command.split(' ').collect::<Vec<_>>())))
}

/// Imports an image and its system's helper.
fn import(sandbox: &Sandbox, image: Image) -> [Imported; 2] {
    let serve = "trap exit TERM; nc -ll -p 8080 -e echo $EXPONENT & wait";
    let helper = Image::busybox().change(&format!("CMD {}", json!(["/bin/sh", "-c", serve])));
    [image, helper].map(|it| it.change("USER 1000").import(sandbox))
}

fn describe(sandbox: &Sandbox, [image, helper]: [&str; 2]) {
    for (name, text) in [
        ("benchmark.ttl", include_str!("hobbit/benchmark.ttl")),
        ("system.ttl", include_str!("hobbit/system.ttl")),
    ] {
        sandbox.write(name, text.replace("IMAGE", image).replace("HELPER", helper));
    }
}

fn on_one_node(image: impl FnOnce(&Sandbox) -> Image) -> Option<(Sandbox, [Imported; 2])> {
    let sandbox = has_docker().then(Sandbox::new)?;
    let images = import(&sandbox, image(&sandbox));
    describe(&sandbox, images.each_ref().map(|image| &*image.id));
    Some((sandbox, images))
}

/// A sandbox with `benchmark.ttl` and `system.ttl`.
pub fn with_python_images() -> Option<(Sandbox, [Imported; 2])> {
    on_one_node(|_| python())
}

/// The benchmark has seen each of its 200 tasks with its response, and every tenth was wrong.
#[track_caller]
fn assert_evaluated(experiment: &Value) {
    assert_eq!((kpi(experiment, "pairs"), kpi(experiment, "correct")), (200.0, 180.0));
}

/// And so has the platform.
#[track_caller]
fn assert_complete(experiment: &Value) {
    assert_evaluated(experiment);
    assert_eq!((kpi(experiment, "tasks_sent"), kpi(experiment, "tasks_answered")), (200.0, 200.0));
    assert!(kpi(experiment, "latency_p50_ms") > 0.0);
}

#[test]
fn python_images_run_from_their_metadata_to_a_result() {
    let Some((sandbox, _images)) = with_python_images() else { return };
    let experiment = sandbox.json(RUN);
    assert_complete(&experiment);
    assert!(kpi(&experiment, "systemCpuMs") > 0.0);
    assert_eq!(experiment["kpi_series"]["curve"], json!([[2.0, 4.0], [3.0, 9.0]]));
    assert!(experiment["rdf"]["turtle"].as_str().unwrap().contains("cube#dataSet"));
    assert!(experiment["warnings"].to_string().contains("HOBBIT"));
    let records = sandbox.records(1);
    assert!(records.len() == 200 && records.iter().any(|it| it["task_id"] == "even 8"));

    for twist in ["oneByOne", "expectedFirst"] {
        assert_complete(&sandbox.json(&format!("{RUN} -p twist={twist}")));
    }
    let own = sandbox.json(&format!("{RUN} -p twist=ownStorage"));
    assert_evaluated(&own);
    assert_eq!(own["kpis"]["tasks_sent"], Value::Null);
}

#[test]
fn a_system_can_neither_pry_nor_forge_and_crashes_have_their_kind() {
    let Some((sandbox, _images)) = with_python_images() else { return };
    let experiment = sandbox.json(&format!("{RUN} -p twist=nosySystem"));
    assert_complete(&experiment);
    let warnings = experiment["warnings"].to_string();
    for words in ["command 11, which", "reply would go", "could not stop", "I was nosy"] {
        assert!(warnings.contains(words), "{warnings}");
    }
    let mut components = experiment["components"].as_array().unwrap().iter();
    let system =
        components.find_map(|it| it["name"].as_str().filter(|it| it.starts_with("sha256-2-")));
    let heard =
        sandbox.run(&format!("logs 1 --component {}", system.unwrap())).expect_code(0).stdout;
    let heard = |command| heard.contains(&format!("heard {command}\n"));
    assert!(heard(150) && heard(10) && !heard(9) && !heard(11));

    for (twist, party, words) in [
        ("generatorCrash", "benchmark", "BenchmarkCrashed: `sha256-"),
        ("earlySystemCrash", "system", "exited with code 1 before the start"),
        ("lateSystemCrash", "system", "SystemCrashed: `sha256-2-"),
        ("silentSystem --timeout 8s", "system", "did not report ready"),
        (&format!("none -p image=sha256:{}", "0".repeat(64)), "benchmark", "could not be started"),
    ] {
        assert_failed(&sandbox.unfinished(&format!("{RUN} -p twist={twist}")), party, words);
    }
}

#[test]
fn java_images_run() {
    let Some((sandbox, _images)) = on_one_node(java) else { return };
    assert_complete(&sandbox.json(RUN));
}

#[test]
fn both_sets_run_on_two_nodes() {
    let agents = ["a --roles benchmark,store --shards 2", "b --roles system"];
    let cluster = has_docker().then(|| Cluster::without_agents("", &agents));
    let Some(mut cluster) = cluster.flatten() else { return };
    let _engines = ["a", "b"].map(|name| Engine::start(cluster.host_mut(name)));
    cluster.start_agents();
    let operator = &cluster.operator;
    // Were they pulled, that would go to a closed port of the node itself.
    let names = ["127.0.0.1:1/squares", "127.0.0.1:1/helper"];
    describe(operator, names);
    for image in [python(), java(operator)] {
        for (image, name) in import(operator, image).iter().zip(names) {
            operator.json(&format!("image add {} --name {name}", image.id));
        }
        let experiment = operator.json(RUN);
        assert_complete(&experiment);
        let components = experiment["components"].as_array().unwrap().iter();
        assert_eq!(components.filter(|component| component["node"] == "b").count(), 2);
    }
}

/// `SMIAL_HOBBIT_RUNS` sets how many.
#[test]
fn runs_with_random_delays_lose_no_message() {
    let Some((sandbox, _images)) = with_python_images() else { return };
    for run in 1..=std::env::var("SMIAL_HOBBIT_RUNS").map_or(2, |runs| runs.parse().unwrap()) {
        let twist = ["none", "oneByOne", "expectedFirst"][run % 3];
        assert_complete(
            &sandbox.json(&format!("{RUN} -p twist={twist} -p delayMs={}", 10 + run * 37 % 90)),
        );
        eprintln!("run {run} is complete");
    }
}
