//! Experiments from RDF, as Smial or HOBBIT wrote it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use oxrdf::{NamedNode, NamedNodeRef, Term};
use oxrdfio::{RdfFormat, RdfParser};
use oxsdatatypes::DateTime;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use smial_catalog::turtle::check_json_ld;
use smial_catalog::{Values, json_number};
use smial_grpc::{
    Cause, DataSet, Described, Details, Direction, Disclosure, Experiment, Figures, Hardware,
    Image, Kpi, LabelKpis, Load, Party, PeriodKpis, PlacedComponent, Placement, State, Warning,
};

use crate::vocabulary::{
    dcterms, doap, error, hobbit, measure, mexcore, prov, qb, rdf, rdfs, smial, xsd,
};

/// Statements by subject, in the file's order.
#[derive(Default)]
struct Statements {
    by_subject: IndexMap<Term, Vec<(NamedNode, Term)>>,
    observations: HashMap<Term, Vec<Term>>,
}

#[derive(Clone, Copy)]
struct Node<'a> {
    all: &'a Statements,
    term: &'a Term,
}

/// Each `hobbit:Experiment` that names a benchmark and a system. Nothing is fetched.
pub fn read(source: &[u8], format: RdfFormat) -> Result<Vec<Experiment>> {
    if let RdfFormat::JsonLd { .. } = format {
        check_nesting(source)?;
    }
    let mut all = Statements::default();
    for quad in RdfParser::from_format(format).for_slice(source) {
        let quad = quad.with_context(|| format!("it is not {}", format.name()))?;
        if quad.predicate == qb::DATA_SET {
            all.observations
                .entry(quad.object.clone())
                .or_default()
                .push(quad.subject.clone().into());
        }
        all.by_subject.entry(quad.subject.into()).or_default().push((quad.predicate, quad.object));
    }
    let nodes = all.by_subject.keys().map(|term| Node { all: &all, term });
    nodes.filter(|node| node.is(hobbit::EXPERIMENT)).map(experiment).collect()
}

/// A list is checked node by node, since as one tree it would take ten times its size.
fn check_nesting(json: &[u8]) -> Result<()> {
    let nodes = serde_json::from_slice::<Vec<&RawValue>>(json);
    let nodes = nodes.map_or(vec![json], |all| all.iter().map(|it| it.get().as_bytes()).collect());
    for node in nodes {
        check_json_ld(&serde_json::from_slice(node).context("it is not JSON-LD")?)?;
    }
    Ok(())
}

fn experiment(node: Node) -> Result<Experiment> {
    let iri = node.iri().context("an experiment has no IRI")?;
    let side =
        |link: NamedNodeRef| node.one(link).with_context(|| format!("<{iri}> has no {link}"));
    let (benchmark, system) = (side(hobbit::INVOLVES_BENCHMARK)?, side(hobbit::INVOLVES_SYSTEM)?);
    let started_unix_ms = node.time(hobbit::START_TIME);
    let warning =
        |it: Node| Warning { kind: it.text(smial::NAME), message: it.text(rdfs::COMMENT) };
    let loads = [Load::OpenLoop, Load::ClosedLoop, Load::Saturation];
    let mut experiment = Experiment {
        uid: Some(node.text(dcterms::IDENTIFIER))
            .filter(|it| it.starts_with("urn:"))
            .unwrap_or(iri.into()),
        iri: iri.into(),
        imported_from: node.text(prov::HAD_PRIMARY_SOURCE),
        evaluation_of: node.text(smial::EVALUATION_OF),
        licence: node.text(dcterms::LICENSE),
        benchmark: benchmark.name(),
        system: system.name(),
        tags: node.each(smial::TAG).map(|tag| tag.lexical().to_owned()).collect(),
        series: node.text(smial::SERIES),
        load: loads
            .into_iter()
            .find(|it| it.name() == Some(&node.text(smial::LOAD)))
            .unwrap_or_default()
            .into(),
        submitted_unix_ms: node.time(dcterms::CREATED).or(started_unix_ms).unwrap_or_default(),
        started_unix_ms,
        ended_unix_ms: node.time(hobbit::END_TIME),
        warnings: node.each(smial::WARNING).map(warning).collect(),
        disclosure: node
            .one(smial::PRIVATE)
            .filter(|it| it.as_json() != false)
            .map(|_| Disclosure { private: true, ..Disclosure::default() }),
        details: Some(Details {
            sections_json: sections(node).with_context(|| format!("<{iri}>"))?,
            ..details(node, benchmark, system)
        }),
        ..Experiment::default()
    };
    values(node, system, &mut experiment);
    ending(node, &mut experiment);
    Ok(experiment)
}

