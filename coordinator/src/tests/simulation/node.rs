//! A node: its disk, its agent's real [`Runs`] and [`Reports`], and what can go wrong with them.

use std::collections::BTreeMap;

use smial_grpc::session_request::Message as Said;
use smial_grpc::session_response::Message as Heard;
use smial_grpc::{Heartbeat, NodeRole, Registration};
use smial_machine::{Event, Follower, Order, Reports, Runs, Step, platform_fault};

use super::Fate;
use super::process::Process;
use super::session::Session;
use super::work::{Shard, Work};
use crate::clock::UnixMs;
use crate::tests::bench::registration;

/// An agent gives up a connection whose pings go unanswered for this long.
const PATIENCE_MS: u64 = 12_000;

pub struct Node {
    pub registration: Registration,
    pub disk: Vec<Shard>,
    /// When it first prepared each experiment.
    pub prepared: BTreeMap<String, UnixMs>,
    agent: Agent,
    /// Connections that the agent has left, of which no word has reached the coordinator.
    half_open: Vec<Session>,
    partition: std::ops::Range<UnixMs>,
    down_until: UnixMs,
    /// Harmless troubles would otherwise add up to a harmful one.
    spared_until: UnixMs,
}

/// All that a crash takes away. Components die with their agent.
#[derive(Default)]
struct Agent {
    runs: Runs,
    reports: Reports,
    works: Vec<Work>,
    session: Option<(Session, Follower)>,
    next_attempt: UnixMs,
    next_beat: UnixMs,
}

impl Node {
    pub fn new(name: &str, roles: &[NodeRole], slots: u32) -> Self {
        let roles = roles.iter().map(|&role| role.into()).collect();
        Self {
            registration: Registration { roles, slots, ..registration(name) },
            disk: Vec::new(),
            prepared: BTreeMap::new(),
            agent: Agent { runs: Runs::new(name.into()), ..Agent::default() },
            half_open: Vec::new(),
            partition: 0..0,
            down_until: 0,
            spared_until: 0,
        }
    }

    pub fn name(&self) -> &str {
        &self.registration.node
    }

    pub fn is_idle(&self) -> bool {
        let Agent { runs, reports, works, .. } = &self.agent;
        runs.is_empty() && works.is_empty() && reports.follow().take_changed().is_empty()
    }

    pub fn is_well(&self, now: UnixMs) -> bool {
        now >= self.down_until.max(self.partition.end)
    }

    pub fn step(&mut self, process: Option<&Process>, fate: &mut Fate) {
        let now = fate.now();
        if now < self.down_until {
            return;
        }
        let is_cut_off = self.partition.contains(&now);
        if !is_cut_off {
            self.talk(process, fate);
        } else if now >= self.partition.start + PATIENCE_MS {
            self.leave_session(true, fate);
        }
        let is_in_touch = !is_cut_off && self.agent.session.is_some();
        for at in 0..self.agent.works.len() {
            while let Some(event) = self.agent.works[at].next_event(now, is_in_touch) {
                self.tell(at, event, fate);
            }
        }
        while let Some(at) = self.agent.works.iter().position(|it| it.has_ended) {
            let steps = self.agent.runs.ended(&self.agent.works.remove(at).run);
            self.carry_out(steps, fate);
        }
    }

    /// The one that it has had longest.
    pub fn experiment(&self) -> Option<&str> {
        self.agent.works.first().map(Work::experiment)
    }

    /// Says whether the agent is somewhere between a run's seal and its release.
    pub fn holds_a_result(&self) -> bool {
        self.agent.works.iter().any(|work| work.is_sealed)
    }

