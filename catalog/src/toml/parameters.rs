//! One `[….parameters.NAME]` table.

use std::path::Path;

use serde_json::Value;

use super::table::{Entry, Result};
use crate::setup::{KEEP, KEEP_ALL, KEEP_DIGESTS};
use crate::{Download, Kind, Parameter, is_url};

const KEYS: &[&str] = &["type", "iri", "summary", "default", "optional", "min", "max", "choices"];
const PATH_KEYS: &[&str] = &["url", "sha256", "mount", "secret"];
const BENCHMARK_KEYS: &[&str] = &["forwarded", "feature", "borrows"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Benchmark,
    System,
}

/// It keeps what it does not set of an `inherited` one of its type.
pub(super) fn read(
    entry: Entry,
    inherited: Option<&Parameter>,
    side: Side,
    directory: Option<&Path>,
) -> Result<Parameter> {
    let of_side = if side == Side::Benchmark { BENCHMARK_KEYS } else { &[] };
    let table = entry.table(&[KEYS, PATH_KEYS, of_side].concat())?;
    let kind = match inherited.filter(|_| table.get("type").is_none()) {
        Some(inherited) => inherited.kind,
        None => table.require("type")?.choice(&Kind::ALL.map(|kind| (kind.name(), kind)))?,
    };
    let fits = |key: &str| kind == Kind::Path || (kind, key) == (Kind::Text, "secret");
    if let Some(key) = PATH_KEYS.iter().filter(|key| !fits(key)).find_map(|key| table.get(key)) {
        return Err(
            key.fault("is for paths: any other parameter is stored with the result as it is")
        );
    }
    let base = inherited.filter(|it| it.kind == kind).cloned().unwrap_or_default();
    let flag = |key, inherited| Ok(table.optional(key, Entry::flag)?.unwrap_or(inherited));
    let mut parameter = Parameter {
        kind,
        iri: table.optional("iri", Entry::text)?.or(base.iri),
        summary: table.optional("summary", Entry::text)?.unwrap_or(base.summary),
        default: None,
        optional: flag("optional", base.optional)?,
        min: table.optional("min", |min| bound(min, kind))?.or(base.min),
        max: table.optional("max", |max| bound(max, kind))?.or(base.max),
        choices: table.optional("choices", |all| choices(all, kind))?.unwrap_or(base.choices),
        forwarded: flag("forwarded", base.forwarded)?,
        feature: flag("feature", base.feature)?,
        borrows: flag("borrows", base.borrows)?,
        mount: table.optional("mount", mount)?.or(base.mount),
        secret: flag("secret", base.secret)?,
    };
    if parameter.min.zip(parameter.max).is_some_and(|(min, max)| min > max) {
        return Err(match table.get("min") {
            Some(min) => min.fault("is above `max`"),
            None => table.require("max")?.fault("is below `min`"),
        });
    }
    if side == Side::Benchmark && entry.key == KEEP && !is_store_mode(&parameter) {
        return Err(entry.fault(format!(
            "sets the store's mode, so it is a text with choices = [\"{KEEP_ALL}\", \"{KEEP_DIGESTS}\"]"
        )));
    }
    parameter.default = table.optional("default", |it| default(it, &parameter, directory))?;
    if let Some(key) = table.get("url").or(table.get("sha256")) {
        if parameter.default.is_some() {
            return Err(key.fault("and `default` exclude each other"));
        }
        let (url, sha256) = (table.require("url")?, table.require("sha256")?);
        let text = Download::text(&url.text()?, &sha256.text()?);
        if !is_url(&text) {
            return Err(url.fault("must start with http:// or https://"));
        }
        parameter.default = Some(parameter.parse(&text).map_err(|why| url.fault(why))?);
    }
    if let Some(kept) = base.default.filter(|_| parameter.default.is_none()) {
        let text = kept.as_str().map_or_else(|| kept.to_string(), str::to_owned);
        let unfit = |why| entry.fault(format!("needs a `default`, as the one it inherits {why}"));
        parameter.default = Some(parameter.parse(&text).map_err(unfit)?);
    }
    Ok(parameter)
}

pub(super) fn default(entry: Entry, of: &Parameter, directory: Option<&Path>) -> Result<Value> {
    let text = match (of.kind, directory) {
        (Kind::Path, Some(from)) if !is_url(&entry.text()?) => {
            from.join(entry.text()?).display().to_string()
        }
        _ => entry.scalar()?,
    };
    of.parse(&text).map_err(|why| entry.fault(why))
}

pub(super) fn mount(entry: Entry) -> Result<String> {
    let path = entry.text()?;
    let parts = path.strip_prefix('/').map(|rest| rest.trim_end_matches('/').split('/'));
    match parts.is_some_and(|mut parts| parts.all(|part| !matches!(part, "" | "." | ".."))) {
        true => Ok(path),
        false => Err(entry.fault("must be an absolute path, such as /queries")),
    }
}

fn bound(entry: Entry, kind: Kind) -> Result<f64> {
    let value = kind.parse(&entry.scalar()?).map_err(|it| entry.fault(format!("must be {it}")))?;
    value.as_f64().ok_or_else(|| entry.fault("is for integers, numbers and durations"))
}

fn choices(entry: Entry, kind: Kind) -> Result<Vec<String>> {
    if kind != Kind::Text {
        return Err(entry.fault("is for parameters of type text"));
    }
    match entry.texts()? {
        choices if choices.is_empty() => Err(entry.fault("must not be empty")),
        choices => Ok(choices),
    }
}

fn is_store_mode(parameter: &Parameter) -> bool {
    !parameter.choices.is_empty()
        && parameter.choices.iter().all(|choice| choice == KEEP_ALL || choice == KEEP_DIGESTS)
}
