//! Checks a submission, and turns it into an experiment and its plan.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use smial_cache::{Cache, Hold};
use smial_catalog::{
    Benchmark, Catalog, Description, File, InputError, Kind, Setup, System, check_name, is_url,
};
use smial_grpc::source::Source as Origin;
use smial_grpc::{
    Described, DescriptionFile, Details, Experiment, NodeRequest, Setting, Source, State,
    SubmitRequest,
};
use tonic::Status;

use super::admission::Admission;
use super::invalid;
use super::rerun::Earlier;
use crate::clock::time_of_day;
use crate::data;
use crate::limits::{
    LONGEST_TIME_LIMIT, MAX_ATTEMPTS, MAX_DESCRIPTION_BYTES, MAX_LABELS, MAX_PARAMETERS_BYTES,
    MAX_SERIES_BYTES, MAX_TAG_BYTES, MAX_TAGS,
};
use crate::plan::Plan;

/// It looks at the files that parameters name, and so may block.
pub(super) fn validate(
    admission: &Admission,
    store: &Cache,
    (request, earlier): (SubmitRequest, Option<Earlier>),
) -> Result<(Experiment, Plan, Hold), Status> {
    if request.series.len() > MAX_SERIES_BYTES {
        return Err(invalid("series", format!("it may have at most {MAX_SERIES_BYTES} bytes")));
    }
    let catalog = &*admission.catalog;
    let sides = match &earlier {
        Some(Earlier { inputs, .. }) => (inputs.benchmark.clone(), inputs.system.clone()),
        None => sides(catalog, &request)?,
    };
    let mut setup = set_up(catalog, sides, &request)?;
    let images = admission.confine(&mut setup)?;
    let timeout = time_limit("timeout_ms", request.timeout_ms)?;
    let mut plan =
        Plan::new(&setup, timeout, time_limit("silence_limit_ms", request.silence_limit_ms)?);
    ask_for_nodes(&mut plan, &request)?;
    earlier.iter().for_each(|earlier| earlier.pin_images(&mut plan));
    admission.add_folders(&setup, &mut plan);
    let kept = earlier.as_ref().map(|it| &it.data[..]);
    let files =
        data::gather((store, catalog), (&setup, &mut plan), &request.paths, (&images, kept));
    let files = files.map_err(|why| invalid("paths", why))?;
    let details = Details {
        data: plan.data.clone(),
        benchmark: Some(described(&setup.benchmark, request.benchmark)?),
        system: Some(described(&setup.system, request.system)?),
        timeout_ms: plan.timeout_ms,
        silence_limit_ms: plan.silence_limit_ms,
        ..Details::default()
    };
    let experiment = Experiment {
        state: State::Queued.into(),
        benchmark: setup.benchmark.name.clone(),
        system: setup.system.name.clone(),
        parameters_json: plan.benchmark.parameters_json.clone(),
        system_parameters_json: plan.system.parameters_json.clone(),
        priority: request.priority,
        series: request.series,
        rerun_of: request.rerun_of,
        uid: uid(),
        tags: tags(request.tags)?,
        submitted_unix_ms: time_of_day(),
        details: Some(details),
        ..Experiment::default()
    };
    Ok((experiment, plan, files))
}

/// A random UUID.
fn uid() -> String {
    let bits = rand::random::<u128>() & !(0xf << 76 | 0x3 << 62) | (0x4 << 76 | 0x2 << 62);
    let hex = format!("{bits:032x}");
    let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &hex[range]);
    format!("urn:uuid:{}", parts.join("-"))
}

fn sides(catalog: &Catalog, request: &SubmitRequest) -> Result<(Benchmark, System), Status> {
    let benchmark = match origin("benchmark", &request.benchmark)? {
        Origin::Name(name) => catalog.benchmark(name).map_err(refuse("benchmark"))?,
        Origin::File(file) => pick(catalog, "benchmark", file, |file, name| file.benchmark(name))?,
        Origin::Url(_) => return Err(invalid("benchmark", "only a system can be a URL")),
    };
    let system = match origin("system", &request.system)? {
        Origin::Name(name) => catalog.system(name).map_err(refuse("system"))?,
        Origin::File(file) => pick(catalog, "system", file, |file, name| file.system(name))?,
        Origin::Url(url) => System::at_url(url).map_err(refuse("system"))?,
    };
    Ok((benchmark, system))
}

fn set_up(
    catalog: &Catalog,
    (benchmark, system): (Benchmark, System),
    request: &SubmitRequest,
) -> Result<Setup, Status> {
    catalog.check_fit(&benchmark, &system).map_err(refuse("system"))?;
    let base = folder("working_directory", &request.working_directory)?;
    let given = pairs("parameters", &benchmark, &request.parameters, base)?;
    let given_to_system = pairs("system_parameters", &system, &request.system_parameters, base)?;
    // Resolved alone first, so that any later error is known to be in the benchmark's.
    let owner = format!("system `{}`", system.name);
    system.parameters.resolve(&owner, &given_to_system).map_err(refuse("system_parameters"))?;
    catalog.set_up((benchmark, &given), (system, &given_to_system)).map_err(refuse("parameters"))
}

