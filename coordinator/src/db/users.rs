//! Users, their sessions and invitations, and what they have used.

use anyhow::Result;
use prost::Message;
use rusqlite::{Connection, OptionalExtension, params};
use smial_grpc::User;

use super::queries::decode;
use super::{Database, Survives};
use crate::clock::UnixMs;
use crate::limits::MAX_USERS;

/// A session or an invitation.
pub struct Pass {
    pub hash: [u8; 32],
    pub user: String,
    pub is_invitation: bool,
    pub expires: UnixMs,
}

/// A user's oldest session ends when they start more.
const MAX_SESSIONS: u32 = 64;

impl Database {
    pub async fn user(&self, name: String) -> Result<Option<User>> {
        self.read(move |db| user(db, &name)).await
    }

    pub async fn users(&self) -> Result<Vec<User>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT user FROM users ORDER BY name")?;
            query.query_and_then([], |row| Ok(decode(row, 0)?.unwrap_or_default()))?.collect()
        })
        .await
    }

    /// Gives the user who has this name, which is `new` if nobody had it and there is room.
    pub async fn add_user(&self, new: User) -> Result<Option<User>> {
        self.write(Survives::PowerCut, move |db| {
            if has_room(db)? {
                let row = params![new.name, new.encode_to_vec()];
                db.execute("INSERT OR IGNORE INTO users (name, user) VALUES (?, ?)", row)?;
            }
            user(db, &new.name)
        })
        .await
    }

    pub async fn change_user(
        &self,
        name: String,
        change: impl Fn(&mut User) + Send + 'static,
    ) -> Result<Option<User>> {
        self.write(Survives::PowerCut, move |db| {
            let Some(mut user) = user(db, &name)? else { return Ok(None) };
            change(&mut user);
            let row = params![user.encode_to_vec(), name];
            db.execute("UPDATE users SET user = ? WHERE name = ?", row)?;
            Ok(Some(user))
        })
        .await
    }

    /// The user whom a provider knows as `subject`. A new one needs room, and never takes over a
    /// name in use.
    pub async fn identified(
        &self,
        (issuer, subject): (String, String),
        new: User,
    ) -> Result<Option<User>> {
        self.write(Survives::PowerCut, move |db| {
            let mut known =
                db.prepare("SELECT user FROM users WHERE issuer = ? AND subject = ?")?;
            if let Some(row) = known.query([&issuer, &subject])?.next()? {
                return decode(row, 0);
            }
            if !has_room(db)? {
                return Ok(None);
            }
            let (mut user, mut number) = (new.clone(), 1);
            let mut insert = db.prepare("INSERT OR IGNORE INTO users VALUES (?, ?, ?, ?)")?;
            while insert.execute(params![user.name, user.encode_to_vec(), issuer, subject])? == 0 {
                number += 1;
                user.name = format!("{}-{number}", new.name);
            }
            Ok(Some(user))
        })
        .await
    }

    pub async fn add_pass(&self, pass: Pass, now: UnixMs) -> Result<()> {
        let Pass { hash, user, is_invitation, expires } = pass;
        let others = if is_invitation { 0 } else { MAX_SESSIONS - 1 };
        self.write(Survives::PowerCut, move |db| {
            db.execute(
                "DELETE FROM passes WHERE expires <= ? OR hash IN (
                     SELECT hash FROM passes WHERE user = ? AND invitation = ?
                     ORDER BY expires DESC LIMIT -1 OFFSET ?)",
                params![now as i64, user, is_invitation, others],
            )?;
            let row = params![hash, user, is_invitation, expires as i64];
            Ok(db.execute("INSERT INTO passes VALUES (?, ?, ?, ?)", row).map(drop)?)
        })
        .await
    }

    pub async fn session(&self, hash: [u8; 32], now: UnixMs) -> Result<Option<User>> {
        self.read(move |db| {
            let mut query = db.prepare_cached(
                "SELECT users.user FROM passes JOIN users ON passes.user = name
                 WHERE hash = ? AND NOT invitation AND expires > ?",
            )?;
            query.query(params![hash, now as i64])?.next()?.map_or(Ok(None), |row| decode(row, 0))
        })
        .await
    }

    /// Ends a session or an invitation that still works, and gives its user.
    pub async fn end_pass(
        &self,
        hash: [u8; 32],
        is_invitation: bool,
        now: UnixMs,
    ) -> Result<Option<User>> {
        self.write(Survives::PowerCut, move |db| {
            let sql = "DELETE FROM passes WHERE hash = ? AND invitation = ? AND expires > ?
                       RETURNING user";
            let which = params![hash, is_invitation, now as i64];
            let name: Option<String> = db.query_row(sql, which, |row| row.get(0)).optional()?;
            name.map_or(Ok(None), |name| user(db, &name))
        })
        .await
    }

    pub async fn charges(&self, user: String, since: UnixMs) -> Result<u64> {
        self.read(move |db| charges(db, &user, since)).await
    }

    /// Gives the new charge, unless the user has had `limit` of them since then.
    pub async fn charge(
        &self,
        user: String,
        (since, now): (UnixMs, UnixMs),
        limit: u64,
    ) -> Result<Option<u64>> {
        self.write(Survives::Kill, move |db| {
            if charges(db, &user, since)? >= limit {
                return Ok(None);
            }
            let old = params![user, since as i64];
            db.execute("DELETE FROM charges WHERE user = ? AND time <= ?", old)?;
            db.execute(
                "INSERT INTO charges (user, time) VALUES (?, ?)",
                params![user, now as i64],
            )?;
            Ok(Some(db.last_insert_rowid() as u64))
        })
        .await
    }

    pub async fn refund(&self, charge: u64) -> Result<()> {
        self.write(Survives::Kill, move |db| Ok(db.execute(REFUND, [charge as i64]).map(drop)?))
            .await
    }

    pub async fn add_holdings(&self, holder: String, digests: Vec<String>) -> Result<()> {
        self.write(Survives::Kill, move |db| {
            let mut insert = db.prepare_cached("INSERT OR IGNORE INTO holdings VALUES (?, ?)")?;
            digests.iter().try_for_each(|it| Ok(insert.execute([it, &holder]).map(drop)?))
        })
        .await
    }

    /// Says of each digest whether `holder` has its content, or with `None` whether anyone has.
    pub async fn holds(&self, holder: Option<String>, digests: Vec<String>) -> Result<Vec<bool>> {
        self.read(move |db| {
            let mut query = db.prepare_cached(
                "SELECT 1 FROM holdings WHERE sha256 = ?1 AND (?2 IS NULL OR holder = ?2)",
            )?;
            digests.iter().map(|digest| Ok(query.exists(params![digest, holder])?)).collect()
        })
        .await
    }
}

pub(super) const REFUND: &str = "DELETE FROM charges WHERE id = ?";

fn user(db: &Connection, name: &str) -> Result<Option<User>> {
    let mut query = db.prepare_cached("SELECT user FROM users WHERE name = ?")?;
    query.query([name])?.next()?.map_or(Ok(None), |row| decode(row, 0))
}

fn has_room(db: &Connection) -> Result<bool> {
    Ok(db.query_row("SELECT count(*) < ? FROM users", [MAX_USERS], |row| row.get(0))?)
}

fn charges(db: &Connection, user: &str, since: UnixMs) -> Result<u64> {
    let mut query =
        db.prepare_cached("SELECT count(*) FROM charges WHERE user = ? AND time > ?")?;
    Ok(query.query_row(params![user, since as i64], |row| row.get::<_, i64>(0))? as u64)
}
