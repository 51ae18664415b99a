//! What the parameter `data` holds, by test.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use smial_files::extension;
use smial_sdk::{Context, Result, ensure};

use crate::data::has_wordnet;
use crate::suite::{TESTS, Test};

const RULES_EXTENSION: &str = "dl";
const FACTS_EXTENSIONS: [&str; 3] = ["facts", "p", "pl"];

#[derive(Default)]
pub struct Folder {
    pub tests: BTreeMap<String, Files>,
    pub wordnet: Option<PathBuf>,
    /// Files of facts that are named for no test.
    pub strays: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Files {
    /// Read in each case.
    pub shared: Vec<PathBuf>,
    pub cases: BTreeMap<String, Vec<PathBuf>>,
}

impl Folder {
    /// A single file, or a folder with nothing that is named for it, belongs to `only_test`.
    pub fn read(data: &Path, only_test: Option<&str>) -> Result<Self> {
        let wordnet =
            [data.join("wordnet"), data.to_owned()].into_iter().find(|it| has_wordnet(it));
        let mut folder = Self { wordnet, ..Self::default() };
        let mut entries = if data.is_dir() { entries(data)? } else { vec![data.to_owned()] };
        entries.retain(|entry| entry.is_dir() || is_datalog(entry));
        // A test of one's own is known by its rules, and files of facts may then be named for it.
        entries.sort_by_key(|entry| (extension(entry) != RULES_EXTENSION, stem(entry).len()));
        for entry in &entries {
            let name = stem(entry);
            if entry.is_dir() {
                let name = Test::named(&name).map_or(&*name, |test| test.name);
                self::entries(entry)?.into_iter().try_for_each(|it| folder.add(name, it))?;
            } else if let Some(test) = folder.test_of(&name) {
                folder.add(&test, entry.clone())?;
            } else if extension(entry) == RULES_EXTENSION {
                folder.add(&name, entry.clone())?;
            } else {
                folder.strays.push(entry.clone());
            }
        }
        let is_unclaimed = |test: &&str| {
            !folder.tests.contains_key(*test) && (*test != "wordnet" || folder.wordnet.is_none())
        };
        if let Some(test) = only_test.filter(|it| Test::named(it).is_some()).filter(is_unclaimed) {
            let files = if data.is_dir() { std::mem::take(&mut folder.strays) } else { entries };
            files.into_iter().try_for_each(|file| folder.add(test, file))?;
            ensure!(
                folder.tests.contains_key(test),
                "`data` has nothing for the test {test}: no folder `{test}`, and no file such as `{test}.facts`"
            );
        }
        ensure!(
            folder.tests.len() + folder.strays.len() > 0 || folder.wordnet.is_some(),
            "`data` has no file that ends in .dl, .facts, .P or .pl"
        );
        Ok(folder)
    }

    /// The test with the longest name that the file's name starts with, as a word.
    fn test_of(&self, stem: &str) -> Option<String> {
        let built_in = TESTS.iter().flat_map(|it| [(it.name, it.name), (it.short_name, it.name)]);
        let names = built_in.chain(self.tests.keys().map(|name| (&**name, &**name)));
        let starts = |(prefix, _): &(&str, &str)| {
            let (stem, prefix) = (stem.to_lowercase(), prefix.to_lowercase());
            stem.strip_prefix(&prefix).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        names.filter(starts).max_by_key(|(prefix, _)| prefix.len()).map(|(_, test)| test.to_owned())
    }

    fn add(&mut self, test: &str, entry: PathBuf) -> Result<()> {
        let mut paths = if entry.is_dir() { entries(&entry)? } else { vec![entry.clone()] };
        paths.retain(|path| path.is_file() && is_datalog(path));
        if !paths.is_empty() {
            let files = self.tests.entry(test.to_owned()).or_default();
            match entry.is_file() && extension(&entry) == RULES_EXTENSION {
                true => files.shared.extend(paths),
                false => files.cases.entry(stem(&entry)).or_default().extend(paths),
            }
        }
        Ok(())
    }
}

fn is_datalog(file: &Path) -> bool {
    let extension = extension(file);
    extension == RULES_EXTENSION || FACTS_EXTENSIONS.contains(&&*extension)
}

fn stem(entry: &Path) -> String {
    let stem = if entry.is_dir() { entry.file_name() } else { entry.file_stem() };
    stem.unwrap_or_default().to_string_lossy().into_owned()
}

/// In order, without hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut entries = listing.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    entries.retain(|entry| !stem(entry).starts_with('.'));
    entries.sort();
    Ok(entries)
}
