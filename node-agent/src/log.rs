//! A component's log: kept in a local file, and pushed to the coordinator whenever it can be
//! reached. It runs on across the component's restarts.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use smial_grpc::AppendLogRequest;
use smial_runtime::Output;
use tokio::io::AsyncReadExt;
use tokio::sync::{Notify, watch};
use tonic::Code;

use crate::coordinator::{Backoff, Coordinator, is_out_of_reach};
use crate::limits::{LOG_BACKLOG_BYTES, LOG_PIECE_BYTES};

/// The pause after a small piece, so that a talkative component costs few calls.
const GATHER_TIME: Duration = Duration::from_millis(50);

/// The logs of a side may take as much as this many full ones.
const FULL_LOGS_OF_SIDE: u64 = 4;

/// What a pipe holds.
const READ_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("it flooded its log, writing more than the limit of {0} bytes")]
    Flooded(u64),
    #[error("it flooded its log, and those of its side together passed their limit")]
    SideFlooded,
    #[error("its log cannot be kept: {0}")]
    Local(#[from] io::Error),
    #[error("the coordinator did not take its log: {0}")]
    Refused(String),
}

#[derive(Clone, Copy, Default)]
struct Progress {
    written: u64,
    delivered: u64,
    /// Someone waits for the log up to here.
    awaited: u64,
    recording: bool,
    /// How often the recorder, when asked, has found nothing left to read.
    caught_up: u64,
    out_of_reach: bool,
    abandoned: bool,
}

/// How much the logs of one side of a run may take on this node: each, and all together.
#[derive(Clone)]
pub struct Allowance {
    each_bytes: u64,
    used_bytes: Arc<AtomicU64>,
}

impl Allowance {
    pub fn new(each_bytes: u64) -> Self {
        Self { each_bytes, used_bytes: Arc::default() }
    }

    /// Cuts `piece` to what may still be added to a log of `length`, and says why if it did.
    fn spend(&self, length: u64, piece: &mut Vec<u8>) -> Result<(), LogError> {
        let (wanted, own_room) = (piece.len() as u64, self.each_bytes - length);
        let used = self.used_bytes.fetch_add(wanted.min(own_room), Ordering::Relaxed);
        let room = self.each_bytes.saturating_mul(FULL_LOGS_OF_SIDE).saturating_sub(used);
        piece.truncate(wanted.min(own_room).min(room) as usize);
        match piece.len() as u64 {
            kept if kept == wanted => Ok(()),
            kept if kept == own_room => Err(LogError::Flooded(self.each_bytes)),
            _ => Err(LogError::SideFlooded),
        }
    }
}

pub struct Log {
    file: Arc<File>,
    allowance: Allowance,
    progress: watch::Sender<Progress>,
    catch_up: Notify,
}

impl Log {
    /// Unless it is to be a `transcript`, the file has no name, so nothing is left of it however
    /// the agent ends.
    pub fn create(
        folder: &Path,
        transcript: Option<&Path>,
        allowance: Allowance,
    ) -> io::Result<Self> {
        let file = transcript.map_or_else(|| tempfile::tempfile_in(folder), File::create_new);
        let file = Arc::new(file?);
        Ok(Self { file, allowance, progress: watch::Sender::default(), catch_up: Notify::new() })
    }

    /// Adds `output` to the log until it ends.
    pub async fn record(&self, output: &mut Output) -> Result<(), LogError> {
        self.progress.send_modify(|progress| progress.recording = true);
        let _recording = Recording(&self.progress);
        loop {
            let mut piece = Vec::with_capacity(READ_BYTES);
            tokio::select! {
                biased;
                read = output.read_buf(&mut piece) => match read? {
                    0 => return Ok(()),
                    _ => self.append(piece).await?,
                },
                () = self.catch_up.notified() => {
                    self.progress.send_modify(|progress| progress.caught_up += 1);
                }
            }
        }
    }

