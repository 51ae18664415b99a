//! An experiment as triples.

use std::collections::HashSet;
use std::io::{self, Write};

use indexmap::IndexSet;
use oxrdf::{Literal, NamedNode, NamedNodeRef, Triple};
use oxrdfio::{RdfFormat, RdfParser, RdfSerializer, WriterQuadSerializer};
use serde_json::Value;
use smial_analysis::view;
use smial_grpc::{Details, Experiment, Party, Placement, State};

use crate::challenges::task_iri;
use crate::cubes::Cubes;
use crate::descriptions::Side;
use crate::graph::{Graph, hashed, named, part};
use crate::vocabulary::{PREFIXES, dcterms, doap, error, hobbit, mexcore, prov, qb, rdfs, smial};

const FOLDER: &str = "experiments/";

pub struct Parts {
    pub own: Graph,
    /// Many experiments have the same of these.
    pub shared: [Graph; 4],
}

/// `base` must be an IRI that ends in `/`.
pub fn experiment_iri(base: &str, id: &str) -> String {
    format!("{base}{FOLDER}{id}")
}

/// Writes experiments as a coordinator gave them, with their IRIs and details.
pub fn write(experiments: &[Experiment], format: RdfFormat, sink: impl Write) -> io::Result<()> {
    let mut serializer = serializer(format, sink)?;
    let mut write = |triples: IndexSet<Triple>| {
        // Each subject's triples stand together, in the order in which subjects first came up.
        let mut subjects = IndexSet::new();
        let places = triples.iter().map(|triple| subjects.insert_full(&triple.subject).0);
        let mut order: Vec<_> = places.zip(&triples).collect();
        order.sort_by_key(|(place, _)| *place);
        order.into_iter().try_for_each(|(_, triple)| serializer.serialize_triple(triple))
    };
    let mut common = IndexSet::new();
    for experiment in experiments {
        let base = experiment.iri.strip_suffix(&experiment_iri("", &experiment.id));
        let base = base.filter(|base| NamedNode::new(*base).is_ok());
        let base = base.ok_or_else(|| io::Error::other("the experiment has no IRI"))?;
        let Parts { own, shared } = describe(base, experiment, true);
        let given = given_by_benchmark(experiment, &own);
        common.extend(shared.into_iter().flat_map(|graph| graph.0));
        let given = given.0.into_iter().filter(|triple| !common.contains(triple));
        write(own.0.into_iter().chain(given).collect())?;
    }
    write(common)?;
    serializer.finish()?.flush()
}

/// What a HOBBIT benchmark said beyond that. The index leaves it out, as it may be about anything.
fn given_by_benchmark(experiment: &Experiment, own: &Graph) -> Graph {
    let section = experiment.details.as_ref().and_then(|it| it.sections_json.get("rdf"));
    let section = Value::from(section.map(|json| view::object(json)).unwrap_or_default());
    let [alias, turtle] =
        ["experiment", "turtle"].map(|key| section[key].as_str().unwrap_or_default());
    let (alias, iri) = (NamedNode::new_unchecked(alias), NamedNode::new_unchecked(&experiment.iri));
    let stated: HashSet<_> = own.0.iter().map(|triple| &triple.predicate).collect();
    let quads = RdfParser::from_format(RdfFormat::Turtle).rename_blank_nodes().for_slice(turtle);
    let triples = quads.flatten().map(Triple::from).filter_map(|mut triple| {
        if triple.object == alias.clone().into() {
            triple.object = iri.clone().into();
        }
        if triple.subject != alias.clone().into() {
            // It must not make up further experiments, which an import would take for real.
            return (triple.object != hobbit::EXPERIMENT.into()).then_some(triple);
        }
        (!stated.contains(&triple.predicate))
            .then(|| Triple { subject: iri.clone().into(), ..triple })
    });
    Graph(triples.collect())
}

pub fn serialize<E: From<io::Error>>(
    triples: impl Iterator<Item = Result<Triple, E>>,
    format: RdfFormat,
    sink: impl Write,
) -> Result<(), E> {
    let mut serializer = serializer(format, sink)?;
    for triple in triples {
        serializer.serialize_triple(&triple?)?;
    }
    Ok(serializer.finish()?.flush()?)
}

fn serializer<W: Write>(format: RdfFormat, sink: W) -> io::Result<WriterQuadSerializer<W>> {
    let mut serializer = RdfSerializer::from_format(format);
    for (prefix, iri) in PREFIXES {
        serializer = serializer.with_prefix(*prefix, *iri).map_err(io::Error::other)?;
    }
    Ok(serializer.for_writer(sink))
}

