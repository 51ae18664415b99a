//! KOBE's resources, as experiments of `federation`. They name each other, across files too.

mod resources;
mod roles;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::resources::{
    Benchmark, Body, Dataset, DatasetTemplate, Experiment, FederatorTemplate, Heading, Name, Rest,
};
use self::roles::Roles;
use crate::Conversion;
use crate::yaml::Document;

/// Leaves room for `-load-NN` in a role's name.
const MAX_STORE_NAME_BYTES: usize = 24;

/// The store of a source whose template is missing.
const STAND_IN: &str = "oxigraph";

type Named<'a, T> = BTreeMap<Name, (Document<'a>, T)>;

#[derive(Default)]
pub struct Resources<'a> {
    /// Each is that of a file to be written.
    names: BTreeSet<Name>,
    stores: Named<'a, DatasetTemplate>,
    federators: Named<'a, FederatorTemplate>,
    benchmarks: Named<'a, Benchmark>,
    experiments: Named<'a, Experiment>,
}

/// Where remarks on one resource go.
struct Notes<'a> {
    document: Document<'a>,
    into: &'a mut Conversion,
}

impl Notes<'_> {
    fn add(&mut self, sentence: String) {
        self.into.leave_out(self.document.path, &sentence);
    }

    fn ignore(&mut self, rest: &Rest) {
        rest.keys().for_each(|key| self.add(format!("`{key}` is left out.")));
    }
}

