use std::collections::HashSet;

use smial_grpc::{Endpoint, Role};

use super::*;

fn image(command: &[&str]) -> Launch {
    Launch {
        command: command.iter().map(|word| word.to_string()).collect(),
        container: Some(Container { image: "store".into(), ..Container::default() }),
        ..Launch::default()
    }
}

fn server(launch: Launch) -> Launch {
    Launch { ports: vec![80], endpoint: Some(Endpoint { port: 80, path: "/q".into() }), ..launch }
}

/// A built-in benchmark on node 0, and a replica of the system on each other node, or on that one.
fn run(addresses: &[&str], system: &Launch) -> Assignment {
    let mut run = Assignment { run: "7-1a2b3c4d".into(), ..Assignment::default() };
    let sides = [(Side::Benchmark, &Launch::default()), (Side::System, system)];
    for (side, launch) in sides {
        run.roles.push(Role {
            side: side.into(),
            name: "main".into(),
            launch: Some(launch.clone()),
        });
    }
    for (number, address) in addresses.iter().enumerate() {
        let member = Member {
            node: number.to_string(),
            address: format!("{address}:1"),
            benchmark: number == 0,
            system: number > 0 || addresses.len() == 1,
            ..Member::default()
        };
        for (side, launch) in sides.into_iter().filter(|&(side, _)| hosts(&member, side)) {
            run.components.push(Component {
                name: format!("{}-{number}", side.name()),
                node: member.node.clone(),
                role: "main".into(),
                side: side.into(),
                launch: Some(launch.clone()),
                ..Component::default()
            });
        }
        run.members.push(member);
    }
    run
}

fn layouts(run: &Assignment) -> Vec<Layout> {
    let layout = |member: &Member| Layout::new(run, &member.node, |it| !it.command.is_empty());
    run.members.iter().map(layout).collect()
}

#[test]
fn a_command_stands_in_for_an_image_only_on_a_lone_node() {
    for (addresses, launch, is_container) in [
        (&["127.0.0.1"][..], image(&["store"]), false),
        (&["127.0.0.1"], image(&[]), true),
        (&["10.0.0.1", "10.0.0.2"], image(&["store"]), true),
    ] {
        let layout = &layouts(&run(addresses, &launch))[0];
        assert_eq!(layout.container(Side::System, &launch).is_some(), is_container);
    }
}

#[test]
fn all_nodes_agree_on_distinct_addresses() {
    let run = run(&["10.0.0.3", "10.0.0.1", "10.0.0.2"], &server(image(&[])));
    let layouts = layouts(&run);
    let addresses = layouts[0].addresses(&run, Side::Benchmark);
    assert!(layouts.iter().all(|it| it.addresses(&run, Side::Benchmark) == addresses));
    let all = layouts.iter().map(Layout::own_address).chain(addresses.values().copied());
    assert_eq!(all.collect::<HashSet<_>>().len(), 5);
    assert_eq!(layouts[0].endpoint(&run), Some(format!("http://{}:80/q", addresses["system-1"])));
    assert!(layouts.iter().all(|it| it.builds_network() && it.peers().len() == 2));
    assert!(layouts.iter().all(|it| it.resolver(&run, "store") == "1"));
    let known_to_system = layouts[1].addresses(&run, Side::System);
    assert_eq!(Vec::from_iter(known_to_system.keys()), ["system-1", "system-2"]);
}

#[test]
fn a_node_that_needs_no_network_stays_off_it() {
    let layouts = layouts(&run(&["10.0.0.1", "10.0.0.2"], &image(&[])));
    assert!(!layouts[0].has_network() && layouts[1].builds_network());
    assert!(layouts[1].peers().is_empty());
}

#[test]
fn nodes_on_one_machine_share_its_network() {
    let layouts = layouts(&run(&["127.0.0.1", "127.0.0.2", "127.0.0.1"], &server(image(&[]))));
    assert_eq!(Vec::from_iter(layouts.iter().map(Layout::builds_network)), [false, true, false]);
    assert!(layouts.iter().all(|it| it.has_network() && it.peers().is_empty()));
}

#[test]
fn a_process_is_reached_at_its_node() {
    for (addresses, url) in [
        (&["10.0.0.1"][..], "http://127.0.0.1:80/q"),
        (&["10.0.0.1", "10.0.0.2"], "http://10.0.0.2:80/q"),
        (&["[fd00::1]", "[fd00::2]"], "http://[fd00::2]:80/q"),
    ] {
        let run = run(addresses, &server(Launch::default()));
        assert_eq!(layouts(&run)[0].endpoint(&run).unwrap(), url);
    }
}

#[test]
fn subnets_stay_clear_of_the_broadcast_block() {
    assert_eq!(Key(SUBNETS).subnet(), "240.0.0.0/20");
    assert_eq!(Key(SUBNETS - 1).system_range(), "254.255.248.0/21");
}

#[test]
fn the_system_cannot_take_a_name_of_the_benchmarks() {
    let aliases =
        ["db", "Gold", "BENCHMARK-judge-1", "localhost", "Child-3", "KEY"].map(String::from).into();
    let mut run = run(&["127.0.0.1"], &Launch { aliases, ..image(&[]) });
    run.roles[0].launch.as_mut().unwrap().aliases.push("gold".into());
    // As a conductor starts them: with a name and aliases that no role has.
    let launch = Some(Launch { aliases: vec!["key".into()], ..Launch::default() });
    run.components.push(Component { name: "child-3".into(), launch, ..run.components[0].clone() });
    let addresses = layouts(&run)[0].addresses(&run, Side::Benchmark);
    assert_eq!(
        Vec::from_iter(addresses.keys()),
        ["benchmark-0", "child-3", "db", "key", "system-0"]
    );
}
