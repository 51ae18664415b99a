//! Clients at work, spread over the threads of each driver.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use serde::Deserialize;
use smial_sdk::{Benchmark, Findings, Pace, now_ns};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::timer::Timer;
use crate::{Failure, Log, Team};

/// Has one request under way at a time.
pub trait Client: Send + 'static {
    /// Connects ahead of its first turn.
    fn open(&mut self) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Makes one request and records it. An error is the driver's own, and ends the run.
    fn take(&mut self, turn: Turn, log: &Log) -> impl Future<Output = Result<()>> + Send;
}

/// A request that is to be made.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// Counts from 0 over all drivers. In a closed loop of `n` clients, each has every `n`th.
    pub number: u64,
    /// When it was due; absent in a closed loop.
    pub planned_ns: Option<u64>,
    pub warmup: bool,
}

/// How many requests all drivers together make, and when. It ends with the first limit reached.
#[derive(Clone, Debug)]
pub struct Load {
    /// Absent for a closed loop, in which each client sends as soon as it has its reply.
    pub pace: Option<Pace>,
    pub turns: Option<u64>,
    pub duration: Option<Duration>,
    pub warmup: bool,
}

/// How the requests of an open loop are spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrivals {
    Constant,
    Poisson,
}

impl Arrivals {
    pub fn space(self, pace: Pace, seed: u64) -> Pace {
        if self == Self::Poisson { pace.poisson(seed) } else { pace }
    }
}

/// This driver's part of a group of clients. Their connections last from one load to the next.
pub struct Crew<C> {
    benchmark: Benchmark,
    lanes: Vec<Lane<C>>,
}

/// The clients of one thread.
struct Lane<C> {
    runtime: Runtime,
    log: Arc<Log>,
    /// Which lane this is, of how many: it has that share of an open loop.
    share: (u32, u32),
    /// Each with its number among those of all drivers.
    clients: Vec<(u64, C)>,
    all_clients: u64,
    /// The share of its last open loop in which it was working.
    busy_share: Option<f64>,
}

impl<C: Client> Crew<C> {
    /// Takes this driver's share of `connections`. `clients` gives those that share one connection,
    /// always equally many. Half the cores get a thread unless `threads` says otherwise.
    pub fn new(
        team: &Team,
        connections: u32,
        threads: Option<usize>,
        clients: impl Fn() -> Vec<C>,
    ) -> Result<Self> {
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })
            .context("cannot raise the limit on open files")?;
        let (driver, drivers) =
            (team.benchmark.replica(), team.benchmark.replicas().min(connections));
        let benchmark = team.benchmark.clone();
        if driver >= drivers {
            return Ok(Self { benchmark, lanes: Vec::new() });
        }
        let threads = threads.unwrap_or(thread::available_parallelism()?.get().div_ceil(2));
        let threads = (threads as u32).min((connections - driver).div_ceil(drivers));
        let numbers = team.benchmark.task_numbers();
        let lane = |thread| {
            // Whatever its number of threads, a driver so has every turn that leaves its remainder.
            let share = (driver + thread * drivers, threads * drivers);
            let log = Arc::new(Log::new(team.benchmark.recorder()?, numbers.clone()));
            let mut lane = Lane {
                runtime: crate::runtime()?,
                log,
                share,
                clients: vec![],
                all_clients: 0,
                busy_share: None,
            };
            for connection in (share.0..connections).step_by(share.1 as usize) {
                let streams = clients();
                lane.all_clients = u64::from(connections) * streams.len() as u64;
                lane.clients
                    .extend((u64::from(connection)..).step_by(connections as usize).zip(streams));
            }
            Ok(lane)
        };
        Ok(Self { benchmark, lanes: (0..threads).map(lane).collect::<Result<_>>()? })
    }

    /// Makes every connection that does not stand.
    pub fn connect(&mut self) -> Result<()> {
        self.in_lanes(|lane| {
            lane.runtime.block_on(async {
                // Nothing watched the connections since the last load, and some may have closed.
                tokio::time::sleep(Duration::from_millis(1)).await;
                // In groups, which a server's backlog of connections can hold.
                for group in lane.clients.chunks_mut(64) {
                    try_join_all(group.iter_mut().map(|(_, client)| client.open())).await?;
                }
                Ok(())
            })
        })
    }

    /// Returns once the last request of this driver's share has its outcome.
    pub fn run(&mut self, load: &Load) -> Result<()> {
        // Enough for the threads to start, which would otherwise count as latency.
        const HEAD_START_NS: u64 = 2_000_000;
        let start_ns = now_ns() + if load.pace.is_some() { HEAD_START_NS } else { 0 };
        let length_ns = load.duration.and_then(|duration| duration.as_nanos().try_into().ok());
        let bounds = Bounds {
            start_ns,
            end_ns: start_ns.saturating_add(length_ns.unwrap_or(u64::MAX)),
            turns: load.turns.unwrap_or(u64::MAX),
            warmup: load.warmup,
        };
        self.in_lanes(|lane| {
            let (clients, log) = (std::mem::take(&mut lane.clients), lane.log.clone());
            lane.clients = match &load.pace {
                // A task, because waking the runtime's main future costs a system call.
                Some(pace) => {
                    let work = open_loop(clients, log, bounds, pace.clone(), lane.share);
                    let (began, worked) = (Instant::now(), thread_cpu_time()?);
                    let clients = lane.runtime.block_on(lane.runtime.spawn(work))??;
                    lane.busy_share =
                        Some((thread_cpu_time()? - worked).div_duration_f64(began.elapsed()));
                    clients
                }
                None => {
                    lane.runtime.block_on(closed_loop(clients, log, bounds, lane.all_clients))?
                }
            };
            Ok(())
        })
    }

    /// Says how busy its threads were at a rate, which tells a slow driver from a slow server.
    pub fn report_effort(&self) -> Result<()> {
        let busiest = self.lanes.iter().filter_map(|lane| lane.busy_share).reduce(f64::max);
        busiest.map_or(Ok(()), |share| {
            self.benchmark.report(Findings::new().kpi("driver_busy_share", share))
        })
    }

    /// Waits until the agent has every record.
    pub fn finish(self) -> Result<()> {
        self.lanes.iter().try_for_each(|lane| lane.log.finish())
    }

    fn in_lanes(&mut self, work: impl Fn(&mut Lane<C>) -> Result<()> + Sync) -> Result<()> {
        thread::scope(|scope| {
            let threads: Vec<_> =
                self.lanes.iter_mut().map(|lane| scope.spawn(|| work(lane))).collect();
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().try_for_each(join)
        })
    }
}

