//! The slowest tasks of an experiment and those that went wrong, found by reading its records.

use std::time::{Duration, Instant};

use axum::extract::Path;
use maud::{Markup, html};
use smial_grpc::RecordsRequest;
use smial_link::Outcome;
use smial_report::records::Verdicts;
use smial_report::text::{number, shortened};
use smial_transport::{Batch, Payload, Row};

use super::{aside, experiment};
use crate::frame::Page;
use crate::problem::{Problem, Result};
use crate::view::{amount, heading, runs, table};
use crate::visit::Visit;

const SHOWN: usize = 10;
const EXCERPT_BYTES: usize = 160;
/// After this long the page shows what it has found, and says so.
const SEARCH_TIME: Duration = Duration::from_secs(10);

/// How many there are, and the table rows of the first.
#[derive(Default)]
struct Examples(u64, Vec<Markup>);

#[derive(Default)]
struct Found {
    verdicts: Verdicts,
    records: u64,
    /// Latencies with their table rows, the longest first.
    slowest: Vec<(u64, Markup)>,
    unanswered: Examples,
    wrong: Examples,
    /// Those that have no verdict, and are not the expected result.
    differing: Examples,
}

pub async fn show(visit: Visit, Path(id): Path<String>) -> Result<Page> {
    let run = experiment::load(&visit, &id).await?;
    let wrong = smial_analysis::view::value(&run, "tasks_wrong").unwrap_or(0.0);
    let request = RecordsRequest { id, without_payloads: wrong == 0.0, ..Default::default() };
    let found = search(&visit, request, Verdicts::of(&run)).await;
    let body = html! {
        (heading(runs::title(&run), "", html! { a.button href=(runs::href(&run.id)) { "Back to the experiment" } }))
        div #tasks { @match &found {
            Ok((found, is_whole)) => (found.tables(wrong, *is_whole)),
            Err(problem) => { h2 { "Tasks" } (problem) }
        } }
    };
    Ok(Page::new(format!("Tasks of #{}", run.id), body).after(found.as_ref().err()))
}

/// Also says whether it read all.
async fn search(
    visit: &Visit,
    request: RecordsRequest,
    verdicts: Verdicts,
) -> Result<(Found, bool)> {
    let mut batches = visit.api.experiments().records(request).await?.into_inner();
    let (mut found, start) = (Found { verdicts, ..Found::default() }, Instant::now());
    while let Some(response) = batches.message().await? {
        if start.elapsed() > SEARCH_TIME {
            return Ok((found, false));
        }
        let batch =
            Batch::try_from(response.batch.unwrap_or_default()).map_err(Problem::internal)?;
        let look = move || {
            batch.rows().filter(|row| !row.warmup).for_each(|row| found.add(&row));
            found
        };
        found = aside(visit, look).await?;
    }
    Ok((found, true))
}

impl Examples {
    fn add(&mut self, row: impl FnOnce() -> Markup) {
        self.0 += 1;
        self.1.extend((self.1.len() < SHOWN).then(row));
    }

    fn table(&self, headings: &[&str]) -> Markup {
        html! {
            (table(headings, html! { @for row in &self.1 { (row) } }))
            @if self.0 > SHOWN as u64 { p.note { (SHOWN) " of " (number(self.0 as f64)) "." } }
        }
    }
}

impl Found {
    fn add(&mut self, task: &Row) {
        self.records += 1;
        let row = |cells: Markup| {
            html! { tr { td { (shortened(&task.id.to_string(), 80)) } td { (shortened(task.label, 80)) } (cells) } }
        };
        if task.outcome != Outcome::Answered {
            let outcome = || task.outcome.name().unwrap_or_default().replace('_', " ");
            let cells =
                || html! { td { (outcome()) } td.words { (excerpt(Payload::Bytes(task.detail))) } };
            return self.unanswered.add(|| row(cells()));
        }
        let cells = || html! { td.words { (excerpt(task.expected)) } td.words { (excerpt(task.response)) } };
        match self.verdicts.is_correct(task) {
            Some(false) => self.wrong.add(|| row(cells())),
            None if !task.expected.is_empty() && task.expected != task.response => {
                self.differing.add(|| row(cells()));
            }
            _ => {}
        }
        let latency_ns = task.answered_ns.saturating_sub(task.planned_ns);
        if self.slowest.get(SHOWN - 1).is_none_or(|last| last.0 < latency_ns) {
            let cell = html! { td.figure { (amount(Some(latency_ns as f64 / 1e6), "ms")) } };
            let place = self.slowest.partition_point(|it| it.0 >= latency_ns);
            self.slowest.insert(place, (latency_ns, row(cell)));
            self.slowest.truncate(SHOWN);
        }
    }

    /// Only the evaluator knows which responses are wrong, and `wrong` is its count.
    fn tables(&self, wrong: f64, is_whole: bool) -> Markup {
        html! {
            h2 { "Slowest answered tasks" }
            @if !is_whole {
                p.note { "Among the first " (number(self.records as f64)) " records only. The download has all." }
            }
            @if self.slowest.is_empty() { p.note { "No task was answered." } } @else {
                (table(&["Task", "Label", ">Latency"], html! { @for (_, row) in &self.slowest { (row) } }))
            }
            @if self.wrong.0 > 0 {
                h2 { "Wrong tasks" }
                (self.wrong.table(&["Task", "Label", "Expected", "Response"]))
            }
            @if self.differing.0 > 0 {
                h2 { "Responses that differ from the expected" }
                p.note { "The benchmark, which may allow for differences, counts " (number(wrong)) " as wrong." }
                (self.differing.table(&["Task", "Label", "Expected", "Response"]))
            }
            @if self.unanswered.0 > 0 {
                h2 { "Tasks without an answer" }
                (self.unanswered.table(&["Task", "Label", "Outcome", "Detail"]))
            }
        }
    }
}

fn excerpt(payload: Payload) -> Markup {
    let bytes = payload.bytes().unwrap_or_default();
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * EXCERPT_BYTES + 4)]);
    html! {
        @if !bytes.is_empty() {
            code { (shortened(&start, EXCERPT_BYTES)) }
        } @else if !payload.is_empty() {
            span.note { (payload.len()) " bytes, not kept" }
        }
    }
}
