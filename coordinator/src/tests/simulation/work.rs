//! A node's share of one run: the real [`Machine`], whose effects each take a random time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use smial_grpc::{Component, Member, RunReport};
use smial_link::call::Request as Asked;
use smial_link::{Empty, Exit, Findings, StartComponents, Traffic};
use smial_machine::{Effect, Event, Machine, Ticket, platform_fault};

use super::{BEGINNING, Fate};
use crate::clock::UnixMs;
use crate::tests::model::{CLEAN, FIRST_PLANNED_NS, STOPPED, TASKS_PER_SHARD, exit, summary_of};

/// A system with this many beads crashes once it is ready.
pub const FATAL_BEADS: &str = "13";
/// The benchmark, the system and two generators.
pub const COMPONENTS: usize = 4;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// What a run has on a node's disk.
#[derive(Debug, PartialEq)]
pub struct Shard {
    pub run: String,
    pub is_sealed: bool,
}

/// The KPI `zeal` that a run reports, by which a result shows which run it came from.
pub fn zeal(run: &str) -> f64 {
    u64::from_str_radix(&run.replace('-', ""), 16).unwrap() as f64
}

struct Program {
    calls: VecDeque<Asked>,
    waits_for: Option<Ticket>,
    /// How it ends after its calls. Without it, it stays until it is stopped.
    exit: Option<Exit>,
    is_ending: bool,
}

impl Program {
    fn of(component: &Component, run: &str) -> Self {
        let (calls, exit) = match component.name.as_str() {
            "benchmark" => (benchmark(run), Some(CLEAN)),
            "system" => {
                let crashes = component.parameters_json.contains(FATAL_BEADS);
                (vec![Asked::Ready(Empty {})], crashes.then_some(exit(1)))
            }
            _ => (Vec::new(), Some(CLEAN)),
        };
        Self { calls: calls.into(), waits_for: None, exit, is_ending: false }
    }
}

fn benchmark(run: &str) -> Vec<Asked> {
    let generators = StartComponents { role: "generator".into(), replicas: 2, ..<_>::default() };
    vec![
        Asked::Ready(Empty {}),
        Asked::AwaitStart(Empty {}),
        Asked::StartComponents(generators),
        Asked::AwaitExit("benchmark-generator-1".into()),
        Asked::AwaitExit("benchmark-generator-2".into()),
        Asked::Seal(Empty {}),
        Asked::Report(Findings { kpis: [("zeal".into(), zeal(run))].into(), ..<_>::default() }),
    ]
}

pub struct Work {
    pub run: String,
    node: String,
    machine: Machine,
    agenda: Vec<(UnixMs, Event)>,
    programs: BTreeMap<String, Program>,
    traffic: Option<Traffic>,
    next_tick: UnixMs,
    /// From when it begins to prepare until it has closed.
    pub is_standing: bool,
    pub is_sealed: bool,
    pub has_ended: bool,
}

impl Work {
    pub fn new(node: &str, run: &str) -> Self {
        Self {
            run: run.into(),
            node: node.into(),
            machine: Machine::new(node.into()),
            agenda: Vec::new(),
            programs: BTreeMap::new(),
            traffic: None,
            next_tick: 0,
            is_standing: false,
            is_sealed: false,
            has_ended: false,
        }
    }

    pub fn experiment(&self) -> &str {
        &self.machine.assignment().experiment
    }

    pub fn member(&self) -> &Member {
        self.machine.assignment().members.iter().find(|it| it.node == self.node).unwrap()
    }

    pub fn report(&self) -> RunReport {
        RunReport { run: self.run.clone(), traffic: self.traffic, ..self.machine.report() }
    }

    /// The next thing that has happened by now. Logs are delivered only through a session.
    pub fn next_event(&mut self, now: UnixMs, is_in_touch: bool) -> Option<Event> {
        if self.has_ended {
            return None;
        }
        if now >= self.next_tick {
            self.next_tick = now + 250;
            return Some(Event::Tick);
        }
        let is_due = |(time, event): &(UnixMs, Event)| {
            *time <= now && (is_in_touch || !matches!(event, Event::LogsDelivered(_)))
        };
        Some(self.agenda.remove(self.agenda.iter().position(is_due)?).1)
    }

