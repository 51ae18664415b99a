//! A program that prints one line for each line that it reads.

use std::io::{ErrorKind, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use smial_sdk::{
    Context, Error, Failure, MAX_RECORD_BYTES, Reason, Result, System, TaskBatch, anyhow, bail,
    ensure,
};

use crate::{Values, program};

/// The most that a pipe holds by default.
const PIPE_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Lines {
    /// Send no task until the program has printed this line
    #[arg(long, value_name = "LINE")]
    ready: Option<String>,
    /// Fail the experiment if the program owes a line and is silent for this long
    #[arg(long, value_name = "TIME", default_value = "1m")]
    timeout: humantime::Duration,
    /// It must flush its output whenever it has answered all that it has read
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<String>,
}

impl Lines {
    pub(crate) fn serve(self, system: &System, values: &Values) -> Result<()> {
        let mut command = program::command(&self.words, values)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.spawn().with_context(|| program::cannot_run(&command))?;
        let mut dialogue = Dialogue::with(child, self.timeout)?;
        if let Some(ready) = &self.ready {
            while dialogue.line()? != ready.as_bytes() {}
        }
        dialogue.may_greet = self.ready.is_none();
        system.serve_batches(|batch| dialogue.answer(batch))?;
        dialogue.check_silence()
    }
}

/// Writes and reads on one thread, so that neither full pipe can block the other.
struct Dialogue {
    child: Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    timeout: humantime::Duration,
    input: Vec<u8>,
    written: usize,
    output: Vec<u8>,
    /// How much of `output` has been given out as lines.
    taken: usize,
    may_greet: bool,
}

impl Dialogue {
    fn with(mut child: Child, timeout: humantime::Duration) -> Result<Self> {
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (stdin, stdout) = pipes.context("the program has no pipes")?;
        rustix::io::ioctl_fionbio(&stdin, true)?;
        rustix::io::ioctl_fionbio(&stdout, true)?;
        let (input, output) = Default::default();
        Ok(Self {
            child,
            stdin,
            stdout,
            timeout,
            input,
            written: 0,
            output,
            taken: 0,
            may_greet: false,
        })
    }

    fn answer(&mut self, batch: &TaskBatch<'_>) -> Result<()> {
        self.check_silence()?;
        self.input.drain(..std::mem::take(&mut self.written));
        let mut asked = Vec::new();
        for task in batch.tasks() {
            if memchr::memchr2(b'\n', b'\r', task.body).is_some() {
                let failure = Failure::new(Reason::Unsupported, "the task has a line break");
                batch.answer(task.id, Err(failure))?;
            } else {
                self.input.extend_from_slice(task.body);
                self.input.push(b'\n');
                asked.push(task.id);
            }
        }
        if !asked.is_empty() && std::mem::take(&mut self.may_greet) && self.input[0] != b'\n' {
            self.rule_out_greeting()?;
        }
        asked.into_iter().try_for_each(|id| batch.answer(id, Ok(self.line()?)))
    }

    /// Gives it the first byte alone: a line that it prints before it has read that is no answer.
    fn rule_out_greeting(&mut self) -> Result<()> {
        // A program that has ended is seen when its line is awaited.
        self.written = self.stdin.write(&self.input[..1]).unwrap_or(0);
        let start = Instant::now();
        while rustix::io::ioctl_fionread(&self.stdin)? > 0
            && start.elapsed() < *self.timeout
            && self.read()?
            && self.output.is_empty()
        {
            std::thread::sleep(Duration::from_micros(100));
        }
        // `cat` has passed the byte on by now, but that is no line.
        self.read()?;
        if self.output.contains(&b'\n') { self.check_silence() } else { Ok(()) }
    }

    /// One line too many would give every later task the answer to another.
    fn check_silence(&mut self) -> Result<()> {
        self.read()?;
        let extra = String::from_utf8_lossy(&self.output[self.taken..]);
        ensure!(
            extra.is_empty(),
            "the program printed more lines than it was given, such as {:?}; print what is not \
             an answer on standard error, or name the last line of its greeting with --ready",
            format!("{:.200}", extra.lines().next().unwrap_or_default())
        );
        Ok(())
    }

    fn line(&mut self) -> Result<&[u8]> {
        let mut searched = 0;
        loop {
            let rest = &self.output[self.taken..];
            if let Some(end) = memchr::memchr(b'\n', &rest[searched..]) {
                let start = self.taken;
                self.taken += searched + end + 1;
                return Ok(program::without_line_end(&self.output[start..self.taken]));
            }
            searched = rest.len();
            ensure!(searched <= MAX_RECORD_BYTES, "the program printed a line of over 256 MiB");
            self.write()?;
            self.wait()?;
            if !self.read()? {
                return Err(self.ended());
            }
        }
    }

    fn write(&mut self) -> Result<()> {
        if self.written < self.input.len() {
            match self.stdin.write(&self.input[self.written..]) {
                Ok(written) => self.written += written,
                // The lines that it has printed still count, and then its end is seen.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                    self.written = self.input.len();
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Takes what has been printed, and says whether more may come.
    fn read(&mut self) -> Result<bool> {
        self.output.drain(..std::mem::take(&mut self.taken));
        match (&mut self.stdout).take(PIPE_BYTES as u64).read_to_end(&mut self.output) {
            Ok(read) => Ok(read > 0),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    fn wait(&self) -> Result<()> {
        let mut pipes =
            [PollFd::new(&self.stdout, PollFlags::IN), PollFd::new(&self.stdin, PollFlags::OUT)];
        let watched = if self.written < self.input.len() { 2 } else { 1 };
        match poll(&mut pipes[..watched], Some(&(*self.timeout).try_into()?)) {
            Ok(0) => bail!(
                "the program printed no line for {}: make it flush its output after each line, \
                 or raise --timeout",
                self.timeout
            ),
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn ended(&mut self) -> Error {
        // It may have closed its output and carried on. If it is exiting, its status stands.
        match self.child.kill().and_then(|()| self.child.wait()) {
            Ok(status) => anyhow!("the program ended while it owed a line ({status})"),
            Err(error) => error.into(),
        }
    }
}
