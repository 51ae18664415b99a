//! A command that is run once for each task.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use smial_sdk::{Context, Failure, Reason, Result, System};
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use crate::serving::{self, Answer, Answerer, read_response};
use crate::{Values, program};

/// How much of the end of standard error explains a failure.
const COMPLAINT_BYTES: usize = 4 << 10;

#[derive(clap::Args)]
pub struct Command {
    /// Kill a command that takes longer, and fail its task
    #[arg(long, value_name = "TIME", default_value = "1m")]
    timeout: humantime::Duration,
    /// Keep the line break at the end of the output
    #[arg(long)]
    keep_newline: bool,
    /// It gets the task on standard input, or in the file that `{task_file}` stands for
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<String>,
}

impl Command {
    pub(crate) async fn serve(self, system: &System, values: Values) -> Result<()> {
        serving::serve(system, Runner { options: self, values }).await
    }
}

struct Runner {
    options: Command,
    values: Values,
}

impl Answerer for Runner {
    async fn answer(&self, task: &[u8]) -> Result<Answer> {
        let Command { timeout, keep_newline, words } = &self.options;
        let (mut values, mut input, mut _file) = (self.values.clone(), task, None);
        if words.iter().any(|word| word.contains("{task_file}")) {
            let file = _file.insert(NamedTempFile::new()?);
            std::fs::write(&file, task)?;
            (values, input) = (values.with("task_file", file.path().display()), &[]);
        }
        let mut command = program::command(words, &values)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let cannot_run = program::cannot_run(command.process_group(0));
        let mut child = tokio::process::Command::from(command).spawn().context(cannot_run)?;
        let mut answer = match tokio::time::timeout(**timeout, converse(&mut child, input)).await {
            Ok(answer) => answer?,
            Err(_) => Err(Failure::new(Reason::Error, format!("killed after {timeout}"))),
        };
        if let (Ok(response), false) = (&mut answer, keep_newline) {
            response.truncate(program::without_line_end(response).len());
        }
        Ok(answer)
    }
}

/// What one task has started must not slow the next.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}

async fn converse(child: &mut Child, input: &[u8]) -> Result<Answer> {
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), stderr) = pipes.context("the command has no pipes")?;
    let write = async move {
        // A command need not read its input.
        stdin.write_all(input).await.ok();
        Ok(())
    };
    let end = async move {
        let ended = (read_response(stdout).await?, child.wait().await?);
        // What it has left running may hold the other pipes open.
        drop(group);
        io::Result::Ok(ended)
    };
    let ((), (answer, status), complaint) = tokio::try_join!(write, end, tail(stderr))?;
    if status.success() || answer.is_err() {
        return Ok(answer);
    }
    let detail = format!("{status}\n{}", String::from_utf8_lossy(&complaint));
    Ok(Err(Failure::new(Reason::Error, detail.trim_end())))
}

async fn tail(mut source: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut kept = Vec::with_capacity(2 * COMPLAINT_BYTES);
    while source.read_buf(&mut kept).await? > 0 {
        kept.drain(..kept.len().saturating_sub(COMPLAINT_BYTES));
    }
    Ok(kept)
}
