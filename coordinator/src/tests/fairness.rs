//! What one user cannot do to another's place in the queue, results and secrets, or keep doing.

use smial_grpc::cluster_service_client::ClusterServiceClient;
use smial_grpc::experiment_service_client::ExperimentServiceClient;
use smial_grpc::findings_service_client::FindingsServiceClient;
use smial_grpc::scheduling_service_client::SchedulingServiceClient;
use smial_grpc::*;
use tonic::Code;

use super::bench::{soon, submission};
use super::members::{ALLOWED, person, set, start, tomorrow};

#[tokio::test]
async fn a_stream_ends_with_its_callers_rights() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let red = person(&bench, "red", TokenRole::Member).await;
    let boss = person(&bench, "boss", TokenRole::Admin).await;
    let id = red.submit(submission()).await.unwrap().id;
    let mut agent = bench.agent().await;
    let running = agent.obey_until(Phase::Running).await;
    let mut streams = Vec::new();
    for reader in [&red, &boss] {
        let mut api = ExperimentServiceClient::new(reader.0.clone());
        let follow = LogsRequest { id: id.clone(), follow: true, ..<_>::default() };
        let watch = api.watch(WatchRequest { id: id.clone() }).await.unwrap().into_inner();
        streams.push((watch, api.logs(follow).await.unwrap().into_inner()));
    }
    agent.log("system", 0, "before").await.unwrap();
    for (_, log) in &mut streams {
        assert_eq!(soon(log.message()).await.unwrap().unwrap().data, "before");
    }

    let mut tokens = ClusterServiceClient::new(bench.with_token(&bench.coordinator.found().token));
    tokens.revoke_token(RevokeTokenRequest { name: "red".into() }).await.unwrap();
    let role = Some(TokenRole::Guest.into());
    let demotion = UpdateUserRequest { name: "boss".into(), role, ..<_>::default() };
    bench.operator().update_user(demotion).await.unwrap();
    agent.log("system", 6, "after").await.unwrap();
    agent.obey(&running).await;
    agent.obey_to_the_end().await;
    for ((mut watch, mut log), code) in
        streams.into_iter().zip([Code::Unauthenticated, Code::Unavailable])
    {
        assert_eq!(soon(log.message()).await.unwrap_err().code(), code);
        let end = loop {
            match soon(watch.message()).await {
                Ok(news) => assert!(!news.unwrap().experiment.unwrap().state().has_ended()),
                Err(end) => break end,
            }
        };
        assert_eq!(end.code(), code);
    }
}

#[tokio::test]
async fn a_member_can_only_lower_a_priority() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let red = person(&bench, "red", TokenRole::Member).await;
    let boss = person(&bench, "boss", TokenRole::Admin).await;
    let with = |priority| SubmitRequest { priority, ..submission() };
    assert_eq!(red.submit(with(1)).await.unwrap_err().code(), Code::PermissionDenied);
    let id = red.submit(with(-1)).await.unwrap().id;
    let selection = Some(Selection { ids: vec![id.clone()], ..<_>::default() });
    let raise =
        RescheduleRequest { selection: selection.clone(), priority: Some(9), ..<_>::default() };
    let mut calls = SchedulingServiceClient::new(red.0.clone());
    assert_eq!(calls.reschedule(raise.clone()).await.unwrap_err().code(), Code::PermissionDenied);
    SchedulingServiceClient::new(boss.0).reschedule(raise).await.unwrap();
    bench.api().cancel(CancelRequest { id: id.clone() }).await.unwrap();
    let again = calls.resubmit(ResubmitRequest { selection, ..<_>::default() }).await.unwrap();
    assert_eq!(bench.get(&again.get_ref().experiments[&id].id).await.priority, 0);
}

#[tokio::test]
async fn the_name_of_a_series_stands_for_one_users_runs() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let red = person(&bench, "red", TokenRole::Member).await;
    let tan = person(&bench, "tan", TokenRole::Member).await;
    let of = |series: &str| SubmitRequest { series: series.into(), ..submission() };
    let id = red.submit(of("nightly")).await.unwrap().id;
    bench.agent().await.obey_to_the_end().await;
    let finished = bench.ended(&id).await;
    red.submit(of("nightly")).await.unwrap();
    assert_eq!(tan.submit(of("nightly")).await.unwrap_err().code(), Code::AlreadyExists);

    let baseline =
        |name: &str| SetBaselineRequest { name: name.into(), experiments: vec![id.clone()] };
    let mut findings = FindingsServiceClient::new(tan.0.clone());
    assert_eq!(
        findings.set_baseline(baseline("nightly")).await.unwrap_err().code(),
        Code::AlreadyExists
    );
    findings.set_baseline(baseline("release")).await.unwrap();
    assert_eq!(red.submit(of("release")).await.unwrap_err().code(), Code::AlreadyExists);
    tan.submit(of("release")).await.unwrap();

    let mut findings =
        FindingsServiceClient::new(bench.with_token(&bench.coordinator.found().token));
    let experiments = vec![Experiment { uid: "urn:elsewhere:1".into(), ..finished }];
    let imported = findings.import(ImportRequest { experiments }).await.unwrap().into_inner();
    assert_eq!(bench.get(&imported.experiments[0].id).await.series, "nightly-imported");
}

#[tokio::test]
async fn no_member_can_run_what_a_task_hides() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let host = person(&bench, "host", TokenRole::Organiser).await;
    let file = |digit: &str| format!("{ALLOWED}/{digit}#sha256={}", digit.repeat(64));
    let quiz = format!(
        "[benchmark]\nname = 'quiz'\nextends = 'counting'\ndefaults.data = '{}'",
        file("0")
    );
    host.add(&quiz, true).await;
    let task = |benchmark: &str, secret_parameters| ChallengeTask {
        benchmark: benchmark.into(),
        hidden: true,
        secret_parameters,
        practice: Some(PracticeSplit { parameters: set("data", &file("1")) }),
        ..<_>::default()
    };
    for (task, why) in [
        (task("quiz", vec![]), "comes with the benchmark"),
        (task("quiz", set("tasks", "99")), "comes with the benchmark"),
        (task("quiz", set("data", &file("0"))), "comes with the benchmark"),
        (task("counting", vec![]), "could run the same"),
    ] {
        let refusal = host.organise(task, tomorrow(), false).await.unwrap_err();
        assert!(refusal.message().contains(why), "{refusal}");
    }
    host.organise(task("quiz", set("data", &file("2"))), tomorrow(), false).await.unwrap();

    let publish = async |public| {
        let request = SetEntryPublicRequest { name: "quiz".into(), public, ..<_>::default() };
        host.catalog().set_entry_public(request).await
    };
    publish(false).await.unwrap();
    host.organise(task("quiz", vec![]), tomorrow(), true).await.unwrap();
    for refusal in
        [publish(true).await.unwrap_err(), host.try_adding(&quiz, true).await.unwrap_err()]
    {
        assert!(refusal.message().contains("must stay private"), "{refusal}");
    }
}
