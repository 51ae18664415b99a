//! The `geographica` benchmark: Geographica 2's four workloads, on the driver of `sparql`.

mod evaluation;
mod examiner;
mod generation;
mod parameters;
mod protocol;
mod stage;

use anyhow::Result;
use serde_json::json;
use smial_sdk::{Benchmark, Findings};
use smial_sparql::{Data, Loaded, Session, Store};

use crate::evaluation::{Line, evaluate};
use crate::examiner::{Examiner, Rewrites};
pub use crate::generation::Generation;
use crate::parameters::{Parameters, Workload};
use crate::protocol::Protocol;
use crate::stage::{Source, Stage};

pub const DESCRIPTION: &str = include_str!("../benchmark.toml");

pub fn main() -> Result<()> {
    smial_driver::main(run)
}

/// Refuses, ahead of a run, parameters that do not go together.
pub fn check(parameters: serde_json::Value) -> Result<()> {
    serde_json::from_value::<Parameters>(parameters)?.check()
}

fn run(benchmark: &Benchmark) -> Result<()> {
    let parameters: Parameters = benchmark.parameters()?;
    parameters.check()?;
    let protocol = Protocol::new(&parameters, benchmark.endpoint().is_none())?;
    let (access, rewrites) = (parameters.access.resolve()?, Rewrites::read(&parameters)?);
    benchmark.ready()?;
    benchmark.report(provenance(&parameters))?;

    let mut store = Store::attach(benchmark)?;
    let source = Source::open(benchmark, &parameters)?;
    let (mut lines, mut loads) = (Vec::<Line>::new(), Vec::new());
    for stage in source.stages(&parameters) {
        let mut stage = stage?;
        let idle_rewrites = rewrites.check(&stage.agenda.query_names())?;
        if lines.is_empty() {
            benchmark.report(idle_rewrites)?;
        }
        if parameters.load {
            loads.push(load(&mut store, &stage, parameters.reuse)?);
        }
        let mut site = store.start(None)?;
        site.url = stage.endpoint(&site.url)?;
        let session = Session::open(benchmark, &site, access.clone(), parameters.manner())?;
        lines.extend(protocol.follow(&mut stage, Examiner::new(session, &rewrites))?);
        store.close(parameters.reuse)?;
    }
    benchmark.seal()?;
    benchmark.report(store.findings()?)?;
    benchmark.report(of_loads(&loads, parameters.workload)?)?;
    benchmark.report(evaluate(benchmark, &lines)?)?;
    benchmark.report(protocol.findings())
}

fn provenance(parameters: &Parameters) -> Findings {
    match (parameters.workload, &parameters.data) {
        (Workload::Synthetic, _) => Findings::new().feature("data_origin", "synthetic"),
        (_, Some(_)) => Findings::new().feature("data_origin", "given"),
        (_, None) => Findings::new().feature("data_origin", "stand-in").warning(
            "The data is a generated stand-in for Geographica's real data sets, so the times do \
             not compare with published ones.",
        ),
    }
}

struct Load {
    stage: String,
    triples: u64,
    loaded: Loaded,
}

fn load(store: &mut Store, stage: &Stage<'_>, reuse: bool) -> Result<Load> {
    let mut triples = 0;
    for file in &stage.files {
        store.upload(&file.name(), |out| file.write(out).map(|count| triples += count))?;
    }
    Ok(Load { stage: stage.name.clone(), triples, loaded: store.load(Data::Uploaded, reuse)? })
}

/// The KPIs are those of the last and largest.
fn of_loads(loads: &[Load], workload: Workload) -> Result<Findings> {
    let Some(last) = loads.last() else { return Ok(Findings::new()) };
    let findings = last.loaded.findings().feature("triples", last.triples);
    if workload != Workload::Scalability {
        return Ok(findings);
    }
    let seconds = |load: &Load| load.loaded.time.map(|time| time.as_secs_f64());
    let entry = |load: &Load| {
        let Load { stage, triples, loaded: Loaded { size_bytes, .. } } = load;
        json!({"name": stage, "triples": triples, "load_s": seconds(load), "store_bytes": size_bytes})
    };
    let times = loads.iter().filter_map(|load| Some((load.triples as f64, seconds(load)?)));
    let sizes = loads.iter().map(|load| (load.triples as f64, load.loaded.size_bytes as f64));
    findings
        .series("load_s_by_triples", times)
        .series("store_bytes_by_triples", sizes)
        .section("steps", &Vec::from_iter(loads.iter().map(entry)))
}
