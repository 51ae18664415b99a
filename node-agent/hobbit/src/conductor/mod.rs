//! What HOBBIT's platform controller does, as a machine that takes events and gives effects.

mod containers;
mod requests;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;
use smial_amqp::{Message, Peer};
use smial_catalog::Setup;
use smial_sdk::{Findings, NewContainer, Side};

use self::containers::{Container, State};
use self::requests::PendingStart;
use crate::limits::WARNINGS;
use crate::rdf::Results;
use crate::storage::{QueueNames, Settings};
use crate::wire::{ReplyTo, command, read_command, write_command};

/// The first two containers.
const CONTROLLER: Peer = Peer(0);
const SYSTEM: Peer = Peer(1);

const EXEMPTION: &str = "this is a HOBBIT experiment: the system could start any image, and reach \
                         the benchmark's containers on every port";

#[derive(Debug, PartialEq)]
pub enum Effect {
    Publish(Message),
    Start(Peer, NewContainer),
    Stop(String),
    /// The benchmark may have named these queues for a storage.
    Guard(QueueNames),
    OpenStorage(Settings),
    BenchmarkReady,
    SystemReady(String),
    MeasureUsage,
    Finish,
    /// The experiment has failed, through the named container.
    Fail {
        container: String,
        cause: String,
    },
}

/// The nodes of a run: all, the benchmark's and the system's.
#[derive(Clone, Copy)]
pub struct Nodes {
    pub all: u32,
    pub benchmark: u32,
    pub system: u32,
}

pub struct Conductor {
    setup: Setup,
    session: String,
    nodes: Nodes,
    /// Ends each name, so that no container can take one that is yet to be given as its alias.
    name_suffix: fn() -> String,
    /// By peer.
    containers: Vec<Container>,
    storage: Option<Peer>,
    starts: Vec<PendingStart>,
    // Each pair is of the benchmark, and of the system.
    usage_requests: [Vec<ReplyTo>; 2],
    is_ready: [bool; 2],
    error_reports: [usize; 2],
    warning_counts: [usize; 2],
    has_begun: bool,
    is_over: bool,
    /// The containers that ended in error unasked, in order, and how.
    crashes: Vec<(Peer, String)>,
    /// The first container that was needed and could not be started, and why.
    missing: Option<(Peer, String)>,
    heard_ns: u64,
    results: Results,
    pub warnings: BTreeSet<String>,
    pub effects: VecDeque<Effect>,
}

impl Conductor {
    /// Starts the benchmark's controller and the system.
    pub fn new(
        setup: Setup,
        session: String,
        nodes: Nodes,
        name_suffix: fn() -> String,
    ) -> Result<Self> {
        let mut conductor = Self {
            results: Results::new(&session),
            setup,
            session,
            nodes,
            name_suffix,
            containers: Vec::new(),
            storage: None,
            starts: Vec::new(),
            usage_requests: Default::default(),
            is_ready: [false; 2],
            error_reports: [0; 2],
            warning_counts: [0; 2],
            has_begun: false,
            is_over: false,
            crashes: Vec::new(),
            missing: None,
            heard_ns: 0,
            warnings: [EXEMPTION.to_owned()].into(),
            effects: VecDeque::new(),
        };
        conductor.start_first_containers()?;
        Ok(conductor)
    }

    /// A command that the gate has let through.
    pub fn command(&mut self, sender: Peer, message: &Message, now_ns: u64) {
        let Some((id, payload)) = read_command(message).filter(|_| !self.is_over) else { return };
        let side = self.containers[sender.0].side;
        match id {
            command::BENCHMARK_READY if !std::mem::replace(&mut self.is_ready[0], true) => {
                self.effects.push_back(Effect::BenchmarkReady);
            }
            command::SYSTEM_READY
                if side == Side::System && !std::mem::replace(&mut self.is_ready[1], true) =>
            {
                self.effects.push_back(Effect::SystemReady(self.containers[SYSTEM.0].name.clone()));
            }
            command::BENCHMARK_FINISHED if !payload.is_empty() => {
                if let Err(error) = self.results.add_model(payload) {
                    let what = format!("sent a result model that cannot be read: {error:#}");
                    self.fail(sender, "UnexpectedError", &what);
                }
            }
            command::STORAGE_TERMINATE => self.end_storage(now_ns),
            command::CONTAINER_START => {
                self.request_start(sender, payload, ReplyTo::of(message), now_ns)
            }
            command::CONTAINER_STOP => self.request_stop(sender, payload, now_ns),
            command::REQUEST_USAGE => self.request_usage(sender, ReplyTo::of(message)),
            command::REPORT_ERROR => self.report_error(sender, payload),
            _ => {}
        }
    }

