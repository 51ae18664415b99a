//! Gathers a benchmark's result models, and turns them into KPIs.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{BlankNode, Literal, NamedNode, NamedOrBlankNode, Term, Triple};
use oxttl::TurtleSerializer;
use serde::Deserialize;
use serde_json::Value;
use smial_catalog::turtle::{Graph, hobbit, local_name, text};
use smial_catalog::{Benchmark, Setup, check_name, json_number, list};
use smial_sdk::Findings;

use super::{PLACEHOLDER, benchmark_model, experiment, json_ld, setting};
use crate::limits::{
    ERROR_TEXT_CHARACTERS, KEPT_TRIPLES_BYTES, KPI_TEXT_CHARACTERS, KPIS, RESULT_BYTES,
    SERIES_POINTS,
};

const CUBE: &str = "http://purl.org/linked-data/cube#";
const PROV: &str = "http://www.w3.org/ns/prov#";
const ERROR_INSTANCES: &str = "http://w3id.org/hobbit/error-instance#";
const UNSPECIFIED_ERROR: &str = "http://w3id.org/hobbit/error#UnspecifiedError";

/// An error that a container reports, and that does not end the experiment.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErrorReport {
    pub error_type: Option<String>,
    pub label: Option<String>,
    pub description: Option<String>,
}

pub struct Results {
    session: String,
    graph: Graph,
    model_bytes: usize,
    errors: usize,
}

/// What the triples say, in the result's own terms.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub kpis: BTreeMap<String, f64>,
    pub texts: BTreeMap<String, String>,
    pub series: BTreeMap<String, Vec<(f64, f64)>>,
    pub features: BTreeMap<String, Value>,
    pub warnings: Vec<String>,
}

impl Results {
    pub fn new(session: &str) -> Self {
        Self { session: session.to_owned(), graph: Graph::default(), model_bytes: 0, errors: 0 }
    }

    pub fn has_model(&self) -> bool {
        self.model_bytes > 0
    }

    pub fn add_model(&mut self, json: &[u8]) -> Result<()> {
        self.model_bytes += json.len();
        ensure!(self.model_bytes <= RESULT_BYTES, "it is larger than {} MiB", RESULT_BYTES >> 20);
        self.merge(json_ld::read(json)?);
        Ok(())
    }

    /// Gives the placeholder the experiment's IRI, and each model its own blank nodes.
    fn merge(&mut self, triples: impl IntoIterator<Item = Triple>) {
        let (placeholder, real) = (experiment(PLACEHOLDER), experiment(&self.session));
        let mut blanks = HashMap::<BlankNode, BlankNode>::new();
        let mut rename = |node: NamedOrBlankNode| match node {
            NamedOrBlankNode::BlankNode(it) => blanks.entry(it).or_default().clone().into(),
            NamedOrBlankNode::NamedNode(it) if it == placeholder => real.clone().into(),
            other => other,
        };
        for Triple { subject, predicate, object } in triples {
            let node = NamedOrBlankNode::try_from(object.clone());
            let object = node.map_or(object, |node| rename(node).into());
            self.graph.add(rename(subject), predicate, object);
        }
    }

    /// `author` is the benchmark or the system.
    pub fn add_error(&mut self, report: &ErrorReport, author: NamedNode) {
        let error =
            NamedNode::new_unchecked(format!("{ERROR_INSTANCES}{}_{}", self.session, self.errors));
        self.errors += 1;
        let class = report.error_type.as_ref().and_then(|iri| NamedNode::new(clip(iri, 512)).ok());
        // An export has these triples, and whoever imports it would find one more experiment.
        let class = class.filter(|class| *class != hobbit("Experiment"));
        let class = class.unwrap_or(NamedNode::new_unchecked(UNSPECIFIED_ERROR));
        let prov = |name| NamedNode::new_unchecked(format!("{PROV}{name}"));
        self.graph.add(error.clone(), rdf::TYPE, class);
        self.graph.add(error.clone(), prov("wasGeneratedBy"), experiment(&self.session));
        self.graph.add(error.clone(), prov("wasAttributedTo"), author);
        for (property, words) in
            [(rdfs::LABEL, &report.label), (rdfs::COMMENT, &report.description)]
        {
            if let Some(words) = words {
                self.graph.add(
                    error.clone(),
                    property,
                    Literal::from(clip(words, ERROR_TEXT_CHARACTERS)),
                );
            }
        }
    }

