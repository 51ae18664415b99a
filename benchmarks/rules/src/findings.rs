//! From the sealed records to the KPIs, the sections `queries` and `cases`, and the warnings.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use smial_driver::{Tally, Verdict, doubt_about};
use smial_sdk::{Benchmark, Context, Findings, Result, Row};

use crate::trial::{Account, Check, Kind, Step};

/// The one record of a step.
struct Record {
    tally: Tally,
    verdict: Verdict,
    time_s: Option<f64>,
    rows: Option<u64>,
}

impl Record {
    fn of(row: &Row<'_>) -> Self {
        let (mut tally, verdict) = (Tally::default(), Verdict::of(row));
        tally.add(row);
        let time_s = verdict.is_success().then(|| (row.answered_ns - row.planned_ns) as f64 / 1e9);
        let rows = row.response.bytes().and_then(|count| serde_json::from_slice(count).ok());
        Self { tally, verdict, time_s, rows }
    }

    fn outcome(&self) -> &'static str {
        match self.verdict {
            Verdict::Unchecked => "unchecked",
            Verdict::Correct => "correct",
            Verdict::Wrong => "wrong",
            Verdict::Truncated => "truncated",
            Verdict::TimedOut => "timed_out",
            Verdict::Unsupported => "unsupported",
            Verdict::OutOfMemory => "out_of_memory",
            Verdict::Error => "error",
        }
    }

    fn entry(&self, account: &Account, step: &Step) -> Map<String, Value> {
        let is_query = step.kind == Kind::Query;
        let outcome = if is_query || self.time_s.is_none() { self.outcome() } else { "done" };
        let own = [
            ("name", json!(step.label)),
            ("case", json!(account.case)),
            ("step", json!(step.kind)),
            ("outcome", json!(outcome)),
            ("rows", json!(self.rows.filter(|_| is_query))),
            ("expected_rows", json!(step.expected_rows)),
            ("memory_peak_bytes", json!(step.memory_peak_bytes)),
        ];
        self.tally.entry(own.into_iter().filter(|(_, value)| !value.is_null()))
    }
}

type Line<'a> = (&'a Account, &'a Step, &'a Record);

pub fn evaluate(benchmark: &Benchmark, accounts: &[Account]) -> Result<Findings> {
    let records: HashMap<String, Record> = benchmark.evaluate(
        |records: &mut HashMap<_, _>, row| {
            records.insert(row.label.to_owned(), Record::of(&row));
            Ok(())
        },
        Extend::extend,
    )?;
    let mut lines = Vec::<Line<'_>>::new();
    for account in accounts {
        for step in &account.steps {
            let record = records.get(&step.label);
            lines.push((
                account,
                step,
                record.with_context(|| format!("{} has no record", step.label))?,
            ));
        }
    }
    let entries = Vec::from_iter(lines.iter().map(|(account, step, it)| it.entry(account, step)));
    let findings = smial_driver::with_entries(kpis(&lines), "queries", &entries)?
        .section("cases", &accounts)?
        .feature("facts", accounts.iter().map(|account| account.facts).sum::<usize>())
        .feature("stand_in", accounts.iter().any(|account| account.data == "stand-in"));
    Ok(doubts(accounts, &lines).into_iter().fold(findings, Findings::warning))
}

fn kpis(lines: &[Line<'_>]) -> Findings {
    let of_kind = |kind| lines.iter().filter(move |(_, step, _)| step.kind == kind).map(|it| it.2);
    let mut queries = Tally::default();
    of_kind(Kind::Query).for_each(|record| queries.merge(&record.tally));
    let mut findings = Findings::new()
        .kpi("queries_succeeded", queries.succeeded() as f64)
        .kpi("queries_failed", queries.failed() as f64);
    if lines.iter().any(|(_, step, _)| step.expected_rows.is_some()) {
        findings = findings
            .kpi("tasks_correct", queries.count(Verdict::Correct) as f64)
            .kpi("tasks_wrong", queries.count(Verdict::Wrong) as f64);
    }
    // A sum that left out the failures would favour the engine that fails.
    if queries.failed() > 0 {
        return findings;
    }
    let [load, materialise, query] = [Kind::Load, Kind::Materialise, Kind::Query]
        .map(|kind| of_kind(kind).filter_map(|record| record.time_s).sum::<f64>());
    let peak = lines.iter().filter_map(|(_, step, _)| step.memory_peak_bytes).max();
    findings
        .kpi("load_s", load)
        .kpi("materialise_s", materialise)
        .kpi("query_s", query)
        .kpi("total_s", load + materialise + query)
        .kpi("engine_memory_peak_bytes", peak.map_or(f64::NAN, |bytes| bytes as f64))
}

fn doubts(accounts: &[Account], lines: &[Line<'_>]) -> Vec<String> {
    let cases = |applies: fn(&Account) -> bool| {
        Vec::from_iter(accounts.iter().filter(|it| applies(it)).map(|it| it.case.clone()))
    };
    let queries = || lines.iter().filter(|(_, step, _)| step.kind == Kind::Query);
    let passed = |check| {
        let passed = queries().filter(|(_, step, it)| step.check == check && it.time_s.is_some());
        Vec::from_iter(passed.map(|(_, step, _)| step.label.clone()))
    };
    let failed = queries().filter(|(.., record)| record.time_s.is_none());
    let failed =
        failed.map(|(_, step, it)| format!("{} ({})", step.label, it.outcome().replace('_', " ")));
    let doubts = [
        ("Queries failed, so there are no total times", failed.collect()),
        ("Generated facts stood in for the real data set", cases(|it| it.data == "stand-in")),
        ("Hand-tuned files were used", cases(|it| !it.tuned.is_empty())),
        (
            "The engine had facts of its own; unless they are the case's, give check=false",
            cases(|it| {
                let is_checked = it.steps.iter().any(|step| step.expected_rows.is_some());
                is_checked && it.tuned.iter().any(|kind| kind == "facts")
            }),
        ),
        ("Only the number of answers was checked", passed(Check::Count)),
        ("The answers were not checked", passed(Check::None)),
    ];
    doubts.iter().filter_map(|(doubt, names)| doubt_about(doubt, names)).collect()
}
