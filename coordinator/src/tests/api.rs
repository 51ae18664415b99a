use futures::TryStreamExt;
use smial_grpc::agent_service_client::AgentServiceClient;
use smial_grpc::deliver_records_request::Part;
use smial_grpc::experiment_service_client::ExperimentServiceClient;
use smial_grpc::session_response::Message as Order;
use smial_grpc::source::Source as Origin;
use smial_grpc::{
    AppendLogRequest, CancelRequest, DeleteRequest, DescriptionFile, FIELD_KEY, GetRequest,
    ListRequest, LogsRequest, NodesRequest, Party, Phase, RecordsRequest, RecordsResponse,
    Registration, Setting, Source, State, SubmitRequest, records_request,
};
use smial_link::{Batch, End, Payloads};
use tempfile::tempdir;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

use super::bench::{Bench, named, registration, soon, submission};
use super::model::{exit, records};

fn setting(name: &str, text: &str) -> Vec<Setting> {
    vec![Setting { name: name.into(), text: text.into() }]
}

fn file(text: &str, entry: &str) -> Option<Source> {
    let (file_name, directory) = ("mine.toml".into(), "/srv".into());
    let file = DescriptionFile { file_name, directory, text: text.into(), entry: entry.into() };
    Some(Source { source: Some(Origin::File(file)) })
}

#[tokio::test]
async fn an_experiment_waits_for_nodes_and_then_runs_across_them() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let mut a = bench.join(Registration { roles: vec![1, 3], ..registration("a") }).await.unwrap();
    let system = file(super::DESCRIPTIONS, "abacus");
    let working_directory = home.path().display().to_string();
    let parameters = setting("data", "token");
    let path = home.path().join("token");
    let offer =
        smial_cache::Cache::borrowed(crate::files_folder(home.path())).offer(&path).unwrap();
    let (path, ticket) = (path.display().to_string(), offer.ticket.clone());
    let paths =
        vec![smial_grpc::GivenPath { path, ticket, sha256: "0".repeat(64), ..Default::default() }];
    let request = SubmitRequest { system, parameters, working_directory, paths, ..submission() };
    let id = bench.submit(request).await;
    assert_eq!(bench.get(&id).await.waiting_reason, "no connected node has the system role");

    let mut b = bench.join(registration("b")).await.unwrap();
    let (running, _) = tokio::join!(a.obey_until(Phase::Draining), b.obey_until(Phase::Running));
    let live = bench.until(&id, |it| it.progress.is_some_and(|it| it.tasks_sent == 10)).await;
    assert_eq!((live.state(), live.details), (State::Running, None));
    let nodes = bench.api().nodes(NodesRequest {}).await.unwrap().into_inner().nodes;
    assert!(nodes.len() == 2 && nodes.iter().all(|it| it.connected && it.experiments[&0] == id));
    b.log("system", 0, "its own").await.unwrap();
    assert_eq!(b.log("benchmark", 0, "not").await.unwrap_err().code(), Code::PermissionDenied);
    a.obey(&running).await;
    tokio::join!(a.obey_to_the_end(), b.obey_to_the_end());

    let result = bench.ended(&id).await;
    assert_eq!((result.state(), &result.cause), (State::Finished, &None));
    assert_eq!((&*result.kpis[0].name, result.kpis[0].value), ("tasks_sent", 10.0));
    assert!(result.parameters_json.contains(home.path().join("token").to_str().unwrap()));
    assert_eq!(bench.get(&id).await, result);
    let details = result.details.unwrap();
    assert_eq!(details.system.unwrap().file.unwrap().text, super::DESCRIPTIONS);
    let placed: Vec<_> = details.components.iter().map(|it| (&*it.name, &*it.node)).collect();
    assert_eq!(placed, [("benchmark", "a"), ("system", "b")]);
}

