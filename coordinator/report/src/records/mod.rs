//! Records as CSV, JSON lines or Parquet.

mod parquet;
mod verdicts;

use std::borrow::Cow;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use smial_catalog::json_number;
use smial_transport::{Batch, Id, Payload, Row};

pub use self::verdicts::Verdicts;
use crate::inert;

const COLUMNS: [&str; 14] = [
    "task_id",
    "label",
    "outcome",
    "planned_ns",
    "sent_ns",
    "delivered_ns",
    "answered_ns",
    "warmup",
    "reason",
    "detail",
    "measures",
    "verdict",
    "expected",
    "response",
];
const PAYLOAD_COLUMNS: usize = 2;
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum Encoding {
    Csv,
    JsonLines,
    Parquet,
}

/// Writes nothing before the first batch, so that a refused export leaves no header.
pub struct Writer<W: Write + Send> {
    sink: Sink<W>,
    columns: &'static [&'static str],
}

enum Sink<W: Write + Send> {
    Csv { csv: Box<csv::Writer<W>>, has_header: bool },
    JsonLines(io::BufWriter<W>),
    Parquet(Box<parquet::Writer<W>>),
}

enum Cell<'a> {
    Absent,
    Integer(u64),
    Flag(bool),
    Text(Cow<'a, str>),
    Object(Map<String, Value>),
}

impl<W: Write + Send> Writer<W> {
    pub fn new(sink: W, encoding: Encoding, payloads: bool) -> io::Result<Self> {
        let columns = &COLUMNS[..COLUMNS.len() - if payloads { 0 } else { PAYLOAD_COLUMNS }];
        let sink = match encoding {
            Encoding::Csv => {
                let csv = csv::WriterBuilder::new().buffer_capacity(BUFFER_BYTES).from_writer(sink);
                Sink::Csv { csv: Box::new(csv), has_header: false }
            }
            Encoding::JsonLines => {
                Sink::JsonLines(io::BufWriter::with_capacity(BUFFER_BYTES, sink))
            }
            Encoding::Parquet => Sink::Parquet(parquet::Writer::new(sink, columns)?.into()),
        };
        Ok(Self { sink, columns })
    }

