//! Stands in for HOBBIT's default evaluation storage. Its messages wait in the broker's queues
//! until its thread has room, so a slow disk holds up neither commands nor time stamps.

mod clerk;
mod ledger;
mod pairs;
mod wall_clock;

use std::collections::BTreeMap;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread;

use smial_amqp::{BasicProperties, Broker, Message};
use smial_sdk::Benchmark;

use self::clerk::{Clerk, Job};
pub use self::ledger::SharedLedger;
use crate::gate::Gate;
use crate::gateway::{Event, Post};
use crate::limits::PARCEL_BYTES;
use crate::wire::{self, Entry};

/// With any tag. Each benchmark has one of them compiled in.
const IMAGES: [&str; 2] = [
    "hobbitproject/defaultevaluationstorage",
    "git.project-hobbit.eu:4567/defaulthobbituser/defaultevaluationstorage",
];

pub fn is_default_storage(image: &str) -> bool {
    let image = image.strip_prefix("docker.io/").unwrap_or(image);
    let mut suffixes = IMAGES.iter().filter_map(|name| image.strip_prefix(name));
    suffixes.any(|suffix| suffix.is_empty() || suffix.starts_with([':', '@']))
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueNames {
    pub expected: String,
    pub responses: String,
    pub requests: String,
}

/// What a storage's variables say.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub queues: QueueNames,
    pub acknowledges: bool,
    pub takes_system_timestamps: bool,
}

impl Settings {
    pub fn new(variables: &BTreeMap<String, String>, session: &str) -> Self {
        let flag = |name| variables.get(name).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let queue = |name, default| {
            format!("{}.{session}", variables.get(name).map_or(default, String::as_str))
        };
        Self {
            queues: QueueNames {
                expected: queue("TASK_GEN_2_EVAL_STORAGE_QUEUE_NAME", wire::EXPECTED),
                responses: queue("SYSTEM_2_EVAL_STORAGE_QUEUE_NAME", wire::RESPONSES),
                requests: queue("EVAL_MODULE_2_EVAL_STORAGE_QUEUE_NAME", wire::ITERATOR_REQUESTS),
            },
            acknowledges: flag("ACKNOWLEDGEMENT_FLAG"),
            takes_system_timestamps: flag("HOBBIT_RECEIVE_TIMESTAMP_FOR_SYSTEM_RESULTS"),
        }
    }
}

pub struct Storage {
    queues: QueueNames,
    acknowledgements: Option<String>,
    parcels: SyncSender<Vec<Job>>,
    /// It found no room last time.
    parcel: Vec<Job>,
    /// It waits for the messages that came before it.
    request: Option<Message>,
    is_sealed: bool,
}

impl Storage {
    pub fn open(
        settings: Settings,
        session: &str,
        (broker, gate): (&mut Broker, &mut Gate),
        (benchmark, post): (Benchmark, Post),
    ) -> Self {
        let queues = settings.queues.clone();
        for queue in [&queues.expected, &queues.responses, &queues.requests] {
            broker.keep_queue(queue);
        }
        let acknowledgements =
            settings.acknowledges.then(|| format!("{}.{session}", wire::ACKNOWLEDGEMENTS));
        acknowledgements.iter().for_each(|exchange| broker.keep_exchange(exchange));
        let ledger = SharedLedger::default();
        gate.stamp_tasks(format!("{}.{session}", wire::TASKS), ledger.clone());
        let (parcels, inbox) = sync_channel(2);
        let opened_ns = smial_sdk::now_ns();
        thread::spawn(move || {
            let clerk = Clerk::new(benchmark, ledger, settings.takes_system_timestamps, opened_ns);
            post.send(Event::StorageEnded(clerk.and_then(|clerk| clerk.work(&inbox, &post))));
        });
        Self {
            queues,
            acknowledgements,
            parcels,
            parcel: Vec::new(),
            request: None,
            is_sealed: false,
        }
    }

    /// Hands over what the thread has room for, and says whether that was everything.
    pub fn feed(&mut self, broker: &mut Broker, gate: &mut Gate) -> bool {
        if self.parcel.is_empty() {
            self.pack(broker, gate);
        }
        if self.parcel.is_empty() {
            return true;
        }
        if let Err(TrySendError::Full(parcel)) =
            self.parcels.try_send(std::mem::take(&mut self.parcel))
        {
            self.parcel = parcel;
        }
        false
    }

    fn pack(&mut self, broker: &mut Broker, gate: &mut Gate) {
        let mut bytes = 0;
        while bytes < PARCEL_BYTES {
            let expected = broker.take(&self.queues.expected);
            let response = broker.take(&self.queues.responses);
            self.request = self.request.take().or_else(|| broker.take(&self.queues.requests));
            // The first request seals the store. None waits for an end of the responses, since an
            // evaluation module that is kept waiting goes on with the pairs that it has.
            let request = self.request.take_if(|request| {
                let mut taken = expected.iter().chain(&response);
                self.is_sealed || taken.all(|it| it.arrived_ns() > request.arrived_ns())
            });
            self.is_sealed |= request.is_some();
            if expected.is_none() && response.is_none() && request.is_none() {
                return;
            }
            if let Some((exchange, response)) =
                self.acknowledgements.as_ref().zip(response.as_ref())
                && let Some(Entry { id, .. }) = Entry::read(response)
            {
                broker.publish(&Message::new(exchange, "", &BasicProperties::default(), id), gate);
            }
            bytes += [&expected, &response, &request]
                .into_iter()
                .flatten()
                .map(Message::weight)
                .sum::<usize>();
            let jobs = [
                expected.map(Job::Expected),
                response.map(Job::Response),
                request.map(Job::Request),
            ];
            self.parcel.extend(jobs.into_iter().flatten());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_request_waits_for_responses() {
        let queues = Settings::new(&BTreeMap::new(), "1").queues;
        let mut broker = Broker::new(crate::gateway::room(PARCEL_BYTES));
        let mut gate = Gate::new(Box::new(|_| Vec::new()), "1");
        let (parcels, inbox) = sync_channel(1);
        let mut storage = Storage {
            queues: queues.clone(),
            acknowledgements: None,
            parcels,
            parcel: Vec::new(),
            request: None,
            is_sealed: false,
        };
        let places = [(); 2].map(|()| {
            for queue in [&queues.responses; 5].into_iter().chain([&queues.requests]) {
                broker.keep_queue(queue);
                broker.publish(&Message::new("", queue, &Default::default(), b""), &mut gate);
            }
            storage.feed(&mut broker, &mut gate);
            inbox.recv().unwrap().iter().position(|job| matches!(job, Job::Request(_)))
        });
        assert_eq!(places, [Some(5), Some(1)]);
    }
}