fn thread_cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ThreadCPUTime).try_into()?)
}

#[derive(Clone, Copy)]
struct Bounds {
    start_ns: u64,
    end_ns: u64,
    turns: u64,
    warmup: bool,
}

async fn closed_loop<C: Client>(
    clients: Vec<(u64, C)>,
    log: Arc<Log>,
    bounds: Bounds,
    all_clients: u64,
) -> Result<Vec<(u64, C)>> {
    let mut working = JoinSet::new();
    for (first, mut client) in clients {
        let log = log.clone();
        working.spawn(async move {
            let numbers = (first..bounds.turns).step_by(all_clients as usize);
            for number in numbers.take_while(|_| now_ns() < bounds.end_ns) {
                client.take(Turn { number, planned_ns: None, warmup: bounds.warmup }, &log).await?;
            }
            Ok((first, client))
        });
    }
    working.join_all().await.into_iter().collect()
}

/// Gives each turn, once it is due, to a free client. The wait for one counts as latency.
async fn open_loop<C: Client>(
    mut free: Vec<(u64, C)>,
    log: Arc<Log>,
    bounds: Bounds,
    pace: Pace,
    (lane, lanes): (u32, u32),
) -> Result<Vec<(u64, C)>> {
    let timer = Timer::new()?;
    let times = pace.share(lane, lanes).schedule(bounds.start_ns)?;
    let numbers = (u64::from(lane)..bounds.turns).step_by(lanes as usize);
    let mut working = JoinSet::<Result<(u64, C)>>::new();
    for (number, planned_ns) in numbers.zip(times.take_while(|&time| time < bounds.end_ns)) {
        timer.wait_until(planned_ns).await?;
        let (first, mut client) = match free.pop() {
            Some(client) => client,
            None => working.join_next().await.context("a thread has no clients")???,
        };
        let log = log.clone();
        working.spawn(async move {
            client
                .take(Turn { number, planned_ns: Some(planned_ns), warmup: bounds.warmup }, &log)
                .await?;
            Ok((first, client))
        });
    }
    working.join_all().await.into_iter().chain(free.into_iter().map(Ok)).collect()
}
