//! Reads descriptions from TOML.

mod launch;
mod parameters;
mod sections;
mod table;

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use toml::de::DeValue;
use toml::{Spanned, de::DeTable};

use crate::{Catalog, Description, File, ReadError};
use table::{Entry, Fault};

/// Far above any real description, and small enough to send and store with each experiment.
const MAX_FILE_BYTES: u64 = 1 << 20;

impl File {
    /// The text of a description file.
    pub fn read_text(path: &Path) -> Result<String, ReadError> {
        let unreadable =
            |reason| ReadError::Unreadable { path: path.display().to_string(), reason };
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| unreadable(error.to_string()))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(unreadable("a description may have at most 1 MiB".to_owned()));
        }
        String::from_utf8(bytes).map_err(|_| {
            unreadable("a description must be saved as UTF-8, and this is not".to_owned())
        })
    }

    /// Reads TOML text that extends nothing, as [`Catalog::read_toml`] does.
    pub fn from_toml(
        origin: &str,
        text: &str,
        directory: Option<&Path>,
    ) -> Result<Self, ReadError> {
        Catalog::default().read_toml(origin, text, directory)
    }
}

impl Catalog {
    /// Reads TOML text, which may extend this catalog's entries. `origin` names it in messages;
    /// relative paths start from `directory`.
    pub fn read_toml(
        &self,
        origin: &str,
        text: &str,
        directory: Option<&Path>,
    ) -> Result<File, ReadError> {
        // A string of several lines must not depend on the editor that saved it.
        let text = &text.replace("\r\n", "\n");
        parse(self, text, directory)
            .map_err(|Fault { message, span }| ReadError::at(origin, text, message, span))
    }
}

fn parse(catalog: &Catalog, text: &str, directory: Option<&Path>) -> table::Result<File> {
    let document = DeTable::parse(text).map_err(|error| Fault {
        message: format!("not valid TOML: {}", error.message()),
        span: error.span().unwrap_or_default(),
    })?;
    let document = Spanned::new(0..0, DeValue::Table(document.into_inner()));
    let root = Entry { key: "", value: &document }.table(&["benchmark", "system"])?;
    let benchmarks =
        each(root.get("benchmark"), |entry| sections::benchmark(catalog, entry, directory))?;
    let systems = each(root.get("system"), |entry| sections::system(catalog, entry, directory))?;
    if benchmarks.is_empty() && systems.is_empty() {
        let message = "the file has neither a [benchmark] nor a [system]".to_owned();
        return Err(Fault { message, span: 0..0 });
    }
    let unfit_benchmarks = benchmarks
        .iter()
        .filter(|benchmark| benchmark.apis.is_empty() && !benchmark.endpoint)
        .map(|it| format!("benchmark `{}` has no `apis`, so no system fits it", it.name));
    let unfit_systems = systems
        .iter()
        .filter(|system| system.apis.is_empty())
        .map(|it| format!("system `{}` has no `apis`, so it fits no benchmark", it.name));
    let warnings = unfit_benchmarks.chain(unfit_systems).collect();
    Ok(File { benchmarks, systems, warnings })
}

/// Reads `[section]` or every `[[section]]`.
fn each<'a, T: std::ops::Deref<Target = Description>>(
    sections: Option<Entry<'a>>,
    read: impl Fn(Entry<'a>) -> table::Result<T>,
) -> table::Result<Vec<T>> {
    let mut names = HashSet::new();
    let read_unique = |entry: Entry<'a>| {
        let described = read(entry)?;
        match names.insert(described.name.clone()) {
            true => Ok(described),
            false => Err(entry.fault(format!("repeats the name `{}`", described.name))),
        }
    };
    sections.map(Entry::one_or_many).unwrap_or_default().into_iter().map(read_unique).collect()
}
