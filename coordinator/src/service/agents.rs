//! The calls of agents.

use std::sync::Arc;

use futures::{StreamExt, stream};
use ractor::ActorRef;
use smial_catalog::check_name;
use smial_grpc::agent_service_server::AgentService;
use smial_grpc::session_request::Message;
use smial_grpc::session_response::Message as Order;
use smial_grpc::{
    AppendLogRequest, AppendLogResponse, DeliverRecordsRequest, DeliverRecordsResponse,
    ListDataRequest, ListDataResponse, PROTOCOL_VERSION, ReadDataRequest, ReadDataResponse,
    Registration, SessionRequest, SessionResponse,
};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::submit::check_labels;
use super::{Replies, Reply, Service, ask, invalid, stopping, storage};
use crate::Id;
use crate::access::{Action, Caller};
use crate::actors::{Session, ToNode, ToScheduler};
use crate::board::Live;
use crate::limits::{INBOX_MESSAGES, MAX_NAME_BYTES, MAX_SLOTS, OUTBOX_MESSAGES};
use crate::logs::AppendError;

#[tonic::async_trait]
impl AgentService for Service {
    type SessionStream = Replies<SessionResponse>;
    type ListDataStream = Replies<ListDataResponse>;
    type ReadDataStream = Replies<ReadDataResponse>;

    async fn session(
        &self,
        request: Request<Streaming<SessionRequest>>,
    ) -> Reply<Self::SessionStream> {
        let (caller, mut inbox) = (Caller::of(&request)?, request.into_inner());
        let Some(Message::Registration(mut registration)) =
            inbox.message().await?.and_then(|it| it.message)
        else {
            return Err(invalid("registration", "it must be the session's first message"));
        };
        check(&registration)?;
        caller.may(Action::SpeakFor(&registration.node))?;
        let mut stored_runs = std::mem::take(&mut registration.stored_runs);
        stored_runs.extend(registration.runs.iter().map(|report| report.run.clone()));
        stored_runs.sort();
        stored_runs.dedup();

        let name = registration.node.clone();
        let node = ask(&self.scheduler, |reply| ToScheduler::Node(name, reply)).await?;
        let (id, (outbox, orders)) = (rand::random(), mpsc::channel(OUTBOX_MESSAGES));
        let register = |reply| ToNode::Register(registration.into(), Session { id, outbox }, reply);
        let strays = ask(&node, register).await??;
        let (listening, closer) = (self.closing.child_token(), Closer { node, session: id });
        tokio::spawn(listening.clone().run_until_cancelled_owned(listen(inbox, closer)));
        let guard = listening.drop_guard();

        let overdue = self.overdue_orders(strays, stored_runs).await.map_err(storage)?;
        let orders = stream::iter(overdue).chain(ReceiverStream::new(orders));
        let responses = orders.map(move |order| {
            let _lasts_as_long_as_the_stream = &guard;
            Ok(SessionResponse { message: Some(order) })
        });
        let end = Status::unavailable("the coordinator ended the session: register again");
        self.stream(responses.chain(stream::iter([Err(end)])))
    }

