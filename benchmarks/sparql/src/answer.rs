//! Reads a store's reply, and accepts only a whole answer.

use std::fmt;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use smial_driver::{Failure, FailureKind, Reader, Reply};
use smial_sparql_results::{Author, Content, Digest, Error, Format, Precision, Sink, Term};
use tokio::io::AsyncRead;

use crate::queries::Query;
use crate::syntax::{self, Form};

/// As much of a result as is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// Solutions or triples. `ASK` has 1 for true and 0 for false.
    pub rows: u64,
    pub digest: Option<u128>,
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} rows", self.rows)?;
        self.digest.map_or(Ok(()), |digest| write!(formatter, ", digest {digest:032x}"))
    }
}

/// How to read the results of one query.
#[derive(Clone, Copy, Debug)]
pub struct AnswerReader {
    form: Form,
    limit: Option<u64>,
    /// Without it, rows are only counted.
    precision: Option<Precision>,
}

/// Digests only the variables that a query's text has.
struct OfQuery<'a> {
    text: &'a str,
    known: Vec<String>,
    digest: Digest,
}

impl Sink for OfQuery<'_> {
    fn bind(&mut self, variable: &str, term: Term<'_>) -> Result<(), Error> {
        if !self.known.iter().any(|known| known == variable) {
            let is_named =
                ['?', '$'].iter().any(|it| self.text.contains(&format!("{it}{variable}")));
            // Virtuoso names an unnamed column `callret-0`.
            if !is_named && !variable.contains('-') {
                return Err(Error::Malformed(format!("its query has no variable ?{variable:.80}")));
            }
            self.known.push(variable.to_owned());
        }
        self.digest.bind(variable, term)
    }

    fn end_row(&mut self) {
        self.digest.end_row();
    }
}

impl AnswerReader {
    pub fn new(query: &Query, precision: Option<Precision>) -> Self {
        Self { form: query.form, limit: syntax::limit(query.held_text()), precision }
    }

    /// Reads a reply's body or a file of expected results.
    pub async fn parse(
        &self,
        format: Format,
        author: Author,
        source: impl AsyncRead + Unpin,
    ) -> Result<Answer, Error> {
        let mut digest = self.precision.map(Digest::new);
        let sink = digest.as_mut().map(|digest| digest as &mut dyn Sink);
        let rows = self.count(format, author, source, sink).await?;
        Ok(Answer { rows, digest: digest.map(|digest| digest.value()) })
    }

    /// Reads a file with the results of `query`. A column that the query lacks is the file's fault,
    /// and must not make every store look wrong.
    pub async fn parse_expected(
        &self,
        query: &Query,
        format: Format,
        file: impl AsyncRead + Unpin,
    ) -> Result<Answer, Error> {
        let text = query.held_text();
        let is_select = self.form == Form::Select && !text.is_empty();
        let Some(precision) = self.precision.filter(|_| is_select) else {
            return self.parse(format, Author::Person, file).await;
        };
        let mut sink = OfQuery { text, known: Vec::new(), digest: Digest::new(precision) };
        let rows = self.count(format, Author::Person, file, Some(&mut sink)).await?;
        Ok(Answer { rows, digest: Some(sink.digest.value()) })
    }

    async fn count(
        &self,
        format: Format,
        author: Author,
        source: impl AsyncRead + Unpin,
        sink: Option<&mut dyn Sink>,
    ) -> Result<u64, Error> {
        let misfit =
            |what: &str| Error::Malformed(format!("it is {what}, which the query cannot give"));
        if format.is_graph() != self.form.gives_graph() {
            return Err(misfit(if format.is_graph() { "a graph" } else { "a table" }));
        }
        let asks = self.form == Form::Ask;
        if asks && matches!(format, Format::Csv | Format::Tsv) {
            return Err(misfit("CSV or TSV"));
        }
        let mut truth = Truth(false);
        let sink = match sink {
            _ if asks => Some(&mut truth as &mut dyn Sink),
            Some(sink) => Some(&mut *sink as &mut dyn Sink),
            None => None,
        };
        match smial_sparql_results::read(format, author, source, sink).await? {
            Content::Boolean(answer) if asks => Ok(answer.into()),
            Content::Boolean(_) => Err(misfit("a boolean")),
            Content::Rows(0 | 1) if asks => Ok(truth.0.into()),
            Content::Rows(_) if asks => Err(misfit("a table")),
            Content::Rows(rows) => Ok(rows),
        }
    }

