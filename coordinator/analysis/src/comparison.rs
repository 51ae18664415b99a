//! Whether one configuration beats another. The independent sample is a run, never a task.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use smial_catalog::advice;
use smial_grpc::{Direction, Figures, Kpi};

use crate::caveats::caveats;
use crate::statistics::{Estimate, RISK, difference, mean, variance};
use crate::view::Account;
use crate::{Group, Marks, view};

/// What is compared for each label.
const LABEL_KPI: &str = "latency_p50_ms";
/// Or this, where its benchmark says so.
const MEAN_KPI: &str = "latency_mean_ms";
/// Half the width of a histogram's bucket, as a share of its value: of a run, and of a label.
const RUN_RESOLUTION: f64 = 0.0005;
const LABEL_RESOLUTION: f64 = 0.004;
/// That of a count, which could as well have been the next one.
const COUNT_RESOLUTION: f64 = 0.5;
/// A share of all tasks whose failure is taken to explain no difference between whole runs.
const NEGLIGIBLE_SHARE: f64 = 0.001;

pub struct Comparison {
    pub groups: Vec<Group>,
    /// The KPIs, and then the labels.
    pub rows: Vec<Row>,
    /// Reasons to doubt the verdicts.
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub kpi: String,
    /// Of the tasks with this label only.
    pub label: Option<String>,
    pub unit: String,
    pub direction: Direction,
}

pub struct Row {
    pub measure: Measure,
    /// One for each group.
    pub figures: Vec<Figure>,
}

/// One measure over the runs of one group.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub sample: Vec<f64>,
    /// In some run the true value may be larger.
    pub lower_bound: bool,
    /// Of its label's tasks, or of all tasks if it is a KPI that [they flatter](Measure::is_speed).
    pub marks: Marks,
    /// The share of all tasks that the marks of such a KPI stand for.
    marked_share: f64,
    /// The group's finished runs. It was not measured in those that the sample lacks.
    pub runs: usize,
    /// Against the group's reference, if both were measured.
    pub change: Option<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// Of the geometric means; absent unless every value is positive, and one side's are exact.
    pub ratio: Option<f64>,
    /// The reference has a lower bound, so the true ratio may be smaller.
    pub is_at_most: bool,
    /// All intervals of a comparison hold together with 95% confidence.
    pub interval: Option<(f64, f64)>,
    /// Absent with one run on a side, or if no direction is better.
    pub verdict: Option<Verdict>,
    /// The numbers are clearly worse, even if the reference has not earned a verdict.
    pub(crate) looks_worse: bool,
    /// Taken by itself, the ratio is no worse than this with 95% confidence.
    pub(crate) worst_ratio: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Better,
    Worse,
    Inconclusive,
}

pub fn compare(groups: Vec<Group>) -> Comparison {
    let mut rows = gather(&groups);
    let pairs = || groups.iter().enumerate().filter_map(|(at, it)| Some((it.reference?, at)));
    // Bonferroni's correction: the risk is shared among all that could get a verdict.
    let tests = |row: &Row| pairs().filter(|&(from, to)| row.is_tested(from, to)).count();
    let risk = RISK / rows.iter().map(tests).sum::<usize>().max(1) as f64;
    for row in &mut rows {
        for (from, to) in pairs() {
            row.figures[to].change = row.change(from, to, risk);
        }
    }
    Comparison { caveats: caveats(&groups), groups, rows }
}

impl Comparison {
    /// Drops the other KPIs, unless none is named. `labels` stands for all labels.
    pub fn keep_only(&mut self, kpis: &[String]) -> Result<(), String> {
        fn name(row: &Row) -> &str {
            if row.measure.label.is_some() { "labels" } else { &row.measure.kpi }
        }
        if let Some(unknown) =
            kpis.iter().find(|kpi| !self.rows.iter().any(|row| name(row) == *kpi))
        {
            let known: IndexSet<_> = self.rows.iter().map(name).collect();
            return Err(format!(
                "`{unknown}` was not measured; {}",
                advice(unknown, known.iter().copied())
            ));
        }
        self.rows.retain(|row| kpis.is_empty() || kpis.iter().any(|kpi| kpi == name(row)));
        Ok(())
    }
}

