//! The pages on setting a cluster up, and on bringing its coordinator back.

use super::{leave_running, paste, take};
use crate::support::cluster::Namespace;
use crate::support::{Cluster, Running, assert_all_correct};

fn joined(agent: Running) -> Running {
    agent.wait_to_say("has joined");
    agent
}

fn listening(coordinator: Running) -> Running {
    coordinator.wait_to_say("Listening on");
    coordinator
}

/// The nodes on which an experiment had components of a side, in order of name.
fn nodes_of(experiment: &serde_json::Value, side: &str) -> Vec<String> {
    let components = experiment["components"].as_array().unwrap().iter();
    let own = components.filter(|it| it["name"].as_str().unwrap().starts_with(side));
    let nodes = own.map(|it| it["node"].as_str().unwrap().to_owned());
    Vec::from_iter(std::collections::BTreeSet::from_iter(nodes))
}

#[test]
fn nodes_join_and_take_their_parts() {
    let [joining, _, placement, _, _] = take(include_str!("../../../docs/cluster.md"));
    let Some(mut cluster) = Cluster::without_agents("", &["a", "b", "fast"]) else { return };
    cluster.kill_coordinator();
    let [head, node, checks] = Vec::from_iter(joining.split("\n\n")).try_into().unwrap();
    let (coordinator, token) = head.split_once('\n').unwrap();
    let _coordinator = listening(leave_running(&cluster.operator, coordinator));
    let token = paste(&cluster.operator, token);
    let node = node.replace("//head:", "//10.77.0.1:").replace("THE_TOKEN", token.trim());
    let _agents = [("a", ""), ("b", ""), ("fast", "--label disk=nvme")].map(|(name, options)| {
        let machine = &mut cluster.host_mut(name).sandbox;
        machine.wrapper.extend(["unshare", "--uts"].map(String::from));
        let node = node.replace("smial agent", &format!("smial agent {options}"));
        joined(leave_running(machine, &format!("echo {name} > /proc/sys/kernel/hostname\n{node}")))
    });
    // The code is 1 if the doctor finds a problem with the machine that runs the tests.
    let said = paste(&cluster.operator, &format!("{} || [ $? = 1 ]", without_comment(checks)));
    for words in ["disk=nvme", "quic_port", "path_mtu", "clock_offset"] {
        assert!(said.contains(words), "no {words} in {said}");
    }

    paste(&cluster.operator, placement);
    let experiment = cluster.operator.json("show 1");
    assert_all_correct(&experiment, 100_000);
    assert_eq!(nodes_of(&experiment, "benchmark"), ["a", "b"]);
    assert_eq!(nodes_of(&experiment, "system"), ["fast"]);
}

fn without_comment(script: &str) -> &str {
    script.rsplit_once('#').unwrap().0
}

#[test]
fn on_one_machine() {
    let [_, terminals, _, _, _] = take(include_str!("../../../docs/cluster.md"));
    let Some((_network, sandbox)) = Namespace::machine() else { return };
    let [coordinator, left, right, run] = Vec::from_iter(terminals.lines()).try_into().unwrap();
    let _coordinator = listening(leave_running(&sandbox, coordinator));
    let _agents = [left, right].map(|agent| joined(leave_running(&sandbox, agent)));
    paste(&sandbox, run);
    let experiment = sandbox.json("show 1");
    assert_all_correct(&experiment, 100_000);
    assert_eq!(nodes_of(&experiment, "system"), ["right"]);
    assert!(experiment["quic_bytes"].as_u64() > Some(0));
}

#[test]
fn with_certificates_of_ones_own() {
    let [_, _, _, certificates, daemons] = take(include_str!("../../../docs/cluster.md"));
    let Some((_network, sandbox)) = Namespace::machine() else { return };
    paste(&sandbox, &certificates.replace("head", "localhost"));
    let daemons = daemons.replace("head", "localhost");
    let (coordinator, agent) = daemons.split_once("\n\n").unwrap();
    let _coordinator = listening(leave_running(&sandbox, coordinator));
    // With a data folder of its own, it has nothing to show but its certificate.
    let _agent = joined(leave_running(&sandbox, &format!("SMIAL_HOME=$PWD/node\n{agent}")));
    let experiment = sandbox.json("run loadtest echo -p tasks=10");
    assert_all_correct(&experiment, 10);
    assert_eq!(nodes_of(&experiment, "system"), ["n1"]);
}

#[test]
fn a_backup_brings_back_a_lost_coordinator() {
    let [back_up, restore] = take(include_str!("../../../docs/backup.md"));
    let Some(mut cluster) = Cluster::start(&["a"]) else { return };
    cluster.operator.json("run loadtest echo -p tasks=10");
    cluster.operator.json("run loadtest echo -p tasks=20 --paused --detach");
    paste(&cluster.operator, back_up);
    assert_eq!(paste(&cluster.operator, "stat --format %a smial.tar"), "600\n");
    cluster.kill_coordinator();
    std::fs::remove_dir_all(cluster.operator.home()).unwrap();

    let _coordinator = listening(leave_running(&cluster.operator, restore));
    cluster.operator.json("queue resume 2");
    assert_all_correct(&cluster.operator.wait_for_state(2, "finished"), 20);
    assert_eq!(cluster.operator.records(1).len(), 10);
}