impl<'a> Resources<'a> {
    pub fn add(&mut self, document: Document<'a>) -> Result<()> {
        fn keep<'a, T: DeserializeOwned>(
            all: &mut Named<'a, T>,
            name: Name,
            document: Document<'a>,
        ) -> Result<()> {
            all.insert(name, (document, document.parse::<Body<T>>()?.spec));
            Ok(())
        }
        let Heading { kind, metadata } = document.parse()?;
        let name = metadata.name;
        if !self.names.insert(name.clone()) {
            return Err(document.fault(&kind, format!("two resources are called `{}`", name.0)));
        }
        match &*kind.value {
            "DatasetTemplate" => keep(&mut self.stores, name, document),
            "FederatorTemplate" => keep(&mut self.federators, name, document),
            "Benchmark" => keep(&mut self.benchmarks, name, document),
            "Experiment" => keep(&mut self.experiments, name, document),
            other => {
                let kinds = ["Benchmark", "Experiment", "DatasetTemplate", "FederatorTemplate"];
                let advice = smial_catalog::advice(other, kinds);
                Err(document.fault(&kind, format!("KOBE has no kind `{other}`; {advice}")))
            }
        }
    }

    /// Writes `NAME.toml` for each resource, and `NAME-queries/` for each benchmark.
    pub fn convert(&self, into: &mut Conversion) -> Result<()> {
        for (Name(name), (document, template)) in &self.stores {
            let roles = roles::of_store(template, &mut Notes { document: *document, into })?;
            into.describe(name, system(name, roles, None))?;
        }
        for (Name(name), (document, template)) in &self.federators {
            federator(name, template, &mut Notes { document: *document, into })?;
        }
        let mut converted = BTreeMap::new();
        for (name, (document, benchmark)) in &self.benchmarks {
            let benchmark = self.benchmark(&name.0, benchmark, *document, into)?;
            into.describe(&name.0, json!({ "benchmark": benchmark }))?;
            converted.insert(name, benchmark);
        }
        for (Name(name), (document, experiment)) in &self.experiments {
            let base = converted.get(&experiment.benchmark).cloned();
            self.experiment(name, experiment, base, &mut Notes { document: *document, into })?;
        }
        Ok(())
    }

    fn benchmark(
        &self,
        name: &str,
        benchmark: &Benchmark,
        document: Document<'_>,
        into: &mut Conversion,
    ) -> Result<Value> {
        let (mut stores, mut downloads, mut delays) = (Vec::new(), Vec::new(), Vec::new());
        let (mut all_roles, mut seen) = (Roles::new(), BTreeSet::new());
        let mut numbers = BTreeMap::new();
        for (number, dataset) in (1..).zip(&benchmark.datasets) {
            let source = &dataset.name.value.0;
            if !seen.insert(source) {
                return Err(document.fault(&dataset.name, "two datasets have this name"));
            }
            // Datasets with one template share its roles.
            let template = dataset.template_ref.as_ref().filter(|_| dataset.systemspec.is_none());
            let number = template.map_or(number, |it| *numbers.entry(it).or_insert(number));
            let store = self.store(dataset, number, document, into)?;
            let notes = &mut Notes { document, into };
            notes.ignore(&dataset.rest);
            delays.extend(delays_to(dataset, &benchmark.datasets, document)?);
            if dataset.files.len() > 1 || dataset.files.iter().any(|it| it.checksum.is_some()) {
                notes.add(format!(
                    "As in KOBE, only the first `url` of {source} counts, unchecked."
                ));
            }
            let Some((store, roles)) = store else {
                let wanted = dataset.template_ref.as_ref().map_or("", |name| &name.0);
                notes.add(format!(
                    "The DatasetTemplate `{wanted}` is not among the files, so `{STAND_IN}` stands \
                     in, and needs the data in -p sources=FOLDER."
                ));
                stores.push(format!("{source}:{STAND_IN}"));
                continue;
            };
            stores.push(format!("{source}:{store}"));
            all_roles.extend(roles.into_iter().map(|(role, it)| (format!("{store}-{role}"), it)));
            if let Some(file) = dataset.files.first() {
                downloads.push(format!("{source}={}", file.url.trim().replace(' ', "%20")));
                notes.add(
                    "Containers cannot reach the internet: give the data in -p sources=FOLDER, or \
                     give the role that downloads the privilege `outside-network`."
                        .into(),
                );
            }
        }
        let folder = write_queries(name, benchmark, &mut Notes { document, into })?;
        let defaults = json!({
            "queries": folder,
            "stores": stores.join(" "),
            "downloads": downloads.join(" "),
            "delays": delays.join(" "),
        });
        Ok(json!({"name": name, "extends": "federation", "defaults": defaults, "roles": all_roles}))
    }

    /// The name and the roles of a dataset's store, if it is known.
    fn store(
        &self,
        dataset: &Dataset,
        number: usize,
        document: Document<'_>,
        into: &mut Conversion,
    ) -> Result<Option<(String, Roles)>> {
        let (name, document, template) = match (&dataset.systemspec, &dataset.template_ref) {
            (Some(own), _) => (None, document, own),
            (None, Some(name)) => match self.stores.get(name) {
                Some((document, template)) => (Some(&name.0), *document, template),
                None => return Ok(None),
            },
            (None, None) => {
                return Err(document.fault(&dataset.name, "it needs `templateRef` or `systemspec`"));
            }
        };
        // Roles are found by their store's name and a hyphen, so no name may start as another.
        let is_distinct = |name: &str| {
            let first = name.split('-').next().unwrap_or_default();
            let is_numbered =
                first.strip_prefix("store").is_some_and(|it| it.parse::<u32>().is_ok());
            let extends = |(end, _)| self.stores.contains_key(&Name(name[..end].to_owned()));
            !is_numbered && first != STAND_IN && !name.match_indices('-').any(extends)
        };
        let name =
            name.filter(|name| name.len() <= MAX_STORE_NAME_BYTES && is_distinct(name)).cloned();
        let roles = roles::of_store(template, &mut Notes { document, into })?;
        Ok(Some((name.unwrap_or_else(|| format!("store{number}")), roles)))
    }

    fn experiment(
        &self,
        name: &str,
        experiment: &Experiment,
        base: Option<Value>,
        notes: &mut Notes<'_>,
    ) -> Result<()> {
        notes.ignore(&experiment.rest);
        let mut benchmark = base.unwrap_or_else(|| {
            notes.add(format!(
                "The Benchmark `{}` is not among the files, so {name} needs -p queries and -p sources.",
                experiment.benchmark.0
            ));
            json!({"name": name, "extends": "federation"})
        });
        benchmark["name"] = name.into();
        benchmark["defaults"]["experiment"] = name.into();
        benchmark["defaults"]["runs"] = experiment.times_to_run.max(1).into();
        if let Some(evaluator) = &experiment.evaluator {
            notes.ignore(&evaluator.rest);
            let mut environment = roles::environment(&evaluator.env, notes);
            let limit = environment.as_mut().and_then(|all| all.remove("TIMEOUT"));
            let limit = limit.as_ref().and_then(Value::as_str).filter(|millis| *millis != "0");
            // KOBE has no limit unless one is set, and a day is the longest that there is here.
            benchmark["defaults"]["query_timeout"] =
                limit.map_or("24h".to_owned(), |millis| format!("{millis}ms")).into();
            benchmark["roles"]["evaluator"] = json!({"image": evaluator.image, "env": environment});
        }
        notes.into.describe(name, json!({ "benchmark": benchmark }))?;

        let system = match (&experiment.federator_spec, &experiment.federator_template_ref) {
            (Some(own), _) => {
                let system = format!("{name}-federator");
                federator(&system, own, notes).map(|()| system)?
            }
            (None, Some(template)) => {
                if !self.federators.contains_key(template) {
                    notes.add(format!(
                        "The FederatorTemplate `{}` is not among the files.",
                        template.0
                    ));
                }
                template.0.clone()
            }
            (None, None) => {
                let cause = "an Experiment needs `federatorTemplateRef` or `federatorSpec`";
                return Err(notes.document.fault_in_line(1, cause));
            }
        };
        if experiment.dry_run {
            notes.add(format!("`dryRun` is left out: running {name} sends its queries."));
        }
        let own_name = experiment.federator_name.iter();
        let own_name = own_name.flat_map(|it| ["-s".to_owned(), format!("federator_name={it}")]);
        let files = [name, &system].map(|it| format!("./{it}.toml"));
        notes.into.runs.push(files.into_iter().chain(own_name).collect());
        Ok(())
    }
}

