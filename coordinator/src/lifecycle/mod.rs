//! The life of one run: events and a time go in, effects come out.

mod checkpoint;
mod components;
mod conducting;
mod deadlines;
mod phases;
mod preparing;
mod progress;
mod reports;
mod requests;
mod tailoring;
#[cfg(test)]
mod tests;

pub use checkpoint::Checkpoint;
use smial_grpc::{Assignment, Cause, Component, Member, Party, Phase, Progress, RunReport, State};
use smial_link::Side;

use self::progress::Pace;
pub use self::reports::Reports;
use crate::clock::UnixMs;
use crate::limits::{CANCELLING_MS, RESUMING_MS};
use crate::plan::Plan;

#[derive(Clone, Debug)]
pub enum Event {
    /// A node has begun a new session, with the run or without it.
    Returned {
        node: String,
        address: String,
        report: Option<RunReport>,
    },
    Reported {
        node: String,
        report: RunReport,
    },
    /// A node has been silent or away for too long.
    Lost {
        node: String,
        why: String,
    },
    /// The coordinator itself cannot carry on with the run.
    Fault(String),
    Cancel,
    /// The deadline may have come.
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Store [`Run::checkpoint`], and only then send [`Run::assignment`] to every node.
    Assign,
    /// Send [`Run::assignment`] to this node again.
    Repeat(String),
    /// Store the result, and release the nodes. This is the last effect.
    End(Ending),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Finished,
    Failed(Cause),
    Cancelled,
}

impl Ending {
    pub fn platform_fault(message: impl Into<String>) -> Self {
        Self::Failed(cause(Party::Platform, message))
    }
}

pub struct Run {
    plan: Plan,
    stored: Checkpoint,
    /// Not stored: nodes repeat them after a restart.
    reports: Reports,
    lost: Vec<String>,
    /// A cancellation, however late, leaves the nodes little time to hand over a result.
    is_hurried: bool,
    pace: Pace,
    /// The checkpoint has changed during the present event.
    changed: bool,
    ended: bool,
}

impl Run {
    /// A run that is about to prepare. The caller must carry out [`Effect::Assign`].
    pub fn start(plan: Plan, run: String, id: String, members: Vec<Member>, now: UnixMs) -> Self {
        let assignment = Assignment {
            run,
            experiment: id,
            members,
            keep_digests: plan.keep_digests,
            concurrency: plan.concurrency,
            silence_limit_ms: plan.silence_limit_ms,
            endpoint: plan.endpoint.clone(),
            roles: plan.roles(),
            images: plan.added_images(),
            data: plan.data.clone(),
            ..Assignment::default()
        };
        let timeout_at = now + plan.timeout_ms;
        let mut run = Self::new(plan, Checkpoint { assignment, timeout_at, ..Default::default() });
        run.enter(Phase::Preparing, now);
        run.revise();
        run
    }

    /// Has the nodes make their spans below this one.
    pub fn traced(mut self, traceparent: &str) -> Self {
        self.stored.assignment.traceparent = traceparent.to_owned();
        self
    }

    /// A run that an earlier coordinator left.
    pub fn resume(plan: Plan, stored: Checkpoint, now: UnixMs) -> Self {
        Self::new(plan, Checkpoint { spared_until: now + RESUMING_MS, ..stored })
    }

    fn new(plan: Plan, stored: Checkpoint) -> Self {
        let reports = Reports::new(&stored.assignment.members);
        Self {
            plan,
            stored,
            reports,
            lost: vec![],
            is_hurried: false,
            pace: Pace::default(),
            changed: false,
            ended: false,
        }
    }

    pub fn handle(&mut self, event: Event, now: UnixMs) -> Vec<Effect> {
        if self.ended {
            return Vec::new();
        }
        let mut effects = Vec::new();
        match event {
            Event::Returned { node, address, report } => {
                if self.welcome(&node, &address, report, now) {
                    effects.push(Effect::Repeat(node));
                }
            }
            Event::Reported { node, report } => self.take_report(&node, report, now),
            Event::Lost { node, why } => self.lose(&node, &why, now),
            Event::Fault(message) => self.fail(cause(Party::Platform, message), now),
            Event::Cancel => self.cancel(now),
            Event::Tick => {}
        }
        while let Some(phase) = self.next_phase() {
            self.enter(phase, now);
        }
        if self.phase() != Phase::Stopping && now >= self.deadline() {
            self.fail(self.overdue(now), now);
        }
        if self.revise() {
            effects = vec![Effect::Assign];
        }
        if self.phase() == Phase::Stopping && (self.has_stopped() || now >= self.deadline()) {
            self.ended = true;
            effects.push(Effect::End(self.ending()));
        }
        effects
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.stored
    }

