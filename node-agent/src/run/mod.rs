//! The actor of one run: it feeds the [`Machine`], carries out its effects and publishes its report.

mod disk;
mod figures;
mod preparing;
mod trace;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use smial_grpc::{Assignment, Cause, Phase, Preparation, Warning};
use smial_link::{Exit, Side, call};
use smial_machine::{Answer, Effect, Machine};
pub use smial_machine::{Event, Ticket, party, platform_fault};
use smial_router::{Fault, Router};
use smial_runtime::Site;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use self::figures::Figures;
use self::preparing::prepare;
use self::trace::Trace;
use crate::component::{self, Component, Identity, Setup};
use crate::data::Data;
use crate::limits::REPORT_PERIOD;
use crate::log::{Allowance, Log};
use crate::usage::Scratch;
use crate::{Services, strain};

pub enum Message {
    Event(Event),
    Call {
        ticket: Ticket,
        component: String,
        request: call::Request,
        reply: oneshot::Sender<Answer>,
    },
    HungUp(Ticket),
    Site(Arc<dyn Site>),
    /// Preparing has gone a step forward.
    Status(String),
    Data(Data),
    Router(Router),
    Scratch(Side, Scratch),
    Warnings(Vec<Warning>),
}

impl From<Event> for Message {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}

pub(crate) struct Run;

pub struct State {
    services: Arc<Services>,
    run: String,
    myself: ActorRef<Message>,
    machine: Machine,
    site: Option<Arc<dyn Site>>,
    router: Option<Router>,
    data: Data,
    components: HashMap<String, Child>,
    log_allowances: HashMap<Side, Allowance>,
    callers: HashMap<Ticket, oneshot::Sender<Answer>>,
    /// The work of the current phase, which the next one cuts short.
    phase_work: JoinSet<()>,
    strain_watch: JoinSet<()>,
    scratch_watch: JoinSet<()>,
    /// Tasks that may last as long as the run.
    tasks: JoinSet<()>,
    figures: Figures,
    usage_round: watch::Sender<u64>,
    preparation: Option<Preparation>,
    trace: Trace,
}

struct Child {
    actor: ActorRef<component::Message>,
    log: Arc<Log>,
}

impl Actor for Run {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Services>, String);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (services, run): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        myself.send_interval(REPORT_PERIOD, || Event::Tick.into());
        Ok(State {
            machine: Machine::new(services.config.name.clone()),
            services,
            run,
            myself,
            site: None,
            router: None,
            data: Data::default(),
            components: HashMap::new(),
            log_allowances: HashMap::new(),
            callers: HashMap::new(),
            phase_work: JoinSet::new(),
            strain_watch: JoinSet::new(),
            scratch_watch: JoinSet::new(),
            tasks: JoinSet::new(),
            figures: Figures::new(),
            usage_round: watch::Sender::new(0),
            preparation: None,
            trace: Trace::default(),
        })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let mut event = match message {
            Message::Event(event) => event,
            Message::Call { ticket, component, request, reply } => {
                state.callers.insert(ticket, reply);
                Event::Called { ticket, component, request }
            }
            Message::HungUp(ticket) => {
                state.callers.remove(&ticket);
                Event::HungUp(ticket)
            }
            Message::Site(site) => Event::Sited(state.site.insert(site).layout()),
            Message::Status(status) => {
                let steps = state.preparation.as_ref().map_or(0, |it| it.steps) + 1;
                state.preparation = Some(Preparation { status, steps });
                Event::Tick
            }
            Message::Data(data) => {
                state.take_data(data);
                Event::Tick
            }
            Message::Scratch(side, scratch) => state.take_scratch(side, scratch),
            Message::Router(router) => {
                state.router = Some(router.clone());
                state
                    .tasks
                    .spawn(state.telling(async move { Event::Fault(cause(router.fault().await)) }));
                Event::Tick
            }
            Message::Warnings(warnings) => {
                state.figures.strain_warnings = warnings;
                Event::Tick
            }
        };
        if let Event::Assigned(assignment) = &mut event {
            state.supply(assignment);
            state.trace.begin(&state.services.config.name, assignment);
        }
        if matches!(event, Event::Prepared) {
            state.preparation = None;
        }
        let is_news_to_site = matches!(event, Event::Assigned(_) | Event::Sited(_));
        state.machine.handle(event, Instant::now());
        if let Some(site) = state.site.as_ref().filter(|_| is_news_to_site)
            && let Err(error) = site.follow(state.machine.assignment())
        {
            state.machine.handle(Event::Fault(platform_fault(error.to_string())), Instant::now());
        }
        while let Some(effect) = state.machine.poll_effect() {
            state.carry_out(effect).await?;
        }
        state.publish();
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Message>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(failed, error) = event
            && let Some((name, child)) =
                state.components.iter().find(|(_, child)| child.actor.get_id() == failed.get_id())
        {
            child.log.abandon();
            state.lose(name, format!("the agent met an internal error: {error}"));
        }
        Ok(())
    }
}