    /// The platform has heard that both sides are ready.
    pub fn begin(&mut self, now_ns: u64) {
        let system = &mut self.containers[SYSTEM.0];
        // The platform does not wait for a system that has ended.
        if system.is_live() && self.is_ready[1] {
            (self.has_begun, system.named_ns) = (true, Some(now_ns));
            let name = system.name.clone();
            self.missing.take_if(|(peer, _)| self.containers[peer.0].side == Side::System);
            self.announce(command::START_BENCHMARK, name.as_bytes());
        }
    }

    /// The storage would take the system's messages for the benchmark's.
    pub fn blame_intrusion(&mut self) {
        let what = "wrote to a queue that the benchmark then named for its evaluation storage";
        self.fail(SYSTEM, "UnexpectedError", what);
    }

    pub fn into_findings(self) -> Result<Findings> {
        self.results.findings(&self.setup)
    }

    fn announce(&mut self, id: u8, payload: &[u8]) {
        self.effects.push_back(Effect::Publish(write_command(&self.session, id, payload)));
    }

    /// The place of a container's side in a pair.
    fn half(&self, peer: Peer) -> usize {
        usize::from(self.containers[peer.0].side == Side::System)
    }

    fn warn(&mut self, about: Peer, what: &str) {
        let warning = format!("`{}` {what}", self.containers[about.0].name);
        let count = &mut self.warning_counts[self.half(about)];
        if *count < WARNINGS && self.warnings.insert(warning) {
            *count += 1;
        }
    }

    /// The controller has ended, and all that it said has been heard.
    fn conclude(&mut self) {
        let crash_on =
            |side| self.crashes.iter().find(|(it, _)| self.containers[it.0].side == side);
        let crash_of = |peer| self.crashes.iter().find(|(it, _)| *it == peer);
        let (kind, (culprit, what)) = match (self.results.failure(), crash_of(CONTROLLER)) {
            (Some(kind), _) => {
                let (side, main) = match kind.starts_with("System") {
                    true => (Side::System, SYSTEM),
                    false => (Side::Benchmark, CONTROLLER),
                };
                let reported = (main, "failed, as the benchmark's results say".to_owned());
                (kind, crash_on(side).cloned().unwrap_or(reported))
            }
            (None, Some(crash)) => {
                ("BenchmarkCrashed".to_owned(), crash_on(Side::Benchmark).unwrap_or(crash).clone())
            }
            (None, None) if !self.results.has_model() || !self.has_begun => {
                let what = if self.has_begun { "with no result model" } else { "before the start" };
                ("UnexpectedError".to_owned(), (CONTROLLER, format!("ended {what}")))
            }
            (None, None) => {
                // Nothing that was said before crowds out a crash, least of all the system's.
                self.warning_counts = [0; 2];
                self.crashes.sort_by_key(|(peer, _)| *peer != SYSTEM);
                for (peer, how) in std::mem::take(&mut self.crashes) {
                    self.warn(peer, &how);
                }
                self.is_over = true;
                return self.effects.push_back(Effect::Finish);
            }
        };
        self.fail(culprit, &kind, &what);
    }

    /// `kind` is HOBBIT's name for the error.
    fn fail(&mut self, culprit: Peer, kind: &str, what: &str) {
        if !std::mem::replace(&mut self.is_over, true) {
            let Container { name, state, .. } = &self.containers[culprit.0];
            let cause = format!("{kind}: `{name}` {what}");
            // The platform may never have heard of one that did not start, nor so of its side.
            let main = [CONTROLLER, SYSTEM][self.half(culprit)];
            let known = if *state == State::Unstarted { main } else { culprit };
            let container = self.containers[known.0].name.clone();
            self.effects.push_back(Effect::Fail { container, cause });
        }
    }
}
