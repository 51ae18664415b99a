mod requests;
mod steps;

use smial_grpc::{Cause, Member, Phase, RunReport};
use smial_link::Exit;

use super::{Effect, Ending, Event, Run};
use crate::tests::model::obey;
use crate::tests::plan;

/// `a` hosts the benchmark and one shard, `b` the system and two shards.
const NODES: [&str; 2] = ["a", "b"];

fn members() -> Vec<Member> {
    let member = |node: &str, shards| Member { node: node.into(), shards, ..Member::default() };
    vec![Member { benchmark: true, ..member("a", 1) }, Member { system: true, ..member("b", 2) }]
}

/// A run with its two nodes, which act only when told to.
struct Rig {
    run: Run,
    reports: [RunReport; 2],
    now: u64,
    ending: Option<Ending>,
}

impl Rig {
    fn new(system: &str) -> Self {
        let run = Run::start(plan(system), "1-x".into(), "1".into(), members(), 0);
        Self { run, reports: Default::default(), now: 0, ending: None }
    }

    /// A run that has just entered `phase`.
    fn at(phase: Phase) -> Self {
        let mut rig = Self::new("abacus");
        while rig.run.phase() < phase {
            rig.obey_all();
        }
        rig
    }

    fn handle(&mut self, event: Event) -> Vec<Effect> {
        let effects = self.run.handle(event, self.now);
        if let Some(Effect::End(ending)) = effects.last() {
            assert_eq!(self.ending.replace(ending.clone()), None);
        }
        effects
    }

    /// The node changes its report and sends it.
    fn report(&mut self, node: usize, change: impl FnOnce(&mut RunReport)) -> Vec<Effect> {
        change(&mut self.reports[node]);
        let report = self.reports[node].clone();
        self.handle(Event::Reported { node: NODES[node].into(), report })
    }

    fn obey(&mut self, node: usize, then: impl FnOnce(&mut RunReport)) {
        obey(NODES[node], &self.run.assignment(self.now), &mut self.reports[node]);
        self.report(node, then);
    }

    fn obey_all(&mut self) {
        let assignment = self.run.assignment(self.now);
        for node in [1, 0] {
            self.report(node, |report| obey(NODES[node], &assignment, report));
        }
    }

    fn exit(&mut self, name: &str, exit: Exit) {
        self.report(usize::from(name.starts_with("system")), |report| {
            report.components.iter_mut().find(|it| it.name == name).unwrap().exit = Some(exit);
        });
    }

    fn wait_until(&mut self, now: u64) {
        self.now = now;
        self.handle(Event::Tick);
    }

    fn finish(mut self) -> Ending {
        (0..10).for_each(|_| self.obey_all());
        self.ending.expect("the run ends")
    }

    fn cause(self) -> Cause {
        match self.finish() {
            Ending::Failed(cause) => cause,
            other => panic!("it ended as {other:?}"),
        }
    }
}
