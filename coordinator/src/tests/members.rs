//! What members' submissions become, and what others see of them.

use axum::response::Redirect;
use axum::routing::get;
use smial_catalog::File;
use smial_grpc::add_entries_request::Source as EntrySource;
use smial_grpc::catalog_service_client::CatalogServiceClient;
use smial_grpc::challenge_service_client::ChallengeServiceClient;
use smial_grpc::cluster_service_client::ClusterServiceClient;
use smial_grpc::experiment_service_client::ExperimentServiceClient;
use smial_grpc::source::Source as Origin;
use smial_grpc::*;
use tonic::Status;

use super::bench::{Authorised, Bench, config, named, submission};
use crate::Dispatch;
use crate::access::{Caller, Policy};
use crate::data::Downloads;
use crate::plan::SidePlan;

const BUILT_IN: &str = "[benchmark]\nname = 'lender'\napis = ['count']\nbuiltin = 'lender'\n\
    parameters.stores = { type = 'text', borrows = true, default = '' }\n\
    [system]\nname = 'store'\napis = ['count']\nbuiltin = 'store'\n\
    roles.serve = { command = ['stored'], image = 'stored:1' }";
pub const ALLOWED: &str = "https://docker.io/team";

pub struct Person(pub Authorised);

pub async fn start(home: &std::path::Path) -> Bench {
    let mut config = config(home, Dispatch::Lasting);
    config.catalog.add(File::from_toml("more", BUILT_IN, None).unwrap());
    config.policy.allowed_urls = vec![ALLOWED.parse().unwrap()];
    Bench::start(config).await
}

async fn mint(bench: &Bench, name: &str, role: TokenRole) -> Result<Person, Status> {
    let request = CreateTokenRequest { name: name.into(), role: role.into(), lifetime_ms: None };
    let mut tokens = ClusterServiceClient::new(bench.with_token(&bench.coordinator.found().token));
    Ok(Person(bench.with_token(&tokens.create_token(request).await?.into_inner().text)))
}

pub async fn person(bench: &Bench, name: &str, role: TokenRole) -> Person {
    mint(bench, name, role).await.unwrap()
}

fn file(text: &str) -> DescriptionFile {
    DescriptionFile { file_name: "own.toml".into(), text: text.into(), ..<_>::default() }
}

fn system(rest: &str) -> SubmitRequest {
    let text = format!("[system]\napis = ['count']\n{rest}");
    SubmitRequest {
        system: Some(Source { source: Some(Origin::File(file(&text))) }),
        ..submission()
    }
}

pub fn set(name: &str, text: &str) -> Vec<Setting> {
    vec![Setting { name: name.into(), text: text.into() }]
}

impl Person {
    fn challenges(&self) -> ChallengeServiceClient<Authorised> {
        ChallengeServiceClient::new(self.0.clone())
    }

    pub fn catalog(&self) -> CatalogServiceClient<Authorised> {
        CatalogServiceClient::new(self.0.clone())
    }

    pub async fn add(&self, text: &str, public: bool) {
        self.try_adding(text, public).await.unwrap();
    }

    pub async fn try_adding(&self, text: &str, public: bool) -> Result<(), Status> {
        let (source, public) = (Some(EntrySource::File(file(text))), Some(public));
        self.catalog()
            .add_entries(AddEntriesRequest { source, public, ..<_>::default() })
            .await
            .map(drop)
    }

    pub async fn submit(&self, request: SubmitRequest) -> Result<Experiment, Status> {
        let taken = ExperimentServiceClient::new(self.0.clone()).submit(request).await?;
        self.get(&taken.into_inner().experiment.unwrap().id).await
    }

    async fn get(&self, id: &str) -> Result<Experiment, Status> {
        let found =
            ExperimentServiceClient::new(self.0.clone()).get(GetRequest { id: id.into() }).await;
        Ok(found?.into_inner().experiment.unwrap())
    }

    pub async fn organise(
        &self,
        task: ChallengeTask,
        at: u64,
        replace: bool,
    ) -> Result<(), Status> {
        let task = ChallengeTask { name: "t".into(), ranking: vec!["zeal".into()], ..task };
        let definition = Some(ChallengeDefinition {
            name: "c".into(),
            visible: true,
            tasks: vec![task],
            execution_unix_ms: at,
            publication_unix_ms: at,
            ..<_>::default()
        });
        self.challenges().put_challenge(PutChallengeRequest { definition, replace }).await.map(drop)
    }

    async fn register(&self, system: &str, system_parameters: Vec<Setting>) -> ChallengeEntry {
        let (challenge, system) = ("c".into(), system.into());
        let request = RegisterRequest { challenge, system, system_parameters, ..<_>::default() };
        self.challenges().register(request).await.unwrap().into_inner().entry.unwrap()
    }
}

pub fn tomorrow() -> u64 {
    crate::clock::time_of_day() + 86_400_000
}

