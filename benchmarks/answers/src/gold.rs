//! A gold standard, whatever its format.

use std::collections::{BTreeSet, HashSet};

use smial_files::{Cells, extension, read_rows, read_text};
use smial_gold::{Counts, Ids};
use smial_sdk::{Context, Result, bail, ensure};

use crate::scorer::{Kind, Scorer};
use crate::{Parameters, links, qald};

/// The one task of link discovery, and its ID.
const LINKS: &str = "links";

pub struct Gold {
    pub scorer: Scorer,
    pub items: Vec<Item>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Item {
    /// Empty until all items are read, if the file gives none.
    pub id: String,
    pub label: String,
    pub question: String,
    /// In the form that a response takes.
    pub answer: String,
    pub members: BTreeSet<String>,
    /// Members that are neither right nor wrong.
    pub neutral: BTreeSet<String>,
}

impl Gold {
    pub fn read(parameters: &Parameters) -> Result<Self> {
        let path = &parameters.gold;
        let in_file = || path.display().to_string();
        let mut warnings = Vec::new();
        let (kind, items) = match &*extension(path) {
            "csv" | "tsv" | "jsonl" | "ndjson" => {
                (Kind::Exact, read_rows(path, |cells| row(&cells, parameters))?)
            }
            "json" => {
                let items = qald::items(&read_text(path)?, &parameters.language, &mut warnings);
                (Kind::Qald, items.with_context(in_file)?)
            }
            "rdf" | "xml" | "owl" | "nt" | "ttl" => {
                let (id, question, answer) = (LINKS.into(), LINKS.into(), read_text(path)?);
                (Kind::Links, vec![Item { id, question, answer, ..Item::default() }])
            }
            _ => bail!("{} is none of .csv, .tsv, .jsonl, .json, .rdf, .xml, .nt, .ttl", in_file()),
        };
        let scorer = Scorer {
            kind: parameters.scorer.unwrap_or(kind),
            separator: parameters.separator.clone(),
            ignore_case: parameters.ignore_case,
        };
        Self { scorer, items, warnings }.complete().with_context(in_file)
    }

    pub fn judge(&self, item: usize, response: &str) -> Result<Counts> {
        let (item, mut given) = (&self.items[item], self.scorer.members(response)?);
        given.retain(|member| !item.neutral.contains(member));
        Ok(Counts::of(&given, &item.members))
    }

    fn complete(mut self) -> Result<Self> {
        let (mut made_ids, mut seen) = (Ids::default(), HashSet::new());
        for item in &mut self.items {
            if item.id.is_empty() {
                item.id = made_ids.of(&item.question);
            }
            ensure!(seen.insert(item.id.clone()), "the ID `{:.100}` is used twice", item.id);
            let members = self.scorer.members(&item.answer);
            item.members = members.with_context(|| format!("the answer to `{:.100}`", item.id))?;
            if self.scorer.kind == Kind::Links {
                item.neutral
                    .extend(item.members.iter().filter_map(|it| links::undecided(it)).flatten());
                item.members.retain(|member| !item.neutral.contains(member));
            }
        }
        let has_members = self.items.iter().any(|item| !item.members.is_empty());
        match self.scorer.kind {
            Kind::Links => ensure!(has_members, "it has no Alignment cell and no owl:sameAs link"),
            _ => ensure!(has_members, "it has no answers"),
        }
        Ok(self)
    }
}

fn row(cells: &Cells<'_>, parameters: &Parameters) -> Result<Item> {
    let Parameters { question_column, answer_column, .. } = parameters;
    // The system sees a task's ID, so the answer must never become one.
    let optional = |column: &str| -> Result<String> {
        let cell = cells.get(column)?.filter(|_| !column.eq_ignore_ascii_case(answer_column));
        Ok(cell.map(|cell| cell.text.trim().to_owned()).unwrap_or_default())
    };
    Ok(Item {
        id: optional("id")?,
        label: optional("label")?,
        question: cells.require(question_column)?.text,
        answer: cells.require(answer_column)?.text,
        ..Item::default()
    })
}
