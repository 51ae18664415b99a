//! `smial import`

mod folder;
mod results;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use smial_import::Conversion;

use crate::failure::{Failure, Result};
use crate::output::Output;

/// How much of a file decides its kind.
const HEAD_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Import {
    /// The files, whose content shows what they are
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where descriptions are written
    #[arg(short, long, value_name = "FOLDER", default_value = ".")]
    output: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// Smial's or HOBBIT's, as RDF.
    Results,
    /// RUBEN's configuration.
    Ruben,
    /// IGUANA's or KOBE's.
    Yaml,
}

impl Kind {
    /// `head` is the start of the file, without a byte-order mark.
    fn of(head: &str) -> Self {
        if results::is_rdf(head) {
            return Self::Results;
        }
        if head.trim_start().starts_with('{')
            && ["\"testCases\"", "\"classpath\""].iter().any(|key| head.contains(key))
        {
            return Self::Ruben;
        }
        Self::Yaml
    }
}

impl Import {
    pub async fn execute(self, output: Output) -> Result<()> {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for path in &self.files {
            kinds.entry(Kind::of(&head(path)?)).or_default().push(path.as_path());
        }
        // Nothing is stored or written until every file has proved sound.
        let of = |kind| kinds.get(&kind).map_or(&[][..], Vec::as_slice);
        let mut conversion = from_yaml(of(Kind::Yaml))?;
        add_ruben(&mut conversion, of(Kind::Ruben))?;
        folder::check(&self.output, &conversion)?;
        if let Some(files) = kinds.get(&Kind::Results) {
            results::import(files, output).await?;
        }
        if !conversion.files.is_empty() {
            folder::write(&self.output, conversion, output)?;
        }
        Ok(())
    }
}

fn add_ruben(conversion: &mut Conversion, paths: &[&Path]) -> Result<()> {
    let catalog = crate::builtins::catalog()?;
    for path in paths {
        let added = conversion.add_ruben(&catalog, path, &smial_catalog::File::read_text(path)?);
        added.map_err(|error| Failure::Usage(format!("{error:#}")))?;
    }
    Ok(())
}

fn from_yaml(paths: &[&Path]) -> Result<Conversion> {
    let read = |&path| Ok((path, smial_catalog::File::read_text(path)?));
    let files = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    Conversion::from_yaml(&files).map_err(|error| Failure::Usage(format!("{error:#}")))
}

fn head(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes))
        .map_err(|error| Failure::Usage(format!("cannot read {}: {error}", path.display())))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
