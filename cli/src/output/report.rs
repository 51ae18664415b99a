//! An experiment as people read it.

use std::collections::HashSet;

use serde_json::{Map, Value};
use smial_grpc::{Cause, Details, Experiment, Kpi, LabelKpis, State};
use textwrap::{Options, WordSeparator, WordSplitter};

use super::{Table, json, progress, text};

/// Beyond this a table is for a script to read.
const MAX_ROWS: usize = 200;
const MAX_COLUMNS: usize = 8;
const LINE_WIDTH: usize = 80;

/// What to show, after the first column, of a section that has too many.
const MAIN_COLUMNS: [&str; 13] = [
    "store",
    "load_s",
    "requests",
    "response_bytes",
    "outcome",
    "rows",
    "succeeded",
    "failed",
    "wrong",
    "latency_p50_ms",
    "latency_p99_ms",
    "memory_peak_bytes",
    "first_failure",
];

const LABEL_COLUMNS: [(&str, &str); 8] = [
    (">sent", "tasks_sent"),
    (">answered", "tasks_answered"),
    (">failed", "tasks_failed"),
    (">timed out", "tasks_timed_out"),
    (">unanswered", "tasks_unanswered"),
    (">p50 ms", "latency_p50_ms"),
    (">p99 ms", "latency_p99_ms"),
    (">max ms", "latency_max_ms"),
];

pub fn experiment(experiment: &Experiment) -> String {
    let mut parts = vec![heading(experiment), kpis(&experiment.kpis)];
    parts.extend(experiment.details.iter().flat_map(tables));
    if parts.iter().skip(1).any(|part| part.contains('≥')) {
        parts.push("≥ marks a lower bound: the value falls among tasks with no answer.".into());
    }
    let warnings =
        experiment.warnings.iter().map(|it| format!("Warning: {}\n", text::one_line(&it.message)));
    parts.push(warnings.collect());
    let causes = experiment.failed_attempts.iter().flat_map(|attempt| &attempt.cause);
    let failed = |(at, it): (usize, &Cause)| {
        format!("Attempt {} failed: {}\n", at + 1, text::one_line(&it.message))
    };
    parts.push(causes.enumerate().map(failed).collect());
    parts.extend(experiment.cause.as_ref().map(|it| cause(&experiment.id, it)));
    text::paragraphs(parts)
}

fn heading(experiment: &Experiment) -> String {
    let Experiment { id, benchmark, system, .. } = experiment;
    let mut first =
        format!("Experiment {id}: {benchmark} on {system}, {}", experiment.state().name());
    if let Some((start, end)) = experiment.started_unix_ms.zip(experiment.ended_unix_ms) {
        first += &format!(" after {:.1} s", end.saturating_sub(start) as f64 / 1000.0);
    }
    let unfinished = experiment.progress.as_ref().filter(|_| experiment.state() != State::Finished);
    let facts = [
        ("parameters", parameters(&experiment.parameters_json)),
        ("system", parameters(&experiment.system_parameters_json)),
        ("tags", experiment.tags.join(", ")),
        ("series", experiment.series.clone()),
        ("rerun of", experiment.rerun_of.clone()),
        ("responses of", experiment.evaluation_of.clone()),
        ("source", experiment.imported_from.clone()),
        ("load", experiment.load().name().unwrap_or_default().to_owned()),
        ("waiting", experiment.waiting_reason.clone()),
        ("so far", unfinished.map(progress::figures).unwrap_or_default()),
    ];
    let facts = facts.iter().filter(|(_, fact)| !fact.is_empty());
    first + &String::from_iter(facts.map(|(name, text)| fact(name, text)))
}

fn fact(name: &str, fact: &str) -> String {
    let name = format!("  {name:<10}  ");
    let margin = " ".repeat(name.len());
    let options = Options::new(LINE_WIDTH)
        .initial_indent(&name)
        .subsequent_indent(&margin)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    format!("\n{}", textwrap::fill(&text::one_line(fact), options))
}

fn parameters(json: &str) -> String {
    let values = json::parse(json);
    let pairs = values.as_object().into_iter().flatten();
    let pairs = pairs.map(|(name, value)| format!("{name}={}", text::plain(value)));
    pairs.collect::<Vec<_>>().join(" ")
}

fn kpis(kpis: &[Kpi]) -> String {
    let mut table = Table::new(["KPI", ">value", "unit"]);
    for kpi in kpis {
        table.add([kpi.name.clone(), text::kpi(kpi), kpi.unit.clone()]);
    }
    table.to_string()
}

