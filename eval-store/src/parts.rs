//! Writes payloads in parts, compressed while that pays, and reads them back.

use std::collections::HashMap;
use std::time::Instant;

use lz4_flex::block::decompress_size_prepended;
use prost::Message;
use twox_hash::XxHash3_64;

use crate::StoreError;
use crate::compression::{Allowance, Probe};
use crate::database::{Appender, Database};
use crate::format::{PART_BYTES, Part, Strings, part_key};
use crate::payload_file::{FileReader, FileWriter};

/// The most parts that a reader keeps for responses that came out of order.
const CACHED_PARTS: usize = 256;

/// What is appended in one call, so that a huge payload is synced as it goes.
const WRITE_BYTES: usize = 16 * PART_BYTES;

/// Numbers parts in order of arrival, so that reading dense IDs is sequential.
pub(crate) struct PartWriter {
    file: FileWriter,
    next: u64,
    allowance: Allowance,
}

impl PartWriter {
    pub fn new(file: FileWriter) -> Self {
        Self { file, next: 0, allowance: Allowance::new(Instant::now()) }
    }

    /// Gives the address of `data`.
    pub fn write(
        &mut self,
        database: &mut Appender,
        probe: &mut Probe,
        data: &[u8],
    ) -> Result<u64, StoreError> {
        let address = self.next * PART_BYTES as u64;
        let mut rest = data;
        while !rest.is_empty() {
            let has_time = self.allowance.update(Instant::now(), self.file.take_waited());
            let [part, several] = [PART_BYTES, WRITE_BYTES].map(|len| &rest[..rest.len().min(len)]);
            let compressed =
                has_time.then(|| probe.try_part(part, several.len(), &mut self.allowance));
            let taken = match compressed.flatten() {
                Some(compressed) => {
                    let offset = self.file.append(&compressed)?;
                    self.index(database, offset, &compressed, true)?;
                    part
                }
                None => {
                    let offsets = (self.file.append(several)?..).step_by(PART_BYTES);
                    for (offset, part) in offsets.zip(several.chunks(PART_BYTES)) {
                        self.index(database, offset, part, false)?;
                    }
                    several
                }
            };
            rest = &rest[taken.len()..];
        }
        Ok(address)
    }

    pub fn close(self) -> Result<(), StoreError> {
        self.file.close()
    }

    fn index(
        &mut self,
        database: &mut Appender,
        offset: u64,
        stored: &[u8],
        compressed: bool,
    ) -> Result<(), StoreError> {
        let (len, hash) = (stored.len() as u32, XxHash3_64::oneshot(stored));
        let part = Part { offset, len, hash, compressed };
        self.next += 1;
        database.put(&part_key(self.next - 1), &part.encode_to_vec())
    }
}

/// The files of a sealed shard.
pub(crate) struct Stored {
    pub database: Database,
    pub payloads: FileReader,
}

impl Stored {
    fn part(&self, number: u64) -> Result<Vec<u8>, StoreError> {
        let entry = self.database.get(&part_key(number))?;
        let entry = entry.ok_or_else(|| StoreError::damaged("a part of a payload is missing"))?;
        let part = Part::decode(&*entry).map_err(StoreError::damaged)?;
        let bytes = self.payloads.read(part.offset, part.len as usize)?;
        if XxHash3_64::oneshot(&bytes) != part.hash {
            return Err(StoreError::damaged("a payload has changed since it was written"));
        }
        match part.compressed {
            true => decompress_size_prepended(&bytes).map_err(StoreError::damaged),
            false => Ok(bytes),
        }
    }
}

/// Reads payloads, and keeps the parts of which it has read only some.
#[derive(Default)]
pub(crate) struct PartReader {
    cache: HashMap<u64, Cached>,
}

struct Cached {
    bytes: Vec<u8>,
    unread: usize,
}

impl PartReader {
    /// Appends `count` of the `strings` to `out`, after passing over `skip`.
    pub fn read(
        &mut self,
        stored: &Stored,
        strings: &Strings,
        (skip, count): (usize, usize),
        out: &mut Vec<u8>,
    ) -> Result<(), StoreError> {
        let (start, mut left) = (skip * strings.width(), count * strings.width());
        if !strings.inline.is_empty() {
            out.extend_from_slice(slice(&strings.inline, start, left)?);
            return Ok(());
        }
        out.reserve(left);
        let mut address = strings.address + start as u64;
        while left > 0 {
            let (number, offset) =
                (address / PART_BYTES as u64, (address % PART_BYTES as u64) as usize);
            let len = left.min(PART_BYTES - offset);
            if let Some(part) = self.cache.get_mut(&number) {
                out.extend_from_slice(slice(&part.bytes, offset, len)?);
                part.unread = part.unread.saturating_sub(len);
                if part.unread == 0 {
                    self.cache.remove(&number);
                }
            } else {
                let bytes = stored.part(number)?;
                out.extend_from_slice(slice(&bytes, offset, len)?);
                let unread = bytes.len() - len;
                if unread > 0 {
                    self.keep(number, Cached { bytes, unread });
                }
            }
            address += len as u64;
            left -= len;
        }
        Ok(())
    }

    fn keep(&mut self, number: u64, part: Cached) {
        if self.cache.len() == CACHED_PARTS {
            self.cache.clear();
        }
        self.cache.insert(number, part);
    }
}

fn slice(bytes: &[u8], start: usize, len: usize) -> Result<&[u8], StoreError> {
    bytes.get(start..start + len).ok_or_else(|| StoreError::damaged("a payload is cut short"))
}
