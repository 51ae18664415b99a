use smial_grpc::{Party, Phase, RunReport, State};
use smial_link::{Exit, Sealed, Traffic};

use super::{Effect, Ending, Event, Rig, Run};
use crate::lifecycle::cause;
use crate::tests::model::{CLEAN, FIRST_PLANNED_NS, STOPPED, exit};

const WORKING: [Phase; 6] = [
    Phase::Preparing,
    Phase::Initialising,
    Phase::Running,
    Phase::Draining,
    Phase::Sealing,
    Phase::Evaluating,
];

#[test]
fn a_run_takes_each_step_once_all_nodes_are_done() {
    let mut rig = Rig::new("abacus");
    let states = [
        State::Preparing,
        State::Initialising,
        State::Running,
        State::Running,
        State::Evaluating,
        State::Evaluating,
    ];
    for (phase, state) in WORKING.into_iter().zip(states) {
        assert_eq!((rig.run.phase(), rig.run.state()), (phase, state));
        rig.obey(1, |_| {});
        assert_eq!(rig.run.phase(), phase);
        rig.obey(0, |_| {});
    }
    let assignment = rig.run.assignment(0);
    assert_eq!(assignment.first_planned_ns, FIRST_PLANNED_NS);
    assert_eq!(assignment.sealed, Some(Sealed { tasks: 15, stored_after_ns: 6_000_000 }));
    rig.obey(0, |_| {});
    assert_eq!((rig.run.phase(), &rig.ending), (Phase::Stopping, &None));
    assert_eq!(rig.finish(), Ending::Finished);
}

#[test]
fn a_system_that_is_a_url_has_no_component() {
    let mut rig = Rig::new("http://127.0.0.1:1/query");
    rig.obey_all();
    let assignment = rig.run.assignment(0);
    assert_eq!(assignment.components.iter().map(|it| &it.name).collect::<Vec<_>>(), ["benchmark"]);
    assert_eq!(assignment.endpoint, "http://127.0.0.1:1/query");
    assert_eq!(rig.finish(), Ending::Finished);
}

#[test]
fn exits_are_judged_by_side_and_phase() {
    let segv = Exit { signal: Some(11), ..Exit::default() };
    let starved = Exit { out_of_memory: true, ..segv };
    let (system, benchmark) = (Party::System, Party::Benchmark);
    let early = "`system` exited with code 0 before the last task was sent";
    let cases = [
        (Phase::Running, "system", exit(3), Some((system, "`system` exited with code 3"))),
        (Phase::Running, "system", CLEAN, Some((system, early))),
        (Phase::Running, "system", starved, Some((system, "too much memory"))),
        (Phase::Running, "system", STOPPED, Some((Party::Platform, "stopped `system` unasked"))),
        (Phase::Running, "benchmark", segv, Some((benchmark, "signal 11 (SIGSEGV)"))),
        (Phase::Running, "benchmark", CLEAN, None),
        (Phase::Draining, "system", CLEAN, None),
        (Phase::Draining, "system", exit(1), Some((system, "code 1"))),
        (Phase::Sealing, "system", segv, Some((system, "SIGSEGV"))),
        (Phase::Evaluating, "benchmark", exit(101), Some((benchmark, "code 101"))),
        (Phase::Stopping, "system", exit(1), Some((system, "code 1"))),
        (Phase::Stopping, "system", STOPPED, None),
    ];
    for (phase, name, exit, expected) in cases {
        let mut rig = Rig::at(phase);
        rig.exit(name, exit);
        match (rig.finish(), expected) {
            (Ending::Finished, None) => {}
            (Ending::Failed(cause), Some((party, text)))
                if cause.party() == party && cause.message.contains(text) => {}
            (ending, _) => panic!("{name} with {exit:?} in {phase:?} gave {ending:?}"),
        }
    }
}

#[test]
fn a_clean_exit_before_being_ready_is_a_failure() {
    let mut rig = Rig::at(Phase::Initialising);
    rig.obey(0, |it| (it.components[0].ready, it.components[0].exit) = (false, Some(CLEAN)));
    let cause = rig.cause();
    assert_eq!(cause.message, "`benchmark` exited with code 0 before it was ready");
    assert_eq!((cause.party(), cause.component.as_str()), (Party::Benchmark, "benchmark"));
}

