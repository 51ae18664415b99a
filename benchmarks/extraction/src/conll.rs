//! CoNLL: a token and its tag on each line, in any of the IO, IOB1, IOB2, BIOES and BILOU schemes.

use std::num::NonZeroUsize;

use smial_files::lines;
use smial_sdk::{Context, Result, ensure};

use crate::document::{Document, Draft, Entity};

const DOCUMENT_START: &str = "-DOCSTART-";

#[derive(Clone, Copy, Default)]
struct Tag<'a> {
    /// Absent outside an entity.
    kind: Option<&'a str>,
    begins: bool,
    ends: bool,
}

impl<'a> Tag<'a> {
    fn parse(tag: &'a str) -> Option<Self> {
        if tag.eq_ignore_ascii_case("O") {
            return Some(Self::default());
        }
        let (prefix, kind) = tag.split_once('-').filter(|(_, kind)| !kind.is_empty())?;
        let (begins, ends) = match &*prefix.to_ascii_uppercase() {
            "I" | "M" => (false, false),
            "B" => (true, false),
            "E" | "L" => (false, true),
            "S" | "U" => (true, true),
            _ => return None,
        };
        Some(Self { kind: Some(kind), begins, ends })
    }
}

/// Columns count from 1. By default the token is in the first, and the tag in the last.
pub fn read(
    text: &str,
    token_column: Option<NonZeroUsize>,
    tag_column: Option<NonZeroUsize>,
) -> Result<Vec<Document>> {
    let marks_documents = lines(text).any(starts_document);
    // Where tabs alone part the columns, a token may hold a space.
    let has_tabs = lines(text).map(str::trim).any(|it| it.contains('\t') && !it.contains(' '));
    let (mut documents, mut draft) = (Vec::new(), Draft::default());
    let (mut open, mut all_numbers) = (None, true);
    for (number, line) in (1..).zip(lines(text).chain([DOCUMENT_START])) {
        let fields: Vec<_> = match has_tabs && line.trim().contains('\t') {
            true => line.split('\t').map(str::trim_ascii).filter(|it| !it.is_empty()).collect(),
            false => line.split_ascii_whitespace().collect(),
        };
        if fields.is_empty() || starts_document(line) {
            open = None;
            if !(fields.is_empty() && marks_documents || draft.document.text.is_empty()) {
                documents.push(std::mem::take(&mut draft).document);
            }
            continue;
        }
        let token = fields.get(token_column.map_or(0, |column| column.get() - 1));
        let tag = fields[1..].last().filter(|_| tag_column.is_none());
        let tag = tag.or_else(|| fields.get(tag_column?.get() - 1)).and_then(|tag| Tag::parse(tag));
        // The end of a comment such as `# id = s-1` may look like a tag.
        if line.starts_with('#') && (tag.is_none() || line.contains(" = ")) {
            continue;
        }
        let (token, tag) = token.zip(tag).with_context(|| {
            format!(
                "line {number} is not a token and a tag such as O or B-PER: {:?}; if the columns \
                 differ, set token_column and tag_column",
                format!("{:.100}", line.trim())
            )
        })?;
        all_numbers &= token.bytes().all(|byte| byte.is_ascii_digit());
        add(&mut draft, token, tag, open);
        open = tag.kind.filter(|_| !tag.ends);
    }
    ensure!(
        documents.is_empty() || !all_numbers,
        "every token is a number; set token_column to the column of the words"
    );
    Ok(documents)
}

fn starts_document(line: &str) -> bool {
    line.split_ascii_whitespace().next().is_some_and(|it| it.eq_ignore_ascii_case(DOCUMENT_START))
}

/// `open` is the type of the entity that this token could continue.
fn add(draft: &mut Draft, token: &str, tag: Tag<'_>, open: Option<&str>) {
    draft.part();
    let (start, end) = draft.push(token);
    let Some(kind) = tag.kind else { return };
    let entities = &mut draft.document.entities;
    match entities.last_mut() {
        Some(entity) if !tag.begins && open.is_some_and(|open| open.eq_ignore_ascii_case(kind)) => {
            entity.end = end;
        }
        _ => entities.push(Entity { start, end, types: vec![kind.to_owned()], links: Vec::new() }),
    }
}