    pub fn handle(&mut self, event: Event, disk: &mut Vec<Shard>, fate: &mut Fate) {
        match &event {
            Event::Sealed { .. } => {
                self.is_sealed = true;
                disk.iter_mut().filter(|it| it.run == self.run).for_each(|it| it.is_sealed = true);
            }
            Event::Closed => self.is_standing = false,
            _ => {}
        }
        self.machine.handle(event, *ORIGIN + Duration::from_millis(fate.now() - BEGINNING));
        while let Some(effect) = self.machine.poll_effect() {
            if let Some(outcome) = self.carry_out(effect, disk, fate) {
                self.agenda.push((fate.shortly(), outcome));
            }
        }
    }

    /// Gives what comes of it, in a while.
    fn carry_out(
        &mut self,
        effect: Effect,
        disk: &mut Vec<Shard>,
        fate: &mut Fate,
    ) -> Option<Event> {
        match effect {
            Effect::Prepare(_) => Some(self.prepare(disk, fate)),
            Effect::Start(component) => {
                let program = Program::of(&component, &self.run);
                let earlier = self.programs.insert(component.name.clone(), program);
                assert!(earlier.is_none(), "{} is started twice", component.name);
                self.go_on(component.name)
            }
            Effect::Reply(ticket, answer) => {
                let (name, _) = self.programs.iter().find(|it| it.1.waits_for == Some(ticket))?;
                let name = answer.ok().map(|_| name.clone())?;
                self.go_on(name)
            }
            Effect::Stop { component, .. } => self.end(component, STOPPED),
            Effect::DeliverLogs { ticket, .. } => Some(Event::LogsDelivered(ticket)),
            Effect::Drain => Some(Event::Drained),
            Effect::Seal { .. } => {
                let summary = summary_of(self.member());
                Some(Event::Sealed { summary: summary.into(), synced_ns: 2 * FIRST_PLANNED_NS })
            }
            Effect::AbortWork => {
                let is_work = |it: &Event| {
                    matches!(it, Event::Prepared | Event::Drained | Event::Sealed { .. })
                };
                self.agenda.retain(|(_, event)| !is_work(event));
                Some(Event::WorkAborted)
            }
            Effect::Close => {
                let most = if fate.one_in(8) { 5000 } else { 50 };
                self.agenda.push((fate.within(most), Event::Closed));
                None
            }
            Effect::End => {
                self.has_ended = true;
                None
            }
            Effect::WatchStrain | Effect::CloseQueue(_) => None,
        }
    }

    fn prepare(&mut self, disk: &mut Vec<Shard>, fate: &mut Fate) -> Event {
        fate.note(format_args!("{} prepares experiment {}", self.node, self.experiment()));
        self.is_standing = true;
        let members = &self.machine.assignment().members;
        let tasks = TASKS_PER_SHARD * members.iter().map(|it| u64::from(it.shards)).sum::<u64>();
        self.traffic = (members[0].node == self.node).then(|| Traffic {
            tasks_sent: tasks,
            tasks_resolved: tasks,
            first_planned_ns: Some(FIRST_PLANNED_NS),
            ..Traffic::default()
        });
        if disk.iter().any(|it| it.run == self.run) {
            return Event::Fault(platform_fault("the shard exists".into()));
        }
        if self.member().shards > 0 {
            disk.push(Shard { run: self.run.clone(), is_sealed: false });
        }
        Event::Prepared
    }

    fn go_on(&mut self, component: String) -> Option<Event> {
        let program = self.programs.get_mut(&component).filter(|it| !it.is_ending)?;
        match (program.calls.pop_front(), program.exit) {
            (Some(request), _) => {
                let ticket = *program.waits_for.insert(Ticket::unique());
                Some(Event::Called { ticket, component, request })
            }
            (None, exit) => self.end(component, exit?),
        }
    }

    fn end(&mut self, component: String, exit: Exit) -> Option<Event> {
        let was_ending = std::mem::replace(&mut self.programs.get_mut(&component)?.is_ending, true);
        (!was_ending).then_some(Event::Exited { component, exit })
    }
}
