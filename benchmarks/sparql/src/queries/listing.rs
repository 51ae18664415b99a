//! Files that hold several queries.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use smial_files::lines;

use super::{Queries, Query};
use crate::syntax::{self, Form};

const USE_SEPARATOR: &str = r"to split the file at a marker, give `separator`; \n is a line break";

pub fn parse(
    stem: &str,
    extension: &str,
    text: &str,
    separator: Option<&str>,
    queries: &mut Queries,
) -> Result<()> {
    let pieces = match (extension, separator) {
        ("tsv", _) => return parse_tsv(text, queries),
        ("yaml" | "yml", _) => return parse_yaml(text, queries),
        (_, Some(separator)) => split_at(text, separator)?,
        (_, None) => {
            let is_sparql = Form::of(text).is_some() || syntax::is_blank(text);
            ensure!(is_sparql, "no SPARQL keyword starts a query; {USE_SEPARATOR}");
            let ranges =
                syntax::split(text).map_err(|error| anyhow!("{error}; {USE_SEPARATOR}"))?;
            ranges.into_iter().map(|range| &text[range]).collect()
        }
    };
    match pieces[..] {
        [only] => queries.push(Query::new(stem, if separator.is_some() { only } else { text })),
        _ => (1..).zip(pieces).try_for_each(|(number, piece)| {
            queries.push(Query::new(format!("{stem}-{number}"), piece))
        }),
    }
}

/// A line break in `separator`, real or written `\n`, matches any kind of line break.
fn split_at<'a>(text: &'a str, separator: &str) -> Result<Vec<&'a str>> {
    ensure!(!separator.is_empty(), r"the separator is empty; for an empty line write \n\n");
    let separator = separator.replace(r"\n", "\n").replace("\r\n", "\n");
    let after_separator = |rest: &'a str| {
        separator.chars().try_fold(rest, |rest, letter| match letter {
            '\n' => rest.strip_prefix("\r\n").or_else(|| rest.strip_prefix(['\r', '\n'])),
            _ => rest.strip_prefix(letter),
        })
    };
    let (mut pieces, mut start, mut position) = (Vec::new(), 0, 0);
    while let Some(letter) = text[position..].chars().next() {
        match after_separator(&text[position..]) {
            Some(rest) => {
                pieces.push(text[start..position].trim());
                start = text.len() - rest.len();
                position = start;
            }
            None => position += letter.len_utf8(),
        }
    }
    pieces.push(text[start..].trim());
    pieces.retain(|piece| !syntax::is_blank(piece));
    Ok(pieces)
}

/// Sparqloscope's lines: a description, a tab and a query, with no escapes.
fn parse_tsv(text: &str, queries: &mut Queries) -> Result<()> {
    for (number, line) in (1..).zip(lines(text)).filter(|(_, line)| !syntax::is_blank(line)) {
        let entry = line.split_once('\t').map(|(name, query)| (unquote(name), unquote(query)));
        let (description, query) = entry
            .filter(|(_, query)| Form::of(query).is_some())
            .with_context(|| format!("line {number} is not a name, a tab and a SPARQL query"))?;
        queries
            .push(Query::new(name_in(&description), query))
            .with_context(|| format!("line {number}"))?;
    }
    Ok(())
}

/// Undoes a spreadsheet's quoting. No query starts with a quote.
fn unquote(field: &str) -> String {
    let field = field.trim();
    let inner = field.strip_prefix('"').and_then(|field| field.strip_suffix('"'));
    inner.map_or_else(|| field.to_owned(), |inner| inner.replace("\"\"", "\""))
}

/// Sparqloscope's list, in which `query` is the description.
fn parse_yaml(text: &str, queries: &mut Queries) -> Result<()> {
    #[derive(Deserialize)]
    struct Document {
        queries: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        query: String,
        sparql: String,
    }
    let Document { queries: entries } =
        serde_saphyr::from_str(text).map_err(|error| anyhow!("{}", error.without_snippet()))?;
    entries
        .into_iter()
        .try_for_each(|entry| queries.push(Query::new(name_in(&entry.query), entry.sparql)))
}

/// A description reads `name [long text]`.
fn name_in(description: &str) -> &str {
    let mut heads = description.match_indices('[').map(|(start, _)| &description[..start]);
    heads.find(|head| head.ends_with(char::is_whitespace)).unwrap_or(description).trim()
}
