//! The agent: runs a node's share of each experiment, as its coordinator assigns it.
//!
//! A session passes assignments to the node's actor, which supervises an actor for each run, and
//! that one an actor for each component. Tasks never enter a mailbox: each stream that a component
//! opens is handed to the router.

mod address;
mod component;
mod coordinator;
mod data;
mod enrolment;
mod fetch;
mod folder;
mod host;
mod limits;
mod log;
mod node;
mod run;
mod session;
mod socket;
mod strain;
mod survey;
mod usage;

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use ractor::{Actor, ActorRef};
use smial_machine::Reports;
use smial_runtime::{HostRuntime, Runtime, Settings};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use smial_grpc::NodeRole;
pub use smial_runtime::{ContainerPolicy, DEFAULT_VXLAN_PORT};

use crate::coordinator::Coordinator;
pub use crate::enrolment::Credential;
use crate::folder::Folder;
use crate::session::Standing;

/// The usual [`Config::log_limit_bytes`].
pub const DEFAULT_LOG_LIMIT_BYTES: u64 = 256 << 20;

/// The usual [`Config::cache_limit_bytes`].
pub const DEFAULT_CACHE_LIMIT_BYTES: u64 = 100 << 30;

/// The usual [`Config::disk_limit_bytes`].
pub const DEFAULT_DISK_LIMIT_BYTES: u64 = 100 << 30;

/// How an agent is set up.
#[derive(Clone)]
pub struct Config {
    /// The agent's own folder, which holds its records. It is made if it is missing.
    pub home: PathBuf,
    /// The node's name.
    pub name: String,
    /// The coordinator's URL.
    pub coordinator: String,
    /// The credential for the coordinator.
    pub credential: Credential,
    /// What may be placed on this node.
    pub roles: Vec<NodeRole>,
    /// Where other agents reach this one over QUIC. Port 0 takes any free port.
    pub listen: SocketAddr,
    /// The address to give them instead. Without it, one that listens on all addresses gives that
    /// from which it reaches its coordinator.
    pub advertise: Option<IpAddr>,
    /// What experiments can ask for.
    pub labels: BTreeMap<String, String>,
    /// How many runs the node takes at once.
    pub slots: u32,
    /// How many shards the node holds of each run.
    pub shards: u32,
    /// Whether commands may run as plain processes. Built-in components always may.
    pub runs_processes: bool,
    /// What containers may do.
    pub containers: ContainerPolicy,
    /// The program that serves `component NAME` and `keeper`.
    pub program: PathBuf,
    /// A component that writes more than this fails its run, as does a side with four times that.
    pub log_limit_bytes: u64,
    /// The most that copies of data sets may take.
    pub cache_limit_bytes: u64,
    /// A side whose folders and containers hold more than this fails its run.
    pub disk_limit_bytes: u64,
    /// The files of a coordinator in this process. They, and those that were offered to it, are
    /// used where they lie.
    pub coordinator_files: Option<PathBuf>,
}

/// Why an agent cannot start or go on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Another agent holds the folder.
    #[error("another agent is using {0}; give each agent a data folder of its own")]
    FolderInUse(PathBuf),
    /// The coordinator's URL or the credential cannot be used.
    #[error("{0}")]
    Config(String),
    /// The machine denied something that the agent needs.
    #[error("the agent cannot start: {0}")]
    Start(String),
    /// The coordinator will not have this agent.
    #[error("the coordinator refused this agent: {0}")]
    Refused(String),
    /// A part of the agent ended without being asked to.
    #[error("the agent stopped unexpectedly")]
    Stopped,
}

impl Error {
    fn config(error: anyhow::Error) -> Self {
        Self::Config(format!("{error:#}"))
    }
}

/// What all parts of an agent use.
struct Services {
    config: Config,
    folder: Folder,
    cache: smial_cache::Cache,
    coordinator: Coordinator,
    data: smial_router::Node,
    runtime: Box<dyn Runtime>,
    reports: Reports,
}

/// A running agent. Dropping it kills its components without waiting for them.
pub struct Agent {
    node: ActorRef<node::Message>,
    session: AbortOnDropHandle<()>,
    standing: watch::Receiver<Standing>,
    address: SocketAddr,
}

impl Agent {
    /// Starts an agent, which from then on keeps trying to reach its coordinator.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let settings = Settings {
            node: config.name.clone(),
            folder: config.home.join("sites"),
            program: config.program.clone(),
            runs_commands: config.runs_processes,
            containers: config.containers.clone(),
        };
        let runtime =
            HostRuntime::new(settings).map_err(|error| Error::Start(error.to_string()))?;
        Self::start_with(config, Box::new(runtime)).await
    }

    /// Like [`start`](Self::start), with components run by `runtime`.
    pub async fn start_with(config: Config, runtime: Box<dyn Runtime>) -> Result<Self, Error> {
        let coordinator = Coordinator::new(&config.coordinator)?;
        let folder = Folder::claim(&config.home)?;
        host::raise_file_limit();
        runtime.sweep().await;
        let data = smial_router::Node::bind(config.listen, folder.records())
            .map_err(|fault| Error::Start(fault.message))?;
        let address = data.address();
        let reports = Reports::default();
        let cache = smial_cache::Cache::new(folder.cache(), config.cache_limit_bytes);
        let services =
            Arc::new(Services { config, folder, cache, coordinator, data, runtime, reports });
        let (node, _) = Actor::spawn(None, node::Node, services.clone())
            .await
            .map_err(|error| Error::Start(error.to_string()))?;
        let (announce, standing) = watch::channel(Standing::Joining);
        let session = tokio::spawn(session::maintain(services, node.clone(), announce));
        Ok(Self { node, session: AbortOnDropHandle::new(session), standing, address })
    }

    /// Where it listens for other agents.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits until the coordinator has first accepted the agent, however long it is out of reach.
    pub async fn registered(&self) -> Result<(), Error> {
        self.standing_when(|standing| !matches!(standing, Standing::Joining)).await
    }

    /// Waits until the agent cannot go on, as when its coordinator refuses it.
    pub async fn failed(&self) -> Error {
        let outcome = self.standing_when(|standing| matches!(standing, Standing::Failed(_))).await;
        outcome.err().unwrap_or(Error::Stopped)
    }

    /// Leaves the coordinator, stops every run and frees the folder.
    pub async fn shutdown(mut self) {
        self.session.abort();
        let _ = (&mut self.session).await;
        let _ = self.node.cast(node::Message::Shutdown);
        if self.node.wait(Some(limits::SHUTDOWN_TIME)).await.is_err() {
            tracing::warn!("some components were still ending when the agent stopped");
        }
    }

    async fn standing_when(&self, reached: impl FnMut(&Standing) -> bool) -> Result<(), Error> {
        match self.standing.clone().wait_for(reached).await.as_deref() {
            Ok(Standing::Failed(error)) => Err(error.clone()),
            Ok(_) => Ok(()),
            Err(_) => Err(Error::Stopped),
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.node.kill();
    }
}
