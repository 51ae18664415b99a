//! Who a client is, and what the system side may do. The benchmark side may do anything.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::net::IpAddr;

use smial_amqp::{Access, Admission, Fault, Host, Message, Peer};
use smial_sdk::Side;

use crate::limits::{LOGGED_REFUSALS, REMEMBERED_QUEUES};
use crate::storage::{QueueNames, SharedLedger};
use crate::wire::{self, Entry, ReplyTo, command, read_command};

const BENCHMARKS_OWN: [&str; 4] =
    [wire::DATA_FOR_TASKS, wire::EXPECTED, wire::ITERATOR_REQUESTS, wire::ITERATOR_REPLIES];

/// What the system may ask of the platform.
const REQUESTS: [u8; 4] = [
    command::CONTAINER_START,
    command::CONTAINER_STOP,
    command::REQUEST_USAGE,
    command::REPORT_ERROR,
];
const WITH_KPIS: [u8; 2] = [command::EVALUATION_FINISHED, command::BENCHMARK_FINISHED];

/// Java's library counts a queue that is gone as empty, so this is no mistake.
const NOT_FOUND: u16 = 404;

/// Gives the name and the aliases of the component with an address.
pub type Identify = Box<dyn FnMut(IpAddr) -> Vec<String>>;

pub struct Gate {
    identify: Identify,
    peers: BTreeMap<Peer, (String, Side)>,
    /// Queues on which the benchmark hears commands.
    command_queues: HashSet<String>,
    /// Queues that the benchmark has named for a storage.
    storage_queues: Vec<QueueNames>,
    /// How each of their names ends.
    session_suffix: String,
    /// Queues with such a name that the system has written to.
    written_by_system: HashSet<String>,
    /// The task queue, while the built-in storage wants to know what passes through it.
    stamping: Option<(String, SharedLedger)>,
    refusals: usize,
    /// For the conductor, in order.
    pub commands: Vec<(Peer, Message)>,
    /// Who has published since this was last emptied.
    pub speakers: BTreeSet<Peer>,
    pub warnings: BTreeSet<String>,
}

impl Gate {
    pub fn new(identify: Identify, session: &str) -> Self {
        Self {
            identify,
            peers: BTreeMap::new(),
            command_queues: HashSet::new(),
            storage_queues: Vec::new(),
            session_suffix: format!(".{session}"),
            written_by_system: HashSet::new(),
            stamping: None,
            refusals: 0,
            commands: Vec::new(),
            speakers: BTreeSet::new(),
            warnings: BTreeSet::new(),
        }
    }

    pub fn expect(&mut self, peer: Peer, name: &str, side: Side) {
        self.peers.insert(peer, (name.to_owned(), side));
    }

    /// Says whether that was in time: the system may have guessed a name, and written there before.
    #[must_use]
    pub fn guard(&mut self, names: QueueNames) -> bool {
        let written = &self.written_by_system;
        let is_clean = |queue: &String| {
            self.is_private(queue) || written.len() < REMEMBERED_QUEUES && !written.contains(queue)
        };
        let is_in_time = is_clean(&names.expected) && is_clean(&names.requests);
        if !self.storage_queues.contains(&names) {
            self.storage_queues.push(names);
        }
        is_in_time
    }

    fn remember_writer(&mut self, peer: Peer, queue: &str) {
        if !self.is_benchmark(peer)
            && !self.takes_responses(queue)
            && queue.ends_with(&self.session_suffix)
            && self.written_by_system.len() < REMEMBERED_QUEUES
        {
            self.written_by_system.insert(queue.to_owned());
        }
    }

    pub fn stamp_tasks(&mut self, queue: String, ledger: SharedLedger) {
        self.stamping = Some((queue, ledger));
    }

    fn is_benchmark(&self, peer: Peer) -> bool {
        self.peers.get(&peer).is_some_and(|(_, side)| *side == Side::Benchmark)
    }

    fn is_private(&self, queue: &str) -> bool {
        BENCHMARKS_OWN.iter().any(|name| queue.starts_with(name))
            || self.command_queues.contains(queue)
            || self.storage_queues.iter().any(|it| it.expected == queue || it.requests == queue)
    }

    fn takes_responses(&self, queue: &str) -> bool {
        queue.starts_with(wire::RESPONSES)
            || self.storage_queues.iter().any(|it| it.responses == queue)
    }

