//! One test on one set of facts.

use std::path::PathBuf;

use indexmap::IndexMap;
use smial_datalog::{Facts, Program};
use smial_files::read_text_within;
use smial_sdk::{Context, Result, ensure};

use crate::data::Source;
use crate::suite::Test;

const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_LABEL_BYTES: usize = 256;

pub struct Case {
    pub test: String,
    pub name: String,
    pub files: Vec<PathBuf>,
    pub source: Option<Source>,
    pub wordnet: PathBuf,
}

pub struct Problem {
    pub program: Program,
    pub facts: Facts,
}

impl Case {
    /// `TEST/CASE`, or one word if they are the same.
    pub fn title(&self) -> String {
        if self.test == self.name {
            self.name.clone()
        } else {
            format!("{}/{}", self.test, self.name)
        }
    }

    /// What a query or a step is called in the result.
    pub fn label(&self, step: &str) -> String {
        let mut label = format!("{} {step}", self.title());
        label.truncate(label.floor_char_boundary(MAX_LABEL_BYTES));
        label
    }

    /// Where hand-tuned files for it lie, less their suffixes.
    pub fn path(&self) -> String {
        match Test::named(&self.test) {
            Some(test) => format!("{}/{}", test.folder, self.name),
            None => format!("own/{}/{}", self.test, self.name),
        }
    }

    pub fn origin(&self) -> &'static str {
        match &self.source {
            None => "given",
            Some(Source::WordNet { .. }) => "wordnet",
            Some(source) if source.is_stand_in() => "stand-in",
            Some(_) => "generated",
        }
    }

    /// Its rules, and the facts that come from files.
    pub fn read(&self) -> Result<Problem> {
        let (mut program, mut facts) = (Program::default(), Facts::default());
        if let Some(test) = Test::named(&self.test) {
            program.read(test.name, test.program, &mut facts)?;
        }
        if let Some(Source::WordNet { query, .. }) = &self.source {
            program.queries.retain(|it| it.predicate == *query);
        }
        for file in &self.files {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            program.read(&name, &read_text_within(file, MAX_FILE_BYTES)?, &mut facts)?;
        }
        program.prune();
        let problem = Problem { program, facts };
        self.check(&problem).with_context(|| self.title())?;
        Ok(problem)
    }

    fn check(&self, Problem { program, facts }: &Problem) -> Result<()> {
        ensure!(!program.queries.is_empty(), "it has no query, such as `?- p(X,Y).`");
        program.components()?;
        for query in &program.queries {
            let name = query.to_string();
            ensure!(
                self.label(&name).ends_with(&name),
                "with its name, `{name:.80}` is over 256 bytes"
            );
            let is_defined =
                program.rules.iter().any(|rule| rule.head.predicate == query.predicate);
            let is_known = is_defined || facts.count(&query.predicate) > 0;
            ensure!(is_known, "no rule or fact is about the query `{query}`");
        }
        let read = program.predicates().into_keys().map(|name| facts.count(name)).sum::<usize>();
        ensure!(self.source.is_some() || read > 0, "it has no fact that its queries depend on");
        Ok(())
    }

    pub fn build(&self, seed: u64) -> Result<Problem> {
        let mut problem = self.read()?;
        if let Some(source) = &self.source {
            source.fill(&mut problem.facts, seed, &self.wordnet)?;
        }
        Ok(problem)
    }
}

impl Problem {
    /// The predicates that have facts or no rules, with their numbers of arguments.
    pub fn given(&self) -> IndexMap<String, usize> {
        let derived = self.program.definitions();
        let mut given = self.program.predicates();
        given.retain(|name, _| self.facts.count(name) > 0 || !derived.contains_key(name));
        given.into_iter().map(|(name, arity)| (name.to_owned(), arity)).collect()
    }
}
