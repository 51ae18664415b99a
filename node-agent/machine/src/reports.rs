//! The newest report of each run, kept until the run is released.

use std::collections::BTreeMap;
use std::sync::Arc;

use smial_grpc::RunReport;
use tokio::sync::watch;

type ByRun = BTreeMap<String, Arc<RunReport>>;

#[derive(Default)]
pub struct Reports(watch::Sender<ByRun>);

impl Reports {
    /// Replaces the run's report, if this one differs.
    pub fn publish(&self, report: RunReport) {
        self.0.send_if_modified(|reports| {
            let changed = reports.get(&report.run).is_none_or(|old| **old != report);
            if changed {
                reports.insert(report.run.clone(), Arc::new(report));
            }
            changed
        });
    }

    pub fn get(&self, run: &str) -> Option<Arc<RunReport>> {
        self.0.borrow().get(run).cloned()
    }

    pub fn forget(&self, run: &str) {
        self.0.send_modify(|reports| drop(reports.remove(run)));
    }

    /// Follows the reports, starting with all that there are.
    pub fn follow(&self) -> Follower {
        Follower { newest: self.0.subscribe(), seen: ByRun::new() }
    }
}

/// A reader of reports. One that is slow skips to the newest, so nothing piles up.
pub struct Follower {
    newest: watch::Receiver<ByRun>,
    seen: ByRun,
}

impl Follower {
    /// The reports that have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<RunReport> {
        let newest = self.newest.borrow_and_update().clone();
        let seen = std::mem::replace(&mut self.seen, newest);
        let changed = self.seen.values().filter(|report| {
            seen.get(&report.run).is_none_or(|earlier| !Arc::ptr_eq(earlier, report))
        });
        changed.map(|report| RunReport::clone(report)).collect()
    }

    /// Waits until there may be something to take; `None` once the agent is gone.
    pub async fn changed(&mut self) -> Option<()> {
        self.newest.changed().await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(run: &str, revision: u64) -> RunReport {
        RunReport { run: run.into(), revision, ..RunReport::default() }
    }

    #[test]
    fn a_follower_gets_each_runs_newest_report_once() {
        let reports = Reports::default();
        reports.publish(report("a", 1));
        let mut follower = reports.follow();
        reports.publish(report("a", 2));
        reports.publish(report("b", 1));
        assert_eq!(follower.take_changed(), [report("a", 2), report("b", 1)]);
        reports.publish(report("a", 2));
        reports.publish(report("b", 2));
        assert_eq!(follower.take_changed(), [report("b", 2)]);
        reports.forget("b");
        assert_eq!(follower.take_changed(), []);
        assert_eq!(reports.follow().take_changed(), [report("a", 2)]);
    }
}