fn system(name: &str, roles: Roles, parameters: Option<Value>) -> Value {
    json!({"system": {
        "name": name, "apis": ["sparql"], "builtin": "store", "parameters": parameters, "roles": roles,
    }})
}

fn federator(name: &str, template: &FederatorTemplate, notes: &mut Notes<'_>) -> Result<()> {
    let roles = roles::of_federator(template, notes)?;
    let parameters = json!({"federator_name": {"type": "text", "default": name}});
    notes.into.describe(name, system(name, roles, Some(parameters)))
}

/// Gives the folder.
fn write_queries(name: &str, benchmark: &Benchmark, notes: &mut Notes<'_>) -> Result<String> {
    let (folder, mut seen) = (format!("{name}-queries"), BTreeSet::new());
    for query in &benchmark.queries {
        let Name(name) = &query.name.value;
        if !seen.insert(name) {
            return Err(notes.document.fault(&query.name, "two queries have this name"));
        }
        if let Some(language) =
            query.language.as_ref().filter(|it| !it.eq_ignore_ascii_case("sparql"))
        {
            notes.add(format!("{name} is sent as SPARQL, though its language is {language}."));
        }
        notes.into.files.push((format!("{folder}/{name}.rq"), query.query_string.clone()));
    }
    Ok(folder)
}

/// Items of the parameter `delays`. Of two rules for one caller, the first counts.
fn delays_to(dataset: &Dataset, all: &[Dataset], document: Document<'_>) -> Result<Vec<String>> {
    let (source, mut items) = (&dataset.name.value.0, BTreeMap::new());
    for connection in dataset.federator_connection.iter().chain(&dataset.network_topology) {
        let link = match &connection.dataset_source {
            None => source.clone(),
            Some(caller) if all.iter().any(|it| it.name.value == caller.value) => {
                format!("{}/{source}", caller.value.0)
            }
            Some(caller) => return Err(document.fault(caller, "there is no dataset of this name")),
        };
        let delay = &connection.delay_injection.value;
        let millis = u64::from(delay.fixed_delay_sec) * 1000 + u64::from(delay.fixed_delay_m_sec);
        let percent = delay.percentage.or(delay.percent).unwrap_or(100);
        if percent > 100 {
            return Err(document.fault(&connection.delay_injection, "`percentage` is over 100"));
        }
        items.entry(link.clone()).or_insert(format!("{link}:{millis}ms@{percent}%"));
    }
    Ok(items.into_values().collect())
}
