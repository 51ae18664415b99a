use smial_grpc::{Phase, Request, answer};
use smial_link::call::Request as Asks;
use smial_link::{Call, Empty, Queue, Scope, StartComponents, Usage, reply};

use super::{Ending, Rig};
use crate::tests::model::exit;

fn start(role: &str, replicas: u32, parameters_json: &str) -> Asks {
    let (role, parameters_json) = (role.into(), parameters_json.into());
    Asks::StartComponents(StartComponents {
        role,
        replicas,
        parameters_json,
        watched: false,
        ..StartComponents::default()
    })
}

fn request(id: &str, caller: &str, asks: Asks) -> Request {
    Request { id: id.into(), component: caller.into(), call: Some(Call { request: Some(asks) }) }
}

impl Rig {
    fn ask(&mut self, id: &str, caller: &str, asks: Asks) -> Option<Result<reply::Result, String>> {
        let node = usize::from(caller.starts_with("system"));
        self.report(node, |it| it.requests.push(request(id, caller, asks)));
        self.answer(id)
    }

    fn answer(&self, id: &str) -> Option<Result<reply::Result, String>> {
        let answer = self.run.assignment(0).answers.into_iter().find(|it| it.request == id)?;
        Some(match answer.result? {
            answer::Result::Reply(reply) => Ok(reply.result?),
            answer::Result::Refusal(why) => Err(why),
        })
    }
}

const DONE: Option<Result<reply::Result, String>> = Some(Ok(reply::Result::Done(Empty {})));

#[test]
fn components_start_once_however_often_it_is_asked() {
    let mut rig = Rig::at(Phase::Running);
    rig.ask("1", "benchmark", start("generator", 2, r#"{"seed":7}"#));
    assert_eq!(rig.report(0, |_| {}), []);
    rig.ask("2", "benchmark", start("generator", 1, ""));
    rig.ask("3", "system", start("worker", 1, ""));
    let components = rig.run.assignment(0).components;
    let added: Vec<_> =
        components[2..].iter().map(|it| (&*it.name, &*it.node, &*it.parameters_json)).collect();
    let expected = [
        ("benchmark-generator-1", "a", r#"{"tasks":10,"seed":7}"#),
        ("benchmark-generator-2", "a", r#"{"tasks":10,"seed":7}"#),
        ("benchmark-generator-3", "a", r#"{"tasks":10}"#),
        ("system-worker-1", "b", r#"{"beads":5}"#),
    ];
    assert_eq!(added, expected);
    rig.obey_all();
    assert_eq!(rig.run.assignment(0).answers, [], "answers that were taken are dropped");
}

#[test]
fn requests_beyond_a_sides_rights_or_the_limits_are_refused() {
    let queue = |scope: Scope| Queue { name: "q".into(), scope: scope.into(), broadcast: false };
    let bulky = format!(r#"{{"a":"{}"}}"#, "x".repeat(100_000));
    let cases = [
        ("benchmark", start("generater", 1, ""), "did you mean `generator`?"),
        ("system", start("generator", 1, ""), "has no role `generator`"),
        ("system", start("main", 1, ""), "only the platform"),
        ("benchmark", start("generator", u32::MAX, ""), "at most 1024 components"),
        ("benchmark", start("generator", 100, &bulky), "at most 2 MiB"),
        ("benchmark", start("generator", 1, "[]"), "not a JSON object"),
        ("system", Asks::StopComponent("benchmark".into()), "there is no component"),
        ("benchmark", Asks::StopComponent("benchmark".into()), "leads the experiment"),
        ("benchmark", Asks::RestartComponent("system".into()), "still running"),
        ("system", Asks::WatchComponent("system".into()), "only the benchmark"),
        ("system", Asks::CloseQueue(queue(Scope::Benchmark)), "may not use"),
        ("benchmark-2", Asks::Usage(Empty {}), "not a component"),
    ];
    for (caller, asks, text) in cases {
        let mut rig = Rig::at(Phase::Running);
        let refusal = rig.ask("1", caller, asks).unwrap().unwrap_err();
        assert!(refusal.contains(text), "{refusal}");
        assert_eq!(rig.finish(), Ending::Finished);
    }
}

#[test]
fn the_benchmark_can_stop_and_restart_the_system() {
    let mut rig = Rig::at(Phase::Running);
    assert_eq!(rig.ask("1", "benchmark", Asks::StopComponent("system".into())), None);
    rig.obey(1, |_| {});
    assert_eq!(rig.answer("1"), DONE);
    assert_eq!(rig.ask("2", "benchmark", Asks::RestartComponent("system".into())), DONE);
    rig.report(1, |_| {});
    let system = &rig.run.assignment(0).components[1];
    assert_eq!((system.start, system.stop, system.exit), (2, false, None));
    rig.obey(1, |_| {});
    rig.exit("system", exit(4));
    assert_eq!(rig.cause().message, "`system` exited with code 4");
}

#[test]
fn a_watched_exit_is_an_event() {
    let mut rig = Rig::at(Phase::Running);
    assert_eq!(rig.ask("1", "benchmark", Asks::WatchComponent("system".into())), DONE);
    rig.exit("system", exit(9));
    assert_eq!(rig.run.assignment(0).components[1].exit, Some(exit(9)));
    assert_eq!(rig.finish(), Ending::Finished);
}

#[test]
fn queues_close_once_and_usage_comes_from_the_systems_nodes() {
    let mut rig = Rig::at(Phase::Running);
    let queue = Queue { name: "data".into(), scope: Scope::Shared.into(), broadcast: true };
    assert_eq!(rig.ask("1", "benchmark", Asks::CloseQueue(queue.clone())), DONE);
    assert_eq!(rig.ask("2", "system", Asks::CloseQueue(queue.clone())), DONE);
    assert_eq!(rig.run.assignment(0).closed_queues, [queue]);
    let usage = Usage { cpu_ns: Some(7), ..Usage::default() };
    assert_eq!(rig.ask("3", "benchmark", Asks::Usage(Empty {})), None);
    let round = rig.run.assignment(0).usage_round;
    rig.report(1, |it| (it.system_usage, it.usage_round) = (Some(usage), round));
    assert_eq!(rig.answer("3"), Some(Ok(reply::Result::Usage(usage))));
}
