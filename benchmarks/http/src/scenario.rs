//! Reads a scenario file.

use std::collections::HashSet;
use std::path::Component::{CurDir, Normal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smial_driver::Server;
use smial_files::{MAX_FILE_BYTES, read_bytes, read_text};

use crate::call::{Call, Content, Wanted};
use crate::data::{self, Columns};
use crate::template::{Syntax, Template};

/// The most that all weights add up to.
const MAX_WEIGHT: u64 = 1_000_000;

/// The requests of a run, with everything that they need from files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scenario {
    pub requests: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    request: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Option<String>,
    weight: Option<u32>,
    method: Option<String>,
    #[serde(default)]
    path: String,
    #[serde(default)]
    headers: IndexMap<String, String>,
    body: Option<String>,
    body_file: Option<PathBuf>,
    data: Option<PathBuf>,
    status: Option<Statuses>,
    #[serde(default)]
    json: IndexMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a status such as 200, or a list of them")]
enum Statuses {
    One(u16),
    Any(Vec<u16>),
}

impl Scenario {
    /// Gets the system's URL, and nothing else.
    pub fn fetch() -> Self {
        let (name, method) = ("GET".to_owned(), "GET".to_owned());
        Self {
            requests: vec![Call { name, weight: 1, method, rows: vec![vec![]], ..Call::default() }],
        }
    }

    /// Also makes each request from each of its rows, so that no fault waits for the run.
    pub fn read(path: &Path, server: &Server) -> Result<Self> {
        let path = if path.is_dir() { &path.join("scenario.toml") } else { path };
        let (text, folder) = (read_text(path)?, path.parent().unwrap_or(path));
        Self::parse(&text, folder, server).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, folder: &Path, server: &Server) -> Result<Self> {
        // A body of several lines must not depend on the editor that saved it.
        let text = &text.replace("\r\n", "\n");
        let file: File = toml::from_str(text).map_err(|error| {
            // The message alone, because the line that it would quote may hold a secret.
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            anyhow::anyhow!("line {line}: {}", error.message())
        })?;
        let files = file.request.iter().flat_map(|entry| entry.data.iter().chain(&entry.body_file));
        for file in files.clone() {
            // Otherwise whoever may submit a scenario could have any file of the node sent to them.
            let is_within = file.components().all(|part| matches!(part, Normal(_) | CurDir));
            ensure!(is_within, "{} is not within the scenario's folder", file.display());
        }
        let bytes: u64 =
            files.filter_map(|file| folder.join(file).metadata().ok()).map(|file| file.len()).sum();
        ensure!(
            bytes <= MAX_FILE_BYTES,
            "its data and bodies take over {} MiB",
            MAX_FILE_BYTES >> 20
        );

        let (mut requests, mut names) = (Vec::new(), HashSet::new());
        for (number, entry) in (1..).zip(file.request) {
            let call = entry.resolve(folder).with_context(|| format!("request {number}"))?;
            ensure!(names.insert(call.name.clone()), "two requests are called `{}`", call.name);
            for row in 0..call.rows.len() {
                let place = || match call.rows[row].len() {
                    0 => format!("request {number}"),
                    _ => format!("request {number}, with row {} of its data", row + 1),
                };
                call.prepare(server, row).with_context(place)?;
            }
            requests.push(call);
        }
        let weight: u64 = requests.iter().map(|call| u64::from(call.weight)).sum();
        ensure!(
            (1..=MAX_WEIGHT).contains(&weight),
            "the weights must add up to between 1 and {MAX_WEIGHT}"
        );
        Ok(Self { requests })
    }
}

impl Entry {
    fn resolve(mut self, folder: &Path) -> Result<Call> {
        let mut columns = Columns::new();
        let body = self.content(folder, &mut columns)?;
        let default_method =
            if self.body.is_some() || self.body_file.is_some() { "POST" } else { "GET" };
        let method = self.method.as_deref().unwrap_or(default_method).to_ascii_uppercase();
        let unnamed = || format!("{method} {}", self.path.split('?').next().unwrap_or_default());
        let name = self.name.unwrap_or_else(unnamed).trim().to_owned();
        ensure!((1..=256).contains(&name.len()), "its name must have 1 to 256 bytes");
        let statuses = match self.status {
            None => Vec::new(),
            Some(Statuses::One(status)) => vec![status],
            Some(Statuses::Any(statuses)) => statuses,
        };
        ensure!(
            statuses.iter().all(|status| (200..600).contains(status)),
            "a status is from 200 to 599"
        );

        let path = Template::parse(&self.path, Syntax::Url, &mut columns);
        let mut plain = |text: &str| Template::parse(text, Syntax::Plain, &mut columns);
        let headers = self.headers.into_iter().map(|(name, value)| (name, plain(&value))).collect();
        let mut fields = Vec::new();
        for (pointer, value) in self.json {
            let is_pointer = pointer.is_empty() || pointer.starts_with('/');
            ensure!(is_pointer, "`{pointer}` is not a JSON pointer such as \"/user/id\"");
            let template = value.as_str().map(&mut plain).filter(Template::has_marks);
            fields.push((pointer, template.map_or(Wanted::Value(value), Wanted::Text)));
        }
        let rows = match (self.data, columns.first()) {
            (Some(data), _) => data::read(&folder.join(data), &columns)?,
            (None, Some(column)) => {
                bail!("it has the mark {{{{{column}}}}}, and no `data` to fill it from")
            }
            (None, None) => vec![vec![]],
        };
        Ok(Call {
            name,
            weight: self.weight.unwrap_or(1),
            method,
            path,
            headers,
            body,
            statuses,
            fields,
            rows,
        })
    }

    /// A body that looks like JSON is declared to be, unless a header says otherwise.
    fn content(&mut self, folder: &Path, columns: &mut Columns) -> Result<Content> {
        let text = match (&self.body, &self.body_file) {
            (Some(_), Some(_)) => bail!("give body or body_file, not both"),
            (None, Some(file)) if self.data.is_none() => {
                return read_bytes(&folder.join(file)).map(Content::Bytes);
            }
            (None, Some(file)) => read_text(&folder.join(file))?,
            (text, None) => text.clone().unwrap_or_default(),
        };
        let declared =
            self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let syntax = match declared {
            Some((_, content_type)) => Syntax::of_content_type(content_type),
            None if text.trim_start().starts_with(['{', '['])
                && !text.trim_start().starts_with("{{") =>
            {
                self.headers.insert("content-type".to_owned(), "application/json".to_owned());
                Syntax::Json
            }
            None => Syntax::Plain,
        };
        Ok(Content::Text(Template::parse(&text, syntax, columns)))
    }
}
