//! What containers ask of the platform: starts, stops, usage and error reports.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, json};
use smial_amqp::Peer;
use smial_catalog::check_image;
use smial_catalog::turtle::CHILD_ROLE;
use smial_sdk::{NewContainer, Side, Usage};

use super::containers::State;
use super::{Conductor, Effect};
use crate::limits::{CONTAINERS, ERROR_REPORTS, REQUEST_BYTES, WAITING_REPLIES};
use crate::rdf::{ErrorReport, iri_of};
use crate::storage::{Settings, is_default_storage};
use crate::wire::{ReplyTo, command};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StartRequest {
    image: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    parent: Option<String>,
    environment_variables: Option<Vec<Option<String>>>,
    network_aliases: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct StopRequest {
    #[serde(rename = "containerName", alias = "containerId")]
    name: String,
}

pub(super) struct PendingStart {
    /// That of the side that asked.
    half: usize,
    reply_to: Option<ReplyTo>,
    /// `None` if the request was refused.
    container: Option<Peer>,
}

/// The error leaves out the text, which may be one side's secret.
fn parse<T: DeserializeOwned>(payload: &[u8]) -> Result<T, String> {
    if payload.len() > REQUEST_BYTES {
        return Err(format!("the request is larger than {} MiB", REQUEST_BYTES >> 20));
    }
    serde_json::from_slice(payload).map_err(|error| {
        format!("the request is not the JSON that it should be, at column {}", error.column())
    })
}

impl Conductor {
    pub(super) fn request_start(
        &mut self,
        sender: Peer,
        payload: &[u8],
        reply_to: Option<ReplyTo>,
        now_ns: u64,
    ) {
        let granted = parse(payload).and_then(|request| self.grant(sender, request));
        if let Err(why) = &granted {
            let what = format!("could not start a container: {why}");
            match self.containers[sender.0].is_live() {
                true => self.miss(sender, &what, now_ns),
                false => self.warn(sender, &what),
            }
        }
        let (half, container) = (self.half(sender), granted.ok());
        let waiting = self.starts.iter().filter(|it| it.half == half);
        if container.is_some() || waiting.count() < WAITING_REPLIES {
            self.starts.push(PendingStart { half, reply_to, container });
        }
        self.answer_starts(now_ns);
    }

    fn grant(&mut self, sender: Peer, request: StartRequest) -> Result<Peer, String> {
        let StartRequest { image, kind, parent, environment_variables, network_aliases } = request;
        check_image(&image).map_err(|error| format!("{:.200}", error.to_string()))?;
        let own_side = self.containers[sender.0].side;
        let side = if kind.as_deref() == Some("system") { Side::System } else { own_side };
        if self.containers.iter().filter(|it| it.side == side).count() == CONTAINERS {
            return Err(format!("a side may start at most {CONTAINERS}"));
        }
        let parent = parent.and_then(|name| self.find(sender, &name)).unwrap_or(sender);
        if self.containers[parent.0].state == State::Announced {
            return Err("its parent has ended".to_owned());
        }
        let variables =
            environment_variables.iter().flatten().flatten().filter_map(|it| it.split_once('='));
        let environment: BTreeMap<_, _> =
            variables.map(|(name, it)| (name.into(), it.into())).collect();
        let settings = Settings::new(&environment, &self.session);
        let is_storage = side == Side::Benchmark && is_default_storage(&image);
        if is_storage && self.storage.is_some() {
            return Err("an experiment has only one default evaluation storage".to_owned());
        }
        if side == Side::Benchmark {
            self.effects.push_back(Effect::Guard(settings.queues.clone()));
        }
        let peer = self.add(&image, side, Some(parent));
        if is_storage {
            (self.storage, self.containers[peer.0].state) = (Some(peer), State::Running);
            self.effects.push_back(Effect::OpenStorage(settings));
            self.announce(command::STORAGE_READY, &[]);
        } else {
            let (side, role, aliases) =
                (side.into(), CHILD_ROLE.into(), network_aliases.unwrap_or_default());
            self.start(
                peer,
                NewContainer { side, role, image, environment, aliases, ..Default::default() },
            );
        }
        Ok(peer)
    }

    /// A client that sends no correlation ID takes replies in the order of its requests.
    pub(super) fn answer_starts(&mut self, now_ns: u64) {
        let Self { starts, containers, effects, .. } = self;
        let mut held_up = HashSet::new();
        starts.retain(|PendingStart { reply_to, container, .. }| {
            let container = container.map(|peer| &mut containers[peer.0]);
            let in_order =
                reply_to.as_ref().filter(|it| it.correlation.is_none()).map(|it| &it.queue);
            let is_starting = container.as_ref().is_some_and(|it| it.state == State::Starting);
            if is_starting || in_order.is_some_and(|queue| held_up.contains(queue)) {
                held_up.extend(in_order.cloned());
                return true;
            }
            let name = container.filter(|it| it.state != State::Unstarted).map_or("", |it| {
                it.named_ns = Some(now_ns);
                &it.name
            });
            effects.extend(reply_to.as_ref().map(|to| Effect::Publish(to.reply(name.as_bytes()))));
            false
        });
    }

    pub(super) fn request_stop(&mut self, sender: Peer, payload: &[u8], now_ns: u64) {
        let unknown = || "it has none of that name".to_owned();
        match parse(payload)
            .and_then(|StopRequest { name }| self.find(sender, &name).ok_or_else(unknown))
        {
            Ok(target) => self.stop(target, now_ns),
            Err(why) => self.refuse(sender, "stop a container", &why),
        }
    }

    /// To the system, the benchmark's containers do not exist.
    fn find(&self, asker: Peer, name: &str) -> Option<Peer> {
        let side = self.containers[asker.0].side;
        let mut all = self.containers.iter();
        all.position(|it| it.name == name && (side == Side::Benchmark || it.side == side)).map(Peer)
    }

    fn refuse(&mut self, sender: Peer, wish: &str, why: &str) {
        self.warn(sender, &format!("could not {wish}: {why}"));
    }

    pub(super) fn request_usage(&mut self, sender: Peer, reply_to: Option<ReplyTo>) {
        let Some(reply_to) = reply_to else { return };
        if self.usage_requests.iter().all(Vec::is_empty) {
            self.effects.push_back(Effect::MeasureUsage);
        }
        let waiting = &mut self.usage_requests[self.half(sender)];
        match waiting.len() {
            WAITING_REPLIES => self.effects.push_back(Effect::Publish(reply_to.reply(&[]))),
            _ => waiting.push(reply_to),
        }
    }

    pub fn measured(&mut self, usage: Usage) {
        let parts = [
            ("cpuStats", "totalUsage", usage.cpu_ns.map(|ns| ns / 1_000_000)),
            ("diskStats", "fsSizeSum", usage.disk_bytes),
            ("memoryStats", "usageSum", usage.memory_bytes),
        ];
        let parts = parts.map(|(part, key, value)| Some((part.to_owned(), json!({ key: value? }))));
        let is_running = self.containers.iter().any(|it| it.side == Side::System && it.is_live());
        let body = match is_running {
            true => json!(parts.into_iter().flatten().collect::<Map<_, _>>()).to_string(),
            false => String::new(),
        };
        let waiting = std::mem::take(&mut self.usage_requests).into_iter().flatten();
        let replies = waiting.map(|to| to.reply(body.as_bytes()));
        self.effects.extend(replies.map(Effect::Publish));
    }

    pub(super) fn report_error(&mut self, sender: Peer, payload: &[u8]) {
        let report: ErrorReport = match parse(payload) {
            Ok(report) => report,
            Err(why) => return self.refuse(sender, "report an error", &why),
        };
        let half = self.half(sender);
        self.error_reports[half] += 1;
        if self.error_reports[half] <= ERROR_REPORTS {
            let author = [&*self.setup.benchmark, &*self.setup.system][half];
            self.results.add_error(&report, iri_of(author));
            let label = report.label.as_deref().unwrap_or("it has no label");
            self.warn(sender, &format!("reported an error: {label:.200}"));
        }
    }
}
