mod random;

use smial_grpc::{Member, answer};
use smial_link::call::Request as Asked;
use smial_link::{Empty, Findings, Reply, Scope, Sealed};

use super::*;
use crate::limits::{FINDINGS_BYTES, PENDING_REQUESTS};

const DONE: Answer = Ok(reply::Result::Done(Empty {}));
const CRASH: Exit = Exit { code: Some(1), signal: None, out_of_memory: false, stopped: false };
const BENCHMARK: usize = 0;
const SYSTEM: usize = 1;

/// A machine on the node `here`, and the assignment as its coordinator has it.
struct Bench {
    machine: Machine,
    assignment: Assignment,
    now: Instant,
}

impl Bench {
    fn new() -> Self {
        let component = |name: &str, node: &str, side: Side| Component {
            name: name.into(),
            node: node.into(),
            side: side.into(),
            role: "main".into(),
            parameters_json: format!("parameters of {name}"),
            start: 1,
            ..Component::default()
        };
        let assignment = Assignment {
            time_left_ms: 60_000,
            members: [2, 3].map(|shards| Member { shards, ..Member::default() }).into(),
            endpoint: "http://system".into(),
            components: vec![
                component("benchmark", "here", Side::Benchmark),
                component("system", "here", Side::System),
                component("replica", "there", Side::System),
            ],
            ..Assignment::default()
        };
        Self { machine: Machine::new("here".into()), assignment, now: Instant::now() }
    }

    fn initialising() -> Self {
        let mut bench = Self::new();
        bench.enter(Phase::Initialising);
        bench.feed(Event::Prepared);
        bench
    }

    fn feed(&mut self, event: Event) -> Vec<Effect> {
        self.machine.handle(event, self.now);
        std::iter::from_fn(|| self.machine.poll_effect()).collect()
    }

    fn assign(&mut self, change: impl FnOnce(&mut Assignment)) -> Vec<Effect> {
        change(&mut self.assignment);
        self.assignment.revision += 1;
        self.feed(Event::Assigned(Box::new(self.assignment.clone())))
    }

    fn enter(&mut self, phase: Phase) -> Vec<Effect> {
        self.assign(|assignment| assignment.set_phase(phase))
    }

    fn call(&mut self, component: &str, request: Asked) -> (Ticket, Vec<Effect>) {
        let ticket = Ticket::unique();
        (ticket, self.feed(Event::Called { ticket, component: component.into(), request }))
    }

    /// The answer, unless the call has to wait for it.
    fn ask(&mut self, component: &str, request: Asked) -> Option<Answer> {
        self.call(component, request).1.into_iter().find_map(|effect| match effect {
            Effect::Reply(_, answer) => Some(answer),
            _ => None,
        })
    }

    fn exit(&mut self, component: &str) -> Vec<Effect> {
        self.feed(Event::Exited { component: component.into(), exit: CRASH })
    }

    fn deliver(&mut self, effects: &[Effect]) {
        for effect in effects {
            if let Effect::DeliverLogs { ticket, .. } = effect {
                self.feed(Event::LogsDelivered(*ticket));
            }
        }
    }

    fn start_of(&self, component: usize) -> Effect {
        Effect::Start(Box::new(self.assignment.components[component].clone()))
    }

    fn done(&self) -> Phase {
        self.machine.report().done()
    }
}

fn stop(component: &str, grace: Duration) -> Effect {
    Effect::Stop { component: component.into(), grace }
}

#[test]
fn a_run_passes_through_every_phase() {
    let mut bench = Bench::new();
    assert!(matches!(bench.enter(Phase::Preparing)[..], [Effect::Prepare(_)]));
    assert_eq!(bench.done(), Phase::Unspecified);
    assert_eq!(bench.feed(Event::Prepared), []);
    assert_eq!(
        bench.enter(Phase::Initialising),
        [bench.start_of(BENCHMARK), bench.start_of(SYSTEM)]
    );
    assert_eq!(bench.ask("system", Asked::Ready(Empty {})), Some(DONE));
    assert!(bench.machine.report().components.iter().map(|it| it.ready).eq([false, true]));

    let (starting, _) = bench.call("benchmark", Asked::AwaitStart(Empty {}));
    assert_eq!(bench.enter(Phase::Running), [Effect::WatchStrain, Effect::Reply(starting, DONE)]);
    assert_eq!(bench.ask("system", Asked::AwaitStart(Empty {})), Some(DONE));
    let (sealing, _) = bench.call("benchmark", Asked::Seal(Empty {}));
    assert!(bench.machine.report().seal_requested);
    assert_eq!(bench.enter(Phase::Draining), [Effect::Drain]);
    bench.feed(Event::Drained);
    assert_eq!(bench.done(), Phase::Draining);
    bench.assignment.first_planned_ns = 7;
    assert_eq!(bench.enter(Phase::Sealing), [Effect::Seal { first_planned_ns: 7 }]);
    bench.feed(Event::Sealed { summary: Box::default(), synced_ns: 9 });
    assert_eq!((bench.done(), bench.machine.report().synced_ns), (Phase::Sealing, 9));
    let sealed = *bench.assignment.sealed.insert(Sealed { tasks: 5, stored_after_ns: 2 });
    assert_eq!(
        bench.enter(Phase::Evaluating),
        [Effect::Reply(sealing, Ok(reply::Result::Sealed(sealed)))]
    );

    let first = bench.exit("benchmark");
    assert_eq!(bench.enter(Phase::Stopping), [stop("system", Duration::ZERO), Effect::AbortWork]);
    assert_eq!(bench.feed(Event::WorkAborted), []);
    let second = bench.exit("system");
    assert_eq!(second.last(), Some(&Effect::Close));
    bench.feed(Event::Closed);
    bench.deliver(&first);
    assert_eq!(bench.done(), Phase::Evaluating);
    bench.deliver(&second);
    assert_eq!(bench.done(), Phase::Stopping);
    assert_eq!(bench.feed(Event::Released), [Effect::End]);
}

