//! A seeded simulation of the control plane, on virtual time.
//!
//! The coordinator is the real one, with its database, and is called through its gRPC routes. The
//! agents are their real state machines, around which processes and shards are only bookkeeping.
//!
//! An even seed has only troubles that must harm no experiment: crashes of the coordinator, a slow
//! disk, short partitions, and messages that are late, repeated or lost with their connection. An
//! odd one adds crashes of agents, faults of nodes and long outages.

mod audit;
mod node;
mod process;
mod session;
mod time;
mod users;
mod work;
mod world;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub use self::time::VirtualTime;
use self::world::World;
use crate::clock::UnixMs;

/// Any time of day will do.
const BEGINNING: UnixMs = 1_800_000_000_000;

/// The time, the luck and the history that all parts share.
struct Fate {
    time: VirtualTime,
    random: Xoshiro256PlusPlus,
    is_harsh: bool,
    history: Vec<String>,
}

impl Fate {
    fn new(seed: u64) -> Self {
        let (time, random) = (VirtualTime::default(), Xoshiro256PlusPlus::seed_from_u64(seed));
        time.advance(BEGINNING);
        Self { time, random, is_harsh: seed % 2 == 1, history: Vec::new() }
    }

    fn now(&self) -> UnixMs {
        self.time.now()
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random.random_range(0..bound)
    }

    fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    fn within(&mut self, ms: u64) -> UnixMs {
        self.now() + self.below(ms)
    }

    /// When something that starts now is done: mostly soon.
    fn shortly(&mut self) -> UnixMs {
        let most = match self.below(100) {
            0 => 1500,
            1..8 => 200,
            _ => 10,
        };
        self.within(most)
    }

    fn note(&mut self, what: impl std::fmt::Display) {
        self.history.push(format!("{:6} ms: {what}", self.now() - BEGINNING));
    }
}

impl Drop for Fate {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.history.join("\n"));
        }
    }
}

/// Gives the history.
fn simulate(seed: u64) -> Vec<String> {
    let simulation = std::thread::spawn(move || {
        let mut world = World::new(Fate::new(seed));
        world.storm();
        world.calm();
        world.read_all();
        world.tidy();
        world.audit();
        std::mem::take(&mut world.fate.history)
    });
    let failed = |_| panic!("seed {seed} fails; SMIAL_FUZZ_ONLY={seed} repeats it");
    simulation.join().unwrap_or_else(failed)
}

#[test]
fn experiments_end_once_keep_their_results_and_leave_nothing() {
    smial_ordeals::seeds(8).for_each(|seed| drop(simulate(seed)));
}

#[test]
fn a_seed_repeats() {
    let [first, second] = [1, 1].map(simulate);
    assert_eq!(first.iter().zip(&second).find(|(a, b)| a != b), None);
    assert_eq!(first.len(), second.len());
}
