//! The OpenRuleBench tests for rule engines, with checked answers.

mod case;
mod data;
mod findings;
mod folder;
mod line;
mod selection;
mod suite;
#[cfg(test)]
mod tests;
mod trial;

use std::path::PathBuf;

use serde::Deserialize;
use smial_sdk::{Benchmark, Findings, Result, Seconds};

use crate::line::Line;
use crate::suite::Preset;

pub const DESCRIPTION: &str = include_str!("../benchmark.toml");

#[derive(Deserialize)]
struct Parameters {
    test: Option<String>,
    preset: Preset,
    data: Option<PathBuf>,
    seed: u64,
    query_timeout: Seconds,
    load_timeout: Seconds,
    check: bool,
}

pub fn main() -> Result<()> {
    smial_driver::main(run)
}

/// Refuses, ahead of a run, a test or a case that no node could have.
pub fn check(parameters: serde_json::Value) -> Result<()> {
    let Parameters { test, preset, data, .. } = serde_json::from_value(parameters)?;
    if data.as_ref().is_none_or(|data| data.exists()) {
        selection::select_on(true, test.as_deref(), preset, data.as_deref())?;
    }
    Ok(())
}

fn run(benchmark: &Benchmark) -> Result<()> {
    let parameters: Parameters = benchmark.parameters()?;
    let Parameters { test, preset, data, .. } = &parameters;
    let selection = selection::select(test.as_deref(), *preset, data.as_deref())?;
    benchmark.ready()?;
    // A slip in the last case's files must not cost the hours of those before it.
    selection.cases.iter().try_for_each(|case| case.read().map(drop))?;

    let mut line = Line::open(benchmark)?;
    let accounts = selection.cases.iter().map(|case| {
        eprintln!("{}", case.title());
        trial::run(&mut line, case, &parameters)
    });
    let accounts = accounts.collect::<Result<Vec<_>>>()?;
    benchmark.seal()?;
    let findings = findings::evaluate(benchmark, &accounts)?;
    benchmark.report(selection.warnings.into_iter().fold(findings, Findings::warning))
}

/// The tests, as `TEST/CASE`, that stand for a case in RUBEN's `category/test_name`.
pub fn ruben_tests(folder: &str, case: &str) -> Vec<String> {
    let tests = suite::TESTS.iter().filter(|test| {
        // RUBEN asks 5×Join1 within its cases of Join1.
        test.folder == folder || (test.name, folder) == ("join1x5", "large_joins/join1")
    });
    let known = tests.filter(|test| (test.source)(case).is_some());
    known.map(|test| format!("{}/{case}", test.name)).collect()
}
