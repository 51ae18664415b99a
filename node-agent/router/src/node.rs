//! What outlasts runs: the QUIC endpoint and the store.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use smial_link::ReadRecords;
use smial_store::Store;
use smial_transport::quic::{Endpoint, Peer};
use smial_transport::{Batch, Greeting, Link};
use tokio::sync::{RwLock, mpsc};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::plan::{Fault, Plan, blocking};
use crate::run::Run;
use crate::{Router, shards, survey};

type Runs = Arc<Mutex<HashMap<String, Weak<Run>>>>;

/// A node's part in the data path of all its runs.
#[derive(Clone)]
pub struct Node {
    pub(crate) endpoint: Endpoint,
    pub(crate) store: Store,
    /// Held while a shard is created, which goes on even if its run is cancelled.
    pub(crate) creating: Arc<RwLock<()>>,
    /// Where queues spill, in files that have no name.
    pub(crate) folder: PathBuf,
    address: SocketAddr,
    runs: Runs,
    _listener: Arc<AbortOnDropHandle<()>>,
}

impl Node {
    /// Listens for other agents on `listen`, and keeps records under `folder`.
    pub fn bind(listen: SocketAddr, folder: PathBuf) -> Result<Self, Fault> {
        let cannot_listen =
            |error| Fault::platform(format!("cannot listen on UDP {listen}: {error}"));
        let endpoint = Endpoint::bind(listen).map_err(cannot_listen)?;
        let address = endpoint.address().map_err(cannot_listen)?;
        let (store, runs) = (Store::new(folder.clone())?, Runs::default());
        let listener =
            AbortOnDropHandle::new(tokio::spawn(listen_for_peers(endpoint.clone(), runs.clone())));
        let (creating, _listener) = (Arc::default(), Arc::new(listener));
        Ok(Self { endpoint, store, creating, folder, address, runs, _listener })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The certificate by which other agents know this one.
    pub fn certificate(&self) -> Bytes {
        self.endpoint.certificate()
    }

    /// Creates this node's shards of a run, and connects to the run's other nodes. Cancel-safe.
    pub async fn open(&self, plan: Plan) -> Result<Router, Fault> {
        Router::open(self, plan).await
    }

    /// The runs of which records are stored here.
    pub fn stored_runs(&self) -> Result<Vec<String>, Fault> {
        Ok(self.store.runs()?)
    }

    /// Joined records of a sealed shard.
    pub fn read(&self, run: &str, request: ReadRecords) -> mpsc::Receiver<Result<Batch, Fault>> {
        let (store, run, shard) = (self.store.clone(), run.to_owned(), request.shard);
        shards::read(move || store.open(&run, shard), request)
    }

    pub async fn delete(&self, run: &str) -> Result<(), Fault> {
        drop(self.creating.write().await);
        let (store, run) = (self.store.clone(), run.to_owned());
        blocking(move || store.delete(&run)).await
    }

    /// From now on, and while `run` lasts, the streams that its members open reach it.
    pub(crate) fn register(&self, run: &Arc<Run>) {
        let mut runs = self.runs.lock();
        runs.retain(|_, run| run.strong_count() > 0);
        runs.insert(run.plan.run.clone(), Arc::downgrade(run));
    }
}

async fn listen_for_peers(endpoint: Endpoint, runs: Runs) {
    let mut peers = JoinSet::new();
    while let Some(handshake) = endpoint.accept().await {
        while peers.try_join_next().is_some() {}
        let runs = runs.clone();
        peers.spawn(async move {
            let Ok(peer) = handshake.await else { return };
            while let Ok(link) = peer.accept().await {
                tokio::spawn(admit(link, peer.clone(), runs.clone()));
            }
        });
    }
}

async fn admit(mut link: Link, peer: Peer, runs: Runs) {
    let Ok(Some(Greeting::Open(open))) = link.accept().await else { return };
    if open == survey::question() {
        return link.reply(survey::answer()).await;
    }
    let run = runs.lock().get(&open.run).and_then(Weak::upgrade);
    let member = run
        .as_ref()
        .and_then(|run| run.plan.members.iter().position(|member| peer.holds(&member.certificate)));
    match (run, member, open.stream) {
        (Some(run), Some(member), Some(stream)) => run.serve_member(member, peer, stream, link),
        _ => link.refuse("this node shares no such run with you").await,
    }
}
