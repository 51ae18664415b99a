//! From the sealed records to the KPIs, the section `queries`, and the warnings.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use smial_driver::{Tally, Verdict, doubt_about, merge_maps, with_entries};
use smial_sdk::{Benchmark, Findings, Row};

use crate::client::{CLIENT, ROWS};
use crate::parameters::Parameters;
use crate::plan::{Entry, Plan};
use crate::scores::{self, Executions};
use crate::syntax::{self, Form};
use crate::target::{STORE_DOWN, SUSPECT};

/// Where Virtuoso stops: as it is shipped, and whatever its settings.
const ROW_CAPS: [u64; 2] = [10_000, 1 << 20];

/// The records of one query.
#[derive(Default)]
struct Figures {
    tally: Tally,
    by_client: BTreeMap<u32, Executions>,
    /// The fewest and the most in any whole answer.
    rows: Option<(u64, u64)>,
    /// In all successes.
    all_rows: u64,
    suspect: u64,
    while_down: u64,
}

impl Figures {
    fn add(&mut self, row: &Row<'_>) {
        self.tally.add(row);
        let success = Verdict::of(row).is_success();
        let rows = row.measures.get(ROWS).map(|rows| rows as u64);
        self.widen(rows.map(|rows| (rows, rows)));
        self.all_rows += rows.filter(|_| success).unwrap_or(0);
        self.suspect += u64::from(row.measures.get(SUSPECT).is_some());
        self.while_down += u64::from(row.measures.get(STORE_DOWN).is_some());
        let client = row.measures.get(CLIENT).unwrap_or(0.0) as u32;
        self.by_client.entry(client).or_default().merge(Executions {
            succeeded: success.into(),
            failed: (!success).into(),
            nanoseconds: if success { row.answered_ns - row.sent_ns } else { 0 },
        });
    }

    fn merge(&mut self, other: Self) {
        self.tally.merge(&other.tally);
        merge_maps(&mut self.by_client, other.by_client, Executions::merge);
        self.widen(other.rows);
        self.all_rows += other.all_rows;
        self.suspect += other.suspect;
        self.while_down += other.while_down;
    }

    fn widen(&mut self, rows: Option<(u64, u64)>) {
        let ranges = self.rows.into_iter().chain(rows);
        self.rows = ranges.reduce(|left, right| (left.0.min(right.0), left.1.max(right.1)));
    }

    fn executions(&self) -> Executions {
        let mut all = Executions::default();
        self.by_client.values().for_each(|executions| all.merge(*executions));
        all
    }

    fn entry(&self, Entry { query, .. }: &Entry, penalty_s: f64) -> Map<String, Value> {
        let rows = json!(self.rows.map(|(_, most)| most));
        let mut entry = self.tally.entry([
            ("name", json!(query.name)),
            ("form", json!(query.form)),
            ("rows", rows),
        ]);
        if let Some((fewest, _)) = self.rows.filter(|(fewest, most)| fewest < most) {
            entry.insert("rows_min".into(), json!(fewest));
        }
        if !self.by_client.is_empty() {
            entry.insert("qps".into(), json!(self.executions().qps()));
            entry.insert("penalised_qps".into(), json!(self.executions().penalised_qps(penalty_s)));
        }
        entry
    }
}

pub fn evaluate(benchmark: &Benchmark, plan: &Plan, parameters: &Parameters) -> Result<Findings> {
    let positions: HashMap<_, _> =
        plan.entries().map(|entry| &*entry.query.name).zip(0_usize..).collect();
    let mut figures = benchmark.evaluate(
        |figures: &mut BTreeMap<usize, Figures>, row| {
            let position = positions.get(row.label).context("a record is of no known query")?;
            figures.entry(*position).or_default().add(&row);
            Ok(())
        },
        |figures, other| merge_maps(figures, other, Figures::merge),
    )?;
    let mut take = |position| figures.remove(&position).unwrap_or_default();
    let queries: Vec<_> = plan.entries().zip((0..).map(&mut take)).collect();

    let time_limit_s = parameters.query_timeout.0.as_secs_f64();
    let penalty_s = parameters.penalty.map_or(time_limit_s, |penalty| penalty.0.as_secs_f64());
    let entries: Vec<_> =
        queries.iter().map(|(entry, figures)| figures.entry(entry, penalty_s)).collect();
    let mut findings = with_entries(totals(&queries), "queries", &entries)?
        .section("query_texts", &texts(plan))?;

    let mix = &queries[..plan.mix.len()];
    if parameters.rate > 0.0 && !plan.updates.is_empty() {
        let mut paced = Tally::default();
        mix.iter().for_each(|(_, figures)| paced.merge(&figures.tally));
        findings = findings
            .kpi("paced_tasks", (paced.succeeded() + paced.failed()) as f64)
            .kpi("paced_runtime_s", paced.per_second(1.0).recip());
    }
    let by_client = mix.iter().flat_map(|(_, figures)| figures.by_client.clone());
    let pooled: Vec<_> = mix.iter().map(|(_, figures)| figures.executions()).collect();
    let sent = mix.iter().filter(|(_, figures)| !figures.by_client.is_empty()).count();
    let scores = scores::iguana(by_client, (sent, mix.len()), penalty_s).into_iter();
    for (name, value) in scores.chain(scores::sparqloscope(&pooled, time_limit_s)) {
        findings = findings.kpi(name, value);
    }
    Ok(doubts(plan, &queries).into_iter().fold(findings, Findings::warning))
}

