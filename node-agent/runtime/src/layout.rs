//! Which components of a run are containers, and the address of each. Every node of the run works
//! out the same from the assignment alone, so no address has to be exchanged.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use smial_grpc::{Assignment, Component, Container, Launch, Member};
use smial_link::Side;

use crate::docker::HOST_NETWORK;

pub(crate) const SIDES: [Side; 2] = [Side::Benchmark, Side::System];

const ADDRESS: &str = "{address}";

/// Runs take their subnets from 240.0.0.0 to 254.255.255.255, which no public network uses.
const FIRST_ADDRESS: u32 = 240 << 24;
const SUBNETS: u32 = 15 << 12;
const SUBNET_BITS: u32 = 12;
/// In a subnet the machines come first. A container has its side's offset plus its place in the run.
const BENCHMARK_OFFSET: u32 = 1024;
const SYSTEM_OFFSET: u32 = 2048;

/// The names and numbers of what is made for a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Key(u32);

impl Key {
    pub fn of(text: &str) -> Self {
        Self(twox_hash::XxHash3_64::oneshot(text.as_bytes()) as u32)
    }

    pub fn subnet(self) -> String {
        format!("{}/{}", self.address(0), 32 - SUBNET_BITS)
    }

    /// The addresses of the system side's containers.
    pub fn system_range(self) -> String {
        format!("{}/{}", self.address(SYSTEM_OFFSET), 32 - SUBNET_BITS + 1)
    }

    pub fn vxlan_id(self) -> u32 {
        self.0 >> 8
    }

    /// An address on loopback for one process, so that its ports are its own.
    fn loopback(self, place: u32) -> IpAddr {
        Ipv4Addr::from((127 << 24) + ((1 + self.0 % 16_382) << 10) + place).into()
    }

    fn address(self, offset: u32) -> Ipv4Addr {
        (FIRST_ADDRESS + ((self.0 % SUBNETS) << SUBNET_BITS) + offset).into()
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

/// Where the components of one run are, as one of its nodes sees it.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    key: Key,
    own: String,
    members: Vec<Member>,
    /// The sides whose roles run as containers where they have an image.
    contained: Vec<Side>,
    has_ports: bool,
}

impl Layout {
    /// A side whose roles all have a command beside their image runs as processes only if the run
    /// has no other node, and `can_run` says of each that it could.
    pub(crate) fn new(run: &Assignment, own: &str, can_run: impl Fn(&Launch) -> bool) -> Self {
        let is_contained = |&side: &Side| {
            let mut with_image = launches(run, side).filter(|launch| launch.container.is_some());
            with_image.any(|launch| run.members.len() > 1 || !can_run(launch))
        };
        Self {
            key: Key::of(&run.run),
            own: own.to_owned(),
            members: run.members.clone(),
            contained: SIDES.into_iter().filter(is_contained).collect(),
            has_ports: SIDES.iter().any(|&side| launches(run, side).any(is_listening)),
        }
    }

