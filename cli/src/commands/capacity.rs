//! `smial capacity`

use serde_json::json;
use smial_analysis::capacity::{Capacity as Found, Limit, Outcome, Range, Search};
use smial_catalog::{Benchmark, json_number};
use smial_grpc::{Experiment, SubmitRequest};

use super::compare::Objective;
use super::run::{Options, Runner, Step, milliseconds, new_name};
use crate::failure::{Failure, Result};
use crate::output::{Output, Table, json, note, text};
use crate::platform::{Need, Platform};
use crate::source;

const RATE: &str = "rate";
const DURATION: &str = "duration";
const TASKS: &str = "tasks";
/// Fewer tasks say too little of a rate.
const LEAST_TASKS: f64 = 10.0;

#[derive(clap::Args)]
pub struct Capacity {
    /// A benchmark with the parameter `rate`, such as `loadtest` or `http`
    benchmark: String,
    /// A name such as `echo`, the path of a description, or an endpoint's URL
    system: String,
    /// The first rate to try, in tasks a second
    #[arg(long, value_name = "RATE", default_value = "100", value_parser = positive)]
    from: f64,
    /// The lowest rate to try
    #[arg(long, value_name = "RATE", default_value = "1", value_parser = positive)]
    min_rate: f64,
    /// The highest rate to try
    #[arg(long, value_name = "RATE", default_value = "100000000", value_parser = positive)]
    max_rate: f64,
    /// Stop once the rates that were met and missed differ by this many percent
    #[arg(long, value_name = "PERCENT", default_value = "2%", value_parser = percent)]
    precision: f64,
    /// How long each rate is held
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = milliseconds)]
    hold: u64,
    #[command(flatten)]
    objective: Objective,
    #[command(flatten)]
    options: Options,
}

struct Trial {
    rate: f64,
    outcome: Outcome,
    experiment: Experiment,
}

impl Capacity {
    pub async fn execute(self, output: Output) -> Result<()> {
        let refuse = |why: &str| Err(Failure::Usage(why.to_owned()));
        if self.objective.gate().is_relative() {
            return refuse("an objective is a limit, such as --fail-if 'latency_p99_ms > 50'");
        }
        if self.min_rate > self.max_rate {
            return refuse("--min-rate is above --max-rate");
        }
        let catalog =
            super::catalog::with_entries(&self.benchmark, std::slice::from_ref(&self.system))
                .await?;
        let benchmark = source::benchmark(&catalog, &self.benchmark)?;
        let system = source::system(&catalog, &self.system)?;
        let Options { parameters, system_parameters, .. } = &self.options;
        let is_set = |(name, _): &(String, String)| parameters.iter().any(|it| it.0 == *name);
        if let Some((name, _)) = self.load(&benchmark.0, self.from).into_iter().find(is_set) {
            return refuse(&format!("the search sets `{name}` itself: see --from and --hold"));
        }
        let template = self.options.template()?;
        let template = SubmitRequest { series: new_name(&template).await?, ..template };
        let step = |rate| {
            let given = [parameters.clone(), self.load(&benchmark.0, rate)].concat();
            Step::new(&catalog, (&benchmark, &given), (&system, system_parameters), &template)
        };
        step(self.from)?;
        let mut platform = Platform::open(Need::Turn).await?;
        let searched = self.search(&mut platform, step, output).await;
        platform.close().await;
        let (found, trials) = searched?;
        let printed = print(found, trials, &template.series, output);
        found.rate.ok_or_else(|| Failure::Missed("no rate met the objective".into())).and(printed)
    }

    /// The parameters that hold a rate. A benchmark with no length of these kinds sets its own.
    fn load(&self, benchmark: &Benchmark, rate: f64) -> Vec<(String, String)> {
        let seconds = self.hold as f64 / 1e3;
        let lengths = [(DURATION, seconds), (TASKS, (rate * seconds).ceil().max(LEAST_TASKS))];
        let length = lengths.into_iter().find(|(name, _)| benchmark.parameters.contains_key(*name));
        let load = [(RATE, rate)].into_iter().chain(length);
        load.map(|(name, value)| (name.to_owned(), value.to_string())).collect()
    }

    async fn search(
        &self,
        platform: &mut Platform,
        step: impl Fn(f64) -> Result<Step>,
        output: Output,
    ) -> Result<(Found, Vec<Trial>)> {
        let Self { from: first, min_rate: lowest, max_rate: highest, precision, .. } = *self;
        let mut search = Search::new(Range { lowest, first, highest, precision });
        let (mut runner, mut trials) = (Runner::new(platform)?, Vec::new());
        while let Some(rate) = search.next_rate() {
            let mut step = step(rate)?;
            let _offers = step.give_files(runner.client()).await?;
            let ended = runner.run(&step, trials.len()).await?;
            let outcome = Outcome::of(&ended.experiment, &self.objective.gate(), trials.is_empty());
            let Some(outcome) = outcome.map_err(Failure::Usage)?.filter(|_| !ended.interrupted)
            else {
                let _ = output.experiment(&ended.experiment);
                return Err(Failure::Unfinished);
            };
            note(format!("{} tasks/s: {}", text::number(rate), outcome.name()));
            search.handle(&outcome);
            trials.push(Trial { rate, outcome, experiment: ended.experiment });
        }
        Ok((search.capacity(), trials))
    }
}

fn print(found: Found, mut trials: Vec<Trial>, series: &str, output: Output) -> Result<()> {
    trials.sort_by(|left, right| left.rate.total_cmp(&right.rate));
    let mut table =
        Table::new([">rate", ">ID", ">tasks/s", ">p50 ms", ">p99 ms", "outcome", "why"]);
    let mut curve = Vec::new();
    for Trial { rate, outcome, experiment } in &trials {
        let kpis = ["tasks_per_second", "latency_p50_ms", "latency_p99_ms"]
            .map(|name| text::kpi_named(&experiment.kpis, name));
        let verdict = [outcome.name(), outcome.reason().unwrap_or_default()].map(String::from);
        table.add(
            [text::number(*rate), experiment.id.clone()].into_iter().chain(kpis).chain(verdict),
        );
        curve.push(json!({
            "rate": json_number(*rate),
            "id": experiment.id,
            "outcome": outcome.name(),
            "reason": outcome.reason(),
            "kpis": json::values(&experiment.kpis),
        }));
    }
    let rate = text::or_absent(found.rate.map(text::number));
    let finding = match (found.rate, found.limit) {
        (None, Limit::Harness) => "The harness was saturated at the lowest rate.".to_owned(),
        (None, _) => "The system missed the objective at the lowest rate.".to_owned(),
        (_, Limit::System) => format!("Capacity: {rate} tasks/s."),
        (_, Limit::Harness) => {
            format!("Capacity: at least {rate} tasks/s. The harness was the limit, not the system.")
        }
        (_, Limit::Range) => format!("Capacity: at least {rate} tasks/s, the highest rate tried."),
    };
    output.print(
        || {
            json!({
                "capacity": found.rate.map(json_number),
                "missed_at": found.missed_at.map(json_number),
                "limit": found.limit.name(),
                "series": series,
                "trials": curve,
            })
        },
        || format!("{table}\n\n{finding}\n`smial report {series}` plots the curve."),
    )
}

fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.trim().replace('_', "").parse().ok();
    number.filter(|it: &f64| it.is_normal() && *it > 0.0).ok_or("must be a number above 0")
}

fn percent(text: &str) -> std::result::Result<f64, &'static str> {
    Ok(positive(text.trim().trim_end_matches('%'))? / 100.0)
}