fn values(node: Node, system: Node, experiment: &mut Experiment) {
    let [mut parameters, mut of_system, mut features] = <[Values; 3]>::default();
    let mut series = BTreeMap::new();
    for (predicate, object) in node.statements() {
        let predicate = Node { all: node.all, term: &predicate.clone().into() };
        let (name, object) = (predicate.name(), Node { term: object, ..node });
        let is_parameter = |it: Node| {
            it.iri()
                .is_some_and(|it| it.starts_with(hobbit::NAMESPACE) && it.ends_with("Parameter"))
        };
        if predicate.is(hobbit::KPI) && object.is(qb::DATA_SET_CLASS) {
            series.insert(name, points(object));
        } else if predicate.is(hobbit::KPI) {
            experiment.kpis.extend(object.as_number().map(|value| Kpi {
                name,
                value,
                unit: predicate.text(smial::UNIT),
                direction: direction(predicate).into(),
                lower_bound: node.has(smial::LOWER_BOUND, predicate.term),
            }));
        } else if system.has(hobbit::HAS_PARAMETER, predicate.term) {
            of_system.insert(name, object.as_json());
        } else if predicate.is(hobbit::FEATURE_PARAMETER) {
            features.insert(name, object.as_json());
        } else if predicate.each(rdf::TYPE).any(is_parameter) {
            parameters.insert(name, object.as_json());
        }
    }
    experiment.parameters_json = Value::from(parameters).to_string();
    experiment.system_parameters_json = Value::from(of_system).to_string();
    if !features.is_empty() {
        experiment.features_json = Value::from(features).to_string();
    }
    if let Some(details) = experiment.details.as_mut().filter(|_| !series.is_empty()) {
        details.sections_json.insert("kpi_series".into(), json!(series).to_string());
    }
}

fn direction(kpi: Node) -> Direction {
    match kpi.one(hobbit::RANKING).and_then(Node::iri) {
        Some(it) if it == hobbit::ASCENDING_ORDER.as_str() => Direction::Lower,
        Some(it) if it == hobbit::DESCENDING_ORDER.as_str() => Direction::Higher,
        _ => Direction::Unspecified,
    }
}

/// An experiment that had not ended keeps no state, and so is refused at import.
fn ending(node: Node, experiment: &mut Experiment) {
    let Some(error) = node.one(hobbit::TERMINATED_WITH_ERROR) else {
        if ["", State::Finished.name()].contains(&&*node.text(smial::STATE)) {
            experiment.set_state(State::Finished);
        }
        return;
    };
    experiment.kpis.clear();
    if error.iri() == Some(error::TERMINATED_BY_USER.as_str()) {
        return experiment.set_state(State::Cancelled);
    }
    let (party, message) = match node.one(smial::CAUSE) {
        Some(cause) => (cause.text(smial::PARTY), cause.text(rdfs::COMMENT)),
        None => (error.name().to_lowercase(), error.name()),
    };
    let party =
        [Party::Benchmark, Party::System].into_iter().find(|it| party.starts_with(it.name()));
    experiment.cause =
        Some(Cause { party: party.unwrap_or(Party::Platform).into(), message, ..Cause::default() });
    experiment.set_state(State::Failed);
}

fn details(node: Node, benchmark: Node, system: Node) -> Details {
    let used = |class| node.each(prov::USED).filter(move |it| it.is(class));
    let described = |side: Node| {
        let copy =
            used(smial::DESCRIPTION).find(|it| it.has(prov::SPECIALIZATION_OF, side.term))?;
        Some(Described { json: copy.text(prov::VALUE), file: None })
    };
    let placement = |it: Node| Placement {
        node: it.text(rdfs::LABEL),
        version: node.text(hobbit::PLATFORM_VERSION),
        hardware: Some(Hardware {
            cpu: it.text(mexcore::CPU),
            cores: it.number(smial::CORES).unwrap_or_default() as u32,
            memory_bytes: it.number(smial::MEMORY_BYTES).unwrap_or_default() as u64,
            kernel: it.text(doap::OS).trim_start_matches("Linux ").to_owned(),
        }),
        ..Placement::default()
    };
    let component = |it: Node| PlacedComponent {
        image_name: it.text(smial::NAME),
        image: Some(Image { id: String::new(), digest: it.text(smial::DIGEST) }),
        ..PlacedComponent::default()
    };
    let data = |it: Node| DataSet {
        name: it.text(smial::NAME),
        sha256: it.text(smial::DIGEST).trim_start_matches("sha256:").to_owned(),
        ..DataSet::default()
    };
    let rows = |link| node.each(link).flat_map(Node::observations);
    let period = |it: Node| {
        let (start_s, length_s) = (it.number(smial::START_S)?, it.number(smial::LENGTH_S)?);
        Some(PeriodKpis { start_s, length_s, kpis: Some(figures(it)) })
    };
    let mut details = Details {
        benchmark: described(benchmark),
        system: described(system),
        nodes: node
            .each(hobbit::WAS_CARRIED_OUT_ON)
            .flat_map(|it| it.each(hobbit::COMPRISES))
            .map(placement)
            .collect(),
        components: used(smial::IMAGE).map(component).collect(),
        data: used(smial::DATA).map(data).collect(),
        labels: rows(smial::BY_LABEL)
            .map(|it| LabelKpis { label: it.text(smial::LABEL), kpis: Some(figures(it)) })
            .collect(),
        periods: rows(smial::BY_PERIOD).filter_map(period).collect(),
        timeout_ms: node.number(smial::TIME_LIMIT_MS).unwrap_or_default() as u64,
        silence_limit_ms: node.number(smial::SILENCE_LIMIT_MS).unwrap_or_default() as u64,
        clock_error_ns: node.number(smial::CLOCK_ERROR_NS).map(|ns| ns as u64),
        ..Details::default()
    };
    details.labels.sort_by(|left, right| left.label.cmp(&right.label));
    details.periods.sort_by(|left, right| left.start_s.total_cmp(&right.start_s));
    details
}

