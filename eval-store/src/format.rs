//! What a shard holds: a file of payloads, in parts, and a database.
//!
//! | Key | Value |
//! |---|---|
//! | `i`, part number | A [`Part`] |
//! | `n` or `t`, block, side, sequence number | [`Span`]s, each after its length |
//!
//! One scan of the spans thus meets each block's tasks, then its deliveries, then its responses, each in order
//! of arrival, and reads no payloads but the smallest.

use crate::StoreError;
use crate::block::Block;

/// Rises with each change to this file that an older Smial would misread.
pub(crate) const VERSION: u32 = 1;

/// Payloads are cut into parts of this size, which bounds what reading one of them costs.
pub(crate) const PART_BYTES: usize = 64 << 10;

/// Fewer bytes of payload than this stay in their spans.
pub(crate) const INLINE_BYTES: usize = 1 << 10;

pub(crate) const DIGEST_BYTES: usize = size_of::<u128>();

pub(crate) const PAYLOAD_FILE: &str = "PAYLOADS";

/// Sorts before the spans, so that their scan never meets it.
const INDEX: u8 = b'i';
const NUMBERS: u8 = b'n';
const TEXT: u8 = b't';

/// The three sides of a record, which arrive apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Task,
    Delivery,
    Response,
}

impl Side {
    pub const ALL: [Self; 3] = [Self::Task, Self::Delivery, Self::Response];
}

pub(crate) fn spans_key(block: Block, side: Side, sequence: u64) -> [u8; 18] {
    let (kind, number) = match block {
        Block::Numbers(number) => (NUMBERS, number),
        Block::Text(hash) => (TEXT, hash),
    };
    let mut key = [kind; 18];
    key[1..9].copy_from_slice(&number.to_be_bytes());
    key[9] = side as u8;
    key[10..].copy_from_slice(&sequence.to_be_bytes());
    key
}

pub(crate) fn parse_spans_key(key: &[u8]) -> Result<(Block, Side), StoreError> {
    let parse = || {
        let (kind, rest) = key.split_first()?;
        let (number, rest) = rest.split_first_chunk()?;
        let block = match *kind {
            NUMBERS => Block::Numbers(u64::from_be_bytes(*number)),
            TEXT => Block::Text(u64::from_be_bytes(*number)),
            _ => return None,
        };
        Some((block, *Side::ALL.get(usize::from(*rest.first()?))?))
    };
    parse().ok_or_else(|| StoreError::damaged("a key has an unknown form"))
}

pub(crate) fn part_key(number: u64) -> [u8; 9] {
    let mut key = [INDEX; 9];
    key[1..].copy_from_slice(&number.to_be_bytes());
    key
}

/// Where up to [`PART_BYTES`] of payloads lie in the file.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Part {
    #[prost(uint64, tag = "1")]
    pub offset: u64,
    #[prost(uint32, tag = "2")]
    pub len: u32,
    /// The 64-bit XXH3 of those bytes.
    #[prost(fixed64, tag = "3")]
    pub hash: u64,
    /// They are an LZ4 block, after its raw size.
    #[prost(bool, tag = "4")]
    pub compressed: bool,
}

/// One side of records that have consecutive IDs and differ only in the bytes of their payloads.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Span {
    /// The first integer ID's place in its block.
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    #[prost(bytes = "vec", tag = "2")]
    pub text_id: Vec<u8>,
    #[prost(uint32, tag = "3")]
    pub count: u32,
    /// `sent`, `delivered` or `answered`, by side.
    #[prost(uint64, tag = "4")]
    pub stamp_ns: u64,
    /// The expected result or the response, by side.
    #[prost(message, tag = "5")]
    pub payload: Option<Strings>,
    #[prost(string, tag = "6")]
    pub label: String,
    /// 0 for the same as `sent`.
    #[prost(uint64, tag = "7")]
    pub planned_ns: u64,
    #[prost(uint64, tag = "8")]
    pub time_limit_ns: u64,
    #[prost(uint64, tag = "9")]
    pub warmup: u64,
    #[prost(uint64, tag = "10")]
    pub reason: u64,
    #[prost(message, tag = "11")]
    pub detail: Option<Strings>,
    #[prost(message, repeated, tag = "12")]
    pub measures: Vec<Measured>,
}

/// Byte strings of one length, which is not 0, end to end.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Strings {
    #[prost(uint64, tag = "1")]
    pub len: u64,
    /// A digest stands for each string.
    #[prost(bool, tag = "2")]
    pub digests: bool,
    /// The bytes, unless they are in parts.
    #[prost(bytes = "vec", tag = "3")]
    pub inline: Vec<u8>,
    /// The number of the first part times [`PART_BYTES`], plus the offset in it.
    #[prost(uint64, tag = "4")]
    pub address: u64,
}

impl Strings {
    /// The bytes that each string takes up.
    pub fn width(&self) -> usize {
        stored_width(self.len, self.digests)
    }
}

pub(crate) fn stored_width(len: u64, digests: bool) -> usize {
    if digests { DIGEST_BYTES } else { len as usize }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Measured {
    #[prost(string, tag = "1")]
    pub name: String,
    /// The bits of an `f64`, since Protobuf's `double` would lose the sign of zero.
    #[prost(fixed64, tag = "2")]
    pub bits: u64,
}
