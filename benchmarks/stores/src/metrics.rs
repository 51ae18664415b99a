//! The figures that a federator prints about each query.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::{Deserialize, Serialize};

/// The line that KOBE defines. Its prefix is the logger's affair, and is not checked.
const KOBE: &str = concat!(
    r" - Query: (?<query>\S+) - Run: (?<run>\d+)",
    r" - Source Selection Time: (?<source_selection_ms>\d+) - Compile Time: (?<compile_ms>\d+)",
    r" - Sources: (?<sources>\d+) - Execution time: (?<execution_ms>\d+)",
);

/// The groups that say which execution a line is about.
const KEYS: [&str; 4] = ["experiment", "date", "query", "run"];

const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_METRICS: usize = 64;
const MAX_QUERIES: usize = 100_000;
/// Keeps their sums finite.
const LARGEST_FIGURE: f64 = 1e100;

/// The mean of some numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mean {
    sum: f64,
    count: u64,
}

impl Mean {
    pub fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.count += other.count;
    }

    /// Not finite if there were none.
    pub fn value(self) -> f64 {
        self.sum / self.count as f64
    }
}

/// Each metric by query. Lines that name no query are under the empty name.
pub type Metrics = BTreeMap<String, BTreeMap<String, Mean>>;

/// Regular expressions whose named groups are metrics.
pub struct Patterns(Vec<Regex>);

impl Patterns {
    /// KOBE's own, and one from each line of `declared`.
    pub fn new(declared: &str) -> Result<Self> {
        let lines = declared.lines().filter(|line| !line.trim().is_empty()).chain([KOBE]);
        let compile = |line| {
            let pattern = Regex::new(line).context("a pattern in `metrics` is not valid")?;
            ensure!(
                metric_names(&pattern).count() > 0,
                "{line} has no group such as (?<joins>\\d+)"
            );
            Ok(pattern)
        };
        let patterns: Vec<_> = lines.map(compile).collect::<Result<_>>()?;
        let count = patterns.iter().flat_map(metric_names).count();
        ensure!(count <= MAX_METRICS, "`metrics` may declare at most {MAX_METRICS}");
        Ok(Self(patterns))
    }

    /// Reads a log to its end. Run 0 is the warm-up, and is left out.
    pub fn read(&self, mut log: impl BufRead) -> Result<Metrics> {
        let (mut metrics, mut line) = (Metrics::new(), Vec::new());
        while log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
            let text = String::from_utf8_lossy(line.trim_ascii_end());
            for pattern in &self.0 {
                let Some(found) = pattern.captures(&text) else { continue };
                let group = |name| found.name(name).map(|it| it.as_str());
                if group("run") == Some("0") {
                    continue;
                }
                let own = metrics.entry(group("query").unwrap_or_default().to_owned()).or_default();
                for name in metric_names(pattern) {
                    let number = group(name).and_then(|it| it.parse::<f64>().ok());
                    if let Some(sum) = number.filter(|it| it.abs() <= LARGEST_FIGURE) {
                        own.entry(name.to_owned()).or_default().merge(Mean { sum, count: 1 });
                    }
                }
                ensure!(metrics.len() <= MAX_QUERIES, "metrics name over {MAX_QUERIES} queries");
            }
            line.clear();
        }
        Ok(metrics)
    }
}

fn metric_names(pattern: &Regex) -> impl Iterator<Item = &str> {
    pattern.capture_names().flatten().filter(|name| !KEYS.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_kobe_and_of_declared_patterns_are_averaged_by_query() {
        let line = |run, compile| {
            format!(
                "I - 2021-03-04 10:15:32,470 - [    exec-1] -      FederatorLogger - 0c2f6e8a41d7 -  \
                 - Experiment: e - Date: 2021-03-04 10:15:30 - Query: q - Run: {run} - Source \
                 Selection Time: 12 - Compile Time: {compile} - Sources: 2 - Execution time: 88\r\n"
            )
        };
        let log = [line(0, 900), line(1, 30), "noise\nq joined 2.5\n".into(), line(2, 40)].concat();
        let patterns = Patterns::new("\n(?<query>\\w+) joined (?<joins>[\\d.]+)$\n").unwrap();
        let metrics = patterns.read(log.as_bytes()).unwrap();
        let means: Vec<_> = metrics["q"].iter().map(|(name, it)| (&**name, it.value())).collect();
        let wanted = [
            ("compile_ms", 35.0),
            ("execution_ms", 88.0),
            ("joins", 2.5),
            ("source_selection_ms", 12.0),
            ("sources", 2.0),
        ];
        assert_eq!(means, wanted);
        assert!(Patterns::new("(").is_err() && Patterns::new("(?<query>.+)").is_err());
    }

    #[test]
    fn fuzzed_patterns_are_refused_or_find_finite_means_in_a_fuzzed_log() {
        let sound = "(?<query>\\S+) joined (?<joins>\\S+)";
        let log = "q joined 2.5\nq joined 1e308\nq joined 1e308\n - Query: q - Run: 1 - Source \
                   Selection Time: 1 - Compile Time: 2 - Sources: 3 - Execution time: 4\n";
        let means = |patterns: &Patterns, log: &[u8]| {
            let metrics = patterns.read(log)?;
            assert!(metrics.values().flat_map(BTreeMap::values).all(|it| it.value().is_finite()));
            metrics.get("q").map(BTreeMap::len).filter(|count| *count == 5).context("some lack")
        };
        let patterns = Patterns::new(sound).unwrap();
        smial_ordeals::fuzz(500, log.as_bytes(), |log| means(&patterns, log));
        smial_ordeals::fuzz_text(40, sound, |it| means(&Patterns::new(it)?, log.as_bytes()));
    }
}
