//! The experiments that have not ended, as watchers see them. What changes too often to be stored,
//! such as progress, is only here.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use smial_grpc::{Assignment, Experiment};
use smial_link::Side;
use tokio::sync::{OnceCell, watch};

use crate::Id;
use crate::logs::Usage;

#[derive(Default)]
pub struct Board {
    entries: Mutex<HashMap<Id, Arc<Live>>>,
}

pub struct Live {
    /// The experiment without its details.
    pub head: watch::Sender<Experiment>,
    /// The run whose logs are being taken. It is marked as changed whenever one of them grows.
    pub logging: watch::Sender<Option<Logging>>,
    /// Taken from the disk when the first piece of a log comes.
    pub log_usage: OnceCell<Usage>,
}

pub struct Logging {
    run: String,
    /// The node of each component, which alone may write its log, and its side.
    writers: HashMap<String, (String, Side)>,
}

impl Logging {
    pub fn of(assignment: &Assignment) -> Self {
        let components = assignment.components.iter();
        let writers = components.map(|it| (it.name.clone(), (it.node.clone(), it.side())));
        Self { run: assignment.run.clone(), writers: writers.collect() }
    }

    pub fn writer(&self, run: &str, component: &str) -> Option<(String, Side)> {
        self.writers.get(component).filter(|_| self.run == run).cloned()
    }
}

impl Board {
    pub fn add(&self, id: Id, head: Experiment) {
        let (head, logging) = (watch::Sender::new(head), watch::Sender::new(None));
        let live = Live { head, logging, log_usage: OnceCell::new() };
        self.entries.lock().insert(id, Arc::new(live));
    }

    pub fn get(&self, id: Id) -> Option<Arc<Live>> {
        self.entries.lock().get(&id).cloned()
    }

    pub fn head(&self, id: Id) -> Option<Experiment> {
        self.get(id).map(|live| live.head.borrow().clone())
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Experiment)) {
        self.entries.lock().values().for_each(|live| visit(&live.head.borrow()));
    }

    pub fn count(&self) -> usize {
        self.entries.lock().len()
    }

    /// How many of them count towards a user's quota.
    pub fn count_of(&self, user: &str) -> u64 {
        let is_charged = |head: &Experiment| {
            head.owner == user && head.disclosure.as_ref().is_some_and(|it| it.charge != 0)
        };
        self.entries.lock().values().filter(|live| is_charged(&live.head.borrow())).count() as u64
    }

    pub fn show(&self, id: Id, head: Experiment) {
        if let Some(live) = self.get(id) {
            live.head.send_if_modified(|shown| std::mem::replace(shown, head) != *shown);
        }
    }

    pub fn show_reason(&self, id: Id, reason: &str) {
        if let Some(live) = self.get(id) {
            live.head.send_modify(|head| reason.clone_into(&mut head.waiting_reason));
        }
    }

    /// Call this only once the database has the experiment's end.
    pub fn remove(&self, id: Id) {
        self.entries.lock().remove(&id);
    }
}

/// A copy of all but the details.
pub fn head_of(experiment: &mut Experiment) -> Experiment {
    let details = experiment.details.take();
    let head = experiment.clone();
    experiment.details = details;
    head
}