fn gather(groups: &[Group]) -> Vec<Row> {
    let (mut kpis, mut labels) = (IndexMap::new(), IndexMap::new());
    let blank = |group: &Group| Figure { runs: group.runs.len(), ..Figure::default() };
    let row = |measure| Row { measure, figures: groups.iter().map(blank).collect() };
    for (at, run) in
        groups.iter().enumerate().flat_map(|(at, it)| it.runs.iter().map(move |run| (at, run)))
    {
        for kpi in &run.kpis {
            let figure = &mut kpis.entry(&kpi.name).or_insert_with(|| row(kpi.into())).figures[at];
            figure.sample.push(kpi.value);
            figure.lower_bound |= kpi.lower_bound;
        }
        // In the benchmark's order. It may also account for what was no single task.
        let mut named = IndexMap::<_, (Option<Account>, Option<&Figures>)>::new();
        named.extend(view::accounts(run).into_iter().map(|it| (it.name.clone(), (Some(it), None))));
        for label in view::labels(run).iter().filter(|it| it.kpis.is_some()) {
            named.entry(label.label.clone()).or_default().1 = label.kpis.as_ref();
        }
        for (label, (account, figures)) in named {
            let account = account.unwrap_or_default();
            let measure = Measure {
                kpi: if is_by_mean(&account) { MEAN_KPI } else { LABEL_KPI }.to_owned(),
                label: Some(label.clone()),
                unit: "ms".to_owned(),
                direction: Direction::Lower,
            };
            labels.entry(label).or_insert_with(|| row(measure)).figures[at].add(&account, figures);
        }
    }
    for (at, group) in groups.iter().enumerate() {
        let marks = Marks::of_runs(&group.runs);
        let share = marks.total() / group.sample("tasks_sent").iter().sum::<f64>().max(1.0);
        for row in kpis.values_mut().filter(|row| row.measure.is_speed()) {
            (row.figures[at].marks, row.figures[at].marked_share) = (marks, share);
        }
    }
    kpis.into_values().chain(labels.into_values()).collect()
}

fn is_by_mean(account: &Account) -> bool {
    account.compared_by.as_deref() == Some(MEAN_KPI)
}

impl Measure {
    /// Whether it is a time, a rate or a size, which a system improves by not doing its work.
    /// Scores, counts and penalised figures have the failures in them.
    pub fn is_speed(&self) -> bool {
        let has_such_unit = self.unit.contains('/')
            || ["ns", "us", "µs", "ms", "s", "bytes"].contains(&&*self.unit);
        has_such_unit && !self.kpi.starts_with("penalised_")
    }
}

impl From<&Kpi> for Measure {
    fn from(kpi: &Kpi) -> Self {
        let (name, unit) = (kpi.name.clone(), kpi.unit.clone());
        Self { kpi: name, label: None, unit, direction: kpi.direction() }
    }
}

impl Row {
    fn is_tested(&self, from: usize, to: usize) -> bool {
        let (before, after) = (&self.figures[from].sample, &self.figures[to].sample);
        self.measure.direction != Direction::Unspecified
            && before.len().min(after.len()) > 1
            && before.iter().chain(after).any(|value| *value != before[0])
    }

