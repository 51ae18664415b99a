//! The shards of one node, in folders named `RUN/SHARD`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_64;

use crate::database::Engine;
use crate::format::VERSION;
use crate::parts::Stored;
use crate::payload_file::{FileReader, FileWriter};
use crate::{SealedShard, ShardWriter, StoreError};

/// The file that is written last, and holds the format's version and the manifest's hash.
const SEAL_FILE: &str = "SEALED";
const LONGEST_RUN_NAME: usize = 128;

/// The shards of one node. Clones share one memory budget.
#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    engine: Engine,
}

impl Store {
    /// Uses the folder `root`, which is made if need be.
    pub fn new(root: PathBuf) -> Result<Self, StoreError> {
        fs::create_dir_all(&root).map_err(StoreError::io(&root))?;
        Ok(Self { root, engine: Engine::new()? })
    }

    /// Starts a new shard.
    pub fn create(&self, run: &str, shard: u32) -> Result<ShardWriter, StoreError> {
        let shard = self.shard(run, shard)?;
        if shard.folder.exists() {
            return Err(StoreError::Exists { run: shard.run, shard: shard.number });
        }
        fs::create_dir_all(&shard.folder).map_err(StoreError::io(&shard.folder))?;
        let database = self.engine.create(&shard.folder)?;
        let payloads = FileWriter::create(&shard.folder)?;
        Ok(ShardWriter::new(shard, database, payloads))
    }

    /// Opens a sealed shard. Any number of readers may do so at once.
    pub fn open(&self, run: &str, shard: u32) -> Result<SealedShard, StoreError> {
        self.shard(run, shard)?.open()
    }

    /// The runs with shards here, sealed or not, sorted.
    pub fn runs(&self) -> Result<Vec<String>, StoreError> {
        let entries: Vec<_> = fs::read_dir(&self.root)
            .and_then(Iterator::collect)
            .map_err(StoreError::io(&self.root))?;
        let folders = entries.iter().filter(|entry| entry.path().is_dir());
        let mut runs: Vec<_> =
            folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        runs.retain(|run| is_run_name(run));
        runs.sort();
        Ok(runs)
    }

    /// Removes the shards of a run, if it has any. Drop their writers first.
    pub fn delete(&self, run: &str) -> Result<(), StoreError> {
        let folder = self.run_folder(run)?;
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map_err(StoreError::io(&folder)),
        }
    }

    fn run_folder(&self, run: &str) -> Result<PathBuf, StoreError> {
        is_run_name(run)
            .then(|| self.root.join(run))
            .ok_or_else(|| StoreError::BadRunName(run.to_owned()))
    }

    fn shard(&self, run: &str, number: u32) -> Result<Shard, StoreError> {
        let folder = self.run_folder(run)?.join(number.to_string());
        Ok(Shard { run: run.to_owned(), number, folder, engine: self.engine.clone() })
    }
}

fn is_run_name(name: &str) -> bool {
    (1..=LONGEST_RUN_NAME).contains(&name.len())
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// The folder of one shard.
pub(crate) struct Shard {
    run: String,
    number: u32,
    folder: PathBuf,
    engine: Engine,
}

impl Shard {
    pub fn mark_sealed(&self) -> Result<(), StoreError> {
        let (path, hash) = (self.folder.join(SEAL_FILE), manifest_hash(&self.folder)?);
        let write = || {
            let mut file = File::create(&path)?;
            file.write_all(format!("{VERSION}\n{hash}\n").as_bytes())?;
            file.sync_all()?;
            // The entries of the file, the shard and the run must last too.
            self.folder.ancestors().take(3).try_for_each(sync_folder)
        };
        write().map_err(StoreError::io(&path))
    }

    pub fn open(self) -> Result<SealedShard, StoreError> {
        let (run, shard, path) = (self.run, self.number, self.folder.join(SEAL_FILE));
        if !self.folder.exists() {
            return Err(StoreError::Absent { run, shard });
        }
        let seal = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            result => result.map_err(StoreError::io(&path))?,
        };
        let (version, hash) = seal.split_once('\n').unwrap_or_default();
        match version.parse() {
            Ok(VERSION) if hash.trim() != manifest_hash(&self.folder)? => {
                Err(StoreError::damaged("the list of its tables has changed since it was sealed"))
            }
            Ok(VERSION) => Ok(SealedShard::new(Stored {
                database: self.engine.open(&self.folder)?,
                payloads: FileReader::open(&self.folder)?,
            })),
            Ok(version) if version > VERSION => Err(StoreError::NewerFormat(version)),
            _ if seal.is_empty() => Err(StoreError::NotSealed { run, shard }),
            _ => Err(StoreError::damaged(format_args!("{} holds no version", path.display()))),
        }
    }
}

/// RocksDB takes a manifest that is cut short for the trace of a crash, and leaves out the tables
/// that it no longer names.
fn manifest_hash(folder: &Path) -> Result<String, StoreError> {
    let read = || fs::read(folder.join(fs::read_to_string(folder.join("CURRENT"))?.trim_end()));
    Ok(format!("{:016x}", XxHash3_64::oneshot(&read().map_err(StoreError::io(folder))?)))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
