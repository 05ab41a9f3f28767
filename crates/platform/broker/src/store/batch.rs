//! A record batch, kept as its producer wrote it. A compressed one is never opened.

use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::records::{Compression, NO_PARTITION_LEADER_EPOCH, RecordBatchDecoder};
use thymus_record_batch::{
    ATTRIBUTES_AT, LAST_OFFSET_DELTA_AT, LEADER_EPOCH_AT, LENGTH_AT, MAX_TIMESTAMP_AT, RECORDS_AT,
    set_checksum,
};
use tokio::time::Instant;

use super::sequences::Sequence;
use crate::refusal::Refusal;

/// The bit for `LogAppendTime`, in the attributes' second byte.
const BROKER_TIME_BIT: u8 = 1 << 3;
/// What a batch costs in memory beside its bytes.
const OVERHEAD_BYTES: usize = 160;

pub struct Batch {
    pub bytes: Bytes,
    /// The offset of its first record.
    pub first: i64,
    /// The offset after its last record.
    pub end: i64,
    pub first_timestamp: i64,
    pub max_timestamp: i64,
    pub stored: Instant,
    pub was_fetched: bool,
    /// The broker's timestamp, which stands for those of all its records.
    append_time: Option<i64>,
    is_compressed: bool,
}

pub struct Record<'a> {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub is_tombstone: bool,
}

impl Batch {
    /// Checks what a producer sent for one partition, and numbers its records from `first`.
    pub fn parse(
        sent: &Bytes,
        first: i64,
        append_time: Option<i64>,
        now: Instant,
    ) -> Result<(Self, Option<Sequence>), Refusal> {
        let invalid = |why: &str| Refusal::new(ResponseError::InvalidRecord, why);
        let headers = RecordBatchDecoder::decode_batch_info(&mut sent.clone())
            .map_err(|error| Refusal::new(ResponseError::CorruptMessage, error.to_string()))?;
        let [header] = &headers[..] else {
            return Err(invalid("send one batch of format 2 for each partition"));
        };
        if header.transactional || header.control {
            return Err(Refusal::no_transactions());
        }
        // The library has read these fields, so they are there.
        let (length, last_delta, max_timestamp) = (
            (&sent[LENGTH_AT..]).get_i32() as usize,
            (&sent[LAST_OFFSET_DELTA_AT..]).get_i32(),
            (&sent[MAX_TIMESTAMP_AT..]).get_i64(),
        );
        let count = header.record_count;
        if LEADER_EPOCH_AT + length != sent.len() || count < 1 || last_delta != count - 1 {
            return Err(invalid("the batch's length or count of records is wrong"));
        }
        // The checksum covers neither field. The copy also lets go of the rest of the request.
        let mut bytes = sent.to_vec();
        bytes[..LENGTH_AT].copy_from_slice(&first.to_be_bytes());
        bytes[LEADER_EPOCH_AT..][..4].copy_from_slice(&NO_PARTITION_LEADER_EPOCH.to_be_bytes());
        if let Some(time) = append_time {
            bytes[ATTRIBUTES_AT + 1] |= BROKER_TIME_BIT;
            bytes[MAX_TIMESTAMP_AT..][..8].copy_from_slice(&time.to_be_bytes());
            set_checksum(&mut bytes);
        }
        let mut batch = Self {
            bytes: bytes.into(),
            first,
            end: first + i64::from(count),
            first_timestamp: append_time.unwrap_or(header.min_timestamp),
            max_timestamp: append_time.unwrap_or(max_timestamp),
            append_time,
            stored: now,
            was_fetched: false,
            is_compressed: header.compression != Compression::None,
        };
        if !batch.is_compressed {
            // Some producers leave the header's own maximum unset.
            let records = batch.records().into_iter().flatten();
            let latest = records.map(|record| record.timestamp).max();
            batch.max_timestamp = latest.ok_or_else(|| invalid("a record is malformed"))?;
        }
        let sequence = (header.producer_id >= 0).then_some(Sequence {
            producer: header.producer_id,
            epoch: header.producer_epoch,
            first: header.base_sequence,
            count,
        });
        Ok((batch, sequence))
    }

    pub fn weight(&self) -> usize {
        self.bytes.len() + OVERHEAD_BYTES
    }

    pub fn count(&self) -> u64 {
        self.end.abs_diff(self.first)
    }

    /// None if they are compressed or malformed.
    pub fn records(&self) -> Option<Vec<Record<'_>>> {
        if self.is_compressed {
            return None;
        }
        let (mut rest, mut records) = (self.bytes.get(RECORDS_AT..)?, Vec::new());
        for offset in self.first..self.end {
            let record = thymus_record_batch::Record::read(&mut rest)?;
            let timestamp = self.first_timestamp.checked_add(record.timestamp_delta)?;
            if record.offset_delta != offset - self.first {
                return None;
            }
            records.push(Record {
                offset,
                timestamp: self.append_time.unwrap_or(timestamp),
                key: record.key,
                is_tombstone: record.value.is_none(),
            });
        }
        rest.is_empty().then_some(records)
    }
}
