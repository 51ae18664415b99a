//! Writes converted descriptions, and says how to run them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Context;
use serde_json::json;
use smial_import::Conversion;

use crate::builtins;
use crate::failure::{Failure, Result};
use crate::output::{Output, text};

/// Every description must be valid, and no file be replaced by another text.
pub fn check(folder: &Path, conversion: &Conversion) -> Result<()> {
    let catalog = builtins::catalog()?;
    let files = conversion.files.iter().map(|(name, text)| (folder.join(name), text));
    let files: BTreeMap<_, _> = files.collect();
    let in_the_way = |path: &Path| {
        Err(Failure::Usage(format!("{} exists; name another folder with -o", path.display())))
    };
    for (path, text) in &files {
        if path.extension().is_some_and(|it| it == "toml") {
            catalog.parse(&path.display().to_string(), text, path.parent())?;
        }
        if path.exists() && fs::read(path).ok().as_deref() != Some(text.as_bytes()) {
            return in_the_way(path);
        }
    }
    // A query that an earlier import left in a benchmark's folder would be run with the others.
    let inner = files.keys().filter_map(|path| path.parent()).filter(|parent| *parent != folder);
    let present = BTreeSet::from_iter(inner).into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut queries =
        present.map(|it| it.path()).filter(|it| it.extension() == Some("rq".as_ref()));
    queries.find(|path| !files.contains_key(path)).map_or(Ok(()), |path| in_the_way(&path))
}

pub fn write(folder: &Path, conversion: Conversion, output: Output) -> Result<()> {
    let Conversion { files, runs, left_out } = conversion;
    let files: Vec<_> = files.into_iter().map(|(name, text)| (folder.join(name), text)).collect();
    for (path, text) in &files {
        (path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let paths: Vec<_> = files.iter().map(|(path, _)| path.display().to_string()).collect();
    let rebased = |word: String| {
        word.strip_prefix("./").map(|path| folder.join(path).display().to_string()).unwrap_or(word)
    };
    let runs: Vec<Vec<_>> =
        runs.into_iter().map(|words| words.into_iter().map(rebased).collect()).collect();
    let list = |title: &str, items: &[String]| match items {
        [] => String::new(),
        items => format!("{title}\n  {}", items.join("\n  ")),
    };
    output.print(
        || json!({ "files": paths, "runs": runs, "left_out": left_out }),
        || {
            let commands: Vec<_> = runs.iter().map(|words| command_line(words)).collect();
            text::paragraphs(vec![
                list("Wrote", &paths),
                list("Not carried over", &left_out),
                list("Run", &commands),
            ])
        },
    )
}

fn command_line(words: &[String]) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-./:=,@%+#".contains(it);
    let quoted = words.iter().map(|word| match word.chars().all(is_plain) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    });
    format!("smial run {}", quoted.collect::<Vec<_>>().join(" "))
}