impl State {
    async fn carry_out(&mut self, effect: Effect) -> Result<(), ActorProcessingErr> {
        match effect {
            Effect::Prepare(assignment) => {
                let preparing = prepare(self.services.clone(), assignment, self.myself.clone());
                let news = preparing.map(|it| it.map_or_else(Event::Fault, |()| Event::Prepared));
                self.phase_work.spawn(self.telling(news));
            }
            Effect::AbortWork => {
                self.phase_work.shutdown().await;
                // A release or a deadline must also end the pull of a component that is starting.
                if let Some(site) = &self.site {
                    let phase = Phase::Stopping.into();
                    let _ = site.follow(&Assignment { phase, ..self.machine.assignment().clone() });
                }
                // Whatever the work did get to say is ahead of this in the mailbox.
                self.myself.cast(Event::WorkAborted.into())?;
            }
            Effect::Start(component) => self.start(component).await?,
            Effect::Stop { component, grace } => {
                if let Some(child) = self.components.get(&component) {
                    let _ = child.actor.cast(component::Message::Stop(grace));
                }
            }
            Effect::CloseQueue(queue) => self.router()?.close_queue(&queue),
            Effect::Reply(ticket, answer) => {
                if let Some(caller) = self.callers.remove(&ticket) {
                    let _ = caller.send(answer);
                }
            }
            Effect::DeliverLogs { component, ticket } => {
                let wanted = |name: &&String| component.as_ref().is_none_or(|only| only == *name);
                let children = self.components.iter().filter(|(name, _)| wanted(name));
                let flushes = children
                    .map(|(_, child)| child.log.clone())
                    .map(|log| async move { log.flush().await });
                let flushed = futures::future::join_all(flushes);
                while self.tasks.try_join_next().is_some() {}
                self.tasks.spawn(self.telling(flushed.map(move |_| Event::LogsDelivered(ticket))));
            }
            Effect::WatchStrain => {
                let (node, myself) = (self.services.config.name.clone(), self.myself.clone());
                let warn = move |warnings| drop(myself.cast(Message::Warnings(warnings)));
                self.strain_watch.spawn(strain::watch(node, self.site()?, warn));
            }
            Effect::Drain => {
                let router = self.router()?;
                self.phase_work.spawn(self.telling(async move {
                    router.drain().await;
                    Event::Drained
                }));
            }
            Effect::Seal { first_planned_ns } => {
                self.phase_work.shutdown().await;
                self.strain_watch.abort_all();
                let router = self.router()?;
                self.phase_work.spawn(self.telling(async move {
                    match router.seal(first_planned_ns).await {
                        Ok(sealed) => Event::Sealed {
                            summary: Box::new(sealed.summary),
                            synced_ns: sealed.synced_ns,
                        },
                        Err(fault) => Event::Fault(cause(fault)),
                    }
                }));
            }
            Effect::Close => self.close(),
            Effect::End => self.myself.stop(None),
        }
        Ok(())
    }

    async fn start(
        &mut self,
        component: Box<smial_grpc::Component>,
    ) -> Result<(), ActorProcessingErr> {
        let name = component.name.clone();
        if !self.components.contains_key(&name) {
            let (site, router) = (self.site()?, self.router()?);
            let identity = Identity {
                name: name.clone(),
                side: component.side(),
                is_conducted: component.conducted,
                run: self.myself.clone(),
            };
            let folders = self.data.folders(component.side()).filter(|_| component.transcribed);
            let transcript = folders.map(|it| it.join(smial_link::transcript_name(&name)));
            let (services, identity) = (&self.services, Arc::new(identity));
            let allowance = self.log_allowances.entry(component.side());
            let allowance = allowance.or_insert(Allowance::new(services.config.log_limit_bytes));
            let setup = match Setup::new(
                services,
                &self.run,
                identity,
                site,
                router,
                transcript.as_deref(),
                allowance.clone(),
            ) {
                Ok(setup) => setup,
                Err(error) => {
                    self.lose(&name, format!("its socket and log cannot be made: {error}"));
                    return Ok(());
                }
            };
            let log = setup.log.clone();
            let (actor, _) =
                Actor::spawn_linked(None, Component, setup, self.myself.get_cell()).await?;
            self.components.insert(name.clone(), Child { actor, log });
        }
        if self.components[&name].actor.cast(component::Message::Start(component)).is_err() {
            self.lose(&name, "the agent has lost track of it".into());
        }
        Ok(())
    }

