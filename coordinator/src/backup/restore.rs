//! Unpacks a backup into a data folder.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use smial_cache::create_private_folder;
use tempfile::TempDir;

use super::{Contents, HEAD, Head, NODES, REPLACED, SEAL, Tally, VERSION, count_experiments};
use crate::clock::time_of_day;
use crate::data::files_folder;
use crate::db::{self, Database, Reserve};
use crate::home::{self, Home, open_private};

const MAX_TEXT_BYTES: u64 = 4096;

/// Changes nothing unless the whole backup is sound. What the folder held is refused, or with
/// `replace` moved into the folder that is returned. This blocks.
pub fn restore(source: &Path, home: &Path, replace: bool) -> Result<(Contents, Option<PathBuf>)> {
    let archive =
        File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
    let unusable = || format!("cannot use the data folder {}", home.display());
    let claim = Home::claim(home).with_context(unusable)?;
    let _claim =
        claim.with_context(|| format!("stop the coordinator of {} first", home.display()))?;
    let present = names(home).with_context(unusable)?;
    ensure!(
        present.is_empty() || replace,
        "{} is not empty; give --replace to move what it holds aside",
        home.display()
    );
    let draft = TempDir::new_in(home).with_context(unusable)?;
    let contents = unpack(archive, draft.path())
        .and_then(|contents| {
            Ok(Contents { experiments: check_database(draft.path())?, ..contents })
        })
        .with_context(|| format!("cannot restore {}", source.display()))?;
    rustix::fs::syncfs(File::open(home)?)?;

    let aside = (!present.is_empty()).then(|| home.join(format!("{REPLACED}{}", time_of_day())));
    if let Some(aside) = &aside {
        create_private_folder(aside)?;
        present.iter().try_for_each(|name| fs::rename(home.join(name), aside.join(name)))?;
        // Damage to that folder may be the very reason for the restore.
        if let Err(error) = super::revocations::carry_over(aside, draft.path()) {
            tracing::warn!("what was revoked since the backup is valid again: {error:#}");
        }
    }
    for name in names(draft.path())? {
        fs::rename(draft.path().join(&name), home.join(&name))?;
    }
    File::open(home)?.sync_all()?;
    Ok((contents, aside))
}

/// What is the coordinator's in a data folder.
fn names(folder: &Path) -> io::Result<Vec<OsString>> {
    let all = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = all.collect::<io::Result<Vec<_>>>()?;
    names.retain(|it| {
        it != NODES && it != home::LOCK && !it.to_string_lossy().starts_with(REPLACED)
    });
    Ok(names)
}

fn unpack(archive: File, folder: &Path) -> Result<Contents> {
    let mut archive = tar::Archive::new(BufReader::with_capacity(1 << 20, archive));
    let (mut entries, mut tally) = (archive.entries()?, Tally::default());
    let first =
        entries.next().and_then(Result::ok).filter(|it| *it.path_bytes() == *HEAD.as_bytes());
    let first = first.context("it is not a backup of Smial")?;
    let head = tally.entry(HEAD.as_ref(), first.size(), first).take(MAX_TEXT_BYTES);
    let Head { version, release, .. } = serde_json::from_reader(head).context("it is damaged")?;
    ensure!(version <= VERSION, "it is from a newer Smial, release {release}");
    for entry in entries {
        let entry = entry.context("it is damaged")?;
        let (name, header) = (entry.path()?.into_owned(), entry.header().clone());
        if name == Path::new(SEAL) {
            ensure!(
                io::read_to_string(entry.take(MAX_TEXT_BYTES))? == tally.seal(),
                "it is damaged"
            );
            return Ok(tally.contents);
        }
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside && header.entry_type().is_file(), "it holds the stray entry {name:?}");
        let path = folder.join(&name);
        create_private_folder(path.parent().unwrap_or(folder))?;
        let mut file = open_private(&path)?;
        match io::copy(&mut tally.entry(&name, entry.size(), entry), &mut file) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            copied => copied.with_context(|| format!("cannot unpack {}", name.display()))?,
        };
        // The store knows its files by these, and all else stays private.
        if path.starts_with(files_folder(folder)) {
            file.set_permissions(Permissions::from_mode(header.mode()? & 0o755))?;
            let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime()?));
            file.set_modified(modified.context("it is damaged")?)?;
        }
    }
    bail!("it is cut short")
}

/// Gives the number of experiments, if this release can use the database.
fn check_database(folder: &Path) -> Result<u32> {
    let (path, reserve) = (folder.join(db::FILE), Reserve::of(folder));
    Database::open(&path, reserve.clone())?.close();
    reserve.release();
    Ok(count_experiments(&Connection::open(path)?, "main")?)
}
