//! The root actor: it holds the queue, and supervises the nodes and the running experiments.

use std::collections::HashMap;
use std::sync::Arc;

use ractor::{
    Actor, ActorCell, ActorProcessingErr, ActorRef, RpcReplyPort, SpawnErr, SupervisionEvent,
};
use smial_grpc::{Placement, Standing, State};
use tokio_util::task::AbortOnDropHandle;

use super::experiment::{ExperimentActor, ToExperiment};
use super::node::NodeActor;
use super::retry::Failures;
use super::{Change, Shared, ToNode};
use crate::board::Live;
use crate::db::Unended;
use crate::lifecycle::{Ending, Event};
use crate::queue::{Needs, Postponed, Queue, Ticket};
use crate::roster::Seat;
use crate::{Dispatch, Id, LOCAL_NODE};

const ORPHANED: &str = "the `smial run` that held it was killed before the experiment ended";
const SERVE_ENDED: &str = "the `smial serve` that held its node ended before the experiment did";
const UNWATCHED: &str = "its coordinator has stopped, and may take it up when it starts again";
const NOT_OURS: &str = "it waits for a lasting coordinator: start `smial serve`";

pub struct Scheduler {
    pub shared: Arc<Shared>,
}

pub enum ToScheduler {
    /// There are calls in the intake.
    TakeIn,
    /// Replies once all that it stored before is on the board.
    Settle(RpcReplyPort<()>),
    /// Replies with those that were still queued.
    Reschedule(Vec<Id>, Change, RpcReplyPort<anyhow::Result<Vec<Id>>>),
    Cancel(Vec<Id>, RpcReplyPort<anyhow::Result<()>>),
    /// Fails a running experiment as the platform's fault.
    Fault(Id, String),
    /// Replies with the actor of the node with this name, which is made if need be.
    Node(String, RpcReplyPort<ActorRef<ToNode>>),
    NodesChanged,
    /// A node has joined, and so is no longer removed.
    Enrolled(String, RpcReplyPort<()>),
    SetStanding(String, Standing, RpcReplyPort<anyhow::Result<()>>),
    SetPaused(bool, RpcReplyPort<anyhow::Result<()>>),
}

#[derive(Default)]
pub struct Schedule {
    pub(super) queue: Queue,
    pub(super) postponed: Postponed,
    pub(super) alarm: Option<AbortOnDropHandle<()>>,
    is_paused: bool,
    failures: Failures,
    pub(super) running: HashMap<Id, Active>,
}

pub(super) struct Active {
    actor: ActorRef<ToExperiment>,
    claim: Claim,
    /// Outlasts the board's entry, and so tells how the actor left the experiment.
    live: Option<Arc<Live>>,
    /// A cancellation may reach the actor too late to prevent a further attempt.
    is_cancelled: bool,
}

struct Claim {
    needs: Needs,
    slots: Vec<(String, u32)>,
}

pub(super) type Myself = ActorRef<ToScheduler>;

impl Actor for Scheduler {
    type Msg = ToScheduler;
    type State = Schedule;
    type Arguments = ();

    async fn pre_start(&self, myself: Myself, (): ()) -> Result<Schedule, ActorProcessingErr> {
        let shared = &self.shared;
        let mut schedule = Schedule { is_paused: shared.db.is_paused().await?, ..<_>::default() };
        schedule.failures = Failures(shared.db.node_failures().await?);
        shared.roster.set_reservations(shared.db.reservations().await?);
        for node in shared.db.nodes().await? {
            self.node(&myself, &node.name).await?;
            self.show_standing(&node.name, node.standing, node.reason);
        }
        for Unended { id, head, dispatch, needs, slots } in shared.db.unended().await? {
            let needs = needs.after(&head);
            shared.board.add(id, head.clone());
            match (dispatch, shared.dispatch, slots.is_empty()) {
                (Dispatch::OneOff, ..) => self.abandon(id, Ending::platform_fault(ORPHANED)).await,
                (_, Dispatch::OneOff, true) => shared.board.show_reason(id, NOT_OURS),
                (_, Dispatch::OneOff, false) if slots.iter().any(|it| it.0 == LOCAL_NODE) => {
                    self.abandon(id, Ending::platform_fault(SERVE_ENDED)).await;
                }
                (_, Dispatch::OneOff, false) => shared.board.show_reason(id, UNWATCHED),
                (_, Dispatch::Lasting, true) => self.admit(&mut schedule, id, &head, needs),
                (_, Dispatch::Lasting, false) => {
                    for (node, _) in &slots {
                        self.node(&myself, node).await?;
                    }
                    self.start(&myself, &mut schedule, id, Claim { needs, slots }, Vec::new())
                        .await;
                }
            }
        }
        self.dispatch(&myself, &mut schedule).await;
        Ok(schedule)
    }

