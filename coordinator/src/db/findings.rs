//! What the database knows of tags, baselines, imported results and what is to be published.

use anyhow::{Context, Result};
use prost::Message;
use rusqlite::{Connection, OptionalExtension, Row, params};
use smial_grpc::{Baseline, Experiment, Imported};

use super::listing::{Facet, index};
use super::queries::{decode, head, insert};
use super::{Database, Survives};
use crate::limits::MAX_SERIES_BYTES;
use crate::plan::Plan;
use crate::{Dispatch, Id, Publishing};

/// How much is published in one step.
const BATCH_EXPERIMENTS: i64 = 1000;
const BATCH_BYTES: usize = 8 << 20;

/// Experiments whose public state may have changed. One that was deleted is absent.
#[derive(Default)]
pub struct Due {
    pub last_turn: i64,
    pub experiments: Vec<(Id, Option<Experiment>)>,
}

impl Database {
    /// Keeps what is given, and returns the installation's name, its base and its licence.
    pub async fn publishing(&self, given: Publishing) -> Result<(String, String, String)> {
        if given.base.is_some() || given.licence.is_some() {
            let set = "UPDATE publishing SET base = ifnull(?, base), licence = ifnull(?, licence)";
            let values = [given.base, given.licence];
            self.write(Survives::PowerCut, move |db| Ok(db.execute(set, values.clone())?)).await?;
        }
        self.read(|db| Ok(db.query_row("SELECT * FROM publishing", [], |row| row.try_into())?))
            .await
    }

    /// Gives an ended experiment the tags that `change` makes of its own, unless that refuses.
    pub async fn retag<E: Send + 'static>(
        &self,
        id: Id,
        change: impl Fn(Vec<String>) -> Result<Vec<String>, E> + Send + 'static,
    ) -> Result<Result<Vec<String>, E>> {
        self.write(Survives::PowerCut, move |db| {
            let stored = whole(db, id)?.context("the experiment has been deleted")?;
            let tags = match change(stored.tags) {
                Ok(tags) => tags,
                refusal => return Ok(refusal),
            };
            let head = Experiment { id: String::new(), details: None, tags, ..stored };
            let values = params![head.encode_to_vec(), id];
            db.execute("UPDATE experiments SET head = ? WHERE id = ?", values)?;
            index(db, id, &head)?;
            Ok(Ok(head.tags))
        })
        .await
    }

    pub async fn series_owner(&self, name: String) -> Result<Option<String>> {
        self.read(move |db| Ok(first_of(db, &name)?.map(|first| first.owner))).await
    }

    pub async fn baselines(&self) -> Result<Vec<Baseline>> {
        self.read(|db| {
            let mut query = db.prepare_cached(
                "SELECT name, owner, group_concat(experiment, ' ' ORDER BY experiment)
                 FROM baselines GROUP BY name ORDER BY name",
            )?;
            let baseline = |row: &Row| {
                let experiments = row.get::<_, String>(2)?.split(' ').map(String::from).collect();
                Ok(Baseline { name: row.get(0)?, owner: row.get(1)?, experiments })
            };
            query.query_and_then([], baseline)?.collect()
        })
        .await
    }

    /// Gives false, and changes nothing, if its owner has `most` others.
    pub async fn set_baseline(
        &self,
        (name, owner): (String, String),
        ids: Vec<Id>,
        most: u32,
    ) -> Result<bool> {
        self.write(Survives::PowerCut, move |db| {
            let others = "SELECT count(DISTINCT name) FROM baselines WHERE name != ? AND owner = ?";
            let others: u32 = db.query_row(others, [&name, &owner], |row| row.get(0))?;
            if others >= most && !ids.is_empty() {
                return Ok(false);
            }
            db.execute("DELETE FROM baselines WHERE name = ?", [&name])?;
            let mut add = db.prepare_cached("INSERT OR IGNORE INTO baselines VALUES (?, ?, ?)")?;
            ids.iter().try_for_each(|id| add.execute(params![name, id, owner]).map(drop))?;
            Ok(true)
        })
        .await
    }

    pub async fn import(&self, experiments: Vec<Experiment>) -> Result<Vec<Imported>> {
        self.write(Survives::PowerCut, move |db| {
            let mut find = db.prepare_cached("SELECT experiment FROM facets WHERE facet = ?")?;
            let import = |experiment: &Experiment| {
                let key = Facet::Uid(&experiment.uid).key();
                let known: Option<Id> = find.query_row([key], |row| row.get(0)).optional()?;
                let add = || {
                    let kept = Experiment {
                        series: imported_series(db, experiment)?,
                        ..experiment.clone()
                    };
                    insert(db, kept, &Plan::default(), Dispatch::Lasting)
                };
                let id = known.map_or_else(add, Ok)?.to_string();
                Ok(Imported { id, added: known.is_none() })
            };
            experiments.iter().map(import).collect()
        })
        .await
    }

    /// The experiments that exist among `ids`. Only the first has its details.
    pub async fn runs(&self, ids: Vec<Id>) -> Result<Vec<Experiment>> {
        self.read(move |db| {
            let mut heads = db.prepare_cached("SELECT id, head FROM experiments WHERE id = ?")?;
            let mut runs = Vec::new();
            for id in ids {
                runs.extend(match runs.is_empty() {
                    true => whole(db, id)?,
                    false => heads.query_and_then([id], head)?.next().transpose()?,
                });
            }
            Ok(runs)
        })
        .await
    }

    pub async fn publish_all(&self) -> Result<()> {
        let all = "REPLACE INTO to_publish (experiment) SELECT experiment FROM listing";
        self.write(Survives::PowerCut, |db| Ok(db.execute(all, []).map(drop)?)).await
    }

    pub async fn due(&self) -> Result<Due> {
        self.read(|db| {
            let mut query =
                db.prepare_cached("SELECT turn, experiment FROM to_publish ORDER BY turn LIMIT ?")?;
            let mut rows = query.query([BATCH_EXPERIMENTS])?;
            let (mut due, mut bytes) = (Due::default(), 0);
            while let Some(row) = rows.next()?.filter(|_| bytes < BATCH_BYTES) {
                let experiment = whole(db, row.get(1)?)?;
                bytes += experiment.as_ref().map_or(0, Message::encoded_len);
                due.last_turn = row.get(0)?;
                due.experiments.push((row.get(1)?, experiment));
            }
            Ok(due)
        })
        .await
    }

    /// An experiment that has changed since it was read has a later turn, and keeps it.
    pub async fn published(&self, last_turn: i64) -> Result<()> {
        let end = "DELETE FROM to_publish WHERE turn <= ?";
        self.write(Survives::Kill, move |db| Ok(db.execute(end, [last_turn]).map(drop)?)).await
    }
}

