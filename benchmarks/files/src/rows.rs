//! Rows with named columns, from CSV or JSON Lines.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::text::{extension, lines, read_text, table};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub text: String,
    /// In JSON it can stand as it is, as a number can. Otherwise it is a string.
    pub is_json: bool,
}

/// One row of a file.
pub struct Cells<'a> {
    names: &'a [&'a str],
    at: &'a dyn Fn(usize) -> Result<Cell>,
}

impl Cells<'_> {
    /// Letter case matters only where it tells two names apart.
    pub fn get(&self, column: &str) -> Result<Option<Cell>> {
        let named = |same: fn(&str, &str) -> bool| -> Vec<usize> {
            (0..self.names.len()).filter(|&index| same(self.names[index].trim(), column)).collect()
        };
        match (&*named(|left, right| left == right), &*named(str::eq_ignore_ascii_case)) {
            (&[only], _) | (_, &[only]) => (self.at)(only).map(Some),
            (_, []) => Ok(None),
            _ => bail!("it has the column `{column}` twice"),
        }
    }

    pub fn require(&self, column: &str) -> Result<Cell> {
        let absent = || format!("it has no column `{column}`, only {:.200}", self.names.join(", "));
        self.get(column)?.with_context(absent)
    }
}

/// Gives what `read` makes of each row that is not empty. There must be one at least.
pub fn read_rows<T>(path: &Path, read: impl FnMut(Cells<'_>) -> Result<T>) -> Result<Vec<T>> {
    let text = read_text(path)?;
    let rows = match &*extension(path) {
        "csv" | "tsv" => delimited(&text, read),
        "jsonl" | "ndjson" => json_lines(&text, read),
        _ => bail!("{} is none of .csv, .tsv and .jsonl", path.display()),
    };
    let rows = rows.with_context(|| path.display().to_string())?;
    ensure!(!rows.is_empty(), "{} has no rows", path.display());
    Ok(rows)
}

fn delimited<T>(text: &str, mut read: impl FnMut(Cells<'_>) -> Result<T>) -> Result<Vec<T>> {
    let mut records = table(text);
    let (_, header) = records.next().context("it is empty")??;
    let names: Vec<_> = header.iter().collect();
    // Spaces belong to a value, unless the header shows that they follow each separator.
    let is_padded = names.iter().any(|name| name.starts_with(' '));
    let row = |record: Result<(u64, csv::StringRecord)>| {
        let (line, mut record) = record?;
        if is_padded {
            let is_quoted = record.iter().any(|field| field.starts_with(" \""));
            ensure!(!is_quoted, "line {line} has a space before a field's quote; remove it");
            record.trim();
        }
        let (found, wanted) = (record.len(), header.len());
        ensure!(found == wanted, "line {line} has {found} fields, and the header {wanted}");
        let at = |index: usize| {
            let text = record[index].to_owned();
            Ok(Cell { is_json: serde_json::from_str::<IgnoredAny>(&text).is_ok(), text })
        };
        read(Cells { names: &names, at: &at }).with_context(|| format!("line {line}"))
    };
    records.map(row).collect()
}

fn json_lines<T>(text: &str, mut read: impl FnMut(Cells<'_>) -> Result<T>) -> Result<Vec<T>> {
    let mut row = |line: &str| {
        let object: IndexMap<String, &RawValue> = serde_json::from_str(line)?;
        let names: Vec<_> = object.keys().map(String::as_str).collect();
        let at = |index: usize| {
            let json = object[index].get();
            let is_json = !json.starts_with('"');
            let text = if is_json { json.to_owned() } else { serde_json::from_str(json)? };
            Ok(Cell { text, is_json })
        };
        read(Cells { names: &names, at: &at })
    };
    let filled = (1..).zip(lines(text)).filter(|(_, line)| !line.trim().is_empty());
    filled.map(|(number, line)| row(line).with_context(|| format!("line {number}"))).collect()
}
