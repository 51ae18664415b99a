//! The keys that say how a role starts.

use std::collections::BTreeMap;
use std::path::Path;

use bytesize::ByteSize;

use super::parameters::mount;
use super::sections::checked_name;
use super::table::{Entry, Fault, Result, Table};
use crate::{
    Container, Endpoint, InputError, Launch, Limits, Probe, Program, check_image, check_privilege,
};

pub(super) const KEYS: &[&str] = &[
    "builtin",
    "command",
    "env",
    "image",
    "entrypoint",
    "args",
    "ports",
    "aliases",
    "needs",
    "folders",
    "ready",
    "cpus",
    "memory",
    "shared_memory",
    "gpus",
    "privileges",
];

/// A role that has one of these is another program than the main one.
const PROGRAM_KEYS: [&str; 5] = ["builtin", "command", "image", "entrypoint", "args"];
const CONTAINER_KEYS: [&str; 5] = ["entrypoint", "args", "shared_memory", "gpus", "privileges"];

/// Docker starts no container with less.
const LEAST_MEMORY_BYTES: u64 = 6 << 20;
const MAX_GPUS: u32 = 64;

/// Reads a new role, which starts as `main` does unless it has a program of its own.
pub(super) fn read(table: &Table, main: Launch) -> Result<Launch> {
    let mut launch = Launch { folders: BTreeMap::new(), aliases: Vec::new(), ..main };
    if PROGRAM_KEYS.iter().any(|key| table.get(key).is_some()) {
        (launch.program, launch.ports, launch.ready) = (program(table)?, Vec::new(), None);
        launch.needs.clear();
        let inherited = launch.container.take().filter(|_| table.get("builtin").is_none());
        launch.container = match table.optional("image", image)? {
            Some(image) => Some(Container { image, ..Container::default() }),
            None => inherited.map(|it| Container { entrypoint: vec![], args: vec![], ..it }),
        };
        if let Some(container) = launch.container.as_mut().filter(|_| table.get("args").is_none()) {
            container.entrypoint = table.or_default("command", command)?;
        }
    }
    overlay(table, launch)
}

/// Reads the changes to a role that a section has from what it extends. All else stays.
pub(super) fn amend(table: &Table, mut launch: Launch, directory: Option<&Path>) -> Result<Launch> {
    if table.get("builtin").is_some() {
        (launch.program, launch.container, launch.needs) = (program(table)?, None, Vec::new());
        return overlay(table, launch);
    }
    if table.get("command").is_some() {
        (launch.program, launch.needs) = (program(table)?, Vec::new());
        launch.directory = directory.map(Path::to_owned);
    }
    let implied =
        if let Program::Command(words) = &launch.program { words.clone() } else { vec![] };
    if let Some(image) = table.optional("image", image)? {
        let first = || Container { entrypoint: implied.clone(), ..Container::default() };
        launch.container.get_or_insert_with(first).image = image;
    }
    if let Some(container) = &mut launch.container {
        if table.get("command").is_some() {
            (container.entrypoint, container.args) = (implied.clone(), Vec::new());
        } else if PROGRAM_KEYS.iter().any(|key| table.get(key).is_some()) {
            // The installed program would run as before, whatever was changed of its container.
            launch.program = Program::Image;
        }
        if table.get("args").is_some() && container.entrypoint == implied {
            container.entrypoint.clear();
        }
    }
    overlay(table, launch)
}

/// Lays the keys that do not choose the program over `launch`.
fn overlay(table: &Table, mut launch: Launch) -> Result<Launch> {
    match &mut launch.container {
        Some(container) => read_container(table, container)?,
        None => {
            if let Some(stray) = CONTAINER_KEYS.iter().find_map(|key| table.get(key)) {
                return Err(stray.fault("needs an `image`"));
            }
        }
    }
    let folder = |it: Entry| Ok((checked_name(it, it.key)?, mount(it)?));
    let folders = |all: Entry| all.entries()?.map(folder).collect::<Result<Vec<_>>>();
    launch.folders.extend(table.or_default("folders", folders)?);
    launch.env.extend(table.or_default("env", environment)?);
    launch.ready = table.optional("ready", probe)?.or(launch.ready);
    let ports = |ports: Entry| ports.one_or_many().into_iter().map(port).collect();
    launch.ports = table.optional("ports", ports)?.unwrap_or(launch.ports);
    launch.needs = table.optional("needs", Entry::texts)?.unwrap_or(launch.needs);
    let alias = |entry: Entry| checked_name(entry, &entry.text()?);
    let aliases = |all: Entry| all.one_or_many().into_iter().map(alias).collect();
    launch.aliases = table.optional("aliases", aliases)?.unwrap_or(launch.aliases);
    launch.limits = Limits {
        millicpus: table.optional("cpus", millicpus)?.or(launch.limits.millicpus),
        memory_bytes: table.optional("memory", memory)?.or(launch.limits.memory_bytes),
    };
    Ok(launch)
}

