use serde_json::json;

use crate::tests::{convert, description, refusal};

const RESOURCES: &str = "\
---
apiVersion: kobe.semagrow.org/v1alpha1
kind: Benchmark
metadata: { name: bench }
spec:
  datasets:
    - name: a
      files: [{ url: 'http://mirror.invalid/a.tar.gz' }]
      affinity: {}
      systemspec:
        importContainers: [{ image: loader, command: [load], env: [{ name: N, value: 1 }] }]
        containers: [{ image: server, resources: { limits: { cpu: 500m, memory: 2Gi } } }]
        port: 80
      federatorConnection: { delayInjection: { fixedDelaySec: 2, fixedDelayMSec: 150 } }
      networkTopology: [{ datasetSource: b, delayInjection: { fixedDelaySec: 3, percentage: 50 } }]
    - { name: b, templateRef: absent }
  queries: [{ name: q.1, queryString: 'ASK {}' }]
--- # the second
apiVersion: kobe.semagrow.org/v1alpha1
kind: Experiment
metadata: { name: trial }
spec:
  benchmark: bench
  federatorName: front
  federatorSpec: { containers: [{ image: fed }], port: 8080, path: sparql, confImage: all }
  evaluator: { image: judge, env: [{ name: TIMEOUT, value: '900' }] }
  timesToRun: 3
";

#[test]
fn an_experiment_holds_its_benchmark_with_stores_delays_and_evaluator() {
    let conversion = convert(RESOURCES).unwrap();
    let trial = &description(&conversion, "trial.toml")["benchmark"];
    let defaults = json!({
        "queries": "bench-queries", "stores": "a:store1 b:oxigraph",
        "downloads": "a=http://mirror.invalid/a.tar.gz", "delays": "a:2150ms@100% b/a:3000ms@50%",
        "experiment": "trial", "runs": 3, "query_timeout": "900ms",
    });
    assert_eq!(trial["defaults"], defaults);
    let [load, serve] = ["store1-load-1", "store1-serve"].map(|role| &trial["roles"][role]);
    let keys = json!([load["entrypoint"], load["env"], serve["cpus"], serve["memory"]]);
    assert_eq!(keys, json!([["load"], {"N": "1"}, "0.5", "2Gi"]));
    let roles = &description(&conversion, "trial-federator.toml")["system"]["roles"];
    assert_eq!(roles["merge"]["folders"]["input"], "/kobe/input");
    assert_eq!(roles["serve"]["endpoint"], json!({"port": 8080, "path": "/sparql"}));
    assert!(conversion.files.contains(&("bench-queries/q.1.rq".into(), "ASK {}".into())));
    let run = ["./trial.toml", "./trial-federator.toml", "-s", "federator_name=front"];
    assert_eq!(conversion.runs, [run]);
    for missed in ["`affinity`", "`absent`"] {
        assert!(conversion.left_out.iter().any(|it| it.contains(missed)), "{missed}");
    }
    let as_windows_saves_it = format!("\u{feff}{}", RESOURCES.trim_end().replace('\n', "\r\n"));
    assert_eq!(convert(&as_windows_saves_it).unwrap(), conversion);
}

#[test]
fn each_dataset_keeps_its_own_store_whatever_the_templates_are_called() {
    let resource = |kind: &str, name: &str, spec| {
        let metadata = json!({ "name": name });
        format!(
            "---\n{}\n",
            json!({"apiVersion": "kobe.x", "kind": kind, "metadata": metadata, "spec": spec})
        )
    };
    let store = |image: &str| json!({"containers": [{"image": image}], "port": 80});
    let templates = ["store1", "oxigraph", "v", "v-load"];
    let mut datasets = vec![json!({"name": "own", "systemspec": store("own")})];
    let wanted = templates.iter().chain(&["absent", "store1"]).enumerate();
    datasets.extend(wanted.map(|(at, it)| json!({"name": format!("d{at}"), "templateRef": it})));
    let text = templates.map(|name| resource("DatasetTemplate", name, store(name))).concat()
        + &resource("Benchmark", "b", json!({"datasets": datasets, "queries": []}));
    let made = &description(&convert(&text).unwrap(), "b.toml")["benchmark"];
    let stores = "own:store1 d0:store2 d1:store3 d2:v d3:store5 d4:oxigraph d5:store2";
    assert_eq!(made["defaults"]["stores"], stores);
    let images = made["roles"].as_object().unwrap().values().map(|role| &role["image"]);
    let mut images = Vec::from_iter(images.filter_map(|it| it.as_str()));
    images.sort_unstable();
    assert_eq!(images, ["own", "oxigraph", "store1", "v", "v-load"]);
}

#[test]
fn experiments_that_repeat_a_large_benchmark_are_refused_in_the_end() {
    let (benchmark, experiment) = RESOURCES.split_once("--- # the second").unwrap();
    let benchmark = benchmark.replace("[load]", &format!("[{}]", "x".repeat(800_000)));
    let experiments =
        (0..90).map(|it| format!("---{}", experiment.replace("trial", &format!("t{it}"))));
    assert!(refusal(&(benchmark + &String::from_iter(experiments))).contains("over 64 MiB"));
}

#[test]
fn a_fault_has_its_line_in_the_file() {
    for (right, wrong, line, cause) in [
        ("name: q.1", "name: ../q", 17, "../q"),
        ("datasetSource: b", "datasetSource: c", 15, "no dataset"),
        ("percentage: 50", "percentage: 150", 15, "over 100"),
        ("kind: Experiment", "kind: Experimnt", 20, "`Experiment`"),
        ("name: trial", "name: bench", 20, "two resources"),
        ("timesToRun: 3", "timesToRun: -3", 27, "whole number"),
    ] {
        let message = refusal(&RESOURCES.replace(right, wrong));
        assert!(message.starts_with(&format!("file.yml:{line}: ")), "{message}");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn fuzzed_resources_are_converted_or_refused() {
    smial_ordeals::fuzz_text(150, RESOURCES, convert);
}
