//! Hand-tuned files, in RUBEN's layout: `CATEGORY/TEST/CASE` and a suffix.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use smial_files::read_text;
use smial_sdk::{Context, Result, ensure};

#[derive(Default)]
pub struct Tuned {
    pub facts: Option<PathBuf>,
    pub rules: Option<PathBuf>,
    pub queries: Vec<Query>,
}

#[derive(Deserialize)]
pub struct Query {
    pub name: String,
    pub query: String,
}

#[derive(Deserialize)]
struct Queries {
    queries: Vec<Query>,
}

impl Tuned {
    pub fn find(folder: &Path, case: &str, [facts, rules]: [&str; 2]) -> Result<Self> {
        let stays_within =
            Path::new(case).components().all(|it| matches!(it, Component::Normal(_)));
        ensure!(stays_within && !case.is_empty(), "`{case}` is not the name of a case");
        let file = |suffix| Some(folder.join(format!("{case}{suffix}"))).filter(|it| it.is_file());
        let mut tuned = Self { facts: file(facts), rules: file(rules), queries: Vec::new() };
        ensure!(
            tuned.facts.is_none() || tuned.rules.is_some(),
            "the hand-tuned {case}{facts} needs {case}{rules} beside it"
        );
        if let Some(path) = file("_queries.json") {
            let queries = serde_json::from_str::<Queries>(&read_text(&path)?);
            tuned.queries = queries.with_context(|| format!("{case}_queries.json"))?.queries;
        }
        Ok(tuned)
    }

    pub fn kinds(&self) -> Vec<String> {
        let present = [self.facts.is_some(), self.rules.is_some(), !self.queries.is_empty()];
        let kinds = ["facts", "rules", "queries"].into_iter().zip(present);
        kinds.filter(|(_, is_present)| *is_present).map(|(kind, _)| kind.to_owned()).collect()
    }
}
