//! IGUANA's suites, as experiments of `sparql`.

mod suite;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use serde_saphyr::Spanned;
use smial_catalog::{SECRET_PREFIX, System};

use self::suite::{Connection, Order, Suite, Target, Task, Time, Worker};
use crate::Conversion;
use crate::yaml::Document;

const DEFAULT_INSTANCES: u32 = 2000;
const MAX_INSTANCES: u32 = 10_000;

const FORMATS: [(&str, &str); 4] = [
    ("application/sparql-results+json", "json"),
    ("application/sparql-results+xml", "xml"),
    ("text/csv", "csv"),
    ("text/tab-separated-values", "tsv"),
];

/// Writes `NAME.toml`, with a benchmark for each experiment.
pub fn convert(document: Document<'_>, name: &str, into: &mut Conversion) -> Result<()> {
    let suite: Suite = document.parse()?;
    let mut converter = Converter { document, suite: &suite, into, logins: HashMap::new() };
    if suite.tasks.value.is_empty() {
        return Err(document.fault(&suite.tasks, "the suite has no tasks"));
    }
    let mut experiments = Vec::new();
    for (number, task) in (1..).zip(&suite.tasks.value) {
        let teams = converter.teams(task)?;
        if teams.len() > 1 {
            converter.leave_out(format!(
                "The workers of task {number} differ in more than one experiment can, so they run \
                 as {} experiments, in turn and not at once.",
                teams.len()
            ));
        }
        for (part, team) in (1..).zip(&teams) {
            let part = if teams.len() > 1 { format!("-{part}") } else { String::new() };
            let (benchmark, url) = converter.experiment(task, team, number)?;
            experiments.push((format!("{name}-{number}{part}"), benchmark, url));
        }
    }
    converter.note_the_rest();
    let mut benchmarks = Vec::new();
    for (own_name, mut benchmark, url) in experiments {
        into.runs.push(vec![format!("./{name}.toml#{own_name}"), url]);
        benchmark["name"] = own_name.into();
        benchmarks.push(benchmark);
    }
    into.describe(name, json!({ "benchmark": benchmarks }))
}

/// The entries of `workers` that one experiment can hold.
struct Team<'a> {
    first: &'a Worker,
    clients: u64,
    writers: Option<&'a Worker>,
}

impl<'a> Team<'a> {
    /// Takes the worker in, if that changes nothing about what it does.
    fn admit(&mut self, worker: &'a Worker) -> bool {
        let first = self.first;
        let shared = |it: &'a Worker| (&it.connection.value, it.completion_target);
        if shared(first) != shared(worker) {
            return false;
        }
        let own = |it: &'a Worker| (&it.queries, it.request_type, it.timeout, &it.accept_header);
        if own(first) == own(worker) {
            self.clients += worker.clients();
            return true;
        }
        let separators = [first, worker].map(|it| it.queries.separator());
        let splits_alike = separators[0] == separators[1] || separators.contains(&None);
        let fits = worker.writes() && !first.writes() && self.writers.is_none() && splits_alike;
        self.writers = self.writers.or(fits.then_some(worker));
        fits
    }
}

struct Converter<'a> {
    document: Document<'a>,
    suite: &'a Suite,
    into: &'a mut Conversion,
    /// By variable, the connection and the key whose login it holds.
    logins: HashMap<String, (String, &'static str)>,
}

impl<'a> Converter<'a> {
    fn teams(&self, task: &'a Task) -> Result<Vec<Team<'a>>> {
        let (workers, mut teams) = (&task.workers.value, Vec::<Team>::new());
        if workers.is_empty() {
            return Err(self.document.fault(&task.workers, "the task has no workers"));
        }
        task.warmup_workers.iter().try_for_each(|it| self.connection(it).map(drop))?;
        let (writers, readers): (Vec<_>, Vec<_>) = workers.iter().partition(|it| it.writes());
        for worker in readers.into_iter().chain(writers) {
            if !teams.iter_mut().any(|team| team.admit(worker)) {
                teams.push(Team { first: worker, clients: worker.clients(), writers: None });
            }
        }
        Ok(teams)
    }

    fn connection(&self, worker: &Worker) -> Result<&'a Connection> {
        let (all, wanted) = (&self.suite.connections, &worker.connection);
        let mut named = all.iter().filter(|it| it.name.value == wanted.value);
        match (named.next(), named.next()) {
            (Some(connection), None) => Ok(connection),
            (_, Some(twin)) => {
                Err(self.document.fault(&twin.name, "two connections have this name"))
            }
            (None, None) => {
                let advice =
                    smial_catalog::advice(&wanted.value, all.iter().map(|it| &*it.name.value));
                let cause = format!("there is no connection `{}`; {advice}", wanted.value);
                Err(self.document.fault(wanted, cause))
            }
        }
    }