#[tokio::test]
async fn a_bad_submission_names_its_field_and_stores_nothing() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    type Change = fn(&mut SubmitRequest);
    let cases: [(Change, &str, &str); 11] = [
        (|it| it.benchmark = None, "benchmark", "give a name"),
        (|it| it.benchmark = named("countng"), "benchmark", "did you mean `counting`?"),
        (|it| it.system = named("loom"), "system", "does not fit"),
        (|it| it.system = file("[system", ""), "system", "mine.toml:1"),
        (|it| it.system = file(super::DESCRIPTIONS, ""), "system", "`abacus`, `loom`"),
        (|it| it.parameters = setting("task", "1"), "parameters", "did you mean `tasks`?"),
        (|it| it.parameters = setting("tasks", "many"), "parameters", "`tasks`"),
        (|it| it.parameters = setting("data", "src"), "parameters", "working_directory"),
        (|it| it.system_parameters = setting("bead", "1"), "system_parameters", "`beads`"),
        (|it| it.timeout_ms = Some(u64::MAX), "timeout_ms", "ten years"),
        (|it| it.tags = vec![String::new()], "tags", "1 to 256 bytes"),
    ];
    for (change, field, text) in cases {
        let mut request = submission();
        change(&mut request);
        let error = bench.api().submit(request).await.unwrap_err();
        assert_eq!(error.code(), Code::InvalidArgument);
        assert_eq!(error.metadata().get(FIELD_KEY).unwrap(), field);
        assert!(error.message().contains(text), "{error}");
    }
    let missing = bench.api().get(GetRequest { id: "1".into() }).await;
    assert_eq!(missing.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn callers_need_the_token_and_agents_the_protocol_and_their_own_name() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let bare = ExperimentServiceClient::new(bench.channel.clone()).nodes(NodesRequest {}).await;
    assert_eq!(bare.unwrap_err().code(), Code::Unauthenticated);
    let mut stranger = AgentServiceClient::new(bench.with_token("guess"));
    let refused = stranger.append_log(AppendLogRequest::default()).await;
    assert_eq!(refused.unwrap_err().code(), Code::Unauthenticated);

    let mut operator = AgentServiceClient::new(bench.with_token(&bench.coordinator.found().token));
    let refused = operator.append_log(AppendLogRequest::default()).await;
    assert_eq!(refused.unwrap_err().code(), Code::PermissionDenied);
    let as_node = smial_trust::token::for_node(&bench.coordinator.found().token, "n");
    let refused =
        ExperimentServiceClient::new(bench.with_token(&as_node)).nodes(NodesRequest {}).await;
    assert_eq!(refused.unwrap_err().code(), Code::PermissionDenied);

    let old = bench.join(Registration { protocol_version: 0, ..registration("n") }).await;
    assert_eq!(old.err().unwrap().code(), Code::FailedPrecondition);
    let _first = bench.agent().await;
    let twin = bench.join(Registration { certificate: "other".into(), ..registration("n") }).await;
    assert_eq!(twin.err().unwrap().code(), Code::AlreadyExists);
}

#[tokio::test]
async fn logs_can_be_followed_and_end_up_in_the_cause() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let id = bench.submit(submission()).await;
    let request =
        LogsRequest { id: id.clone(), component: "system".into(), follow: true, tail_bytes: None };
    let mut log = bench.api().logs(request.clone()).await.unwrap().into_inner();
    let mut agent = bench.agent().await;
    agent.obey_until(Phase::Running).await;
    agent.log("benchmark", 0, "other\n").await.unwrap();
    agent.log("system", 0, "one\n").await.unwrap();
    assert_eq!(soon(log.message()).await.unwrap().unwrap().data, "one\n");
    agent.log("system", 0, "one\ntwo\r\n").await.unwrap();
    assert_eq!(agent.log("system", 99, "x").await.unwrap_err().code(), Code::OutOfRange);
    assert_eq!(agent.log("../x", 0, "x").await.unwrap_err().code(), Code::InvalidArgument);
    agent.report.components[1].exit = Some(exit(3));
    agent.send_report().await;
    let run = agent.obey_to_the_end().await;
    assert_eq!(agent.next().await, Order::DeleteRecords(run));

    let rest: Vec<_> = soon(log.map_ok(|piece| piece.data).try_collect()).await.unwrap();
    assert_eq!(rest, ["two\r\n"]);
    let cause = bench.ended(&id).await.cause.unwrap();
    assert_eq!((cause.party(), cause.log_tail), (Party::System, vec!["one".into(), "two".into()]));
    let unknown = bench.api().logs(LogsRequest { component: "sytem".into(), ..request }).await;
    assert!(unknown.unwrap_err().message().contains("did you mean `system`?"));
}

#[tokio::test]
async fn the_logs_of_a_side_have_one_limit_over_all_attempts() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let folder = home.path().join("logs").join(bench.submit(submission()).await);
    let mut agent = bench.agent().await;
    agent.obey_until(Phase::Running).await;
    std::fs::create_dir_all(&folder).unwrap();
    let earlier = std::fs::File::create(folder.join("attempt-1.system.log")).unwrap();
    earlier.set_len(crate::logs::MAX_SIDE_BYTES - 8).unwrap();

    for (offset, piece) in [(0, "one\n"), (0, "one\n"), (2, "e\ntwo\n")] {
        agent.log("system", offset, piece).await.unwrap();
    }
    assert_eq!(agent.log("system", 8, "x").await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(std::fs::read(folder.join("system.log")).unwrap(), b"one\ntwo\n");
    agent.log("benchmark", 0, "the other side has its own\n").await.unwrap();
}

#[tokio::test]
async fn cancelling_frees_the_node_for_the_next_by_priority() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let mut agent = bench.agent().await;
    let mut ids = Vec::new();
    for priority in [0, 0, 1, 2] {
        ids.push(bench.submit(SubmitRequest { priority, ..submission() }).await);
    }
    assert!(bench.get(&ids[1]).await.waiting_reason.ends_with("`n` is taken by experiment 1"));
    let refused = bench.api().delete(DeleteRequest { id: ids[0].clone() }).await;
    assert_eq!(refused.unwrap_err().code(), Code::FailedPrecondition);
    let cancel = async |id: &String| {
        let response = soon(bench.api().cancel(CancelRequest { id: id.clone() })).await;
        response.unwrap().into_inner().experiment.unwrap().state()
    };
    assert_eq!(cancel(&ids[3]).await, State::Cancelled);
    agent.obey_until(Phase::Running).await;
    let (state, run) = tokio::join!(cancel(&ids[0]), agent.obey_to_the_end());
    assert_eq!((state, agent.next().await), (State::Cancelled, Order::DeleteRecords(run)));
    assert!(agent.obey_to_the_end().await.starts_with("3-"));
    assert_eq!(cancel(&ids[2]).await, State::Finished);
    assert_eq!(cancel(&ids[1]).await, State::Cancelled, "the agent ignores this one");
}