    /// Reads the reply to a query into `sink`, and gives the number of rows.
    pub async fn read_into(&self, reply: &mut Reply, sink: &mut dyn Sink) -> Result<u64, Failure> {
        self.check_head(reply).await?;
        let format = self.format(reply).await?;
        let rows = self.count(format, Author::Store, reply.body()?, Some(sink)).await;
        self.check_rows(reply, rows.map_err(failure)?)
    }

    async fn check_head(&self, reply: &mut Reply) -> Result<(), Failure> {
        if !reply.status.is_success() {
            let excerpt = reply.excerpt().await;
            return Err(match reply.status {
                _ if reply.status == StatusCode::NOT_IMPLEMENTED || lacks_feature(&excerpt) => {
                    Failure::new(FailureKind::Unsupported, excerpt)
                }
                StatusCode::URI_TOO_LONG => {
                    Failure::error(format!("too long for GET, use method=form: {excerpt}"))
                }
                _ => Failure::error(excerpt),
            });
        }
        let shortfall = self.shortfall(reply.status, |name| reply.header(name));
        shortfall.map_or(Ok(()), |cause| Err(Failure::truncated(cause)))
    }

    /// Why the head of a successful reply shows that the result is not whole, if it does.
    pub fn shortfall<'a>(
        &self,
        status: StatusCode,
        header: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<String> {
        if status == StatusCode::PARTIAL_CONTENT || header("x-sql-state") == Some("S1TAT") {
            let message = header("x-sql-message").unwrap_or("HTTP 206");
            return Some(format!("the store says that the result is partial: {message}"));
        }
        // Virtuoso says so whenever a result reaches its cap, even if the query wanted no more.
        let within_limit =
            |cap: &&str| self.limit.zip(cap.parse().ok()).is_some_and(|(limit, cap)| limit <= cap);
        let cap = header("x-sparql-maxrows").filter(|cap| !within_limit(cap))?;
        Some(format!("the store capped the result at {cap} rows"))
    }

    /// Virtuoso's stock cap cuts a graph one triple late, and without a header.
    fn check_rows(&self, reply: &Reply, rows: u64) -> Result<u64, Failure> {
        let is_virtuoso = || reply.header("server").is_some_and(|it| it.starts_with("Virtuoso"));
        if rows == 10_001 && self.form.gives_graph() && self.limit.is_none() && is_virtuoso() {
            return Err(Failure::truncated("the store capped the graph at 10001 triples"));
        }
        Ok(rows)
    }

    async fn format(&self, reply: &mut Reply) -> Result<Format, Failure> {
        let content_type = reply.content_type();
        if let Some(format) = Format::from_content_type(content_type, self.form.gives_graph()) {
            return Ok(format);
        }
        let fault = format!("the reply's type is {content_type:?}, not a result's");
        Err(Failure::error(format!("{fault}: {}", reply.excerpt().await)))
    }
}

impl Reader for AnswerReader {
    /// Absent for an update.
    type Answer = Option<Answer>;

    async fn read(&self, reply: &mut Reply) -> Result<Self::Answer, Failure> {
        self.check_head(reply).await?;
        if self.form == Form::Update {
            return reply.drain().await.map(|()| None);
        }
        let format = self.format(reply).await?;
        let answer = self.parse(format, Author::Store, reply.body()?).await.map_err(failure)?;
        self.check_rows(reply, answer.rows).map(|_| Some(answer))
    }
}

/// Whether a store's error says so, in the words of Oxigraph, Virtuoso, QLever or RDF4J.
fn lacks_feature(error: &str) -> bool {
    let error = error.to_ascii_lowercase();
    ["is not supported", "undefined procedure", "not supported by qlever", "unknown function"]
        .iter()
        .any(|words| error.contains(words))
}

fn failure(error: Error) -> Failure {
    match error {
        Error::Io(error) => error.into(),
        Error::CutOff | Error::Aborted(_) => Failure::truncated(error),
        Error::Incomparable(_) => Failure::error(format!("{error}; use check=rows")),
        Error::Malformed(_) | Error::RowTooLong => Failure::error(error),
    }
}

/// Virtuoso answers `ASK` with a table, which is empty or holds a 1.
struct Truth(bool);

impl Sink for Truth {
    fn bind(&mut self, _: &str, term: Term<'_>) -> Result<(), Error> {
        self.0 = match term {
            Term::Literal { value: "1" | "true", .. } => true,
            Term::Literal { value: "0" | "false", .. } => false,
            _ => return Err(Error::Malformed("it is neither true nor false".to_owned())),
        };
        Ok(())
    }

    fn end_row(&mut self) {}
}
