//! A node's share of a run, as a plain state machine: it brings what runs into line with the
//! newest assignment, and says what has been done.

mod calls;
mod findings;
mod roles;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use smial_grpc::{
    Assignment, Cause, Component, ComponentReport, Party, Phase, Preparation, RunReport,
};
use smial_link::{Exit, Queue, Side, Summary, call, reply};
use smial_runtime::Layout;

use self::calls::Calls;
use crate::limits::{CAUSE_BYTES, DEADLINE_GRACE, STOP_GRACE};

/// Pairs something asked with its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

impl Ticket {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A call's result, or why it is refused.
pub type Answer = Result<reply::Result, String>;

#[derive(Debug)]
pub enum Event {
    Assigned(Box<Assignment>),
    /// The coordinator wants to hear no more of the run.
    Released,
    /// An earlier run has yet to leave this one's slot. Nothing is prepared until `SlotCleared`.
    SlotTaken,
    SlotCleared,
    /// Time has passed.
    Tick,
    /// The site is known, and with it where components will be.
    Sited(Layout),
    Prepared,
    Drained,
    Sealed {
        summary: Box<Summary>,
        synced_ns: u64,
    },
    WorkAborted,
    Closed,
    Called {
        ticket: Ticket,
        component: String,
        request: call::Request,
    },
    HungUp(Ticket),
    /// A conducted component runs, unless there is an obstacle.
    Begun {
        component: String,
        obstacle: Option<String>,
    },
    /// The probe of this start has succeeded.
    Probed {
        component: String,
        start: u32,
    },
    Exited {
        component: String,
        exit: Exit,
    },
    Fault(Cause),
    LogsDelivered(Ticket),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Leads to `Prepared` or a fault.
    Prepare(Box<Assignment>),
    /// Leads to `Exited`, sooner or later.
    Start(Box<Component>),
    Stop {
        component: String,
        grace: Duration,
    },
    CloseQueue(Queue),
    Reply(Ticket, Answer),
    /// Deliver what one component, or every one, has written so far. Leads to `LogsDelivered`.
    DeliverLogs {
        component: Option<String>,
        ticket: Ticket,
    },
    /// Watch the machine from now until sealing.
    WatchStrain,
    /// Leads to `Drained`.
    Drain,
    /// Ends any draining. Leads to `Sealed` or a fault.
    Seal {
        first_planned_ns: u64,
    },
    /// Give up preparing, draining or sealing. Leads to `WorkAborted`.
    AbortWork,
    /// Take down what was prepared. Leads to `Closed`.
    Close,
    /// Nothing is left of the run.
    End,
}

/// The newest start of a component on this node.
#[derive(Default)]
struct Slot {
    start: u32,
    running: bool,
    told_to_stop: bool,
    ready: bool,
    started: bool,
    obstacle: String,
    exit: Option<Exit>,
}

/// News that waits for the logs that explain it. It leaves in the order in which it came, so that a
/// consequence is never taken for the cause.
struct Held {
    ticket: Ticket,
    logs_delivered: bool,
    news: News,
}

enum News {
    Exit { component: String, start: u32, exit: Exit },
    Fault(Cause),
}

/// How far stopping has come. Components die before the data path closes, so that their logs do not
/// end in complaints about it.
#[derive(Clone, Copy, PartialEq)]
enum Teardown {
    Aborting,
    Killing,
    Closing,
    Closed,
}

#[derive(Default)]
pub struct Machine {
    node: String,
    assignment: Assignment,
    layout: Layout,
    deadline: Option<Instant>,
    done: Phase,
    /// The work of the phase after `done` is under way.
    working: bool,
    teardown: Option<Teardown>,
    released: bool,
    awaits_slot: bool,
    slots: BTreeMap<String, Slot>,
    closed_queues: HashSet<Queue>,
    calls: Calls,
    held: VecDeque<Held>,
    tickets: u64,
    faulted: bool,
    fault: Option<Cause>,
    sealed: Option<(Box<Summary>, u64)>,
    effects: VecDeque<Effect>,
}

impl Machine {
    pub fn new(node: String) -> Self {
        Self { node, ..Self::default() }
    }

