//! A whole agent, between a coordinator and a component that the tests play.

mod fakes;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use smial_agent::{Agent, Config, Credential, Error, NodeRole};
use smial_grpc::session_response::Message;
use smial_grpc::{Assignment, Component, Member, Party, Phase};
use smial_link::Side;
use smial_runtime::SocketPath;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use crate::fakes::{Coordinator, Puppet, Puppets, Session, TOKEN};

const LOG_LIMIT_BYTES: usize = 6 << 20;

fn config(home: &Path, coordinator: SocketAddr) -> Config {
    Config {
        // Too long for a socket address.
        home: home.join("long".repeat(30)),
        name: "here".into(),
        coordinator: format!("http://{coordinator}"),
        credential: Credential::Token(TOKEN.into()),
        advertise: None,
        labels: [].into(),
        slots: 1,
        roles: vec![NodeRole::Benchmark, NodeRole::System, NodeRole::Store],
        listen: ([127, 0, 0, 1], 0).into(),
        shards: 1,
        runs_processes: false,
        containers: smial_agent::ContainerPolicy::default(),
        program: "smial".into(),
        cache_limit_bytes: 0,
        disk_limit_bytes: 0,
        coordinator_files: None,
        log_limit_bytes: LOG_LIMIT_BYTES as u64,
    }
}

/// A run whose one component, the system, has started.
struct Stage {
    agent: Agent,
    coordinator: Arc<Coordinator>,
    sessions: mpsc::Receiver<Session>,
    session: Session,
    assignment: Assignment,
    system: Puppet,
    home: TempDir,
}

impl Stage {
    async fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let (coordinator, address, mut sessions) = Coordinator::start();
        let (puppets, mut started) = mpsc::channel(1);
        let agent = Agent::start_with(config(home.path(), address), Box::new(Puppets(puppets)));
        let agent = agent.await.unwrap();
        agent.registered().await.unwrap();
        let session = sessions.recv().await.unwrap();
        let member = Member {
            node: "here".into(),
            address: session.registration.address.clone(),
            certificate: session.registration.certificate.clone(),
            shards: 1,
            slot: 0,
            slots: 1,
            benchmark: true,
            system: true,
        };
        let system = Component {
            name: "system".into(),
            node: "here".into(),
            side: Side::System.into(),
            start: 1,
            ..Component::default()
        };
        let assignment = Assignment {
            run: "1".into(),
            phase: Phase::Initialising.into(),
            time_left_ms: 600_000,
            members: vec![member],
            components: vec![system],
            ..Assignment::default()
        };
        session.send(Message::Assignment(assignment.clone())).await;
        let system = started.recv().await.unwrap();
        Self { agent, coordinator, sessions, session, assignment, system, home }
    }

    async fn connect(&self) -> UnixStream {
        UnixStream::connect(SocketPath::new(&self.system.socket).unwrap().as_path()).await.unwrap()
    }
}

async fn in_time(test: impl Future<Output = ()>) {
    tokio::time::timeout(Duration::from_secs(120), test).await.expect("the test hangs");
}

#[tokio::test]
async fn a_refusal_is_final() {
    in_time(async {
        let home = tempfile::tempdir().unwrap();
        let (_coordinator, address, _sessions) = Coordinator::start();
        let config = Config {
            credential: Credential::Token("guess".into()),
            ..config(home.path(), address)
        };
        let agent = Agent::start(config).await.unwrap();
        let error = agent.registered().await.unwrap_err();
        assert_eq!(error.to_string(), "the coordinator refused this agent: wrong token");
        assert!(matches!(agent.failed().await, Error::Refused(_)));
    })
    .await;
}

