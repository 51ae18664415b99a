//! Pass or fail. What cannot be shown to pass fails.

use std::str::FromStr;

use serde::Serialize;
use smial_catalog::{advice, json_number, platform_kpis};
use smial_grpc::{Direction, Experiment, Load, State};

use crate::capacity::rounded;
use crate::marks::{FAILURES, WRONG};
use crate::{Comparison, Figure, Marks, Measure, Row, Verdict, view};

/// A run keeps its rate if it takes at most this share, and this many seconds, too long.
const RATE_TOLERANCE: (f64, f64) = (0.02, 0.05);
/// The loss that must be ruled out where a threshold names no share. No sample rules out every loss.
const USUAL_MARGIN: f64 = 0.1;

/// A condition under which a result fails.
#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    text: String,
    rule: Rule,
}

#[derive(Clone, Debug, PartialEq)]
enum Rule {
    /// The KPI is below, at or above the limit, as far as each is set in `fails`.
    Limit { kpi: String, fails: [bool; 3], limit: f64 },
    /// The KPI, or any, is worse than the reference's by more than a share.
    Worse { kpi: Option<String>, share: f64 },
}

/// How many tasks may fail, time out, go unanswered or be answered wrongly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Tasks(u64),
    Share(f64),
}

pub struct Gate {
    pub thresholds: Vec<Threshold>,
    pub allowance: Allowance,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    /// An experiment or a group.
    pub subject: String,
    /// The threshold as it was written, or what else is required.
    pub name: String,
    /// Why it failed.
    pub failure: Option<String>,
}

impl Gate {
    /// Whether some threshold needs a reference.
    pub fn is_relative(&self) -> bool {
        self.thresholds.iter().any(|it| matches!(it.rule, Rule::Worse { .. }))
    }

    /// The limits, and whether the run is valid. With no threshold nothing is checked.
    pub fn judge(&self, run: &Experiment) -> Vec<Check> {
        let subject = format!("experiment {}", run.id);
        let check =
            |name: &str, failure| Check { subject: subject.clone(), name: name.into(), failure };
        if self.thresholds.is_empty() {
            return Vec::new();
        }
        if run.state() != State::Finished {
            return vec![check("finished", Some(format!("it is {}", run.state().name())))];
        }
        let lag = run.warnings.iter().find(|it| it.kind == "generator_lag");
        let mut checks = self.limits(run);
        checks.extend([
            check("rate held", rate_shortfall(run).or(lag.map(|it| it.message.clone()))),
            check("harness kept up", view::harness_limit(run).map(str::to_owned)),
            check("failures allowed", self.excess_failures(run, self.is_about_speed(run))),
        ]);
        checks
    }

    /// Judges each change, and every run but those that a later selection is set against.
    pub fn judge_comparison(&self, comparison: &Comparison) -> Vec<Check> {
        let groups = &comparison.groups;
        let mut checks = Vec::new();
        for (at, group) in groups.iter().enumerate() {
            let mut followers =
                groups.iter().filter(|it| group.reference.is_none() && it.reference == Some(at));
            if followers.clone().any(|it| it.selection != group.selection) {
                continue;
            }
            checks.extend(group.runs.iter().flat_map(|run| self.judge(run)));
            let unfinished = group.unfinished.iter().filter(|_| !self.thresholds.is_empty());
            checks.extend(unfinished.map(|id| Check {
                subject: format!("experiment {id}"),
                name: "finished".into(),
                failure: Some("it did not finish".into()),
            }));
            if followers.next().is_none() {
                checks.extend(self.regressions(comparison, at));
            }
        }
        checks
    }

    /// The thresholds that set a group against its reference.
    pub fn regressions(&self, comparison: &Comparison, group: usize) -> Vec<Check> {
        let judge = |threshold: &Threshold| {
            let Rule::Worse { kpi, share } = &threshold.rule else { return None };
            Some(Check {
                subject: comparison.groups[group].name.clone(),
                name: threshold.text.clone(),
                failure: regression(comparison, group, kpi.as_deref(), *share),
            })
        };
        self.thresholds.iter().filter_map(judge).collect()
    }

    pub(crate) fn limits(&self, run: &Experiment) -> Vec<Check> {
        let judge = |threshold: &Threshold| {
            let Rule::Limit { kpi, fails, limit } = &threshold.rule else { return None };
            Some(Check {
                subject: format!("experiment {}", run.id),
                name: threshold.text.clone(),
                failure: breach(run, kpi, *fails, *limit),
            })
        };
        self.thresholds.iter().filter_map(judge).collect()
    }

    /// Names a KPI that has a limit but no value.
    pub(crate) fn unmeasured(&self, run: &Experiment) -> Option<String> {
        self.thresholds.iter().find_map(|threshold| match &threshold.rule {
            Rule::Limit { kpi, .. } => breach(run, kpi, [false; 3], 0.0),
            Rule::Worse { .. } => None,
        })
    }