/// The bulky parts, and what only an import needs, are left out unless it `is_whole`.
pub fn describe(base: &str, experiment: &Experiment, is_whole: bool) -> Parts {
    let iri = named(&experiment_iri(base, ""), &experiment.id);
    let [mut benchmark, mut system] = Side::both(base, experiment);
    let (mut own, mut machines, mut structures) = Default::default();
    facts(&mut own, &iri, experiment, [&benchmark, &system]);
    values(&mut own, &iri, experiment, [&mut benchmark, &mut system]);
    doubts(&mut own, &iri, experiment);
    let mut cubes = Cubes { experiment: &iri, graph: &mut own, shared: &mut structures };
    cubes.labels(view::labels(experiment), &view::accounts(experiment));
    for (name, points) in view::kpi_series(experiment) {
        cubes.series(&name, benchmark.any_kpi(&name, qb::DATA_SET_CLASS), &points);
    }
    if let Some(details) = &experiment.details {
        cubes.periods(if is_whole { &details.periods } else { &[] });
        let mut about = own.about(iri.clone());
        about.all(hobbit::WAS_CARRIED_OUT_ON, cluster(&mut machines, base, &details.nodes));
        about.text(hobbit::PLATFORM_VERSION, details.nodes.first().map_or("", |it| &it.version));
        let limit = |ms: u64| (ms > 0).then(|| Literal::from(ms));
        about
            .all(smial::TIME_LIMIT_MS, limit(details.timeout_ms))
            .all(smial::SILENCE_LIMIT_MS, limit(details.silence_limit_ms))
            .all(smial::CLOCK_ERROR_NS, details.clock_error_ns.map(Literal::from));
        inputs(&mut own, &iri, details);
        if is_whole {
            sections(&mut own, &iri, details);
        }
    }
    if !experiment.evaluation_of.is_empty() {
        // An imported one has the IRI already.
        let local = |_| named(&experiment_iri(base, ""), &experiment.evaluation_of);
        let original = NamedNode::new(&experiment.evaluation_of).unwrap_or_else(local);
        own.about(iri.clone()).add(smial::EVALUATION_OF, original);
    }
    if is_whole && is_restricted(experiment) {
        own.about(iri.clone()).add(smial::PRIVATE, Literal::from(true));
    }
    if let Some(terms) = experiment.disclosure.as_ref().filter(|it| !it.challenge.is_empty()) {
        let task = task_iri(base, &terms.challenge, &terms.task);
        own.about(iri).add(hobbit::IS_PART_OF, task);
    }
    Parts { own, shared: [benchmark.graph, system.graph, machines, structures] }
}

fn facts(
    graph: &mut Graph,
    iri: &NamedNode,
    experiment: &Experiment,
    [benchmark, system]: [&Side; 2],
) {
    let Experiment { started_unix_ms: started, ended_unix_ms: ended, .. } = *experiment;
    graph
        .about(iri.clone())
        .is(hobbit::EXPERIMENT)
        .is(prov::ACTIVITY)
        .text(dcterms::IDENTIFIER, &experiment.uid)
        .add(hobbit::INVOLVES_BENCHMARK, benchmark.iri.clone())
        .add(hobbit::INVOLVES_SYSTEM, system.iri.clone())
        .all(prov::USED, [benchmark, system].into_iter().filter_map(|side| side.snapshot.clone()))
        .text(smial::STATE, experiment.state().name())
        .time(dcterms::CREATED, Some(experiment.submitted_unix_ms))
        .time(hobbit::START_TIME, started)
        .time(hobbit::END_TIME, ended)
        .time(prov::STARTED_AT_TIME, started)
        .time(prov::ENDED_AT_TIME, ended)
        .all(dcterms::LICENSE, NamedNode::new(&experiment.licence).ok())
        .all(prov::HAD_PRIMARY_SOURCE, NamedNode::new(&experiment.imported_from).ok())
        .all(smial::TAG, experiment.tags.iter().map(|tag| Literal::from(&**tag)))
        .text(smial::SERIES, &experiment.series)
        .text(smial::LOAD, experiment.load().name().unwrap_or_default());
}

/// As in HOBBIT, parameters and KPIs are predicates.
fn values(
    graph: &mut Graph,
    iri: &NamedNode,
    experiment: &Experiment,
    [benchmark, system]: [&mut Side; 2],
) {
    let mut about = graph.about(iri.clone());
    let mut state = |side: &mut Side, values: smial_catalog::Values, class| {
        for (name, value) in &values {
            let (parameter, literal) = side.parameter(name, value, class);
            about.add(parameter, literal);
        }
    };
    let mut of_system = view::object(&experiment.system_parameters_json);
    of_system.retain(|name, _| system.has_parameter(name));
    state(benchmark, view::object(&experiment.parameters_json), hobbit::PARAMETER);
    state(benchmark, view::object(&experiment.features_json), hobbit::FEATURE_PARAMETER);
    state(system, of_system, hobbit::PARAMETER);
    for kpi in &experiment.kpis {
        let predicate = benchmark.kpi(kpi);
        about
            .number(predicate.clone(), kpi.value)
            .all(smial::LOWER_BOUND, kpi.lower_bound.then_some(predicate));
    }
}

