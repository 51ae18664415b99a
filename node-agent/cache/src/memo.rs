//! The digests of a data set's files when it was last scanned. Losing them costs only time, so a
//! memo that cannot be read or written is passed over.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::disk::create_private_folder;
use crate::{Blob, Digest};

const HEADER: &str = "smial-memo 1";
const KEPT_FOR: Duration = Duration::from_secs(180 * 24 * 3600);

/// Stays the same only while a file does: no program can set its change time back.
#[derive(PartialEq, Eq, Hash)]
pub struct Stamp(String);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let (device, inode, bytes) = (file.dev(), file.ino(), file.len());
        Self(format!("{device}:{inode}:{bytes}:{}.{}", file.ctime(), file.ctime_nsec()))
    }
}

/// Whether a further change is sure to show in the stamp, whose clock moves in steps.
pub fn has_settled(file: &Metadata) -> bool {
    let step = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
    let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| changed + step < now)
}

pub struct Memo {
    folder: PathBuf,
    path: PathBuf,
    earlier: HashMap<Stamp, Digest>,
    present: HashMap<Stamp, Digest>,
}

impl Memo {
    pub fn open(folder: PathBuf, root: &Path) -> Self {
        let path = folder.join(Blob::of(root.as_os_str().as_encoded_bytes()).digest.to_string());
        let text = fs::read_to_string(&path).unwrap_or_default();
        let entry = |line: &str| {
            let (stamp, digest) = line.split_once(' ')?;
            Some((Stamp(stamp.to_owned()), digest.parse().ok()?))
        };
        let mut lines = text.lines();
        let is_known = lines.next() == Some(HEADER);
        let earlier = lines.filter(|_| is_known).filter_map(entry).collect();
        Self { folder, path, earlier, present: HashMap::new() }
    }

    pub fn recall(&self, stamp: &Stamp) -> Option<Digest> {
        self.earlier.get(stamp).copied()
    }

    pub fn note(&mut self, stamp: Stamp, digest: Digest) {
        self.present.insert(stamp, digest);
    }

    pub fn save(self) {
        if self.present != self.earlier {
            let _ = self.write();
        }
    }

    fn write(&self) -> io::Result<()> {
        let mut text = format!("{HEADER}\n");
        for (Stamp(stamp), digest) in &self.present {
            let _ = writeln!(text, "{stamp} {digest}");
        }
        create_private_folder(&self.folder)?;
        let draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&draft, text)?;
        draft.persist(&self.path)?;
        for other in fs::read_dir(&self.folder)?.flatten() {
            if other.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
                fs::remove_file(other.path())?;
            }
        }
        Ok(())
    }
}