    /// Its description, and its system's URL.
    fn experiment(&mut self, task: &Task, team: &Team, number: usize) -> Result<(Value, String)> {
        let (worker, connection) = (team.first, self.connection(team.first)?);
        let mut defaults = self.sending(worker, connection);
        defaults["clients"] = team.clients.into();
        defaults["warmup"] = json!(self.warmup(task, worker, number));
        defaults["penalty"] = json!(self.penalty().map(|millis| format!("{millis}ms")));
        defaults["credentials_env"] = json!(self.login(connection, false));
        if let Some(writers) = team.writers {
            defaults["updates"] = json!(self.locate(&writers.queries.path));
            defaults["update_clients"] = writers.clients().into();
            defaults["separator"] =
                json!(worker.queries.separator().or(writers.queries.separator()));
            let posts = |it: &Worker| it.method() == "post";
            let is_alike = writers.timeout == worker.timeout && posts(writers) == posts(worker);
            if !is_alike || writers.queries.order == Order::Random {
                self.leave_out(format!(
                    "The updates of task {number} go in their listed order, with the `timeout` and \
                     the kind of request of its queries."
                ));
            }
        }
        if worker.writes() || team.writers.is_some() {
            let url = connection.update_endpoint.as_ref().unwrap_or(&connection.endpoint);
            defaults["update_endpoint"] = self.url(url)?.into();
            defaults["update_credentials_env"] = json!(self.login(connection, true));
        }
        let labels = [
            Some(&connection.name.value),
            connection.version.as_ref(),
            connection.dataset.as_ref(),
        ];
        let labels: Vec<_> = labels.into_iter().flatten().map(String::as_str).collect();
        let summary = format!("Task {number} of an IGUANA suite, on {}", labels.join(", "));
        let benchmark =
            json!({"name": "", "summary": summary, "extends": "sparql", "defaults": defaults});
        Ok((benchmark, self.url(&connection.endpoint)?))
    }

    /// The parameters that say what a worker sends, and how.
    fn sending(&mut self, worker: &Worker, connection: &Connection) -> Value {
        let (queries, text) =
            (&worker.queries, |Time(time)| humantime::format_duration(time).to_string());
        let mut defaults = json!({
            "queries": self.locate(&queries.path),
            "separator": queries.separator(),
            "method": worker.method(),
            "query_timeout": text(worker.timeout),
        });
        match worker.completion_target {
            Target::Number(runs) => defaults["runs"] = runs.get().into(),
            Target::Duration(time) => defaults["duration"] = text(time).into(),
        }
        if queries.order == Order::Random {
            (defaults["order"], defaults["seed"]) =
                ("shuffled".into(), (queries.seed & i64::MAX).into());
            self.leave_out("`order: random` shuffles each pass, where IGUANA draws with repeats.");
        }
        if let Some(accept) = &worker.accept_header {
            match FORMATS.iter().find(|(name, _)| accept.trim().eq_ignore_ascii_case(name)) {
                Some((_, format)) => defaults["format"] = (*format).into(),
                None => self.leave_out(format!(
                    "`acceptHeader: {accept}` is left out, for JSON or Turtle."
                )),
            }
        }
        if worker.parse_results == Some(false) && !worker.writes() {
            self.leave_out(
                "`parseResults: false` is left out: results are always read to their end.",
            );
        }
        if let Some(template) = &queries.template {
            let limit = template.limit.map_or(DEFAULT_INSTANCES, |limit| limit.get());
            defaults["instances"] = limit.min(MAX_INSTANCES).into();
            if limit > MAX_INSTANCES {
                self.leave_out(format!("A template has at most {MAX_INSTANCES} instances."));
            }
            if template.endpoint != connection.endpoint.value {
                self.leave_out(
                    "A template's `endpoint` is left out: it is filled from the measured store, or \
                     from -p reference=URL, which also checks the answers.",
                );
            }
        }
        defaults
    }

