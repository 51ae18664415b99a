//! The search for the highest rate at which a system meets an objective.
//!
//! The rate is doubled or halved until one trial has met the objective and one has missed it. The
//! gap between them is then halved, on a logarithmic scale.

use smial_grpc::{Experiment, Party, State};

use crate::threshold::rate_shortfall;
use crate::{Gate, view};

/// Rates are tasks a second.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub lowest: f64,
    pub first: f64,
    pub highest: f64,
    /// The search ends when the rates that met and missed differ by at most this share.
    pub precision: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Met,
    /// The rate was served, but not well enough. A hiccup could explain that.
    Missed(String),
    /// The system fell behind, or broke down.
    Overloaded(String),
    /// The objective was missed while the harness was saturated.
    Harness(String),
}

/// What kept the capacity from being higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    System,
    Harness,
    /// The highest rate to try.
    Range,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    /// The highest rate that met the objective.
    pub rate: Option<f64>,
    /// The lowest that missed it.
    pub missed_at: Option<f64>,
    pub limit: Limit,
}

pub struct Search {
    range: Range,
    capacity: Capacity,
    /// A rate that was missed once, and gets a second trial.
    doubted: Option<f64>,
}

impl Search {
    pub fn new(range: Range) -> Self {
        let capacity = Capacity { rate: None, missed_at: None, limit: Limit::Range };
        Self { range, capacity, doubted: None }
    }

    /// The rate to try next; none once the search is over.
    pub fn next_rate(&self) -> Option<f64> {
        let Range { lowest, first, highest, precision } = self.range;
        self.doubted.or(match (self.capacity.rate, self.capacity.missed_at) {
            (None, None) => Some(first.min(highest).max(lowest)),
            (Some(met), None) => (met < highest).then(|| (met * 2.0).min(highest)),
            (None, Some(missed)) => (missed > lowest).then(|| (missed / 2.0).max(lowest)),
            (Some(met), Some(missed)) => Some(rounded((met * missed).sqrt()))
                .filter(|&rate| missed > met * (1.0 + precision) && met < rate && rate < missed),
        })
    }

    /// Takes the outcome of a trial at [`Self::next_rate`].
    pub fn handle(&mut self, outcome: &Outcome) {
        let Some(rate) = self.next_rate() else { return };
        let is_second_trial = self.doubted.take().is_some();
        match outcome {
            Outcome::Met => self.capacity.rate = Some(rate),
            Outcome::Missed(_) if !is_second_trial => self.doubted = Some(rate),
            _ => {
                let is_harness = matches!(outcome, Outcome::Harness(_));
                self.capacity.missed_at = Some(rate);
                self.capacity.limit = if is_harness { Limit::Harness } else { Limit::System };
            }
        }
    }

    /// What is known so far.
    pub fn capacity(&self) -> Capacity {
        self.capacity
    }
}

/// To four significant digits, which people can read and type again.
pub(crate) fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}

impl Outcome {
    /// Judges a trial that has ended. Wrong answers count as errors.
    ///
    /// There is no outcome if the trial says nothing about load: it was cancelled, or failed through
    /// no fault of the system's, or failed as the very first. A first trial that lacks a KPI of the
    /// objective's is an error.
    pub fn of(
        trial: &Experiment,
        objective: &Gate,
        is_first: bool,
    ) -> Result<Option<Self>, String> {
        if trial.state() != State::Finished {
            let cause = trial.cause.as_ref().filter(|it| it.party() == Party::System && !is_first);
            return Ok(cause.map(|cause| Self::Overloaded(cause.message.clone())));
        }
        let was_answered = view::value(trial, "tasks_answered") > Some(0.0);
        if let Some(lack) = objective.unmeasured(trial).filter(|_| is_first && was_answered) {
            return Err(lack);
        }
        let mut limits = objective.limits(trial).into_iter();
        let missed = limits
            .find_map(|check| Some(format!("{}: {}", check.name, check.failure?)))
            .or_else(|| objective.excess_failures(trial, true));
        Ok(Some(match (view::harness_limit(trial), rate_shortfall(trial), missed) {
            (_, None, None) => Self::Met,
            (Some(warning), ..) => Self::Harness(warning.to_owned()),
            (None, Some(why), _) => Self::Overloaded(why),
            (None, None, Some(why)) => Self::Missed(why),
        }))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::Missed(_) => "missed",
            Self::Overloaded(_) => "overloaded",
            Self::Harness(_) => "harness saturated",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Met => None,
            Self::Missed(why) | Self::Overloaded(why) | Self::Harness(why) => Some(why),
        }
    }
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Harness => "harness",
            Self::Range => "range",
        }
    }
}
