//! Reads the files that users bring to a benchmark: text in any usual encoding, and rows of tables.

mod rows;
mod text;

pub use rows::{Cell, Cells, read_rows};
pub use text::{MAX_FILE_BYTES, extension, lines, read_bytes, read_text, read_text_within, table};
