//! Scores spotting, typing and linking, from the sealed records and the documents alone.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use smial_gold::{Counts, Mark, Marks, Score};
use smial_sdk::{Benchmark, Context, Findings, Result};

use crate::document::{Document, Entity, Span};

/// An entity as a system gives it.
#[derive(Deserialize)]
pub struct Found {
    start: usize,
    end: usize,
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Stands for the type, if that is absent.
    label: Option<String>,
    link: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Aspect {
    Spotting,
    Typing,
    Linking,
}

impl Aspect {
    pub const ALL: [Self; 3] = [Self::Spotting, Self::Typing, Self::Linking];

    fn name(self) -> &'static str {
        ["spotting", "typing", "linking"][self as usize]
    }

    /// What is claimed of a span, in one spelling.
    fn claims(self, types: &[String], links: &[String]) -> Vec<String> {
        let local_name = |iri: &String| iri.rsplit(['/', '#', ':']).next().map(str::to_lowercase);
        let decoded = |iri: &String| percent_decode_str(iri).decode_utf8_lossy().into_owned();
        // This is how data sets in NIF say that the knowledge base lacks the entity.
        let is_link = |iri: &&String| !iri.is_empty() && !iri.contains("/notInWiki/");
        match self {
            Self::Spotting => vec![String::new()],
            Self::Typing => {
                types.iter().filter_map(local_name).filter(|it| !it.is_empty()).collect()
            }
            Self::Linking => links.iter().filter(is_link).map(decoded).collect(),
        }
    }

    /// For each span, the claims of which one must be made.
    fn expected(self, entities: &[Entity]) -> BTreeMap<Span, BTreeSet<String>> {
        let mut expected = BTreeMap::<_, BTreeSet<_>>::new();
        for Entity { start, end, types, links } in entities {
            for claim in self.claims(types, links) {
                expected.entry((*start, *end)).or_default().insert(claim);
            }
        }
        expected
    }

    pub fn count(self, found: &[Found], entities: &[Entity]) -> Counts {
        let expected = self.expected(entities);
        let (mut right, mut wrong) = (BTreeSet::new(), BTreeSet::new());
        for Found { start, end, kind, label, link } in found {
            let (span, kind) = ((*start, *end), if kind.is_some() { kind } else { label });
            for claim in self.claims(kind.as_slice(), link.as_slice()) {
                match expected.get(&span).is_some_and(|claims| claims.contains(&claim)) {
                    true => right.insert(span),
                    false => wrong.insert((span, claim)),
                };
            }
        }
        Counts { right: right.len(), given: right.len() + wrong.len(), expected: expected.len() }
    }

    fn score<'a>(
        self,
        marks: impl IntoIterator<Item = &'a Mark<[Counts; 3]>>,
        documents: &[Document],
    ) -> Score {
        let mut score = Score::default();
        for mark in marks {
            let expected = self.expected(&documents[mark.item].entities).len();
            score.add(mark.verdict.map(|counts| counts[self as usize]), expected);
        }
        score
    }
}

pub fn score(benchmark: &Benchmark, documents: &[Document], ids: &[String]) -> Result<Findings> {
    let judge = |item: usize, response: &str| {
        let found: Vec<Found> =
            serde_json::from_str(response).context("it is no JSON list of entities")?;
        Ok(Aspect::ALL.map(|aspect| aspect.count(&found, &documents[item].entities)))
    };
    let Marks { marks, mut findings } = Marks::read(benchmark, ids.iter().map(|id| &**id), judge)?;
    let mut by_time: Vec<_> = marks.iter().collect();
    by_time.sort_by_key(|mark| mark.planned_ns);
    let phases = by_time.chunk_by(|a, b| a.label == b.label);
    for aspect in Aspect::ALL {
        if documents.iter().all(|document| aspect.expected(&document.entities).is_empty()) {
            continue;
        }
        let f1 = |phase: &[_]| aspect.score(phase.iter().copied(), documents).micro().f1;
        let prefix = format!("{}_", aspect.name());
        findings = aspect.score(&marks, documents).report(&prefix, findings).series(
            &format!("{prefix}micro_f1_by_phase"),
            (1..).map(f64::from).zip(phases.clone().map(f1)),
        );
    }
    let is_empty = |counts: [Counts; 3]| counts[Aspect::Spotting as usize].given == 0;
    let empty = marks.iter().filter(|mark| mark.verdict.is_some_and(is_empty)).count();
    let scored = || marks.iter().map(|mark| &documents[mark.item]);
    Ok(findings
        .kpi("responses_empty", empty as f64)
        .feature("entities", scored().map(|it| it.entities.len()).sum::<usize>())
        .feature("characters", scored().map(|it| it.text.chars().count()).sum::<usize>()))
}
