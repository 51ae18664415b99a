//! Pages that a reader follows from top to bottom, with nothing else running.

use serde_json::json;

use super::{follow, follow_in, leave_running, paste, python_has, take, wait_for_page};
use crate::stores::image_with_oxigraph;
use crate::support::cluster::Namespace;
use crate::support::{Image, Sandbox, assert_all_correct, docker, has_docker, kpi};

#[test]
fn adapters() {
    for experiment in follow::<3>(include_str!("../../../docs/adapters.md")) {
        assert_all_correct(&experiment, 2);
    }
}

#[test]
fn answers() {
    let [experiment, corrected] = follow(include_str!("../../../docs/answers.md"));
    assert_all_correct(&experiment, 3);
    assert_eq!(kpi(&corrected, "tasks_correct"), 2.0);
}

#[test]
fn catalog() {
    let [experiment] = follow(include_str!("../../../docs/catalog.md"));
    assert_all_correct(&experiment, 1);
}

#[test]
fn comparing() {
    let [.., last] = follow::<9>(include_str!("../../../docs/comparing.md"));
    assert_all_correct(&last, 1000);
}

#[test]
fn extraction() {
    if python_has("smial") {
        let [experiment] = follow(include_str!("../../../docs/extraction.md"));
        assert_eq!(kpi(&experiment, "typing_micro_precision"), 1.0);
        assert!((0.2..0.4).contains(&kpi(&experiment, "typing_micro_recall")));
    }
}

#[test]
fn python_sdk() {
    if python_has("smial") {
        for experiment in follow::<2>(include_str!("../../../docs/python-sdk.md")) {
            assert_eq!(kpi(&experiment, "tasks_correct"), 300.0);
        }
    }
}

#[test]
fn cli() {
    let sandbox = Sandbox::new();
    let said = follow_in(&sandbox, include_str!("../../../docs/cli.md"));
    assert!(said.contains("tasks_per_second"), "{said}");
    assert!(said.contains("1  finished  loadtest"), "{said}");
    assert_all_correct(&sandbox.json("show 1"), 10_000);
    assert_eq!(paste(&sandbox, "grep --count ,answered, records.csv"), "10000\n");
}

#[test]
fn descriptions() {
    if python_has("smial") {
        let [experiment] = follow(include_str!("../../../docs/descriptions.md"));
        assert_eq!(experiment["parameters"]["length"], 50);
        assert_eq!(kpi(&experiment, "tasks_correct"), 100.0);
    }
}

#[test]
fn containers() {
    let Some(sandbox) = has_docker().then(Sandbox::new) else { return };
    let image = image_with_oxigraph().change(r#"ENTRYPOINT ["oxigraph"]"#).import(&sandbox);
    let page = |page: &str| page.replace("ghcr.io/oxigraph/oxigraph:0.5.11", &image.id);
    follow_in(&sandbox, &page(include_str!("../../../docs/containers.md")));
    let experiment = sandbox.json("show 1");
    let (query, server) = (&experiment["queries"][0], &experiment["components"][1]);
    assert_eq!([&query["rows"], &query["succeeded"]], [3, 100]);
    assert_eq!(server["image"]["id"], *image.id);
    assert_eq!(
        [server["cpus"].as_f64(), server["memory_bytes"].as_f64()],
        [1.0, 2f64.powi(31)].map(Some)
    );
}

#[test]
fn data_sets() {
    let [description, runs, _] = take(include_str!("../../../docs/data.md"));
    let Some((_network, sandbox)) = Namespace::machine() else { return };
    sandbox.write("site/licenses/LICENSE-2.0.txt", include_str!("../../../LICENSE-APACHE"));
    let _site = leave_running(&sandbox, "busybox httpd -f -p 127.0.0.1:80 -h site");
    wait_for_page(&sandbox, "http://127.0.0.1/licenses/LICENSE-2.0.txt", "January");
    sandbox
        .write("counting.toml", description.replace("https://www.apache.org", "http://127.0.0.1"));
    paste(&sandbox, runs);
    for (id, corpus) in [(1, "LICENSE-2.0.txt"), (2, "mine.txt")] {
        let experiment = sandbox.json(&format!("show {id}"));
        assert_all_correct(&experiment, 1);
        let data = experiment["data"].as_array().unwrap();
        let sides = |file| &data.iter().find(|it| it["file_name"] == file).expect(file)["sides"];
        assert_eq!(*sides("gold.csv"), json!(["benchmark"]));
        assert_eq!(*sides(corpus), json!(["benchmark", "system"]));
    }
}

#[test]
fn images_without_a_registry() {
    let [_, _, commands] = take(include_str!("../../../docs/data.md"));
    let Some(sandbox) = has_docker().then(Sandbox::new) else { return };
    let image = Image::busybox().import(&sandbox);
    // Others use the engine too.
    let name = format!("smial-test-store-{}", std::process::id());
    docker(&sandbox, &format!("tag {} {name}:1.0", image.id));
    let said = paste(&sandbox, &commands.replace("my-store", &name));
    assert!(said.lines().any(|listed| listed.starts_with(&format!("{name}:1.0 "))), "{said}");
    assert!(sandbox.run("image list --json").expect_code(0).objects().is_empty());
}