#[test]
fn sealing_cuts_draining_short() {
    let mut bench = Bench::initialising();
    bench.enter(Phase::Draining);
    assert_eq!(bench.enter(Phase::Sealing), [Effect::Seal { first_planned_ns: 0 }]);
    assert_eq!(bench.feed(Event::Drained), []);
    assert_eq!(bench.done(), Phase::Draining);
}

#[test]
fn a_run_that_began_before_the_agent_is_not_started_again() {
    let mut bench = Bench::new();
    let effects = bench.enter(Phase::Running);
    assert!(matches!(effects[..], [Effect::DeliverLogs { .. }, Effect::AbortWork]));
    bench.deliver(&effects);
    assert_eq!(bench.machine.report().fault.unwrap().message, "node here restarted during the run");
}

#[test]
fn the_deadline_holds_without_the_coordinator() {
    let mut bench = Bench::initialising();
    bench.now += Duration::from_secs(61);
    assert_eq!(bench.feed(Event::Tick), []);
    bench.now += Duration::from_secs(1);
    let effects = bench.feed(Event::Tick);
    assert!(effects.contains(&stop("system", Duration::ZERO)));
    bench.deliver(&effects);
    assert!(
        bench.machine.report().fault.unwrap().message.contains("time for initialising ran out")
    );
    assert_eq!(bench.enter(Phase::Running), []);
}

#[test]
fn a_link_that_breaks_once_the_time_is_up_is_not_the_cause() {
    for (seconds, words) in [(59, "lost"), (60, "ran out")] {
        let mut bench = Bench::initialising();
        bench.now += Duration::from_secs(seconds);
        let mut broken = super::platform_fault("the link is lost".into());
        broken.nodes.push("far".into());
        let effects = bench.feed(Event::Fault(broken));
        bench.deliver(&effects);
        assert!(bench.machine.report().fault.unwrap().message.contains(words));
    }
}

#[test]
fn a_cause_is_reported_after_its_log_and_before_its_consequences() {
    let mut bench = Bench::initialising();
    let crash = bench.exit("system");
    let (_, failure) = bench.call("benchmark", Asked::Fail("€".repeat(CAUSE_BYTES)));
    bench.call("benchmark", Asked::Fail("second".into()));
    bench.deliver(&failure);
    let report = bench.machine.report();
    assert_eq!((report.fault, report.components[SYSTEM].exit), (None, None));
    bench.deliver(&crash);
    let report = bench.machine.report();
    assert_eq!(report.components[SYSTEM].exit, Some(CRASH));
    let fault = report.fault.unwrap();
    assert_eq!((fault.party(), &*fault.component), (Party::Benchmark, "benchmark"));
    assert_eq!(fault.message, "€".repeat(CAUSE_BYTES / 3));
}

#[test]
fn a_restart_waits_for_the_earlier_start_and_hides_its_exit() {
    let mut bench = Bench::initialising();
    bench.ask("system", Asked::Ready(Empty {}));
    assert_eq!(bench.assign(|it| it.components[SYSTEM].start = 2), [stop("system", STOP_GRACE)]);
    let effects = bench.exit("system");
    assert_eq!(effects.last(), Some(&bench.start_of(SYSTEM)));
    bench.deliver(&effects);
    let fresh = ComponentReport { name: "system".into(), start: 2, ..ComponentReport::default() };
    assert_eq!(bench.machine.report().components[SYSTEM], fresh);
}