    async fn handle(
        &self,
        myself: Myself,
        message: ToScheduler,
        schedule: &mut Schedule,
    ) -> Result<(), ActorProcessingErr> {
        let shared = &self.shared;
        match message {
            ToScheduler::TakeIn => self.take_in(&myself, schedule).await,
            ToScheduler::Settle(reply) => drop(reply.send(())),
            ToScheduler::Reschedule(ids, change, reply) => {
                let changed = self.reschedule(schedule, ids, change).await;
                self.dispatch(&myself, schedule).await;
                let _ = reply.send(changed);
            }
            ToScheduler::Cancel(ids, reply) => {
                let stored = self.cancel_all(schedule, ids).await;
                self.dispatch(&myself, schedule).await;
                let _ = reply.send(stored);
            }
            ToScheduler::Fault(id, message) => drop(schedule.tell(id, Event::Fault(message))),
            ToScheduler::Node(name, reply) => drop(reply.send(self.node(&myself, &name).await?)),
            ToScheduler::NodesChanged => self.dispatch(&myself, schedule).await,
            ToScheduler::Enrolled(name, reply) => {
                self.node(&myself, &name).await?;
                if shared.roster.standing(&name) == Some(Standing::Removed) {
                    self.show_standing(&name, Standing::Active, String::new());
                }
                let _ = reply.send(());
            }
            ToScheduler::SetStanding(name, standing, reply) => {
                let stored = self.set_standing(&name, standing, String::new()).await;
                self.dispatch(&myself, schedule).await;
                let _ = reply.send(stored);
            }
            ToScheduler::SetPaused(paused, reply) => {
                let stored = shared.db.set_paused(paused).await;
                let stored = stored.inspect(|()| schedule.is_paused = paused);
                self.dispatch(&myself, schedule).await;
                let _ = reply.send(stored);
            }
        }
        Ok(())
    }

    /// A child that fails takes only its own experiment with it.
    async fn handle_supervisor_evt(
        &self,
        myself: Myself,
        event: SupervisionEvent,
        schedule: &mut Schedule,
    ) -> Result<(), ActorProcessingErr> {
        match event {
            SupervisionEvent::ActorTerminated(child, ..) => {
                if let Some((id, active)) = self.retire(schedule, &child) {
                    self.follow_up(schedule, id, active).await;
                }
            }
            SupervisionEvent::ActorFailed(child, error) => {
                tracing::error!("an actor of the coordinator failed: {error}");
                let fault = format!("the coordinator had an internal error: {error}");
                if let Some((id, _)) = self.retire(schedule, &child) {
                    self.abandon(id, Ending::platform_fault(fault)).await;
                } else if let Some(node) = self.shared.roster.remove(child.get_id()) {
                    for id in node.experiments.values().filter_map(|id| id.parse().ok()) {
                        schedule.tell(id, Event::Fault(fault.clone()));
                    }
                }
            }
            _ => return Ok(()),
        }
        self.dispatch(&myself, schedule).await;
        Ok(())
    }
}

impl Scheduler {
    /// Starts all that can start, and tells the rest why they wait.
    pub(super) async fn dispatch(&self, myself: &Myself, schedule: &mut Schedule) {
        let Shared { roster, board, .. } = &*self.shared;
        self.keep_time(myself, schedule);
        while !schedule.is_paused
            && let Some((id, needs, placements)) = schedule.queue.pop(&roster.nodes())
        {
            board.show_reason(id, "it is about to start");
            let slots = placements.iter().map(|it| (it.node.clone(), it.slot)).collect();
            self.start(myself, schedule, id, Claim { needs, slots }, placements).await;
        }
        schedule.queue.explain(&roster.nodes(), schedule.is_paused, |id, reason| {
            board.show_reason(id, reason)
        });
    }

