//! Reads SPARQL results to their end, in flat memory, and tells a whole answer from a broken one.
//!
//! Tables have readers of their own here, because `sparesults` builds every term, which is too slow
//! for a reply that is being timed, and refuses what real stores send, such as Virtuoso's blank
//! nodes. The tests hold these readers against it.

mod delimited;
mod digest;
mod entities;
mod format;
mod graph;
mod input;
mod json;
mod plain_xml;
mod term;
#[cfg(test)]
mod tests;
mod trailer;
mod xml;

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::InspectReader;

pub use crate::digest::{Digest, Precision};
pub use crate::entities::{BadEntity, Entities};
pub use crate::format::Format;
use crate::input::Input;
pub use crate::term::Term;
use crate::trailer::{TAIL_BYTES, Tail};

/// The most bytes that one row may take.
pub const MAX_ROW_BYTES: usize = 64 << 20;

/// Why a document is not a whole answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its bytes could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It stops before its end.
    #[error("the result is cut off")]
    CutOff,
    /// The store broke off, and said so in the document.
    #[error("the store broke off its result: {0}")]
    Aborted(String),
    /// It does not follow its format.
    #[error("the result is malformed: {0}")]
    Malformed(String),
    /// A row is over [`MAX_ROW_BYTES`].
    #[error("a row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20)]
    RowTooLong,
    /// It has terms that the [`Sink`] cannot take.
    #[error("{0}")]
    Incomparable(&'static str),
}

impl Error {
    fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }
}

/// Takes the terms of a result. A triple is a row with the variables `s`, `p` and `o`.
pub trait Sink: Send {
    /// Takes one bound variable of the current row.
    fn bind(&mut self, variable: &str, term: Term<'_>) -> Result<(), Error>;

    /// Ends the current row.
    fn end_row(&mut self);
}

/// Who wrote a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// A store: a last line without its line break was cut off.
    Store,
    /// Someone with an editor, who may leave out the last line break and add empty lines.
    Person,
}

/// What a whole document holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// So many solutions or triples.
    Rows(u64),
    /// The answer to `ASK`.
    Boolean(bool),
}

/// Reads a document to its end. Without a `sink` rows are only counted, which is much faster.
pub async fn read(
    format: Format,
    author: Author,
    source: impl AsyncRead + Unpin,
    sink: Option<&mut dyn Sink>,
) -> Result<Content, Error> {
    let mut tail = Tail::default();
    let mut source = InspectReader::new(source, |bytes: &[u8]| tail.push(bytes));
    let result = parse(format, author, &mut source, sink).await;
    if let Err(Error::Malformed(_)) = result {
        // The store's own explanation may follow. A read error here would only hide the first cause.
        let mut rest = (&mut source).take(TAIL_BYTES as u64 / 2);
        let _ = tokio::io::copy(&mut rest, &mut tokio::io::sink()).await;
    }
    // These have no closing bracket, so they may parse with a trailer in place of their last rows.
    let is_open_ended = matches!(format, Format::Csv | Format::Tsv | Format::Turtle);
    let trailer = match result {
        Ok(_) if is_open_ended => tail.trailer_outside_literals(),
        Err(Error::Malformed(_) | Error::CutOff) => tail.trailer(),
        _ => None,
    };
    trailer.map_or(result, |trailer| Err(Error::Aborted(trailer)))
}

async fn parse(
    format: Format,
    author: Author,
    source: impl AsyncRead + Unpin,
    sink: Option<&mut dyn Sink>,
) -> Result<Content, Error> {
    let input = Input::open(source).await?;
    match format {
        Format::Json => json::read(input, sink).await,
        Format::Xml => xml::read(input.into_reader(), sink).await,
        Format::Csv => delimited::read(input, b',', author, sink).await,
        Format::Tsv => delimited::read(input, b'\t', author, sink).await,
        Format::Turtle => graph::read_turtle(input.into_reader(), sink).await,
        Format::RdfXml => graph::read_rdf_xml(input.into_reader(), sink).await,
    }
}
