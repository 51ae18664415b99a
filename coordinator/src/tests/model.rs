//! What a faultless node reports.

use smial_grpc::{Assignment, ComponentReport, Member, Phase, RunReport};
use smial_link::{Batch, Column, Exit, Outcome, Summary, Traffic};
use smial_summary::Accumulator;

pub const FIRST_PLANNED_NS: u64 = 1_000_000_000;
pub const TASKS_PER_SHARD: u64 = 5;

pub const CLEAN: Exit = exit(0);
pub const STOPPED: Exit =
    Exit { code: None, signal: Some(15), out_of_memory: false, stopped: true };

pub const fn exit(code: i32) -> Exit {
    Exit { code: Some(code), signal: None, out_of_memory: false, stopped: false }
}

/// Does at once all that `assignment` asks of `node`. Its benchmark sends its tasks, asks for the
/// seal and exits once that is done.
pub fn obey(node: &str, assignment: &Assignment, report: &mut RunReport) {
    let phase = assignment.phase();
    let member = assignment.members.iter().find(|it| it.node == node).unwrap();
    report.run.clone_from(&assignment.run);
    report.revision = assignment.revision;
    report.set_done(phase);
    report.requests.retain(|it| !assignment.answers.iter().any(|answer| answer.request == it.id));
    for component in assignment.components.iter().filter(|it| it.node == node) {
        let (name, start) = (component.name.clone(), component.start);
        report.components.retain(|it| it.name != name || it.start == start);
        if !report.components.iter().any(|it| it.name == name) {
            report.components.push(ComponentReport {
                name,
                start,
                ready: true,
                ..Default::default()
            });
        }
        let its = report.components.iter_mut().find(|it| it.name == component.name).unwrap();
        if component.stop || phase == Phase::Stopping {
            its.exit.get_or_insert(STOPPED);
        } else if component.name == "benchmark" && phase == Phase::Evaluating {
            its.exit.get_or_insert(CLEAN);
        }
    }
    if phase == Phase::Running && member.benchmark {
        let shards: u32 = assignment.members.iter().map(|it| it.shards).sum();
        let tasks = TASKS_PER_SHARD * u64::from(shards);
        report.seal_requested = true;
        report.traffic = Some(Traffic {
            tasks_sent: tasks,
            tasks_resolved: tasks,
            first_planned_ns: Some(FIRST_PLANNED_NS),
            ..Traffic::default()
        });
    }
    if phase == Phase::Sealing {
        report.summary = Some(summary_of(member));
        report.synced_ns = FIRST_PLANNED_NS + 3_000_000 * u64::from(member.shards);
    }
}

pub fn summary_of(member: &Member) -> Summary {
    match TASKS_PER_SHARD * u64::from(member.shards) {
        0 => Summary::default(),
        tasks => summary(&records(0, tasks)),
    }
}

/// Tasks labelled `q1` that were each answered after 2 ms.
pub fn records(first_id: u64, count: u64) -> Batch {
    let all = |value| Some(Column { values: vec![value], counts: vec![count as u32] });
    Batch {
        ids: all(first_id),
        label_names: vec!["q1".into()],
        labels: all(1),
        planned_ns: all(FIRST_PLANNED_NS),
        sent_ns: all(FIRST_PLANNED_NS),
        delivered_ns: all(FIRST_PLANNED_NS + 1_000_000),
        answered_ns: all(FIRST_PLANNED_NS + 2_000_000),
        outcomes: all(Outcome::Answered as u64),
        ..Batch::default()
    }
}

pub fn summary(records: &Batch) -> Summary {
    let mut accumulator = Accumulator::new(FIRST_PLANNED_NS);
    accumulator.add(&records.clone().try_into().unwrap());
    accumulator.finish()
}
