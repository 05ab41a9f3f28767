//! Reads record batches, and writes them anew with other records.

use std::borrow::Cow;

use bytes::Buf;
use thymus_record_batch::{
    ATTRIBUTES_AT, COUNT_AT, LAST_OFFSET_DELTA_AT, LEADER_EPOCH_AT, LENGTH_AT, MAGIC_AT,
    RECORDS_AT, Record, set_checksum,
};

use crate::compression::decompress;

/// In the attributes' second byte.
const CODEC_BITS: u8 = 0b111;
const CONTROL_BIT: u8 = 1 << 5;

/// A whole batch in the current format.
#[derive(Clone, Copy)]
pub struct Batch<'a>(pub &'a [u8]);

impl<'a> Batch<'a> {
    /// The batches that `bytes` begin with. A broker may cut the last one short.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let length = LEADER_EPOCH_AT + bytes.get(LENGTH_AT..)?.try_get_u32().ok()? as usize;
            let is_current = length >= RECORDS_AT && bytes.get(MAGIC_AT) == Some(&2);
            is_current.then(|| bytes.split_off(..length).map(Self))?
        })
    }

    fn number_at(self, at: usize) -> i32 {
        (&self.0[at..]).get_i32()
    }

    pub fn first_offset(mut self) -> i64 {
        self.0.get_i64()
    }

    pub fn last_offset_delta(self) -> i64 {
        self.number_at(LAST_OFFSET_DELTA_AT).into()
    }

    pub fn count(self) -> u64 {
        self.number_at(COUNT_AT).max(0) as u64
    }

    /// The bytes of its records. None for a transaction's marker, and for what cannot be opened.
    pub fn open(self) -> Option<Cow<'a, [u8]>> {
        let attributes = self.0[ATTRIBUTES_AT + 1];
        (attributes & CONTROL_BIT == 0)
            .then(|| decompress(attributes & CODEC_BITS, &self.0[RECORDS_AT..]))?
    }

    pub fn payload_bytes(self) -> Option<usize> {
        Some(records(&self.open()?)?.iter().map(payload_bytes).sum())
    }

    /// Appends a batch like this one to `out`, with these `count` records and no compression.
    pub fn rewrite(self, records: &[u8], count: i32, last_offset_delta: i64, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(&self.0[..RECORDS_AT]);
        out.extend(records);
        let batch = &mut out[start..];
        for (at, number) in [
            (LENGTH_AT, (batch.len() - LEADER_EPOCH_AT) as i32),
            (LAST_OFFSET_DELTA_AT, last_offset_delta as i32),
            (COUNT_AT, count),
        ] {
            batch[at..][..4].copy_from_slice(&number.to_be_bytes());
        }
        batch[ATTRIBUTES_AT + 1] &= !CODEC_BITS;
        set_checksum(batch);
    }
}

/// None if one is malformed.
pub fn records(mut opened: &[u8]) -> Option<Vec<Record<'_>>> {
    std::iter::from_fn(|| (!opened.is_empty()).then(|| Record::read(&mut opened))).collect()
}

/// What a record costs under a throttle of bytes.
pub fn payload_bytes(record: &Record<'_>) -> usize {
    [record.key, record.value]
        .into_iter()
        .flatten()
        .map(<[u8]>::len)
        .sum()
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use kafka_protocol::records::{
        self, Compression, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions,
        TimestampType,
    };
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn encoded(values: &[Option<Vec<u8>>]) -> Vec<u8> {
        let record = |(number, value): (i32, &Option<Vec<u8>>)| records::Record {
            transactional: false,
            control: false,
            delete_horizon: false,
            partition_leader_epoch: 3,
            producer_id: 7,
            producer_epoch: 0,
            timestamp_type: TimestampType::Creation,
            offset: 40 + i64::from(number),
            sequence: number,
            timestamp: 1000 + i64::from(number),
            key: Some("key".into()),
            value: value.clone().map(Bytes::from),
            headers: [("name".into(), Some("value".into()))].into(),
        };
        let (all, mut bytes) = (Vec::from_iter((0..).zip(values).map(record)), Vec::new());
        let options = RecordEncodeOptions {
            version: 2,
            compression: Compression::None,
        };
        RecordBatchEncoder::encode(&mut bytes, &all, &options).unwrap();
        bytes
    }

    fn values() -> impl Strategy<Value = Vec<Option<Vec<u8>>>> {
        vec(proptest::option::of(vec(any::<u8>(), 0..200)), 1..8)
    }

    proptest! {
        #![proptest_config(thymus_seeded::config(26))]

        #[test]
        fn a_batch_with_new_values_is_what_the_library_would_have_written(old in values(), mut new in values()) {
            new.truncate(old.len());
            let bytes = encoded(&old);
            let (batch, mut written, mut out) = (Batch::all(&bytes).next().unwrap(), Vec::new(), Vec::new());
            for (record, value) in records(&batch.open().unwrap()).unwrap().iter().zip(&new) {
                record.write(value.as_deref(), &mut written);
            }
            batch.rewrite(&written, new.len() as i32, new.len() as i64 - 1, &mut out);
            let read = |bytes: Vec<u8>| RecordBatchDecoder::decode(&mut Bytes::from(bytes)).unwrap().records;
            prop_assert_eq!(read(out), read(encoded(&new)));
        }

        #[test]
        fn damaged_batches_are_read_within_their_bytes_or_not_at_all(
            values in values(), damage in vec(any::<(prop::sample::Index, u8)>(), 1..4), codec in 0..8_u8,
        ) {
            let mut bytes = encoded(&values).repeat(2);
            bytes[ATTRIBUTES_AT + 1] = codec;
            damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            prop_assert!(Batch::all(&bytes).map(|batch| batch.0.len()).sum::<usize>() <= bytes.len());
            for batch in Batch::all(&bytes) {
                prop_assert!(batch.payload_bytes().unwrap_or(0) <= batch.open().map_or(0, |it| it.len()));
            }
        }
    }

    #[test]
    fn a_batch_that_opens_past_the_limit_is_left_alone() {
        let zeros = vec![0; crate::limits::OPENED_BATCH_BYTES + 1];
        for (length, opens) in [(1000, true), (zeros.len(), false)] {
            let snappy = snap::raw::Encoder::new()
                .compress_vec(&zeros[..length])
                .unwrap();
            let mut zstd = vec![0; 1 << 16];
            let end = zstd_safe::compress(&mut zstd[..], &zeros[..length], 1).unwrap();
            assert_eq!(decompress(2, &snappy).is_some(), opens);
            assert_eq!(decompress(4, &zstd[..end]).is_some(), opens);
        }
    }
}
