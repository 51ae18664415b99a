//! The triples that `CONSTRUCT` and `DESCRIBE` give.
//!
//! The parsers are lenient about IRIs, because real data has bad ones and stores pass them on.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use oxrdf::{TermRef, Triple};
use oxrdfxml::{RdfXmlParseError, RdfXmlParser};
use oxttl::{TurtleParseError, TurtleParser};
use tokio::io::{AsyncRead, ReadBuf};
use tokio_util::io::InspectReader;

use crate::trailer::Tail;
use crate::{Content, Entities, Error, MAX_ROW_BYTES, Sink};

pub(crate) async fn read_turtle(
    source: impl AsyncRead + Unpin,
    mut sink: Option<&mut dyn Sink>,
) -> Result<Content, Error> {
    let mut ended = false;
    let source = InspectReader::new(source, |bytes: &[u8]| ended = bytes.is_empty());
    let mut parser = TurtleParser::new().lenient().for_tokio_async_reader(source);
    let mut triples = 0;
    let fault = loop {
        match parser.next().await {
            Some(Ok(triple)) => give(&triple, &mut sink)?,
            Some(Err(TurtleParseError::Io(error))) => return Err(error.into()),
            Some(Err(TurtleParseError::Syntax(fault))) => break fault,
            None => return Ok(Content::Rows(triples)),
        }
        triples += 1;
    };
    drop(parser);
    // The parser reads on only when it has used up every whole token.
    Err(if ended { Error::CutOff } else { Error::malformed(fault) })
}

pub(crate) async fn read_rdf_xml(
    source: impl AsyncRead + Unpin,
    mut sink: Option<&mut dyn Sink>,
) -> Result<Content, Error> {
    let mut tail = Tail::default();
    let source = InspectReader::new(source, |bytes: &[u8]| tail.push(bytes));
    let since_triple = AtomicUsize::new(0);
    let source = Bounded { source, read: &since_triple, entities: Entities::default() };
    let mut parser = RdfXmlParser::new().lenient().for_tokio_async_reader(source);
    let mut triples = 0;
    while let Some(triple) = parser.next().await {
        if since_triple.swap(0, Relaxed) > MAX_ROW_BYTES {
            return Err(Error::RowTooLong);
        }
        match triple {
            Ok(triple) => give(&triple, &mut sink)?,
            Err(RdfXmlParseError::Io(error)) => {
                return Err(error.downcast().unwrap_or_else(Error::Io));
            }
            Err(RdfXmlParseError::Syntax(fault)) => return Err(Error::malformed(fault)),
        }
        triples += 1;
    }
    drop(parser);
    // The parser does not mind elements that are still open at the end.
    if closes_root(tail.bytes()) { Ok(Content::Rows(triples)) } else { Err(Error::CutOff) }
}

/// Fails once too much was `read`, because the RDF/XML parser bounds neither its buffer nor entities.
struct Bounded<'a, R> {
    source: R,
    read: &'a AtomicUsize,
    entities: Entities,
}

impl<R: AsyncRead + Unpin> AsyncRead for Bounded<'_, R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        if self.read.load(Relaxed) > MAX_ROW_BYTES {
            return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
        }
        let outcome = Pin::new(&mut self.source).poll_read(context, buffer);
        self.read.fetch_add(buffer.filled().len() - before, Relaxed);
        let checked = self.entities.check(&buffer.filled()[before..]);
        checked.map_err(|it| io::Error::other(Error::malformed(it)))?;
        outcome
    }
}

/// Whether the last tag is `</rdf:RDF>` or `<rdf:RDF/>`, with any prefix.
fn closes_root(tail: &[u8]) -> bool {
    let tag = tail.trim_ascii_end().rsplit(|&byte| byte == b'<').next().unwrap_or_default();
    let mut names = tag.split(|byte| b"/> \t\r\n".contains(byte)).filter(|name| !name.is_empty());
    let is_root = names.next().is_some_and(|name| name == b"RDF" || name.ends_with(b":RDF"));
    is_root && (tag.starts_with(b"/") && tag.ends_with(b">") || tag.ends_with(b"/>"))
}

fn give(triple: &Triple, sink: &mut Option<&mut dyn Sink>) -> Result<(), Error> {
    if let Some(sink) = sink {
        sink.bind("s", TermRef::from(&triple.subject).into())?;
        sink.bind("p", TermRef::from(&triple.predicate).into())?;
        sink.bind("o", triple.object.as_ref().into())?;
        sink.end_row();
    }
    Ok(())
}