    pub fn handle(&mut self, event: Event, now: Instant) {
        match event {
            Event::Assigned(assignment) => self.assign(*assignment, now),
            Event::Released => {
                self.released = true;
                self.stop();
            }
            Event::SlotTaken => self.awaits_slot = true,
            Event::SlotCleared => self.awaits_slot = false,
            Event::Tick => self.check_deadline(now),
            Event::Sited(layout) => self.layout = layout,
            Event::Prepared => self.finish_work(Phase::Preparing),
            Event::Drained => self.finish_work(Phase::Draining),
            Event::Sealed { summary, synced_ns } => {
                self.sealed = Some((summary, synced_ns));
                self.finish_work(Phase::Sealing);
            }
            Event::WorkAborted => self.teardown = Some(Teardown::Killing),
            Event::Closed => self.teardown = Some(Teardown::Closed),
            Event::Called { ticket, component, request } => self.call(ticket, &component, request),
            Event::HungUp(ticket) => self.calls.hang_up(ticket),
            Event::Begun { component, obstacle } => {
                self.slots.entry(component).and_modify(|slot| {
                    (slot.started, slot.obstacle) =
                        (obstacle.is_none(), obstacle.unwrap_or_default());
                });
            }
            Event::Probed { component, start } => {
                self.slots.entry(component).and_modify(|slot| slot.ready |= slot.start == start);
            }
            Event::Exited { component, exit } => self.exited(component, exit),
            // Another node's time ends a moment before this one's, and so breaks the links.
            Event::Fault(cause) if !cause.nodes.is_empty() => {
                self.check_deadline(now + DEADLINE_GRACE);
                self.fail(cause);
            }
            Event::Fault(cause) => self.fail(cause),
            Event::LogsDelivered(ticket) => self.logs_delivered(ticket),
        }
        if self.teardown.is_some() {
            self.tear_down();
        } else {
            self.advance();
        }
    }

    /// The newest.
    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// The report, but for the run's name and what is measured.
    pub fn report(&self) -> RunReport {
        let component = |(name, slot): (&String, &Slot)| ComponentReport {
            name: name.clone(),
            start: slot.start,
            ready: slot.ready,
            exit: slot.exit,
            started: slot.started,
            obstacle: slot.obstacle.clone(),
        };
        let status = "waiting until the last run is cleared away";
        RunReport {
            preparation: self.awaits_slot.then(|| Preparation { status: status.into(), steps: 0 }),
            done: self.done.into(),
            revision: self.assignment.revision,
            components: self.slots.iter().map(component).collect(),
            fault: self.fault.clone(),
            summary: self.sealed.as_ref().map(|(summary, _)| Summary::clone(summary)),
            synced_ns: self.sealed.as_ref().map_or(0, |&(_, synced_ns)| synced_ns),
            ..self.calls.report()
        }
    }

    fn assign(&mut self, assignment: Assignment, now: Instant) {
        if assignment.revision < self.assignment.revision {
            return;
        }
        let is_first = self.assignment.phase() == Phase::Unspecified;
        let time_left = Duration::from_millis(assignment.time_left_ms);
        self.deadline = now.checked_add(time_left + DEADLINE_GRACE);
        self.assignment = assignment;
        if self.assignment.phase() == Phase::Stopping {
            self.stop();
        } else if is_first && self.assignment.phase() > Phase::Initialising {
            // Starting the components now would measure something else under the same name.
            self.fail(platform_fault(format!("node {} restarted during the run", self.node)));
            self.stop();
        }
    }

    fn check_deadline(&mut self, now: Instant) {
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            let phase = self.assignment.phase().name();
            self.fail(platform_fault(format!(
                "the time for {phase} ran out on node {}, with no word from the coordinator",
                self.node
            )));
            self.stop();
        }
    }

    fn finish_work(&mut self, phase: Phase) {
        if self.working && next(self.done) == phase {
            (self.done, self.working) = (phase, false);
        }
    }

    /// Enters each phase up to the assigned one, as far as that needs no waiting.
    fn advance(&mut self) {
        let target = self.assignment.phase();
        while self.done < target && !self.awaits_slot {
            let phase = next(self.done);
            let work = match phase {
                Phase::Preparing => Some(Effect::Prepare(Box::new(self.assignment.clone()))),
                Phase::Draining if target == Phase::Draining => Some(Effect::Drain),
                Phase::Sealing => {
                    Some(Effect::Seal { first_planned_ns: self.assignment.first_planned_ns })
                }
                _ => None,
            };
            if let Some(work) = work {
                if !std::mem::replace(&mut self.working, true) {
                    self.effects.push_back(work);
                }
                break;
            }
            if phase == Phase::Running {
                self.effects.push_back(Effect::WatchStrain);
            }
            (self.done, self.working) = (phase, false);
        }
        if self.done >= Phase::Initialising {
            self.close_queues();
            self.reconcile_components();
            self.answer_waiting_calls();
        }
    }

