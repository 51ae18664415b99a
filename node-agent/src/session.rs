//! The session with the coordinator, opened again whenever it breaks.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use ractor::ActorRef;
use smial_grpc::session_request::Message as Said;
use smial_grpc::session_response::Message as Heard;
use smial_grpc::{PROTOCOL_VERSION, Registration, SessionRequest, SessionResponse, SurveyReport};
use smial_machine::Order;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use tonic::{Status, Streaming};

use crate::address::Route;
use crate::coordinator::{Backoff, is_refusal};
use crate::limits::{FETCHES, HEARTBEAT_PERIOD};
use crate::{Error, Services, enrolment, fetch, host, node, survey};

/// Where the agent stands with its coordinator.
pub enum Standing {
    Joining,
    /// It has been accepted, and may or may not be connected now.
    Registered,
    Failed(Error),
}

pub async fn maintain(
    services: Arc<Services>,
    node: ActorRef<node::Message>,
    standing: watch::Sender<Standing>,
) {
    let error = tokio::select! {
        error = serve(&services, &node, &standing) => error,
        _ = node.wait(None) => Error::Stopped,
    };
    standing.send_replace(Standing::Failed(error));
}

async fn serve(
    services: &Arc<Services>,
    node: &ActorRef<node::Message>,
    standing: &watch::Sender<Standing>,
) -> Error {
    match enrolment::refresh(services).await {
        Ok(period) => tokio::select! {
            error = keep_connected(services, node, standing) => error,
            error = enrolment::keep_fresh(services, period) => error,
        },
        Err(error) => error,
    }
}

async fn keep_connected(
    services: &Arc<Services>,
    node: &ActorRef<node::Message>,
    standing: &watch::Sender<Standing>,
) -> Error {
    let mut backoff = Backoff::default();
    let url = &services.config.coordinator;
    loop {
        let route = match Route::find(services).await {
            Ok(route) => route,
            Err(error) => {
                backoff.complain_and_pause(url, &Status::unavailable(error.to_string())).await;
                continue;
            }
        };
        let (surveyed, surveys) = mpsc::channel(1);
        let requests = match requests(services, &route, surveys) {
            Ok(requests) => requests,
            Err(error) => return error,
        };
        let status = match services.coordinator.control().session(requests).await {
            Ok(responses) => {
                tracing::info!(node = services.config.name, "joined the coordinator");
                standing.send_replace(Standing::Registered);
                backoff = Backoff::default();
                obey(services, node, &route, responses.into_inner(), surveyed).await
            }
            Err(status) => status,
        };
        if is_refusal(&status) {
            return Error::Refused(status.message().to_owned());
        }
        backoff.complain_and_pause(url, &status).await;
    }
}

/// The registration, then reports and heartbeats, each made only when the connection can take it.
fn requests(
    services: &Arc<Services>,
    route: &Route,
    surveys: mpsc::Receiver<SurveyReport>,
) -> Result<impl Stream<Item = SessionRequest> + use<>, Error> {
    let Services { config, data, reports, .. } = &**services;
    let mut follower = reports.follow();
    let registration = Registration {
        node: config.name.clone(),
        protocol_version: PROTOCOL_VERSION,
        version: env!("CARGO_PKG_VERSION").into(),
        roles: config.roles.iter().map(|&role| role.into()).collect(),
        address: route.advertised(services).to_string(),
        labels: config.labels.clone(),
        slots: config.slots,
        certificate: data.certificate(),
        shards: config.shards,
        runs_processes: config.runs_processes,
        containers_obstacle: services.runtime.containers_obstacle().unwrap_or_default(),
        runs: follower.take_changed(),
        stored_runs: data.stored_runs().map_err(|fault| Error::Start(fault.message))?,
        hardware: Some(host::hardware()),
    };
    let reports = stream::unfold(follower, |mut follower| async {
        follower.changed().await?;
        Some((stream::iter(follower.take_changed()), follower))
    });
    let mut beats = tokio::time::interval_at(Instant::now(), HEARTBEAT_PERIOD);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let services = services.clone();
    let heartbeats = tokio_stream::wrappers::IntervalStream::new(beats)
        .map(move |_| Said::Heartbeat(host::heartbeat(&services.folder)));
    let surveys = tokio_stream::wrappers::ReceiverStream::new(surveys).map(Said::Surveyed);
    let news = stream::select(reports.flatten().map(Said::Report), surveys);
    Ok(stream::iter([Said::Registration(registration)])
        .chain(stream::select(news, heartbeats))
        .map(|message| SessionRequest { message: Some(message) }))
}

/// Does what the coordinator says, and returns why the session ended.
async fn obey(
    services: &Arc<Services>,
    node: &ActorRef<node::Message>,
    route: &Route,
    mut responses: Streaming<SessionResponse>,
    surveyed: mpsc::Sender<SurveyReport>,
) -> Status {
    let mut fetches = JoinSet::new();
    let mut surveying = JoinSet::new();
    loop {
        let message = match responses.message().await {
            Ok(Some(response)) => response.message,
            Ok(None) => return Status::unavailable("it ended the session"),
            Err(status) => return status,
        };
        let order = match message {
            Some(Heard::Assignment(mut assignment)) => {
                route.complete(&mut assignment.members);
                Order::Assign(Box::new(assignment))
            }
            Some(Heard::Release(run)) => Order::Release(run),
            Some(Heard::DeleteRecords(run)) => Order::DeleteRecords(run),
            Some(Heard::Fetch(fetch)) => {
                while fetches.try_join_next().is_some() {}
                if fetches.len() < FETCHES {
                    fetches.spawn(fetch::deliver(services.clone(), fetch));
                } else {
                    fetch::refuse(services, fetch.ticket).await;
                }
                continue;
            }
            Some(Heard::Survey(mut order)) => {
                route.complete(&mut order.members);
                surveying.shutdown().await;
                surveying.spawn(survey::take_part(services.clone(), order, surveyed.clone()));
                continue;
            }
            None => continue,
        };
        let _ = node.cast(node::Message::Order(order));
    }
}
