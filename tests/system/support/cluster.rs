//! A coordinator and its agents, each with a network namespace and a data folder of its own.
//!
//! The bridge lies in the coordinator's namespace, so the machine's own network is left alone and
//! every cluster can use the same addresses.

use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{Running, Sandbox, available, wait_for};

/// Where the agents reach the coordinator.
pub const URL: &str = "https://10.77.0.1:7740";

pub struct Cluster {
    /// Its commands run beside the coordinator, on its data folder.
    pub operator: Sandbox,
    pub join_token: String,
    hosts: Vec<Host>,
    coordinator: Option<Running>,
    coordinator_options: String,
    _namespace: Namespace,
}

/// A machine for an agent.
pub struct Host {
    /// Its programs run in the host's namespace.
    pub sandbox: Sandbox,
    pub address: String,
    pub agent: Option<Running>,
    /// Added to the agent's environment.
    pub environment: Vec<(String, String)>,
    name: String,
    options: String,
    _namespace: Namespace,
}

impl Cluster {
    /// Each of `agents` is a name and further options of `smial agent`. Gives `None` without root.
    pub fn start(agents: &[&str]) -> Option<Self> {
        let mut cluster = Self::without_agents("", agents)?;
        cluster.start_agents();
        Some(cluster)
    }

    /// The hosts are there, and can be prepared before [`start_agents`](Self::start_agents).
    pub fn without_agents(coordinator_options: &str, agents: &[&str]) -> Option<Self> {
        let (namespace, operator) = Namespace::machine()?;
        let mut wiring = "ip link add hub type bridge; ip address add 10.77.0.1/24 dev hub; \
                          ip link set hub up"
            .to_owned();
        let mut hosts = Vec::new();
        for (number, line) in (11..).zip(agents) {
            let (name, options) = line.split_once(' ').unwrap_or((line, ""));
            let (namespace, sandbox) = Namespace::with_sandbox();
            wiring += &format!(
                "; ip link add to-{name} up master hub type veth peer name eth0 netns {}",
                namespace.0.id()
            );
            hosts.push(Host {
                sandbox,
                address: format!("10.77.0.{number}"),
                agent: None,
                environment: Vec::new(),
                name: name.to_owned(),
                options: options.to_owned(),
                _namespace: namespace,
            });
        }
        shell(&operator, &wiring);
        for Host { sandbox, address, .. } in &hosts {
            shell(sandbox, &format!("ip address add {address}/24 dev eth0; ip link set eth0 up"));
        }
        let mut cluster = Self {
            operator,
            join_token: String::new(),
            hosts,
            coordinator: None,
            coordinator_options: coordinator_options.to_owned(),
            _namespace: namespace,
        };
        cluster.start_coordinator();
        cluster.join_token = cluster.token("join");
        Some(cluster)
    }

    /// Runs `smial token …`, and gives the token.
    pub fn token(&self, line: &str) -> String {
        self.operator.json(&format!("token {line}"))["token"].as_str().unwrap().to_owned()
    }

    pub fn start_coordinator(&mut self) {
        let line = format!("coordinator --listen 0.0.0.0:7740 {}", self.coordinator_options);
        self.coordinator = Some(self.operator.daemon(&line));
    }

    pub fn kill_coordinator(&mut self) {
        self.coordinator = None;
    }

    /// Starts those that are not running, and waits until they have joined.
    pub fn start_agents(&mut self) {
        for host in self.hosts.iter_mut().filter(|host| host.agent.is_none()) {
            host.agent = Some(host.start_agent(&self.join_token));
        }
        for agent in self.hosts.iter_mut().flat_map(|host| &mut host.agent) {
            agent.greeting();
        }
    }

    pub fn kill_agent(&mut self, name: &str) {
        self.host_mut(name).agent = None;
    }

    pub fn host(&self, name: &str) -> &Host {
        self.hosts.iter().find(|host| host.name == name).expect(name)
    }

    pub fn host_mut(&mut self, name: &str) -> &mut Host {
        self.hosts.iter_mut().find(|host| host.name == name).expect(name)
    }

