//! The cluster and its users, first in a storm and then left in peace.

use futures::FutureExt;
use smial_grpc::NodeRole::{Benchmark, Store, System};
use smial_grpc::{ListRequest, NodeRole, NodesRequest, Standing, State};
use tempfile::TempDir;
use tonic::{Response, Status};

use super::Fate;
use super::node::Node;
use super::process::{Api, Process};
use super::users::{Act, RESERVED_NODE, Users};
use crate::clock::UnixMs;

const STORM_MS: u64 = 40_000;
/// What takes longer than this in peace has hung.
const PATIENCE_MS: u64 = 300_000;

/// With their roles and slots.
const NODES: [(&str, &[NodeRole], u32); 5] = [
    ("bench", &[Benchmark], 1),
    ("host", &[System], 1),
    ("store", &[Store], 1),
    ("whole", &[Benchmark, System, Store], 1),
    (RESERVED_NODE, &[Benchmark, System, Store], 2),
];

pub struct World {
    pub fate: Fate,
    pub users: Users,
    pub nodes: Vec<Node>,
    process: Option<Process>,
    down_until: UnixMs,
    stalled_until: UnixMs,
    /// Harmless troubles would otherwise add up to a harmful one.
    spared_until: UnixMs,
    home: TempDir,
}

impl World {
    pub fn new(fate: Fate) -> Self {
        fate.time.adopt();
        Self {
            fate,
            users: Users::default(),
            nodes: NODES
                .iter()
                .map(|&(name, roles, slots)| Node::new(name, roles, slots))
                .collect(),
            process: None,
            down_until: 0,
            stalled_until: 0,
            spared_until: 0,
            // Syncs to a real disk would take most of the time.
            home: tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap(),
        }
    }

    pub fn storm(&mut self) {
        let end = self.fate.now() + STORM_MS;
        while self.fate.now() < end {
            self.step();
            if self.fate.one_in(12) {
                let act = self.users.whim(&NODES.map(|(name, ..)| name), &mut self.fate);
                self.act(act);
            }
            if self.fate.one_in(20) {
                self.users.hang_up(&mut self.fate);
            }
            // A result is most at risk on its way from the nodes to the database.
            for at in 0..self.nodes.len() {
                if self.fate.one_in(if self.nodes[at].holds_a_result() { 100 } else { 800 }) {
                    self.trouble_node(at);
                }
            }
            let is_delicate = self.nodes.iter().any(Node::holds_a_result);
            if self.fate.one_in(if is_delicate { 100 } else { 300 }) {
                self.suffer();
            }
        }
    }

    /// Returns when every experiment has ended. The operator lifts only the obstacles that they
    /// can see, as a needless call could cover for a scheduler that has overslept.
    pub fn calm(&mut self) {
        self.fate.note("the storm is over");
        self.wait("the nodes recover", |it| {
            it.nodes.iter().all(|node| node.is_well(it.fate.now()))
        });
        let end = self.fate.now() + PATIENCE_MS;
        loop {
            let acts = self.needed_acts();
            let Some(acts) = acts else { break };
            assert!(self.fate.now() < end, "some experiments never end");
            acts.into_iter().for_each(|act| self.act(act));
            self.pass(2000);
            self.wait("calls are answered", |it| !it.users.are_waiting());
        }
    }

    /// Deletes some experiments, and hangs up at any moment. No later trouble breaks a session,
    /// which would make up for an order that was never given.
    pub fn tidy(&mut self) {
        for at in (0..self.users.wishes.len()).step_by(2) {
            self.act(Act::Delete(at));
            (0..self.fate.below(8)).for_each(|_| self.step());
            self.users.hang_up(&mut self.fate);
        }
    }

