//! The actor of a node: it holds the agent's session, and notices when the agent is gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use smial_grpc::session_response::Message as Order;
use smial_grpc::{Assignment, Fetch, Node, Registration, Route, Standing, Survey, session_request};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::experiment::ToExperiment;
use super::{Shared, ToScheduler};
use crate::access::removed;
use crate::clock::{alarm, millis, spoken};
use crate::lifecycle::Event;

/// Silence is counted in ticks, not read from a clock, so that a coordinator which was itself
/// suspended does not find all its nodes overdue on waking.
const TICKS_TO_TIMEOUT: u32 = 10;

pub struct NodeActor {
    pub shared: Arc<Shared>,
    pub name: String,
    pub scheduler: ActorRef<ToScheduler>,
}

pub struct Session {
    pub id: u64,
    /// Dropping it ends the session.
    pub outbox: mpsc::Sender<Order>,
}

pub enum ToNode {
    /// Replies with the runs that the node has but no actor of this coordinator runs.
    Register(Box<Registration>, Session, RpcReplyPort<Result<Vec<String>, Status>>),
    Heard {
        session: u64,
        message: Box<session_request::Message>,
        place: OwnedSemaphorePermit,
    },
    Closed {
        session: u64,
    },
    Tick,
    /// The node has been removed.
    Expel,
    /// From now on the node's news of this run go to this actor.
    Serve {
        run: String,
        experiment: ActorRef<ToExperiment>,
    },
    Assign(Arc<Assignment>),
    Release(String),
    DeleteRecords(String),
    Fetch(Fetch),
    /// Gets no reply if the node leaves first.
    Survey(Survey, RpcReplyPort<Vec<Route>>),
}

#[derive(Default)]
pub struct Link {
    session: Option<Session>,
    /// Tells a restarted or second agent from the one that has the session.
    certificate: bytes::Bytes,
    silent_ticks: u32,
    next_tick: Option<AbortOnDropHandle<()>>,
    serving: BTreeMap<String, ActorRef<ToExperiment>>,
    /// The ticket of the survey in progress, and who waits for it.
    surveyor: Option<(u64, RpcReplyPort<Vec<Route>>)>,
}

impl Actor for NodeActor {
    type Msg = ToNode;
    type State = Link;
    type Arguments = ();

    async fn pre_start(
        &self,
        myself: ActorRef<ToNode>,
        (): (),
    ) -> Result<Link, ActorProcessingErr> {
        let mut link = Link::default();
        self.schedule_tick(&mut link, myself);
        Ok(link)
    }

    async fn handle(
        &self,
        myself: ActorRef<ToNode>,
        message: ToNode,
        link: &mut Link,
    ) -> Result<(), ActorProcessingErr> {
        let current = link.session.as_ref().map(|session| session.id);
        match message {
            ToNode::Register(registration, session, reply) => {
                let _ = reply.send(self.register(link, *registration, session));
            }
            ToNode::Heard { session, message, place } if current == Some(session) => {
                self.hear(link, *message, place);
            }
            ToNode::Closed { session } if current == Some(session) => self.disconnect(link),
            ToNode::Heard { .. } | ToNode::Closed { .. } => {}
            ToNode::Expel => self.lose(link, "was removed"),
            ToNode::Tick => {
                self.tick(link);
                self.schedule_tick(link, myself);
            }
            ToNode::Serve { run, experiment } => drop(link.serving.insert(run, experiment)),
            ToNode::Assign(it) => self.send(link, Order::Assignment(Arc::unwrap_or_clone(it))),
            ToNode::Release(run) => {
                link.serving.remove(&run);
                self.send(link, Order::Release(run));
            }
            ToNode::DeleteRecords(run) => self.send(link, Order::DeleteRecords(run)),
            ToNode::Fetch(fetch) => self.send(link, Order::Fetch(fetch)),
            ToNode::Survey(survey, reply) => {
                link.surveyor = current.map(|_| (survey.ticket, reply));
                self.send(link, Order::Survey(survey));
            }
        }
        Ok(())
    }
}

