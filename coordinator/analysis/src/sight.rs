//! What is left of an experiment for someone who may not see all of it.

use serde_json::{Map, Value};
use smial_grpc::{Cause, Described, Details, Disclosure, Experiment, Party};

use crate::view::{WRONG_TASKS, redacted};

/// What someone may see of an experiment, beyond its names and its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a right of its own")]
pub struct Sight {
    /// KPIs and progress.
    pub results: bool,
    /// Whatever else the run gave rise to, in which either side could have left a text.
    pub details: bool,
    /// Records with their expected results, the benchmark's logs and its secret parameters.
    pub benchmark: bool,
    /// The system's description, with its variables and even if it is private.
    pub system: bool,
    pub system_logs: bool,
}

impl Sight {
    pub fn reads_both(self) -> bool {
        self.benchmark && self.system_logs
    }

    /// The experiment, with or without its details, less what is out of this sight.
    pub fn of(self, mut experiment: Experiment) -> Experiment {
        let sight = self;
        let terms = experiment.disclosure.clone().unwrap_or_default();
        causes(&mut experiment).for_each(|cause| censor(cause, sight));
        if !sight.benchmark {
            for json in [&mut experiment.parameters_json, &mut experiment.system_parameters_json] {
                leave_out(json, &terms.secret_parameters);
            }
            experiment.trace = None;
        }
        if !(terms.challenge.is_empty() || sight.benchmark || sight.system) {
            experiment.system_parameters_json = "{}".into();
        }
        if !sight.details {
            experiment.features_json.clear();
            if experiment.started_unix_ms.is_some() {
                experiment.waiting_reason.clear();
            }
            for warning in &mut experiment.warnings {
                warning.message = format!("{}: {WITHHELD}", warning.kind.replace('_', " "));
            }
            experiment.progress = None;
        }
        if !sight.results {
            experiment.kpis.clear();
            experiment.warnings.clear();
            experiment.load = 0;
        }
        experiment.details = experiment.details.map(|it| trimmed(it, &terms, sight));
        experiment
    }
}

/// A file gets passed on, so even its organiser exports a hidden task's run as the public sees it.
pub fn for_export(experiment: Experiment) -> Experiment {
    let is_hidden = experiment.disclosure.as_ref().is_some_and(|terms| terms.hidden);
    if is_hidden { PUBLISHED.of(experiment) } else { experiment }
}

const PUBLISHED: Sight =
    Sight { results: true, details: false, benchmark: false, system: false, system_logs: false };

const WITHHELD: &str = "only the organiser may read more";

fn causes(experiment: &mut Experiment) -> impl Iterator<Item = &mut Cause> {
    let earlier = experiment.failed_attempts.iter_mut().flat_map(|attempt| &mut attempt.cause);
    experiment.cause.iter_mut().chain(earlier)
}

/// A cause's message can hold a traceback, so it counts as a log of the side that gave it.
fn censor(cause: &mut Cause, sight: Sight) {
    let is_named = |side: &str| cause.component.starts_with(side);
    let may_read = match cause.party() {
        Party::Benchmark if !is_named("system") => sight.benchmark,
        Party::System if !is_named("benchmark") => sight.system_logs,
        Party::Platform if cause.component.is_empty() => sight.details,
        _ => sight.reads_both(),
    };
    if !may_read {
        let party = cause.party().name();
        let why = if sight.details { "only its owner may read why" } else { WITHHELD };
        let message = format!("the {party} failed; {why}");
        *cause = Cause { party: cause.party, message, ..Cause::default() };
    }
}

fn leave_out(json: &mut String, secrets: &[String]) {
    if !secrets.is_empty() {
        let mut values: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
        values.retain(|name, _| !secrets.contains(name));
        *json = Value::Object(values).to_string();
    }
}

fn trimmed(mut details: Details, terms: &Disclosure, sight: Sight) -> Details {
    if !sight.details {
        // Listing what stays keeps a field that is added later from showing by default.
        let Details { nodes, benchmark, system, timeout_ms, silence_limit_ms, .. } = details;
        details = Details {
            nodes,
            benchmark,
            system,
            timeout_ms,
            silence_limit_ms,
            ..Default::default()
        };
    }
    details.sections_json.retain(|name, _| sight.benchmark || name != WRONG_TASKS);
    let hides_benchmark = terms.private_benchmark && !sight.benchmark;
    let hides_system = terms.private_system && !sight.system;
    details.benchmark.take_if(|_| hides_benchmark);
    details.system.take_if(|_| hides_system);
    details.data.retain(|set| !(if set.benchmark { hides_benchmark } else { hides_system }));
    for (described, is_own) in
        [(&mut details.benchmark, sight.benchmark), (&mut details.system, sight.system)]
    {
        if let Some(described) = described.as_mut().filter(|_| !is_own) {
            *described = Described { json: redacted(described).to_string(), file: None };
        }
    }
    details
}