    /// Gives `None` once nothing is left to wait for.
    fn needed_acts(&mut self) -> Option<Vec<Act>> {
        let unended = (1..State::Finished.into()).collect();
        let list = ListRequest { states: unended, page_size: 1000, ..ListRequest::default() };
        let unended = self.ask(|api| async move { api.experiments().list(list).await }).experiments;
        let cluster = self.ask(|api| async move { api.experiments().nodes(NodesRequest {}).await });
        let mut acts = Vec::from_iter(cluster.queue_paused.then_some(Act::PauseQueue(false)));
        for (name, ..) in NODES {
            if cluster.nodes.iter().any(|it| it.name == name && it.standing() != Standing::Active) {
                acts.push(Act::SetStanding(name, Standing::Active));
            }
        }
        let unanswered = self.users.wishes.iter().enumerate().filter(|(_, it)| it.id.is_none());
        let unanswered: Vec<_> = unanswered.collect();
        let reservations = unended.iter().map(|it| &it.reservation);
        if reservations
            .chain(unanswered.iter().map(|it| &it.1.request.reservation))
            .any(|it| !it.is_empty())
        {
            acts.push(Act::Reserve(3000));
        }
        acts.extend(unanswered.iter().map(|(at, _)| Act::Submit(*at)));
        for head in &unended {
            self.fate.note(format_args!(
                "{} is {:?}: {}",
                head.id,
                head.state(),
                head.waiting_reason
            ));
            let at: usize = head.idempotency_key.parse().unwrap();
            if head.paused && self.users.wishes[at].id.is_some() {
                acts.push(Act::Pause(at, false));
            }
        }
        (!unended.is_empty() || !unanswered.is_empty()).then_some(acts)
    }

    pub fn act(&mut self, act: Act) {
        if let Some(process) = &self.process {
            self.users.act(act, process, &mut self.fate);
        }
    }

    /// Makes a call that must succeed, once there is a coordinator.
    pub fn ask<T: Send + 'static, F>(&mut self, call: impl FnOnce(Api) -> F) -> T
    where
        F: Future<Output = Result<Response<T>, Status>> + Send + 'static,
    {
        self.wait("the coordinator starts", |it| it.process.as_ref().is_some_and(Process::is_up));
        let call = self.process.as_ref().unwrap().call(call).unwrap();
        self.wait("the call is answered", |_| call.is_finished());
        call.now_or_never().unwrap().unwrap().unwrap().into_inner()
    }

    pub fn wait(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        let end = self.fate.now() + PATIENCE_MS;
        while !holds(self) {
            assert!(self.fate.now() < end, "it waits for ever until {what}");
            self.step();
        }
    }

    pub fn pass(&mut self, ms: u64) {
        let end = self.fate.now() + ms;
        self.wait("time passes", |it| it.fate.now() >= end);
    }

    /// What it was writing may or may not be stored.
    pub fn crash(&mut self, down_ms: u64) {
        self.fate.note(format_args!("the coordinator crashes for {down_ms} ms"));
        if let Some(mut process) = self.process.take().filter(|_| self.fate.one_in(2)) {
            process.do_blocking_work();
        }
        self.down_until = self.fate.now() + down_ms;
    }

    /// A user whose experiment is held up may well cancel it.
    fn trouble_node(&mut self, at: usize) {
        let id = self.nodes[at].experiment();
        let wish = self.users.wishes.iter().position(|it| id.is_some() && it.id.as_deref() == id);
        self.nodes[at].suffer(&mut self.fate);
        if let Some(wish) = wish.filter(|_| self.fate.one_in(6)) {
            self.act(Act::Cancel(wish));
        }
    }

    fn suffer(&mut self) {
        let fate = &mut self.fate;
        if fate.now() < self.spared_until {
            return;
        }
        let most = if fate.is_harsh && fate.one_in(8) { 15_000 } else { 1000 };
        let length = fate.below(most);
        if fate.one_in(3) {
            fate.note(format_args!("the coordinator's disk stalls for {} ms", length.min(2000)));
            self.stalled_until = fate.now() + length.min(2000);
            self.spared_until = if fate.is_harsh { 0 } else { self.stalled_until + 2000 };
        } else {
            // Writes pile up, so that the crash finds some under way.
            self.stalled_until = fate.within(150);
            self.wait("the disk works", |it| it.fate.now() + 30 >= it.stalled_until);
            self.crash(length);
        }
    }

    fn step(&mut self) {
        let Self { fate, process, .. } = self;
        let ms = 1 + fate.below(30);
        fate.time.advance(ms);
        self.nodes.iter_mut().for_each(|node| node.step(process.as_ref(), fate));
        if fate.now() >= self.down_until {
            let process = process.get_or_insert_with(|| Process::start(self.home.path(), fate));
            process.step(fate.now() < self.stalled_until);
        }
        self.users.listen(fate);
    }
}
