//! Messages in order: in memory while there is room, and on disk after that.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;
use std::rc::Rc;

use tempfile::NamedTempFile;

use crate::Message;
use crate::limits::{SEGMENT_BYTES, SHORT_QUEUE_BYTES};

const FILE_BUFFER_BYTES: usize = 32 << 10;
const LENGTH_BYTES: u64 = size_of::<u32>() as u64;

/// A message could not be kept.
#[derive(Debug, thiserror::Error)]
pub enum Overflow {
    #[error("the waiting messages exceed their quota of {} MiB on disk", .0 >> 20)]
    Quota(u64),
    #[error("cannot keep waiting messages on disk: {0}")]
    Disk(#[from] io::Error),
}

/// The memory and the disk space that backlogs share.
pub struct Room {
    folder: PathBuf,
    memory_limit: usize,
    disk_limit: u64,
    memory: Cell<usize>,
    disk: Cell<u64>,
}

impl Room {
    /// Its files have no names, so none outlives the process.
    pub fn new(folder: PathBuf, memory_limit: usize, disk_limit: u64) -> Rc<Self> {
        Rc::new(Self { folder, memory_limit, disk_limit, memory: 0.into(), disk: 0.into() })
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory.get()
    }

    pub fn disk_bytes(&self) -> u64 {
        self.disk.get()
    }
}

pub struct Backlog {
    room: Rc<Room>,
    /// Oldest first. Memory that comes free is used again, so only the excess goes to disk.
    stretches: VecDeque<Stretch>,
    memory_bytes: usize,
    /// None is empty.
    segments: VecDeque<Segment>,
    len: usize,
}

enum Stretch {
    InMemory(Message),
    /// This many messages of the segments.
    OnDisk(usize),
}

struct Segment {
    writer: BufWriter<File>,
    reader: BufReader<File>,
    bytes: u64,
    unread: usize,
}

impl Backlog {
    pub fn new(room: Rc<Room>) -> Self {
        let (stretches, segments) = Default::default();
        Self { room, stretches, memory_bytes: 0, segments, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// It is on disk, and half the quota is gone.
    pub(crate) fn is_congested(&self) -> bool {
        !self.segments.is_empty() && self.room.disk.get() > self.room.disk_limit / 2
    }

    pub fn push(&mut self, message: Message) -> Result<(), Overflow> {
        let weight = message.weight();
        let fits = self.room.memory.get() + weight <= self.room.memory_limit
            || self.memory_bytes + weight <= SHORT_QUEUE_BYTES;
        if fits {
            self.memory_bytes += weight;
            self.room.memory.update(|bytes| bytes + weight);
            self.stretches.push_back(Stretch::InMemory(message));
        } else {
            self.spill(&message)?;
            match self.stretches.back_mut() {
                Some(Stretch::OnDisk(count)) => *count += 1,
                _ => self.stretches.push_back(Stretch::OnDisk(1)),
            }
        }
        self.len += 1;
        Ok(())
    }

    pub fn pop(&mut self) -> Result<Option<Message>, Overflow> {
        let message = match self.stretches.pop_front() {
            None => return Ok(None),
            Some(Stretch::InMemory(message)) => {
                self.memory_bytes -= message.weight();
                self.room.memory.update(|bytes| bytes - message.weight());
                message
            }
            Some(Stretch::OnDisk(count)) => {
                if count > 1 {
                    self.stretches.push_front(Stretch::OnDisk(count - 1));
                }
                self.read()?
            }
        };
        self.len -= 1;
        Ok(Some(message))
    }

    fn spill(&mut self, message: &Message) -> Result<(), Overflow> {
        let bytes = LENGTH_BYTES + message.0.len() as u64;
        if self.room.disk.get() + bytes > self.room.disk_limit {
            return Err(Overflow::Quota(self.room.disk_limit));
        }
        // A file's space comes back only as a whole, so it is a small part of the quota.
        let full = SEGMENT_BYTES.min(self.room.disk_limit / 16);
        if self.segments.back().is_none_or(|segment| segment.bytes >= full) {
            let file = NamedTempFile::new_in(&self.room.folder)?;
            let reader = BufReader::with_capacity(FILE_BUFFER_BYTES, file.reopen()?);
            let writer = BufWriter::with_capacity(FILE_BUFFER_BYTES, file.into_file());
            self.segments.push_back(Segment { writer, reader, bytes: 0, unread: 0 });
        }
        let segment = self.segments.back_mut().expect("there is one now");
        segment.writer.write_all(&(message.0.len() as u32).to_be_bytes())?;
        segment.writer.write_all(&message.0)?;
        segment.bytes += bytes;
        segment.unread += 1;
        self.room.disk.update(|total| total + bytes);
        Ok(())
    }

    fn read(&mut self) -> io::Result<Message> {
        let segment = self.segments.front_mut().expect("a stretch on disk has a segment");
        segment.writer.flush()?;
        let mut length = [0; LENGTH_BYTES as usize];
        segment.reader.read_exact(&mut length)?;
        let mut buffer = vec![0; u32::from_be_bytes(length) as usize];
        segment.reader.read_exact(&mut buffer)?;
        segment.unread -= 1;
        if segment.unread == 0 {
            self.room.disk.update(|total| total - segment.bytes);
            self.segments.pop_front();
        }
        Ok(Message(buffer.into()))
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        let on_disk: u64 = self.segments.iter().map(|segment| segment.bytes).sum();
        self.room.disk.update(|bytes| bytes - on_disk);
        self.room.memory.update(|bytes| bytes - self.memory_bytes);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::BasicProperties;

    fn message(number: u32, len: usize) -> Message {
        Message::new("", "queue", &BasicProperties::default(), &number.to_be_bytes().repeat(len))
    }

    #[test]
    fn order_holds_as_messages_alternate_between_memory_and_disk() {
        let mut random = SmallRng::seed_from_u64(1);
        let room = Room::new(std::env::temp_dir(), 64 << 10, 16 << 20);
        let (mut backlog, mut model) = (Backlog::new(room.clone()), VecDeque::new());
        let mut returned_to_memory = false;
        for number in 0..5000 {
            if random.random_bool(if number % 1000 < 500 { 0.7 } else { 0.3 }) {
                let message = message(number, random.random_range(0..3000));
                let (memory, disk) = (room.memory_bytes(), room.disk_bytes());
                model.push_back(message.clone());
                backlog.push(message).unwrap();
                returned_to_memory |= disk > 0 && room.memory_bytes() > memory;
            } else {
                assert_eq!(backlog.pop().unwrap(), model.pop_front());
            }
            assert!(backlog.len() == model.len() && room.memory_bytes() <= 64 << 10);
        }
        drop(backlog);
        assert!(returned_to_memory && (room.memory_bytes(), room.disk_bytes()) == (0, 0));
    }
}
