//! An evaluator of KOBE's in place of the driver. Each line that it prints becomes a record.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use smial_sdk::{Benchmark, Findings, Id, Payload, Reason, Row, Start, now_ns};
use smial_sparql::{Plan, ROWS, Workload};
use smial_stores::{await_step, start_one};

use crate::envoy::Envoy;

pub const ROLE: &str = "evaluator";

const MAX_LINE_BYTES: u64 = 64 << 10;
const POLL: Duration = Duration::from_millis(10);

/// Its prefix is the logger's affair, and is not checked.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r" - Query: (\S+) - Run: \d+ - Query Evaluation Time: (-?\d+) - Results: (-?\d+)\s*$",
    )
    .expect("the pattern is valid")
});

#[derive(Debug, PartialEq)]
enum Execution {
    Answered { time_ns: u64, rows: u64 },
    TimedOut,
    Failed,
}

fn parse(line: &str) -> Option<(&str, Execution)> {
    let (_, [query, time_ms, rows]) = LINE.captures(line)?.extract();
    let execution = match (time_ms.parse::<u32>(), rows.parse()) {
        // A time of zero would make every geometric mean zero.
        (Ok(0), Ok(rows)) => Execution::Answered { time_ns: 500_000, rows },
        (Ok(ms), Ok(rows)) => Execution::Answered { time_ns: u64::from(ms) * 1_000_000, rows },
        _ if time_ms == "-1" => Execution::TimedOut,
        _ => Execution::Failed,
    };
    Some((query, execution))
}

pub fn run(
    benchmark: &Benchmark,
    workload: &Workload,
    plan: &Plan,
    envoy: &Envoy,
    experiment: &str,
) -> Result<()> {
    let (runs, time_limit) = workload.as_plain_runs().context("an evaluator does the sending")?;
    let folder = benchmark.folder("queries")?;
    plan.queries().try_for_each(|it| fs::write(folder.join(&it.name), envoy.addressed(it)))?;
    let start = Start::new(ROLE, 1).beside().transcribed();
    let start = (start.show("queries", &folder).mounted_at("/queries"))
        .variable("ENDPOINT", &plan.site.url)
        .variable("FEDERATION_ENDPOINT", &plan.site.url)
        .variable("EXPERIMENT", experiment)
        .variable("FEDERATION_NAME", experiment)
        .variable("EVAL_RUNS", runs)
        .variable("TIMEOUT", time_limit.as_millis());
    let mut scribe = Scribe::new(benchmark, plan)?;
    let name = start_one(benchmark, start)?;
    let path = benchmark.transcript(&name)?;
    let exit = thread::spawn({
        let benchmark = benchmark.clone();
        move || await_step(&benchmark, &name)
    });
    while !path.exists() && !exit.is_finished() {
        thread::sleep(POLL);
    }
    let (mut log, mut line) = (BufReader::new(File::open(path)?), Vec::new());
    loop {
        let has_ended = exit.is_finished();
        let read = log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") || line.len() as u64 >= MAX_LINE_BYTES || read == 0 && has_ended {
            scribe.record(&String::from_utf8_lossy(&std::mem::take(&mut line)))?;
        }
        match (read, has_ended) {
            (0, true) => break,
            (0, false) => thread::sleep(POLL),
            _ => {}
        }
    }
    exit.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    benchmark.report(scribe.findings(runs)?)
}

struct Scribe<'a> {
    recorder: smial_sdk::Recorder,
    expected_rows: HashMap<&'a str, Option<u64>>,
    recorded: u64,
    unknown: u64,
    /// When the line before was read.
    previous_ns: u64,
}

impl<'a> Scribe<'a> {
    fn new(benchmark: &Benchmark, plan: &'a Plan) -> Result<Self> {
        let (recorder, expected_rows) = (benchmark.recorder()?, plan.expected_rows().collect());
        Ok(Self { recorder, expected_rows, recorded: 0, unknown: 0, previous_ns: now_ns() })
    }

    /// An execution ends when its line is read. One that failed has no time of its own, and is
    /// taken to have begun with the line before.
    fn record(&mut self, line: &str) -> Result<()> {
        let Some((label, execution)) = parse(line) else { return Ok(()) };
        let Some(expected) = self.expected_rows.get(label) else {
            self.unknown += 1;
            return Ok(());
        };
        let text = |rows: u64| format!("{rows} rows");
        let (expected, mut found) = (expected.map(text).unwrap_or_default(), String::new());
        let (sent_ns, answered_ns) = (self.previous_ns, now_ns().max(self.previous_ns + 2));
        let mut row =
            Row { id: Id::Number(self.recorded), label, sent_ns, answered_ns, ..Row::default() };
        let mut measures = Vec::new();
        match execution {
            Execution::Answered { time_ns, rows } => {
                row.sent_ns = answered_ns.saturating_sub(time_ns).max(1);
                row.answered_ns = row.sent_ns + time_ns;
                found = text(rows);
                measures.push((ROWS, rows as f64));
            }
            Execution::TimedOut => {
                row.time_limit_ns = answered_ns - sent_ns - 1;
                row.detail = b"the evaluator reports a timeout";
            }
            Execution::Failed => {
                (row.reason, row.detail) = (Reason::Error, b"the evaluator reports an error");
            }
        }
        (self.recorded, self.previous_ns) = (self.recorded + 1, answered_ns);
        self.recorder.record(&Row {
            planned_ns: row.sent_ns,
            delivered_ns: row.sent_ns,
            expected: Payload::Bytes(expected.as_bytes()),
            response: Payload::Bytes(found.as_bytes()),
            measures: measures[..].into(),
            ..row
        })
    }

    fn findings(self, runs: u64) -> Result<Findings> {
        let (recorded, due) = (self.recorded, runs * self.expected_rows.len() as u64);
        ensure!(recorded > 0, "the evaluator printed no line in KOBE's form about any query");
        let findings = Findings::new().feature("timed_by", ROLE);
        Ok(match self.unknown {
            0 if recorded == due => findings,
            unknown => findings.warning(format!(
                "The evaluator reported {recorded} executions where {due} were due, and {unknown} \
                 of queries that it was not given."
            )),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_read_too() {
        let head = "I - 2021-03-04 10:15:32,481 - [      main] -   MemoryReportStream - 9b1deb4d3b7d \
                    - Experiment: e - Date: 2021-03-04 10:15:30 - Query: q - Run: 1";
        for (time, rows, execution) in [
            (142, 3, Execution::Answered { time_ns: 142_000_000, rows: 3 }),
            (0, 3, Execution::Answered { time_ns: 500_000, rows: 3 }),
            (-1, -1, Execution::TimedOut),
            (-2, -1, Execution::Failed),
            (7, -1, Execution::Failed),
        ] {
            let line = format!("{head} - Query Evaluation Time: {time} - Results: {rows}\r\n");
            assert_eq!(parse(&line), Some(("q", execution)));
        }
        assert_eq!(parse(head), None);
    }

    #[test]
    fn fuzzed_lines_are_passed_over_or_take_some_time() {
        let sound = " - Query: q - Run: 1 - Query Evaluation Time: 142 - Results: 3";
        smial_ordeals::fuzz_text(1000, sound, |line| {
            let (_, execution) = parse(line).ok_or(())?;
            assert!(!matches!(execution, Execution::Answered { time_ns: 0, .. }));
            Ok::<_, ()>(())
        });
    }
}