#[test]
fn each_side_may_make_only_its_own_calls() {
    let queue = |scope: Scope| Asked::CloseQueue(Queue { scope: scope.into(), ..Queue::default() });
    // The call, and whether the benchmark and the system may make it.
    let table = [
        (Asked::Seal(Empty {}), [true, false]),
        (Asked::Report(Findings::default()), [true, false]),
        (Asked::WatchComponent("system".into()), [true, false]),
        (Asked::StopComponent("benchmark".into()), [true, false]),
        (Asked::RestartComponent("benchmark".into()), [true, false]),
        (Asked::AwaitExit("benchmark".into()), [true, false]),
        (Asked::StopComponent("replica".into()), [true, true]),
        (Asked::AwaitExit("nobody".into()), [false, false]),
        (Asked::Usage(Empty {}), [true, true]),
        (queue(Scope::Benchmark), [true, false]),
        (queue(Scope::System), [false, true]),
        (queue(Scope::Shared), [true, true]),
        (queue(Scope::Unspecified), [false, false]),
    ];
    for (asked, allowed) in table {
        for (caller, allowed) in ["benchmark", "system"].into_iter().zip(allowed) {
            let mut bench = Bench::initialising();
            let before = bench.machine.report();
            let refused = matches!(bench.ask(caller, asked.clone()), Some(Err(_)));
            assert_eq!(refused, !allowed, "{caller}: {asked:?}");
            assert!(allowed || bench.machine.report() == before, "{caller}: {asked:?}");
        }
    }
}

#[test]
fn the_system_is_told_nothing_of_the_benchmark() {
    let mut bench = Bench::initialising();
    let [benchmark, system] =
        ["benchmark", "system"].map(|caller| match bench.ask(caller, Asked::Describe(Empty {})) {
            Some(Ok(reply::Result::Context(context))) => context,
            other => panic!("{other:?}"),
        });
    assert_eq!((benchmark.shards, &*benchmark.endpoint), (5, "http://system"));
    assert_eq!(benchmark.system_components, ["system", "replica"]);
    assert_eq!((&*system.parameters_json, &*system.endpoint), ("parameters of system", ""));
    assert!(system.system_components.is_empty());
}

#[test]
fn the_coordinators_answers_reach_their_callers() {
    let mut bench = Bench::initialising();
    let stopping = || Asked::StopComponent("replica".into());
    let [granted, refused, left] = [(); 3].map(|()| bench.call("benchmark", stopping()).0);
    let (awaiting, _) = bench.call("benchmark", Asked::AwaitExit("replica".into()));
    bench.feed(Event::HungUp(left));
    let results = [answer::Result::Reply(Reply::default()), answer::Result::Refusal("no".into())];
    let requests = bench.machine.report().requests;
    assert_eq!(requests.len(), 3);
    let effects = bench.assign(|assignment| {
        assignment.components[2].exit = Some(CRASH);
        for (request, result) in requests.into_iter().zip(results.into_iter().cycle()) {
            assignment
                .answers
                .push(smial_grpc::Answer { request: request.id, result: Some(result) });
        }
    });
    let exit = Ok(reply::Result::Exit(CRASH));
    let replies = [(granted, DONE), (refused, Err("no".into())), (awaiting, exit)];
    assert_eq!(effects, replies.map(|(ticket, answer)| Effect::Reply(ticket, answer)));
    assert_eq!(bench.machine.report().requests, []);
}

#[test]
fn one_side_cannot_use_up_the_others_requests() {
    let mut bench = Bench::initialising();
    for _ in 0..PENDING_REQUESTS {
        assert_eq!(bench.ask("system", Asked::Usage(Empty {})), None);
    }
    assert!(matches!(bench.ask("system", Asked::Usage(Empty {})), Some(Err(_))));
    assert_eq!(bench.ask("benchmark", Asked::Usage(Empty {})), None);
}

#[test]
fn findings_are_gathered_and_bad_ones_change_nothing() {
    let findings = |kpi: f64, section: &str, warning: &str| Findings {
        kpis: [("f1".into(), kpi)].into(),
        sections_json: [("queries".into(), section.into())].into(),
        warnings: vec![warning.into()],
    };
    let mut bench = Bench::initialising();
    for (more, refusal) in [
        (findings(1.0, "[]", "a"), None),
        (findings(2.0, "[1]", "a"), None),
        (findings(f64::NAN, "[]", "b"), Some("the KPI f1 is NaN")),
        (findings(3.0, "[", "b"), Some("the section queries is not JSON")),
        (findings(3.0, "[]", &"b".repeat(FINDINGS_BYTES)), Some("may report")),
    ] {
        match (bench.ask("benchmark", Asked::Report(more)).unwrap(), refusal) {
            (Err(message), Some(refusal)) => assert!(message.contains(refusal), "{message}"),
            (answer, refusal) => assert_eq!((answer, refusal), (DONE, None)),
        }
    }
    assert_eq!(bench.machine.report().findings, Some(findings(2.0, "[1]", "a")));
}