/// The benchmark's own tables, or else the platform's figures for each label.
fn tables(details: &Details) -> Vec<String> {
    let sections = json::sections(details);
    let tables: Vec<_> = sections.iter().filter_map(|(name, it)| section(name, it)).collect();
    if tables.is_empty() { vec![labels(&details.labels)] } else { tables }
}

fn labels(labels: &[LabelKpis]) -> String {
    let headings = ["label"].into_iter().chain(LABEL_COLUMNS.map(|(heading, _)| heading));
    let rows = labels.iter().filter(|it| !it.label.is_empty() || labels.len() > 1).map(|it| {
        let figures = LABEL_COLUMNS.map(|(_, name)| text::figure(it.kpis.as_ref(), name));
        [it.label.clone()].into_iter().chain(figures).collect()
    });
    first_rows(Table::new(headings), rows)
}

/// A list of objects is a table, with a column for each of their plain members.
fn section(name: &str, section: &Value) -> Option<String> {
    let objects: Vec<_> =
        section.as_array()?.iter().map(Value::as_object).collect::<Option<_>>()?;
    let columns = columns(&objects);
    let headings =
        columns.iter().map(|(key, right)| format!("{}{key}", if *right { ">" } else { "" }));
    let rows = objects.iter().map(|object| {
        let cell = |key: &str| match object.get(key)? {
            Value::Null => None,
            Value::Number(number) => number.as_f64().map(text::number),
            other => Some(text::plain(other)),
        };
        columns.iter().map(|(key, _)| text::or_absent(cell(key))).collect()
    });
    let table = first_rows(Table::new(headings), rows);
    (!columns.is_empty()).then(|| format!("{}:\n{table}", text::one_line(name)))
}

/// The keys to show, each with whether it holds numbers.
fn columns<'a>(objects: &[&'a Map<String, Value>]) -> Vec<(&'a str, bool)> {
    let mut seen = HashSet::new();
    let members = objects.iter().take(MAX_ROWS).copied().flatten();
    let mut columns: Vec<_> = members
        .filter(|(_, value)| value.is_number() || value.is_string() || value.is_boolean())
        .filter(|(key, _)| seen.insert(*key))
        .map(|(key, value)| (key.as_str(), value.is_number()))
        .collect();
    if columns.len() > MAX_COLUMNS {
        let find = |main: &&str| columns[1..].iter().find(|(key, _)| key == main).copied();
        let main: Vec<_> = MAIN_COLUMNS.iter().filter_map(find).collect();
        columns.truncate(if main.is_empty() { MAX_COLUMNS } else { 1 });
        columns.extend(main);
    }
    columns
}

fn first_rows(mut table: Table, mut rows: impl Iterator<Item = Vec<String>>) -> String {
    rows.by_ref().take(MAX_ROWS).for_each(|row| table.add(row));
    match rows.count() {
        0 => table.to_string(),
        more => format!("{table}\n… and {more} more: see --json"),
    }
}

fn cause(id: &str, cause: &Cause) -> String {
    let mut report =
        format!("Cause ({}): {}", cause.party().name(), text::one_line(&cause.message));
    if !cause.log_tail.is_empty() {
        report += &format!("\nLast lines of {} (`smial logs {id}` has more):", cause.component);
        report.extend(cause.log_tail.iter().map(|line| format!("\n  | {}", text::one_line(line))));
    }
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_marks_lower_bounds_and_tabulates_sections() {
        let queries = r#"[{"name":"q1","rows":1200},{"name":"q\n2","rows":null,"ms":2.5}]"#;
        let report = experiment(&Experiment {
            id: "7".into(),
            state: State::Finished.into(),
            benchmark: "b".into(),
            system: "s".into(),
            parameters_json: r#"{"runs":2,"keep":"all"}"#.into(),
            kpis: vec![Kpi {
                name: "latency_max_ms".into(),
                value: 1000.0,
                unit: "ms".into(),
                lower_bound: true,
                ..Kpi::default()
            }],
            details: Some(Details {
                sections_json: [("queries".into(), queries.into())].into(),
                ..Details::default()
            }),
            ..Experiment::default()
        });
        let expected = "\
Experiment 7: b on s, finished
  parameters  runs=2 keep=all

KPI               value  unit
latency_max_ms  ≥ 1,000  ms

queries:
name   rows     ms
q1    1,200      -
q 2       -  2.500

≥ marks a lower bound: the value falls among tasks with no answer.";
        assert_eq!(report, expected);
    }
}
