//! Random runs: assignments are repeated and overtaken, and work ends in any order.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// The world around a machine, which checks each effect as it carries it out.
#[derive(Default)]
struct World {
    /// What is bound to happen, sooner or later.
    pending: Vec<Event>,
    /// Components that run, and whether they are about to exit.
    running: BTreeMap<String, bool>,
    started: BTreeSet<(String, u32)>,
    unanswered: BTreeSet<Ticket>,
    once: BTreeSet<&'static str>,
    prepared: bool,
}

impl World {
    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Prepare(_) => self.begin("prepare", Event::Prepared),
            Effect::Drain => self.begin("drain", Event::Drained),
            Effect::Seal { .. } => {
                self.begin("seal", Event::Sealed { summary: Box::default(), synced_ns: 1 })
            }
            Effect::AbortWork => self.begin("abort", Event::WorkAborted),
            Effect::Close => {
                assert!(self.running.is_empty());
                self.begin("close", Event::Closed);
            }
            Effect::Start(component) => {
                assert!(self.prepared && !self.once.contains("abort"));
                assert!(component.node == "here" && !component.stop);
                assert!(self.started.insert((component.name.clone(), component.start)));
                assert_eq!(self.running.insert(component.name, false), None);
            }
            Effect::Stop { component, .. } => self.end(&component),
            Effect::DeliverLogs { ticket, .. } => self.pending.push(Event::LogsDelivered(ticket)),
            Effect::Reply(ticket, _) => assert!(self.unanswered.remove(&ticket)),
            Effect::CloseQueue(_) => assert!(self.prepared && self.once.insert("close queue")),
            Effect::WatchStrain => assert!(self.prepared && self.once.insert("watch")),
            Effect::End => panic!("the run was not released"),
        }
    }

    fn begin(&mut self, work: &'static str, outcome: Event) {
        assert!(self.once.insert(work), "{work} twice");
        self.pending.push(outcome);
    }

    fn end(&mut self, component: &str) {
        if !std::mem::replace(self.running.get_mut(component).unwrap(), true) {
            self.pending.push(Event::Exited { component: component.into(), exit: CRASH });
        }
    }

    fn happen(&mut self, random: &mut StdRng) -> Event {
        let event = self.pending.swap_remove(random.random_range(0..self.pending.len()));
        match &event {
            Event::Exited { component, .. } => drop(self.running.remove(component)),
            Event::Prepared => self.prepared = true,
            _ => {}
        }
        event
    }

    /// Feeds an event, and checks that the report never takes anything back.
    fn feed(&mut self, bench: &mut Bench, event: Event) {
        let before = bench.machine.report();
        bench.feed(event).into_iter().for_each(|effect| self.carry_out(effect));
        let after = bench.machine.report();
        assert!(after.done >= before.done && after.revision >= before.revision);
        assert!(before.fault.is_none() || after.fault == before.fault);
        assert!(
            after
                .components
                .iter()
                .all(|it| it.exit.is_none() || !self.running.contains_key(&it.name))
        );
        assert!(
            after.done() != Phase::Stopping || after.components.iter().all(|it| it.exit.is_some())
        );
    }
}

fn revise(assignment: &mut Assignment, random: &mut StdRng) {
    assignment.revision += 1;
    let component = &mut assignment.components[random.random_range(0..3)];
    match random.random_range(0..6) {
        0 => component.stop = true,
        1 => (component.stop, component.start) = (false, component.start + 1),
        2 => assignment.closed_queues = vec![Queue::default()],
        _ => assignment.set_phase(next(assignment.phase())),
    }
}

fn simulate(seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let (mut bench, mut world) = (Bench::new(), World::default());
    bench.assignment.set_phase(Phase::Preparing);
    let mut sent = vec![bench.assignment.clone()];
    for _ in 0..random.random_range(0..120) {
        let someone = ["benchmark", "system"][random.random_range(0..2)];
        let event = match random.random_range(0..100) {
            0..20 => {
                revise(&mut bench.assignment, random);
                sent.push(bench.assignment.clone());
                Event::Assigned(Box::new(bench.assignment.clone()))
            }
            20..30 => Event::Assigned(Box::new(sent[random.random_range(0..sent.len())].clone())),
            30..35 if world.running.contains_key(someone) => {
                world.end(someone);
                Event::Tick
            }
            35..45 if world.running.contains_key(someone) => {
                let ticket = Ticket::unique();
                world.unanswered.insert(ticket);
                Event::Called {
                    ticket,
                    component: someone.into(),
                    request: Asked::AwaitStart(Empty {}),
                }
            }
            45..47 => Event::Fault(platform_fault(random.random::<u8>().to_string())),
            _ if !world.pending.is_empty() => world.happen(random),
            _ => Event::Tick,
        };
        world.feed(&mut bench, event);
    }

    // The coordinator falls silent, and the deadline alone must end the run.
    world.feed(&mut bench, Event::Assigned(Box::new(sent.pop().unwrap())));
    bench.now += Duration::from_secs(100);
    world.feed(&mut bench, Event::Tick);
    while !world.pending.is_empty() {
        let event = world.happen(random);
        world.feed(&mut bench, event);
    }
    assert!(world.running.is_empty());
    assert_eq!(bench.done(), Phase::Stopping);
    assert_eq!(bench.feed(Event::Released), [Effect::End]);
}

#[test]
fn every_run_ends_with_nothing_left_and_nothing_done_twice() {
    for seed in 0..1000 {
        assert!(std::panic::catch_unwind(|| simulate(seed)).is_ok(), "seed {seed}");
    }
}
