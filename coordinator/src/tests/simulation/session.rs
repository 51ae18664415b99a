//! An agent's connection. Like TCP it keeps its order, and loses messages only by breaking.

use std::collections::VecDeque;

use futures::StreamExt;
use smial_grpc::session_request::Message as Said;
use smial_grpc::session_response::Message as Heard;
use smial_grpc::{Registration, SessionRequest};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::Fate;
use super::process::Process;
use crate::clock::UnixMs;

/// More messages than pile up in the longest partition.
const BACKLOG: usize = 10_000;

/// Messages, each batch with its time of arrival.
struct Lane<T>(VecDeque<(UnixMs, Vec<T>)>);

impl<T: Clone> Lane<T> {
    fn send(&mut self, mut batch: Vec<T>, fate: &mut Fate) {
        if batch.is_empty() {
            return;
        }
        if fate.one_in(20) {
            batch = batch.into_iter().flat_map(|it| [it.clone(), it]).collect();
        }
        self.0.push_back((fate.shortly(), batch));
    }

    fn arrived(&mut self, now: UnixMs) -> Vec<T> {
        let due = std::iter::from_fn(|| self.0.pop_front_if(|(time, _)| *time <= now));
        due.flat_map(|(_, batch)| batch).collect()
    }
}

/// Dropping it tells the coordinator that the connection has closed.
pub struct Session {
    up: Lane<Said>,
    down: Lane<Heard>,
    to_coordinator: Sender<Said>,
    from_coordinator: Receiver<Heard>,
    _call: AbortOnDropHandle<Result<(), Status>>,
}

impl Session {
    pub fn open(process: &Process, registration: Registration, fate: &mut Fate) -> Option<Self> {
        let ((to_coordinator, said), (hear, from_coordinator)) =
            (channel(BACKLOG), channel(BACKLOG));
        let node = registration.node.clone();
        let _call = process.call(|api| async move {
            let said = ReceiverStream::new(said);
            let requests = said.map(|it| SessionRequest { message: Some(it) });
            let mut responses = api.as_node(&node).session(requests).await?.into_inner();
            while let Some(response) = responses.message().await? {
                let _ = hear.send(response.message.unwrap()).await;
            }
            Ok(())
        })?;
        let up = Lane([(fate.shortly(), vec![Said::Registration(registration)])].into());
        Some(Self { up, down: Lane([].into()), to_coordinator, from_coordinator, _call })
    }

    pub fn say(&mut self, messages: Vec<Said>, fate: &mut Fate) {
        self.up.send(messages, fate);
    }

    /// Delivers what is due both ways, and gives what has reached the agent.
    pub fn exchange(&mut self, fate: &mut Fate) -> Vec<Heard> {
        for message in self.up.arrived(fate.now()) {
            let sent = self.to_coordinator.try_send(message);
            assert!(!matches!(sent, Err(TrySendError::Full(_))), "the session is not read");
        }
        let heard = std::iter::from_fn(|| self.from_coordinator.try_recv().ok());
        self.down.send(heard.collect(), fate);
        self.down.arrived(fate.now())
    }

    /// The coordinator has ended it, and all that it said has arrived.
    pub fn is_over(&self) -> bool {
        self.from_coordinator.is_closed()
            && self.from_coordinator.is_empty()
            && self.down.0.is_empty()
    }
}