    /// The kind of error with which the benchmark says that the experiment ended.
    pub fn failure(&self) -> Option<String> {
        let error =
            self.graph.object(&experiment(&self.session).into(), &hobbit("terminatedWithError"));
        error.map(|error| clip(local_name(text(error)), 64))
    }

    /// Adds what the benchmark was told, less the values of its parameters, which it often repeats.
    /// The result has those in a place of their own, where only some may see a secret one.
    pub fn complete(&mut self, setup: &Setup) {
        self.merge(benchmark_model(setup).iter().cloned());
        let given = setup.parameters.iter().filter_map(|it| setting(&setup.benchmark, it.0, it.1));
        let given: HashMap<_, _> = given.collect();
        let is_given = |Triple { predicate, object, .. }: &&Triple| {
            given.get(predicate).is_some_and(|value| {
                text(value) == text(object)
                    || number(value).is_some_and(|it| Some(it) == number(object))
            })
        };
        self.graph = self.graph.iter().filter(|it| !is_given(it)).cloned().collect();
    }

    pub fn findings(mut self, setup: &Setup) -> Result<Findings> {
        self.complete(setup);
        let Reading { kpis, texts, series, features, warnings } = self.read(&setup.benchmark);
        let mut findings = Findings::new();
        findings = kpis.iter().fold(findings, |all, (name, value)| all.kpi(name, *value));
        findings = series.into_iter().fold(findings, |all, (name, it)| all.series(&name, it));
        findings = features.into_iter().fold(findings, |all, (name, it)| all.feature(&name, it));
        findings = warnings.into_iter().fold(findings, Findings::warning);
        if !texts.is_empty() {
            findings = findings.section("kpi_texts", &texts)?;
        }
        let turtle = self.turtle()?;
        if turtle.len() > KEPT_TRIPLES_BYTES {
            let limit = KEPT_TRIPLES_BYTES >> 20;
            return Ok(findings
                .warning(format!("the result's triples exceed {limit} MiB, and were not kept")));
        }
        let iri = experiment(&self.session).into_string();
        findings.section("rdf", &serde_json::json!({ "experiment": iri, "turtle": turtle }))
    }

    pub fn turtle(&self) -> Result<String> {
        let mut serializer = TurtleSerializer::new().for_writer(Vec::new());
        self.graph.iter().try_for_each(|triple| serializer.serialize_triple(triple))?;
        Ok(String::from_utf8(serializer.finish()?)?)
    }

