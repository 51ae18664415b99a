//! Checks what an organiser defines against the catalog and the store, and keeps it.

use std::collections::BTreeMap;

use serde_json::Value;
use smial_catalog::{Benchmark, Kind, Values, advice, is_url};
use smial_grpc::{
    Challenge, ChallengeTask, DataSet, Direction, EntryKind, Kpi, PutChallengeRequest,
};
use tonic::{Code, Status};

use super::challenges::{check_own, seen};
use super::exposure::exposure;
use super::steward::settings;
use super::submit::time_limit;
use super::{Service, about, invalid, storage};
use crate::access::{Action, Caller};
use crate::challenge::{self, Contest};
use crate::clock::time_of_day;
use crate::data::set_of;
use crate::plan::declared;

const MAX_CHALLENGES: usize = 1000;

impl Service {
    pub(super) async fn put(
        &self,
        caller: &Caller,
        request: PutChallengeRequest,
    ) -> Result<Challenge, Status> {
        let mut definition = request.definition.unwrap_or_default();
        challenge::check(&definition).map_err(|(field, why)| invalid(field, why))?;
        let (name, mut contests) = (definition.name.clone(), self.contests.lock().await);
        let mut stored = match request.replace {
            true => seen(&mut contests, caller, &name)?.clone(),
            false if contests.contains_key(&name) => {
                return Err(about(Code::AlreadyExists, "name", "there is such a challenge"));
            }
            false if contests.len() >= MAX_CHALLENGES => {
                return Err(Status::resource_exhausted("there are too many challenges"));
            }
            false => Contest::default(),
        };
        let organiser = if request.replace { &stored.challenge.organiser } else { caller.name() };
        caller.may(Action::ActFor(organiser))?;
        let organiser = self.acting_as(organiser).await?;
        let mut rankings = BTreeMap::new();
        for task in &mut definition.tasks {
            let checked = self.check_task(&organiser, task).await;
            let within = |it: Status| {
                about(it.code(), "tasks", format!("`{}`: {}", task.name, it.message()))
            };
            rankings.insert(task.name.clone(), checked.map_err(within)?);
        }
        let mut next = stored.clone();
        match request.replace {
            true => next.redefine(definition).map_err(Status::failed_precondition)?,
            false => next = Contest::new(definition, organiser.name(), time_of_day()),
        }
        next.rank_by(rankings);
        self.store(&mut stored, next).await?;
        let shown = self.shown(&stored, caller).unwrap_or_default();
        contests.insert(name, stored);
        Ok(shown)
    }

    /// Fixes its benchmark's revision, and gives the KPIs that rank.
    async fn check_task(
        &self,
        organiser: &Caller,
        task: &mut ChallengeTask,
    ) -> Result<Vec<Kpi>, Status> {
        let found = self.entry(organiser, EntryKind::Benchmark, &task.benchmark).await?;
        check_own(organiser, &found)?;
        if !found.is_builtin() {
            task.benchmark = format!("{}@{}", found.entry.name, found.entry.revision);
        }
        let benchmark = found.model().map_err(storage)?.benchmarks.remove(0);
        time_limit("timeout_ms", task.timeout_ms)?;
        let mut splits = Vec::new();
        for (is_smoke_test, whose) in [(false, "the task"), (true, "its practice split")] {
            let given = settings(task, is_smoke_test).into_iter().map(|it| (it.name, it.text));
            let values = benchmark.parameters.resolve(whose, &given.collect::<Vec<_>>());
            let values = values.map_err(|error| Status::invalid_argument(error.to_string()))?;
            if values.get("keep").is_some_and(|keep| keep == "digests") {
                return Err(Status::invalid_argument("a challenge needs keep=all"));
            }
            if !self.trusts(organiser) {
                let allowed = self.confinement().check_values(&benchmark, &values, |_, _| false);
                allowed.map_err(Status::permission_denied)?;
            }
            self.check_files(organiser, (&benchmark, task), is_smoke_test).await?;
            splits.push(values);
        }
        check_practice((&benchmark, task), &splits[0], &splits[1])?;
        if let Some(why) = exposure(&found, task)?.filter(|_| found.entry.public) {
            return Err(Status::invalid_argument(format!(
                "it is hidden, but {why}: use a private benchmark, or give the data as a secret parameter"
            )));
        }
        task.paths.iter_mut().for_each(|path| path.ticket.clear());
        task.ranking.iter().map(|name| ranking_kpi(&benchmark, name)).collect()
    }

    async fn check_files(
        &self,
        organiser: &Caller,
        (benchmark, task): (&Benchmark, &ChallengeTask),
        is_smoke_test: bool,
    ) -> Result<(), Status> {
        let is_path =
            |name: &str| benchmark.parameters.get(name).is_some_and(|it| it.kind == Kind::Path);
        for setting in settings(task, is_smoke_test) {
            if is_path(&setting.name) && !is_url(&setting.text) {
                let given = task
                    .paths
                    .iter()
                    .find(|it| it.path == setting.text && it.path.starts_with('/'));
                let why =
                    || format!("upload `{}`, and list its absolute path in `paths`", setting.name);
                let given = given.ok_or_else(|| Status::invalid_argument(why()))?;
                self.uploaded(organiser, &DataSet { name: setting.name, ..set_of(given) }).await?;
            }
        }
        Ok(())
    }
}

/// Entrants repeat smoke tests at will and learn from each, so none may run what the task hides.
fn check_practice(
    (benchmark, task): (&Benchmark, &ChallengeTask),
    real: &Values,
    practice: &Values,
) -> Result<(), Status> {
    if !challenge::is_hidden(task) {
        return Ok(());
    }
    let content = |value: &Value| {
        let file = task.paths.iter().find(|it| *value == it.path);
        file.map_or_else(|| value.clone(), |it| it.sha256.clone().into())
    };
    let is_hidden = |name: &str| match &task.secret_parameters[..] {
        [] => benchmark.parameters[name].kind == Kind::Path,
        secrets => secrets.iter().any(|it| it.name == name),
    };
    let mut hidden = real.iter().filter(|(name, _)| is_hidden(name));
    let why = match hidden.find(|it| practice.get(it.0).map(content) == Some(content(it.1))) {
        Some((name, _)) => format!("the same `{name}` as the task"),
        None if real == practice => "the task itself".to_owned(),
        None => return Ok(()),
    };
    Err(Status::invalid_argument(format!(
        "it is hidden, but entrants' smoke tests would run {why}: give a practice split that differs"
    )))
}

fn ranking_kpi(benchmark: &Benchmark, name: &str) -> Result<Kpi, Status> {
    let kpi = benchmark.kpi(name).map(|kpi| declared(name, kpi)).ok_or_else(|| {
        let names = benchmark.kpis.keys().chain(smial_catalog::platform_kpis().keys());
        let advice = advice(name, names.map(String::as_str));
        Status::invalid_argument(format!("there is no KPI `{name:.64}`; {advice}"))
    })?;
    let why = || Status::invalid_argument(format!("KPI `{name}` does not say which way is better"));
    Some(kpi).filter(|kpi| kpi.direction() != Direction::Unspecified).ok_or_else(why)
}