    pub fn suffer(&mut self, fate: &mut Fate) {
        let (name, now) = (self.name().to_owned(), fate.now());
        if now < self.spared_until {
            return;
        }
        match fate.below(if fate.is_harsh { 6 } else { 2 }) {
            0 => {
                fate.note(format_args!("{name} loses its connection"));
                self.leave_session(fate.one_in(2), fate);
            }
            kind @ (1 | 2) => {
                let length = fate.below(if kind == 1 { 3000 } else { 20_000 });
                fate.note(format_args!("{name} is cut off for {length} ms"));
                self.partition = now..now + length;
            }
            3 | 4 => {
                let most = if fate.one_in(4) { 15_000 } else { 100 };
                self.down_until = fate.within(most);
                fate.note(format_args!("{name} crashes for {} ms", self.down_until - now));
                self.leave_session(fate.one_in(4), fate);
                self.agent = Agent { runs: Runs::new(name), ..Agent::default() };
                self.registration.certificate = now.to_be_bytes().to_vec().into();
            }
            _ => {
                fate.note(format_args!("{name} has a fault"));
                if !self.agent.works.is_empty() {
                    self.tell(0, Event::Fault(platform_fault("the disk is bad".into())), fate);
                }
            }
        }
        if !fate.is_harsh {
            self.spared_until = now.max(self.partition.end) + 5000;
        }
    }

    fn leave_session(&mut self, is_silent: bool, fate: &mut Fate) {
        if let Some((session, _)) = self.agent.session.take() {
            self.half_open.extend(is_silent.then_some(session));
            self.agent.next_attempt = fate.within(200);
        }
    }

    fn talk(&mut self, process: Option<&Process>, fate: &mut Fate) {
        let Some((session, follower)) = &mut self.agent.session else {
            return self.connect(process, fate);
        };
        let mut news: Vec<_> = follower.take_changed().into_iter().map(Said::Report).collect();
        if fate.now() >= self.agent.next_beat {
            self.agent.next_beat = fate.now() + 1000;
            news.push(Said::Heartbeat(Heartbeat::default()));
        }
        session.say(news, fate);
        let heard = session.exchange(fate);
        if session.is_over() {
            self.leave_session(false, fate);
        }
        for message in heard {
            let steps = self.agent.runs.obey(match message {
                Heard::Assignment(assignment) => Order::Assign(assignment.into()),
                Heard::Release(run) => Order::Release(run),
                Heard::DeleteRecords(run) => Order::DeleteRecords(run),
                other => panic!("nobody asked for {other:?}"),
            });
            self.carry_out(steps, fate);
        }
    }

    fn connect(&mut self, process: Option<&Process>, fate: &mut Fate) {
        let Some(process) = process.filter(|_| fate.now() >= self.agent.next_attempt) else {
            return;
        };
        let mut follower = self.agent.reports.follow();
        let registration = Registration {
            runs: follower.take_changed(),
            stored_runs: self.disk.iter().map(|it| it.run.clone()).collect(),
            ..self.registration.clone()
        };
        self.agent.session = Session::open(process, registration, fate).map(|it| (it, follower));
    }

    fn carry_out(&mut self, steps: Vec<(String, Step)>, fate: &mut Fate) {
        for (run, step) in steps {
            let at = self.agent.works.iter().position(|it| it.run == run);
            match step {
                Step::Begin => self.agent.works.push(Work::new(&self.registration.node, &run)),
                Step::Tell(event) => self.tell(at.unwrap(), event, fate),
                Step::ForgetReport => self.agent.reports.forget(&run),
                Step::DeleteRecords => {
                    assert_eq!(at, None, "records are deleted while their run may write them");
                    self.disk.retain(|it| it.run != run);
                }
                Step::ReportCrash => panic!("run {run} has ended before its release"),
            }
        }
    }

    fn tell(&mut self, at: usize, event: Event, fate: &mut Fate) {
        let Agent { works, reports, .. } = &mut self.agent;
        works[at].handle(event, &mut self.disk, fate);
        reports.publish(works[at].report());
        let mut slots = vec![None; self.registration.slots as usize];
        for work in works.iter().filter(|it| it.is_standing) {
            let (node, experiment) = (&self.registration.node, work.experiment());
            let rival = slots[work.member().slot as usize].replace(experiment);
            assert_eq!(rival, None, "experiment {experiment} shares its slot of {node}");
            self.prepared.entry(experiment.into()).or_insert(fate.now());
        }
    }
}
