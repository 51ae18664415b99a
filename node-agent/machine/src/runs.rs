//! The runs of a node, from the first assignment of each to its release.

use smial_grpc::Assignment;

use crate::Event;

/// From the coordinator.
#[derive(Debug)]
pub enum Order {
    Assign(Box<Assignment>),
    Release(String),
    DeleteRecords(String),
}

/// What to do about one run.
#[derive(Debug)]
pub enum Step {
    /// Give it a [`Machine`](crate::Machine), and call [`Runs::ended`] when that is gone.
    Begin,
    Tell(Event),
    /// Its machine is gone before its release.
    ReportCrash,
    ForgetReport,
    DeleteRecords,
}

/// Steps with the names of their runs.
type Steps = Vec<(String, Step)>;

#[derive(Default)]
pub struct Runs {
    node: String,
    /// Oldest first.
    held: Vec<Held>,
}

#[derive(Default)]
struct Held {
    run: String,
    slot: u32,
    is_released: bool,
    /// It stays until its release, so that it does not start again.
    has_crashed: bool,
    /// A released run is still being cleared from its slot.
    is_waiting: bool,
    /// Its records are to go once it has closed its shards.
    is_unwanted: bool,
}

impl Runs {
    pub fn new(node: String) -> Self {
        Self { node, held: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn obey(&mut self, order: Order) -> Steps {
        match order {
            Order::Assign(assignment) => self.assign(assignment),
            Order::Release(run) => vec![self.release(run)],
            Order::DeleteRecords(run) => match self.working(&run) {
                Some(held) => {
                    held.is_unwanted = true;
                    Vec::new()
                }
                None => vec![(run, Step::DeleteRecords)],
            },
        }
    }

    pub fn release_all(&mut self) -> Steps {
        let runs: Vec<_> = self.held.iter().map(|it| it.run.clone()).collect();
        runs.into_iter().map(|run| self.release(run)).collect()
    }

    /// The machine of a run is gone.
    pub fn ended(&mut self, run: &str) -> Steps {
        let Some(held) = self.working(run) else { return Vec::new() };
        held.has_crashed = !held.is_released;
        let (slot, first) =
            (held.slot, if held.has_crashed { Step::ReportCrash } else { Step::ForgetReport });
        let own = [first].into_iter().chain(held.is_unwanted.then_some(Step::DeleteRecords));
        let mut steps: Steps = own.map(|step| (run.to_owned(), step)).collect();
        self.held.retain(|it| it.run != run || it.has_crashed);
        if !self.is_clearing(slot) {
            for held in self.held.iter_mut().filter(|it| it.is_waiting && it.slot == slot) {
                held.is_waiting = false;
                steps.push((held.run.clone(), Step::Tell(Event::SlotCleared)));
            }
        }
        steps
    }

    /// The coordinator gives a slot away once it stops waiting for the node, as after a partition
    /// or a cancellation, so the last run may still be there.
    fn assign(&mut self, assignment: Box<Assignment>) -> Steps {
        let (run, mut steps) = (assignment.run.clone(), Vec::new());
        if self.held.iter().all(|it| it.run != run) {
            let member = assignment.members.iter().find(|it| it.node == self.node);
            let slot = member.map_or(0, |it| it.slot);
            let is_waiting = self.is_clearing(slot);
            self.held.push(Held { run: run.clone(), slot, is_waiting, ..Held::default() });
            steps.push(Step::Begin);
            steps.extend(is_waiting.then_some(Step::Tell(Event::SlotTaken)));
        }
        steps.extend(self.working(&run).map(|_| Step::Tell(Event::Assigned(assignment))));
        steps.into_iter().map(|step| (run.clone(), step)).collect()
    }

    fn release(&mut self, run: String) -> (String, Step) {
        if let Some(held) = self.working(&run) {
            held.is_released = true;
            return (run, Step::Tell(Event::Released));
        }
        self.held.retain(|it| it.run != run);
        (run, Step::ForgetReport)
    }

    fn working(&mut self, run: &str) -> Option<&mut Held> {
        self.held.iter_mut().find(|it| it.run == run && !it.has_crashed)
    }

    fn is_clearing(&self, slot: u32) -> bool {
        self.held.iter().any(|it| it.is_released && it.slot == slot)
    }
}
