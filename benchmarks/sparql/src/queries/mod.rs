//! Reads queries from a folder or a file.

mod listing;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use smial_files::{MAX_FILE_BYTES, extension, read_text};
use smial_sparql_results::Format;

use crate::syntax::{self, Form};

/// The most queries in a run, and the most bytes of them in memory.
pub const MAX_QUERIES: usize = 100_000;
const MAX_TEXT_BYTES: usize = MAX_FILE_BYTES as usize;

/// A larger file in a folder stays on disk.
const STREAM_BYTES: u64 = 4 << 20;

/// What a record's label can hold, with room for the number of a template's instance.
const MAX_NAME_BYTES: usize = 240;

/// A query or an update, under the name that it has everywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub name: String,
    pub form: Form,
    pub text: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Text {
    Held(String),
    /// Read from `start` on, each time that it is sent.
    File {
        path: PathBuf,
        start: u64,
    },
}

impl Query {
    /// What does not look like SPARQL is sent as a `SELECT`, for the store to judge.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            name: name.into(),
            form: Form::of(&text).unwrap_or(Form::Select),
            text: Text::Held(text),
        }
    }

    /// Whether a text is plainly a query, and so not an update.
    pub fn only_reads(text: &str) -> bool {
        Form::of(text).is_some_and(|form| form != Form::Update)
    }

    /// Empty for a query that stays on disk.
    pub fn held_text(&self) -> &str {
        match &self.text {
            Text::Held(text) => text,
            Text::File { .. } => "",
        }
    }
}

/// Reads a folder with a query in each file, or a file with one or more.
pub fn load(path: &Path, separator: Option<&str>) -> Result<Vec<Query>> {
    let mut queries = Queries::default();
    if path.is_dir() {
        for file in files_in(path)?.iter().filter(|file| holds_query(file)) {
            queries.push(whole_file(file)?).with_context(|| file.display().to_string())?;
        }
    } else if extension(path) == "ru" && size(path)? > MAX_FILE_BYTES {
        queries.push(whole_file(path)?)?;
    } else {
        let text = read_text(path)?;
        listing::parse(&stem(path), &extension(path), &text, separator, &mut queries)
            .with_context(|| path.display().to_string())?;
    }
    ensure!(!queries.list.is_empty(), "{} has no queries", path.display());
    Ok(queries.list)
}

/// A list of queries that stays within the limits, and in which names are unique.
#[derive(Default)]
pub struct Queries {
    pub list: Vec<Query>,
    names: HashSet<String>,
    bytes: usize,
}

impl Queries {
    pub fn push(&mut self, query: Query) -> Result<()> {
        let name = &query.name;
        ensure!(
            (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control),
            "a query's name must be one line of 1 to {MAX_NAME_BYTES} bytes, unlike {name:.60?}"
        );
        ensure!(self.names.insert(name.clone()), "two queries are called {name}");
        ensure!(self.list.len() < MAX_QUERIES, "there are more than {MAX_QUERIES} queries");
        self.bytes += query.held_text().len();
        ensure!(self.bytes <= MAX_TEXT_BYTES, "the queries take over {} MiB", MAX_TEXT_BYTES >> 20);
        self.list.push(query);
        Ok(())
    }
}

/// The visible files directly in `folder`, with `q2` before `q10`.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.with_context(|| format!("cannot list {}", folder.display()))?;
    files.retain(|file| !file.is_dir() && !stem(file).starts_with('.'));
    files.sort_by_cached_key(|file| (natural_key(&stem(file)), file.clone()));
    Ok(files)
}

fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs =
        name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_ascii_lowercase()))
        .collect()
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Queries go by many extensions or none, so this names what else lies beside them.
fn holds_query(file: &Path) -> bool {
    let extension = extension(file);
    let other = ["md", "toml", "yaml", "yml", "ini", "db", "bak"].contains(&&*extension)
        || Format::from_extension(&extension).is_some()
        || file.to_string_lossy().ends_with('~')
        || ["readme", "license"].contains(&&*stem(file).to_ascii_lowercase());
    !other
}

fn size(path: &Path) -> Result<u64> {
    Ok(path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len())
}

fn whole_file(path: &Path) -> Result<Query> {
    if size(path)? <= STREAM_BYTES {
        let text = read_text(path)?;
        ensure!(!syntax::is_blank(&text), "{} has no query", path.display());
        return Ok(Query::new(stem(path), text));
    }
    let mut head = Vec::new();
    File::open(path)?.take(STREAM_BYTES).read_to_end(&mut head)?;
    let head = String::from_utf8_lossy(&head);
    let text = head.trim_start_matches('\u{feff}');
    let form =
        Form::of(text).with_context(|| format!("{} is not SPARQL in UTF-8", path.display()))?;
    let text = Text::File { path: path.to_owned(), start: (head.len() - text.len()) as u64 };
    Ok(Query { name: stem(path), form, text })
}
