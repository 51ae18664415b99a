//! Entity recognition under rising load.

mod conll;
mod document;
mod generator;
mod nif;
mod scoring;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;
use smial_files::{extension, read_text};
use smial_gold::Ids;
use smial_sdk::{Benchmark, Context, Load, Pace, Result, Seconds, Task, ensure};

use crate::document::Document;

pub const DESCRIPTION: &str = include_str!("../benchmark.toml");

const GENERATED_DOCUMENTS: usize = 100;

#[derive(Deserialize)]
struct Parameters {
    gold: Option<PathBuf>,
    token_column: Option<NonZeroUsize>,
    tag_column: Option<NonZeroUsize>,
    documents: Option<usize>,
    seed: u64,
    rates: String,
    task_timeout: Seconds,
}

pub fn main() -> Result<()> {
    let benchmark = Benchmark::connect()?;
    let run = || {
        let parameters = benchmark.parameters()?;
        let (documents, mut ids) = (documents(&parameters)?, Ids::default());
        let ids: Vec<_> = documents.iter().map(|document| ids.of(&document.text)).collect();
        let expected = ids.iter().zip(&documents).map(|(id, it)| (&**id, it.expected()));
        if !benchmark.replay(expected)? {
            send(&benchmark, &parameters, &documents, &ids)?;
        }
        benchmark.report(scoring::score(&benchmark, &documents, &ids)?)
    };
    run().inspect_err(|error| drop(benchmark.fail(format!("{error:#}"))))
}

/// Refuses, ahead of a run, rates that cannot be read.
pub fn check(parameters: serde_json::Value) -> Result<()> {
    rates(&serde_json::from_value::<Parameters>(parameters)?.rates).map(drop)
}

fn documents(parameters: &Parameters) -> Result<Vec<Document>> {
    let Some(path) = &parameters.gold else {
        let count = parameters.documents.unwrap_or(GENERATED_DOCUMENTS);
        return Ok(generator::documents(parameters.seed).take(count).collect());
    };
    let text = read_text(path)?;
    let documents = match &*extension(path) {
        "ttl" | "nt" | "n3" | "nif" => nif::read(&text),
        _ => conll::read(&text, parameters.token_column, parameters.tag_column),
    };
    let mut documents = documents.with_context(|| path.display().to_string())?;
    let has_entities = documents.iter().any(|document| !document.entities.is_empty());
    ensure!(has_entities, "{} marks no entity", path.display());
    documents.truncate(parameters.documents.unwrap_or(usize::MAX));
    Ok(documents)
}

fn rates(list: &str) -> Result<Vec<f64>> {
    let rate = |text: &str| text.trim().parse().ok().filter(|rate| (0.0..=1e9).contains(rate));
    let rates: Option<_> = list.split(',').map(rate).collect();
    rates.with_context(|| format!("rates={list:.100} is no list such as 1,2,4,8,0"))
}

fn send(
    benchmark: &Benchmark,
    parameters: &Parameters,
    documents: &[Document],
    ids: &[String],
) -> Result<()> {
    let rates = rates(&parameters.rates)?;
    let (count, phases) = (documents.len(), rates.len());
    ensure!(count >= phases, "{count} documents cannot fill {phases} phases; give fewer `rates`");
    benchmark.ready()?;
    for (phase, rate) in rates.into_iter().enumerate() {
        let pace = (rate > 0.0).then(|| Pace::constant(rate));
        let load = pace.as_ref().map_or("unthrottled".into(), |_| format!("{rate}/s"));
        let label = format!("phase {} ({load})", phase + 1);
        let time_limit = parameters.task_timeout.limit();
        // No phase inherits the queue of the one before. Sealing waits for the last.
        let settles = phase + 1 < phases;
        let in_flight = if settles { u64::MAX } else { 0 };
        let mut tasks = benchmark.tasks(Load { pace, in_flight, time_limit, responses: false })?;
        for index in phase * count / phases..(phase + 1) * count / phases {
            let (text, expected) = (&documents[index].text, documents[index].expected());
            tasks.send(Task::new(text).expect(&expected).id(&*ids[index]).label(&label))?;
        }
        if settles {
            tasks.settle()?;
        }
        tasks.finish()?;
    }
    benchmark.seal().map(drop)
}