#[tokio::test]
async fn a_malformed_frame_is_reported_after_the_log_so_far() {
    in_time(async {
        let mut stage = Stage::new().await;
        stage.system.output.write_all(b"first\n").await.unwrap();
        stage.coordinator.log.subscribe().wait_for(|log| !log.is_empty()).await.unwrap();
        stage.system.output.write_all(b"last\n").await.unwrap();
        stage.connect().await.write_all(&[0, 0, 0, 2, 0xff, 0xff]).await.unwrap();
        let fault = stage.session.report_when(|it| it.fault.is_some()).await.fault.unwrap();
        assert_eq!((fault.party(), &*fault.component), (Party::System, "system"));
        assert!(fault.message.contains("malformed frame"), "{}", fault.message);
        assert_eq!(*stage.coordinator.log.borrow(), b"first\nlast\n");
    })
    .await;
}

#[tokio::test]
async fn a_flood_fails_the_run_and_the_log_keeps_its_start() {
    in_time(async {
        let mut stage = Stage::new().await;
        while stage.system.output.write_all(&[b'x'; 50_000]).await.is_ok() {}
        let fault = stage.session.report_when(|it| it.fault.is_some()).await.fault.unwrap();
        assert_eq!(fault.party(), Party::System);
        assert!(fault.message.contains("flooded its log"), "{}", fault.message);
        assert_eq!(stage.coordinator.log.borrow().len(), LOG_LIMIT_BYTES);
    })
    .await;
}

#[tokio::test]
async fn a_side_is_at_fault_when_the_coordinator_has_no_more_room_for_its_logs() {
    in_time(async {
        let mut stage = Stage::new().await;
        stage.system.output.write_all(b"the last straw").await.unwrap();
        let fault = stage.session.report_when(|it| it.fault.is_some()).await.fault.unwrap();
        assert_eq!(fault.party(), Party::System);
        assert!(fault.message.contains("its side together"), "{}", fault.message);
    })
    .await;
}

#[tokio::test]
async fn an_agent_left_alone_keeps_the_log_and_the_deadline_and_reports_later() {
    in_time(async {
        let mut stage = Stage::new().await;
        stage.coordinator.away.store(true, Ordering::SeqCst);
        // More than a writer may be ahead of a coordinator that is there.
        let written: Vec<_> = (0..=250).cycle().take(5 << 20).collect();
        stage.system.output.write_all(&written).await.unwrap();
        let last_word = Assignment { revision: 1, time_left_ms: 0, ..stage.assignment };
        stage.session.send(Message::Assignment(last_word)).await;
        drop(stage.session);
        stage.system.ended.cancelled().await;

        stage.coordinator.away.store(false, Ordering::SeqCst);
        let mut session = stage.sessions.recv().await.unwrap();
        let mut report = session.registration.runs[0].clone();
        if report.done() != Phase::Stopping {
            report = session.report_when(|it| it.done() == Phase::Stopping).await;
        }
        assert!(report.fault.unwrap().message.contains("ran out"));
        assert!(*stage.coordinator.log.borrow() == written);
    })
    .await;
}

#[tokio::test]
async fn a_link_past_the_limit_is_refused() {
    in_time(async {
        let stage = Stage::new().await;
        let mut links = Vec::new();
        for _ in 0..=1024 {
            links.push(stage.connect().await);
            tokio::task::yield_now().await;
        }
        let mut refusal = Vec::new();
        links[1024].read_to_end(&mut refusal).await.unwrap();
        assert!(refusal.ends_with(b"a component may have 1024 links open at once"));
    })
    .await;
}

#[tokio::test]
async fn shutting_down_ends_the_components_and_frees_the_folder() {
    in_time(async {
        let stage = Stage::new().await;
        let (_coordinator, address, _sessions) = Coordinator::start();
        let config = config(stage.home.path(), address);
        assert!(matches!(Agent::start(config.clone()).await, Err(Error::FolderInUse(_))));
        stage.agent.shutdown().await;
        assert!(stage.system.ended.is_cancelled() && !stage.system.socket.exists());
        Agent::start(config).await.unwrap().shutdown().await;
    })
    .await;
}