    pub fn assignment(&self, now: UnixMs) -> Assignment {
        let time_left_ms = self.last_moment().saturating_sub(now).max(1);
        Assignment { time_left_ms, ..self.stored.assignment.clone() }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn reports(&self) -> &Reports {
        &self.reports
    }

    /// The public state. While stopping it is the one that the run had reached.
    pub fn state(&self) -> State {
        self.stored.state()
    }

    pub fn progress(&self) -> Option<Progress> {
        (self.state() >= State::Running)
            .then(|| self.pace.progress(&self.reports.traffic(), self.reports.system_usage()))
    }

    pub fn phase(&self) -> Phase {
        self.stored.assignment.phase()
    }

    /// Counts the changes of one event as one revision, and says whether there were any.
    fn revise(&mut self) -> bool {
        self.stored.assignment.revision += u64::from(self.changed);
        std::mem::take(&mut self.changed)
    }

    fn next_revision(&self) -> u64 {
        self.stored.assignment.revision + 1
    }

    /// Says whether the node still has a part in the run.
    fn welcome(
        &mut self,
        node: &str,
        address: &str,
        report: Option<RunReport>,
        now: UnixMs,
    ) -> bool {
        let members = &self.stored.assignment.members;
        let is_unmoved = members.iter().any(|it| it.node == node && it.address == address);
        let never_got_it = self.phase() == Phase::Preparing && self.reports.of(node).is_none();
        match report {
            Some(report) => self.take_report(node, report, now),
            None if never_got_it && is_unmoved => {}
            None => self.lose(node, "came back without the run: its agent was restarted", now),
        }
        !self.is_lost(node)
    }

    fn take_report(&mut self, node: &str, report: RunReport, now: UnixMs) {
        let is_ahead = report.revision > self.stored.assignment.revision;
        if is_ahead {
            // A crash of the coordinator's machine has undone steps that the nodes already took.
            self.stored.assignment.revision = report.revision;
            self.changed = true;
            self.fail(cause(Party::Platform, "the coordinator lost the run's latest state"), now);
        }
        let earlier_steps = self.steps_of(node);
        if !self.reports.accept(node, report) {
            return;
        }
        if self.steps_of(node) != earlier_steps {
            self.put_off_preparing(now);
        }
        self.pace.observe(&self.reports.traffic(), now);
        self.note_images(node);
        if let Some(fault) = self.fault_of(node).or_else(|| self.blamed_by(node)) {
            self.fail(self.locate(node, fault, now), now);
        }
        // A request may excuse an exit in the same report, and an exit may settle a request.
        self.answer_requests();
        if let Some(cause) = self.note_exits(node) {
            self.fail(seen_on([node], cause), now);
        }
        self.answer_requests();
    }

    fn fault_of(&self, node: &str) -> Option<Cause> {
        let report = self.reports.of(node)?;
        if self.phase() == Phase::Stopping {
            // Links break while nodes stop, which is nobody's fault.
            let is_earlier = report.revision < self.stored.phase_revision;
            return report.fault.clone().filter(|it| is_earlier && it.party() != Party::Platform);
        }
        let gave_up = || cause(Party::Platform, format!("node `{node}` stopped the run unasked"));
        report.fault.clone().or_else(|| (report.done() == Phase::Stopping).then(gave_up))
    }

    /// A node's fault is its own, unless it is that of a link to another member. Once the
    /// experiment's time is up it is no node's, as no other would have done better.
    fn locate(&self, reporter: &str, fault: Cause, now: UnixMs) -> Cause {
        let peer = fault.nodes.iter().find(|it| self.reports.is_member(it)).cloned();
        let node = Some(peer.as_deref().unwrap_or(reporter));
        seen_on(node.filter(|_| now < self.stored.timeout_at), fault)
    }

    fn lose(&mut self, node: &str, why: &str, now: UnixMs) {
        if self.is_lost(node) || !self.reports.is_member(node) {
            return;
        }
        self.lost.push(node.to_owned());
        if self.phase() != Phase::Stopping {
            self.fail(seen_on([node], cause(Party::Platform, format!("node `{node}` {why}"))), now);
        }
    }

    fn is_lost(&self, node: &str) -> bool {
        self.lost.iter().any(|lost| lost == node)
    }

    /// The first cause is kept, and none overrides a cancellation.
    fn fail(&mut self, cause: Cause, now: UnixMs) {
        if self.stored.cause.is_none() && !self.stored.cancelled {
            self.stored.cause = Some(cause);
            self.changed = true;
            if self.phase() != Phase::Stopping {
                self.enter(Phase::Stopping, now);
            }
        }
    }

    fn cancel(&mut self, now: UnixMs) {
        self.is_hurried = true;
        if self.phase() != Phase::Stopping {
            self.stored.cancelled = true;
            self.enter(Phase::Stopping, now);
        }
        if now + CANCELLING_MS < self.deadline() {
            self.stored.phase_deadline = self.stored.phase_deadline.min(now + CANCELLING_MS);
            self.stored.spared_until = 0;
            self.changed = true;
        }
    }

    fn has_stopped(&self) -> bool {
        self.reports.behind(Phase::Stopping).all(|node| self.is_lost(node))
    }

    fn ending(&self) -> Ending {
        if let Some(cause) = &self.stored.cause {
            // A node that is gone makes the others report broken links.
            return Ending::Failed(match self.lost.is_empty() {
                true => cause.clone(),
                false => seen_on(self.lost.iter().map(String::as_str), cause.clone()),
            });
        }
        if self.stored.cancelled {
            return Ending::Cancelled;
        }
        match self.reports.lacking_result() {
            Some(_) if self.is_hurried => Ending::Cancelled,
            Some(node) => {
                let message = format!("node `{node}` did not hand over its part of the result");
                Ending::Failed(seen_on([node], cause(Party::Platform, message)))
            }
            None => Ending::Finished,
        }
    }
}

fn cause(party: Party, message: impl Into<String>) -> Cause {
    Cause { party: party.into(), message: message.into(), ..Cause::default() }
}

/// A failure of the platform points to the nodes on which it showed.
fn seen_on<'a>(nodes: impl IntoIterator<Item = &'a str>, cause: Cause) -> Cause {
    let nodes = nodes.into_iter().filter(|_| cause.party() == Party::Platform);
    Cause { nodes: nodes.map(str::to_owned).collect(), ..cause }
}

/// A failure that is one component's, and so its side's.
fn blame(component: &Component, message: String) -> Cause {
    let party = if component.side() == Side::System { Party::System } else { Party::Benchmark };
    Cause { component: component.name.clone(), ..cause(party, message) }
}