    /// Whether some threshold is on a speed, and none on a score that says how right it must be.
    fn is_about_speed(&self, run: &Experiment) -> bool {
        let names = self.thresholds.iter().filter_map(|threshold| match &threshold.rule {
            Rule::Limit { kpi, .. } => Some(kpi),
            Rule::Worse { kpi, .. } => kpi.as_ref(),
        });
        let mut measures = names.filter_map(|name| view::kpi(run, name)).map(Measure::from);
        measures.clone().any(|it| it.is_speed())
            && measures.all(|it| it.is_speed() || platform_kpis().contains_key(&it.kpi))
    }

    /// A count that has a limit of its own is left to that.
    pub(crate) fn excess_failures(&self, run: &Experiment, with_wrong: bool) -> Option<String> {
        let has_limit = |name: &str| {
            self.thresholds
                .iter()
                .any(|it| matches!(&it.rule, Rule::Limit { kpi, .. } if kpi == name))
        };
        let counts = FAILURES.into_iter().chain(with_wrong.then_some(WRONG));
        let counts = counts.filter(|name| !has_limit(name));
        let counted: f64 = counts.filter_map(|name| view::value(run, name)).sum();
        let failed = counted + Marks::uncounted(run).total();
        let sent = view::value(run, "tasks_sent").unwrap_or(0.0);
        let allowed = match self.allowance {
            Allowance::Tasks(tasks) => tasks as f64,
            Allowance::Share(share) => (share * sent + 1e-9).floor(),
        };
        (failed > allowed)
            .then(|| format!("{failed} of {sent} tasks did not succeed, and {allowed} may not"))
    }
}

fn breach(
    run: &Experiment,
    name: &str,
    [below, at, above]: [bool; 3],
    limit: f64,
) -> Option<String> {
    let Some(kpi) = view::kpi(run, name) else {
        let advice = advice(name, run.kpis.iter().map(|kpi| kpi.name.as_str()));
        return Some(format!("`{name}` was not measured; {advice}"));
    };
    let value = json_number(kpi.value);
    if kpi.value < limit && below || kpi.value == limit && at || kpi.value > limit && above {
        return Some(format!("it is {}{value}", if kpi.lower_bound { "at least " } else { "" }));
    }
    (kpi.lower_bound && above).then(|| format!("it is only known to be at least {value}"))
}

/// Why the answers did not keep up with the `rate` parameter.
pub(crate) fn rate_shortfall(run: &Experiment) -> Option<String> {
    let parameters = view::object(&run.parameters_json);
    let rate = parameters.get("rate")?.as_f64().filter(|_| run.load() == Load::OpenLoop)?;
    // Tasks such as updates may run beside those that the rate is for.
    let both = |tasks, runtime| view::value(run, tasks).zip(view::value(run, runtime));
    let (sent, runtime_s) =
        both("paced_tasks", "paced_runtime_s").or_else(|| both("tasks_sent", "runtime_s"))?;
    // The last task needs its time too, and random arrivals may take three deviations longer.
    let first_period = run.details.as_ref().and_then(|it| it.periods.first()?.kpis.as_ref());
    let latency_s = first_period.and_then(|it| it.latency_p50_ms).unwrap_or(0.0) / 1e3;
    let is_random = parameters.get("arrivals").is_some_and(|it| it == "poisson");
    let planned_s = (sent + if is_random { 3.0 * sent.sqrt() } else { 0.0 }) / rate;
    let (share, seconds) = RATE_TOLERANCE;
    (runtime_s > planned_s * (1.0 + share) + latency_s + seconds)
        .then(|| format!("{:.1} tasks a second were served, of {rate} asked", sent / runtime_s))
}

fn regression(
    comparison: &Comparison,
    group: usize,
    kpi: Option<&str>,
    share: f64,
) -> Option<String> {
    let Some(reference) = comparison.groups[group].reference else {
        return Some("there is nothing to compare it with".to_owned());
    };
    let is_meant = |row: &&Row| match kpi {
        Some(kpi) => row.measure.kpi == kpi && row.measure.label.is_none(),
        None => row.measure.direction != Direction::Unspecified,
    };
    let rows: Vec<_> = comparison.rows.iter().filter(is_meant).collect();
    if rows.iter().all(|row| row.figures[group].verdict().is_none()) {
        let needs = "a verdict needs a KPI with a direction, measured in two runs on each side";
        return Some(format!("it cannot be judged: {needs}"));
    }
    let fault = |row: &&Row| {
        let (before, after) = (&row.figures[reference], &row.figures[group]);
        let why = lapse(before, after, &row.measure, kpi.is_some())
            .or_else(|| worsening(before, after, row.measure.direction, share))
            .or_else(|| {
                // Among many queries, some would look worse in every run by chance.
                let whole_run = row.measure.label.is_none().then_some([before, after])?;
                doubt(whole_run, row.measure.direction, share, kpi.is_some())
            })?;
        Some(format!("{} {why}", row.measure))
    };
    let mut faults: Vec<_> = rows.iter().filter_map(fault).collect();
    let wrong = |at: usize| Marks::of_runs(&comparison.groups[at].runs).wrong;
    if kpi.is_none() && wrong(reference) == 0 && wrong(group) > 0 {
        faults.insert(0, format!("{} answers are now wrong", wrong(group)));
    }
    match faults.len() {
        0 => None,
        1..=5 => Some(faults.join("; ")),
        count => Some(format!("{}; and {} more", faults[..4].join("; "), count - 4)),
    }
}