fn whole(db: &Connection, id: Id) -> Result<Option<Experiment>> {
    let mut query = db.prepare_cached("SELECT id, head, details FROM experiments WHERE id = ?")?;
    let whole = |row: &Row| Ok(Experiment { details: decode(row, 2)?, ..head(row)? });
    query.query_and_then([id], whole)?.next().transpose()
}

/// The experiment whose owner a series belongs to.
fn first_of(db: &Connection, series: &str) -> Result<Option<Experiment>> {
    let mut query = db.prepare_cached(
        "SELECT id, head FROM experiments
         WHERE id = (SELECT min(experiment) FROM facets WHERE facet = ?)",
    )?;
    query.query_and_then([Facet::Series(series).key()], head)?.next().transpose()
}

/// Whether a series or a baseline of someone other than `user` has this name.
pub(super) fn is_name_of_others(db: &Connection, name: &str, user: &str) -> Result<bool> {
    let baseline = || db.prepare_cached("SELECT 1 FROM baselines WHERE name = ? AND owner != ?");
    Ok(!name.is_empty()
        && (first_of(db, name)?.is_some_and(|first| first.owner != user)
            || baseline()?.exists([name, user])?))
}

/// What ran elsewhere must not become a sample of a series that ran here and has the same name.
fn imported_series(db: &Connection, experiment: &Experiment) -> Result<String> {
    const ENDING: &str = "-imported";
    let series = &experiment.series;
    Ok(match first_of(db, series)?.is_some_and(|first| first.imported_from.is_empty()) {
        true => {
            let kept = series.floor_char_boundary(MAX_SERIES_BYTES - ENDING.len());
            format!("{}{ENDING}", &series[..kept])
        }
        false => series.clone(),
    })
}
