//! The file to which a shard's payloads are appended, straight from the buffers they came in.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::StoreError;
use crate::format::PAYLOAD_FILE;

/// The disk gets work in steps of this size, and may be two of them behind.
const SYNC_BYTES: u64 = 32 << 20;
const BUFFER_BYTES: usize = 32 << 10;

pub(crate) struct FileWriter {
    path: PathBuf,
    file: BufWriter<File>,
    len: u64,
    unsynced_from: u64,
    /// Syncs the file once for each request, and ends at the first error.
    syncer: Option<(SyncSender<()>, JoinHandle<io::Result<()>>)>,
    waited: Duration,
}

impl FileWriter {
    pub fn create(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(PAYLOAD_FILE);
        let file = File::create(&path).map_err(StoreError::io(&path))?;
        let file = BufWriter::with_capacity(BUFFER_BYTES, file);
        Ok(Self { path, file, len: 0, unsynced_from: 0, syncer: None, waited: Duration::ZERO })
    }

    /// Gives the offset of `bytes`. Blocks while the disk is behind.
    pub fn append(&mut self, bytes: &[u8]) -> Result<u64, StoreError> {
        let offset = self.len;
        self.file.write_all(bytes).map_err(StoreError::io(&self.path))?;
        self.len += bytes.len() as u64;
        if self.len - self.unsynced_from >= SYNC_BYTES {
            self.unsynced_from = self.len;
            self.request_sync().map_err(StoreError::io(&self.path))?;
        }
        Ok(offset)
    }

    /// How long it has waited for the disk since the last call.
    pub fn take_waited(&mut self) -> Duration {
        std::mem::take(&mut self.waited)
    }

    /// Syncs everything.
    pub fn close(mut self) -> Result<(), StoreError> {
        let synced = self.file.flush().and_then(|()| self.file.get_ref().sync_all());
        // Linux reports a failed write-back once, which may have been to the other thread.
        synced.and(self.end_syncer()).map_err(StoreError::io(&self.path))
    }

    fn request_sync(&mut self) -> io::Result<()> {
        let (requests, _) = match &self.syncer {
            Some(syncer) => syncer,
            None => {
                let (file, (requests, asked)) = (self.file.get_ref().try_clone()?, sync_channel(1));
                let sync = move || asked.iter().try_for_each(|()| file.sync_data());
                let thread = thread::Builder::new().name("smial-sync".into()).spawn(sync)?;
                self.syncer.insert((requests, thread))
            }
        };
        let start = Instant::now();
        let sent = requests.send(());
        self.waited += start.elapsed();
        sent.or_else(|_| self.end_syncer())
    }

    fn end_syncer(&mut self) -> io::Result<()> {
        let Some((requests, thread)) = self.syncer.take() else { return Ok(()) };
        drop(requests);
        thread.join().expect("syncing does not panic")
    }
}

pub(crate) struct FileReader {
    path: PathBuf,
    file: File,
}

impl FileReader {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(PAYLOAD_FILE);
        Ok(Self { file: File::open(&path).map_err(StoreError::io(&path))?, path })
    }

    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, StoreError> {
        let mut bytes = vec![0; len];
        match self.file.read_exact_at(&mut bytes, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(StoreError::damaged("the file of payloads is cut short"))
            }
            result => result.map(|()| bytes).map_err(StoreError::io(&self.path)),
        }
    }
}