/// What the reference had and the group has lost, so that their values do not compare.
fn lapse(before: &Figure, after: &Figure, measure: &Measure, is_named: bool) -> Option<String> {
    if measure.label.is_some() && before.marks.is_clean() && !after.marks.is_clean() {
        return Some(format!("now has {}", after.marks));
    }
    if !after.is_whole() && (is_named || before.is_whole()) {
        return Some(format!("was measured in {} of {} runs", after.sample.len(), after.runs));
    }
    let is_open = after.lower_bound && (is_named || !before.lower_bound);
    (is_open && measure.direction == Direction::Lower)
        .then(|| format!("is only known to be at least {}", after.mean().unwrap_or_default()))
}

fn worsening(before: &Figure, after: &Figure, direction: Direction, share: f64) -> Option<String> {
    let change = after.change.filter(|change| change.looks_worse)?;
    let doubt = match change.verdict {
        Some(Verdict::Worse) => "",
        _ => " (against a reference with failures of its own)",
    };
    let Some(ratio) = change.ratio else {
        return Some(format!("went from {} to {}{doubt}", before.mean()?, after.mean()?));
    };
    let loss = loss(ratio, direction);
    (loss > share).then(|| format!("is {:.1}% worse{doubt}", loss * 100.0))
}

fn loss(ratio: f64, direction: Direction) -> f64 {
    if direction == Direction::Higher { 1.0 - ratio } else { ratio - 1.0 }
}

/// A loss beyond the share that is not proved, and not ruled out either. Among all KPIs
/// some are always too noisy for that, so there it takes every run to be worse than every earlier one.
fn doubt(
    [before, after]: [&Figure; 2],
    direction: Direction,
    share: f64,
    is_named: bool,
) -> Option<String> {
    let change = after.change.filter(|change| change.verdict.is_some())?;
    let margin = if share > 0.0 { share } else { USUAL_MARGIN };
    let sign = if direction == Direction::Higher { -1.0 } else { 1.0 };
    let best_and_worst = |figure: &Figure| {
        let costs = || figure.sample.iter().map(|value| sign * value);
        costs().reduce(f64::min).zip(costs().reduce(f64::max))
    };
    let ((best, worst), (best_now, worst_now)) = (best_and_worst(before)?, best_and_worst(after)?);
    let (from, to) = (before.mean()?, after.mean()?);
    let measured = change.ratio.map_or(sign * (to - from) / from.abs(), |it| loss(it, direction));
    let is_open = match is_named {
        true => {
            worst_now > best
                && change.worst_ratio.map_or(measured, |it| loss(it, direction)) > margin
        }
        false => best_now > worst && measured > margin,
    };
    is_open.then(|| {
        format!(
            "went from {} to {}, and the runs are too few or too scattered to rule out a loss of over \
             {}%: repeat them more often, or allow a larger share",
            rounded(from),
            rounded(to),
            rounded(margin * 100.0)
        )
    })
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rule = limit(text).or_else(|| worse(text));
        let forms = "write it as 'KPI > NUMBER' (or <, >=, <=, ==, !=), 'KPI worse', \
                     'KPI worse by 5%' or 'worse'";
        Ok(Self { text: text.trim().to_owned(), rule: rule.ok_or(forms)? })
    }
}

fn limit(text: &str) -> Option<Rule> {
    const SIGNS: [char; 4] = ['<', '>', '=', '!'];
    let (kpi, rest) = text.split_at(text.find(SIGNS)?);
    let limit = rest.trim_start_matches(SIGNS);
    let fails = match &rest[..rest.len() - limit.len()] {
        "<" => [true, false, false],
        "<=" => [true, true, false],
        "==" | "=" => [false, true, false],
        "!=" => [true, false, true],
        ">=" => [false, true, true],
        ">" => [false, false, true],
        _ => return None,
    };
    let kpi = Some(kpi.trim()).filter(|kpi| !kpi.is_empty())?.to_owned();
    Some(Rule::Limit { kpi, fails, limit: number(limit)? })
}

fn worse(text: &str) -> Option<Rule> {
    let (kpi, share) = match Vec::from_iter(text.split_whitespace())[..] {
        ["worse"] => (None, 0.0),
        [kpi, "worse"] => (Some(kpi), 0.0),
        ["worse", "by", share] => (None, percentage(share)?),
        [kpi, "worse", "by", share] => (Some(kpi), percentage(share)?),
        _ => return None,
    };
    Some(Rule::Worse { kpi: kpi.map(str::to_owned), share })
}

fn number(text: &str) -> Option<f64> {
    text.trim().replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())
}

fn percentage(text: &str) -> Option<f64> {
    number(text.trim().strip_suffix('%')?).filter(|it| *it >= 0.0).map(|it| it / 100.0)
}

impl FromStr for Allowance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = percentage(text).filter(|share| *share <= 1.0).map(Self::Share);
        share
            .or(text.trim().parse().ok().map(Self::Tasks))
            .ok_or("give a count, or a share such as 0.5%")
    }
}