fn sections(node: Node) -> Result<BTreeMap<String, String>> {
    let section = |it: Node| {
        let (name, json) = (it.text(smial::NAME), it.text(prov::VALUE));
        serde_json::from_str::<serde::de::IgnoredAny>(&json)
            .with_context(|| format!("its section `{name}` is not JSON"))?;
        Ok((name, json))
    };
    node.each(smial::SECTION).map(section).collect()
}

fn figures(observation: Node) -> Figures {
    let bounds = observation.each(smial::LOWER_BOUND).map(Node::name);
    let mut figures = Figures { lower_bounds: bounds.collect(), ..Figures::default() };
    for (predicate, term) in observation.statements() {
        let name = predicate.as_str().strip_prefix(measure::NAMESPACE);
        if let Some((name, value)) = name.zip(Node { term, ..observation }.as_number()) {
            figures.set(name, value);
        }
    }
    figures
}

fn points(cube: Node) -> Vec<(f64, f64)> {
    let components = || cube.each(qb::STRUCTURE).flat_map(|it| it.each(qb::COMPONENT));
    let property =
        |role| components().find_map(|it| it.one(role)?.iri()).map(NamedNodeRef::new_unchecked);
    let (x, y) = (property(qb::DIMENSION), property(qb::MEASURE));
    cube.observations().filter_map(|it| it.number(x?).zip(it.number(y?))).collect()
}

impl<'a> Node<'a> {
    fn statements(self) -> &'a [(NamedNode, Term)] {
        self.all.by_subject.get(self.term).map_or(&[], Vec::as_slice)
    }

    fn each(self, predicate: NamedNodeRef<'a>) -> impl Iterator<Item = Self> {
        let matching = self.statements().iter().filter(move |(it, _)| *it == predicate);
        matching.map(move |(_, term)| Self { term, ..self })
    }

    fn observations(self) -> impl Iterator<Item = Self> {
        self.all
            .observations
            .get(self.term)
            .into_iter()
            .flatten()
            .map(move |term| Self { term, ..self })
    }

    fn one(self, predicate: NamedNodeRef) -> Option<Self> {
        self.statements()
            .iter()
            .find(|(it, _)| *it == predicate)
            .map(|(_, term)| Self { term, ..self })
    }

    fn has(self, predicate: NamedNodeRef, object: &Term) -> bool {
        self.statements().iter().any(|(it, term)| *it == predicate && term == object)
    }

    fn is(self, class: NamedNodeRef) -> bool {
        self.has(rdf::TYPE, &class.into())
    }

    fn iri(self) -> Option<&'a str> {
        if let Term::NamedNode(iri) = self.term { Some(iri.as_str()) } else { None }
    }

    fn lexical(self) -> &'a str {
        if let Term::Literal(literal) = self.term {
            literal.value()
        } else {
            self.iri().unwrap_or_default()
        }
    }

    /// The name that Smial gave it, or else the last part of its IRI.
    fn name(self) -> String {
        let local = || {
            self.lexical()
                .trim_end_matches(['#', '/'])
                .rsplit(['#', '/'])
                .next()
                .unwrap_or_default()
        };
        self.one(smial::NAME).map_or_else(local, Node::lexical).to_owned()
    }

    fn text(self, predicate: NamedNodeRef) -> String {
        self.one(predicate).map(Node::lexical).unwrap_or_default().to_owned()
    }

    fn number(self, predicate: NamedNodeRef) -> Option<f64> {
        self.one(predicate)?.as_number()
    }

    fn time(self, predicate: NamedNodeRef) -> Option<u64> {
        let (time, epoch): (DateTime, DateTime) =
            (self.one(predicate)?.lexical().parse().ok()?, "1970-01-01T00:00:00Z".parse().ok()?);
        let since: std::time::Duration = time.checked_sub(epoch)?.try_into().ok()?;
        since.as_millis().try_into().ok()
    }

    fn as_number(self) -> Option<f64> {
        self.lexical().trim().parse().ok().filter(|number: &f64| number.is_finite())
    }

    fn as_json(self) -> Value {
        let Term::Literal(literal) = self.term else { return self.name().into() };
        match (literal.datatype(), self.as_number()) {
            (xsd::BOOLEAN, _) => matches!(literal.value(), "true" | "1").into(),
            (xsd::STRING, _) | (_, None) => literal.value().into(),
            (_, Some(number)) => {
                literal.value().parse::<i64>().map_or(json_number(number), Value::from)
            }
        }
    }
}
