//! The API for external schedulers, through both clients, `grpcurl` and the command line.

use std::collections::BTreeSet;
use std::process::Command;

use futures::{StreamExt, TryStreamExt};
use rustix::process::Signal;
use serde_json::{Value, json};
use smial_client::api::{
    CancelManyRequest, Event, EventKind, GetCapacityRequest, RescheduleRequest, Selection, State,
    SubmitManyRequest, SubmitRequest, WatchEventsRequest, WatchResultsRequest,
};
use smial_client::{Client, Code, Status, experiment};

use crate::manual::{follow_in, paste, python_has, shell};
use crate::support::{Running, Sandbox, assert_all_correct, available};

const SEARCH: &str = include_str!("../../sdk/python/client/examples/search.py");

/// A lasting coordinator, which the sandbox's programs reach as an admin through the variables.
struct Site {
    sandbox: Sandbox,
    daemon: Running,
    url: String,
    token: String,
}

impl Site {
    fn start(line: &str) -> Self {
        let mut sandbox = Sandbox::new();
        let mut daemon = sandbox.daemon(line);
        let url = daemon.greeting()["url"].as_str().unwrap().to_owned();
        let token = create_token(&sandbox, "admin", "admin");
        sandbox.set_variable("SMIAL_URL", url.clone());
        sandbox.set_variable("SMIAL_TOKEN", token.clone());
        Self { sandbox, daemon, url, token }
    }

    fn client(&self) -> Client {
        Client::new(&self.url, &self.token).unwrap()
    }

    fn client_of(&self, name: &str, role: &str) -> Client {
        Client::new(&self.url, &create_token(&self.sandbox, name, role)).unwrap()
    }

    fn kill_and_restart(mut self, command: &str) -> Self {
        self.daemon.signal(Signal::KILL);
        self.daemon.wait();
        let address = self.url.split_once("//").unwrap().1;
        self.daemon = self.sandbox.daemon(&format!("{command} --listen {address}"));
        self
    }

    fn sh(&self, script: &str) -> String {
        paste(&self.sandbox, script)
    }

    /// The IDs that a command prints.
    #[track_caller]
    fn ids(&self, line: &str) -> Vec<u32> {
        let objects = self.sandbox.run(&format!("{line} --json")).expect_code(0).objects();
        objects.iter().map(|it| it["id"].as_str().unwrap().parse().unwrap()).collect()
    }

    #[track_caller]
    fn assert_waits(&self, id: u32, words: &str) {
        self.sandbox.wait_until(id, |it| it["waiting_reason"].to_string().contains(words));
    }
}

fn create_token(sandbox: &Sandbox, name: &str, role: &str) -> String {
    sandbox.run(&format!("token create {name} --role {role}")).expect_code(0).stdout.trim().into()
}

fn small(key: &str) -> SubmitRequest {
    let request = experiment("loadtest", "echo", &[("tasks", "10")]);
    SubmitRequest { idempotency_key: key.into(), tags: vec!["all".into()], ..request }
}

fn all() -> Option<Selection> {
    Some(Selection { tags: vec!["all".into()], ..Selection::default() })
}

fn after(after: u64, until_now: bool) -> WatchEventsRequest {
    WatchEventsRequest { after, until_now, tags: Vec::new() }
}

