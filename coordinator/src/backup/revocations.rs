//! What a restore must not undo, as far as the data folder that it replaces can still say.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use crate::db;
use crate::home::{TOKEN, unless_missing};

/// Withdraws from `restored` the rights that have been withdrawn since, and has it give out no
/// experiment's ID again. Another installation's folder says nothing of either.
pub fn carry_over(replaced: &Path, restored: &Path) -> Result<()> {
    let later = replaced.join(db::FILE);
    if !later.exists() {
        return Ok(());
    }
    let mut connection = Connection::open(restored.join(db::FILE))?;
    connection.execute("ATTACH ? AS later", [later.to_string_lossy()])?;
    let same = "SELECT 1 FROM main.publishing JOIN later.publishing USING (installation)";
    if !connection.prepare(same)?.exists([])? {
        return Ok(());
    }
    connection.execute_batch(
        "INSERT INTO main.sqlite_sequence SELECT name, seq FROM later.sqlite_sequence
             WHERE name = 'experiments' AND name NOT IN (SELECT name FROM main.sqlite_sequence);
         UPDATE main.sqlite_sequence SET seq = max(sqlite_sequence.seq, now.seq)
             FROM later.sqlite_sequence AS now
             WHERE now.name = 'experiments' AND sqlite_sequence.name = now.name;",
    )?;
    // A standby's folder lacks the backup's newer tokens, and still has what was revoked before it.
    let newest = |schema| format!("(SELECT coalesce(max(sequence), 0) FROM {schema}.events)");
    let behind = format!("SELECT 1 WHERE {} < {}", newest("later"), newest("main"));
    ensure!(
        !connection.prepare(&behind)?.exists([])?,
        "the replaced folder is older than the backup"
    );
    unless_missing(fs::copy(replaced.join(TOKEN), restored.join(TOKEN)))?;
    let change = connection.transaction()?;
    change.execute_batch(
        "DELETE FROM main.tokens WHERE hash NOT IN (SELECT hash FROM later.tokens);
         DELETE FROM main.passes WHERE hash NOT IN (SELECT hash FROM later.passes);
         UPDATE main.users SET user = now.user FROM later.users AS now WHERE now.name = users.name;
         REPLACE INTO main.nodes SELECT name, standing, reason, key,
             (SELECT name FROM main.tokens WHERE name = joined_with) FROM later.nodes;",
    )?;
    Ok(change.commit()?)
}
