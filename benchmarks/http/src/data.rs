//! The rows that fill a request's templates, from CSV or JSON Lines.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;
pub use smial_files::Cell;

/// The names of the columns that a request uses, in the order in which rows hold them.
pub type Columns = IndexSet<String>;

pub fn read(path: &Path, columns: &Columns) -> Result<Vec<Vec<Cell>>> {
    smial_files::read_rows(path, |row| columns.iter().map(|column| row.require(column)).collect())
}
