//! How the scheduler holds back, reorders and cancels what is queued.

use std::time::Duration;

use anyhow::Result;
use smial_grpc::{Experiment, State};

use super::ToScheduler;
use super::scheduler::{Myself, Schedule, Scheduler};
use crate::clock::{UnixMs, alarm, time_of_day};
use crate::data::Holder;
use crate::db::Unended;
use crate::limits::LONGEST_ALARM;
use crate::queue::{Needs, Ticket, hold};
use crate::{Id, trace};

/// What is absent stays as it is.
#[derive(Clone, Copy)]
pub struct Change {
    pub paused: Option<bool>,
    pub priority: Option<i32>,
    /// 0 is at once.
    pub start: Option<UnixMs>,
}

impl Change {
    fn apply(self, head: &mut Experiment) {
        head.paused = self.paused.unwrap_or(head.paused);
        head.priority = self.priority.unwrap_or(head.priority);
        head.start_unix_ms = self.start.or(head.start_unix_ms).filter(|start| *start > 0);
    }
}

impl Scheduler {
    /// Lets an experiment on the board compete for nodes, now or when its time comes.
    pub(super) fn admit(&self, schedule: &mut Schedule, id: Id, head: &Experiment, needs: Needs) {
        let ticket = Ticket::of(id, head);
        let Some(reason) = hold(head, time_of_day()) else {
            return schedule.queue.push(ticket, needs);
        };
        self.shared.board.show_reason(id, &reason);
        if let Some(start) = head.start_unix_ms.filter(|_| !head.paused) {
            schedule.postponed.add(start, ticket, needs);
        }
    }

    /// Queues those whose time has come, and wakes the scheduler when time next changes anything.
    pub(super) fn keep_time(&self, myself: &Myself, schedule: &mut Schedule) {
        let now = time_of_day();
        while let Some((ticket, needs)) = schedule.postponed.pop_due(now) {
            schedule.queue.push(ticket, needs);
        }
        let ends = self.shared.roster.reservations().into_iter().map(|it| it.end_unix_ms);
        schedule.alarm = ends.chain(schedule.postponed.next_start()).min().map(|time| {
            let (wait, myself) = (Duration::from_millis(time.saturating_sub(now)), myself.clone());
            alarm(wait.min(LONGEST_ALARM), move || drop(myself.cast(ToScheduler::NodesChanged)))
        });
    }

    /// Gives those that were still queued.
    pub(super) async fn reschedule(
        &self,
        schedule: &mut Schedule,
        ids: Vec<Id>,
        change: Change,
    ) -> Result<Vec<Id>> {
        let revised = self.revise(schedule, ids, move |head| change.apply(head)).await?;
        let ids = revised.iter().map(|it| it.id).collect();
        for Unended { id, head, needs, dispatch, .. } in revised {
            if dispatch == self.shared.dispatch {
                self.admit(schedule, id, &head, needs.after(&head));
            }
        }
        Ok(ids)
    }

    /// Ends those that are queued, with one sync, and tells the others to stop.
    pub(super) async fn cancel_all(&self, schedule: &mut Schedule, ids: Vec<Id>) -> Result<()> {
        let now = time_of_day();
        let cancel = move |head: &mut Experiment| {
            head.set_state(State::Cancelled);
            (head.ended_unix_ms, head.waiting_reason) = (Some(now), String::new());
        };
        for Unended { id, head, .. } in self.revise(schedule, ids.clone(), cancel).await? {
            self.shared.files.release(&Holder::Experiment(id));
            trace::record_end(&head);
            self.shared.metrics.note_end(&head);
            self.shared.board.remove(id);
        }
        for id in ids {
            self.cancel(schedule, id).await?;
        }
        Ok(())
    }

    /// Changes those that have no actor, and takes them out of the queue.
    async fn revise(
        &self,
        schedule: &mut Schedule,
        mut ids: Vec<Id>,
        change: impl Fn(&mut Experiment) + Send + 'static,
    ) -> Result<Vec<Unended>> {
        let board = &self.shared.board;
        let is_queued = |id| board.head(id).is_some_and(|head| head.state() == State::Queued);
        ids.retain(|id| !schedule.running.contains_key(id) && is_queued(*id));
        let revised = self.shared.db.revise(ids, change).await?;
        for Unended { id, head, .. } in &revised {
            let before = board.head(*id).unwrap_or_default();
            schedule.queue.remove(Ticket::of(*id, &before));
            schedule.postponed.remove(*id);
            let reason =
                if head.state().has_ended() { <_>::default() } else { before.waiting_reason };
            board.show(*id, Experiment { waiting_reason: reason, ..head.clone() });
        }
        Ok(revised)
    }
}
