//! The tree of containers: their names, variables and ends.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use smial_amqp::Peer;
use smial_catalog::turtle::{BROKER_HOST, CONTROLLER_ROLE};
use smial_catalog::{Description, MAIN_ROLE};
use smial_sdk::{Exit, NewContainer, Side};

use super::{CONTROLLER, Conductor, Effect, SYSTEM};
use crate::limits::{LAST_WORDS, NAME_SETTLES, STUCK, VARIABLE_BYTES};
use crate::rdf::{benchmark_model, experiment, iri_of, system_model, to_json_ld};
use crate::wire::{self, command, put_blob, write_command};

/// What HOBBIT reports for a container that was stopped or has vanished.
const KILLED: u8 = 137;
const STEM_CHARACTERS: usize = 30;

pub(super) struct Container {
    pub name: String,
    pub side: Side,
    pub parent: Option<Peer>,
    pub state: State,
    /// When whoever waits for it was told its name.
    pub named_ns: Option<u64>,
    is_unwanted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Starting,
    Running,
    /// Its end has not been announced: it may have said things that are still to be read.
    Ended {
        code: u8,
        heard_ns: u64,
    },
    Announced,
    Unstarted,
}

impl Container {
    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Starting | State::Running)
    }
}

impl Conductor {
    pub(super) fn start_first_containers(&mut self) -> Result<()> {
        let Self { setup, session, .. } = &*self;
        let parameters = to_json_ld(&benchmark_model(setup))?;
        let for_controller = vec![
            // HOBBIT's manual has the second spelling, and its code the first.
            ("BENCHMARK_PARAMETERS_MODEL", parameters.clone()),
            ("BENCHMARK_PARAMETERS_MODEL_KEY", parameters),
            ("HOBBIT_EXPERIMENT_URI", experiment(session).into_string()),
            ("HOBBIT_SYSTEM_URI", iri_of(&setup.system).into_string()),
        ];
        let for_system = vec![("SYSTEM_PARAMETERS_MODEL", to_json_ld(&system_model(setup)?)?)];
        let first = [
            first_container(&setup.benchmark, Side::Benchmark, CONTROLLER_ROLE, for_controller)?,
            first_container(&setup.system, Side::System, MAIN_ROLE, for_system)?,
        ];
        for container in first {
            let peer = self.add(&container.image, container.side(), None);
            self.start(peer, container);
        }
        Ok(())
    }

    pub(super) fn add(&mut self, image: &str, side: Side, parent: Option<Peer>) -> Peer {
        let last = image.rsplit('/').next().unwrap_or_default().split([':', '@']).next();
        let plain =
            |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' };
        let stem: String =
            last.unwrap_or_default().chars().take(STEM_CHARACTERS).map(plain).collect();
        let peer = Peer(self.containers.len());
        let name = format!("{stem}-{}{}", peer.0 + 1, (self.name_suffix)());
        let name = name.trim_start_matches('-').to_owned();
        let state = State::Starting;
        self.containers.push(Container {
            name,
            side,
            parent,
            state,
            named_ns: None,
            is_unwanted: false,
        });
        peer
    }

    /// Adds the platform's variables, where the container's own do not set them.
    pub(super) fn start(&mut self, peer: Peer, mut container: NewContainer) {
        container.name = self.containers[peer.0].name.clone();
        for (name, value) in [
            ("HOBBIT_CONTAINER_NAME", container.name.clone()),
            ("HOBBIT_SESSION_ID", self.session.clone()),
            ("HOBBIT_RABBIT_HOST", BROKER_HOST.to_owned()),
            ("HOBBIT_HARDWARE_NODES", self.nodes.all.to_string()),
            ("HOBBIT_HARDWARE_NODES_BENCHMARK", self.nodes.benchmark.to_string()),
            ("HOBBIT_HARDWARE_NODES_SYSTEM", self.nodes.system.to_string()),
        ] {
            container.environment.entry(name.to_owned()).or_insert(value);
        }
        self.effects.push_back(Effect::Start(peer, container));
    }

    pub fn started(&mut self, peer: Peer, outcome: Result<(), String>, now_ns: u64) {
        let container = &mut self.containers[peer.0];
        container.state = if outcome.is_ok() { State::Running } else { State::Unstarted };
        match outcome.map_err(|why| format!("could not be started: {why}")) {
            Ok(()) if container.is_unwanted => {
                self.effects.push_back(Effect::Stop(container.name.clone()))
            }
            Ok(()) => {}
            Err(what) if container.parent.is_none() => self.fail_to_create(peer, &what),
            Err(what) => {
                self.miss(peer, &what, now_ns);
                self.crashes.push((peer, what));
            }
        }
        self.answer_starts(now_ns);
    }

