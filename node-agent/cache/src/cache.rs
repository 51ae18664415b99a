//! A folder of files that are named by their digests, within a size limit.
//!
//! The folder is its own index. A file's access time is its last use, and its modification time is
//! [`SEALED`] for as long as nobody has written to it.

use std::collections::HashMap;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;

use crate::disk::create_private_folder;
use crate::{Blob, Digest, Error, Listing, Result, at, disk_bytes, remove_tree};

const SEALED: Duration = Duration::from_secs(1_000_000_000);
/// Anyone may read or run a file, since a container can have any user. The cache's folder is private.
const FILE_MODE: u32 = 0o555;
const FOLDER_MODE: u32 = 0o755;
const BLOCK_BYTES: u64 = 4096;
/// A file from this size on is synced, so that it is not written back during a measurement. A
/// smaller one that a power cut has cost its content is noticed by its size.
const SYNCED_FROM_BYTES: u64 = 1 << 20;
/// Keeps each wait for the disk short.
const SYNC_EVERY_BYTES: u64 = 128 << 20;

/// Making one touches no file. Only one process may add files to a folder; others may read.
#[derive(Clone)]
pub struct Cache(Arc<Inner>);

struct Inner {
    folder: PathBuf,
    limit_bytes: u64,
    /// How many [`Hold`]s each file has.
    held: Mutex<HashMap<Digest, usize>>,
    /// Promised to files that are on their way. Whoever evicts holds this lock.
    reserved_bytes: Mutex<u64>,
    drafts_cleared: Once,
}

enum Item {
    File(Digest),
    Folder(PathBuf),
}

/// Keeps files from being evicted, whether or not they have arrived.
pub struct Hold {
    cache: Cache,
    digests: Vec<Digest>,
}

impl Cache {
    pub fn new(folder: PathBuf, limit_bytes: u64) -> Self {
        let (held, reserved_bytes) = Default::default();
        let drafts_cleared = Once::new();
        Self(Arc::new(Inner { folder, limit_bytes, held, reserved_bytes, drafts_cleared }))
    }

    /// A folder to which this process adds no files.
    pub fn borrowed(folder: PathBuf) -> Self {
        Self::new(folder, 0)
    }

    pub fn limit_bytes(&self) -> u64 {
        self.0.limit_bytes
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.contents().join(digest.to_string())
    }

    /// Where components leave folders for later runs, and take them away again, by renaming.
    /// They count towards the limit, and a folder's modification time is its last use.
    pub fn kept(&self) -> PathBuf {
        self.folder().join("kept")
    }

    /// Evicts what components have left beyond the limit.
    pub fn trim(&self) -> Result<()> {
        if self.kept().exists() { self.reserve(0) } else { Ok(()) }
    }

    pub fn hold(&self, digests: impl IntoIterator<Item = Digest>) -> Hold {
        let digests: Vec<_> = digests.into_iter().collect();
        let mut held = self.0.held.lock();
        digests.iter().for_each(|&digest| *held.entry(digest).or_default() += 1);
        Hold { cache: self.clone(), digests }
    }

    /// The file with this digest, which counts as a use. One that was written to is removed.
    pub fn find(&self, digest: Digest) -> Option<Blob> {
        let file = File::open(self.path(digest)).ok()?;
        let metadata = file.metadata().ok()?;
        let _ = file.set_times(FileTimes::new().set_accessed(SystemTime::now()));
        if metadata.modified().ok()? != SystemTime::UNIX_EPOCH + SEALED {
            let _ = fs::remove_file(self.path(digest));
            return None;
        }
        Some(Blob { digest, bytes: metadata.len() })
    }

    pub fn has(&self, blob: Blob) -> bool {
        self.find(blob.digest) == Some(blob)
    }

    /// Removes a file now, unless it is held.
    pub fn discard(&self, digest: Digest) -> bool {
        let held = self.0.held.lock();
        !held.contains_key(&digest) && fs::remove_file(self.path(digest)).is_ok()
    }

    /// Makes a data set appear at `root` under its own names, without copying where links will do.
    pub fn lay_out(&self, listing: &Listing, root: &Path) -> Result<()> {
        let folder = |path: &Path| {
            fs::create_dir_all(path)?;
            let mut own = path.ancestors().take_while(|it| it.starts_with(root));
            own.try_for_each(|it| fs::set_permissions(it, Permissions::from_mode(FOLDER_MODE)))
        };
        if listing.is_folder() {
            folder(root).map_err(at(root))?;
        }
        for entry in listing.entries() {
            let (source, target) = (self.path(entry.blob.digest), entry.under(root));
            if !self.has(entry.blob) {
                let why = "was changed or removed after it was stored; submit it again";
                return Err(Error::Invalid(format!("the file {} {why}", entry.blob.digest)));
            }
            target.parent().map_or(Ok(()), folder).map_err(at(&target))?;
            match fs::hard_link(&source, &target) {
                Err(error) if is_unlinkable(&error) => fs::copy(&source, &target).map(drop),
                linked => linked,
            }
            .map_err(at(&target))?;
        }
        Ok(())
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0.folder
    }

    fn contents(&self) -> PathBuf {
        self.folder().join("sha256")
    }

    fn drafts(&self) -> PathBuf {
        self.folder().join("drafts")
    }

    fn kept_folders(&self) -> impl Iterator<Item = (SystemTime, Item, u64)> {
        fs::read_dir(self.kept()).into_iter().flatten().flatten().filter_map(|entry| {
            let (left_at, path) = (entry.metadata().ok()?.modified().ok()?, entry.path());
            let bytes = on_disk(disk_bytes(&path).unwrap_or(1));
            Some((left_at, Item::Folder(path), bytes))
        })
    }

