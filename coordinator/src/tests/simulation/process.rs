//! One life of a coordinator, which does nothing except within [`Process::step`].

use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};

use axum::Router;
use smial_grpc::agent_service_client::AgentServiceClient;
use smial_grpc::cluster_service_client::ClusterServiceClient;
use smial_grpc::experiment_service_client::ExperimentServiceClient;
use smial_grpc::scheduling_service_client::SchedulingServiceClient;
use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;
use tonic::service::interceptor::InterceptedService;

use super::Fate;
use crate::tests::bench::{Bearer, config};
use crate::{Config, Coordinator, Dispatch, NODE_TIMEOUT};

type Channel = InterceptedService<Router, Bearer>;

#[derive(Clone)]
pub struct Api {
    routes: Router,
    token: String,
}

impl Api {
    pub fn experiments(&self) -> ExperimentServiceClient<Channel> {
        ExperimentServiceClient::new(self.channel(&self.token))
    }

    pub fn scheduling(&self) -> SchedulingServiceClient<Channel> {
        SchedulingServiceClient::new(self.channel(&self.token))
    }

    pub fn cluster(&self) -> ClusterServiceClient<Channel> {
        ClusterServiceClient::new(self.channel(&self.token))
    }

    pub fn as_node(&self, node: &str) -> AgentServiceClient<Channel> {
        AgentServiceClient::new(self.channel(&smial_trust::token::for_node(&self.token, node)))
    }

    fn channel(&self, token: &str) -> Channel {
        InterceptedService::new(self.routes.clone(), Bearer(format!("Bearer {token}")))
    }
}

/// Dropping it is a crash.
pub struct Process {
    runtime: Option<Runtime>,
    /// Holds up the one thread for blocking work. So that work never runs beside the tasks, which
    /// would make the order of events depend on the machine.
    plug: Option<mpsc::SyncSender<()>>,
    thread_ended: mpsc::Receiver<()>,
    api: Arc<OnceLock<Api>>,
}

impl Process {
    pub fn start(home: &Path, fate: &mut Fate) -> Self {
        let (time, (ended, thread_ended)) = (fate.time.clone(), mpsc::sync_channel(1));
        let runtime = Builder::new_current_thread()
            .enable_all()
            .event_interval(u32::MAX)
            // Tasks that were woken from outside go either first or last.
            .global_queue_interval(if fate.one_in(2) { 1 } else { u32::MAX })
            .max_blocking_threads(1)
            .on_thread_start(move || time.adopt())
            .on_thread_stop(move || ended.send(()).unwrap())
            .build()
            .unwrap();
        let config = Config { node_timeout: NODE_TIMEOUT, ..config(home, Dispatch::Lasting) };
        let api = Arc::new(OnceLock::new());
        let announce = api.clone();
        runtime.spawn(async move {
            let started = Coordinator::start_behind(config, |routes, found| {
                announce.get_or_init(|| Api { routes: routes.clone(), token: found.token.clone() });
                routes
            });
            let _coordinator = started.await.unwrap();
            std::future::pending::<()>().await;
        });
        let mut process = Self { runtime: Some(runtime), plug: None, thread_ended, api };
        process.do_blocking_work();
        process
    }

    /// Has the disk do what was asked of it, unless it is stalled, and then lets the tasks run.
    pub fn step(&mut self, is_stalled: bool) {
        if !is_stalled {
            self.do_blocking_work();
        }
        self.runtime().block_on(tokio::task::yield_now());
    }

    pub fn is_up(&self) -> bool {
        self.api.get().is_some()
    }

    /// Gives `None` while it is starting. Dropping the handle hangs up.
    pub fn call<F>(&self, call: impl FnOnce(Api) -> F) -> Option<AbortOnDropHandle<F::Output>>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        Some(AbortOnDropHandle::new(self.runtime().spawn(call(self.api.get()?.clone()))))
    }

    /// Has the disk do what was asked of it, with no task hearing of that.
    pub fn do_blocking_work(&mut self) {
        let ((plug, pulled), (arrive, arrived)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
        self.runtime().spawn_blocking(move || {
            arrive.send(()).unwrap();
            let _ = pulled.recv();
        });
        self.plug = Some(plug);
        arrived.recv().unwrap();
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
        self.plug = None;
        self.thread_ended.recv().unwrap();
    }
}