    async fn append(&self, mut piece: Vec<u8>) -> Result<(), LogError> {
        let has_room = |it: &Progress| {
            it.written - it.delivered < LOG_BACKLOG_BYTES || it.out_of_reach || it.abandoned
        };
        let offset = self.when(has_room).await.written;
        let spent = self.allowance.spend(offset, &mut piece);
        let written = offset + piece.len() as u64;
        self.on_file(move |file| file.write_all_at(&piece, offset)).await?;
        self.progress.send_modify(|progress| progress.written = written);
        spent
    }

    /// Waits until all that the component has written so far is delivered, or never will be.
    pub async fn flush(&self) {
        let asked_at = self.progress.borrow().caught_up;
        self.catch_up.notify_one();
        let end = self.when(|it| !it.recording || it.caught_up > asked_at).await.written;
        self.progress.send_modify(|progress| progress.awaited = progress.awaited.max(end));
        self.when(|it| it.delivered >= end || it.abandoned).await;
    }

    /// Pushes the log as it grows, and returns only when it cannot go on.
    pub async fn deliver(&self, to: &Coordinator, run: &str, component: &str) -> LogError {
        loop {
            if let Err(error) = self.deliver_piece(to, run, component).await {
                return error;
            }
        }
    }

    /// Lets go of those who wait for a delivery that has ended.
    pub fn abandon(&self) {
        self.progress.send_modify(|progress| progress.abandoned = true);
    }

    async fn deliver_piece(
        &self,
        to: &Coordinator,
        run: &str,
        component: &str,
    ) -> Result<(), LogError> {
        let Progress { written, delivered: offset, .. } =
            self.when(|it| it.written > it.delivered).await;
        let length = (written - offset).min(LOG_PIECE_BYTES);
        let mut data = vec![0; length as usize];
        let data =
            self.on_file(move |file| file.read_exact_at(&mut data, offset).map(|()| data)).await?;
        let request = AppendLogRequest {
            run: run.into(),
            component: component.into(),
            offset,
            data: data.into(),
        };
        let mut backoff = Backoff::default();
        while let Err(status) = to.control().append_log(request.clone()).await {
            // Only the coordinator can add up the logs of several nodes and attempts.
            if status.code() == Code::FailedPrecondition {
                return Err(LogError::SideFlooded);
            }
            if !is_out_of_reach(&status) {
                return Err(LogError::Refused(status.message().into()));
            }
            self.progress.send_modify(|progress| progress.out_of_reach = true);
            backoff.pause().await;
        }
        self.progress.send_modify(|progress| {
            progress.delivered += length;
            progress.out_of_reach = false;
        });
        let is_urgent = |it: &Progress| {
            it.awaited > it.delivered || it.written - it.delivered >= LOG_PIECE_BYTES
        };
        let _ = tokio::time::timeout(GATHER_TIME, self.when(is_urgent)).await;
        Ok(())
    }

    async fn when(&self, holds: impl FnMut(&Progress) -> bool) -> Progress {
        *self.progress.subscribe().wait_for(holds).await.expect("the log holds the sender")
    }

    async fn on_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let file = self.file.clone();
        tokio::task::spawn_blocking(move || work(&file)).await?
    }
}

/// Marks the end of recording, also when that is cut short.
struct Recording<'a>(&'a watch::Sender<Progress>);

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|progress| progress.recording = false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_logs_of_a_side_share_a_limit() {
        let (folder, allowance) = (tempfile::tempdir().unwrap(), Allowance::new(100));
        let log = || Log::create(folder.path(), None, allowance.clone()).unwrap();
        let logs = [(); 6].map(|()| log());
        assert!(matches!(logs[0].append(vec![0; 150]).await, Err(LogError::Flooded(100))));
        for log in &logs[1..4] {
            log.append(vec![0; 90]).await.unwrap();
        }
        for log in &logs[4..] {
            assert!(matches!(log.append(vec![0; 90]).await, Err(LogError::SideFlooded)));
        }
        assert_eq!(logs.map(|log| log.file.metadata().unwrap().len()), [100, 90, 90, 90, 30, 0]);
    }
}