    fn evict(&self, item: Item) -> io::Result<()> {
        match item {
            Item::File(digest) => fs::remove_file(self.path(digest)),
            Item::Folder(path) => {
                // Moved away first, so that no component takes what is left of it.
                let bin = tempfile::tempdir_in(self.drafts())?;
                match fs::rename(path, bin.path()) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                    moved => moved.and_then(|()| remove_tree(bin.path())),
                }
            }
        }
    }

    /// Evicts the files that were used longest ago, but none unless that makes enough room.
    fn reserve(&self, needed: u64) -> Result<()> {
        let (contents, limit) = (self.contents(), self.0.limit_bytes);
        self.0.drafts_cleared.call_once(|| drop(fs::remove_dir_all(self.drafts())));
        for folder in [&contents, &self.drafts()] {
            create_private_folder(folder).map_err(at(folder))?;
        }
        let mut reserved = self.0.reserved_bytes.lock();
        let describe = |entry: fs::DirEntry| {
            let (digest, file) =
                (entry.file_name().to_str()?.parse().ok()?, entry.metadata().ok()?);
            Some((file.accessed().ok()?, Item::File(digest), on_disk(file.len())))
        };
        let entries = fs::read_dir(&contents).map_err(at(&contents))?;
        let mut items: Vec<_> = entries.flatten().filter_map(describe).collect();
        items.extend(self.kept_folders());
        let mut used = *reserved + items.iter().map(|(.., bytes)| bytes).sum::<u64>();
        let holds = self.0.held.lock();
        items.retain(|(_, item, _)| !matches!(item, Item::File(it) if holds.contains_key(it)));
        let held = used - items.iter().map(|(.., bytes)| bytes).sum::<u64>();
        if held.saturating_add(needed) > limit {
            return Err(Error::Full { needed, held, limit });
        }
        // What could never fit goes first, so that it does not push out the rest.
        items.sort_by_key(|&(used_at, _, bytes)| (bytes <= limit - held, used_at));
        for (_, item, bytes) in items {
            if used + needed <= limit {
                break;
            }
            self.evict(item).map_err(at(self.folder()))?;
            used -= bytes;
        }
        *reserved += needed;
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut held = self.cache.0.held.lock();
        for digest in &self.digests {
            match held.get_mut(digest) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(held.remove(digest)),
            }
        }
    }
}

/// Adds files to a cache, one after another. What is unfinished vanishes when it is dropped.
pub(crate) struct Writer {
    cache: Cache,
    room_bytes: u64,
    draft: Option<NamedTempFile>,
    hasher: Sha256,
    /// Of the present file.
    pub written_bytes: u64,
}

impl Writer {
    /// Reserves room for files of these sizes.
    pub fn new(cache: Cache, sizes: impl Iterator<Item = u64>) -> Result<Self> {
        let room_bytes = sizes.map(on_disk).fold(0, u64::saturating_add);
        cache.reserve(room_bytes)?;
        Ok(Self { cache, room_bytes, draft: None, hasher: Sha256::new(), written_bytes: 0 })
    }

    pub fn write(&mut self, data: &[u8]) -> Result<()> {
        let (before, after) = (self.written_bytes, self.written_bytes + data.len() as u64);
        if after > self.room_bytes {
            // Its size was not known. Each reservation lists the folder, so they grow.
            let more = on_disk(after + after / 8) - self.room_bytes;
            self.cache.reserve(more)?;
            self.room_bytes += more;
        }
        let mut draft = self.take_draft()?;
        draft.write_all(data).map_err(at(self.cache.folder()))?;
        if before / SYNC_EVERY_BYTES != after / SYNC_EVERY_BYTES {
            draft.as_file().sync_data().map_err(at(self.cache.folder()))?;
        }
        self.hasher.update(data);
        (self.draft, self.written_bytes) = (Some(draft), after);
        Ok(())
    }

    /// Of the present file so far.
    pub fn digest(&self) -> Digest {
        self.hasher.clone().into()
    }

    /// Ends the present file, and keeps it if it is what was expected.
    pub fn commit(&mut self, expected: Digest) -> Result<Blob> {
        let (draft, bytes) = (self.take_draft()?, std::mem::take(&mut self.written_bytes));
        let found = Digest::from(std::mem::take(&mut self.hasher));
        if found != expected {
            return Err(Error::Mismatch { expected, found });
        }
        let (file, path) = (draft.as_file(), self.cache.path(found));
        let times = FileTimes::new().set_accessed(SystemTime::now());
        file.set_permissions(Permissions::from_mode(FILE_MODE))
            .and_then(|()| file.set_times(times.set_modified(SystemTime::UNIX_EPOCH + SEALED)))
            .and_then(|()| if bytes < SYNCED_FROM_BYTES { Ok(()) } else { file.sync_all() })
            .map_err(at(&path))?;
        let mut reserved = self.cache.0.reserved_bytes.lock();
        draft.persist(&path).map_err(|failure| at(&path)(failure.error))?;
        *reserved -= on_disk(bytes);
        self.room_bytes -= on_disk(bytes);
        Ok(Blob { digest: found, bytes })
    }

    fn take_draft(&mut self) -> Result<NamedTempFile> {
        let folder = self.cache.drafts();
        self.draft.take().map_or_else(|| NamedTempFile::new_in(&folder), Ok).map_err(at(&folder))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        *self.cache.0.reserved_bytes.lock() -= self.room_bytes;
    }
}

fn on_disk(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(BLOCK_BYTES).unwrap_or(u64::MAX)
}

fn is_unlinkable(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::CrossesDevices | io::ErrorKind::TooManyLinks)
}
