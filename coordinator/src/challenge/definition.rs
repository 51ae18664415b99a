//! What an organiser may define, and change later.

use reqwest::Url;
use smial_catalog::{System, check_name};
use smial_grpc::{ChallengeDefinition, ChallengeTask};

use super::{Contest, Refused};
use crate::catalog::split_name;

const MAX_TASKS: usize = 64;
const MAX_TITLE_BYTES: usize = 256;
const MAX_DEFINITION_BYTES: usize = 1 << 20;
const MAX_ROUNDS: u64 = 1000;
/// The year 2200, which keeps sums of dates and periods far from overflow.
const LATEST_UNIX_MS: u64 = 7_258_118_400_000;

pub fn is_hidden(task: &ChallengeTask) -> bool {
    task.hidden || !task.secret_parameters.is_empty()
}

/// An error names the field at fault.
pub fn check(definition: &ChallengeDefinition) -> Result<(), (&'static str, String)> {
    let ChallengeDefinition { name, title, link, tasks, shared_endpoint, .. } = definition;
    check_name(name).map_err(|error| ("name", error.to_string()))?;
    let is_web = |url: Url| matches!(url.scheme(), "http" | "https");
    require(title.len() <= MAX_TITLE_BYTES, "title", "it may have 256 bytes")?;
    require(link.is_empty() || Url::parse(link).is_ok_and(is_web), "link", "it must be a web URL")?;
    let is_endpoint = shared_endpoint.is_empty() || System::at_url(shared_endpoint).is_ok();
    require(is_endpoint, "shared_endpoint", "it must be a web URL without credentials")?;
    let is_small = prost::Message::encoded_len(definition) <= MAX_DEFINITION_BYTES;
    require(is_small, "description", "a challenge may take 1 MiB in all")?;
    require(tasks.len() <= MAX_TASKS, "tasks", "give at most 64")?;
    for (place, task) in tasks.iter().enumerate() {
        check_name(&task.name).map_err(|error| ("tasks", error.to_string()))?;
        let about = |why: &str| format!("task `{}` {why}", task.name);
        let is_first = tasks[..place].iter().all(|other| other.name != task.name);
        require(is_first, "tasks", &about("is there twice"))?;
        require(!task.ranking.is_empty(), "tasks", &about("needs a KPI to rank by"))?;
        let is_open = |name: &String| task.parameters.iter().any(|it| it.name == *name);
        let is_both = task.secret_parameters.iter().any(|it| is_open(&it.name));
        require(!is_both, "tasks", &about("has a parameter that is both public and secret"))?;
    }
    check_dates(definition)
}

fn check_dates(definition: &ChallengeDefinition) -> Result<(), (&'static str, String)> {
    let ChallengeDefinition {
        closing_unix_ms: closing,
        execution_unix_ms: first,
        publication_unix_ms: publication,
        period_ms: period,
        cutoff_unix_ms: cutoff,
        ..
    } = *definition;
    let last = cutoff.unwrap_or(first);
    for (field, date) in [
        ("closing_unix_ms", closing),
        ("execution_unix_ms", Some(first)),
        ("publication_unix_ms", Some(publication)),
        ("cutoff_unix_ms", cutoff),
    ] {
        require(date < Some(LATEST_UNIX_MS), field, "it must be before the year 2200")?;
    }
    require(first > 0, "execution_unix_ms", "give a date")?;
    require(publication >= first, "publication_unix_ms", "it cannot be before the execution")?;
    require(
        period.is_some() == cutoff.is_some(),
        "period_ms",
        "a period and a cut-off go together",
    )?;
    require(last >= first, "cutoff_unix_ms", "it cannot be before the execution")?;
    let is_sane =
        |period| (1..LATEST_UNIX_MS).contains(&period) && (last - first) / period < MAX_ROUNDS;
    require(period.is_none_or(is_sane), "period_ms", "there may be at most 1,000 rounds")?;
    let is_in_time = closing.is_none_or(|closing| closing <= last);
    require(is_in_time, "closing_unix_ms", "it cannot be after the last round starts")
}

fn require(holds: bool, field: &'static str, why: &str) -> Result<(), (&'static str, String)> {
    holds.then_some(()).ok_or_else(|| (field, why.to_owned()))
}

impl Contest {
    pub fn redefine(&mut self, new: ChallengeDefinition) -> Result<(), Refused> {
        let (old, has_run) = (self.definition(), self.challenge.rounds > 0);
        let terms =
            |it: &ChallengeDefinition| (it.tasks.clone(), it.shared_endpoint.clone(), it.counting);
        if (has_run || !self.is_open()) && terms(old) != terms(&new) {
            return Err("its tasks and its counting are fixed once it has closed or run".into());
        }
        if has_run && old.execution_unix_ms != new.execution_unix_ms {
            return Err("its runs have started, so their date is fixed".into());
        }
        let schedule = |it: &ChallengeDefinition| (it.period_ms, it.cutoff_unix_ms);
        if self.challenge.next_round_unix_ms.is_none() && schedule(old) != schedule(&new) {
            return Err("its last round has started".into());
        }
        let is_moved = old.publication_unix_ms != new.publication_unix_ms;
        if self.challenge.has_leaderboards && (is_moved || old.visible && !new.visible) {
            return Err("its results are public, and cannot be taken back".into());
        }
        for task in self.challenge.entries.iter().filter_map(|entry| self.task(&entry.task)) {
            let benchmark = |task: &ChallengeTask| split_name(&task.benchmark).0.to_owned();
            if !new.tasks.iter().any(|it| it.name == task.name && benchmark(it) == benchmark(task))
            {
                return Err(format!(
                    "task `{}` has entries, and must keep its benchmark",
                    task.name
                ));
            }
        }
        self.challenge.definition = Some(new);
        self.plan_round();
        Ok(())
    }
}