async fn history(client: &Client) -> Vec<Event> {
    client.events(after(0, true)).try_collect().await.unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Status>, code: Code, field: &str) {
    let status = outcome.unwrap_err();
    let named = status.metadata().get("smial-field").map(|it| it.to_str().unwrap());
    assert_eq!((status.code(), named), (code, Some(field)), "{status}");
    assert!(status.message().starts_with(&format!("{field}: ")), "{status}");
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_submissions_outlive_a_kill_and_a_watcher_misses_none() {
    let site = Site::start("coordinator");
    let client = site.client();
    let requests = || (0..10_000).map(|number| small(&number.to_string()));
    let mut watcher = Box::pin(client.events(after(0, false)));
    let mut first = client.submit(requests().take(6_000)).await.unwrap();
    let mut seen: Vec<_> = watcher.by_ref().take(2_500).try_collect().await.unwrap();

    let site = site.kill_and_restart("coordinator");
    first.extend(client.submit(requests().skip(6_000)).await.unwrap());
    assert!(first.iter().all(|it| it.created));
    assert_eq!(BTreeSet::from_iter(first.iter().map(|it| &it.id)).len(), 10_000);
    let again = client.submit(requests()).await.unwrap();
    assert!(again.iter().all(|it| !it.created));
    assert!(again.iter().map(|it| &it.id).eq(first.iter().map(|it| &it.id)));
    assert_eq!(site.sandbox.json("queue capacity")["queued"], 10_000);

    // The client resumes across the kill by itself; then a new watcher takes over its position.
    seen.extend(watcher.take(5_000).try_collect::<Vec<_>>().await.unwrap());
    let cancel = CancelManyRequest { selection: all() };
    assert_eq!(client.scheduling().cancel_many(cancel).await.unwrap().get_ref().ids.len(), 10_000);
    let rest = site.client().events(after(seen.last().unwrap().sequence, true));
    seen.extend(rest.try_collect::<Vec<_>>().await.unwrap());
    assert!(seen.iter().map(|it| it.sequence).eq(1..=20_000));
    for (events, state) in seen.chunks(10_000).zip([State::Queued, State::Cancelled]) {
        assert!(events.iter().all(|it| it.state() == state));
        assert!(events.iter().map(|it| &it.id).eq(first.iter().map(|it| &it.id)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_taken_whole_or_refused_with_its_field() {
    let site = Site::start("coordinator");
    let client = site.client();
    let submit = async |last| {
        let experiments = vec![small("good"), small("twice"), last];
        client.scheduling().submit_many(SubmitManyRequest { experiments }).await
    };
    let (invalid, plain) = (Code::InvalidArgument, || small("bad"));
    for (last, code, field) in [
        (experiment("loadtest", "echo", &[("task", "1")]), invalid, "parameters"),
        (small(&"k".repeat(257)), invalid, "idempotency_key"),
        (SubmitRequest { start_unix_ms: Some(u64::MAX), ..plain() }, invalid, "start_unix_ms"),
        (SubmitRequest { reservation: "none".into(), ..plain() }, Code::NotFound, "reservation"),
        (SubmitRequest { attempts: 1, ..small("twice") }, Code::AlreadyExists, "idempotency_key"),
    ] {
        assert_refused(submit(last).await, code, &format!("experiments[2].{field}"));
    }
    assert_eq!(history(&client).await, []);

    let racers = (0..32).map(async |_| client.experiments().submit(small("race")).await.unwrap());
    let replies = futures::future::join_all(racers).await;
    assert_eq!(replies.iter().filter(|it| it.get_ref().created).count(), 1);
    assert_eq!(history(&client).await.len(), 1);
    let changed = SubmitRequest { attempts: 1, ..small("race") };
    assert_refused(
        client.experiments().submit(changed).await,
        Code::AlreadyExists,
        "idempotency_key",
    );

    let mut calls = client.scheduling();
    assert_refused(calls.watch_events(after(2, false)).await, Code::OutOfRange, "after");
    assert_refused(calls.cancel_many(CancelManyRequest::default()).await, invalid, "selection");
    let selection = Some(Selection { ids: vec!["1".into(), "7".into()], ..Selection::default() });
    let cancelled = calls.cancel_many(CancelManyRequest { selection }).await;
    assert_refused(cancelled, Code::NotFound, "selection.ids");
    assert_eq!(site.sandbox.json("show 1")["state"], "queued");
}

#[tokio::test(flavor = "multi_thread")]
async fn members_steer_their_own_and_hear_nothing_of_what_is_private() {
    let site = Site::start("coordinator");
    let [one, other] = ["one", "other"].map(|name| site.client_of(name, "member"));
    one.submit([small("a"), SubmitRequest { private: true, ..small("b") }]).await.unwrap();
    assert!(other.submit([small("a")]).await.unwrap()[0].created);
    let capacity = other.scheduling().get_capacity(GetCapacityRequest::default()).await.unwrap();
    assert_eq!(capacity.get_ref().queued, 2);

    let pause = |selection| RescheduleRequest { selection, paused: Some(true), ..<_>::default() };
    assert_eq!(other.scheduling().reschedule(pause(all())).await.unwrap().get_ref().ids, ["3"]);
    for (id, code) in [("1", Code::PermissionDenied), ("2", Code::NotFound)] {
        let named = Some(Selection { ids: vec![id.into()], ..Selection::default() });
        assert_refused(other.scheduling().reschedule(pause(named)).await, code, "selection.ids");
    }
    assert_eq!(site.ids("cancel --tag all"), [1, 2, 3]);
    for (client, expected) in [(&one, "123"), (&other, "13")] {
        let results = client.results(WatchResultsRequest { until_now: true, ..<_>::default() });
        assert_eq!(results.map(|it| it.unwrap().0.id).collect::<String>().await, expected);
    }
    site.sandbox.json("delete 2");
    let heard = history(&one).await.into_iter().filter(|it| it.id == "2").map(|it| it.kind());
    assert!(heard.eq([EventKind::Created, EventKind::StateChanged, EventKind::Deleted]));
    assert!(history(&other).await.iter().all(|it| it.id != "2"));

    let now = history(&one).await.last().unwrap().sequence;
    let mut open = one.scheduling().watch_events(after(now, false)).await.unwrap().into_inner();
    site.sandbox.json("token revoke one");
    other.submit([small("unheard")]).await.unwrap();
    assert_eq!(open.message().await.unwrap_err().code(), Code::Unauthenticated);

    let series = ["red", "tan"].map(|name| {
        let mut run = site.sandbox.command("run loadtest echo --repeat 2 --key k --detach --json");
        run.env("SMIAL_TOKEN", create_token(&site.sandbox, name, "member"));
        Running::start(&mut run).wait().expect_code(0).objects()[0]["series"].clone()
    });
    assert_ne!(series[0], series[1], "one key gives each user a series of their own");
}

#[test]
fn pauses_priorities_and_start_times_outlive_a_restart_and_decide_the_order() {
    let site = Site::start("serve");
    let run = "run loadtest echo -p tasks=10 --detach";
    assert_eq!(site.ids(&format!("{run} --start 1h --key k")), [1]);
    assert_eq!(site.ids(&format!("{run} --start 1h --key k")), [1]);
    site.sandbox.json("queue pause");
    assert_eq!(site.ids(&format!("{run} --repeat 3 --tag t")), [2, 3, 4]);
    assert_eq!(site.ids("queue pause --tag t"), [2, 3, 4]);
    assert_eq!(site.ids("queue priority 1 4"), [4]);
    assert_eq!(site.ids("queue priority -1 2"), [2]);
    site.sandbox.json("queue resume");

    let site = site.kill_and_restart("serve");
    site.assert_waits(1, "its start time is");
    site.assert_waits(4, "smial queue resume 4");
    assert_eq!(site.ids("queue resume --tag t"), [2, 3, 4]);
    site.sandbox.wait_for_state(2, "finished");
    assert!(site.ids("queue pause 2").is_empty());
    site.ids("queue start 1s 1");
    let last = site.sandbox.wait_for_state(1, "finished");
    assert!(last["started_unix_ms"].as_u64() >= Some(last["start_unix_ms"].as_u64().unwrap()));

    let events = site.sandbox.run("queue events --json").objects();
    let starts = events.iter().filter(|it| it["state"] == "preparing").map(|it| &it["id"]);
    assert_eq!(json!(Vec::from_iter(starts)), json!(["4", "3", "2", "1"]));
    for _ in 0..2 {
        assert_eq!(site.ids("queue resubmit --tag t --key again"), [5, 6, 7]);
        assert_all_correct(&site.sandbox.wait_for_state(5, "finished"), 10);
    }
}

#[test]
fn reserved_nodes_serve_only_their_reservation_until_it_ends() {
    let site = Site::start("serve");
    let free = |site: &Site, option: &str| -> Value {
        site.sandbox.json(&format!("queue capacity {option}"))["roles"]["system"]["free_slots"]
            .take()
    };
    assert_eq!(free(&site, ""), 1);
    site.sandbox.json("reservation set mine --count 1 --for 1h");
    assert_eq!([free(&site, ""), free(&site, "--reservation mine")], [0, 1]);
    let refused = site.sandbox.run("reservation set more --count 1 --for 1h").expect_code(2);
    assert!(refused.stderr.contains("only 0 connected nodes"), "{}", refused.stderr);

    let site = site.kill_and_restart("serve");
    site.ids("run loadtest echo -p tasks=10 --detach");
    assert_all_correct(&site.sandbox.json("run loadtest echo -p tasks=10 --reservation mine"), 10);
    site.assert_waits(1, "is in `mine`");
    let mut intruder = site.sandbox.command("run loadtest echo --reservation mine");
    intruder.env("SMIAL_TOKEN", create_token(&site.sandbox, "other", "member"));
    assert!(Running::start(&mut intruder).wait().stderr.contains("is held by `admin`"));
    site.sandbox.json("reservation set mine --count 1 --for 300ms");
    site.sandbox.wait_for_state(1, "finished");
}

#[test]
fn the_manuals_grpcurl_commands_work() {
    if !available("grpcurl", Command::new("grpcurl").arg("-version").output().is_ok()) {
        return;
    }
    let site = Site::start("serve");
    let said = follow_in(&site.sandbox, include_str!("../../docs/api.md"));
    for words in
        ["\"SERVING\"", "smial.v1.SchedulingService\n", "safe to send again", "RESCHEDULED"]
    {
        assert!(said.contains(words), "no {words} in {said}");
    }
    assert_all_correct(&site.sandbox.json("show 1"), 100);

    let site = Site::start("coordinator --tls");
    let check = "grpcurl -cacert home/authority.pem ${SMIAL_URL#*//} grpc.health.v1.Health/Check";
    assert!(site.sh(check).contains("\"SERVING\""));
}

#[test]
fn the_manuals_scheduler_and_commands_work_over_tls() {
    if !python_has("smial_client") {
        return;
    }
    let site = Site::start("serve --tls");
    let said = follow_in(&site.sandbox, include_str!("../../docs/scheduling.md"));
    assert!(said.starts_with("100 100.0\n1000 1000.0\n"), "{said}");
    assert_all_correct(&site.sandbox.wait_for_state(4, "finished"), 10);

    let (secret, _) = site.token.split_once('.').unwrap();
    let wrong = format!("SMIAL_TOKEN={secret}.{} python3 sizes.py 2>&1 || true", "0".repeat(64));
    assert!(site.sh(&wrong).contains("not from the authority that the token names"));
}

#[test]
fn the_rust_example_runs() {
    let site = Site::start("serve");
    let example = site.sandbox.program.with_file_name("examples/sizes");
    assert!(example.exists(), "run `cargo build --package smial-client --examples` first");
    assert_eq!(site.sh(&format!("{example:?}")), "1: Some(100.0)\n2: Some(1000.0)\n");
}

#[test]
fn the_example_scheduler_searches_and_starts_again_where_it_was() {
    if !python_has("smial_client") {
        return;
    }
    let site = Site::start("serve");
    site.sandbox.write("search.py", SEARCH);
    let search = |name: &str, limit: &str| {
        site.sh(&format!("python3 search.py {name} --tasks 20 --largest 7 --p50-ms {limit}"))
    };
    // Limits that every machine meets, and that none does.
    assert!(search("strict", "0").ends_with("window is 0\n"));
    let (said, before) = (search("lax", "1e6"), site.ids("list"));
    assert!(said.ends_with("window is 7\n"), "{said}");
    assert_eq!((search("lax", "1e6"), site.ids("list")), (said, before));
}

#[test]
fn the_python_client_makes_every_call_and_outlives_a_restart() {
    if !python_has("smial_client") {
        return;
    }
    let site = Site::start("serve");
    site.sandbox.write("calls.py", include_str!("scheduler_calls.py"));
    let script = Running::start(&mut shell(&site.sandbox, "python3 -u calls.py"));
    script.wait_to_say("watching");
    let site = site.kill_and_restart("serve");
    site.ids("queue resume --tag late");
    assert!(script.wait().expect_code(0).stdout.ends_with("done\n"));
}
