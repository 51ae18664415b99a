//! From the parameters `test`, `preset` and `data` to a list of cases.

use std::path::Path;

use smial_datalog::joined;
use smial_sdk::{Context, Result, ensure};

use crate::case::Case;
use crate::data::{DEBIAN_FOLDER, Source, has_wordnet};
use crate::folder::{Files, Folder};
use crate::suite::{Preset, TESTS, Test};

const ALL: &str = "all";

#[derive(Default)]
pub struct Selection {
    pub cases: Vec<Case>,
    /// What was passed over, and why.
    pub warnings: Vec<String>,
}

pub fn select(tests: Option<&str>, preset: Preset, data: Option<&Path>) -> Result<Selection> {
    select_on(has_wordnet(DEBIAN_FOLDER.as_ref()), tests, preset, data)
}

/// On a node that `has_debians_wordnet`, or lacks it.
pub fn select_on(
    has_debians_wordnet: bool,
    tests: Option<&str>,
    preset: Preset,
    data: Option<&Path>,
) -> Result<Selection> {
    let words = tests.unwrap_or_default().split(',').map(str::trim).filter(|it| !it.is_empty());
    let mut wanted: Vec<_> = words.map(parse).collect();
    let only_test =
        wanted.first().map(|it| it.0).filter(|it| wanted.iter().all(|all| all.0 == *it));
    let mut folder =
        data.map(|data| Folder::read(data, only_test)).transpose()?.unwrap_or_default();
    let own_wordnet = folder.wordnet.as_ref().map(|_| "wordnet");
    folder.wordnet = folder.wordnet.or(has_debians_wordnet.then(|| DEBIAN_FOLDER.into()));
    let mut selection = Selection::default();
    if wanted.is_empty() {
        let own = folder.tests.keys().map(String::as_str);
        wanted.extend(own.chain(own_wordnet).map(|it| (it, None)));
        wanted.extend(data.is_none().then_some((ALL, None)));
    }
    if let Some(stray) = folder.strays.first().and_then(|it| it.file_name()) {
        let complaint = format!("{} is named for no test", stray.display());
        ensure!(!wanted.is_empty(), "{complaint}; say which it is for with `test`");
        selection.warnings.push(format!("In `data`, {complaint}, and was not read."));
    }
    for (test, case) in wanted {
        if (test, case) != (ALL, None) {
            selection.add(cases(test, case, preset, &folder)?);
            continue;
        }
        for test in names(&folder) {
            match cases(test, None, preset, &folder) {
                Ok(cases) => selection.add(cases),
                Err(lack) => selection.warnings.push(format!("A test was left out: {lack}.")),
            }
        }
    }
    Ok(selection)
}

impl Selection {
    fn add(&mut self, cases: Vec<Case>) {
        for case in cases {
            if self.cases.iter().all(|known| known.title() != case.title()) {
                self.cases.push(case);
            }
        }
    }
}

fn parse(word: &str) -> (&str, Option<&str>) {
    let (test, case) = word.split_once('/').map_or((word, None), |(test, case)| (test, Some(case)));
    (Test::named(test).map_or(test, |test| test.name), case)
}

fn names(folder: &Folder) -> impl Iterator<Item = &str> {
    let own = folder.tests.keys().filter(|name| Test::named(name).is_none());
    TESTS.iter().map(|test| test.name).chain(own.map(String::as_str))
}

fn cases(test: &str, case: Option<&str>, preset: Preset, folder: &Folder) -> Result<Vec<Case>> {
    let (built_in, nothing) = (Test::named(test), Files::default());
    let files = folder.tests.get(test).or(built_in.map(|_| &nothing)).with_context(|| {
        format!("there is no test `{test:.80}`; there are {}", joined(names(folder), ", "))
    })?;
    let names: Vec<&str> = match (case, built_in) {
        (Some(case), _) => vec![case],
        _ if !files.cases.is_empty() => files.cases.keys().map(String::as_str).collect(),
        (None, Some(test)) if files.shared.is_empty() => test.cases(preset).collect(),
        // Facts in its files of rules must not be mixed with generated ones unasked.
        (None, _) => vec![test],
    };
    let case = |name: &str| {
        let own = files.cases.get(name);
        let is_whole = name == test && files.cases.is_empty() && !files.shared.is_empty();
        let generator = built_in.filter(|_| own.is_none() && !is_whole);
        let source = generator.and_then(|test| (test.source)(name));
        if own.is_none() && source.is_none() && !is_whole {
            ensure!(
                test != "wine" || folder.tests.contains_key(test),
                "wine needs its rules and facts in `data`"
            );
            let generated = built_in
                .into_iter()
                .flat_map(|it| it.cases(Preset::Quick).chain(it.cases(Preset::Full)));
            let known =
                files.cases.keys().map(String::as_str).chain(generated.map(|it| -> &str { it }));
            smial_sdk::bail!(
                "{test} has no case `{name:.80}`; it has such as {}",
                joined(known, ", ")
            );
        }
        ensure!(
            !matches!(source, Some(Source::WordNet { .. })) || folder.wordnet.is_some(),
            "wordnet needs Debian's wordnet-base, or WordNet's files data.* in `data`"
        );
        let files = files.shared.iter().chain(own.into_iter().flatten()).cloned().collect();
        Ok(Case {
            test: test.to_owned(),
            name: name.to_owned(),
            files,
            source,
            wordnet: folder.wordnet.clone().unwrap_or_default(),
        })
    };
    names.into_iter().map(case).collect()
}
