//! A coordinator's data folder as one tar archive. This is a stored format.
//!
//! The archive starts with [`HEAD`], which holds the format's version, and ends with [`SEAL`], the
//! SHA-256 of every name and byte before it. The database is copied first: whatever it refers to is
//! older, and logs only grow, so the files that are copied after it are at least as complete.

mod restore;
mod revocations;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

pub use self::restore::restore;
use crate::clock::time_of_day;
use crate::db;
use crate::home::unless_missing;

const VERSION: u32 = 1;
const HEAD: &str = "smial-backup.json";
const SEAL: &str = "smial-backup.sha256";

/// The agents' own folders, which a backup and a restore both leave alone.
const NODES: &str = "nodes";
/// Starts the name of a folder that holds what a restore has replaced.
const REPLACED: &str = "replaced-";
/// Starts the names of what means something only to the present process or machine.
const PASSING: [&str; 7] = [
    "coordinator.",
    crate::publisher::INDEX_FILE,
    ".tmp",
    REPLACED,
    "files/drafts",
    "files/memos",
    "files/offers",
];

#[derive(Serialize, Deserialize)]
struct Head {
    version: u32,
    release: String,
    made_unix_ms: u64,
}

/// What a backup holds.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Contents {
    pub experiments: u32,
    pub files: u64,
    pub bytes: u64,
}

/// Writes a backup that only its owner can read, whether or not a coordinator is running. The file
/// appears whole or not at all. This blocks.
pub fn backup(home: &Path, target: &Path) -> Result<Contents> {
    let database = home.join(db::FILE);
    ensure!(database.is_file(), "{} holds no coordinator's data", home.display());
    ensure!(!target.exists(), "{} exists already", target.display());
    let cannot_write = || format!("cannot write {}", target.display());
    let folder = std::path::absolute(target)?.parent().map(Path::canonicalize);
    let folder = folder.with_context(cannot_write)?.with_context(cannot_write)?;
    ensure!(!folder.starts_with(home.canonicalize()?), "keep the backup outside the data folder");

    let draft = NamedTempFile::new_in(&folder).with_context(cannot_write)?;
    let snapshot = NamedTempFile::new_in(&folder).with_context(cannot_write)?;
    let live = Connection::open_with_flags(&database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let snapshot_path = snapshot.path().to_string_lossy();
    live.execute("VACUUM INTO ?", [&snapshot_path]).context("cannot copy the database")?;
    live.execute("ATTACH ? AS snapshot", [&snapshot_path])?;

    let mut archive = Archive::new(draft.as_file());
    let release = env!("CARGO_PKG_VERSION").to_owned();
    let head = Head { version: VERSION, release, made_unix_ms: time_of_day() };
    archive.add_text(HEAD, &serde_json::to_string(&head)?).with_context(cannot_write)?;
    archive.add_file(db::FILE.as_ref(), snapshot.path()).with_context(cannot_write)?;
    let name_of = |path: &Path| path.strip_prefix(home).unwrap_or(path).to_owned();
    let found = WalkDir::new(home).follow_links(true).into_iter();
    for entry in found.filter_entry(|entry| is_kept(&name_of(entry.path()))) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                let failed = || format!("cannot back up {}", entry.path().display());
                archive.add_file(&name_of(entry.path()), entry.path()).with_context(failed)?;
            }
            Err(error)
                if error.io_error().is_none_or(|it| it.kind() != io::ErrorKind::NotFound) =>
            {
                return Err(error.into());
            }
            _ => {}
        }
    }
    let contents = archive.seal().with_context(cannot_write)?;
    ensure!(
        !has_lost_entries(&live)?,
        "an experiment, an image or an entry was deleted during the backup; take it again"
    );
    draft.as_file().sync_all().with_context(cannot_write)?;
    draft.persist_noclobber(target).with_context(cannot_write)?;
    Ok(Contents { experiments: count_experiments(&live, "snapshot")?, ..contents })
}

fn is_kept(name: &Path) -> bool {
    let name = name.to_string_lossy();
    name != NODES && !PASSING.iter().any(|start| name.starts_with(start))
}

fn count_experiments(database: &Connection, schema: &str) -> rusqlite::Result<u32> {
    database.query_row(&format!("SELECT count(*) FROM {schema}.experiments"), [], |row| row.get(0))
}

/// Whether the snapshot refers to files that may have gone before they were copied.
fn has_lost_entries(live: &Connection) -> rusqlite::Result<bool> {
    live.query_row(
        "SELECT EXISTS (SELECT id FROM snapshot.experiments EXCEPT SELECT id FROM main.experiments)
             OR EXISTS (SELECT * FROM snapshot.images EXCEPT SELECT * FROM main.images)
             OR EXISTS (SELECT folder FROM snapshot.catalog EXCEPT SELECT folder FROM main.catalog)",
        [],
        |row| row.get(0),
    )
}

/// Counts and hashes the entries of an archive, as they are written or read.
#[derive(Default)]
struct Tally {
    hasher: Sha256,
    contents: Contents,
}

impl Tally {
    fn entry<R: Read>(&mut self, name: &Path, bytes: u64, content: R) -> Hashing<'_, R> {
        self.hasher.update(format!("{} {bytes}\0", name.display()));
        self.contents.files += 1;
        self.contents.bytes += bytes;
        Hashing { content, hasher: &mut self.hasher, lacking: bytes }
    }

    fn seal(&self) -> String {
        hex::encode(self.hasher.clone().finalize())
    }
}

/// Reads exactly the bytes that an entry's header gives.
struct Hashing<'a, R> {
    content: R,
    hasher: &'a mut Sha256,
    lacking: u64,
}

impl<R: Read> Read for Hashing<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = (&mut self.content).take(self.lacking).read(buffer)?;
        if read == 0 && self.lacking > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.hasher.update(&buffer[..read]);
        self.lacking -= read as u64;
        Ok(read)
    }
}

struct Archive<'a> {
    builder: tar::Builder<BufWriter<&'a File>>,
    tally: Tally,
}

impl<'a> Archive<'a> {
    fn new(file: &'a File) -> Self {
        let builder = tar::Builder::new(BufWriter::with_capacity(1 << 20, file));
        Self { builder, tally: Tally::default() }
    }

    /// A file that has gone since it was listed is left out.
    fn add_file(&mut self, name: &Path, path: &Path) -> io::Result<()> {
        let Some(file) = unless_missing(File::open(path))? else { return Ok(()) };
        let (mut header, metadata) = (tar::Header::new_gnu(), file.metadata()?);
        header.set_metadata(&metadata);
        self.builder.append_data(&mut header, name, self.tally.entry(name, metadata.len(), file))
    }

    fn add_text(&mut self, name: &str, text: &str) -> io::Result<()> {
        let (mut header, bytes) = (tar::Header::new_gnu(), text.len() as u64);
        header.set_size(bytes);
        header.set_mode(0o600);
        let content = self.tally.entry(name.as_ref(), bytes, text.as_bytes());
        self.builder.append_data(&mut header, name, content)
    }

    fn seal(mut self) -> io::Result<Contents> {
        let contents = std::mem::take(&mut self.tally.contents);
        self.add_text(SEAL, &self.tally.seal())?;
        self.builder.into_inner()?.into_inner()?;
        Ok(contents)
    }
}
