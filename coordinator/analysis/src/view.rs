//! The parts of an experiment that are stored as JSON, or spread over several fields.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use smial_catalog::{Benchmark, System, Values};
use smial_grpc::{Described, Details, Experiment, Hardware, Kpi, LabelKpis};

/// The warnings that say that the harness, not the system, was the limit.
const HARNESS_WARNINGS: [&str; 3] = ["harness_out_of_cpu", "store_stalled", "generator_slow"];

/// The section that lists the IDs of wrong answers. It goes with the records: to the benchmark's owner.
pub const WRONG_TASKS: &str = "wrong_tasks";

pub fn kpi<'a>(experiment: &'a Experiment, name: &str) -> Option<&'a Kpi> {
    experiment.kpis.iter().find(|kpi| kpi.name == name)
}

pub fn value(experiment: &Experiment, name: &str) -> Option<f64> {
    kpi(experiment, name).map(|kpi| kpi.value)
}

/// The members of a JSON object; none if it is something else.
pub fn object(json: &str) -> Values {
    serde_json::from_str(json).unwrap_or_default()
}

/// A JSON value, without quotes around a string.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The benchmark's parameters, and then the system's own as `system.NAME`.
pub fn settings(experiment: &Experiment) -> Values {
    let mut settings = object(&experiment.parameters_json);
    let mut own = object(&experiment.system_parameters_json);
    own.retain(|name, value| settings.get(name) != Some(value));
    settings.extend(own.into_iter().map(|(name, value)| (format!("system.{name}"), value)));
    settings
}

/// The numbers among the settings and the features that the run found. True counts as 1.
pub fn features(experiment: &Experiment) -> impl Iterator<Item = (String, f64)> + use<> {
    let mut all = settings(experiment);
    all.extend(object(&experiment.features_json));
    all.into_iter().filter_map(|(name, value)| {
        Some((name, value.as_f64().or(value.as_bool().map(f64::from))?))
    })
}

/// The figures per label, unless no task had one.
pub fn labels(experiment: &Experiment) -> &[LabelKpis] {
    match experiment.details.as_ref().map_or(&[][..], |details| &details.labels) {
        [only] if only.label.is_empty() => &[],
        labels => labels,
    }
}

/// The KPIs that are lists of `(x, y)` points.
pub fn kpi_series(experiment: &Experiment) -> BTreeMap<String, Vec<(f64, f64)>> {
    section(experiment, "kpi_series")
}

pub fn wrong_tasks(experiment: &Experiment) -> Vec<Value> {
    section(experiment, WRONG_TASKS)
}

pub fn has_exact_answers(experiment: &Experiment) -> bool {
    let described = experiment.details.as_ref().and_then(|it| it.benchmark.as_ref());
    described.is_some_and(|it| object(&it.json).get("exact_answers") == Some(&true.into()))
}

/// A benchmark's own account of a query or a label, which knows more than the platform can.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct Account {
    pub name: String,
    pub succeeded: Option<u64>,
    /// All that did not succeed, of which the next four are parts.
    pub failed: u64,
    pub timed_out: u64,
    pub unsupported: u64,
    pub out_of_memory: u64,
    pub wrong: Option<u64>,
    /// The size of its answer.
    pub rows: Value,
    /// Of the successes.
    pub latency_p50_ms: Option<f64>,
    pub latency_mean_ms: Option<f64>,
    /// `latency_mean_ms`, if the median is not what counts.
    pub compared_by: Option<String>,
}

/// From any section that lists objects with a `name` and a count of `succeeded` or `wrong` answers.
pub fn accounts(experiment: &Experiment) -> Vec<Account> {
    let names = experiment.details.iter().flat_map(|details| details.sections_json.keys());
    let entries = names.flat_map(|name| section::<Vec<Account>>(experiment, name));
    entries.filter(|it| !it.name.is_empty() && it.succeeded.or(it.wrong).is_some()).collect()
}