#[tokio::test]
async fn what_a_member_has_a_hand_in_runs_in_containers() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let (red, admin) = (
        person(&bench, "red", TokenRole::Member).await,
        person(&bench, "boss", TokenRole::Admin).await,
    );
    let commands = |experiment: Experiment| {
        let details = experiment.details.unwrap();
        [details.benchmark, details.system].map(|it| it.unwrap().json.contains("\"command\""))
    };
    let borrowing = |name| SubmitRequest {
        benchmark: named("lender"),
        system: named(name),
        parameters: set("stores", name),
        ..submission()
    };
    assert_eq!(commands(admin.submit(borrowing("store")).await.unwrap()), [true; 2]);
    assert_eq!(commands(red.submit(borrowing("store")).await.unwrap()), [false; 2]);
    let own = "[system]\nname = 'own'\nextends = 'store'\n\
               roles.serve = { command = ['mine'], image = 'team/mine:1' }";
    red.add(own, false).await;
    assert!(red.submit(borrowing("own")).await.unwrap_err().message().contains("cannot lend"));
}

#[tokio::test]
async fn a_member_names_neither_the_nodes_images_nor_the_entries_of_others() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let (red, tan) = (
        person(&bench, "red", TokenRole::Member).await,
        person(&bench, "tan", TokenRole::Member).await,
    );
    for image in ["built-here", "docker.io/other/private:1", "teams/mine"] {
        let refusal = red.submit(system(&format!("name = 'own'\nimage = '{image}'"))).await;
        assert!(refusal.unwrap_err().message().contains("smial image add"), "{image}");
    }
    let called = |name| system(&format!("name = '{name}'\nimage = 'team/mine:1'"));
    tan.add("[system]\nname = 'tans'\nextends = 'abacus'", true).await;
    for name in ["abacus", "tans"] {
        assert!(red.submit(called(name)).await.unwrap_err().message().contains("rename yours"));
    }
    tan.submit(called("tans")).await.unwrap();
    red.submit(called("own")).await.unwrap();
}

#[test]
fn a_conductor_starts_only_listed_images_for_a_member() {
    let open = SidePlan { images: vec!["helper".into()], ..SidePlan::default() };
    assert_eq!(open.admit_image("gold:1").unwrap(), "gold:1");
    let kept = SidePlan { keeps_to_its_images: true, ..open };
    assert_eq!(kept.admit_image("docker.io/library/helper:latest").unwrap(), "helper");
    assert_eq!(kept.admit_image("gold:1"), None);
}

#[tokio::test]
async fn a_file_of_many_entries_is_not_stored_with_each() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let red = person(&bench, "red", TokenRole::Member).await;
    let remark = format!("#{}\n", "x".repeat(100_000));
    let entry = |number| format!("[[system]]\nname = 's{number}'\napis = ['a']\nimage = 'i:1'\n");
    for (count, has_text) in [(1, true), (100, false)] {
        red.add(&String::from_iter((0..count).map(entry).chain([remark.clone()])), false).await;
        let request = GetEntryRequest { name: format!("s{}", count - 1), ..<_>::default() };
        let found = red.catalog().get_entry(request).await.unwrap().into_inner();
        let file = found.entry.unwrap().file.unwrap();
        assert_eq!((&*file.file_name, !file.text.is_empty()), ("own.toml", has_text));
    }
}

#[tokio::test]
async fn variables_are_for_a_descriptions_owner() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let (red, tan) = (
        person(&bench, "red", TokenRole::Member).await,
        person(&bench, "tan", TokenRole::Member).await,
    );
    let own = "name = 'own'\nimage = 'team/mine:1'\nenv = { KEY = 'canary' }";
    red.add(&format!("[system]\napis = ['count']\n{own}"), true).await;
    let id = red.submit(system(own)).await.unwrap().id;
    for (reader, is_owner) in [(&red, true), (&tan, false)] {
        let request = GetEntryRequest { name: "own".into(), ..<_>::default() };
        let entry = format!("{:?}", reader.catalog().get_entry(request).await.unwrap());
        for seen in [entry, format!("{:?}", reader.get(&id).await.unwrap())] {
            assert!(seen.contains("KEY") && seen.contains("canary") == is_owner, "{seen}");
        }
    }
}

#[tokio::test]
async fn no_token_of_an_admin_passes_for_a_members() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let refusal = mint(&bench, "operator/ci", TokenRole::Member).await.err().unwrap();
    assert!(refusal.message().contains("admin or guest"));
    mint(&bench, "operator/screen", TokenRole::Guest).await.unwrap();
    let red = person(&bench, "red", TokenRole::Member).await;
    let role = Some(TokenRole::Admin.into());
    let promotion = UpdateUserRequest { name: "red".into(), role, ..<_>::default() };
    bench.operator().update_user(promotion).await.unwrap();
    assert!(red.submit(submission()).await.unwrap_err().message().contains("admin or guest"));
}

