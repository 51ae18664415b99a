use smial_amqp::BasicProperties;
use smial_sdk::{Exit, Usage};

use super::*;
use crate::limits::WAITING_REPLIES;
use crate::wire::{COMMANDS, split_blob};

const SECOND: u64 = 1_000_000_000;
const CHILD: Peer = Peer(2);

fn model(error: &str) -> String {
    let experiment = r#""@id": "http://w3id.org/hobbit/experiments#1""#;
    let failure =
        format!(r#""http://w3id.org/hobbit/vocab#terminatedWithError": {{"@id": "urn:{error}"}}"#);
    if error.is_empty() {
        format!("{{{experiment}}}")
    } else {
        format!("{{{experiment}, {failure}}}")
    }
}

impl Conductor {
    fn started_up() -> Self {
        let nodes = Nodes { all: 1, benchmark: 1, system: 1 };
        let mut it = Self::new(crate::rdf::tests::setup(), "1".into(), nodes, String::new).unwrap();
        [CONTROLLER, SYSTEM].into_iter().for_each(|peer| it.started(peer, Ok(()), 0));
        assert_eq!(it.done(), ["start sort-1 Benchmark", "start quick-2 System"]);
        it
    }

    fn begun() -> Self {
        let mut it = Self::started_up();
        it.hear(SYSTEM, command::SYSTEM_READY, "");
        it.begin(0);
        assert_eq!(it.done(), ["SystemReady(\"quick-2\")", "17 quick-2"]);
        it.warnings.clear();
        it
    }

    fn hear(&mut self, sender: Peer, id: u8, payload: &str) {
        let properties = BasicProperties::default().with_reply_to("replies".into());
        let body = write_command("1", id, payload.as_bytes());
        self.command(sender, &Message::new(COMMANDS, "", &properties, body.body()), 0);
    }

    fn end(&mut self, peer: Peer, code: i32) {
        self.exited(peer, Exit { code: Some(code), ..Exit::default() }, 0);
    }

    fn settled(&mut self, is_connected: bool, now_ns: u64) -> Vec<String> {
        self.settle(|_| is_connected, &BTreeSet::new(), now_ns);
        self.done()
    }

    /// The effects so far, in words.
    fn done(&mut self) -> Vec<String> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let effects = Vec::from(std::mem::take(&mut self.effects));
        let worded = effects.iter().map(|effect| match effect {
            Effect::Start(_, it) => format!("start {} {:?}", it.name, it.side()),
            Effect::Publish(it) if it.exchange().is_empty() => format!("reply {}", text(it.body())),
            Effect::Publish(it) => match read_command(it).unwrap() {
                (16, notice) => {
                    split_blob(notice).map(|it| format!("16 {} {}", text(it.0), it.1[0])).unwrap()
                }
                (id, payload) => format!("{id} {}", text(payload)),
            },
            Effect::Fail { cause, .. } => cause.clone(),
            Effect::Guard(_) => String::new(),
            Effect::OpenStorage(_) => "storage".to_owned(),
            other => format!("{other:?}"),
        });
        worded.filter(|words| !words.is_empty()).collect()
    }
}