    pub fn write(&mut self, batch: &Batch, verdicts: &Verdicts) -> io::Result<()> {
        let columns = self.columns;
        let rows = batch.rows().map(|row| columns.iter().zip(cells(&row, verdicts)));
        match &mut self.sink {
            Sink::Csv { csv, has_header } => {
                if !std::mem::replace(has_header, true) {
                    csv.write_record(columns).map_err(io_error)?;
                }
                for row in rows {
                    for (_, cell) in row {
                        cell.write_csv(csv).map_err(io_error)?;
                    }
                    csv.write_record(None::<&[u8]>).map_err(io_error)?;
                }
            }
            Sink::JsonLines(sink) => {
                for row in rows {
                    for (place, (name, cell)) in row.enumerate() {
                        let key = [if place == 0 { "{\"" } else { ",\"" }, name, "\":"];
                        key.iter().try_for_each(|part| sink.write_all(part.as_bytes()))?;
                        serde_json::to_writer(&mut *sink, &cell.into_json())?;
                    }
                    sink.write_all(b"}\n")?;
                }
            }
            Sink::Parquet(file) => {
                for row in rows {
                    file.add(row.map(|(_, cell)| cell))?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write(&Batch::default(), &Verdicts::default())?;
        match self.sink {
            Sink::Csv { mut csv, .. } => csv.flush(),
            Sink::JsonLines(mut sink) => sink.flush(),
            Sink::Parquet(file) => file.finish(),
        }
    }
}

/// Keeps the error's kind, which tells a closed pipe from a full disk.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn cells<'a>(row: &Row<'a>, verdicts: &Verdicts) -> [Cell<'a>; COLUMNS.len()] {
    let stamp = |ns| if ns == 0 { Cell::Absent } else { Cell::Integer(ns) };
    let id = match row.id {
        Id::Number(number) => Cell::Integer(number),
        Id::Text(bytes) => Cell::bytes(bytes),
    };
    let measures = row.measures.iter().map(|(name, value)| (name.to_owned(), json_number(value)));
    let mut measures = measures.peekable();
    [
        id,
        Cell::text(row.label),
        Cell::text(row.outcome.name().unwrap_or_default()),
        stamp(row.planned_ns),
        stamp(row.sent_ns),
        stamp(row.delivered_ns),
        stamp(row.answered_ns),
        Cell::Flag(row.warmup),
        Cell::text(row.reason.name().unwrap_or_default()),
        Cell::text(String::from_utf8_lossy(row.detail)),
        if measures.peek().is_some() { Cell::Object(measures.collect()) } else { Cell::Absent },
        Cell::text(verdicts.is_correct(row).map_or("", |it| if it { "correct" } else { "wrong" })),
        Cell::payload(row.expected),
        Cell::payload(row.response),
    ]
}

impl<'a> Cell<'a> {
    fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Some(text.into()).filter(|text| !text.is_empty()).map_or(Self::Absent, Self::Text)
    }

    fn bytes(bytes: &'a [u8]) -> Self {
        match std::str::from_utf8(bytes) {
            Ok(text) if !text.starts_with("base64:") && !text.starts_with("xxh3:") => {
                Self::text(text)
            }
            _ => Self::text(format!("base64:{}", BASE64_STANDARD.encode(bytes))),
        }
    }

    fn payload(payload: Payload<'a>) -> Self {
        match payload {
            Payload::Bytes(bytes) => Self::bytes(bytes),
            Payload::Digest { len: 0, .. } => Self::Absent,
            Payload::Digest { len, hash } => Self::text(format!("xxh3:{hash:032x}:{len}")),
        }
    }

    fn write_csv(self, csv: &mut csv::Writer<impl Write>) -> csv::Result<()> {
        match self {
            Self::Absent => csv.write_field(""),
            Self::Integer(number) => csv.write_field(itoa::Buffer::new().format(number)),
            Self::Flag(flag) => csv.write_field(if flag { "true" } else { "false" }),
            Self::Text(text) => csv.write_field(&*inert(&text)),
            Self::Object(object) => csv.write_field(Value::Object(object).to_string()),
        }
    }

    fn into_json(self) -> Value {
        match self {
            Self::Absent => Value::Null,
            Self::Integer(number) => number.into(),
            Self::Flag(flag) => flag.into(),
            Self::Text(text) => text.into(),
            Self::Object(object) => object.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use smial_link::Outcome;

    use super::*;

    fn export(encoding: Encoding) -> String {
        let row = Row {
            id: "@id".into(),
            label: "=1+1,\"x\"",
            outcome: Outcome::TimedOut,
            planned_ns: 5,
            sent_ns: 6,
            expected: Payload::Bytes(&[0xff]),
            measures: [("rows", 3.0)].as_slice().into(),
            ..Row::default()
        };
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes, encoding, true).unwrap();
        writer.write(&[row].into_iter().collect(), &Verdicts::default()).unwrap();
        writer.finish().unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn csv_keeps_text_from_becoming_a_formula_and_leaves_absent_stamps_empty() {
        let expected = r#"'@id,"'=1+1,""x""",timed_out,5,6,,,false,,,"{""rows"":3}",,base64:/w==,"#;
        assert_eq!(export(Encoding::Csv), format!("{}\n{expected}\n", COLUMNS.join(",")));
    }

    #[test]
    fn json_keeps_text_as_it_is() {
        let record: Value = serde_json::from_str(&export(Encoding::JsonLines)).unwrap();
        assert_eq!(record["label"], "=1+1,\"x\"");
        assert_eq!(record["answered_ns"], Value::Null);
        assert_eq!(record["measures"]["rows"], 3);
    }
}