#[tokio::test]
async fn a_practice_split_cannot_be_what_the_task_hides() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let host = person(&bench, "host", TokenRole::Organiser).await;
    let data = set("data", &format!("{ALLOWED}/gold#sha256={}", "0".repeat(64)));
    let task = |parameters, secret_parameters, practice| ChallengeTask {
        benchmark: "counting".into(),
        hidden: true,
        parameters,
        secret_parameters,
        practice: Some(PracticeSplit { parameters: practice }),
        ..<_>::default()
    };
    for (task, why) in [
        (task(vec![], vec![], vec![]), "the task itself"),
        (ChallengeTask { practice: None, ..task(data.clone(), vec![], vec![]) }, "the same `data`"),
        (task(data.clone(), vec![], set("tasks", "1")), "the same `data`"),
        (task(vec![], set("tasks", "10"), vec![]), "the same `tasks`"),
    ] {
        let refusal = host.organise(task, tomorrow(), false).await.unwrap_err();
        assert!(refusal.message().contains(why), "{refusal}");
    }
    host.organise(task(data, set("tasks", "99"), vec![]), tomorrow(), false).await.unwrap();
}

#[tokio::test]
async fn an_entry_keeps_its_secrets_its_benchmarks_and_its_system() {
    let home = tempfile::tempdir().unwrap();
    let bench = start(home.path()).await;
    let host = person(&bench, "host", TokenRole::Organiser).await;
    let (red, fan) = (
        person(&bench, "red", TokenRole::Member).await,
        person(&bench, "fan", TokenRole::Guest).await,
    );
    let quiz = "[benchmark]\nname = 'quiz'\nextends = 'counting'\n\
                parameters.seed = { type = 'integer', default = 777 }";
    host.add(quiz, false).await;
    let own = "[system]\nname = 'own'\nextends = 'abacus'";
    red.add(own, false).await;
    let task =
        ChallengeTask { benchmark: "quiz".into(), parameters: set("tasks", "3"), ..<_>::default() };
    host.organise(task.clone(), tomorrow(), false).await.unwrap();
    let smoke_test = red.register("own", set("beads", "42")).await.smoke_test.unwrap().experiment;
    assert_eq!(red.get(&smoke_test).await.unwrap().parameters_json, r#"{"tasks":3}"#);
    assert!(host.get(&smoke_test).await.unwrap().parameters_json.contains("777"));

    host.organise(task, 1, true).await.unwrap();
    // Every change first does what is due.
    let tend = async || {
        let closed =
            host.challenges().close_challenge(CloseChallengeRequest { name: "c".into() }).await;
        closed.unwrap().into_inner().challenge.unwrap().entries.remove(0).runs
    };
    let id = tend().await.remove(0).experiment;
    bench.api().cancel(CancelRequest { id: id.clone() }).await.unwrap();
    assert!(tend().await[0].published);
    for (reader, sees) in [(&host, true), (&red, true), (&fan, false)] {
        assert_eq!(reader.get(&id).await.unwrap().system_parameters_json.contains("42"), sees);
    }

    red.catalog()
        .remove_entry(RemoveEntryRequest { name: "own".into(), ..<_>::default() })
        .await
        .unwrap();
    red.add(&format!("{own}\nsummary = 'Knows the answers'"), false).await;
    let rerun = RerunEntryRequest { challenge: "c".into(), entry: 1, reason: "outage".into() };
    host.challenges().rerun_entry(rerun).await.unwrap();
    assert!(tend().await[1].refusal.contains("has been removed"));
}

#[test]
fn only_an_admin_learns_which_experiment_is_in_the_way() {
    let reason = "`n` is kept for experiment 12, which is ahead of it";
    let waiting = Experiment { waiting_reason: reason.into(), ..Experiment::default() };
    let told = |role| Caller::User { name: "me".into(), role }.view(waiting.clone()).unwrap();
    assert_eq!(told(TokenRole::Admin).waiting_reason, reason);
    let vague = "`n` is kept for another experiment, which is ahead of it";
    assert_eq!(told(TokenRole::Member).waiting_reason, vague);
}

#[tokio::test]
async fn a_download_from_an_allowed_url_is_not_led_elsewhere() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = format!("http://{}", listener.local_addr().unwrap());
    let routes = axum::Router::new()
        .route("/open/in", get(async || Redirect::to("/open/file")))
        .route("/open/out", get(async || Redirect::to("/closed/file")))
        .fallback(async || "gold");
    let server = tonic::transport::Server::builder()
        .accept_http1(true)
        .add_routes(routes.into())
        .serve_with_incoming(tonic::transport::server::TcpIncoming::from(listener));
    let _server = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(server));
    let allowed_urls = vec![format!("{site}/open").parse().unwrap()];
    let policy = Policy { allowed_urls, ..Policy::default() };
    for (path, policy, arrives) in
        [("in", &policy, true), ("out", &policy, false), ("out", &Policy::default(), true)]
    {
        let folder = tempfile::tempdir().unwrap();
        let cache = smial_cache::Cache::new(folder.path().into(), 1 << 20);
        let (url, digest) = (format!("{site}/open/{path}"), smial_cache::Blob::of(b"gold").digest);
        let progress = tokio::sync::watch::channel((0, None)).0;
        let fetched = Downloads::default().fetch(&cache, (&url, policy), digest, progress).await;
        let why = fetched.err().map(|error| format!("{error:#}"));
        assert_eq!(
            why.as_ref().map(|it| it.contains("--allow-url")),
            (!arrives).then_some(true),
            "{why:?}"
        );
    }
}
