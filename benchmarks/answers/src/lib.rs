//! A benchmark made of a gold-standard file and a stock scorer.

mod gold;
mod links;
mod qald;
mod scorer;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use serde::Deserialize;
use smial_gold::{Counts, Mark, Marks, Score};
use smial_sdk::{Benchmark, Findings, Load, Pace, Result, Seconds, Task};

use crate::gold::Gold;
use crate::scorer::Kind;

pub const DESCRIPTION: &str = include_str!("../benchmark.toml");

/// Of the IDs of wrong answers. A result has a bounded size.
const MAX_LISTED_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Parameters {
    gold: PathBuf,
    question_column: String,
    answer_column: String,
    scorer: Option<Kind>,
    separator: String,
    ignore_case: bool,
    language: String,
    rate: f64,
    in_flight: u64,
    task_timeout: Seconds,
}

pub fn main() -> Result<()> {
    let benchmark = Benchmark::connect()?;
    let run = || {
        let parameters = benchmark.parameters()?;
        let gold = Gold::read(&parameters)?;
        let answers = gold.items.iter().map(|item| (&*item.id, item.answer.as_bytes()));
        if !benchmark.replay(answers)? {
            ask(&benchmark, &parameters, &gold)?;
        }
        benchmark.report(score(&benchmark, &gold)?)
    };
    run().inspect_err(|error| drop(benchmark.fail(format!("{error:#}"))))
}

fn ask(benchmark: &Benchmark, parameters: &Parameters, gold: &Gold) -> Result<()> {
    let is_paced = parameters.rate > 0.0;
    benchmark.ready()?;
    let mut tasks = benchmark.tasks(Load {
        pace: is_paced.then(|| Pace::constant(parameters.rate)),
        in_flight: if is_paced { 0 } else { parameters.in_flight },
        time_limit: parameters.task_timeout.limit(),
        responses: false,
    })?;
    for item in &gold.items {
        let task = Task::new(&item.question).expect(&item.answer);
        tasks.send(task.id(&*item.id).label(&item.label))?;
    }
    benchmark.seal().map(drop)
}

/// Needs nothing but the sealed records and the gold standard.
fn score(benchmark: &Benchmark, gold: &Gold) -> Result<Findings> {
    let judge = |item, response: &str| gold.judge(item, response);
    let ids = gold.items.iter().map(|item| &*item.id);
    let Marks { marks, mut findings } = Marks::read(benchmark, ids, judge)?;
    let mut score = Score::default();
    for mark in &marks {
        score.add(mark.verdict, gold.items[mark.item].members.len());
    }
    let answered = marks.iter().filter(|mark| mark.answered).count();
    let correct = marks.iter().filter(|mark| mark.verdict.is_some_and(Counts::is_perfect)).count();
    findings = findings
        .kpi("tasks_correct", correct as f64)
        .kpi("tasks_wrong", (answered - correct) as f64)
        .kpi("accuracy", correct as f64 / marks.len() as f64)
        .feature("scored_as", gold.scorer.kind.name());
    let is_wrong =
        |mark: &&Mark<Counts>| mark.answered && !mark.verdict.is_some_and(Counts::is_perfect);
    let wrong: Vec<_> =
        marks.iter().filter(is_wrong).map(|mark| &gold.items[mark.item].id).collect();
    if (1..=MAX_LISTED_BYTES).contains(&wrong.iter().map(|id| id.len()).sum()) {
        findings = findings.section("wrong_tasks", &wrong)?;
    }
    findings = gold.warnings.iter().fold(findings, Findings::warning);
    Ok(match gold.scorer.kind {
        Kind::Exact => findings,
        Kind::Set | Kind::Links => score.report("", findings),
        Kind::Qald => score.report("", findings).kpi("qald_f1", score.qald_f1()),
    })
}