    pub fn read(&self, benchmark: &Benchmark) -> Reading {
        let mut reading = Reading::default();
        // A series may leave its structure to the benchmark's file.
        let metadata = benchmark.hobbit.as_ref().map(|it| it.graph()).unwrap_or_default();
        let graph: Graph = self.graph.iter().chain(metadata.iter()).cloned().collect();
        let kpis = benchmark.kpis.iter().map(|(name, kpi)| (kpi.iri.as_deref(), name.as_str()));
        let kpis: HashMap<_, _> = kpis.collect();
        let parameters = benchmark.parameters.iter().map(|it| (it.1.iri.as_deref(), it));
        let parameters: HashMap<_, _> = parameters.collect();
        let (mut unclear, mut names, mut points) = (Vec::new(), HashSet::new(), 0);
        let properties: Vec<_> = graph.properties(&experiment(&self.session).into()).collect();
        // What the benchmark declares has the first claim to a name.
        let (declared, others): (Vec<_>, _) =
            properties.into_iter().partition(|(it, _)| kpis.contains_key(&Some(it.as_str())));
        for (predicate, values) in declared.into_iter().chain(others) {
            let (iri, value) = (Some(predicate.as_str()), &values[0]);
            let name = match (kpis.get(&iri), parameters.get(&iri)) {
                (Some(name), _) => name,
                (None, Some((name, parameter))) => {
                    if parameter.feature {
                        let shown = || clip(text(value), KPI_TEXT_CHARACTERS).into();
                        reading
                            .features
                            .insert((*name).clone(), number(value).map_or_else(shown, json_number));
                    }
                    continue;
                }
                // Files often name a KPI otherwise than their benchmark's code does.
                (None, None) if number(value).is_some() => local_name(predicate.as_str()),
                (None, None) => continue,
            };
            if values.len() > 1
                || names.len() == KPIS
                || check_name(name).is_err()
                || !names.insert(name)
            {
                unclear.push(clip(name, 64));
            } else if let Some(number) = number(value) {
                reading.kpis.insert(name.to_owned(), number);
            } else if graph.is_a(value, cube("DataSet")) {
                match series(&graph, name, value, &mut points) {
                    Some(series) => reading.series.extend(series),
                    None => unclear.push(name.to_owned()),
                }
            } else {
                reading.texts.insert(name.to_owned(), clip(text(value), KPI_TEXT_CHARACTERS));
            }
        }
        if !unclear.is_empty() {
            reading.warnings.push(format!(
                "KPIs that have several values, no name of their own or no clear series are only in \
                 the result's triples: {}",
                list(unclear.iter().map(String::as_str))
            ));
        } else if names.is_empty() {
            let iri = experiment(&self.session);
            reading.warnings.push(format!("the result model has no KPI of {iri}"));
        }
        reading
    }
}

fn cube(name: &str) -> NamedNode {
    NamedNode::new_unchecked(format!("{CUBE}{name}"))
}

fn clip(words: &str, characters: usize) -> String {
    words.chars().take(characters).collect()
}

fn number(term: &Term) -> Option<f64> {
    term.is_literal().then(|| text(term).trim().parse().ok())?
}

/// A series for each measure of a data set that has one dimension. `points` counts those of all.
/// An observation may lack a measure, but one that cannot be plotted spoils the series.
fn series(
    graph: &Graph,
    name: &str,
    data_set: &Term,
    points: &mut usize,
) -> Option<BTreeMap<String, Vec<(f64, f64)>>> {
    let components = graph.objects(graph.object(data_set, &cube("structure"))?, &cube("component"));
    let properties = |role| {
        let all = components.iter().flat_map(move |it| graph.objects(it, &cube(role)));
        all.map(|it| NamedNode::new_unchecked(text(it))).collect::<Vec<_>>()
    };
    let ([dimension], measures) = (&properties("dimension")[..], properties("measure")) else {
        return None;
    };
    let observations = graph.subjects(cube("dataSet"), data_set.clone());
    *points = Some(*points + measures.len() * observations.len().max(1))
        .filter(|it| *it <= SERIES_POINTS)?;
    let one = |measure: &NamedNode| {
        let only_number = |observation, property| match graph.objects(observation, property) {
            [value] => number(value),
            _ => None,
        };
        let point = |it| only_number(it, dimension).zip(only_number(it, measure));
        let measured = observations.iter().filter(|it| graph.object(it, measure).is_some());
        let mut points = measured.map(point).collect::<Option<Vec<_>>>()?;
        points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        Some(match measures.len() {
            1 => (name.to_owned(), points),
            _ => (format!("{name}.{}", clip(local_name(measure.as_str()), 64)), points),
        })
    };
    let series = measures.iter().map(one).collect::<Option<BTreeMap<_, _>>>()?;
    (!series.is_empty() && series.len() == measures.len()).then_some(series)
}
