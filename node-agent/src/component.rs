//! The actor of one component. It lasts across the component's restarts, as do its socket and log.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use smial_grpc::{Cause, Party};
use smial_link::{Exit, Side};
use smial_router::Router;
use smial_runtime::{Instance, Site, SocketPath, Started};
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use crate::limits::OUTPUT_GRACE;
use crate::log::{Allowance, Log, LogError};
use crate::run::{self, Event, party};
use crate::{Services, socket};

pub enum Message {
    Start(Box<smial_grpc::Component>),
    /// Asks it to end, and kills it after this long.
    Stop(Duration),
    /// From its own watcher.
    Ended(Exit),
}

/// Who a component is, and the way to its run.
pub struct Identity {
    pub name: String,
    pub side: Side,
    /// It knows nothing of the platform, which hears of it only through its conductor.
    pub is_conducted: bool,
    pub run: ActorRef<run::Message>,
}

impl Identity {
    pub fn tell(&self, message: run::Message) {
        // A run that has ended needs no news.
        let _ = self.run.cast(message);
    }

    /// Fails the run for something that the component did.
    pub fn blame(&self, error: impl Display) {
        self.fail(party(Some(self.side)), error);
    }

    /// Fails the run for something that happened to the component.
    pub fn blame_node(&self, error: impl Display) {
        self.fail(Party::Platform, error);
    }

    fn fail(&self, party: Party, error: impl Display) {
        let message = format!("`{}`: {error}", self.name);
        let component = self.name.clone();
        let cause = Cause { party: party.into(), message, component, ..Cause::default() };
        self.tell(Event::Fault(cause).into());
    }

    fn runtime_failed(&self, error: smial_runtime::Error) {
        match error {
            smial_runtime::Error::Description(_) => self.blame(error),
            smial_runtime::Error::Node(_) => self.blame_node(error),
        }
    }

    fn log_failed(&self, error: LogError) {
        match error {
            LogError::Flooded(_) | LogError::SideFlooded => self.blame(error),
            LogError::Local(_) => self.blame_node(error),
            // Whether that fails the run is for the coordinator to say.
            LogError::Refused(_) => tracing::debug!(component = self.name, %error),
        }
    }
}

/// What a component's actor starts with.
pub struct Setup {
    identity: Arc<Identity>,
    site: Arc<dyn Site>,
    socket: PathBuf,
    pub log: Arc<Log>,
    /// They serve the socket and deliver the log, and end with the actor.
    _tasks: JoinSet<()>,
}

impl Setup {
    /// Opens the component's socket and log.
    pub fn new(
        services: &Arc<Services>,
        run: &str,
        identity: Arc<Identity>,
        site: Arc<dyn Site>,
        router: Router,
        transcript: Option<&Path>,
        allowance: Allowance,
    ) -> std::io::Result<Self> {
        let folder = services.folder.create_for(run, &identity.name)?;
        let socket = folder.join("socket");
        let listener = UnixListener::bind(SocketPath::new(&socket)?.as_path())?;
        let log = Arc::new(Log::create(&folder, transcript, allowance)?);
        let mut tasks = JoinSet::new();
        if !identity.is_conducted {
            tasks.spawn(socket::serve(listener, identity.clone(), router));
        }
        tasks.spawn({
            let (log, identity) = (log.clone(), identity.clone());
            let (services, run) = (services.clone(), run.to_owned());
            async move {
                identity.log_failed(log.deliver(&services.coordinator, &run, &identity.name).await);
                log.abandon();
            }
        });
        Ok(Self { identity, site, socket, log, _tasks: tasks })
    }
}

pub struct Component;

pub struct State {
    setup: Setup,
    running: Option<Running>,
}

struct Running {
    instance: Arc<dyn Instance>,
    /// Its watcher, its probe, and any timer that kills it.
    tasks: JoinSet<()>,
}

impl Actor for Component {
    type Msg = Message;
    type State = State;
    type Arguments = Setup;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        setup: Setup,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State { setup, running: None })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Start(component) => state.start(&component, myself).await,
            Message::Stop(grace) => state.stop(grace).await,
            Message::Ended(exit) => {
                state.running = None;
                state.exited(exit);
            }
        }
        Ok(())
    }
}

impl State {
    async fn start(&mut self, component: &smial_grpc::Component, myself: ActorRef<Message>) {
        let Setup { identity, site, socket, log, .. } = &self.setup;
        let begun = |obstacle| Event::Begun { component: identity.name.clone(), obstacle };
        match site.start(component, socket).await {
            Ok(started) => {
                if identity.is_conducted {
                    identity.tell(begun(None).into());
                }
                let (instance, mut tasks) = (started.instance.clone(), JoinSet::new());
                tasks.spawn(probe(instance.clone(), identity.clone(), component.start));
                let watcher = watch(started, log.clone(), identity.clone());
                tasks.spawn(watcher.map(move |exit| drop(myself.cast(Message::Ended(exit)))));
                self.running = Some(Running { instance, tasks });
                return;
            }
            Err(smial_runtime::Error::Description(obstacle)) if identity.is_conducted => {
                identity.tell(begun(Some(obstacle)).into());
            }
            Err(error) => identity.runtime_failed(error),
        }
        self.exited(Exit { stopped: true, ..Exit::default() });
    }

    async fn stop(&mut self, grace: Duration) {
        let Some(running) = &mut self.running else { return };
        if grace.is_zero() {
            return running.instance.kill().await;
        }
        running.instance.terminate().await;
        let instance = running.instance.clone();
        running.tasks.spawn(async move {
            tokio::time::sleep(grace).await;
            instance.kill().await;
        });
    }

    fn exited(&self, exit: Exit) {
        let identity = &self.setup.identity;
        identity.tell(Event::Exited { component: identity.name.clone(), exit }.into());
    }
}

/// Reports ready a server that does not say so itself.
async fn probe(instance: Arc<dyn Instance>, identity: Arc<Identity>, start: u32) {
    match instance.ready().await {
        Ok(()) => identity.tell(Event::Probed { component: identity.name.clone(), start }.into()),
        Err(error) => identity.runtime_failed(error),
    }
}

/// Records one start's output, and returns its exit once the log has all of it.
async fn watch(started: Started, log: Arc<Log>, identity: Arc<Identity>) -> Exit {
    let Started { mut output, instance } = started;
    let recording = async move {
        // The output stays open until the cause is known, since closing it may end the component.
        if let Err(error) = log.record(&mut output).await {
            identity.log_failed(error);
        }
    };
    let ended = instance.wait().shared();
    tokio::select! {
        () = recording => {}
        () = ended.clone().then(|_| tokio::time::sleep(OUTPUT_GRACE)) => {}
    }
    ended.await
}
