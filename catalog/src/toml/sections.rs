//! The `[benchmark]` and `[system]` sections.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;

use super::launch;
use super::parameters::{self, Side};
use super::table::{Entry, Fault, Result, Table};
use crate::names::advice;
use crate::{
    Benchmark, Better, Catalog, Concurrency, Description, InputError, Kpi, Launch, MAIN_ROLE,
    Parameters, Probe, Program, System, check_name, platform_kpis,
};

const COMMON_KEYS: &[&str] = &[
    "name",
    "iri",
    "version",
    "summary",
    "apis",
    "roles",
    "parameters",
    "ready_timeout",
    "extends",
    "defaults",
];
const BENCHMARK_KEYS: &[&str] =
    &["timeout", "endpoint", "needs_payloads", "exact_answers", "scoring", "kpis"];
const SYSTEM_KEYS: &[&str] = &["replicas", "concurrency", "endpoint"];

/// Roles become part of components' names, which must fit a host name.
const MAX_ROLE_BYTES: usize = 32;
const MAX_REPLICAS: u32 = 256;

pub(super) fn benchmark(
    catalog: &Catalog,
    entry: Entry,
    directory: Option<&Path>,
) -> Result<Benchmark> {
    let table = entry.table(&[COMMON_KEYS, launch::KEYS, BENCHMARK_KEYS].concat())?;
    let mut base = base(&table, |name| catalog.benchmark(name))?.unwrap_or_default();
    let kpi = |entry: Entry| kpi(entry, base.kpis.get(entry.key).cloned().unwrap_or_default());
    let own = table.or_default("kpis", |kpis| named(kpis, kpi))?;
    base.kpis.extend(own);
    let flag = |key, inherited| Ok(table.optional(key, Entry::flag)?.unwrap_or(inherited));
    let description = description((entry, &table), base.description, Side::Benchmark, directory)?;
    let scoring = |entry: Entry| {
        let names = entry.texts()?;
        match names.iter().find(|name| !description.parameters.contains_key(*name)) {
            Some(name) => Err(entry.fault(format!("names `{name}`, which is no parameter"))),
            None => Ok(names),
        }
    };
    Ok(Benchmark {
        scoring: table.optional("scoring", scoring)?.unwrap_or(base.scoring),
        description,
        timeout: table.optional("timeout", Entry::time_limit)?.or(base.timeout),
        endpoint: flag("endpoint", base.endpoint)?,
        needs_payloads: flag("needs_payloads", base.needs_payloads)?,
        exact_answers: flag("exact_answers", base.exact_answers)?,
        ..base
    })
}

pub(super) fn system(catalog: &Catalog, entry: Entry, directory: Option<&Path>) -> Result<System> {
    let table = entry.table(&[COMMON_KEYS, launch::KEYS, SYSTEM_KEYS].concat())?;
    let (base, replicas, inherited) = match base(&table, |name| catalog.system(name))? {
        Some(base) => (base.description, base.replicas, base.concurrency),
        None => (Description::default(), 1, None),
    };
    let mut description = description((entry, &table), base, Side::System, directory)?;
    if let Some(endpoint) = table.optional("endpoint", launch::endpoint)? {
        let main = &mut description.roles[MAIN_ROLE];
        main.ready.get_or_insert(Probe::Tcp(endpoint.port));
        main.endpoint = Some(endpoint);
    }
    for launch in description.roles.values_mut() {
        let port = launch.endpoint.as_ref().map(|endpoint| endpoint.port);
        launch.ports.extend(port.filter(|port| !launch.ports.contains(port)));
    }
    let concurrency = |entry| concurrency(entry, &description.parameters);
    Ok(System {
        replicas: table.optional("replicas", |it| it.count(MAX_REPLICAS))?.unwrap_or(replicas),
        concurrency: table.optional("concurrency", concurrency)?.or(inherited),
        url: None,
        description,
    })
}

/// The catalog's entry that a section extends.
fn base<T>(
    table: &Table,
    find: impl Fn(&str) -> std::result::Result<T, InputError>,
) -> Result<Option<T>> {
    table.optional("extends", |entry| {
        let name = checked_name(entry, &entry.text()?)?;
        find(&name).map_err(|error| Fault { message: error.0, span: entry.value.span() })
    })
}

fn description(
    (entry, table): (Entry, &Table),
    base: Description,
    side: Side,
    directory: Option<&Path>,
) -> Result<Description> {
    let name = table.require("name")?;
    let name = checked_name(name, &name.text()?)?;
    let Parameters(mut parameters) = base.parameters;
    let parameter = |it: Entry| parameters::read(it, parameters.get(it.key), side, directory);
    let own = table.or_default("parameters", |all| named(all, parameter))?;
    parameters.extend(own);
    for default in table.optional("defaults", Entry::entries)?.into_iter().flatten() {
        let advice = advice(default.key, parameters.keys().map(String::as_str));
        let unknown = || default.fault(format!("is not a parameter; {advice}"));
        let parameter = parameters.get_mut(default.key).ok_or_else(unknown)?;
        parameter.default = Some(parameters::default(default, parameter, directory)?);
    }
    Ok(Description {
        name,
        iri: table.optional("iri", Entry::text)?,
        version: table.optional("version", Entry::scalar)?,
        summary: table.optional("summary", Entry::text)?.unwrap_or(base.summary),
        apis: table.optional("apis", Entry::texts)?.map_or(base.apis, BTreeSet::from_iter),
        roles: roles((entry, table), base.roles, directory)?,
        parameters: Parameters(parameters),
        ready_timeout: table.optional("ready_timeout", Entry::time_limit)?.or(base.ready_timeout),
        ..base
    })
}