#[test]
fn replies_keep_the_order_of_their_requests() {
    let mut it = Conductor::begun();
    for request in
        [r#"{"image": "x.org:1/a/Slow_One:2"}"#, "{", r#"{"image": "b", "type": "system"}"#]
    {
        it.hear(CONTROLLER, command::CONTAINER_START, request);
    }
    it.started(Peer(3), Err("no such image".into()), 0);
    assert_eq!(it.done(), ["start slow-one-3 Benchmark", "start b-4 System"]);
    it.started(CHILD, Ok(()), 0);
    assert_eq!(it.done(), ["reply slow-one-3", "reply ", "reply "]);
    assert_eq!(it.warnings.len(), 2);
}

#[test]
fn a_controller_does_not_wait_for_ever_for_a_container_that_never_started() {
    let mut it = Conductor::begun();
    it.hear(CONTROLLER, command::CONTAINER_START, r#"{"image": "a"}"#);
    it.started(CHILD, Err("no such image".into()), 0);
    it.done();
    it.settle(|_| true, &[SYSTEM].into(), 50 * SECOND);
    assert!(it.settled(true, 100 * SECOND).is_empty());
    let cause = "BenchmarkCreationError: `a-3` could not be started: no such image";
    assert_eq!(it.settled(true, 110 * SECOND), [cause]);
}

#[test]
fn nor_for_one_whose_request_was_refused() {
    let mut it = Conductor::begun();
    it.hear(CONTROLLER, command::CONTAINER_START, r#"{"image": "not an image"}"#);
    assert_eq!(it.done(), ["reply "]);
    let cause = &it.settled(true, 60 * SECOND)[0];
    assert!(cause.starts_with("BenchmarkCreationError: `sort-1` could not start a container"));
}

#[test]
fn a_helper_that_never_started_is_its_own_sides_fault() {
    let mut it = Conductor::started_up();
    it.hear(SYSTEM, command::CONTAINER_START, r#"{"image": "a"}"#);
    it.started(CHILD, Err("it is not listed".into()), 0);
    it.settle(|_| true, &BTreeSet::new(), 60 * SECOND);
    let cause = "SystemCreationError: `a-3` could not be started: it is not listed".into();
    assert_eq!(it.effects.pop_back(), Some(Effect::Fail { container: "quick-2".into(), cause }));
}

#[test]
fn a_talkative_system_crowds_out_neither_its_usage_nor_its_crash() {
    let mut it = Conductor::begun();
    for number in 0..=WAITING_REPLIES {
        it.hear(SYSTEM, command::REQUEST_USAGE, "");
        it.hear(SYSTEM, command::CONTAINER_START, &format!(r#"{{"image": "no {number}"}}"#));
    }
    it.done();
    it.hear(CONTROLLER, command::REQUEST_USAGE, "");
    it.hear(CONTROLLER, command::REPORT_ERROR, r#"{"label": "doubt"}"#);
    assert!(it.done().is_empty());
    it.measured(Usage { cpu_ns: Some(7 * SECOND), ..Usage::default() });
    assert_eq!(it.done(), vec![r#"reply {"cpuStats":{"totalUsage":7000}}"#; WAITING_REPLIES + 1]);

    it.end(SYSTEM, 3);
    it.hear(CONTROLLER, command::BENCHMARK_FINISHED, &model(""));
    it.end(CONTROLLER, 0);
    assert_eq!(it.settled(false, SECOND), ["Finish"]);
    for warning in ["`quick-2` exited with code 3", "`sort-1` reported an error: doubt"] {
        assert!(it.warnings.contains(warning), "{warning}");
    }
    assert_eq!(it.warnings.len(), WARNINGS + 2);
}

#[test]
fn an_end_overtakes_neither_the_name_nor_the_last_message() {
    let mut it = Conductor::begun();
    it.hear(CONTROLLER, command::CONTAINER_START, r#"{"image": "a"}"#);
    it.started(CHILD, Ok(()), 0);
    it.hear(CHILD, command::CONTAINER_START, r#"{"image": "b"}"#);
    it.started(Peer(3), Ok(()), 0);
    it.end(CHILD, 255);
    it.done();
    assert!(it.settled(false, 1).is_empty() && it.settled(true, SECOND).is_empty());
    it.settle(|_| true, &[CHILD].into(), 60 * SECOND);
    assert!(it.done().is_empty());
    assert_eq!(it.settled(true, 70 * SECOND), ["16 a-3 255", "Stop(\"b-4\")"]);
}

#[test]
fn the_system_starts_and_stops_only_its_own() {
    let mut it = Conductor::begun();
    let storage = r#"{"image": "hobbitproject/defaultevaluationstorage:1.0.9", "type": "data"}"#;
    it.hear(SYSTEM, command::CONTAINER_START, storage);
    it.hear(SYSTEM, command::CONTAINER_STOP, r#"{"containerName": "sort-1"}"#);
    it.hear(SYSTEM, command::CONTAINER_STOP, r#"{"containerName": "defaultevaluationstorage-3"}"#);
    assert_eq!(it.done(), ["start defaultevaluationstorage-3 System"]);
    it.started(CHILD, Ok(()), 0);
    assert_eq!(it.done()[0], "Stop(\"defaultevaluationstorage-3\")");

    it.hear(CONTROLLER, command::CONTAINER_START, storage);
    it.hear(CONTROLLER, command::STORAGE_TERMINATE, "");
    let name = "defaultevaluationstorage-4";
    assert_eq!(
        it.settled(false, SECOND),
        ["storage", "5 ", &format!("reply {name}"), &format!("16 {name} 0")]
    );
}

#[test]
fn exits_become_hobbits_errors() {
    for (system_code, error, code, expected) in [
        (0, Some(""), 0, "Finish"),
        (3, Some(""), 0, "Finish"),
        (0, None, 0, "UnexpectedError: `sort-1` ended with no result model"),
        (0, Some(""), 1, "BenchmarkCrashed: `sort-1` exited with code 1"),
        (3, Some("SystemCrashed"), 1, "SystemCrashed: `quick-2` exited with code 3"),
    ] {
        let mut it = Conductor::begun();
        it.end(SYSTEM, system_code);
        assert_eq!(it.settled(false, SECOND), [format!("16 quick-2 {system_code}")]);
        it.end(CONTROLLER, code);
        it.hear(CONTROLLER, command::BENCHMARK_FINISHED, &error.map(model).unwrap_or_default());
        assert_eq!(it.settled(false, SECOND), [expected]);
        assert_eq!(it.warnings.len(), usize::from(system_code != 0 && expected == "Finish"));
    }
    let mut it = Conductor::started_up();
    it.end(SYSTEM, 0);
    it.begin(0);
    assert_eq!(it.done(), ["SystemCrashed: `quick-2` exited with code 0 before the start"]);
}

#[test]
fn fuzzed_commands_and_entries_are_heard_or_ignored() {
    let start = r#"{"image": "a.invalid/b/é:1", "type": "system", "parent": "sort-1",
        "environmentVariables": ["A=b=c"], "networkAliases": ["d"], "command": ["e"]}"#;
    let mut it = Conductor::begun();
    for (id, payload) in [
        (command::CONTAINER_START, start),
        (command::CONTAINER_STOP, r#"{"containerName": "quick-2"}"#),
        (command::REPORT_ERROR, r#"{"containerId": "sort-1", "errorType": "a:b", "label": "é"}"#),
    ] {
        let sound = write_command("1", id, payload.as_bytes());
        smial_ordeals::fuzz(500, sound.body(), |body| {
            let properties = BasicProperties::default().with_reply_to("replies".into());
            let message = Message::new(COMMANDS, "", &properties, body);
            it.command(CONTROLLER, &message, 0);
            it.effects.clear();
            let entry = crate::wire::Entry::read(&message);
            assert!(entry.is_none_or(|it| it.id.len() + it.data.len() <= body.len()));
            crate::wire::read_command(&message).map(drop).ok_or("it is no command")
        });
    }
}
