//! Tokens, nodes and the state of the queue.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{OptionalExtension, Row, params};
use smial_grpc::{Standing, Token, TokenRole};
use smial_trust::Fingerprint;

use super::{Database, Survives};

/// What is stored of a node.
pub struct Enrolled {
    pub name: String,
    pub standing: Standing,
    pub reason: String,
    /// Present while the node holds a certificate of the built-in authority.
    pub key: Option<Fingerprint>,
}

const TOKENS: &str = "SELECT name, role, created, expires FROM tokens";
const NODES: &str = "SELECT name, standing, reason, key FROM nodes";

impl Database {
    /// Says whether the name was free. Join tokens that have expired make way.
    pub async fn add_token(&self, token: Token, hash: [u8; 32]) -> Result<bool> {
        let Token { name, role, created_unix_ms, expires_unix_ms } = token;
        let (created, expires) = (created_unix_ms as i64, expires_unix_ms.map(|it| it as i64));
        self.write(Survives::PowerCut, move |db| {
            let expired = params![TokenRole::Join as i32, created];
            db.execute("DELETE FROM tokens WHERE role = ? AND expires <= ?", expired)?;
            let row = params![name, hash, role, created, expires];
            Ok(db.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?, ?)", row)? > 0)
        })
        .await
    }

    pub async fn token(&self, hash: [u8; 32]) -> Result<Option<Token>> {
        self.read(move |db| {
            let mut query = db.prepare_cached(&format!("{TOKENS} WHERE hash = ?"))?;
            Ok(query.query_row([hash], token).optional()?)
        })
        .await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.read(|db| {
            let mut query = db.prepare(&format!("{TOKENS} ORDER BY name"))?;
            Ok(query.query_map([], token)?.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Says whether there was such a token.
    pub async fn revoke_token(&self, name: String) -> Result<bool> {
        self.write(Survives::PowerCut, move |db| {
            Ok(db.execute("DELETE FROM tokens WHERE name = ?", [&name])? > 0)
        })
        .await
    }

    /// Binds a name to a key. Says whether the name was free, or the key's already.
    pub async fn enrol(&self, node: String, key: Fingerprint, token: String) -> Result<bool> {
        self.write(Survives::PowerCut, move |db| {
            let changed = db.execute(
                "INSERT INTO nodes (name, standing, key, joined_with) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT DO UPDATE
                 SET key = ?3, joined_with = ?4, standing = iif(standing = ?5, ?2, standing)
                 WHERE key IS NULL OR key = ?3",
                params![node, Standing::Active as i32, key.0, token, Standing::Removed as i32],
            )?;
            Ok(changed > 0)
        })
        .await
    }

    pub async fn node(&self, name: String) -> Result<Option<Enrolled>> {
        self.read(move |db| {
            let mut query = db.prepare_cached(&format!("{NODES} WHERE name = ?"))?;
            Ok(query.query_row([name], enrolled).optional()?)
        })
        .await
    }

    pub async fn nodes(&self) -> Result<Vec<Enrolled>> {
        self.read(|db| Ok(db.prepare(NODES)?.query_map([], enrolled)?.collect::<Result<_, _>>()?))
            .await
    }

    /// A node that is removed loses its key, and the token with which it could join again.
    pub async fn set_standing(&self, node: String, standing: Standing, why: String) -> Result<()> {
        self.write(Survives::PowerCut, move |db| {
            db.execute(
                "INSERT INTO nodes (name, standing, reason) VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET standing = ?2, reason = ?3",
                params![node, standing as i32, why],
            )?;
            if standing == Standing::Removed {
                db.execute("UPDATE nodes SET key = NULL WHERE name = ?", [&node])?;
                db.execute(
                    "DELETE FROM tokens WHERE name = (SELECT joined_with FROM nodes WHERE name = ?)",
                    [&node],
                )?;
            }
            Ok(())
        })
        .await
    }

    /// The IDs of the experiments that count against each node.
    pub async fn node_failures(&self) -> Result<HashMap<String, Vec<String>>> {
        self.read(|db| {
            let mut failures = HashMap::<_, Vec<_>>::new();
            let mut query =
                db.prepare("SELECT node, experiment FROM node_failures ORDER BY rowid")?;
            for row in query.query_map([], |row| row.try_into())? {
                let (node, experiment) = row?;
                failures.entry(node).or_default().push(experiment);
            }
            Ok(failures)
        })
        .await
    }

    pub async fn set_node_failures(&self, failures: HashMap<String, Vec<String>>) -> Result<()> {
        self.write(Survives::Kill, move |db| {
            db.execute("DELETE FROM node_failures", [])?;
            let mut add = db.prepare("INSERT INTO node_failures VALUES (?, ?)")?;
            for (node, ids) in &failures {
                ids.iter().try_for_each(|id| add.execute([node, id]).map(drop))?;
            }
            Ok(())
        })
        .await
    }

    pub async fn is_paused(&self) -> Result<bool> {
        self.read(|db| Ok(db.prepare("SELECT 1 FROM pause")?.exists([])?)).await
    }

    pub async fn set_paused(&self, paused: bool) -> Result<()> {
        let sql =
            if paused { "INSERT OR IGNORE INTO pause VALUES (1)" } else { "DELETE FROM pause" };
        self.write(Survives::PowerCut, move |db| Ok(db.execute_batch(sql)?)).await
    }
}

fn token(row: &Row) -> rusqlite::Result<Token> {
    Ok(Token {
        name: row.get(0)?,
        role: row.get(1)?,
        created_unix_ms: row.get::<_, i64>(2)? as u64,
        expires_unix_ms: row.get::<_, Option<i64>>(3)?.map(|it| it as u64),
    })
}

fn enrolled(row: &Row) -> rusqlite::Result<Enrolled> {
    Ok(Enrolled {
        name: row.get(0)?,
        standing: Standing::try_from(row.get::<_, i32>(1)?).unwrap_or_default(),
        reason: row.get(2)?,
        key: row.get::<_, Option<[u8; 32]>>(3)?.map(Fingerprint),
    })
}
