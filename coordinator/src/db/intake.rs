//! Stores submissions, many to a transaction.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Transaction, params};
use smial_grpc::Experiment;

use super::findings::is_name_of_others;
use super::queries::insert;
use super::{Database, Survives};
use crate::plan::Plan;
use crate::{Dispatch, Id};

/// What a submission is known by when it comes again.
#[derive(Clone)]
pub struct Key {
    pub owner: String,
    pub text: String,
    /// Of the request.
    pub digest: [u8; 32],
}

pub struct Submission {
    pub experiment: Experiment,
    pub plan: Plan,
    pub key: Option<Key>,
}

/// The experiment that has a key.
#[derive(Clone, Copy)]
pub struct Known {
    pub id: Id,
    /// Its request was the same.
    pub is_same: bool,
}

#[derive(Clone, Copy)]
pub struct Taken {
    pub id: Id,
    pub is_new: bool,
}

/// Why none of a call's submissions was stored.
pub enum Refusal {
    QueueFull,
    /// The key of the one at this place came with another request before.
    KeyReused(usize),
    /// Its series has the name of another user's series or baseline.
    SeriesTaken(usize),
}

pub type Outcome = std::result::Result<Vec<Taken>, Refusal>;

impl Database {
    pub async fn known(&self, keys: Vec<Option<Key>>) -> Result<Vec<Option<Known>>> {
        self.read(move |db| keys.iter().map(|key| known(db, key.as_ref())).collect()).await
    }

    /// Stores each call's submissions or none of them, up to `room` in all, with one sync.
    pub async fn insert_all(
        &self,
        calls: Arc<Vec<Vec<Submission>>>,
        room: usize,
        to: Dispatch,
    ) -> Result<Vec<Outcome>> {
        self.write(Survives::PowerCut, move |db| {
            let mut room = room;
            let take = |call: &Vec<_>| {
                db.execute_batch("SAVEPOINT call")?;
                let outcome = insert_call(db, call, room, to)?;
                match &outcome {
                    Ok(taken) => room -= taken.iter().filter(|it| it.is_new).count(),
                    Err(_) => db.execute_batch("ROLLBACK TO call")?,
                }
                db.execute_batch("RELEASE call")?;
                Ok(outcome)
            };
            calls.iter().map(take).collect()
        })
        .await
    }
}

fn insert_call(
    db: &Transaction,
    call: &[Submission],
    mut room: usize,
    to: Dispatch,
) -> Result<Outcome> {
    let mut taken = Vec::with_capacity(call.len());
    for (place, Submission { experiment, plan, key }) in call.iter().enumerate() {
        match known(db, key.as_ref())? {
            Some(Known { id, is_same: true }) => taken.push(Taken { id, is_new: false }),
            Some(_) => return Ok(Err(Refusal::KeyReused(place))),
            None if room == 0 => return Ok(Err(Refusal::QueueFull)),
            None if is_name_of_others(db, &experiment.series, &experiment.owner)? => {
                return Ok(Err(Refusal::SeriesTaken(place)));
            }
            None => {
                let id = insert(db, experiment.clone(), plan, to)?;
                if let Some(Key { owner, text, digest }) = key {
                    db.prepare_cached("INSERT INTO idempotency_keys VALUES (?, ?, ?, ?)")?
                        .execute(params![owner, text, digest, id])?;
                }
                room -= 1;
                taken.push(Taken { id, is_new: true });
            }
        }
    }
    Ok(Ok(taken))
}

fn known(db: &Connection, key: Option<&Key>) -> Result<Option<Known>> {
    let Some(Key { owner, text, digest }) = key else { return Ok(None) };
    let mut query = db.prepare_cached(
        "SELECT experiment, digest = ? FROM idempotency_keys WHERE owner = ? AND key = ?",
    )?;
    let found = query.query_row(params![digest, owner, text], |row| {
        Ok(Known { id: row.get(0)?, is_same: row.get(1)? })
    });
    Ok(found.optional()?)
}
