//! The original's text files of constants and parameters.

use anyhow::{Context, Result, bail, ensure};
use geo::Geometry;
use oxrdf::{Literal, Term};
use smial_files::{lines, read_text};
use smial_stores::{Selection, data_files};

use super::{World, missing};
use crate::rdf::parse_wkt;

pub const POLYGON: &str = "givenPolygon.txt";
pub const LINES: &str = "givenLine.txt";
pub const PLACE_NAMES: &str = "geonames.txt";
pub const FIRES: &str = "timestamps.txt";
pub const MUNICIPALITIES: &str = "municipalities.txt";
pub const ADDRESSES: &str = "new-york-addresses.txt";

/// A geometry, and how its file spells it.
#[derive(Clone)]
pub struct Constant {
    pub wkt: String,
    pub shape: Geometry,
}

impl Constant {
    pub fn parse(field: &str) -> Result<Self> {
        let wkt = unquoted(field);
        Ok(Self { shape: parse_wkt(wkt).context("it is not WKT")?, wkt: wkt.to_owned() })
    }
}

pub fn unquoted(field: &str) -> &str {
    field.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(field)
}

/// A term as N-Triples has it, or else plain text.
pub fn term(field: &str) -> Term {
    let parsed = field.parse().ok().filter(|_| field.starts_with(['"', '<']));
    parsed.unwrap_or_else(|| Literal::new_simple_literal(field).into())
}

impl World {
    /// What `read` makes of each line that is not empty. Tabs part its fields.
    pub(super) fn list<const FIELDS: usize, T>(
        &self,
        name: &str,
        read: impl Fn([&str; FIELDS]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut files = data_files(&self.folder, Selection::All)?.into_values();
        let path = files.find(|it| it.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name)));
        let text = read_text(&path.with_context(|| missing(name))?)?;
        let row = |line: &str| {
            let fields: Vec<_> = line.trim().split('\t').map(str::trim).collect();
            match fields[..].try_into() {
                Ok(fields) => read(fields),
                Err(_) => bail!("it has {} fields between tabs, and not {FIELDS}", fields.len()),
            }
        };
        let filled = (1..).zip(lines(&text)).filter(|(_, line)| !line.trim().is_empty());
        let rows = filled.map(|(at, line)| row(line).with_context(|| format!("{name}, line {at}")));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        ensure!(!rows.is_empty(), "{name} is empty");
        Ok(rows)
    }
}