    fn close_queues(&mut self) {
        for queue in &self.assignment.closed_queues {
            if self.closed_queues.insert(queue.clone()) {
                self.effects.push_back(Effect::CloseQueue(queue.clone()));
            }
        }
    }

    fn reconcile_components(&mut self) {
        for wanted in self.assignment.components.iter().filter(|it| it.node == self.node) {
            let slot = self.slots.entry(wanted.name.clone()).or_default();
            let is_outdated = wanted.start > slot.start;
            if slot.running {
                if (wanted.stop || is_outdated) && !std::mem::replace(&mut slot.told_to_stop, true)
                {
                    let component = wanted.name.clone();
                    self.effects.push_back(Effect::Stop { component, grace: STOP_GRACE });
                }
            } else if is_outdated {
                *slot = Slot { start: wanted.start, running: !wanted.stop, ..Slot::default() };
                if wanted.stop {
                    slot.exit = Some(Exit { stopped: true, ..Exit::default() });
                } else {
                    self.effects.push_back(Effect::Start(Box::new(wanted.clone())));
                }
            }
        }
    }

    fn exited(&mut self, component: String, exit: Exit) {
        if let Some(slot) = self.slots.get_mut(&component).filter(|slot| slot.running) {
            slot.running = false;
            let start = slot.start;
            self.hold(Some(component.clone()), News::Exit { component, start, exit });
        }
    }

    /// Keeps the first fault. What goes wrong once the run is stopping is of its own making.
    fn fail(&mut self, mut cause: Cause) {
        if self.teardown.is_none() && !std::mem::replace(&mut self.faulted, true) {
            cause.message.truncate(cause.message.floor_char_boundary(CAUSE_BYTES));
            let component = Some(cause.component.clone()).filter(|name| !name.is_empty());
            self.hold(component, News::Fault(cause));
        }
    }

    fn hold(&mut self, component: Option<String>, news: News) {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        self.held.push_back(Held { ticket, logs_delivered: false, news });
        self.effects.push_back(Effect::DeliverLogs { component, ticket });
    }

    fn logs_delivered(&mut self, ticket: Ticket) {
        for held in &mut self.held {
            held.logs_delivered |= held.ticket == ticket;
        }
        while let Some(held) = self.held.pop_front_if(|held| held.logs_delivered) {
            match held.news {
                News::Fault(cause) => self.fault = Some(cause),
                News::Exit { component, start, exit } => {
                    if let Some(slot) =
                        self.slots.get_mut(&component).filter(|it| it.start == start)
                    {
                        slot.exit = Some(exit);
                    }
                }
            }
        }
    }

    fn stop(&mut self) {
        if self.teardown.is_some() {
            return;
        }
        for (name, _) in self.slots.iter().filter(|(_, slot)| slot.running) {
            self.effects.push_back(Effect::Stop { component: name.clone(), grace: Duration::ZERO });
        }
        self.effects.push_back(Effect::AbortWork);
        (self.teardown, self.working) = (Some(Teardown::Aborting), false);
    }

    fn tear_down(&mut self) {
        match self.teardown {
            Some(Teardown::Killing) if !self.slots.values().any(|slot| slot.running) => {
                self.teardown = Some(Teardown::Closing);
                self.effects.push_back(Effect::Close);
            }
            Some(Teardown::Closed) if self.released => self.effects.push_back(Effect::End),
            Some(Teardown::Closed) if self.held.is_empty() => self.done = Phase::Stopping,
            _ => {}
        }
    }
}

fn next(phase: Phase) -> Phase {
    Phase::try_from(i32::from(phase) + 1).unwrap_or(Phase::Stopping)
}

/// Who answers for a side; for none, the platform.
pub fn party(side: Option<Side>) -> Party {
    match side {
        Some(Side::Benchmark) => Party::Benchmark,
        Some(Side::System) => Party::System,
        Some(Side::Unspecified) | None => Party::Platform,
    }
}

pub fn platform_fault(message: String) -> Cause {
    Cause { party: Party::Platform.into(), message, ..Cause::default() }
}