/// Reads a table of named things, in order.
fn named<T>(table: Entry, read: impl Fn(Entry) -> Result<T>) -> Result<IndexMap<String, T>> {
    table.entries()?.map(|entry| Ok((checked_name(entry, entry.key)?, read(entry)?))).collect()
}

pub(super) fn checked_name(at: Entry, name: &str) -> Result<String> {
    check_name(name).map_err(|error| Fault { message: error.0, span: at.value.span() })?;
    Ok(name.to_owned())
}

fn roles(
    (entry, table): (Entry, &Table),
    mut roles: IndexMap<String, Launch>,
    directory: Option<&Path>,
) -> Result<IndexMap<String, Launch>> {
    let base = roles.get(MAIN_ROLE).cloned().unwrap_or_default();
    let former_main = base.clone();
    let base = Launch { directory: directory.map(Path::to_owned), ..base };
    // Beneath a built-in, an image stands for that of the roles which it starts.
    let main = match table.get("image").filter(|_| matches!(base.program, Program::Builtin(_))) {
        Some(image) => {
            replace_images(image, &mut roles)?;
            launch::amend(&table.without("image"), base, directory)?
        }
        None => launch::amend(table, base, directory)?,
    };
    if main.program == Program::Image && main.container.is_none() {
        return Err(entry.fault("needs a `command`, an `image` or a `builtin`"));
    }
    let role = |entry: Entry| {
        if entry.key == MAIN_ROLE {
            return Err(entry.fault("is the role that the section itself describes"));
        }
        if entry.key.len() > MAX_ROLE_BYTES {
            return Err(entry.fault(format!("is longer than {MAX_ROLE_BYTES} characters")));
        }
        let table = entry.table(&[launch::KEYS, &["endpoint"]].concat())?;
        let endpoint = table.optional("endpoint", launch::endpoint)?;
        Ok(match roles.get(entry.key).filter(|it| **it != former_main) {
            Some(inherited) => {
                let launch = launch::amend(&table, inherited.clone(), directory)?;
                Launch { endpoint: endpoint.or(launch.endpoint), ..launch }
            }
            None => Launch { endpoint, ..launch::read(&table, main.clone())? },
        })
    };
    let further = table.or_default("roles", |roles| named(roles, role))?;
    roles.insert(MAIN_ROLE.to_owned(), main);
    roles.extend(further);
    Ok(roles)
}

/// Those roles then run as containers even where their programs are installed.
fn replace_images(image: Entry, roles: &mut IndexMap<String, Launch>) -> Result<()> {
    if roles.values().all(|launch| launch.container.is_none()) {
        return Err(image.fault("has no image to replace in what this section extends"));
    }
    for launch in roles.values_mut() {
        if let Some(container) = &mut launch.container {
            (container.image, launch.program) = (launch::image(image)?, Program::Image);
        }
    }
    Ok(())
}

fn kpi(entry: Entry, base: Kpi) -> Result<Kpi> {
    if platform_kpis().contains_key(entry.key) {
        return Err(entry.fault("is measured by the platform; choose another name"));
    }
    let table = entry.table(&["iri", "unit", "better", "summary"])?;
    let directions = [("higher", Better::Higher), ("lower", Better::Lower)];
    Ok(Kpi {
        iri: table.optional("iri", Entry::text)?.or(base.iri),
        unit: table.optional("unit", Entry::text)?.unwrap_or(base.unit),
        better: table.optional("better", |better| better.choice(&directions))?.or(base.better),
        summary: table.optional("summary", Entry::text)?.unwrap_or(base.summary),
    })
}

fn concurrency(entry: Entry, parameters: &Parameters) -> Result<Concurrency> {
    if !entry.value.get_ref().is_table() {
        return Ok(Concurrency { tasks: entry.count(u32::MAX)?, when: None });
    }
    let table = entry.table(&["tasks", "when"])?;
    let parameter = |when: Entry| match when.text()? {
        name if parameters.contains_key(&name) => Ok(name),
        name => {
            let advice = advice(&name, parameters.keys().map(String::as_str));
            Err(when.fault(format!("must name a parameter; {advice}")))
        }
    };
    Ok(Concurrency {
        tasks: table.require("tasks")?.count(u32::MAX)?,
        when: table.optional("when", parameter)?,
    })
}
