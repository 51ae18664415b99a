//! A coordinator and a runtime that the tests play by hand.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use smial_grpc::agent_service_server::{AgentService, AgentServiceServer};
use smial_grpc::{
    AppendLogRequest, AppendLogResponse, Assignment, Component, DeliverRecordsRequest,
    DeliverRecordsResponse, ListDataRequest, ListDataResponse, ReadDataRequest, ReadDataResponse,
    Registration, RunReport, SessionRequest, SessionResponse, session_request, session_response,
};
use smial_link::{Exit, Side, Usage};
use smial_runtime::{Error, Instance, Runtime, Site, Started};
use tokio::io::DuplexStream;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Request, Response, Status, Streaming};

pub const TOKEN: &str = "secret";

/// The coordinator's end of a session. Dropping it ends the session.
pub struct Session {
    pub registration: Registration,
    requests: Streaming<SessionRequest>,
    responses: mpsc::Sender<Result<SessionResponse, Status>>,
}

impl Session {
    pub async fn send(&self, message: session_response::Message) {
        self.responses.send(Ok(SessionResponse { message: Some(message) })).await.unwrap();
    }

    pub async fn report_when(&mut self, holds: impl Fn(&RunReport) -> bool) -> RunReport {
        loop {
            match self.requests.message().await.unwrap().unwrap().message {
                Some(session_request::Message::Report(report)) if holds(&report) => return report,
                _ => {}
            }
        }
    }
}

pub struct Coordinator {
    sessions: mpsc::Sender<Session>,
    /// Of the one component that the tests have.
    pub log: watch::Sender<Vec<u8>>,
    /// While set, every call fails as it does when there is no coordinator.
    pub away: AtomicBool,
}

impl Coordinator {
    pub fn start() -> (Arc<Self>, SocketAddr, mpsc::Receiver<Session>) {
        let (sessions, accepted) = mpsc::channel(1);
        let coordinator =
            Arc::new(Self { sessions, log: watch::Sender::default(), away: false.into() });
        let incoming =
            TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let address = incoming.local_addr().unwrap();
        let service = AgentServiceServer::from_arc(coordinator.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        (coordinator, address, accepted)
    }

    fn admit<T>(&self, request: Request<T>) -> Result<T, Status> {
        if self.away.load(Ordering::SeqCst) {
            Err(Status::unavailable("away"))
        } else if *request.metadata().get("authorization").unwrap() != format!("Bearer {TOKEN}") {
            Err(Status::unauthenticated("wrong token"))
        } else {
            Ok(request.into_inner())
        }
    }
}

#[tonic::async_trait]
impl AgentService for Coordinator {
    type SessionStream = BoxStream<'static, Result<SessionResponse, Status>>;
    type ListDataStream = BoxStream<'static, Result<ListDataResponse, Status>>;
    type ReadDataStream = BoxStream<'static, Result<ReadDataResponse, Status>>;

    async fn session(
        &self,
        request: Request<Streaming<SessionRequest>>,
    ) -> Result<Response<Self::SessionStream>, Status> {
        let mut requests = self.admit(request)?;
        let first = requests.message().await?.and_then(|request| request.message);
        let Some(session_request::Message::Registration(registration)) = first else {
            return Err(Status::invalid_argument("no registration"));
        };
        let (responses, stream) = mpsc::channel(8);
        let _ = self.sessions.send(Session { registration, requests, responses }).await;
        Ok(Response::new(ReceiverStream::new(stream).boxed()))
    }

    async fn append_log(
        &self,
        request: Request<AppendLogRequest>,
    ) -> Result<Response<AppendLogResponse>, Status> {
        let piece = self.admit(request)?;
        if piece.data == "the last straw" {
            return Err(Status::failed_precondition("its side has written too much"));
        }
        if piece.offset != self.log.borrow().len() as u64 {
            return Err(Status::out_of_range("not the log's end"));
        }
        self.log.send_modify(|log| log.extend_from_slice(&piece.data));
        Ok(Response::new(AppendLogResponse {}))
    }

    async fn deliver_records(
        &self,
        _: Request<Streaming<DeliverRecordsRequest>>,
    ) -> Result<Response<DeliverRecordsResponse>, Status> {
        Err(Status::not_found("no records were asked for"))
    }

    async fn list_data(
        &self,
        _: Request<ListDataRequest>,
    ) -> Result<Response<Self::ListDataStream>, Status> {
        Err(Status::not_found("no run has data"))
    }

    async fn read_data(
        &self,
        _: Request<ReadDataRequest>,
    ) -> Result<Response<Self::ReadDataStream>, Status> {
        Err(Status::not_found("no run has data"))
    }
}

/// A started component, for a test to play.
pub struct Puppet {
    pub socket: PathBuf,
    pub output: DuplexStream,
    pub ended: CancellationToken,
}

/// Hands each start to the test.
#[derive(Clone)]
pub struct Puppets(pub mpsc::Sender<Puppet>);

impl Runtime for Puppets {
    fn sweep(&self) -> BoxFuture<'_, ()> {
        async {}.boxed()
    }

    fn prepare<'a>(&'a self, _: &'a Assignment) -> BoxFuture<'a, Result<Arc<dyn Site>, Error>> {
        async { Ok(Arc::new(self.clone()) as _) }.boxed()
    }
}

impl Site for Puppets {
    fn start<'a>(
        &'a self,
        _: &'a Component,
        socket: &'a Path,
    ) -> BoxFuture<'a, Result<Started, Error>> {
        async {
            let (output, recorded) = tokio::io::duplex(1 << 16);
            let ended = CancellationToken::new();
            let recorded = tokio_util::io::ReaderStream::new(recorded);
            let recorded = recorded.take_until(ended.clone().cancelled_owned());
            let started = Started {
                output: Box::pin(tokio_util::io::StreamReader::new(recorded)),
                instance: Arc::new(Strings(ended.clone())),
            };
            let _ = self.0.send(Puppet { socket: socket.into(), output, ended }).await;
            Ok(started)
        }
        .boxed()
    }

    fn system_usage(&self) -> Option<Usage> {
        None
    }

    fn cpu_time(&self, _: Side) -> Option<Duration> {
        None
    }

    fn remove(&self) -> BoxFuture<'_, ()> {
        async {}.boxed()
    }
}

struct Strings(CancellationToken);

impl Instance for Strings {
    fn wait(&self) -> BoxFuture<'_, Exit> {
        self.0.cancelled().map(|()| Exit { stopped: true, ..Exit::default() }).boxed()
    }

    fn terminate(&self) -> BoxFuture<'_, ()> {
        self.kill()
    }

    fn kill(&self) -> BoxFuture<'_, ()> {
        async { self.0.cancel() }.boxed()
    }
}
