//! The components' logs: a file each, in a folder for each experiment.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use smial_cache::create_private_folder;
use smial_link::Side;

use crate::Id;
use crate::home::{open_private, unless_missing};
use crate::limits::{LOG_PIECE_BYTES, LOG_TAIL_BYTES, LOG_TAIL_LINES};

/// Of one side of an experiment, over all its components, nodes and attempts.
pub const MAX_SIDE_BYTES: u64 = 1 << 30;
const SUFFIX: &str = ".log";
const ATTEMPT_PREFIX: &str = "attempt-";

/// The name of a component's log once its attempt has failed.
pub fn of_attempt(attempt: usize, component: &str) -> String {
    match component.starts_with(ATTEMPT_PREFIX) {
        true => component.to_owned(),
        false => format!("{ATTEMPT_PREFIX}{attempt}.{component}"),
    }
}

/// The component that wrote a log, in whichever attempt.
pub fn writer(log: &str) -> &str {
    let earlier = log.strip_prefix(ATTEMPT_PREFIX).and_then(|rest| rest.split_once('.'));
    earlier.map_or(log, |(_, component)| component)
}

pub struct Logs {
    root: PathBuf,
}

/// The bytes in the logs of each side of an experiment.
#[derive(Default)]
pub struct Usage([Arc<AtomicU64>; 2]);

impl Usage {
    pub fn of(&self, side: Side) -> Arc<AtomicU64> {
        self.0[usize::from(side == Side::System)].clone()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error("the log has only {length} bytes, so a piece cannot start at {offset}")]
    Gap { length: u64, offset: u64 },
    #[error("the logs of a side may have {MAX_SIDE_BYTES} bytes in all")]
    Flooded,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Logs {
    pub fn new(home: &Path) -> Self {
        Self { root: home.join("logs") }
    }

    /// A log of an earlier attempt counts only if this one has such a component too.
    pub async fn usage(&self, id: Id, side_of: impl Fn(&str) -> Option<Side>) -> io::Result<Usage> {
        let usage = Usage::default();
        for log in self.components(id).await? {
            if let Some(side) = side_of(writer(&log)) {
                usage.of(side).fetch_add(self.length(id, &log).await?, Ordering::Relaxed);
            }
        }
        Ok(usage)
    }

    /// A repeated piece is written over itself. The caller has checked the component's name.
    pub async fn append(
        &self,
        id: Id,
        component: &str,
        offset: u64,
        data: Bytes,
        side_bytes: Arc<AtomicU64>,
    ) -> Result<(), AppendError> {
        let (folder, path) = (self.folder(id), self.path(id, component));
        let write = move || {
            create_private_folder(&folder)?;
            let file = open_private(&path)?;
            let length = file.metadata()?.len();
            let repeated = length.checked_sub(offset).ok_or(AppendError::Gap { length, offset })?;
            let added = (data.len() as u64).saturating_sub(repeated);
            let grow = |used: u64| Some(used + added).filter(|used| *used <= MAX_SIDE_BYTES);
            let grown = side_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow);
            grown.map_err(|_| AppendError::Flooded)?;
            Ok(file.write_all_at(&data, offset)?)
        };
        tokio::task::spawn_blocking(write).await.map_err(io::Error::other)?
    }

    /// The components that have written anything, by name.
    pub async fn components(&self, id: Id) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        if let Some(mut entries) = unless_missing(tokio::fs::read_dir(self.folder(id)).await)? {
            while let Some(entry) = entries.next_entry().await? {
                let file = entry.file_name();
                names.extend(file.to_string_lossy().strip_suffix(SUFFIX).map(str::to_owned));
            }
        }
        names.sort();
        Ok(names)
    }

    /// The piece of a log that starts at `offset`; empty at its end.
    pub async fn read(&self, id: Id, component: &str, offset: u64) -> io::Result<Vec<u8>> {
        let path = self.path(id, component);
        let read = move || {
            let mut piece = Vec::with_capacity(LOG_PIECE_BYTES);
            if let Some(mut file) = unless_missing(File::open(path))? {
                file.seek(SeekFrom::Start(offset))?;
                file.take(LOG_PIECE_BYTES as u64).read_to_end(&mut piece)?;
            }
            Ok(piece)
        };
        tokio::task::spawn_blocking(read).await?
    }

    pub async fn length(&self, id: Id, component: &str) -> io::Result<u64> {
        let metadata = unless_missing(tokio::fs::metadata(self.path(id, component)).await)?;
        Ok(metadata.map_or(0, |it| it.len()))
    }

    /// The last lines of a log.
    pub async fn tail(&self, id: Id, component: &str) -> io::Result<Vec<String>> {
        let start = self.length(id, component).await?.saturating_sub(LOG_TAIL_BYTES);
        let piece = self.read(id, component, start).await?;
        let text = String::from_utf8_lossy(&piece);
        let mut lines: Vec<_> = text.trim_end().lines().map(str::to_owned).collect();
        if let Some(cut) = lines.first_mut().filter(|_| start > 0) {
            cut.insert(0, '…');
        }
        Ok(lines.split_off(lines.len().saturating_sub(LOG_TAIL_LINES)))
    }

    /// Renames the logs of an attempt that has failed, so that the next starts its own.
    pub async fn set_aside(&self, id: Id, attempt: usize) -> io::Result<()> {
        for name in self.components(id).await? {
            let kept = self.path(id, &of_attempt(attempt, &name));
            tokio::fs::rename(self.path(id, &name), kept).await?;
        }
        Ok(())
    }

    pub async fn delete(&self, id: Id) -> io::Result<()> {
        unless_missing(tokio::fs::remove_dir_all(self.folder(id)).await).map(drop)
    }

    fn folder(&self, id: Id) -> PathBuf {
        self.root.join(id.to_string())
    }

    fn path(&self, id: Id, component: &str) -> PathBuf {
        self.folder(id).join(format!("{component}{SUFFIX}"))
    }
}