#[tokio::test]
async fn lists_are_paged_and_filtered_and_ids_are_not_reused() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    for tag in ["odd", "even", "odd", "even"] {
        bench.submit(SubmitRequest { tags: vec![tag.into(); 2], ..submission() }).await;
    }
    for id in ["2", "4"] {
        bench.api().cancel(CancelRequest { id: id.into() }).await.unwrap();
    }
    bench.api().delete(DeleteRequest { id: "4".into() }).await.unwrap();
    assert_eq!(bench.submit(submission()).await, "5");
    let list = async |request| {
        let page = bench.api().list(request).await.unwrap().into_inner();
        assert!(page.experiments.iter().all(|it| it.details.is_none()));
        assert!(page.experiments.iter().all(|it| it.waiting_reason.is_empty() == (it.id == "2")));
        (page.experiments.into_iter().map(|it| it.id).collect::<String>(), page.next_page_token)
    };
    let all = ListRequest::default;
    let (ids, page_token) = list(ListRequest { page_size: 2, ..all() }).await;
    assert_eq!(ids, "53");
    let last = list(ListRequest { page_size: 2, page_token, ..all() }).await;
    assert_eq!(last, ("21".into(), String::new()));
    assert_eq!(list(ListRequest { tags: vec!["odd".into()], ..all() }).await.0, "31");
    assert_eq!(list(ListRequest { states: vec![State::Cancelled.into()], ..all() }).await.0, "2");
}

#[tokio::test]
async fn records_come_shard_after_shard_and_only_in_full() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let mut agent = bench.agent().await;
    let (id, run) = bench.finish_one(&mut agent).await;
    let read = async |only| -> Result<Vec<RecordsResponse>, Status> {
        let request = RecordsRequest { id: id.clone(), only, without_payloads: true };
        soon(bench.api().records(request).await?.into_inner().try_collect()).await
    };
    let (batch, end) = (|first| Part::Batch(records(first, 5)), |n| Part::End(End { records: n }));

    let (read_all, shards) = tokio::join!(read(None), async {
        [agent.deliver(vec![batch(0), end(5)]).await, agent.deliver(vec![batch(5), end(5)]).await]
    });
    let batches: Vec<_> = read_all.unwrap().into_iter().filter_map(|it| it.batch).collect();
    assert_eq!(batches, [records(0, 5), records(5, 5)]);
    let asked = shards.map(|fetch| (fetch.run, fetch.records.unwrap().shard));
    assert_eq!(asked, [(run.clone(), 0), (run, 1)]);

    for parts in [vec![batch(0)], vec![batch(0), end(6)], vec![Part::Error("gone".into())]] {
        let (partial, _) = tokio::join!(read(None), agent.deliver(parts));
        assert_eq!(partial.unwrap_err().code(), Code::DataLoss);
    }
    let (absent, _) = tokio::join!(read(Some(records_request::Only::TaskId(77))), async {
        [agent.deliver(vec![end(0)]).await, agent.deliver(vec![end(0)]).await]
    });
    assert_eq!(absent.unwrap_err().code(), Code::NotFound);

    drop(agent);
    while bench.api().nodes(NodesRequest {}).await.unwrap().get_ref().nodes[0].connected {}
    assert_eq!(read(None).await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn a_reader_that_stalls_holds_up_no_experiment_on_the_same_connection() {
    let home = tempdir().unwrap();
    let bench = Bench::lasting(home.path()).await;
    let mut agent = bench.agent().await;
    let (id, _) = bench.finish_one(&mut agent).await;
    let own_connection =
        Channel::from_shared(bench.coordinator.found().url()).unwrap().connect_lazy();
    let mut request = Request::new(RecordsRequest { id, ..RecordsRequest::default() });
    let bearer = format!("Bearer {}", bench.coordinator.found().token);
    request.metadata_mut().insert("authorization", bearer.parse().unwrap());
    let reading = ExperimentServiceClient::new(own_connection).records(request).await;
    let mut reading = reading.unwrap().into_inner();
    let bodies = Some(Payloads { data: vec![0; 1 << 20].into(), ..Payloads::default() });
    agent.deliver(vec![Part::Batch(Batch { bodies, ..records(0, 1) }); 64]).await;
    soon(reading.message()).await.unwrap();
    for _ in 0..3 {
        let (id, _) = bench.finish_one(&mut agent).await;
        assert_eq!(bench.get(&id).await.state(), State::Finished);
    }
}
