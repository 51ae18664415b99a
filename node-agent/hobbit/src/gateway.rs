//! The gateway's loop. Whatever could block runs in a thread, and comes back as an event.

use std::net::TcpListener;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use smial_amqp::limits::WAITING_BYTES;
use smial_amqp::{Broker, Message, Peer, Room, Server, Waker};
use smial_catalog::turtle::BROKER_PORT;
use smial_sdk::{Benchmark, Exit, Findings, NewContainer, Usage, now_ns};

use crate::conductor::{Conductor, Effect, Nodes};
use crate::gate::Gate;
use crate::limits::QUOTA_BYTES;
use crate::storage::Storage;
use crate::wire;

const WAITING_EVENTS: usize = 16;
/// How soon a storage that had no room is offered the last of its messages again.
const RETRY: Duration = Duration::from_millis(1);

pub enum Event {
    Started(Peer, Result<(), String>),
    Exited(Peer, Exit),
    Began,
    Measured(Usage),
    Reply(Message),
    /// With the reasons to doubt its records.
    StorageEnded(Result<Vec<String>>),
    Broken(anyhow::Error),
}

/// The way from a thread to the loop.
#[derive(Clone)]
pub struct Post {
    events: SyncSender<Event>,
    waker: Arc<Waker>,
}

impl Post {
    pub fn send(&self, event: Event) {
        // It fails only once the loop has ended.
        self.events.send(event).ok();
        self.wake();
    }

    pub fn wake(&self) {
        // At worst the loop wakes at its next tick.
        self.waker.wake().ok();
    }
}

/// Space for waiting messages, in the benchmark side's scratch folder.
pub fn room(memory_bytes: usize) -> Rc<Room> {
    let folder = std::env::var_os("SMIAL_SCRATCH").map_or_else(std::env::temp_dir, PathBuf::from);
    Room::new(folder, memory_bytes, QUOTA_BYTES)
}

fn unguessable() -> String {
    format!("-{:010x}", rand::random::<u64>() >> 24)
}

struct Gateway {
    benchmark: Benchmark,
    session: String,
    server: Server,
    gate: Gate,
    conductor: Conductor,
    storage: Option<Storage>,
    post: Post,
    events: Receiver<Event>,
    reported_warnings: usize,
}

pub fn main() -> Result<()> {
    // A shell's usual limit of 1,024 is below the broker's.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let benchmark = Benchmark::connect()?;
    let outcome = Gateway::open(benchmark.clone()).and_then(Gateway::run);
    outcome.or_else(|error| benchmark.fail(format!("UnexpectedError: {error:#}")))
}

impl Gateway {
    fn open(benchmark: Benchmark) -> Result<Self> {
        let briefing = benchmark.briefing()?;
        let nodes = Nodes {
            all: briefing.nodes,
            benchmark: briefing.benchmark_nodes,
            system: briefing.system_nodes,
        };
        let session = SystemTime::UNIX_EPOCH.elapsed()?.as_millis().to_string();
        let setup = serde_json::from_str(&briefing.setup_json)?;
        let conductor = Conductor::new(setup, session.clone(), nodes, unguessable)?;

        let address = benchmark.addresses()?.remove(benchmark.name());
        let address = address.context("the gateway has no address on the experiment's network")?;
        let listener = TcpListener::bind((address, BROKER_PORT))
            .with_context(|| format!("cannot listen on {address}:{BROKER_PORT}"))?;
        let mut broker = Broker::new(room(WAITING_BYTES));
        broker.keep_exchange(wire::COMMANDS);
        let server = Server::new(listener, broker)?;
        let asker = benchmark.clone();
        let identify = move |address| {
            let known = asker.addresses().unwrap_or_default().into_iter();
            known.filter(|(_, its_address)| *its_address == address).map(|(name, _)| name).collect()
        };
        let gate = Gate::new(Box::new(identify), &session);
        let (sender, events) = sync_channel(WAITING_EVENTS);
        let post = Post { events: sender, waker: server.waker() };
        post.wake();
        Ok(Self {
            benchmark,
            session,
            server,
            gate,
            conductor,
            storage: None,
            post,
            events,
            reported_warnings: 0,
        })
    }

    fn run(mut self) -> Result<()> {
        loop {
            self.server.receive(&mut self.gate)?;
            let now_ns = now_ns();
            for (sender, message) in std::mem::take(&mut self.gate.commands) {
                self.conductor.command(sender, &message, now_ns);
            }
            while let Ok(event) = self.events.try_recv() {
                self.handle(event, now_ns)?;
            }
            let (broker, speakers) = (&self.server.broker, std::mem::take(&mut self.gate.speakers));
            self.conductor.settle(|peer| broker.is_connected(peer), &speakers, now_ns);
            self.report_warnings()?;
            while let Some(effect) = self.conductor.effects.pop_front() {
                match effect {
                    Effect::Finish => return self.finish(),
                    Effect::Fail { container, cause } => {
                        return self.benchmark.blame(&container, &cause);
                    }
                    effect => self.carry_out(effect),
                }
            }
            self.feed_storage()?;
            self.server.send(&mut self.gate)?;
        }
    }