    fn may_command(&mut self, peer: Peer, message: &Message) -> bool {
        let may = |id| id == command::SYSTEM_READY || REQUESTS.contains(&id);
        let misdirects = |it: ReplyTo| !self.permits(peer, Access::Feed(&it.queue));
        let what = match read_command(message) {
            _ if self.is_benchmark(peer) => return true,
            None => "a command that cannot be read".to_owned(),
            Some((id, _)) if command::DEFINED.contains(&id) && !may(id) => {
                format!("command {id}, which is not its to send")
            }
            Some(_) if ReplyTo::of(message).is_some_and(misdirects) => {
                "a request whose reply would go to a queue of the benchmark".to_owned()
            }
            Some(_) => return true,
        };
        self.warnings.insert(format!("the system sent {what}; it was dropped"));
        false
    }

    fn task<'a>(&self, message: &'a Message) -> Option<(&SharedLedger, Entry<'a>)> {
        let (queue, ledger) = self.stamping.as_ref()?;
        let is_task = message.routing_key() == queue && message.exchange().is_empty();
        Some((ledger, is_task.then(|| Entry::read(message))??))
    }
}

impl Host for Gate {
    fn admit(&mut self, address: IpAddr) -> Admission {
        let names = (self.identify)(address);
        let known = self.peers.iter().find(|(_, (known, _))| names.contains(known));
        known.map_or(Admission::Later, |(peer, _)| Admission::As(*peer))
    }

    fn permits(&self, peer: Peer, access: Access<'_>) -> bool {
        match access {
            _ if self.is_benchmark(peer) => true,
            Access::Feed(queue) => !self.is_private(queue),
            Access::Read(queue) => !self.is_private(queue) && !self.takes_responses(queue),
            Access::Exchange(exchange) => !exchange.starts_with(wire::ACKNOWLEDGEMENTS),
        }
    }

    fn accepts(&mut self, peer: Peer, message: &Message) -> bool {
        self.speakers.insert(peer);
        if message.exchange() == wire::COMMANDS {
            let may = self.may_command(peer, message);
            self.commands.extend(may.then(|| (peer, message.clone())));
            return may;
        }
        if message.exchange().is_empty() {
            self.remember_writer(peer, message.routing_key());
        }
        if let Some((ledger, task)) = self.task(message).filter(|_| self.is_benchmark(peer)) {
            ledger.lock().sent(task.id, message.arrived_ns());
        }
        true
    }

    fn reaches(&self, peer: Peer, message: &Message, queue: &str) -> bool {
        // The benchmark's requests hold its containers' variables and its reply queues.
        let is_secret = |(id, _)| WITH_KPIS.contains(&id) || REQUESTS.contains(&id);
        match message.exchange() {
            wire::COMMANDS if self.command_queues.contains(queue) => true,
            wire::COMMANDS if self.is_benchmark(peer) => {
                !read_command(message).is_some_and(is_secret)
            }
            _ => self.permits(peer, Access::Feed(queue)),
        }
    }

    fn delivered(&mut self, message: &Message, now_ns: u64) {
        if let Some((ledger, task)) = self.task(message) {
            ledger.lock().delivered(task.id, now_ns);
        }
    }

    fn bound(&mut self, peer: Peer, queue: &str, exchange: &str) {
        self.remember_writer(peer, queue);
        if exchange == wire::COMMANDS && self.is_benchmark(peer) {
            self.command_queues.insert(queue.to_owned());
        }
    }

    fn deleted(&mut self, queue: &str) {
        self.command_queues.remove(queue);
    }

    fn refused(&mut self, peer: Peer, fault: &Fault) {
        if let Some((name, _)) = self.peers.get(&peer)
            && fault.code() != NOT_FOUND
            && self.refusals < LOGGED_REFUSALS
        {
            self.refusals += 1;
            eprintln!("refused `{name}`: {:?}", fault.to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use smial_amqp::BasicProperties;

    use super::*;

    const CONTROLLER: Peer = Peer(0);
    const SYSTEM: Peer = Peer(1);

    #[test]
    fn a_storages_queue_is_not_trusted_if_the_system_was_there_first() {
        let mut gate = Gate::new(Box::new(|_| Vec::new()), "1");
        gate.expect(CONTROLLER, "controller", Side::Benchmark);
        gate.expect(SYSTEM, "system", Side::System);
        for (peer, queue) in [(SYSTEM, "fed.1"), (SYSTEM, "answers.1"), (CONTROLLER, "own.1")] {
            assert!(gate.accepts(peer, &Message::new("", queue, &BasicProperties::default(), b"")));
        }
        gate.bound(SYSTEM, "bound.1", "amq.fanout");
        let verdicts = ["fed.1", "bound.1", "own.1"].map(|expected| {
            let [expected, responses, requests] = [expected, "answers.1", "asks.1"].map(Into::into);
            gate.guard(QueueNames { expected, responses, requests })
        });
        assert_eq!(verdicts, [false, false, true]);
        assert!(!gate.permits(SYSTEM, Access::Feed("own.1")));
    }
}