fn doubts(graph: &mut Graph, iri: &NamedNode, experiment: &Experiment) {
    graph.about(iri.clone()).all(hobbit::TERMINATED_WITH_ERROR, error_of(experiment));
    if let Some(cause) = &experiment.cause {
        let node = part(iri, "cause");
        graph.about(iri.clone()).add(smial::CAUSE, node.clone());
        graph
            .about(node)
            .text(smial::PARTY, cause.party().name())
            .text(rdfs::COMMENT, &cause.message);
    }
    for (number, warning) in experiment.warnings.iter().enumerate() {
        let node = part(iri, &format!("{number}-warning"));
        graph.about(iri.clone()).add(smial::WARNING, node.clone());
        graph.about(node).text(smial::NAME, &warning.kind).text(rdfs::COMMENT, &warning.message);
    }
}

fn error_of(experiment: &Experiment) -> Option<NamedNodeRef<'static>> {
    let took_ms = experiment
        .ended_unix_ms
        .zip(experiment.started_unix_ms)
        .map(|(end, start)| end.saturating_sub(start));
    let allowed_ms = experiment.details.as_ref().map(|it| it.timeout_ms).filter(|ms| *ms > 0);
    Some(match (experiment.state(), experiment.cause.as_ref().map(|cause| cause.party())) {
        (State::Cancelled, _) => error::TERMINATED_BY_USER,
        (State::Failed, _) if allowed_ms.is_some() && took_ms >= allowed_ms => {
            error::TOOK_TOO_MUCH_TIME
        }
        (State::Failed, Some(Party::Benchmark)) => error::BENCHMARK_CRASHED,
        (State::Failed, Some(Party::System)) => error::SYSTEM_CRASHED,
        (State::Failed, _) => error::UNEXPECTED,
        _ => return None,
    })
}

/// Whether it holds something that not everybody may see.
fn is_restricted(experiment: &Experiment) -> bool {
    let (Some(terms), Some(details)) = (&experiment.disclosure, &experiment.details) else {
        return false;
    };
    let parameters = view::object(&experiment.parameters_json);
    terms.private
        || terms.embargoed
        || terms.hidden && !(details.labels.is_empty() && details.sections_json.is_empty())
        || terms.private_benchmark && details.benchmark.is_some()
        || terms.private_system && details.system.is_some()
        || terms.secret_parameters.iter().any(|name| parameters.contains_key(name))
}

/// They alone say which queries were wrong or unsupported. Series KPIs are cubes already.
fn sections(graph: &mut Graph, iri: &NamedNode, details: &Details) {
    let is_left_out = |name: &str| ["kpi_series", view::WRONG_TASKS].contains(&name);
    for (name, json) in details.sections_json.iter().filter(|(name, _)| !is_left_out(name)) {
        let node = part(iri, &format!("section/{name}"));
        graph.about(iri.clone()).add(smial::SECTION, node.clone());
        graph.about(node).text(smial::NAME, name).text(prov::VALUE, json);
    }
}

/// Images and data sets, by their digests.
fn inputs(graph: &mut Graph, iri: &NamedNode, details: &Details) {
    let images =
        view::images(details).into_iter().map(|(name, it)| (smial::IMAGE, name, it.to_owned()));
    let data = view::data(details)
        .into_iter()
        .map(|(name, it)| (smial::DATA, name, format!("sha256:{it}")));
    for (number, (class, name, digest)) in images.chain(data).enumerate() {
        let node = part(iri, &format!("{number}-input"));
        graph.about(iri.clone()).add(prov::USED, node.clone());
        graph
            .about(node)
            .is(prov::ENTITY)
            .is(class)
            .text(smial::NAME, name)
            .text(smial::DIGEST, &digest);
    }
}

fn cluster(graph: &mut Graph, base: &str, nodes: &[Placement]) -> Option<NamedNode> {
    let mut members = Vec::new();
    for (name, hardware) in nodes.iter().filter_map(|it| Some((&it.node, it.hardware.as_ref()?))) {
        let node = hashed(
            base,
            "hardware",
            &format!("{name} {} {}", hardware.memory_bytes, view::machine(hardware)),
        );
        let bytes = Some(hardware.memory_bytes).filter(|bytes| *bytes > 0);
        let gib = bytes.map(|bytes| bytes as f64 / f64::from(1 << 30));
        graph
            .about(node.clone())
            .is(mexcore::HARDWARE_CONFIGURATION)
            .text(rdfs::LABEL, name)
            .text(mexcore::CPU, &hardware.cpu)
            .all(smial::CORES, (hardware.cores > 0).then(|| Literal::from(hardware.cores)))
            .all(mexcore::MEMORY, gib.map(|it| Literal::from(format!("{it:.1} GiB"))))
            .all(smial::MEMORY_BYTES, bytes.map(Literal::from))
            .text(doap::OS, &format!("Linux {}", hardware.kernel));
        members.push(node);
    }
    members.sort();
    let names = String::from_iter(members.iter().map(|it| &it.as_str()[base.len()..]));
    let cluster = hashed(base, "hardware", &names);
    (!members.is_empty()).then(|| {
        graph.about(cluster.clone()).is(hobbit::HARDWARE).all(hobbit::COMPRISES, members);
        cluster
    })
}
