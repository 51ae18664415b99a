//! `smial check`

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use smial_catalog::{Benchmark, Catalog, Description, File, Kind, Parameter, System};

use crate::failure::{Failure, Result};
use crate::output::{Output, Table, text};
use crate::{builtins, source};

#[derive(clap::Args)]
pub struct Check {
    /// Description files, or names of built-in benchmarks and systems
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Check {
    pub fn execute(self, output: Output) -> Result<()> {
        let (catalog, mut refused) = (builtins::catalog()?, Vec::new());
        for path in &self.files {
            match read(&catalog, path) {
                Ok(file) => output.print(|| to_json(path, &file), || to_text(path, &file))?,
                Err(failure) => refused.push(failure),
            }
        }
        let last = refused.pop();
        refused.iter().for_each(Failure::print);
        last.map_or(Ok(()), Err)
    }
}

fn read(catalog: &Catalog, path: &Path) -> Result<File> {
    let is_named = |description: &Description| path.as_os_str() == &*description.name;
    let builtin = File {
        benchmarks: catalog.benchmarks().filter(|it| is_named(it)).cloned().collect(),
        systems: catalog.systems().filter(|it| is_named(it)).cloned().collect(),
        warnings: Vec::new(),
    };
    if builtin == File::default() { Ok(source::read_with(catalog, path)?.0) } else { Ok(builtin) }
}

fn to_json(path: &Path, file: &File) -> Value {
    let mut shown = json!({
        "file": path.to_string_lossy(),
        "benchmarks": file.benchmarks,
        "systems": file.systems,
        "warnings": file.warnings,
    });
    // Each of HOBBIT's entries holds the text of its whole file.
    for list in ["benchmarks", "systems"] {
        let entries = shown[list].as_array_mut().into_iter().flatten();
        for hobbit in entries.filter_map(|entry| entry.get_mut("hobbit")?.as_object_mut()) {
            hobbit.remove("turtle");
        }
    }
    shown
}

fn to_text(path: &Path, file: &File) -> String {
    let mut paragraphs = vec![format!("{} is valid", path.display())];
    paragraphs.extend(file.benchmarks.iter().flat_map(benchmark));
    paragraphs.extend(file.systems.iter().flat_map(system));
    paragraphs.extend(file.warnings.iter().map(|warning| format!("Warning: {warning}")));
    text::paragraphs(paragraphs)
}

fn benchmark(benchmark: &Benchmark) -> [String; 3] {
    let mut kpis = Table::new(["KPI", "unit", "better", "summary"]);
    for (name, kpi) in &benchmark.kpis {
        let better = text::or_absent(kpi.better.map(|it| format!("{it:?}").to_lowercase()));
        kpis.add([name.clone(), kpi.unit.clone(), better, kpi.summary.clone()]);
    }
    let url = benchmark.endpoint.then_some("an endpoint's URL");
    [heading("Benchmark", benchmark, url), parameters(benchmark), kpis.to_string()]
}

fn system(system: &System) -> [String; 2] {
    [heading("System", system, None), parameters(system)]
}

fn heading(what: &str, description: &Description, also_fits: Option<&str>) -> String {
    let Description { name, summary, apis, .. } = description;
    let fits: Vec<_> = apis.iter().map(String::as_str).chain(also_fits).collect();
    format!("{what} {name} (fits: {})\n{summary}", fits.join(", "))
}

fn parameters(description: &Description) -> String {
    let mut table = Table::new(["parameter", "type", "default", "summary"]);
    for (name, parameter) in description.parameters.iter() {
        let kind = match parameter.choices.as_slice() {
            [] => parameter.kind.name().to_owned(),
            choices => choices.join("|"),
        };
        table.add([name.clone(), kind, default(parameter), parameter.summary.clone()]);
    }
    table.to_string()
}

fn default(parameter: &Parameter) -> String {
    match &parameter.default {
        Some(seconds) if parameter.kind == Kind::Duration => format!("{seconds}s"),
        Some(value) => text::plain(value),
        None if parameter.optional || parameter.feature => text::ABSENT.to_owned(),
        None => "(required)".to_owned(),
    }
}