impl NodeActor {
    fn register(
        &self,
        link: &mut Link,
        registration: Registration,
        session: Session,
    ) -> Result<Vec<String>, Status> {
        let Registration { node, address, certificate, mut runs, .. } = registration;
        // It may have passed the gate a moment before its removal.
        if self.shared.roster.standing(&node) == Some(Standing::Removed) {
            return Err(removed(&node));
        }
        let is_live = link.session.as_ref().is_some_and(|it| !it.outbox.is_closed());
        if is_live && certificate != link.certificate {
            let advice = "give each agent its own name";
            return Err(Status::already_exists(format!("node `{node}` is connected; {advice}")));
        }
        (link.session, link.silent_ticks) = (Some(session), 0);
        link.certificate = certificate.clone();
        for served in link.serving.keys() {
            let report = runs.extract_if(.., |report| report.run == *served).next();
            let (node, address) = (node.clone(), address.clone());
            link.tell(served, Event::Returned { node, address, report }, None);
        }
        self.shared.roster.update(&self.name, |seat| {
            seat.certificate = certificate;
            seat.node = Node {
                name: node,
                connected: true,
                roles: registration.roles,
                address,
                version: registration.version,
                shards: registration.shards,
                runs_processes: registration.runs_processes,
                containers_obstacle: registration.containers_obstacle.clone(),
                hardware: registration.hardware,
                heartbeat: None,
                slots: registration.slots.max(1),
                labels: registration.labels,
                ..std::mem::take(&mut seat.node)
            };
        });
        let _ = self.scheduler.cast(ToScheduler::NodesChanged);
        Ok(runs.into_iter().map(|report| report.run).collect())
    }

    fn hear(
        &self,
        link: &mut Link,
        message: session_request::Message,
        place: OwnedSemaphorePermit,
    ) {
        link.silent_ticks = 0;
        match message {
            session_request::Message::Heartbeat(heartbeat) => {
                self.shared.roster.update(&self.name, |it| it.node.heartbeat = Some(heartbeat));
            }
            session_request::Message::Report(report) => {
                let (run, node) = (report.run.clone(), self.name.clone());
                link.tell(&run, Event::Reported { node, report }, Some(place));
            }
            session_request::Message::Surveyed(report) => {
                if let Some((_, reply)) = link.surveyor.take_if(|(it, _)| *it == report.ticket) {
                    let _ = reply.send(report.routes);
                }
            }
            session_request::Message::Registration(_) => self.disconnect(link),
        }
    }

    fn schedule_tick(&self, link: &mut Link, myself: ActorRef<ToNode>) {
        let period = self.shared.node_timeout / TICKS_TO_TIMEOUT;
        link.next_tick = Some(alarm(period, move || drop(myself.cast(ToNode::Tick))));
    }

    fn tick(&self, link: &mut Link) {
        link.silent_ticks = link.silent_ticks.saturating_add(1);
        if link.silent_ticks > TICKS_TO_TIMEOUT {
            let how = if link.session.is_some() { "was silent" } else { "was disconnected" };
            let why = format!("{how} for {}", spoken(millis(self.shared.node_timeout)));
            self.lose(link, &why);
        }
    }

    fn lose(&self, link: &mut Link, why: &str) {
        self.disconnect(link);
        for run in link.serving.keys() {
            link.tell(run, Event::Lost { node: self.name.clone(), why: why.to_owned() }, None);
        }
    }

    /// What a node misses, it makes up for when it registers again.
    fn send(&self, link: &mut Link, order: Order) {
        if link.session.as_ref().is_some_and(|it| it.outbox.try_send(order).is_err()) {
            self.disconnect(link);
        }
    }

    fn disconnect(&self, link: &mut Link) {
        link.surveyor = None;
        if link.session.take().is_some() {
            self.shared.roster.update(&self.name, |seat| seat.node.connected = false);
            let _ = self.scheduler.cast(ToScheduler::NodesChanged);
        }
    }
}

impl Link {
    fn tell(&self, run: &str, event: Event, place: Option<OwnedSemaphorePermit>) {
        if let Some(experiment) = self.serving.get(run) {
            let _ = experiment.cast(ToExperiment { event, _place: place });
        }
    }
}
