//! Naming and placing components, and judging their exits.

use smial_catalog::MAIN_ROLE;
use smial_grpc::{Cause, Component, Member, Party, Phase, PlacedComponent, Provision};
use smial_link::{Exit, Side};

use super::{Run, blame, cause};
use crate::plan::EVALUATOR_ROLE;

impl Run {
    /// New components of one role, dealt in turn to the nodes of their side.
    pub(super) fn draft(
        &self,
        side: Side,
        role: &str,
        replicas: u32,
        parameters_json: &str,
    ) -> Vec<Component> {
        let assignment = &self.stored.assignment;
        let hosts_side = |it: &&Member| if side == Side::System { it.system } else { it.benchmark };
        let of_side = || assignment.components.iter().filter(|it| it.side() == side);
        // Beyond the nodes that were asked for come those that only host evaluators.
        let asked_for = self.plan.side(side).nodes.count.max(1) as usize;
        let hosts = assignment.members.iter().filter(hosts_side).take(asked_for);
        let hosts = hosts.cycle().skip(of_side().count());
        let is_evaluator = side == Side::Benchmark && role == EVALUATOR_ROLE;
        let home =
            |replica| shard_home(&assignment.members, replica, replicas).filter(|_| is_evaluator);
        let earlier = of_side().filter(|it| it.role == role).count();
        let component = |(replica, host): (u32, &Member)| Component {
            name: name(side, role, earlier + replica as usize + 1),
            node: home(replica).unwrap_or(host).node.clone(),
            side: side.into(),
            role: role.to_owned(),
            replica,
            replicas,
            launch: self.plan.side(side).roles.get(role).cloned(),
            parameters_json: parameters_json.to_owned(),
            start: 1,
            ..Component::default()
        };
        (0..replicas).zip(hosts).map(component).collect()
    }

    /// Tells every node what an image's name stands for, as the first that needed it found.
    pub(super) fn note_images(&mut self, node: &str) {
        let provision = self.reports.of(node).and_then(|it| it.provision.as_ref());
        let known = &mut self.stored.assignment.images;
        for (name, image) in provision.iter().flat_map(|it| &it.images) {
            if !known.contains_key(name) {
                known.insert(name.clone(), image.clone());
                self.changed = true;
            }
        }
    }

    /// The components so far, as a result records them.
    pub fn placed_components(&self) -> Vec<PlacedComponent> {
        let assignment = &self.stored.assignment;
        let nothing = Provision::default();
        let placed = |component: &Component| {
            let report = self.reports.of(&component.node);
            let provision = report.and_then(|it| it.provision.as_ref()).unwrap_or(&nothing);
            let launch = component.launch.as_ref();
            let container = launch
                .and_then(|it| it.container.as_ref())
                .filter(|_| provision.contained_sides.contains(&component.side));
            let is_system = component.side() == Side::System;
            PlacedComponent {
                name: component.name.clone(),
                node: component.node.clone(),
                side: component.side,
                image_name: container.map(|it| it.image.clone()).unwrap_or_default(),
                image: container.and_then(|it| assignment.images.get(&it.image)).cloned(),
                limits: launch.and_then(|it| it.limits),
                usage: report.and_then(|it| it.component_usage.get(&component.name)).cloned(),
                cores: if is_system { provision.system_cores.clone() } else { Vec::new() },
            }
        };
        assignment.components.iter().map(placed).collect()
    }

    /// Records the exits in a node's report, and gives the failure that they amount to.
    pub(super) fn note_exits(&mut self, node: &str) -> Option<Cause> {
        let mut causes = Vec::new();
        for at in 0..self.stored.assignment.components.len() {
            let component = &self.stored.assignment.components[at];
            if component.node != node || component.exit.is_some() {
                continue;
            }
            let Some(report) = self.reports.component(component) else { continue };
            let Some(exit) = report.exit else { continue };
            causes.extend(self.judge(component, exit, report.ready));
            self.stored.assignment.components[at].exit = Some(exit);
            // Nodes that are stopping have no use for the news.
            self.changed |= self.phase() != Phase::Stopping;
        }
        // A benchmark that ends together with its system most likely followed it down.
        causes.into_iter().min_by_key(|cause| cause.party() != Party::System)
    }

    fn judge(&self, component: &Component, exit: Exit, was_ready: bool) -> Option<Cause> {
        let Component { name, node, .. } = component;
        let (phase, is_system) = (self.phase(), component.side() == Side::System);
        if component.stop || self.stored.watched.contains(name) {
            return None;
        }
        if exit.stopped {
            let message = format!("node `{node}` stopped `{name}` unasked");
            return (phase != Phase::Stopping).then(|| cause(Party::Platform, message));
        }
        let is_main = component.role == MAIN_ROLE;
        let when = match phase {
            // The benchmark has said that all is well, but a crash of the system may be late news.
            Phase::Stopping if !is_system => return None,
            _ if is_main && !was_ready => " before it was ready",
            _ if exit.code != Some(0) || exit.out_of_memory => "",
            _ if is_main && is_system && phase < Phase::Draining => {
                " before the last task was sent"
            }
            _ => return None,
        };
        Some(blame(component, format!("`{name}` {}{when}", how_it_ended(exit))))
    }
}

/// The node that holds the middle one of the shards that a replica evaluates, if it can run there.
fn shard_home(members: &[Member], replica: u32, replicas: u32) -> Option<&Member> {
    let homes: Vec<_> =
        members.iter().flat_map(|it| std::iter::repeat_n(it, it.shards as usize)).collect();
    let bound = |replica| homes.len() * replica as usize / replicas as usize;
    homes.get(bound(replica).midpoint(bound(replica + 1))).copied().filter(|it| it.benchmark)
}

/// Such as `system`, `system-2` or `benchmark-generator-1`.
fn name(side: Side, role: &str, number: usize) -> String {
    let side = side.name();
    match (role, number) {
        (MAIN_ROLE, 1) => side.to_owned(),
        (MAIN_ROLE, _) => format!("{side}-{number}"),
        _ => format!("{side}-{role}-{number}"),
    }
}

fn how_it_ended(exit: Exit) -> String {
    match exit {
        Exit { out_of_memory: true, .. } => "was killed for using too much memory".to_owned(),
        Exit { signal: Some(signal), .. } => match signal_name(signal) {
            Some(name) => format!("was killed by signal {signal} ({name})"),
            None => format!("was killed by signal {signal}"),
        },
        Exit { code: Some(code), .. } => format!("exited with code {code}"),
        Exit { .. } => "ended with no exit status".to_owned(),
    }
}

/// The signals that commonly end a program, as Linux numbers them.
fn signal_name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        2 => "SIGINT",
        4 => "SIGILL",
        6 => "SIGABRT",
        7 => "SIGBUS",
        8 => "SIGFPE",
        9 => "SIGKILL",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        15 => "SIGTERM",
        _ => return None,
    })
}