/// What was sent under each name. If all together are too long, each is cut to its share.
fn texts(plan: &Plan) -> Map<String, Value> {
    const SECTION_BYTES: usize = 1 << 20;
    const MOST_TEXTS: usize = 10_000;
    let entries = || plan.entries().take(MOST_TEXTS);
    let share = SECTION_BYTES / entries().count();
    let total: usize = entries().map(|entry| entry.query.held_text().len()).sum();
    let text = |entry: &Entry| match entry.query.held_text() {
        "" => "…".to_owned(),
        text if total <= SECTION_BYTES || text.len() <= share => text.to_owned(),
        text => format!("{}…", &text[..text.floor_char_boundary(share)]),
    };
    entries().map(|entry| (entry.query.name.clone(), text(entry).into())).collect()
}

fn totals(queries: &[(&Entry, Figures)]) -> Findings {
    let sum = |wanted: &dyn Fn(Form) -> bool| {
        let mut sum = Tally::default();
        queries
            .iter()
            .filter(|(entry, _)| wanted(entry.query.form))
            .for_each(|(_, figures)| sum.merge(&figures.tally));
        sum
    };
    let (reads, writes) = (sum(&|form| form != Form::Update), sum(&|form| form == Form::Update));
    let rows: u64 = queries.iter().map(|(_, figures)| figures.all_rows).sum();
    let mut findings =
        sum(&|_| true).findings().kpi("rows_per_second", reads.per_second(rows as f64));
    for (kind, tally) in [("queries", reads), ("updates", writes)] {
        if tally.succeeded() + tally.failed() > 0 {
            findings = findings
                .kpi(&format!("{kind}_succeeded"), tally.succeeded() as f64)
                .kpi(&format!("{kind}_failed"), tally.failed() as f64)
                .kpi(&format!("{kind}_per_second"), tally.per_second(tally.succeeded() as f64));
        }
    }
    findings
}

fn doubts(plan: &Plan, queries: &[(&Entry, Figures)]) -> Vec<String> {
    let mut doubts = Vec::from_iter(plan.reference_failure.clone());
    let mut name = |doubt: &str, applies: &dyn Fn(&Entry, &Figures) -> bool| {
        let named = queries.iter().filter(|(entry, figures)| applies(entry, figures));
        let names: Vec<_> = named.map(|(entry, _)| &*entry.query.name).collect();
        doubts.extend(doubt_about(doubt, &names));
    };
    let (writes, checks) = (plan.writes(), plan.entries().any(|entry| entry.check.is_some()));
    name(
        "The number of rows changed from run to run, though nothing was written",
        &|_, figures| !writes && figures.rows.is_some_and(|(fewest, most)| fewest < most),
    );
    name("The number of rows is exactly that at which stores cap results", &|entry, figures| {
        let limit = syntax::limit(entry.query.held_text());
        figures.rows.is_some_and(|(_, most)| ROW_CAPS.contains(&most) && limit != Some(most))
    });
    name("There was no expected answer to check against", &|entry, _| {
        checks && entry.check.is_none() && entry.query.form != Form::Update
    });
    name("The run ended before these were sent", &|_, figures| figures.by_client.is_empty());

    let count = |figure: fn(&Figures) -> u64| {
        queries.iter().map(|(_, figures)| figure(figures)).sum::<u64>()
    };
    let (suspect, while_down) =
        (count(|figures| figures.suspect), count(|figures| figures.while_down));
    if suspect > 0 {
        doubts.push(format!(
            "{suspect} requests followed a timeout or a lost connection, when the store may have \
             been busy or cold. Their records have `suspect` set."
        ));
    }
    if while_down > 0 {
        doubts.push(format!("{while_down} requests were sent while the store was not answering."));
    }
    doubts
}