#[test]
fn the_first_cause_is_kept() {
    let mut rig = Rig::at(Phase::Running);
    rig.report(0, |it| {
        it.fault = Some(cause(Party::Benchmark, "no data"));
        it.components[0].exit = Some(exit(1));
    });
    rig.exit("system", exit(2));
    rig.handle(Event::Cancel);
    assert_eq!(rig.cause().message, "no data");
}

#[test]
fn draining_ends_early_only_when_every_responder_has_ended() {
    let mut rig = Rig::at(Phase::Draining);
    let responders = |responders_open, responders_ended| {
        Some(Traffic { responders_open, responders_ended, ..Traffic::default() })
    };
    rig.obey(1, |it| it.traffic = responders(0, 1));
    assert_eq!(rig.run.phase(), Phase::Draining, "the other node has not closed the queue");
    rig.report(1, |it| it.traffic = responders(1, 1));
    rig.obey(0, |it| it.set_done(Phase::Running));
    assert_eq!(rig.run.phase(), Phase::Draining);
    rig.report(1, |it| it.traffic = responders(0, 2));
    assert_eq!(rig.run.phase(), Phase::Sealing);
}

#[test]
fn every_phase_has_a_deadline_that_says_what_hung() {
    let day = 86_400_000;
    let expected = [
        (60_000, Party::Platform, "not prepared within 1m on node `a`, `b`"),
        (30_000, Party::System, "`system` did not report ready within 30s"),
        (day, Party::Benchmark, "sending tasks within the experiment's timeout of 1day"),
        (day, Party::System, "the system did not finish"),
        (600_001, Party::Platform, "the store was not sealed"),
        (day, Party::Benchmark, "did not finish evaluating"),
    ];
    for (phase, (deadline, party, text)) in WORKING.into_iter().zip(expected) {
        let mut rig = Rig::at(phase);
        assert_eq!(rig.run.deadline(), deadline, "{phase:?}");
        assert!(rig.run.assignment(1).time_left_ms >= deadline - 1);
        rig.wait_until(deadline - 1);
        assert_eq!(rig.run.phase(), phase);
        rig.wait_until(deadline);
        let cause = rig.cause();
        assert!(cause.party() == party && cause.message.contains(text), "{cause:?}");
    }
}

#[test]
fn each_side_has_its_own_time_to_get_ready() {
    let mut rig = Rig::at(Phase::Initialising);
    rig.obey(1, |_| {});
    rig.wait_until(119_999);
    assert_eq!(rig.run.phase(), Phase::Initialising);
    rig.wait_until(120_000);
    assert_eq!(rig.cause().message, "`benchmark` did not report ready within 2m");
}

#[test]
fn a_timeout_with_tasks_waiting_is_the_systems() {
    let mut rig = Rig::at(Phase::Running);
    let traffic = Traffic { tasks_sent: 9, tasks_resolved: 2, ..Traffic::default() };
    rig.report(0, |it| it.traffic = Some(traffic));
    rig.wait_until(rig.run.deadline());
    let cause = rig.cause();
    assert_eq!(cause.component, "system");
    assert!(cause.message.ends_with("7 of 9 tasks had no response"), "{cause:?}");
}

#[test]
fn cancelling_takes_under_two_seconds_even_if_no_node_answers() {
    for phase in WORKING {
        let mut rig = Rig::at(phase);
        assert_eq!(rig.handle(Event::Cancel), [Effect::Assign]);
        assert_eq!(rig.ending, None, "processes may be left");
        rig.wait_until(1_500);
        assert_eq!(rig.ending, Some(Ending::Cancelled));
    }
    let mut rig = Rig::at(Phase::Stopping);
    rig.handle(Event::Cancel);
    rig.wait_until(1_500);
    assert_eq!(rig.ending, Some(Ending::Finished));
}

#[test]
fn a_lost_node_fails_the_run_and_is_not_waited_for() {
    let mut rig = Rig::at(Phase::Running);
    rig.handle(Event::Lost { node: "b".into(), why: "was silent".into() });
    rig.obey(0, |_| {});
    let Some(Ending::Failed(cause)) = rig.ending else { panic!("{:?}", rig.ending) };
    assert_eq!((&*cause.message, cause.nodes), ("node `b` was silent", vec!["b".into()]));
}

