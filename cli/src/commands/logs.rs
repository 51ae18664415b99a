//! `smial logs`

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{BufRead, Seek, Write};
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::json;
use smial_grpc::LogsRequest;

use crate::failure::{Failure, Result};
use crate::output::{Output, text};
use crate::platform::{Need, Platform};

/// A longer line is printed in pieces.
const MAX_LINE_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Logs {
    /// The experiment
    id: String,
    /// Only this component, without its name before each line
    #[arg(long, value_name = "NAME")]
    component: Option<String>,
    /// Go on until the experiment has ended
    #[arg(short, long)]
    follow: bool,
    /// Only lines that match this regular expression; (?i) before it ignores case
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    grep: Option<Regex>,
    /// Save each log, byte for byte, as FOLDER/COMPONENT.log; no file is overwritten
    #[arg(short, long, value_name = "FOLDER", conflicts_with = "grep")]
    output: Option<PathBuf>,
}

impl Logs {
    pub async fn execute(self, output: Output) -> Result<()> {
        match &self.output {
            Some(folder) => self.save(folder, output).await,
            None => self.print(output).await,
        }
    }

    fn request(&self, platform: &Platform) -> LogsRequest {
        // This command's own coordinator runs nothing, so nothing more could come.
        let follow = self.follow && !platform.is_in_this_process();
        let component = self.component.clone().unwrap_or_default();
        LogsRequest { id: self.id.clone(), component, follow, tail_bytes: None }
    }

    async fn save(&self, folder: &Path, output: Output) -> Result<()> {
        let cannot_write = |path: &Path, error| {
            Failure::Usage(format!("cannot write {}: {error}", path.display()))
        };
        let mut files = BTreeMap::<PathBuf, File>::new();
        Platform::with(Need::Results, async |platform| {
            files.values_mut().try_for_each(File::rewind)?;
            let request = self.request(platform);
            let mut pieces = platform.client.logs(request).await?.into_inner();
            std::fs::create_dir_all(folder).map_err(|error| cannot_write(folder, error))?;
            while let Some(piece) = pieces.message().await? {
                let path = folder.join(format!("{}.log", piece.component.replace('/', "_")));
                let file = match files.entry(path.clone()) {
                    Entry::Occupied(known) => Ok(known.into_mut()),
                    Entry::Vacant(new) => File::create_new(&path).map(|file| new.insert(file)),
                };
                let written = file.and_then(|file| file.write_all(&piece.data));
                written.map_err(|error| cannot_write(&path, error))?;
            }
            Ok(())
        })
        .await?;
        files
            .keys()
            .map(|path| path.to_string_lossy())
            .try_for_each(|path| output.print(|| json!({ "file": path }), || path.to_string()))
    }

    async fn print(&self, output: Output) -> Result<()> {
        let print = |component: &str, lines: &mut Lines, data: &[u8]| {
            let (start, end) = match (output.json, self.component.is_some()) {
                (true, _) => (format!(r#"{{"component":{},"line":"#, json!(component)), "}\n"),
                (false, false) => (text::harmless(&format!("{component} | ")), "\n"),
                (false, true) => (String::new(), "\n"),
            };
            let mut printed = Vec::new();
            lines.add(data, |line| {
                if self.grep.as_ref().is_none_or(|it| it.is_match(line)) {
                    printed.extend(start.as_bytes());
                    match output.json {
                        true => serde_json::to_writer(&mut printed, line).expect("text is JSON"),
                        false => printed.extend(text::harmless(line).as_bytes()),
                    }
                    printed.extend(end.as_bytes());
                }
            });
            std::io::stdout().write_all(&printed)
        };
        let mut logs = BTreeMap::<String, Lines>::new();
        Platform::with(Need::Results, async |platform| {
            logs.values_mut().for_each(Lines::rewind);
            let request = self.request(platform);
            let mut pieces = platform.client.logs(request).await?.into_inner();
            while let Some(piece) = pieces.message().await? {
                let lines = logs.entry(piece.component.clone()).or_default();
                print(&piece.component, lines, &piece.data)?;
            }
            Ok(())
        })
        .await?;
        for (component, mut lines) in logs.into_iter().filter(|(_, it)| !it.partial.is_empty()) {
            print(&component, &mut lines, b"\n")?;
        }
        Ok(())
    }
}

/// Cuts one component's output into lines.
#[derive(Default)]
struct Lines {
    partial: Vec<u8>,
    taken_bytes: usize,
    repeated_bytes: usize,
}

impl Lines {
    /// The output is about to come again from its start.
    fn rewind(&mut self) {
        self.repeated_bytes = self.taken_bytes;
    }

    /// Hands on the lines that `data` completes.
    fn add(&mut self, data: &[u8], mut take: impl FnMut(&str)) {
        let (repeated, mut data) = data.split_at(self.repeated_bytes.min(data.len()));
        self.repeated_bytes -= repeated.len();
        self.taken_bytes += data.len();
        while data.read_until(b'\n', &mut self.partial).is_ok_and(|bytes| bytes > 0) {
            if self.partial.ends_with(b"\n") || self.partial.len() >= MAX_LINE_BYTES {
                // Checking is several times quicker than mending.
                let line = str::from_utf8(&self.partial)
                    .map_or_else(|_| String::from_utf8_lossy(&self.partial), Cow::from);
                take(line.trim_end_matches(['\r', '\n']));
                self.partial.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn lines_survive_any_cut_and_a_second_start() {
        let log = "één\r\n\ntwo\n".as_bytes();
        for cut in 0..=log.len() {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            let mut take = |line: &str| seen.push(line.to_owned());
            lines.add(&log[..cut], &mut take);
            lines.rewind();
            log.chunks(3).for_each(|piece| lines.add(piece, &mut take));
            assert_eq!(seen, ["één", "", "two"], "cut at {cut}");
        }
    }
}