fn program(table: &Table) -> Result<Program> {
    let Some(builtin) = table.get("builtin") else {
        return Ok(table.optional("command", command)?.map_or(Program::Image, Program::Command));
    };
    match ["command", "image"].into_iter().find(|key| table.get(key).is_some()) {
        Some(key) => Err(builtin.fault(format!("and `{key}` exclude each other"))),
        None => Ok(Program::Builtin(checked_name(builtin, &builtin.text()?)?)),
    }
}

fn read_container(table: &Table, container: &mut Container) -> Result<()> {
    if let Some(entrypoint) = table.optional("entrypoint", command)? {
        container.entrypoint = entrypoint;
    }
    if let Some(args) = table.optional("args", Entry::texts)? {
        container.args = args;
    }
    container.shared_memory_bytes =
        table.optional("shared_memory", size)?.or(container.shared_memory_bytes);
    container.gpus = table.optional("gpus", |it| it.count(MAX_GPUS))?.unwrap_or(container.gpus);
    if let Some(privileges) = table.get("privileges") {
        let privilege = |entry| checked(entry, check_privilege);
        container.privileges =
            privileges.one_or_many().into_iter().map(privilege).collect::<Result<_>>()?;
    }
    Ok(())
}

fn checked(entry: Entry, check: fn(&str) -> std::result::Result<(), InputError>) -> Result<String> {
    let text = entry.text()?;
    check(&text).map_err(|error| Fault { message: error.0, span: entry.value.span() })?;
    Ok(text)
}

pub(super) fn image(entry: Entry) -> Result<String> {
    checked(entry, check_image)
}

fn command(entry: Entry) -> Result<Vec<String>> {
    match entry.texts()? {
        words if words.first().is_none_or(String::is_empty) => {
            Err(entry.fault("must start with a program"))
        }
        words => Ok(words),
    }
}

fn environment(table: Entry) -> Result<BTreeMap<String, String>> {
    let variable = |entry: Entry| match entry.key.is_empty() || entry.key.contains(['=', '\0']) {
        true => Err(entry.fault("cannot be the name of a variable")),
        false => Ok((entry.key.to_owned(), entry.scalar()?)),
    };
    table.entries()?.map(variable).collect()
}

fn port(entry: Entry) -> Result<u16> {
    entry.count(u16::MAX.into()).map(|port| port as u16)
}

pub(super) fn endpoint(entry: Entry) -> Result<Endpoint> {
    let table = entry.table(&["port", "path"])?;
    let path = |path: Entry| match path.text()? {
        text if text.starts_with('/') && text.bytes().all(|it| it.is_ascii_graphic()) => Ok(text),
        _ => Err(path.fault("must start with `/`, and be percent-encoded as in a URL")),
    };
    Ok(Endpoint {
        port: port(table.require("port")?)?,
        path: table.optional("path", path)?.unwrap_or_else(|| "/".into()),
    })
}

fn probe(entry: Entry) -> Result<Probe> {
    let table = entry.table(&["port", "path", "command"])?;
    match (table.get("port"), table.get("path"), table.get("command")) {
        (Some(tcp), None, None) => Ok(Probe::Tcp(port(tcp)?)),
        (Some(_), Some(_), None) => Ok(Probe::Http(endpoint(entry)?)),
        (None, None, Some(words)) => Ok(Probe::Command(command(words)?)),
        _ => Err(entry.fault("takes a `port`, a `port` and a `path`, or a `command`")),
    }
}

fn millicpus(entry: Entry) -> Result<u32> {
    let cpus = entry.scalar()?.parse::<f64>().ok().filter(|it| (0.01..=4096.0).contains(it));
    let millicpus = cpus.map(|cpus| (cpus * 1e3).round() as u32);
    millicpus.ok_or_else(|| entry.fault("must be a number of cores from 0.01 to 4096"))
}

fn size(entry: Entry) -> Result<u64> {
    let bytes = entry.scalar()?.parse().ok().map(|ByteSize(bytes)| bytes);
    let bytes = bytes.filter(|bytes| (1..1 << 60).contains(bytes));
    bytes.ok_or_else(|| entry.fault("must be a size, such as \"512MiB\" or \"4GB\""))
}

fn memory(entry: Entry) -> Result<u64> {
    match size(entry)? {
        ..LEAST_MEMORY_BYTES => Err(entry.fault("must be at least \"6MiB\"")),
        bytes => Ok(bytes),
    }
}
