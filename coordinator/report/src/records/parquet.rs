//! Records as Parquet, a row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

use super::Cell;

const GROUP_ROWS: usize = 128 << 10;
const GROUP_BYTES: usize = 32 << 20;
/// The columns with few distinct values.
const REPETITIVE: [&str; 4] = ["label", "outcome", "reason", "verdict"];

pub struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Column>,
}

/// One column of a row group. Only the vector for its type is used.
#[derive(Default)]
struct Column {
    /// 1 for each row that has a value, else 0.
    levels: Vec<i16>,
    integers: Vec<i64>,
    flags: Vec<bool>,
    lengths: Vec<usize>,
    text: BytesMut,
    is_integer: bool,
}

impl<W: Write + Send> Writer<W> {
    pub fn new(sink: W, names: &[&str]) -> io::Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        let (mut fields, mut columns) = (String::new(), Vec::new());
        for &name in names {
            let is_integer = name.ends_with("_ns");
            fields += &match name {
                "warmup" => format!("optional boolean {name};"),
                _ if is_integer => format!("optional int64 {name};"),
                _ => format!("optional binary {name} (STRING);"),
            };
            if is_integer {
                properties =
                    properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
            } else if REPETITIVE.contains(&name) {
                properties = properties.set_column_dictionary_enabled(name.into(), true);
            }
            columns.push(Column { is_integer, ..Column::default() });
        }
        let schema =
            parse_message_type(&format!("message record {{ {fields} }}")).map_err(io_error)?;
        let file = SerializedFileWriter::new(sink, Arc::new(schema), Arc::new(properties.build()));
        Ok(Self { file: file.map_err(io_error)?, columns })
    }

    pub fn add<'a>(&mut self, row: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
        let mut bytes = 0;
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.add(cell);
            bytes += column.text.len();
        }
        if self.columns[0].levels.len() == GROUP_ROWS || bytes > GROUP_BYTES {
            self.write_group().map_err(io_error)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.columns[0].levels.is_empty() {
            self.write_group().map_err(io_error)?;
        }
        self.file.into_inner().map_err(io_error)?.flush()
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for column in &mut self.columns {
            let Some(mut writer) = group.next_column()? else { break };
            let fresh = Column { is_integer: column.is_integer, ..Column::default() };
            let Column { levels, integers, flags, lengths, text, .. } =
                std::mem::replace(column, fresh);
            let levels = Some(&levels[..]);
            match writer.untyped() {
                ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&integers, levels, None)?,
                ColumnWriter::BoolColumnWriter(it) => it.write_batch(&flags, levels, None)?,
                ColumnWriter::ByteArrayColumnWriter(it) => {
                    let mut text = Bytes::from(text);
                    let texts =
                        lengths.iter().map(|&length| ByteArray::from(text.split_to(length)));
                    it.write_batch(&Vec::from_iter(texts), levels, None)?
                }
                _ => unreachable!("the schema has no other type"),
            };
            writer.close()?;
        }
        group.close().map(drop)
    }
}

impl Column {
    fn add(&mut self, cell: Cell) {
        self.levels.push(i16::from(!matches!(cell, Cell::Absent)));
        match cell {
            Cell::Absent => {}
            Cell::Integer(number) if self.is_integer => self.integers.push(number.cast_signed()),
            Cell::Integer(number) => self.add_text(itoa::Buffer::new().format(number)),
            Cell::Flag(flag) => self.flags.push(flag),
            Cell::Text(text) => self.add_text(&text),
            Cell::Object(object) => self.add_text(&Value::Object(object).to_string()),
        }
    }

    fn add_text(&mut self, text: &str) {
        self.lengths.push(text.len());
        self.text.extend_from_slice(text.as_bytes());
    }
}

/// Keeps the error's kind, which tells a closed pipe from a full disk.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |it| *it),
        other => io::Error::other(other),
    }
}