    /// Every packet to or from the host vanishes, and neither end is told.
    pub fn cut_off(&self, name: &str) {
        shell(&self.operator, &format!("ip link set to-{name} nomaster"));
    }

    pub fn reconnect(&self, name: &str) {
        shell(&self.operator, &format!("ip link set to-{name} master hub"));
    }

    /// From now on each machine drops this share of the packets that reach it.
    pub fn drop_packets(&self, percent: u32) {
        for sandbox in self.machines() {
            let rules = format!(
                "table inet loss {{\n counter arrived {{}}\n counter dropped {{}}\n chain input {{\n\
                 type filter hook input priority 0\n iif lo accept\n counter name arrived\n\
                 numgen random mod 100 < {percent} counter name dropped drop\n }}\n}}\n"
            );
            sandbox.write("loss.nft", rules);
            shell(sandbox, "nft --file loss.nft");
        }
    }

    /// How many packets have `arrived` or were `dropped` since [`drop_packets`](Self::drop_packets).
    pub fn packets(&self, counter: &str) -> u64 {
        let count = |sandbox| {
            let listed = shell(sandbox, &format!("nft --json list counter inet loss {counter}"));
            let listed: Value = serde_json::from_str(&listed).unwrap();
            listed["nftables"][1]["counter"]["packets"].as_u64().unwrap()
        };
        self.machines().map(count).sum()
    }

    /// Waits until `smial nodes` shows a node in a state, and gives what it shows.
    #[track_caller]
    pub fn wait_for_node(&self, name: &str, state: &str) -> Value {
        wait_for(&format!("node {name} to be {state}"), || {
            let nodes = self.operator.run("nodes --json").objects();
            nodes.into_iter().find(|node| node["name"] == name && node["state"] == state)
        })
    }

    /// The hosts, and then the coordinator's.
    pub fn machines(&self) -> impl Iterator<Item = &Sandbox> {
        self.hosts.iter().map(|host| &host.sandbox).chain([&self.operator])
    }
}

impl Host {
    /// Starts `smial` as one who reaches the coordinator over the network.
    pub fn start(&self, token: &str, line: &str) -> Running {
        let mut command = self.sandbox.command(line);
        command.env("SMIAL_URL", URL).env("SMIAL_TOKEN", token);
        Running::start(command.envs(self.environment.iter().cloned()))
    }

    pub fn start_agent(&self, token: &str) -> Running {
        self.start(token, &format!("agent --name {} {} --json", self.name, self.options))
    }
}

/// Held by a process that ends with its input, and so with the test, however that ends.
pub struct Namespace(Child);

impl Namespace {
    /// A machine with only loopback, on which every port is free. Gives `None` without root.
    pub fn machine() -> Option<(Self, Sandbox)> {
        let can_isolate = Command::new("unshare").args(["--net", "true"]).output();
        available("root, for network namespaces", can_isolate.is_ok_and(|it| it.status.success()))
            .then(Self::with_sandbox)
    }

    fn with_sandbox() -> (Self, Sandbox) {
        let mut holder = Command::new("unshare");
        let namespace = Self(holder.args(["--net", "cat"]).stdin(Stdio::piped()).spawn().unwrap());
        let id = namespace.0.id();
        // Until then, entering it would mean entering the machine's own network.
        let is_ready = || std::fs::read(format!("/proc/{id}/comm")).unwrap() == b"cat\n";
        wait_for("a network namespace", || is_ready().then_some(()));
        let mut sandbox = Sandbox::new();
        sandbox.wrapper = vec!["nsenter".to_owned(), format!("--net=/proc/{id}/ns/net")];
        shell(&sandbox, "ip link set lo up");
        (namespace, sandbox)
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs a script that must succeed, and gives its output.
#[track_caller]
pub fn shell(sandbox: &Sandbox, script: &str) -> String {
    let script = format!("PATH=$PATH:/usr/sbin:/sbin; {script}");
    Running::start(sandbox.program("sh").args(["-ec", &script])).wait().expect_code(0).stdout
}