pub fn machine(Hardware { cpu, cores, memory_bytes, kernel, .. }: &Hardware) -> String {
    let gib = *memory_bytes as f64 / f64::from(1 << 30);
    // An imported result may not say.
    let parts = [
        (!cpu.is_empty()).then(|| cpu.clone()),
        (*cores > 0).then(|| format!("{cores} cores")),
        (*memory_bytes > 0).then(|| format!("{gib:.0} GiB")),
        (!kernel.is_empty()).then(|| format!("kernel {kernel}")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// What each image's name stood for: its digest, or else its ID.
pub fn images(details: &Details) -> BTreeMap<&str, &str> {
    let components = details.components.iter();
    let images = components.filter_map(|it| Some((&*it.image_name, it.image.as_ref()?)));
    images
        .map(|(name, it)| (name, if it.digest.is_empty() { &*it.id } else { &it.digest }))
        .collect()
}

/// The SHA-256 of what each `path` parameter stood for.
pub fn data(details: &Details) -> BTreeMap<&str, &str> {
    let sets = details.data.iter().filter(|it| it.image_id.is_empty() && !it.sha256.is_empty());
    sets.map(|it| (&*it.name, &*it.sha256)).collect()
}

/// The warning, if any, that the harness was saturated.
pub fn harness_limit(experiment: &Experiment) -> Option<&str> {
    let mut warnings = experiment.warnings.iter();
    warnings.find(|it| HARNESS_WARNINGS.contains(&&*it.kind)).map(|it| &*it.message)
}

fn section<T: DeserializeOwned + Default>(experiment: &Experiment, name: &str) -> T {
    let json = experiment.details.as_ref().and_then(|details| details.sections_json.get(name));
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// What an experiment was submitted with, to submit it again.
pub struct Inputs {
    pub benchmark: Benchmark,
    pub system: System,
    pub parameters: Vec<(String, String)>,
    /// Without those that the benchmark forwards.
    pub system_parameters: Vec<(String, String)>,
}

pub fn inputs(experiment: &Experiment) -> Result<Inputs, String> {
    fn read<T: DeserializeOwned>(described: Option<&Described>) -> Result<T, String> {
        let json = described.map_or("", |it| &it.json);
        serde_json::from_str(json)
            .map_err(|error| format!("its descriptions cannot be read: {error}"))
    }
    if !experiment.imported_from.is_empty() {
        return Err(format!(
            "experiment {} was imported, and what it ran is not here",
            experiment.id
        ));
    }
    let details = experiment.details.as_ref();
    let benchmark: Benchmark = read(details.and_then(|it| it.benchmark.as_ref()))?;
    let system: System = read(details.and_then(|it| it.system.as_ref()))?;
    let mut system_parameters = pairs(&experiment.system_parameters_json);
    system_parameters.retain(|(name, _)| system.parameters.contains_key(name));
    Ok(Inputs {
        benchmark,
        system,
        parameters: pairs(&experiment.parameters_json),
        system_parameters,
    })
}

/// The members of a JSON object, as a user would type them.
pub fn pairs(json: &str) -> Vec<(String, String)> {
    object(json).into_iter().map(|(name, value)| (name, plain(&value))).collect()
}

/// A description without the values of its variables, which may be secrets, and without its folder.
pub fn redacted(described: &Described) -> Value {
    let mut description = object(&described.json);
    let roles = description.get_mut("roles").and_then(Value::as_object_mut);
    for role in roles.into_iter().flat_map(Values::values_mut).filter_map(Value::as_object_mut) {
        role.shift_remove("directory");
        let variables = role.get_mut("env").and_then(Value::as_object_mut);
        variables.into_iter().flat_map(Values::values_mut).for_each(|value| *value = "".into());
    }
    description.into()
}

/// An experiment without what is private to its installation, or means nothing outside it.
pub fn portable(mut experiment: Experiment) -> Experiment {
    experiment.cause.iter_mut().for_each(|cause| cause.log_tail.clear());
    if let Some(details) = &mut experiment.details {
        for described in details.benchmark.iter_mut().chain(&mut details.system) {
            *described = Described { json: redacted(described).to_string(), file: None };
        }
        details.data.iter_mut().for_each(|set| set.local_path.clear());
    }
    Experiment { rerun_of: String::new(), trace: None, ..experiment }
}