    async fn append_log(&self, request: Request<AppendLogRequest>) -> Reply<AppendLogResponse> {
        let caller = Caller::of(&request)?;
        let AppendLogRequest { run, component, offset, data } = request.into_inner();
        if !is_plain_name(&component) {
            return Err(invalid("component", "it is not fit for a file name"));
        }
        let id = run.split('-').next().and_then(|id| id.parse::<Id>().ok());
        let live = id.and_then(|id| Some((id, self.shared.board.get(id)?)));
        let writer = |live: &Live, name: &str| live.logging.borrow().as_ref()?.writer(&run, name);
        let found = live.and_then(|(id, live)| Some((id, writer(&live, &component)?, live)));
        let unknown = || format!("run `{run:.64}` is not running here, or has no `{component}`");
        let (id, (node, side), live) = found.ok_or_else(|| Status::not_found(unknown()))?;
        caller.may(Action::SpeakFor(&node))?;
        let logs = &self.shared.logs;
        let appended = async {
            let measure = || logs.usage(id, |name| Some(writer(&live, name)?.1));
            let usage = live.log_usage.get_or_try_init(measure).await?;
            logs.append(id, &component, offset, data, usage.of(side)).await
        }
        .await;
        live.logging.send_modify(|_| {});
        match appended {
            Ok(()) => Ok(Response::new(AppendLogResponse {})),
            Err(gap @ AppendError::Gap { .. }) => Err(Status::out_of_range(gap.to_string())),
            Err(full @ AppendError::Flooded) => Err(Status::failed_precondition(full.to_string())),
            Err(AppendError::Io(error)) => {
                let fault =
                    format!("the coordinator cannot store the log of `{component}`: {error}");
                let _ = self.scheduler.cast(ToScheduler::Fault(id, fault.clone()));
                Err(Status::resource_exhausted(fault))
            }
        }
    }

    async fn deliver_records(
        &self,
        request: Request<Streaming<DeliverRecordsRequest>>,
    ) -> Reply<DeliverRecordsResponse> {
        let caller = Caller::of(&request)?;
        let taken = self.deliveries.take(caller.name(), request.into_inner());
        self.closing.run_until_cancelled(taken).await.ok_or_else(stopping)??;
        Ok(Response::new(DeliverRecordsResponse {}))
    }

    async fn list_data(&self, request: Request<ListDataRequest>) -> Reply<Self::ListDataStream> {
        self.list_files(Caller::of(&request)?.name(), request.into_inner()).await
    }

    async fn read_data(&self, request: Request<ReadDataRequest>) -> Reply<Self::ReadDataStream> {
        self.read_files(Caller::of(&request)?.name(), request.into_inner()).await
    }
}

impl Service {
    /// What a node missed while it was away. A run that is stored as running is spared even if no
    /// actor runs it: it is a lasting coordinator's, and this one is not lasting.
    async fn overdue_orders(
        &self,
        mut strays: Vec<String>,
        stored_runs: Vec<String>,
    ) -> anyhow::Result<Vec<Order>> {
        let db = &self.shared.db;
        let spared = db.running(strays.clone()).await?;
        strays.retain(|run| !spared.contains(run));
        let unwanted = db.unwanted(stored_runs).await?.into_iter().map(Order::DeleteRecords);
        Ok(strays.into_iter().map(Order::Release).chain(unwanted).collect())
    }
}

/// Tells a node's actor when either direction of a session has ended.
struct Closer {
    node: ActorRef<ToNode>,
    session: u64,
}

impl Drop for Closer {
    fn drop(&mut self) {
        let _ = self.node.cast(ToNode::Closed { session: self.session });
    }
}

async fn listen(mut inbox: Streaming<SessionRequest>, closer: Closer) {
    let (session, places) = (closer.session, Arc::new(Semaphore::new(INBOX_MESSAGES)));
    while let Ok(place) = places.clone().acquire_owned().await
        && let Ok(Some(request)) = inbox.message().await
    {
        if let Some(message) = request.message.map(Box::new) {
            let _ = closer.node.cast(ToNode::Heard { session, message, place });
        }
    }
}

fn check(registration: &Registration) -> Result<(), Status> {
    let Registration { protocol_version, version, node, .. } = registration;
    if *protocol_version != PROTOCOL_VERSION {
        return Err(Status::failed_precondition(format!(
            "the agent (release {version}) speaks protocol {protocol_version}, and the coordinator \
             (release {}) speaks {PROTOCOL_VERSION}: run the same release on both",
            env!("CARGO_PKG_VERSION")
        )));
    }
    check_name(node).map_err(|error| invalid("node", error))?;
    if registration.slots > MAX_SLOTS {
        return Err(invalid("slots", format!("a node may have at most {MAX_SLOTS}")));
    }
    check_labels("labels", &registration.labels)
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && name.len() <= MAX_NAME_BYTES && name.chars().all(is_plain)
}