#[test]
fn a_platform_fault_points_to_its_node_or_to_the_far_end_of_its_link() {
    for (party, named, is_late, expected) in [
        (Party::Platform, "", false, "a"),
        (Party::Platform, "b", false, "b"),
        (Party::Platform, "stranger", false, "a"),
        (Party::Platform, "b", true, ""),
        (Party::System, "b", false, ""),
    ] {
        let mut rig = Rig::at(Phase::Running);
        rig.now = if is_late { rig.run.checkpoint().timeout_at } else { 0 };
        let fault = smial_grpc::Cause {
            party: party.into(),
            nodes: vec![named.into()],
            ..Default::default()
        };
        rig.report(0, |report| report.fault = Some(fault));
        assert_eq!(rig.cause().nodes.concat(), expected);
    }
}

#[test]
fn only_a_run_that_was_never_begun_may_be_missing_from_a_node() {
    let returned = || Event::Returned { node: "b".into(), address: String::new(), report: None };
    assert_eq!(Rig::at(Phase::Preparing).handle(returned()), [Effect::Repeat("b".into())]);
    let mut rig = Rig::at(Phase::Running);
    rig.handle(returned());
    assert!(rig.cause().message.contains("`b` came back without the run"));
}

#[test]
fn a_result_with_a_part_missing_is_not_shown() {
    let mut rig = Rig::at(Phase::Stopping);
    rig.run = Run::resume(rig.run.plan().clone(), rig.run.checkpoint().clone(), 0);
    rig.obey(0, |_| {});
    rig.handle(Event::Lost { node: "b".into(), why: "was silent".into() });
    let cause = rig.cause();
    assert!(cause.message.contains("`b` did not hand over its part"));
    assert_eq!(cause.nodes, ["b"], "it may be tried again elsewhere");
}

#[test]
fn a_cancellation_that_leaves_no_time_for_the_result_is_no_failure() {
    let mut rig = Rig::at(Phase::Stopping);
    rig.run = Run::resume(rig.run.plan().clone(), rig.run.checkpoint().clone(), 0);
    rig.handle(Event::Cancel);
    rig.wait_until(1_500);
    assert_eq!(rig.ending, Some(Ending::Cancelled));
}

#[test]
fn the_blank_report_of_a_restarted_agent_is_no_part_of_a_result() {
    let mut rig = Rig::at(Phase::Stopping);
    let revision = rig.run.assignment(0).revision;
    let blank = RunReport { revision, done: Phase::Stopping.into(), ..RunReport::default() };
    rig.handle(Event::Reported { node: "a".into(), report: blank.clone() });
    assert_eq!(rig.run.reports().traffic().tasks_sent, 15);

    let mut stored = rig.run.checkpoint().clone();
    stored.assignment.members[0].shards = 0;
    rig.run = Run::resume(rig.run.plan().clone(), stored, 0);
    rig.reports[0] = blank;
    assert!(rig.cause().message.contains("`a` did not hand over its part"));
}

#[test]
fn after_a_long_outage_nodes_are_heard_before_deadlines_fall() {
    let mut rig = Rig::at(Phase::Sealing);
    rig.now = 3_600_000;
    rig.run = Run::resume(rig.run.plan().clone(), rig.run.checkpoint().clone(), rig.now);
    rig.handle(Event::Tick);
    assert_eq!(rig.finish(), Ending::Finished);
}

#[test]
fn a_node_that_is_ahead_of_the_stored_state_fails_the_run() {
    let mut rig = Rig::at(Phase::Running);
    rig.report(0, |it| *it = RunReport { revision: 40, ..it.clone() });
    assert_eq!(rig.run.assignment(0).revision, 41);
    assert_eq!(rig.cause().party(), Party::Platform);
}

#[test]
fn preparing_lasts_for_as_long_as_it_goes_forward() {
    let mut rig = Rig::new("abacus");
    let preparation = |steps| Some(smial_grpc::Preparation { status: "copying".into(), steps });
    for steps in 1..100 {
        rig.wait_until(steps * 45_000);
        let effects = rig.report(1, |it| it.preparation = preparation(steps));
        assert_eq!((effects, rig.run.phase()), (vec![Effect::Assign], Phase::Preparing));
    }
    assert_eq!(rig.run.preparing_status(), "node b: copying");
    rig.wait_until(rig.now + 45_000);
    rig.report(1, |_| {});
    rig.wait_until(rig.now + 15_000);
    assert!(rig.cause().message.contains("not prepared within 1m"));
}