    fn handle(&mut self, event: Event, now_ns: u64) -> Result<()> {
        match event {
            Event::Started(peer, outcome) => self.conductor.started(peer, outcome, now_ns),
            Event::Exited(peer, exit) => self.conductor.exited(peer, exit, now_ns),
            Event::Began => self.conductor.begin(now_ns),
            Event::Measured(usage) => self.conductor.measured(usage),
            Event::Reply(reply) => self.server.broker.publish(&reply, &mut self.gate),
            Event::StorageEnded(outcome) => drop(outcome?),
            Event::Broken(error) => return Err(error),
        }
        Ok(())
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Publish(message) => self.server.broker.publish(&message, &mut self.gate),
            Effect::Start(peer, container) => self.start(peer, container),
            Effect::Stop(name) => self.in_thread(move |benchmark, _| benchmark.stop(&name)),
            Effect::Guard(queues) => {
                if !self.gate.guard(queues) {
                    self.conductor.blame_intrusion();
                }
            }
            Effect::OpenStorage(settings) => {
                let within = (&mut self.server.broker, &mut self.gate);
                let without = (self.benchmark.clone(), self.post.clone());
                self.storage = Some(Storage::open(settings, &self.session, within, without));
            }
            Effect::BenchmarkReady => self
                .in_thread(|benchmark, post| benchmark.ready().map(|()| post.send(Event::Began))),
            Effect::SystemReady(name) => {
                self.in_thread(move |benchmark, _| benchmark.vouch_for(&name))
            }
            Effect::MeasureUsage => self.in_thread(|benchmark, post| {
                benchmark.system_usage().map(|usage| post.send(Event::Measured(usage)))
            }),
            Effect::Finish | Effect::Fail { .. } => unreachable!("they end the loop"),
        }
    }

    fn start(&mut self, peer: Peer, container: NewContainer) {
        self.gate.expect(peer, &container.name, container.side());
        self.in_thread(move |benchmark, post| {
            let name = container.name.clone();
            let outcome =
                benchmark.start_container(container).map_err(|error| format!("{error:#}"));
            let has_started = outcome.is_ok();
            post.send(Event::Started(peer, outcome));
            if has_started {
                post.send(Event::Exited(peer, benchmark.await_exit(&name)?));
            }
            Ok(())
        });
    }

    fn in_thread(&self, work: impl FnOnce(&Benchmark, &Post) -> Result<()> + Send + 'static) {
        let (benchmark, post) = (self.benchmark.clone(), self.post.clone());
        thread::spawn(move || work(&benchmark, &post).map_err(|it| post.send(Event::Broken(it))));
    }

    /// They are reported as they come, so that an experiment that fails has them too.
    fn report_warnings(&mut self) -> Result<()> {
        let count = self.conductor.warnings.len() + self.gate.warnings.len();
        if std::mem::replace(&mut self.reported_warnings, count) == count {
            return Ok(());
        }
        let warnings = self.conductor.warnings.iter().chain(&self.gate.warnings);
        self.benchmark.report(warnings.fold(Findings::new(), Findings::warning))
    }

    fn finish(mut self) -> Result<()> {
        let mut warnings = Vec::new();
        while self.storage.is_some() && !self.feed_storage()? {
            self.await_storage(RETRY)?;
        }
        if self.storage.take().is_some() {
            warnings = self.await_storage(Duration::MAX)?.unwrap_or_default();
        }
        let findings = self.conductor.into_findings()?;
        self.benchmark.report(warnings.into_iter().fold(findings, Findings::warning))
    }

    /// The storage's warnings, unless there is no event for `patience` before it ends.
    fn await_storage(&self, patience: Duration) -> Result<Option<Vec<String>>> {
        while let Ok(event) = self.events.recv_timeout(patience) {
            if let Event::StorageEnded(outcome) = event {
                return outcome.map(Some);
            }
        }
        Ok(None)
    }

    /// Says whether the storage has been handed everything.
    fn feed_storage(&mut self) -> Result<bool> {
        let (broker, gate) = (&mut self.server.broker, &mut self.gate);
        let is_fed = self.storage.as_mut().is_none_or(|storage| storage.feed(broker, gate));
        match broker.take_overflow() {
            Some((queue, overflow)) => bail!("the queue {queue:?} lost a message: {overflow}"),
            None => Ok(is_fed),
        }
    }
}
