//! The queue and the results, in SQLite.

mod catalog;
mod challenges;
mod cluster;
mod data;
mod events;
mod findings;
mod intake;
mod listing;
mod queries;
mod reserve;
mod steering;
mod users;

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
pub use events::EventPage;
pub use findings::Due;
pub use intake::{Key, Outcome, Refusal, Submission, Taken};
pub use listing::{Filter, Position};
use parking_lot::Mutex;
pub use queries::{Stored, Unended};
pub use reserve::Reserve;
use rusqlite::{Connection, ErrorCode, Transaction};
use rusqlite_migration::{M, Migrations};
use tokio::sync::watch;
pub use users::Pass;

use crate::StartError;

pub const FILE: &str = "coordinator.db";

/// Append only: a database's version is the number of these that it has had.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("schema.sql")),
    M::up(include_str!("data.sql")),
    M::up(include_str!("cluster.sql")),
    M::up(include_str!("scheduling.sql")),
    M::up(include_str!("users.sql")),
    M::up(include_str!("findings.sql")),
    M::up(include_str!("catalog.sql")),
    M::up(include_str!("challenges.sql")),
    M::up(include_str!("failures.sql")),
];

/// What a write must survive.
#[derive(Clone, Copy)]
enum Survives {
    Kill,
    PowerCut,
}

pub struct Database {
    connection: Arc<Mutex<Option<Connection>>>,
    reserve: Reserve,
    newest_event: watch::Sender<u64>,
}

impl Database {
    pub fn open(path: &Path, reserve: Reserve) -> Result<Self, StartError> {
        let failed = |error: anyhow::Error| {
            StartError::Storage(error.context(format!("cannot open {}", path.display())))
        };
        let (mut connection, found) = connect(path).map_err(failed)?;
        let known = MIGRATIONS.len() as u32;
        if found > known {
            return Err(StartError::NewerData { path: path.to_owned(), found, known });
        }
        migrate(&mut connection).map_err(failed)?;
        reserve.fill();
        let newest_event =
            watch::Sender::new(*events::positions(&connection).map_err(failed)?.end());
        Ok(Self { connection: Arc::new(Mutex::new(Some(connection))), newest_event, reserve })
    }

    /// The sequence of the newest event, as it grows.
    pub fn newest_event(&self) -> watch::Receiver<u64> {
        self.newest_event.subscribe()
    }

    /// Waits for the call in progress. Later ones fail.
    pub fn close(&self) {
        self.connection.lock().take();
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let connection = self.connection.clone();
        tokio::task::spawn_blocking(move || {
            query(connection.lock().as_mut().context("the coordinator has stopped")?)
        })
        .await?
    }

    async fn write<T: Send + 'static>(
        &self,
        survives: Survives,
        change: impl Fn(&Transaction) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let (reserve, newest_event) = (self.reserve.clone(), self.newest_event.clone());
        self.read(move |connection| {
            let synchronous = match survives {
                Survives::Kill => "NORMAL",
                Survives::PowerCut => "FULL",
            };
            connection.pragma_update(None, "synchronous", synchronous)?;
            let mut attempt = || {
                let transaction = connection.transaction()?;
                let value = change(&transaction)?;
                let newest = *events::positions(&transaction)?.end();
                transaction.commit()?;
                newest_event.send_if_modified(|known| std::mem::replace(known, newest) != newest);
                Ok(value)
            };
            match attempt() {
                Err(error) if is_disk_full(&error) && reserve.release() => attempt(),
                outcome => outcome,
            }
        })
        .await
    }
}

pub fn is_disk_full(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) == Some(ErrorCode::DiskFull)
}

/// Gives the database's version too, and changes nothing in it.
fn connect(path: &Path) -> anyhow::Result<(Connection, u32)> {
    // Descriptions may hold secrets in their variables. SQLite gives its side files the same mode.
    crate::home::open_private(path)?;
    let connection = Connection::open(path)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((connection, version))
}

fn migrate(connection: &mut Connection) -> anyhow::Result<()> {
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;",
    )?;
    Ok(Migrations::from_slice(MIGRATIONS).to_latest(connection)?)
}