    async fn start(
        &self,
        myself: &Myself,
        schedule: &mut Schedule,
        id: Id,
        claim: Claim,
        placements: Vec<Placement>,
    ) {
        let live = self.shared.board.get(id);
        let actor = ExperimentActor { shared: self.shared.clone(), id };
        match Actor::spawn_linked(None, actor, placements, myself.get_cell()).await {
            Ok((actor, _)) => {
                for (node, slot) in &claim.slots {
                    let take =
                        |seat: &mut Seat| drop(seat.node.experiments.insert(*slot, id.to_string()));
                    self.shared.roster.update(node, take);
                }
                schedule.running.insert(id, Active { actor, claim, live, is_cancelled: false });
            }
            Err(error) => {
                let fault = format!("the coordinator cannot start the run: {error}");
                self.abandon(id, Ending::platform_fault(fault)).await;
            }
        }
    }

    /// Frees the nodes of the experiment whose actor was `child`.
    fn retire(&self, schedule: &mut Schedule, child: &ActorCell) -> Option<(Id, Active)> {
        let is_child = |_: &Id, active: &mut Active| active.actor.get_id() == child.get_id();
        let (id, active) = schedule.running.extract_if(is_child).next()?;
        for (node, slot) in &active.claim.slots {
            self.shared.roster.update(node, |seat| drop(seat.node.experiments.remove(slot)));
        }
        Some((id, active))
    }

    /// Queues an experiment's next attempt, or sets aside the nodes that its end has shown up.
    async fn follow_up(&self, schedule: &mut Schedule, id: Id, active: Active) {
        let Active { claim: Claim { needs, slots }, live, is_cancelled, .. } = active;
        let head = live.map(|live| live.head.borrow().clone()).unwrap_or_default();
        match (head.state(), is_cancelled) {
            (State::Queued, true) => self.abandon(id, Ending::Cancelled).await,
            (State::Queued, false) => {
                schedule.queue.push(Ticket::of(id, &head), needs.after(&head));
            }
            _ => {}
        }
        let known = schedule.failures.0.clone();
        for (node, why) in schedule.failures.note(&head, slots.iter().map(|it| it.0.as_str())) {
            if self.shared.roster.standing(&node) == Some(Standing::Active) {
                tracing::warn!("node `{node}` is set aside: {why}");
                if let Err(error) = self.set_standing(&node, Standing::SetAside, why).await {
                    tracing::error!("cannot set node `{node}` aside: {error:#}");
                }
            }
        }
        if schedule.failures.0 != known
            && let Err(error) = self.shared.db.set_node_failures(schedule.failures.0.clone()).await
        {
            tracing::warn!("cannot store the nodes' failures: {error:#}");
        }
    }

    async fn set_standing(
        &self,
        node: &str,
        standing: Standing,
        why: String,
    ) -> anyhow::Result<()> {
        self.shared.db.set_standing(node.to_owned(), standing, why.clone()).await?;
        self.show_standing(node, standing, why);
        if standing == Standing::Removed {
            self.shared.roster.tell(node, ToNode::Expel);
        }
        Ok(())
    }

    fn show_standing(&self, node: &str, standing: Standing, why: String) {
        self.shared.roster.update(node, |seat| {
            seat.node.set_standing(standing);
            seat.node.standing_reason = why;
        });
    }

    pub(super) async fn cancel(&self, schedule: &mut Schedule, id: Id) -> anyhow::Result<()> {
        schedule.running.entry(id).and_modify(|active| active.is_cancelled = true);
        let unended = self.shared.board.head(id).filter(|head| !head.state().has_ended());
        match unended {
            Some(head) if !schedule.tell(id, Event::Cancel) => {
                self.shared.abandon(id, Ending::Cancelled).await?;
                schedule.queue.remove(Ticket::of(id, &head));
            }
            _ => {}
        }
        Ok(())
    }

    async fn abandon(&self, id: Id, ending: Ending) {
        if let Err(error) = self.shared.abandon(id, ending).await {
            tracing::error!("cannot end experiment {id}: {error:#}");
        }
    }

    async fn node(&self, myself: &Myself, name: &str) -> Result<ActorRef<ToNode>, SpawnErr> {
        if let Some(actor) = self.shared.roster.actor(name) {
            return Ok(actor);
        }
        let node =
            NodeActor { shared: self.shared.clone(), name: name.into(), scheduler: myself.clone() };
        let (actor, _) = Actor::spawn_linked(None, node, (), myself.get_cell()).await?;
        self.shared.roster.add(name.to_owned(), actor.clone());
        Ok(actor)
    }
}

impl Schedule {
    /// Says whether the experiment has an actor.
    fn tell(&self, id: Id, event: Event) -> bool {
        self.running.get(&id).map(|active| drop(active.actor.cast(event.into()))).is_some()
    }
}