fn ask_for_nodes(plan: &mut Plan, request: &SubmitRequest) -> Result<(), Status> {
    for (field, asked, planned) in [
        ("benchmark_nodes", &request.benchmark_nodes, &mut plan.benchmark.nodes),
        ("system_nodes", &request.system_nodes, &mut plan.system.nodes),
        ("store_nodes", &request.store_nodes, &mut plan.store_nodes),
    ] {
        *planned = asked.clone().unwrap_or_default();
        check_labels(field, &planned.labels)?;
    }
    if !plan.endpoint.is_empty() && plan.system.nodes != NodeRequest::default() {
        return Err(invalid("system_nodes", "a system that is a URL has no nodes"));
    }
    match request.attempts {
        0 => {}
        attempts @ 1..=MAX_ATTEMPTS => plan.attempts = attempts,
        _ => return Err(invalid("attempts", format!("it may be at most {MAX_ATTEMPTS}"))),
    }
    Ok(())
}

pub(super) fn check_labels(
    field: &'static str,
    labels: &BTreeMap<String, String>,
) -> Result<(), Status> {
    if labels.len() > MAX_LABELS {
        return Err(invalid(field, format!("give at most {MAX_LABELS} labels")));
    }
    let mut words = labels.iter().flat_map(|(name, value)| [name, value]);
    words.try_for_each(|word| check_name(word)).map_err(refuse(field))
}

fn refuse(field: &'static str) -> impl Fn(InputError) -> Status {
    move |error| invalid(field, error)
}

fn origin<'a>(field: &'static str, source: &'a Option<Source>) -> Result<&'a Origin, Status> {
    let origin = source.as_ref().and_then(|source| source.source.as_ref());
    origin.ok_or_else(|| invalid(field, "give a name or a description"))
}

/// The benchmark or system that is meant, of those that a submitted file defines.
fn pick<T>(
    catalog: &Catalog,
    field: &'static str,
    DescriptionFile { file_name, directory, text, entry }: &DescriptionFile,
    find: impl FnOnce(File, &str) -> Result<T, InputError>,
) -> Result<T, Status> {
    if text.len() > MAX_DESCRIPTION_BYTES {
        let limit = MAX_DESCRIPTION_BYTES >> 20;
        return Err(invalid(field, format!("a description may have at most {limit} MiB")));
    }
    let file = catalog.parse(file_name, text, folder(field, directory)?);
    let found = find(file.map_err(|error| invalid(field, error))?, entry);
    found.map_err(|error| invalid(field, format!("{file_name}: {error}")))
}

fn folder<'a>(field: &'static str, path: &'a str) -> Result<Option<&'a Path>, Status> {
    match Path::new(path) {
        _ if path.is_empty() => Ok(None),
        absolute if absolute.is_absolute() => Ok(Some(absolute)),
        _ => Err(invalid(field, format!("the folder `{path}` must be an absolute path"))),
    }
}

/// The coordinator's own working folder means nothing to a caller, so paths are made absolute.
fn pairs(
    field: &'static str,
    description: &Description,
    settings: &[Setting],
    base: Option<&Path>,
) -> Result<Vec<(String, String)>, Status> {
    if settings.iter().map(|it| it.name.len() + it.text.len()).sum::<usize>() > MAX_PARAMETERS_BYTES
    {
        return Err(invalid(field, format!("they may total {} KiB", MAX_PARAMETERS_BYTES >> 10)));
    }
    let pair = |Setting { name, text }: &Setting| {
        let is_path = description.parameters.get(name).is_some_and(|it| it.kind == Kind::Path);
        if !is_path || text.is_empty() || is_url(text) || Path::new(text).is_absolute() {
            return Ok((name.clone(), text.clone()));
        }
        let why = || format!("`{name}` is a relative path, and there is no working_directory");
        let path = base.ok_or_else(|| invalid(field, why()))?.join(text);
        Ok((name.clone(), path.display().to_string()))
    };
    settings.iter().map(pair).collect()
}

pub(super) fn time_limit(field: &'static str, ms: Option<u64>) -> Result<Option<Duration>, Status> {
    match ms.map(Duration::from_millis) {
        Some(limit) if limit.is_zero() || limit > LONGEST_TIME_LIMIT => {
            Err(invalid(field, "it must be between a millisecond and ten years"))
        }
        limit => Ok(limit),
    }
}

pub(super) fn tags(given: Vec<String>) -> Result<Vec<String>, Status> {
    if given.len() > MAX_TAGS || given.iter().any(|tag| tag.is_empty() || tag.len() > MAX_TAG_BYTES)
    {
        return Err(invalid(
            "tags",
            format!("give up to {MAX_TAGS}, of 1 to {MAX_TAG_BYTES} bytes"),
        ));
    }
    let is_first = |(at, tag): &(usize, &String)| !given[..*at].contains(tag);
    Ok(given.iter().enumerate().filter(is_first).map(|(_, tag)| tag.clone()).collect())
}

fn described(model: &impl Serialize, source: Option<Source>) -> Result<Described, Status> {
    let json = serde_json::to_string(model).map_err(|error| Status::internal(error.to_string()))?;
    let file = match source.and_then(|source| source.source) {
        Some(Origin::File(file)) => Some(file),
        _ => None,
    };
    Ok(Described { json, file })
}