    /// The container that a role of this side runs as, if it does.
    pub fn container<'a>(&self, side: Side, launch: &'a Launch) -> Option<&'a Container> {
        launch.container.as_ref().filter(|_| self.contained.contains(&side))
    }

    /// The addresses of the components so far that `side` may reach, by name and alias.
    pub fn addresses(&self, run: &Assignment, side: Side) -> BTreeMap<String, IpAddr> {
        let is_open = |component: &Component| {
            side == Side::Benchmark
                || component.side() == side
                || component.launch.as_ref().is_some_and(is_listening)
        };
        let components = (0..).zip(&run.components).filter(|(_, component)| is_open(component));
        // The system must not draw to itself what the benchmark sends to one of its own.
        let own = run.components.iter().filter(|it| it.side() == Side::Benchmark);
        let launches = launches(run, Side::Benchmark).chain(own.clone().flat_map(|it| &it.launch));
        let names = launches.flat_map(|launch| &launch.aliases).chain(own.map(|it| &it.name));
        let names: BTreeSet<_> = names.map(|name| name.to_lowercase()).collect();
        let is_benchmarks = |alias: &str| {
            let alias = alias.to_lowercase();
            alias.starts_with(Side::Benchmark.name())
                || alias == "localhost"
                || names.contains(&alias)
        };
        let mut addresses = BTreeMap::new();
        for (place, component) in components {
            let address = self.address(place, component);
            addresses.insert(component.name.clone(), address);
            for alias in component.launch.iter().flat_map(|launch| &launch.aliases) {
                if component.side() == Side::Benchmark || !is_benchmarks(alias) {
                    addresses.entry(alias.clone()).or_insert(address);
                }
            }
        }
        addresses
    }

    /// The URL to which a driver puts the tasks, if there is one.
    pub fn endpoint(&self, run: &Assignment) -> Option<String> {
        let served = (0..).zip(&run.components).find_map(|(place, component)| {
            let launch = component.launch.as_ref().filter(|_| component.role == "main")?;
            let endpoint = launch.endpoint.as_ref()?;
            let port = endpoint.port.try_into().ok()?;
            let authority = SocketAddr::new(self.address(place, component), port);
            Some(format!("http://{authority}{}", endpoint.path))
        });
        served.or_else(|| Some(run.endpoint.clone()).filter(|url| !url.is_empty()))
    }

    fn address(&self, place: u32, component: &Component) -> IpAddr {
        if !self.has_own_address(component) {
            let address = self.node_address(&component.node);
            let is_movable = component.launch.as_ref().is_some_and(heeds_address);
            return if address == LOOPBACK && is_movable {
                self.key.loopback(place)
            } else {
                address
            };
        }
        let is_system = component.side() == Side::System;
        self.key.address(place + if is_system { SYSTEM_OFFSET } else { BENCHMARK_OFFSET }).into()
    }

    /// Whether a component is apart from its node's own network.
    pub(crate) fn has_own_address(&self, component: &Component) -> bool {
        let container =
            component.launch.as_ref().and_then(|it| self.container(component.side(), it));
        container.is_some_and(|it| !it.privileges.iter().any(|name| name == HOST_NETWORK))
    }

    /// The address that this node's processes have in the run.
    pub fn own_address(&self) -> IpAddr {
        self.node_address(&self.own)
    }

    fn node_address(&self, node: &str) -> IpAddr {
        let machine = self.machine_of(node);
        match (0..).zip(self.joined()).find(|(_, joined)| *joined == machine) {
            Some((place, _)) => self.key.address(1 + place).into(),
            None if self.members.iter().all(|it| machine_of(it) == machine) => LOOPBACK,
            None => machine,
        }
    }

    /// The machines that are on the run's network.
    fn joined(&self) -> Vec<IpAddr> {
        let joins = |member: &&Member| {
            let has_components = member.benchmark || member.system;
            self.hosts_containers(member)
                || self.has_ports && has_components && !self.contained.is_empty()
        };
        let mut machines: Vec<_> = self.members.iter().filter(joins).map(machine_of).collect();
        machines.sort();
        machines.dedup();
        machines
    }

    /// Whether this node is on the run's network.
    pub(crate) fn has_network(&self) -> bool {
        self.joined().contains(&self.machine())
    }

    /// Of the nodes on one machine, one builds its part of the network.
    pub(crate) fn builds_network(&self) -> bool {
        let here = self.members.iter().filter(|it| machine_of(it) == self.machine());
        let builder = here.min_by_key(|it| !self.hosts_containers(it));
        self.has_network() && builder.is_some_and(|it| it.node == self.own)
    }

    /// The other machines on the run's network.
    pub(crate) fn peers(&self) -> Vec<IpAddr> {
        self.joined().into_iter().filter(|machine| *machine != self.machine()).collect()
    }

    /// The address by which other machines know this one.
    pub(crate) fn machine(&self) -> IpAddr {
        self.machine_of(&self.own)
    }

    /// The sides that may have containers on this node.
    pub(crate) fn contained_sides(&self) -> impl Iterator<Item = Side> {
        self.contained.iter().copied().filter(|&side| self.hosts(side))
    }

    pub(crate) fn hosts(&self, side: Side) -> bool {
        self.members.iter().any(|it| it.node == self.own && hosts(it, side))
    }

    /// The node that decides what an image's name stands for: the first that needs it.
    pub(crate) fn resolver(&self, run: &Assignment, image: &str) -> &str {
        let uses = |side| {
            launches(run, side)
                .any(|it| self.container(side, it).is_some_and(|it| it.image == image))
        };
        let needs = |member: &&Member| SIDES.iter().any(|&side| hosts(member, side) && uses(side));
        self.members.iter().find(needs).map_or(&self.own, |member| &member.node)
    }

    fn hosts_containers(&self, member: &Member) -> bool {
        self.contained.iter().any(|&side| hosts(member, side))
    }

    fn machine_of(&self, node: &str) -> IpAddr {
        self.members.iter().find(|member| member.node == node).map_or(LOOPBACK, machine_of)
    }
}

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// Nodes that share an address share a machine, and so do all those on loopback.
fn machine_of(member: &Member) -> IpAddr {
    let address = member.address.parse::<SocketAddr>().map(|address| address.ip());
    address.ok().filter(|ip| !ip.is_loopback()).unwrap_or(LOOPBACK)
}

fn is_listening(launch: &Launch) -> bool {
    !launch.ports.is_empty() || launch.container.as_ref().is_some_and(|it| it.all_ports)
}

/// Whether it listens where it is told to.
fn heeds_address(launch: &Launch) -> bool {
    !launch.builtin.is_empty() && !launch.ports.is_empty()
        || launch.command.iter().chain(launch.environment.values()).any(|it| it.contains(ADDRESS))
}

/// Puts a component's address in the places that its description has left for it.
pub(crate) fn fill_in_address(launch: &mut Launch, address: IpAddr) {
    let Launch { command, environment, container, ready, .. } = launch;
    let inside = container.iter_mut().flat_map(|it| it.entrypoint.iter_mut().chain(&mut it.args));
    let probe = ready.iter_mut().flat_map(|probe| &mut probe.command);
    for text in command.iter_mut().chain(environment.values_mut()).chain(inside).chain(probe) {
        *text = text.replace(ADDRESS, &address.to_string());
    }
}

fn hosts(member: &Member, side: Side) -> bool {
    if side == Side::System { member.system } else { member.benchmark }
}

/// How a side's roles start.
pub(crate) fn launches(run: &Assignment, side: Side) -> impl Iterator<Item = &Launch> {
    run.roles.iter().filter(move |role| role.side() == side).filter_map(|role| role.launch.as_ref())
}
