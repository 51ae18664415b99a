//! SPARQL results in CSV and TSV. The `csv` crate does not fit: it skips empty lines, each of which
//! is a row with an unbound variable, and it accepts a quoted field that never closes.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr2_iter};
use tokio::io::AsyncRead;

use crate::input::Input;
use crate::term::TRIPLE_TERM;
use crate::{Author, Content, Error, Sink, Term};

pub(crate) async fn read(
    mut input: Input<impl AsyncRead + Unpin>,
    delimiter: u8,
    author: Author,
    mut sink: Option<&mut dyn Sink>,
) -> Result<Content, Error> {
    // What Virtuoso calls TSV is CSV with tabs, and its quoted header gives it away.
    let quoted = delimiter == b',' || input.pending().starts_with(b"\"");
    let mut table = Table { delimiter, quoted, author, variables: None, fields: vec![], rows: 0 };
    loop {
        input.consume(table.whole_rows(input.pending(), &mut sink)?);
        if !input.fill().await? {
            break;
        }
    }
    if author == Author::Person && !input.pending().is_empty() {
        input.append(b"\n");
        input.consume(table.whole_rows(input.pending(), &mut sink)?);
    }
    if table.variables.is_none() || !input.pending().is_empty() {
        return Err(Error::CutOff);
    }
    Ok(Content::Rows(table.rows))
}

struct Table {
    delimiter: u8,
    /// Fields follow RFC 4180. Otherwise they are terms as in Turtle, and quotes mean nothing here.
    quoted: bool,
    author: Author,
    variables: Option<Vec<String>>,
    /// The fields of the current row, with their quotes.
    fields: Vec<Range<usize>>,
    rows: u64,
}

impl Table {
    /// Reads the rows that end within `bytes`, and gives their length.
    fn whole_rows(
        &mut self,
        bytes: &[u8],
        sink: &mut Option<&mut dyn Sink>,
    ) -> Result<usize, Error> {
        let text = match std::str::from_utf8(bytes) {
            Err(error) if error.error_len().is_none() => {
                std::str::from_utf8(&bytes[..error.valid_up_to()])
            }
            text => text,
        };
        let text = text.map_err(Error::malformed)?;
        let mut done = 0;
        while let Some(length) = self.split(&bytes[done..text.len()])? {
            let line = &text[done..done + length];
            // The line break is not part of the last field.
            let content = line[..length - 1].strip_suffix('\r').unwrap_or(&line[..length - 1]);
            if let Some(last) = self.fields.last_mut() {
                last.end = last.end.min(content.len());
            }
            self.row(content, sink)?;
            done += length;
        }
        Ok(done)
    }

    /// Finds the fields of the first row, and gives its length if it ends within `bytes`.
    #[inline]
    fn split(&mut self, bytes: &[u8]) -> Result<Option<usize>, Error> {
        self.fields.clear();
        let mut start = 0;
        if !self.quoted {
            for end in memchr2_iter(self.delimiter, b'\n', bytes) {
                self.fields.push(start..end);
                start = end + 1;
                if bytes[end] == b'\n' {
                    return Ok(Some(start));
                }
            }
            return Ok(None);
        }
        loop {
            let field = &bytes[start..];
            let length = match field.first() {
                Some(b'"') => self.quoted_length(field)?,
                _ => memchr2(self.delimiter, b'\n', field),
            };
            let Some(length) = length else { return Ok(None) };
            self.fields.push(start..start + length);
            start += length + 1;
            if field[length] == b'\n' {
                return Ok(Some(start));
            }
        }
    }

    /// The distance from an opening quote to the delimiter or line feed after the field.
    fn quoted_length(&self, field: &[u8]) -> Result<Option<usize>, Error> {
        let mut end = 1;
        while let Some(quote) = memchr(b'"', &field[end..]) {
            end += quote + 1;
            match field[end..] {
                [b'"', ..] => end += 1,
                [] | [b'\r'] => break,
                [b'\r', b'\n', ..] => return Ok(Some(end + 1)),
                [next, ..] if next == self.delimiter || next == b'\n' => return Ok(Some(end)),
                _ => return Err(self.malformed("has text after a closing quote")),
            }
        }
        Ok(None)
    }

    fn row(&mut self, line: &str, sink: &mut Option<&mut dyn Sink>) -> Result<(), Error> {
        let fields = self.fields.iter().map(|range| &line[range.clone()]);
        let columns = self.variables.as_ref().map(Vec::len);
        if self.author == Author::Person && columns != Some(1) && line.trim_matches(' ').is_empty()
        {
            return Ok(());
        }
        let Some(variables) = &self.variables else {
            if self.author == Author::Person && line.contains(", ") {
                return Err(Error::malformed("spaces follow its commas, and would count as text"));
            }
            self.variables = Some(fields.map(variable).collect::<Result<_, _>>()?);
            return Ok(());
        };
        if fields.len() != variables.len() {
            let (found, wanted) = (fields.len(), variables.len());
            return Err(self.malformed(&format!("has {found} fields, and the header {wanted}")));
        }
        if let Some(sink) = sink {
            for (variable, field) in
                variables.iter().zip(fields).filter(|(_, field)| !field.is_empty())
            {
                if self.quoted {
                    sink.bind(variable, Term::Untyped(&unquote(field)))?;
                } else if field.starts_with("<<") {
                    return Err(TRIPLE_TERM);
                } else {
                    let term = field.parse::<oxrdf::Term>();
                    let term =
                        term.map_err(|error| self.malformed(&format!("has a bad term: {error}")))?;
                    sink.bind(variable, term.as_ref().into())?;
                }
            }
            sink.end_row();
        }
        self.rows += 1;
        Ok(())
    }

    fn malformed(&self, fault: &str) -> Error {
        Error::Malformed(format!("row {} {fault}", self.rows + 1))
    }
}

/// The name in a field of the header. An error message in place of a table stops here.
fn variable(field: &str) -> Result<String, Error> {
    let field = unquote(field.trim());
    let name = field.trim_start_matches(['?', '$']);
    // Virtuoso names an unnamed column `callret-0`.
    if name
        .chars()
        .all(|letter| !letter.is_ascii() || letter.is_alphanumeric() || "_-".contains(letter))
    {
        return Ok(name.to_owned());
    }
    Err(Error::Malformed(format!("the header's {:?} is not a variable", format!("{name:.80}"))))
}

fn unquote(field: &str) -> Cow<'_, str> {
    match field.strip_prefix('"').and_then(|field| field.strip_suffix('"')) {
        Some(inner) if inner.contains('"') => inner.replace("\"\"", "\"").into(),
        Some(inner) => inner.into(),
        None => field.into(),
    }
}