    /// The passes that come nearest to the task's warm-up.
    fn warmup(&mut self, task: &Task, worker: &Worker, number: usize) -> Option<u64> {
        let is_alike = |it: &&Worker| {
            (&it.connection.value, &it.queries.path)
                == (&worker.connection.value, &worker.queries.path)
        };
        let passes = match task.warmup_workers.iter().find(is_alike).map(|it| it.completion_target)
        {
            Some(Target::Number(passes)) if task.warmup_workers.len() == 1 => {
                return Some(passes.get());
            }
            Some(Target::Number(passes)) => passes.get(),
            _ if task.warmup_workers.is_empty() => return None,
            _ => 1,
        };
        // An extra pass of updates would change what the measured ones find.
        let passes = if worker.writes() { 0 } else { passes };
        self.leave_out(format!(
            "The `warmupWorkers` of task {number} become `warmup = {passes}`, in passes through the \
             measured queries."
        ));
        Some(passes)
    }

    fn penalty(&mut self) -> Option<u64> {
        let mut penalties = self.suite.metrics.iter().filter_map(|metric| metric.penalty);
        let first = penalties.next()?.max(1);
        if penalties.any(|other| other != first) {
            self.leave_out(format!("All metrics have the first `penalty`, of {first} ms."));
        }
        Some(first)
    }

    /// The variable that is to hold a login, which no description may.
    fn login(&mut self, connection: &Connection, for_updates: bool) -> Option<String> {
        let (login, key, ending) = match for_updates {
            false => (connection.authentication, "authentication", ""),
            true => (connection.update_authentication, "updateAuthentication", "_UPDATES"),
        };
        login?;
        let name = &connection.name.value;
        let word = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_uppercase();
        // Were two logins to share a variable, one store would be sent the other's password.
        let (stem, own) = (format!("{SECRET_PREFIX}{word}{ending}"), (name.clone(), key));
        let mut variables =
            [stem.clone()].into_iter().chain((2..).map(|it| format!("{stem}_{it}")));
        let variable =
            variables.find(|it| *self.logins.entry(it.clone()).or_insert(own.clone()) == own)?;
        self.leave_out(format!(
            "The `{key}` of {name} is not copied: set {variable} to USER:PASSWORD."
        ));
        Some(variable)
    }

    fn url(&self, url: &Spanned<String>) -> Result<String> {
        System::at_url(&url.value).map_err(|error| self.document.fault(url, error))?;
        Ok(url.value.clone())
    }

    /// IGUANA starts from its working directory, which is this one or the suite's as a rule.
    fn locate(&mut self, path: &Path) -> String {
        let beside = self.document.path.parent().map(|folder| folder.join(path));
        let found = [Some(path.to_owned()), beside].into_iter().flatten().find(|it| it.exists());
        if found.is_none() {
            self.leave_out(format!("{} is neither here nor beside the suite.", path.display()));
        }
        let path: PathBuf = found.unwrap_or_else(|| path.to_owned());
        std::path::absolute(&path).unwrap_or(path).display().to_string()
    }

    fn note_the_rest(&mut self) {
        let Suite { datasets, storages, response_body_processors, .. } = self.suite;
        for dataset in datasets.iter().filter(|it| it.file.is_some()) {
            self.leave_out(format!(
                "The `file` of the dataset {} is left out: a store that Smial starts takes it as \
                 -p data=FILE.",
                dataset.name
            ));
        }
        if !storages.is_empty() {
            self.leave_out(
                "`storages` is left out: results are kept, and `smial export` writes them.",
            );
        }
        if !response_body_processors.is_empty() {
            self.leave_out(
                "`responseBodyProcessors` is left out: each client reads its own results.",
            );
        }
    }

    fn leave_out(&mut self, sentence: impl AsRef<str>) {
        self.into.leave_out(self.document.path, sentence.as_ref());
    }
}
