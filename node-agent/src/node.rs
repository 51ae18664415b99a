//! The node's actor, which supervises one actor for each run.

use std::collections::HashMap;
use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use smial_grpc::{Phase, RunReport};
use smial_machine::{Order, Runs, Step};
use tokio_util::task::TaskTracker;

use crate::Services;
use crate::run::{self, Run, platform_fault};

pub enum Message {
    Order(Order),
    /// Releases every run, and stops once they have ended.
    Shutdown,
}

pub(crate) struct Node;

pub struct State {
    services: Arc<Services>,
    runs: Runs,
    actors: HashMap<String, ActorRef<run::Message>>,
    deletions: TaskTracker,
    shutting_down: bool,
}

impl Actor for Node {
    type Msg = Message;
    type State = State;
    type Arguments = Arc<Services>;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        services: Arc<Services>,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State {
            runs: Runs::new(services.config.name.clone()),
            services,
            actors: HashMap::new(),
            deletions: TaskTracker::new(),
            shutting_down: false,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let steps = match message {
            Message::Order(order) => state.runs.obey(order),
            Message::Shutdown => {
                state.shutting_down = true;
                state.runs.release_all()
            }
        };
        state.carry_out(steps, "", &myself).await
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let (ended, error) = match event {
            SupervisionEvent::ActorTerminated(actor, _, reason) => {
                (actor, reason.unwrap_or_default())
            }
            SupervisionEvent::ActorFailed(actor, error) => (actor, error.to_string()),
            _ => return Ok(()),
        };
        let found = state.actors.extract_if(|_, actor| actor.get_id() == ended.get_id()).next();
        let steps = found.map(|(run, _)| state.runs.ended(&run)).unwrap_or_default();
        state.carry_out(steps, &error, &myself).await
    }

    async fn post_stop(
        &self,
        _: ActorRef<Message>,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        state.deletions.close();
        state.deletions.wait().await;
        state.services.folder.unlock();
        Ok(())
    }
}

impl State {
    /// `error` is why an actor has just ended, if one has.
    async fn carry_out(
        &mut self,
        steps: Vec<(String, Step)>,
        error: &str,
        myself: &ActorRef<Message>,
    ) -> Result<(), ActorProcessingErr> {
        for (run, step) in steps {
            match step {
                Step::Begin => {
                    let arguments = (self.services.clone(), run.clone());
                    let spawned = Actor::spawn_linked(None, Run, arguments, myself.get_cell());
                    self.actors.insert(run, spawned.await?.0);
                }
                Step::Tell(event) => drop(self.actors[&run].cast(event.into())),
                Step::ReportCrash => self.report_crash(&run, error),
                Step::ForgetReport => self.services.reports.forget(&run),
                Step::DeleteRecords => self.delete_records(run),
            }
        }
        if self.shutting_down && self.runs.is_empty() {
            myself.stop(None);
        }
        Ok(())
    }

    /// Its components died with its actor.
    fn report_crash(&self, run: &str, error: &str) {
        tracing::error!(run, error, "the actor of a run crashed");
        let Services { reports, config, .. } = &*self.services;
        let mut report = reports.get(run).map(Arc::unwrap_or_clone).unwrap_or_default();
        let message = format!("the agent of node {} met an internal error: {error}", config.name);
        report.fault.get_or_insert(platform_fault(message));
        reports.publish(RunReport { run: run.into(), done: Phase::Stopping.into(), ..report });
    }

    fn delete_records(&self, run: String) {
        let data = self.services.data.clone();
        self.deletions.spawn(async move {
            if let Err(fault) = data.delete(&run).await {
                tracing::warn!(run, "cannot delete the records of a run: {}", fault.message);
            }
        });
    }
}