    fn change(&self, from: usize, to: usize, risk: f64) -> Option<Change> {
        let (before, after) = (&self.figures[from], &self.figures[to]);
        let values = || before.sample.iter().chain(&after.sample).copied();
        let is_positive = values().all(|value| value > 0.0);
        let scaled = |figure: &Figure| -> Vec<f64> {
            figure.sample.iter().map(|it| if is_positive { it.ln() } else { *it }).collect()
        };
        let (xs, ys) = (scaled(before), scaled(after));
        let shift = mean(&ys)? - mean(&xs)?;

        let size = mean(&Vec::from_iter(values().map(f64::abs)))?;
        let share = if self.measure.label.is_some() { LABEL_RESOLUTION } else { RUN_RESOLUTION };
        let is_count = values().all(|value| value.fract() == 0.0);
        let resolution = (share * size).max(if is_count { COUNT_RESOLUTION } else { 0.0 });
        let resolution = if is_positive { resolution / size } else { resolution };
        let estimate = difference(&xs, &ys, risk, resolution);
        let has_ratio = is_positive && !(before.lower_bound && after.lower_bound);
        let one_sided = difference(&xs, &ys, 2.0 * RISK, resolution).filter(|_| has_ratio);
        let is_higher_better = self.measure.direction == Direction::Higher;
        Some(Change {
            worst_ratio: one_sided.map(|it| if is_higher_better { it.low } else { it.high }.exp()),
            ratio: has_ratio.then(|| shift.exp()),
            is_at_most: before.lower_bound,
            interval: estimate.filter(|_| has_ratio).map(|it| (it.low.exp(), it.high.exp())),
            verdict: estimate.and_then(|estimate| self.verdict(estimate, before, after)),
            looks_worse: estimate.is_some_and(|it| match self.measure.direction {
                Direction::Lower => it.low > 0.0,
                Direction::Higher => it.high < 0.0,
                Direction::Unspecified => false,
            }),
        })
    }

    fn verdict(&self, shift: Estimate, before: &Figure, after: &Figure) -> Option<Verdict> {
        let rose = shift.low > 0.0;
        let improved = match self.measure.direction {
            Direction::Unspecified => return None,
            direction => rose == (direction == Direction::Higher),
        };
        let smaller = if rose { before } else { after };
        let (winner, loser) = if improved { (after, before) } else { (before, after) };
        // A lower bound may hide a larger value, and what went wrong wins no race.
        let is_earned = match self.measure.label {
            Some(_) => winner.marks.is_clean(),
            None => winner.marked_share <= loser.marked_share + NEGLIGIBLE_SHARE,
        };
        let is_clear = (rose || shift.high < 0.0) && !smaller.lower_bound && is_earned;
        Some(match (is_clear, improved) {
            (false, _) => Verdict::Inconclusive,
            (true, true) => Verdict::Better,
            (true, false) => Verdict::Worse,
        })
    }
}

impl Figure {
    /// Adds one run of a label.
    fn add(&mut self, account: &Account, figures: Option<&Figures>) {
        // How quickly a system refused, or gave a wrong answer, is no figure.
        let has_time = account.succeeded != Some(0) || account.timed_out > 0;
        match figures.filter(|_| has_time) {
            _ if is_by_mean(account) => self.sample.extend(account.latency_mean_ms),
            Some(figures) => {
                self.sample.extend(figures.get(LABEL_KPI));
                self.lower_bound |= figures.is_lower_bound(LABEL_KPI);
            }
            None => self.sample.extend(account.latency_p50_ms),
        }
        match account.succeeded {
            Some(_) => self.marks.add(account.into()),
            None => {
                self.marks.add_counts(|name| figures?.get(name));
                self.marks.add(Marks { wrong: account.wrong.unwrap_or(0), ..Marks::default() });
            }
        }
    }

    /// Whether every run has a value.
    pub fn is_whole(&self) -> bool {
        self.sample.len() >= self.runs
    }

    pub fn mean(&self) -> Option<f64> {
        mean(&self.sample)
    }

    pub fn deviation(&self) -> Option<f64> {
        variance(&self.sample).map(f64::sqrt)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.change?.verdict
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Inconclusive => "inconclusive",
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(formatter, "{} of {label}", self.kpi),
            None => formatter.write_str(&self.kpi),
        }
    }
}
