//! Turns what the user calls a benchmark or a system into what the coordinator is sent.

use std::path::{Path, PathBuf};

use smial_catalog::turtle::is_turtle;
use smial_catalog::{Benchmark, Catalog, File, Program, System, is_url};
use smial_grpc::source::Source as Origin;
use smial_grpc::{DescriptionFile, Source};

use crate::builtins;
use crate::failure::{Failure, Result};

pub fn benchmark(catalog: &Catalog, argument: &str) -> Result<(Benchmark, Source)> {
    if !is_path(argument) {
        return Ok((catalog.benchmark(argument)?, source(Origin::Name(argument.to_owned()))));
    }
    from_file(argument, "benchmark", File::benchmark)
}

pub fn system(catalog: &Catalog, argument: &str) -> Result<(System, Source)> {
    if !is_path(argument) {
        let system = catalog.system(argument)?;
        let origin = system.url.clone().map_or_else(|| Origin::Name(argument.into()), Origin::Url);
        return Ok((system, source(origin)));
    }
    from_file(argument, "system", File::system)
}

/// The systems that the benchmark's own file describes, as arguments for [`system`].
pub fn systems_beside(benchmark: &str) -> Result<Vec<String>> {
    let systems = |file: File, _: &str| Ok(file.systems);
    let found = is_path(benchmark).then(|| from_file(benchmark, "benchmark", systems));
    match found.transpose()? {
        Some((systems, Source { source: Some(Origin::File(file)) })) if !systems.is_empty() => {
            let path = Path::new(&file.directory).join(&file.file_name);
            Ok(systems.iter().map(|system| format!("{}#{}", path.display(), system.name)).collect())
        }
        _ => Err(Failure::Usage("name a SYSTEM, or a file that describes its systems too".into())),
    }
}

/// Reads a description file, and gives its text too.
pub fn read(path: &Path) -> Result<(File, DescriptionFile)> {
    read_with(&builtins::catalog()?, path)
}

/// As [`read`], for a caller that has the built-in entries already.
pub fn read_with(built_in: &Catalog, path: &Path) -> Result<(File, DescriptionFile)> {
    let text = File::read_text(path)?;
    let absolute = absolute(path)?;
    let directory = Path::new(&absolute).parent().unwrap_or(Path::new("/"));
    let file = built_in.parse(&path.display().to_string(), &text, Some(directory))?;
    let benchmarks = file.benchmarks.iter().map(|benchmark| &benchmark.description);
    for description in benchmarks.chain(file.systems.iter().map(|system| &system.description)) {
        for launch in description.roles.values() {
            if let Program::Builtin(name) = &launch.program {
                builtins::check(name)
                    .map_err(|error| Failure::Usage(format!("{}: {error}", path.display())))?;
            }
        }
    }
    let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let directory = directory.display().to_string();
    Ok((file, DescriptionFile { file_name, directory, text, entry: String::new() }))
}

pub fn absolute(path: &Path) -> Result<String> {
    let refuse = |why: &str| Failure::Usage(format!("cannot use {}: {why}", path.display()));
    let absolute = std::path::absolute(path).map_err(|error| refuse(&error.to_string()))?;
    absolute.into_os_string().into_string().map_err(|_| refuse("its full path is not UTF-8"))
}

/// Decided by spelling alone, so that a stray file cannot stand in for a catalog entry.
pub fn is_path(argument: &str) -> bool {
    let path = argument.split('#').next().unwrap_or_default();
    !is_url(argument)
        && (path.contains('/')
            || path.to_lowercase().ends_with(".toml")
            || is_turtle(path)
            || path == ".")
}

/// Reads `FILE`, `FILE#NAME` or `FOLDER/`, which stands for `FOLDER/{what}.toml` or else
/// `FOLDER/{what}.ttl`.
fn from_file<T>(
    argument: &str,
    what: &str,
    choose: fn(File, &str) -> std::result::Result<T, smial_catalog::InputError>,
) -> Result<(T, Source)> {
    let exists = |path| Path::new(path).exists();
    let (path, name) = match argument.rsplit_once('#') {
        Some(parts) if !exists(argument) => parts,
        _ => (argument, ""),
    };
    if path.contains('@') && !exists(path) {
        // It may be a URL with a password and no scheme, which must not be repeated.
        return Err(Failure::Usage(format!("the {what} is neither a file nor a whole URL")));
    }
    let mut path = PathBuf::from(path);
    if path.is_dir() {
        let [toml, turtle] = ["toml", "ttl"].map(|ending| path.join(format!("{what}.{ending}")));
        path = if !toml.exists() && turtle.exists() { turtle } else { toml };
    }
    let (file, sent) = read(&path)?;
    let chosen = choose(file, name)
        .map_err(|error| Failure::Usage(format!("{}: {error}", path.display())))?;
    Ok((chosen, source(Origin::File(DescriptionFile { entry: name.to_owned(), ..sent }))))
}

fn source(origin: Origin) -> Source {
    Source { source: Some(origin) }
}
