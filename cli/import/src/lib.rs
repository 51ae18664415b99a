//! Turns other tools' configurations into descriptions.

mod iguana;
mod kobe;
mod ruben;
mod yaml;

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::yaml::Document;

/// Leaves room for the numbers of a task and its part.
const MAX_STEM_CHARS: usize = 48;
/// Each of KOBE's experiments repeats its benchmark, so a small file can stand for much.
const MAX_DESCRIBED_BYTES: usize = 64 << 20;

/// What some configurations amount to in Smial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversion {
    /// Each file's path in the output folder, and its text.
    pub files: Vec<(String, String)>,
    /// The arguments after `smial run` of each experiment. One that starts with `./` is a path in
    /// the output folder.
    pub runs: Vec<Vec<String>>,
    /// A sentence on each thing that could not be carried over.
    pub left_out: Vec<String>,
}

/// The keys that tell the formats apart.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Signs {
    api_version: Option<String>,
    tasks: Option<Vec<TaskSigns>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskSigns {
    class_name: Option<Spanned<String>>,
}

impl Conversion {
    /// Converts IGUANA's suites and KOBE's resources, given as paths and texts.
    pub fn from_yaml(files: &[(&Path, String)]) -> Result<Self> {
        let (mut conversion, mut resources) = (Self::default(), kobe::Resources::default());
        for (path, text) in files {
            let documents = Document::all(path, text);
            ensure!(!documents.is_empty(), "{} is empty", path.display());
            for document in documents {
                match document.parse()? {
                    Signs { api_version: Some(api), .. } if api.starts_with("kobe.") => {
                        resources.add(document)?;
                    }
                    Signs { tasks: Some(tasks), .. } => {
                        if let Some(old) = tasks.iter().find_map(|it| it.class_name.as_ref()) {
                            let cause = "`className` is of IGUANA 3, and only suites of IGUANA 4 \
                                         can be imported";
                            return Err(document.fault(old, cause));
                        }
                        iguana::convert(document, &conversion.free_name(path), &mut conversion)?;
                    }
                    _ => {
                        let cause = "it has neither IGUANA's `tasks` nor KOBE's `apiVersion`";
                        return Err(document.fault_in_line(1, cause));
                    }
                }
            }
        }
        resources.convert(&mut conversion)?;
        Ok(conversion)
    }

    /// A name for a description, after the file that it comes from.
    fn free_name(&self, origin: &Path) -> String {
        let stem = name_from(&origin.file_stem().unwrap_or_default().to_string_lossy());
        let mut names = [stem.clone()].into_iter().chain((2..).map(|it| format!("{stem}_{it}")));
        names.find(|name| !self.describes(name)).unwrap_or_default()
    }

    fn describes(&self, name: &str) -> bool {
        self.files.iter().any(|(path, _)| path.strip_suffix(".toml") == Some(name))
    }

    /// Adds `NAME.toml`, without the keys that are null.
    fn describe(&mut self, name: &str, mut description: Value) -> Result<()> {
        ensure!(!self.describes(name), "two descriptions would be called {name}.toml");
        drop_nulls(&mut description);
        self.files.push((format!("{name}.toml"), toml::to_string(&description)?));
        ensure!(
            self.files.iter().map(|(_, text)| text.len()).sum::<usize>() <= MAX_DESCRIBED_BYTES,
            "the files to be written take over {} MiB; import fewer at once",
            MAX_DESCRIBED_BYTES >> 20
        );
        Ok(())
    }

    fn leave_out(&mut self, origin: &Path, sentence: &str) {
        let note = format!("{}: {sentence}", origin.display());
        if !self.left_out.contains(&note) {
            self.left_out.push(note);
        }
    }
}

/// What is left of a text as a description's name.
fn name_from(text: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let name = format!("{:.MAX_STEM_CHARS$}", words.collect::<Vec<_>>().join("-"));
    if name.is_empty() { "suite".to_owned() } else { name }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn convert(text: &str) -> Result<Conversion> {
        Conversion::from_yaml(&[(Path::new("file.yml"), text.to_owned())])
    }

    pub fn refusal(text: &str) -> String {
        convert(text).unwrap_err().to_string()
    }

    pub fn description(conversion: &Conversion, name: &str) -> Value {
        toml::from_str(&conversion.files.iter().find(|(path, _)| path == name).unwrap().1).unwrap()
    }

    #[test]
    fn what_is_neither_tools_is_refused() {
        assert_eq!(refusal("# nothing\n---\n"), "file.yml is empty");
        assert!(refusal("apiVersion: v1\nkind: Pod").contains("neither"));
        assert!(refusal("a: 1\nb: c: d").starts_with("file.yml:2: "));
    }

    #[test]
    fn rubens_configuration_is_converted_or_refused_when_fuzzed_or_deep() {
        let sound = r#"{"name": "é", "engines": [{"name": "a", "classpath": "b.C", "settings": {"c": 1}}],
            "testCases": [{"category": "large_joins", "test_name": "join1", "test_case_identifier": "d200_relsize400_cyc"}]}"#;
        let catalog = smial_catalog::Catalog::default();
        let convert =
            |text: &str| Conversion::default().add_ruben(&catalog, "a.json".as_ref(), text);
        smial_ordeals::fuzz_text(300, sound, convert);
        assert!(
            convert(&sound.replace(": 1", &format!(": {}", smial_ordeals::nested("[", "", "]"))))
                .is_err()
        );
    }
}
