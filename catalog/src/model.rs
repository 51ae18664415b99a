//! The one model that every description format is read into.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::turtle::Hobbit;
use crate::{Container, Endpoint, Kpi, Limits, Parameters, Probe, platform_kpis};

/// The role of the components that a side starts with.
pub const MAIN_ROLE: &str = "main";

/// What one file defines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub benchmarks: Vec<Benchmark>,
    pub systems: Vec<System>,
    /// What is odd about the file, but does not keep it from running.
    pub warnings: Vec<String>,
}

/// What benchmarks and systems have in common. Both dereference to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub iri: Option<String>,
    pub version: Option<String>,
    pub summary: String,
    /// A benchmark and a system fit when they share one of these.
    pub apis: BTreeSet<String>,
    /// How each role starts, [`MAIN_ROLE`] first. A system that is a URL has none.
    pub roles: IndexMap<String, Launch>,
    /// Further images that its components use.
    pub images: Vec<String>,
    pub parameters: Parameters,
    /// How long it may take to say that it is ready.
    pub ready_timeout: Option<Duration>,
    /// Set if its images speak HOBBIT's protocol.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hobbit: Option<Hobbit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Benchmark {
    #[serde(flatten)]
    pub description: Description,
    /// How long an experiment may take, unless its submitter says otherwise.
    pub timeout: Option<Duration>,
    /// It can put its tasks to a URL.
    pub endpoint: bool,
    /// It reads stored payloads, so their digests will not do.
    pub needs_payloads: bool,
    /// An answer is correct if, and only if, it equals the expected result byte for byte.
    #[serde(default)]
    pub exact_answers: bool,
    /// The parameters with which it can score stored responses again; none if it cannot.
    pub scoring: Vec<String>,
    /// What it measures, beside the platform's KPIs.
    pub kpis: IndexMap<String, Kpi>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct System {
    #[serde(flatten)]
    pub description: Description,
    /// How many components of the main role start; 0 for a URL.
    pub replicas: u32,
    pub concurrency: Option<Concurrency>,
    /// Where it already runs. It holds no credentials.
    pub url: Option<String>,
}

/// The most tasks that one replica of a system holds at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Concurrency {
    pub tasks: u32,
    /// The limit holds only while this parameter is set, and neither zero nor false.
    pub when: Option<String>,
}

/// How to start a component.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub program: Program,
    pub env: BTreeMap<String, String>,
    /// The folder of the description, where a process starts.
    pub directory: Option<PathBuf>,
    /// With a command too, it is run where the command is not.
    pub container: Option<Container>,
    /// Where it listens.
    pub ports: Vec<u16>,
    /// Further host names.
    pub aliases: Vec<String>,
    /// Programs that its command needs, beside its first word.
    pub needs: Vec<String>,
    pub ready: Option<Probe>,
    pub limits: Limits,
    /// Where a container sees the folders that it is started with, by their aliases.
    pub folders: BTreeMap<String, String>,
    /// Where it takes requests. That of a system's main role is where a driver puts the tasks.
    pub endpoint: Option<Endpoint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    /// A component that is built into Smial.
    Builtin(String),
    /// A program and its arguments.
    Command(Vec<String>),
    /// Nothing but its container.
    #[default]
    Image,
}

impl Benchmark {
    /// The meaning of a KPI, be it the benchmark's own or the platform's.
    pub fn kpi(&self, name: &str) -> Option<&Kpi> {
        self.kpis.get(name).or_else(|| platform_kpis().get(name))
    }

    pub fn fits(&self, system: &System) -> bool {
        let share_an_api = !self.apis.is_disjoint(&system.apis);
        match system.is_server() {
            true => {
                self.endpoint && (share_an_api || self.apis.is_empty() || system.apis.is_empty())
            }
            false => share_an_api && self.hobbit.is_some() == system.hobbit.is_some(),
        }
    }
}

impl System {
    /// Whether it takes its tasks at a URL, from a driver.
    pub fn is_server(&self) -> bool {
        self.url.is_some() || self.roles.get(MAIN_ROLE).is_some_and(|main| main.endpoint.is_some())
    }
}

impl Deref for Benchmark {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

impl Deref for System {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}
