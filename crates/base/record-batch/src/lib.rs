//! The layout of [Kafka's record batches](https://kafka.apache.org/documentation/#recordbatch).
//!
//! The decoder of `kafka-protocol` copies a record's headers, keeps one of those that share a name,
//! and refuses a name that is not UTF-8. This one borrows, and changes nothing.

use bytes::Buf;

/// Where a batch has the length of all that follows that field.
pub const LENGTH_AT: usize = 8;
/// Where it has its leader's epoch.
pub const LEADER_EPOCH_AT: usize = 12;
/// Where it has its format's version.
pub const MAGIC_AT: usize = 16;
const CHECKSUM_AT: usize = 17;
/// Where it has its attributes. The checksum covers everything from here on.
pub const ATTRIBUTES_AT: usize = 21;
/// Where it has the distance from its first offset to its last.
pub const LAST_OFFSET_DELTA_AT: usize = 23;
/// Where it has its latest timestamp.
pub const MAX_TIMESTAMP_AT: usize = 35;
/// Where it has the number of its records.
pub const COUNT_AT: usize = 57;
/// Where its records begin.
pub const RECORDS_AT: usize = 61;

/// Sets the checksum of a batch that has been changed. It must have a whole header.
pub fn set_checksum(batch: &mut [u8]) {
    let checksum = crc_fast::crc32_iscsi(&batch[ATTRIBUTES_AT..]);
    batch[CHECKSUM_AT..ATTRIBUTES_AT].copy_from_slice(&checksum.to_be_bytes());
}

/// One record of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// The distance from the batch's first timestamp.
    pub timestamp_delta: i64,
    /// The distance from the batch's first offset.
    pub offset_delta: i64,
    /// Its key.
    pub key: Option<&'a [u8]>,
    /// Its value, which a tombstone lacks.
    pub value: Option<&'a [u8]>,
    before_value: &'a [u8],
    after_value: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes one off the front of `records`. It is None if that one is malformed.
    pub fn read(records: &mut &'a [u8]) -> Option<Self> {
        let whole = field(records)??;
        let mut rest = whole;
        let _attributes = rest.try_get_u8().ok()?;
        let (timestamp_delta, offset_delta) = (varint(&mut rest)?, varint(&mut rest)?);
        let key = field(&mut rest)?;
        let before_value = &whole[..whole.len() - rest.len()];
        let value = field(&mut rest)?;
        let after_value = rest;
        for _ in 0..u64::try_from(varint(&mut rest)?).ok()? {
            let (_name, _value) = (field(&mut rest)??, field(&mut rest)?);
        }
        rest.is_empty().then_some(Self {
            timestamp_delta,
            offset_delta,
            key,
            value,
            before_value,
            after_value,
        })
    }

    /// Appends it to `records`, with `value` as its value.
    pub fn write(&self, value: Option<&[u8]>, records: &mut Vec<u8>) {
        let mut length = Vec::new();
        put_varint(value.map_or(-1, |value| value.len() as i64), &mut length);
        let parts = [
            self.before_value,
            &length,
            value.unwrap_or_default(),
            self.after_value,
        ];
        put_varint(parts.iter().map(|part| part.len() as i64).sum(), records);
        parts.iter().for_each(|part| records.extend(*part));
    }
}

/// Bytes that follow their length. The inner None is Kafka's null.
fn field<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match varint(rest)? {
        -1 => Some(None),
        length => rest.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

/// Takes a number of seven bits to the byte off the front of `rest`.
pub fn unsigned_varint(rest: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = rest.try_get_u8().ok()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// A number in zigzag encoding.
fn varint(rest: &mut &[u8]) -> Option<i64> {
    unsigned_varint(rest).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

fn put_varint(number: i64, bytes: &mut Vec<u8>) {
    let mut value = ((number << 1) ^ (number >> 63)) as u64;
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}
