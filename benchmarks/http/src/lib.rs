//! The `http` benchmark: it puts load on a service, with one request or a scenario of many.

mod call;
mod client;
mod data;
mod mix;
mod parameters;
mod scenario;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{HeaderMap, Method};
use smial_driver::{Body, Connection, Crew, Server, Tally, Team, merge_maps};
use smial_sdk::{Benchmark, Context, Findings, Result};

use crate::client::{Client, Work};
use crate::parameters::Parameters;
use crate::scenario::Scenario;

pub const DESCRIPTION: &str = include_str!("../benchmark.toml");

pub fn main() -> Result<()> {
    smial_driver::main(run)
}

/// Refuses, ahead of a run, parameters that do not go together.
pub fn check(parameters: serde_json::Value) -> Result<()> {
    serde_json::from_value::<Parameters>(parameters)?.validate()
}

fn run(benchmark: &Benchmark) -> Result<()> {
    let parameters: Parameters = benchmark.parameters()?;
    parameters.validate()?;
    let url = benchmark.endpoint().context("the system has no URL")?.parse()?;
    let access = parameters.access.resolve()?;
    let signs_in = access.credentials.is_some();
    let server = Server::new(url, parameters.protocol, access)?;
    let drive = |scenario: &Scenario, team| drive(scenario, team, &parameters, &server, signs_in);
    if let Some((scenario, team)) = Team::join(benchmark)? {
        return drive(&scenario, team);
    }
    let scenario = match &parameters.scenario {
        Some(path) => Scenario::read(path, &server)?,
        None => Scenario::fetch(),
    };
    benchmark.ready()?;

    Team::lead(benchmark, parameters.drivers, &scenario, drive)?;
    benchmark.seal()?;
    benchmark.report(evaluate(benchmark, &scenario)?)
}

fn drive(
    scenario: &Scenario,
    mut team: Team,
    parameters: &Parameters,
    server: &Arc<Server>,
    signs_in: bool,
) -> Result<()> {
    let time_limit = parameters.request_timeout.0;
    let work = Arc::new(Work::new(scenario.clone(), server.clone(), parameters.seed)?);
    if signs_in {
        let url = scenario.requests[0].url(server.url(), 0)?;
        let greeting = server.request(Method::HEAD, &url, HeaderMap::new(), Body::default())?;
        smial_driver::runtime()?.block_on(server.greet(&greeting, time_limit))?;
    }
    let mut crew = Crew::new(&team, parameters.connections, parameters.threads, || {
        let connection = Connection::new(server.clone(), time_limit);
        (0..parameters.streams).map(|_| Client::new(work.clone(), connection.sibling())).collect()
    })?;
    for load in parameters.loads()? {
        crew.connect()?;
        team.muster()?;
        crew.run(&load)?;
    }
    crew.report_effort()?;
    crew.finish()
}

fn evaluate(benchmark: &Benchmark, scenario: &Scenario) -> Result<Findings> {
    let positions: BTreeMap<_, _> =
        scenario.requests.iter().map(|call| &*call.name).zip(0_usize..).collect();
    let mut tallies = benchmark.evaluate(
        |tallies: &mut BTreeMap<usize, Tally>, row| {
            let position = positions.get(row.label).context("a record is of no known request")?;
            tallies.entry(*position).or_default().add(&row);
            Ok(())
        },
        |tallies, other| merge_maps(tallies, other, |tally, other| tally.merge(&other)),
    )?;
    let (mut total, mut entries) = (Tally::default(), Vec::new());
    for (position, call) in scenario.requests.iter().enumerate() {
        let tally = tallies.remove(&position).unwrap_or_default();
        entries.push(tally.entry([("name", call.name.clone().into())]));
        total.merge(&tally);
    }
    let rate = total.per_second(total.succeeded() as f64);
    smial_driver::with_entries(
        total.findings().kpi("requests_per_second", rate),
        "requests",
        &entries,
    )
}
