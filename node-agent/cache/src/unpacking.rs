//! Walks through a tar archive, plain or in gzip.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use anyhow::{Result, ensure};
use flate2::bufread::MultiGzDecoder;

const GZIP: [u8; 2] = [0x1f, 0x8b];
/// The library holds an entry's long name and its attributes in memory, however large they are.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// An archive's bytes, up to the end of the next header.
pub struct Unpacking<'a> {
    source: Source,
    position: u64,
    end: &'a Cell<u64>,
}

enum Source {
    Plain(BufReader<File>),
    Gzip(Box<MultiGzDecoder<BufReader<File>>>),
}

/// Visits each entry, until `visit` finds something. This blocks.
pub fn search_archive<T>(
    archive: File,
    mut visit: impl FnMut(tar::Entry<'_, Unpacking<'_>>) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let (mut file, end) = (BufReader::new(archive), Cell::new(MAX_HEADER_BYTES));
    let source = match file.fill_buf()?.starts_with(&GZIP) {
        true => Source::Gzip(Box::new(MultiGzDecoder::new(file))),
        false => Source::Plain(file),
    };
    let mut archive = tar::Archive::new(Unpacking { source, position: 0, end: &end });
    for entry in archive.entries_with_seek()? {
        let entry = entry.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => anyhow::anyhow!("one of its headers has over 1 MiB"),
            // The library's error would quote whatever bytes stood where a header should.
            _ => anyhow::anyhow!("it is not a whole tar archive"),
        })?;
        ensure!(!entry.header().entry_type().is_gnu_sparse(), "it has a sparse file");
        end.set(entry.size().saturating_add(entry.raw_file_position() + MAX_HEADER_BYTES));
        if let Some(found) = visit(entry)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

impl Read for Unpacking<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.end.get() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = match &mut self.source {
            Source::Plain(file) => file.read(buffer),
            Source::Gzip(decoder) => decoder.read(buffer),
        }?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Unpacking<'_> {
    /// Only forwards, and not past the end.
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(count @ 0..) = to else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.position += count as u64;
        let is_within = match &mut self.source {
            Source::Plain(file) => {
                file.seek_relative(count)?;
                self.position <= file.get_ref().metadata()?.len()
            }
            Source::Gzip(decoder) => {
                io::copy(&mut decoder.take(count as u64), &mut io::sink())? == count as u64
            }
        };
        is_within.then_some(self.position).ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}
