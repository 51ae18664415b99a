//! Each query runs in a process of its own. Nothing less bounds it: the evaluator cannot be stopped
//! within a join or a sort, and a deeply nested query overflows the parser's stack.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// The argument on which the program must call [`main`].
pub const ARGUMENT: &str = "sparql-worker";

const MAX_RESULT_BYTES: u64 = 32 << 20;
const MAX_MEMORY_BYTES: u64 = 512 << 20;
/// A query makes way for an experiment on the same machine.
const NICENESS: i32 = 10;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub index: PathBuf,
    pub base: String,
    pub query: String,
    /// The `Accept` header.
    pub accept: String,
    pub time_limit: Duration,
}

/// A whole result.
pub struct Answer {
    pub media_type: String,
    pub body: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    BadQuery(String),
    #[error("the result can only be given as {0}")]
    NotAcceptable(String),
    #[error("the query passed its limit of {0}")]
    Limit(String),
    #[error("the query could not be run: {0}")]
    Failed(String),
}

/// Has `program` answer the query. Dropping the future ends it.
pub async fn ask(program: &Path, job: &Job) -> Result<Answer, Refusal> {
    let limit = || Refusal::Limit(humantime::format_duration(job.time_limit).to_string());
    tokio::time::timeout(job.time_limit, run(program, job)).await.map_err(|_| limit())?
}

async fn run(program: &Path, job: &Job) -> Result<Answer, Refusal> {
    let mut command = Command::new(program);
    command.arg(ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // What the allocator reserves ahead, by default 1 GiB, counts against the limit on memory.
    command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
    let mut child = command.kill_on_drop(true).spawn()?;
    let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
        return Err(Refusal::Failed("its process has no pipes".into()));
    };
    input.write_all(&serde_json::to_vec(job).map_err(io::Error::from)?).await?;
    drop(input);
    let mut body = Vec::new();
    if output.take(MAX_RESULT_BYTES + 1).read_to_end(&mut body).await? as u64 > MAX_RESULT_BYTES {
        let size = MAX_RESULT_BYTES >> 20;
        return Err(Refusal::Limit(format!("{size} MiB of results: ask for them in pages")));
    }
    let ended = child.wait_with_output().await?;
    match (ended.status.code(), body.iter().position(|byte| *byte == b'\n')) {
        (Some(0), Some(end)) => {
            let line = Vec::from_iter(body.drain(..=end));
            Ok(Answer { media_type: String::from_utf8_lossy(&line).trim_end().to_owned(), body })
        }
        (None, _) => {
            Err(Refusal::Limit(format!("{} MiB of memory, or of nesting", MAX_MEMORY_BYTES >> 20)))
        }
        _ => Err(serde_json::from_slice(&ended.stderr)
            .unwrap_or(Refusal::Failed(ended.status.to_string()))),
    }
}

pub fn main() -> ExitCode {
    let Err(mut refusal) = work() else { return ExitCode::SUCCESS };
    // It must fit the pipe, which is read only once the result has been.
    if let Refusal::BadQuery(why) = &mut refusal {
        why.truncate(why.floor_char_boundary(2000));
    }
    let _ = serde_json::to_writer(io::stderr(), &refusal);
    ExitCode::FAILURE
}

fn work() -> Result<(), Refusal> {
    let job: Job = serde_json::from_reader(io::stdin().lock()).map_err(io::Error::from)?;
    // The limit on CPU time ends a process whose coordinator was killed.
    let cpu_s = job.time_limit.as_secs() + 5;
    for (resource, most) in
        [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, cpu_s), (Resource::Core, 0)]
    {
        let most =
            Some(rustix::process::getrlimit(resource).maximum.map_or(most, |it| it.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most }).map_err(io::Error::from)?;
    }
    rustix::process::nice(NICENESS).map_err(io::Error::from)?;
    crate::query::answer(&job, BufWriter::new(io::stdout().lock()))
}
