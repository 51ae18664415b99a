//! Keeps it true that a test runs every sample in the manual.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::samples;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn read_all(folder: &str, extension: &str) -> Vec<(String, String)> {
    let mut files = files_in(&Path::new(ROOT).join(folder));
    files.retain(|path| path.extension().is_some_and(|it| it == extension));
    let name = |path: &Path| path.strip_prefix(ROOT).unwrap().display().to_string();
    files.iter().map(|path| (name(path), std::fs::read_to_string(path).unwrap())).collect()
}

/// What the tests' sources take: a page, and the number of a sample or `None` for all of them.
/// That is by `follow` or `follow_in`, by a name in the pattern of a `take`, or by `sample` in a
/// deployment test.
fn taken_in(sources: &str) -> BTreeSet<(&str, Option<usize>)> {
    let included = r#"[^;]*?include_str!\(\s*"[./]*(?<page>[^"]+)""#;
    let find = |pattern: &str| Vec::from_iter(Regex::new(pattern).unwrap().captures_iter(sources));
    let mut taken = BTreeSet::new();
    for found in find(&format!(r"\Wfollow(_in|::<\d+>)?\({included}")) {
        taken.insert((found.name("page").unwrap().as_str(), None));
    }
    for found in find(&format!(r"let \[(?<names>[^\]]*)\] =\s*take\({included}")) {
        let names = (1..).zip(found["names"].split(','));
        let named = names.filter(|(_, name)| name.trim().starts_with(char::is_alphabetic));
        let page = found.name("page").unwrap().as_str();
        taken.extend(named.map(|(number, _)| (page, Some(number))));
    }
    for found in find(r"\$\(sample (\S+) (\d+)") {
        let (_, [page, number]) = found.extract();
        taken.insert((page, Some(number.parse().unwrap())));
    }
    taken
}

#[test]
fn every_sample_is_taken_by_a_test() {
    let tests = [read_all("tests/system", "rs"), read_all("tests/deploy", "sh")].concat();
    let sources: String = tests.into_iter().map(|(_, text)| text).collect();
    let mut pages = read_all("docs", "md");
    assert!(!pages.is_empty());
    let readme = std::fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    pages.push(("README.md".into(), readme));
    let (taken, mut unrun) = (taken_in(&sources), Vec::new());
    for (page, text) in pages {
        assert!(!text.contains("~~~"), "{page}: fence samples with backticks");
        let numbers = 1..=samples(&text).count();
        let is_taken = |number| taken.contains(&(&*page, number));
        let left = numbers.filter(|&number| !is_taken(None) && !is_taken(Some(number)));
        unrun.extend(left.map(|number| format!("sample {number} of {page}")));
    }
    assert!(unrun.is_empty(), "no test runs {unrun:#?}");
}

#[test]
fn a_sample_that_is_passed_over_or_only_included_is_not_taken() {
    let sources = r#"let [first, _, _third] = take(include_str!("../a.md"));
        follow(other); let text = include_str!("../b.md"); $(sample a.md 4)
        follow::<2>(include_str!("../c.md"));"#;
    let expected = [("a.md", Some(1)), ("a.md", Some(4)), ("c.md", None)];
    assert_eq!(taken_in(sources), expected.into());
}
