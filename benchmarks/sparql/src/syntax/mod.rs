//! The little that the benchmark must know about a query's text, which it never changes.

mod lexer;
#[cfg(test)]
mod tests;

use std::ops::Range;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use self::lexer::{Token, tokens};

const PROLOGUE: &[&str] = &["PREFIX", "BASE", "VERSION", "DEFINE"];
const UPDATES: &[&str] =
    &["INSERT", "DELETE", "WITH", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY"];
/// Functions whose results a store is free to choose.
const ARBITRARY: &[&str] = &["SAMPLE", "GROUP_CONCAT", "RAND", "NOW", "UUID", "STRUUID"];

/// What a query asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Select,
    Ask,
    Construct,
    Describe,
    Update,
}

impl Form {
    /// Absent if `text` does not look like SPARQL.
    pub fn of(text: &str) -> Option<Self> {
        tokens(text).find_map(Self::started_by)
    }

    pub fn gives_graph(self) -> bool {
        matches!(self, Self::Construct | Self::Describe)
    }

    fn started_by(token: Token<'_>) -> Option<Self> {
        let forms: [(&[&str], _); 5] = [
            (&["SELECT"], Self::Select),
            (&["ASK"], Self::Ask),
            (&["CONSTRUCT"], Self::Construct),
            (&["DESCRIBE"], Self::Describe),
            (UPDATES, Self::Update),
        ];
        let starts = |keywords| token.depth == 0 && token.is(keywords);
        forms.into_iter().find_map(|(keywords, form)| starts(keywords).then_some(form))
    }
}

/// Whether `text` is only white space and comments.
pub fn is_blank(text: &str) -> bool {
    tokens(text).next().is_none()
}

/// The `LIMIT` of the whole query.
pub fn limit(text: &str) -> Option<u64> {
    let mut rest = tokens(text).skip_while(|token| token.depth > 0 || !token.is(&["LIMIT"]));
    rest.nth(1)?.text.parse().ok()
}

/// Whether two stores can give different terms and both be right: the query takes a slice of rows
/// that it has not ordered, or it calls a function such as `SAMPLE`.
pub fn leaves_a_choice(text: &str) -> bool {
    let mut ordered = false;
    tokens(text).any(|token| {
        ordered = token.is(&["ORDER"]) || ordered && token.text != "}";
        token.is(ARBITRARY) || !ordered && token.is(&["LIMIT", "OFFSET"])
    })
}

/// Finds the queries in a file of several. One starts where a line starts with a keyword that
/// cannot continue the one before, so they may take one line or many, with or without gaps.
pub fn split(text: &str) -> Result<Vec<Range<usize>>> {
    let mut queries: Vec<Range<usize>> = Vec::new();
    let (mut has_form, mut awaits_where) = (false, false);
    let mut previous: Option<Token<'_>> = None;
    for token in tokens(text) {
        let form = Form::started_by(token);
        let opens = form.is_some() || token.depth == 0 && token.is(PROLOGUE);
        match queries.last_mut() {
            Some(query) if !(opens && token.starts_line && has_form && !awaits_where) => {
                query.end = token.end();
            }
            _ => {
                queries.push(token.start..token.end());
                has_form = false;
            }
        }
        if token.depth == 0 {
            let template =
                token.text == "{" && previous.is_some_and(|it| it.is(&["INSERT", "DELETE"]));
            awaits_where =
                (awaits_where || template || token.is(&["WITH"])) && !token.is(&["WHERE"]);
            has_form = (has_form || form.is_some()) && token.text != ";";
        }
        previous = Some(token);
    }
    if let (Some(last), Some(query)) = (previous, queries.last())
        && (last.depth > 0 || last.is(&["{", "("]))
    {
        let line = smial_files::lines(&text[..text.ceil_char_boundary(query.start + 1)]).count();
        bail!("the query that starts on line {line} has a bracket that is never closed");
    }
    Ok(queries)
}

/// The parts of a query that say which solutions it has.
#[derive(Debug, PartialEq, Eq)]
pub struct Pattern<'a> {
    /// The prefixes and the base.
    pub prologue: &'a str,
    /// `FROM` clauses for the graphs that it reads.
    pub dataset: String,
    /// The `WHERE` clause's group, with its braces.
    pub group: &'a str,
}

impl<'a> Pattern<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        let outer: Vec<_> = tokens(text).filter(|token| token.depth == 0).collect();
        let form = outer.iter().position(|token| Form::started_by(*token).is_some())?;
        let (prologue, outer) = (&text[..outer[form].start], &outer[form..]);
        let start = match outer.iter().position(|token| token.is(&["WHERE"])) {
            Some(keyword) => keyword + 1,
            None => {
                let mut groups = (0..outer.len()).filter(|&index| outer[index].text == "{");
                groups.nth(outer[0].is(&["CONSTRUCT"]).into()).filter(|_| !outer[0].is(UPDATES))?
            }
        };
        let [opening, closing, ..] = outer.get(start..)? else { return None };
        let mut dataset = String::new();
        for (index, _) in
            outer[..start].iter().enumerate().filter(|(_, it)| it.is(&["FROM", "USING", "WITH"]))
        {
            let named = outer[index + 1].is(&["NAMED"]);
            let graph = &outer[index + 1 + usize::from(named)];
            dataset += &format!("FROM {} ", &text[outer[index + 1].start..graph.end()]);
        }
        Some(Self { prologue, dataset, group: &text[opening.start..closing.end()] })
    }
}

/// The `%%name%%` marks outside of strings, IRIs and comments: where each is, and its name.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    tokens(text).filter_map(|token| {
        let name = token.text.strip_prefix("%%")?.strip_suffix("%%")?;
        let valid = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (valid && !name.is_empty()).then_some((token.start..token.end(), name))
    })
}
