//! The actor of a running experiment: it feeds a [`Run`] and carries out its effects.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use smial_grpc::{Experiment, Phase, Placement};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

use super::{Shared, ToNode};
use crate::board::{Logging, head_of};
use crate::clock::{self, time_of_day};
use crate::db::Stored;
use crate::lifecycle::{Effect, Ending, Event, Run};
use crate::{Id, results, trace};

pub struct ExperimentActor {
    pub shared: Arc<Shared>,
    pub id: Id,
}

pub struct ToExperiment {
    pub event: Event,
    /// An event from a node holds its place in that node's inbox until it is handled.
    pub _place: Option<OwnedSemaphorePermit>,
}

impl From<Event> for ToExperiment {
    fn from(event: Event) -> Self {
        Self { event, _place: None }
    }
}

pub struct Running {
    run: Run,
    experiment: Experiment,
    is_new: bool,
    phases: trace::Phases,
    alarm: Option<AbortOnDropHandle<()>>,
}

impl Actor for ExperimentActor {
    type Msg = ToExperiment;
    type State = Running;
    /// The nodes of a new run. One that has a checkpoint goes on where it was.
    type Arguments = Vec<Placement>;

    async fn pre_start(
        &self,
        myself: ActorRef<ToExperiment>,
        placements: Vec<Placement>,
    ) -> Result<Running, ActorProcessingErr> {
        let Self { shared, id } = self;
        let Stored { mut experiment, plan, checkpoint, .. } =
            shared.db.get(*id).await?.context("the experiment is not stored")?;
        let (now, is_new) = (shared.clock.now(), checkpoint.is_none());
        let run = match checkpoint {
            Some(checkpoint) => Run::resume(plan, checkpoint, now),
            None => {
                let members = placements.iter().map(|it| shared.roster.member(it)).collect();
                experiment.details.get_or_insert_default().nodes = placements;
                experiment.started_unix_ms = Some(time_of_day());
                // The random part keeps it apart from the runs of any other data folder.
                let name = format!("{id}-{:08x}", rand::random::<u32>());
                Run::start(plan, name, id.to_string(), members, now)
                    .traced(trace::traceparent(&experiment))
            }
        };
        let name = &run.checkpoint().assignment.run;
        self.take_logs(&run);
        self.tell_nodes(&run, || ToNode::Serve { run: name.clone(), experiment: myself.clone() });
        let phases = trace::Phases::from(run.checkpoint());
        Ok(Running { run, experiment, is_new, phases, alarm: None })
    }

    async fn post_start(
        &self,
        myself: ActorRef<ToExperiment>,
        running: &mut Running,
    ) -> Result<(), ActorProcessingErr> {
        let effects = Vec::from_iter(running.is_new.then_some(Effect::Assign));
        self.carry_out(&myself, running, effects).await;
        Ok(())
    }

    async fn handle(
        &self,
        myself: ActorRef<ToExperiment>,
        ToExperiment { event, _place }: ToExperiment,
        running: &mut Running,
    ) -> Result<(), ActorProcessingErr> {
        let effects = running.run.handle(event, self.shared.clock.now());
        self.carry_out(&myself, running, effects).await;
        Ok(())
    }
}

impl ExperimentActor {
    async fn carry_out(
        &self,
        myself: &ActorRef<ToExperiment>,
        Running { run, experiment, phases, alarm, .. }: &mut Running,
        effects: Vec<Effect>,
    ) {
        let Self { shared, id } = self;
        let mut effects = VecDeque::from(effects);
        experiment.set_state(run.state());
        experiment.progress = run.progress();
        experiment.waiting_reason = run.preparing_status();
        while let Some(effect) = effects.pop_front() {
            phases.follow(run.checkpoint());
            match effect {
                Effect::Assign => effects.extend(self.assign(run, experiment).await),
                Effect::Repeat(node) => {
                    let assignment = Arc::new(run.assignment(shared.clock.now()));
                    shared.roster.tell(&node, ToNode::Assign(assignment));
                }
                Effect::End(ending) => {
                    phases.end(run.checkpoint(), shared.clock.now());
                    let name = run.checkpoint().assignment.run.clone();
                    if let Ending::Failed(cause) = &ending
                        && shared.retry((*id, &name), (experiment, run.plan()), cause).await
                    {
                        return myself.stop(None);
                    }
                    experiment.details.get_or_insert_default().components = run.placed_components();
                    results::fill(
                        experiment,
                        run.plan(),
                        run.reports(),
                        ending == Ending::Finished,
                    );
                    shared.end(*id, Some(name), std::mem::take(experiment), ending).await;
                    return myself.stop(None);
                }
            }
        }
        shared.board.show(*id, head_of(experiment));
        let wait = Duration::from_millis(run.deadline().saturating_sub(shared.clock.now()));
        let myself = myself.clone();
        *alarm = Some(clock::alarm(wait, move || drop(myself.cast(Event::Tick.into()))));
    }

    /// Gives the further effects of a failure to store.
    async fn assign(&self, run: &mut Run, experiment: &mut Experiment) -> Vec<Effect> {
        let Self { shared, id } = self;
        experiment.details.get_or_insert_default().components = run.placed_components();
        // Stopping is safe whatever is stored.
        if let Err(error) = shared.db.save(*id, experiment.clone(), run.checkpoint()).await
            && run.phase() != Phase::Stopping
        {
            let fault = format!("the coordinator cannot store the run's state: {error:#}");
            return run.handle(Event::Fault(fault), shared.clock.now());
        }
        let assignment = Arc::new(run.assignment(shared.clock.now()));
        self.take_logs(run);
        self.tell_nodes(run, || ToNode::Assign(assignment.clone()));
        Vec::new()
    }

    fn take_logs(&self, run: &Run) {
        if let Some(live) = self.shared.board.get(self.id) {
            live.logging.send_replace(Some(Logging::of(&run.checkpoint().assignment)));
        }
    }

    fn tell_nodes(&self, run: &Run, message: impl Fn() -> ToNode) {
        for member in &run.checkpoint().assignment.members {
            self.shared.roster.tell(&member.node, message());
        }
    }
}
