//! Further attempts at experiments that the platform failed, and the nodes that keep causing them.

use std::collections::HashMap;

use smial_catalog::list;
use smial_grpc::{Attempt, Cause, Experiment, Party, State};

use super::{Shared, ToNode};
use crate::Id;
use crate::board::head_of;
use crate::clock::time_of_day;
use crate::limits::FAILURES_TO_SET_ASIDE;
use crate::plan::Plan;

impl Shared {
    /// Puts an experiment back in the queued state, if it is worth another attempt on other nodes.
    /// The scheduler queues it when its actor has stopped.
    pub(super) async fn retry(
        &self,
        (id, run): (Id, &str),
        (failed, plan): (&Experiment, &Plan),
        cause: &Cause,
    ) -> bool {
        let mut next = next_attempt(failed, cause);
        let number = next.failed_attempts.len();
        let is_due = cause.party() == Party::Platform
            && !cause.nodes.is_empty()
            && number < plan.attempts as usize
            && plan.needs().after(&next).could_fit(&self.roster.nodes());
        let Some(live) = self.board.get(id).filter(|_| is_due) else { return false };
        live.logging.send_replace(None);
        let stored = async {
            self.logs.set_aside(id, number).await?;
            self.db.requeue(id, next.clone()).await
        };
        if let Err(error) = stored.await {
            tracing::warn!("cannot try experiment {id} again: {error:#}");
            return false;
        }
        tracing::info!("experiment {id} is queued again: {}", cause.message);
        for node in &next.failed_attempts[number - 1].nodes {
            self.roster.tell(node, ToNode::Release(run.to_owned()));
            self.roster.tell(node, ToNode::DeleteRecords(run.to_owned()));
        }
        self.board.show(id, head_of(&mut next));
        true
    }
}

fn next_attempt(failed: &Experiment, cause: &Cause) -> Experiment {
    let mut next = Experiment { progress: None, ..failed.clone() };
    let details = next.details.get_or_insert_default();
    details.components.clear();
    next.failed_attempts.push(Attempt {
        nodes: details.nodes.drain(..).map(|placement| placement.node).collect(),
        cause: Some(cause.clone()),
        started_unix_ms: next.started_unix_ms.take().unwrap_or_default(),
        ended_unix_ms: time_of_day(),
    });
    next.set_state(State::Queued);
    next
}

/// The experiments that each node has failed since it last saw one through. A failure counts only
/// once its experiment has finished elsewhere, so a bad experiment cannot take nodes out of use.
#[derive(Default)]
pub struct Failures(pub HashMap<String, Vec<String>>);

impl Failures {
    /// Takes an experiment that has ended on `nodes`. Gives the nodes to set aside, and why.
    pub fn note<'a>(
        &mut self,
        ended: &Experiment,
        nodes: impl Iterator<Item = &'a str>,
    ) -> Vec<(String, String)> {
        let mut unfit = Vec::new();
        if ended.state() != State::Finished {
            return unfit;
        }
        nodes.for_each(|node| drop(self.0.remove(node)));
        for cause in ended.failed_attempts.iter().flat_map(|attempt| &attempt.cause) {
            for node in &cause.nodes {
                let ids = self.0.entry(node.clone()).or_default();
                ids.push(ended.id.clone());
                if ids.len() == FAILURES_TO_SET_ASIDE {
                    let which = list(ids.iter().map(String::as_str));
                    let why =
                        format!("experiments {which} failed on it, the last so: {}", cause.message);
                    unfit.push((node.clone(), why));
                    ids.clear();
                }
            }
        }
        unfit
    }
}
