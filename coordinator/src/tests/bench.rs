//! A coordinator on loopback, with a client and agents that follow a script.

use std::path::Path;
use std::time::Duration;

use futures::StreamExt;
use smial_grpc::agent_service_client::AgentServiceClient;
use smial_grpc::deliver_records_request::Part;
use smial_grpc::experiment_service_client::ExperimentServiceClient;
use smial_grpc::session_request::Message;
use smial_grpc::session_response::Message as Order;
use smial_grpc::source::Source as Origin;
use smial_grpc::{
    AppendLogRequest, Assignment, DeliverRecordsRequest, Experiment, Fetch, GetRequest, Heartbeat,
    NodeRole, PROTOCOL_VERSION, Phase, Registration, RunReport, SessionRequest, SessionResponse,
    Source, SubmitRequest, WatchRequest,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::{IntervalStream, ReceiverStream};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status, Streaming};

use super::model::obey;
use crate::{Config, Coordinator, Dispatch};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it happens in time")
}

#[derive(Clone)]
pub struct Bearer(pub String);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.parse().unwrap());
        Ok(request)
    }
}

pub type Authorised = InterceptedService<Channel, Bearer>;

pub fn config(home: &Path, dispatch: Dispatch) -> Config {
    let listen = ([127, 0, 0, 1], 0).into();
    Config {
        home: home.into(),
        listen,
        tls: None,
        catalog: super::catalog(),
        dispatch,
        node_timeout: PATIENCE,
        retention: crate::Retention::default(),
        publishing: crate::Publishing::default(),
        policy: crate::Policy::default(),
    }
}

pub fn named(name: &str) -> Option<Source> {
    Some(Source { source: Some(Origin::Name(name.into())) })
}

pub fn submission() -> SubmitRequest {
    SubmitRequest { benchmark: named("counting"), system: named("abacus"), ..Default::default() }
}

pub fn registration(node: &str) -> Registration {
    Registration {
        node: node.into(),
        protocol_version: PROTOCOL_VERSION,
        roles: [NodeRole::Benchmark, NodeRole::System, NodeRole::Store].map(i32::from).into(),
        shards: 2,
        ..Registration::default()
    }
}

pub struct Bench {
    pub coordinator: Coordinator,
    pub channel: Channel,
}

impl Bench {
    pub async fn lasting(home: &Path) -> Self {
        Self::start(config(home, Dispatch::Lasting)).await
    }

    pub async fn start(config: Config) -> Self {
        let coordinator = Coordinator::start(config).await.unwrap();
        let channel =
            Channel::from_shared(coordinator.found().url()).unwrap().connect().await.unwrap();
        Self { coordinator, channel }
    }

    pub fn with_token(&self, token: &str) -> Authorised {
        InterceptedService::new(self.channel.clone(), Bearer(format!("Bearer {token}")))
    }

    pub fn api(&self) -> ExperimentServiceClient<Authorised> {
        ExperimentServiceClient::new(self.with_token(&self.coordinator.found().token))
    }

    pub async fn submit(&self, request: SubmitRequest) -> String {
        self.api().submit(request).await.unwrap().into_inner().experiment.unwrap().id
    }

    pub async fn get(&self, id: &str) -> Experiment {
        let response = self.api().get(GetRequest { id: id.into() }).await;
        response.unwrap().into_inner().experiment.unwrap()
    }

    pub async fn until(&self, id: &str, holds: impl Fn(&Experiment) -> bool) -> Experiment {
        let mut news = self.api().watch(WatchRequest { id: id.into() }).await.unwrap().into_inner();
        loop {
            let experiment = soon(news.message()).await.unwrap().unwrap().experiment.unwrap();
            if holds(&experiment) {
                return experiment;
            }
        }
    }

    pub async fn ended(&self, id: &str) -> Experiment {
        self.until(id, |experiment| experiment.state().has_ended()).await
    }

    pub async fn agent(&self) -> Agent {
        self.join(registration("n")).await.unwrap()
    }

    pub async fn join(&self, registration: Registration) -> Result<Agent, Status> {
        let (node, report) = (registration.node.clone(), registration.runs.first().cloned());
        let (outbox, messages) = mpsc::channel(16);
        outbox.send(Message::Registration(registration)).await.unwrap();
        let requests = ReceiverStream::new(messages).map(|it| SessionRequest { message: Some(it) });
        let token = smial_trust::token::for_node(&self.coordinator.found().token, &node);
        let mut client = AgentServiceClient::new(self.with_token(&token));
        let orders = client.session(requests).await?.into_inner();
        Ok(Agent { node, client, outbox, orders, report: report.unwrap_or_default() })
    }

    /// Runs an experiment to its end, and gives its ID and its run.
    pub async fn finish_one(&self, agent: &mut Agent) -> (String, String) {
        let id = self.submit(submission()).await;
        let run = agent.obey_to_the_end().await;
        self.ended(&id).await;
        (id, run)
    }
}

pub struct Agent {
    node: String,
    client: AgentServiceClient<Authorised>,
    outbox: mpsc::Sender<Message>,
    pub orders: Streaming<SessionResponse>,
    pub report: RunReport,
}

impl Agent {
    pub fn keep_beating(&self) {
        let outbox = self.outbox.clone();
        let mut beats = IntervalStream::new(tokio::time::interval(Duration::from_millis(20)));
        tokio::spawn(async move {
            let beat = || Message::Heartbeat(Heartbeat::default());
            while beats.next().await.is_some() && outbox.send(beat()).await.is_ok() {}
        });
    }

    pub async fn next(&mut self) -> Order {
        soon(self.orders.message()).await.unwrap().unwrap().message.unwrap()
    }

    pub async fn send_report(&self) {
        self.outbox.send(Message::Report(self.report.clone())).await.unwrap();
    }

    pub async fn obey(&mut self, assignment: &Assignment) {
        obey(&self.node, assignment, &mut self.report);
        self.send_report().await;
    }

    /// Gives the first assignment of `phase`, which it has not acted on.
    pub async fn obey_until(&mut self, phase: Phase) -> Assignment {
        loop {
            match self.next().await {
                Order::Assignment(assignment) if assignment.phase() == phase => return assignment,
                Order::Assignment(assignment) => self.obey(&assignment).await,
                other => panic!("{other:?} came before {phase:?}"),
            }
        }
    }

    /// Gives the run that it is released from.
    pub async fn obey_to_the_end(&mut self) -> String {
        let stop = self.obey_until(Phase::Stopping).await;
        self.obey(&stop).await;
        while self.next().await != Order::Release(stop.run.clone()) {}
        self.report = RunReport::default();
        stop.run
    }

    pub async fn log(&mut self, component: &str, offset: u64, text: &str) -> Result<(), Status> {
        let (run, component) = (self.report.run.clone(), component.into());
        let request = AppendLogRequest { run, component, offset, data: text.to_owned().into() };
        self.client.append_log(request).await.map(drop)
    }

    /// Answers the next fetch.
    pub async fn deliver(&mut self, parts: Vec<Part>) -> Fetch {
        let Order::Fetch(fetch) = self.next().await else { panic!("it is not a fetch") };
        let (ticket, mut client) = (fetch.ticket, self.client.clone());
        let parts =
            parts.into_iter().map(move |it| DeliverRecordsRequest { ticket, part: Some(it) });
        tokio::spawn(async move { client.deliver_records(futures::stream::iter(parts)).await });
        fetch
    }
}