    /// A start has failed or was refused, and whoever asked for it may wait for ever.
    pub(super) fn miss(&mut self, peer: Peer, what: &str, now_ns: u64) {
        if self.containers[peer.0].side == Side::Benchmark || !self.has_begun {
            self.missing.get_or_insert((peer, what.to_owned()));
            self.heard_ns = now_ns;
        }
        self.warn(peer, what);
    }

    fn fail_to_create(&mut self, peer: Peer, what: &str) {
        match self.containers[peer.0].side {
            Side::System => self.fail(peer, "SystemCreationError", what),
            _ => self.fail(peer, "BenchmarkCreationError", what),
        }
    }

    pub(super) fn stop(&mut self, peer: Peer, now_ns: u64) {
        let container = &mut self.containers[peer.0];
        if std::mem::replace(&mut container.is_unwanted, true) || container.state != State::Running
        {
            return;
        }
        match self.storage == Some(peer) {
            true => container.state = State::Ended { code: KILLED, heard_ns: now_ns },
            false => self.effects.push_back(Effect::Stop(container.name.clone())),
        }
    }

    pub(super) fn end_storage(&mut self, now_ns: u64) {
        let storage = self.storage.map(|peer| &mut self.containers[peer.0]);
        if let Some(storage) = storage.filter(|storage| storage.is_live()) {
            storage.state = State::Ended { code: 0, heard_ns: now_ns };
        }
    }

    pub fn exited(&mut self, peer: Peer, exit: Exit, now_ns: u64) {
        let code = match exit {
            Exit { stopped: false, code: Some(code), .. } => code as u8,
            Exit { stopped: false, signal: Some(signal), .. } => 128 | signal as u8,
            _ => KILLED,
        };
        let how = match exit.out_of_memory {
            true => "was killed for using too much memory".to_owned(),
            false => format!("exited with code {code}"),
        };
        let container = &mut self.containers[peer.0];
        container.state = State::Ended { code, heard_ns: now_ns };
        if peer == SYSTEM && !self.has_begun {
            return self.fail(peer, "SystemCrashed", &format!("{how} before the start"));
        }
        if code != 0 && (!container.is_unwanted || peer == CONTROLLER) {
            self.crashes.push((peer, how));
        }
    }

    /// Announces the ends that nothing can overtake any more. `speakers` have just published.
    pub fn settle(
        &mut self,
        is_connected: impl Fn(Peer) -> bool,
        speakers: &BTreeSet<Peer>,
        now_ns: u64,
    ) {
        let since = |then_ns| Duration::from_nanos(now_ns.saturating_sub(then_ns));
        if !speakers.is_empty() || self.containers.iter().any(|it| it.state == State::Starting) {
            self.heard_ns = now_ns;
        }
        if let Some((peer, what)) = self.missing.take_if(|_| since(self.heard_ns) >= STUCK) {
            self.fail_to_create(peer, &what);
        }
        for peer in (0..self.containers.len()).map(Peer) {
            let container = &mut self.containers[peer.0];
            let State::Ended { code, heard_ns } = &mut container.state else { continue };
            if speakers.contains(&peer) {
                *heard_ns = now_ns;
            }
            let is_heard_out = !is_connected(peer) || since(*heard_ns) >= LAST_WORDS;
            let is_known = container.named_ns.is_some_and(|named| since(named) >= NAME_SETTLES);
            if self.is_over || !is_heard_out || !(is_known || peer == CONTROLLER) {
                continue;
            }
            let mut notice = Vec::new();
            put_blob(&mut notice, container.name.as_bytes());
            notice.push(*code);
            container.state = State::Announced;
            if peer == CONTROLLER {
                return self.conclude();
            }
            let notice = write_command(wire::BROADCAST, command::CONTAINER_TERMINATED, &notice);
            self.effects.push_back(Effect::Publish(notice));
            for child in (0..self.containers.len()).map(Peer) {
                if self.containers[child.0].parent == Some(peer) {
                    self.stop(child, now_ns);
                }
            }
        }
    }
}

fn first_container(
    description: &Description,
    side: Side,
    role: &str,
    variables: Vec<(&str, String)>,
) -> Result<NewContainer> {
    let container = description.roles.get(role).and_then(|launch| launch.container.as_ref());
    let image =
        container.with_context(|| format!("`{}` has no image", description.name))?.image.clone();
    let mut environment = BTreeMap::new();
    for (name, value) in variables {
        let bytes = name.len() + 1 + value.len();
        ensure!(
            bytes <= VARIABLE_BYTES,
            "{name} has {bytes} bytes, and Linux allows a variable 128 KiB"
        );
        environment.insert(name.to_owned(), value);
    }
    Ok(NewContainer {
        side: side.into(),
        role: role.to_owned(),
        image,
        environment,
        ..Default::default()
    })
}
