//! Any member can run a public benchmark, and read what their system was asked. So what a hidden
//! task asks must not follow from a public benchmark and the task's public parameters.

use std::collections::BTreeMap;

use smial_catalog::{Kind, Parameter, is_url};
use smial_grpc::{CatalogEntry, ChallengeTask, EntryKind, GivenPath};
use tonic::Status;

use super::steward::settings;
use super::{Service, storage};
use crate::catalog::{Revision, split_name};
use crate::challenge::{Contest, is_hidden};

impl Service {
    /// Refuses to make a benchmark public while a hidden task needs it private.
    pub(super) async fn check_publication(
        &self,
        contests: &BTreeMap<String, Contest>,
        entry: &CatalogEntry,
    ) -> Result<(), Status> {
        let (kind, name) = (entry.kind(), entry.name.as_str());
        for contest in contests.values() {
            if kind != EntryKind::Benchmark || !contest.depends_on(kind, name) {
                continue;
            }
            for task in &contest.definition().tasks {
                let (its, number) = split_name(&task.benchmark);
                if its != name {
                    continue;
                }
                let found = self.shared.db.revision((kind, name.to_owned()), number).await;
                if let Some(revision) = found.map_err(storage)?
                    && let Some(why) = exposure(&revision, task)?
                {
                    return Err(Status::failed_precondition(format!(
                        "`{name}` must stay private until challenge `{}` is published: task `{}` \
                         is hidden, and {why}",
                        contest.definition().name,
                        task.name
                    )));
                }
            }
        }
        Ok(())
    }
}

/// How members would learn what a task hides, if its benchmark were public.
pub(super) fn exposure(found: &Revision, task: &ChallengeTask) -> Result<Option<String>, Status> {
    if !is_hidden(task) {
        return Ok(None);
    }
    let benchmark = found.model().map_err(storage)?.benchmarks.remove(0);
    let (given, mut has_own_file) = (settings(task, false), false);
    let is_private_path = |it: &Parameter| it.kind == Kind::Path && !it.forwarded;
    for (name, parameter) in benchmark.parameters.iter().filter(|(_, it)| is_private_path(it)) {
        let default = parameter.default.as_ref().and_then(|it| it.as_str());
        let shipped = default.map(|path| content(&found.paths, path));
        let set = given.iter().rfind(|it| it.name == *name).map(|it| it.text.as_str());
        if shipped.is_some() && set.is_none_or(|path| Some(content(&task.paths, path)) == shipped) {
            return Ok(Some(format!(
                "any member could run its `{name}`, which comes with the benchmark"
            )));
        }
        has_own_file |= set.is_some_and(|path| !is_url(path));
    }
    let why = "any member could run the same, as it has no secret parameter or file of its own";
    Ok((task.secret_parameters.is_empty() && !has_own_file).then(|| why.to_owned()))
}

/// A file's digest. A URL ends in one.
fn content<'a>(paths: &'a [GivenPath], text: &'a str) -> &'a str {
    let of_url = || text.rsplit_once("#sha256=").map_or(text, |(_, digest)| digest);
    paths.iter().find(|it| it.path == text).map_or_else(of_url, |it| &it.sha256)
}