    fn take_data(&mut self, data: Data) {
        for side in [Side::Benchmark, Side::System] {
            let Some(folder) = data.files(side) else { continue };
            let (myself, rounds) = (self.myself.clone(), self.usage_round.subscribe());
            let tell = move |scratch| drop(myself.cast(Message::Scratch(side, scratch)));
            self.scratch_watch.spawn(Scratch::watch(folder.into(), rounds, tell));
        }
        self.data = data;
    }

    fn take_scratch(&mut self, side: Side, scratch: Scratch) -> Event {
        if side == Side::System {
            self.figures.scratch = scratch;
        }
        let place = self.site.as_deref().map(|site| (site, self.machine.assignment()));
        let excess = place.and_then(|it| disk::excess(&self.services.config, it, side, scratch));
        excess.map_or(Event::Tick, Event::Fault)
    }

    /// Components are assigned only once every node has its data.
    fn supply(&self, assignment: &mut Assignment) {
        let node = &self.services.config.name;
        for component in assignment.components.iter_mut().filter(|it| it.node == *node) {
            self.data.supply(component);
        }
        let round = assignment.usage_round;
        self.usage_round
            .send_if_modified(|known| std::mem::replace(known, round.max(*known)) < round);
    }

    /// Fails the run over a component that has no actor, and so does not run.
    fn lose(&self, component: &str, why: String) {
        let exit = Exit { stopped: true, ..Exit::default() };
        let _ =
            self.myself.cast(Event::Fault(platform_fault(format!("`{component}`: {why}"))).into());
        let _ = self.myself.cast(Event::Exited { component: component.into(), exit }.into());
    }

    fn close(&mut self) {
        self.measure();
        self.strain_watch.abort_all();
        self.scratch_watch.abort_all();
        let (site, router) = (self.site.take(), self.router.take());
        if let Some(site) = &site {
            self.figures.finish(&**site, self.components.keys());
        }
        let (data, myself) = (std::mem::take(&mut self.data), self.myself.clone());
        let (services, run) = (self.services.clone(), self.run.clone());
        self.tasks.spawn(self.telling(async move {
            if let Some(router) = router {
                router.close().await;
            }
            if let Some(site) = site {
                site.remove().await;
            }
            let clear = move || {
                let scratch = data.files(Side::System).map(|it| Scratch::measure(it, 0));
                let _ = myself.cast(Message::Scratch(Side::System, scratch.unwrap_or_default()));
                if let Err(error) = services.folder.remove_run(&run) {
                    tracing::warn!(run, %error, "cannot remove the folder of a run");
                }
                if let Err(error) = services.cache.trim() {
                    tracing::warn!(%error, "cannot bring the cache within its limit");
                }
            };
            let _ = tokio::task::spawn_blocking(clear).await;
            Event::Closed
        }));
    }

    fn site(&self) -> Result<Arc<dyn Site>, &'static str> {
        self.site.clone().ok_or("the run has no site")
    }

    fn router(&self) -> Result<Router, &'static str> {
        self.router.clone().ok_or("the run has no router")
    }

    /// `work`, with its outcome sent to this actor.
    fn telling<F>(&self, work: F) -> impl Future<Output = ()> + use<F>
    where
        F: Future<Output: Into<Message>>,
    {
        let myself = self.myself.clone();
        work.map(move |outcome| drop(myself.cast(outcome.into())))
    }

    fn measure(&mut self) {
        if let Some(site) = &self.site {
            self.figures.measure(&**site, self.router.as_ref(), self.components.keys());
        }
    }

    /// Every report carries fresh figures, so none shows a phase as done beside older traffic.
    fn publish(&mut self) {
        self.measure();
        let mut report = self.figures.add_to(self.machine.report());
        report.run.clone_from(&self.run);
        report.preparation = self.preparation.clone().or(report.preparation);
        self.trace.follow(&report);
        self.services.reports.publish(report);
    }
}

fn cause(fault: Fault) -> Cause {
    let (party, nodes) = (party(fault.side).into(), Vec::from_iter(fault.peer));
    Cause { party, nodes, ..platform_fault(fault.message) }
}
