//! Opens the records of a batch, in each of Kafka's four codecs, up to a limit.

use std::borrow::Cow;
use std::io::Read;

use bytes::Buf;

use crate::limits::OPENED_BATCH_BYTES as LIMIT;

/// Java's client writes Snappy in blocks, after this and two version numbers.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;

/// None if they are malformed or past the limit.
pub fn decompress(codec: u8, records: &[u8]) -> Option<Cow<'_, [u8]>> {
    let opened = match codec {
        0 => return Some(records.into()),
        1 => read(flate2::read::MultiGzDecoder::new(records)),
        2 => snappy(records),
        3 => read(lz4_flex::frame::FrameDecoder::new(records)),
        4 => zstd(records),
        _ => None,
    };
    opened.map(Cow::Owned)
}

fn read(decoder: impl Read) -> Option<Vec<u8>> {
    let mut opened = Vec::new();
    let length = decoder
        .take(LIMIT as u64 + 1)
        .read_to_end(&mut opened)
        .ok()?;
    (length <= LIMIT).then_some(opened)
}

fn snappy(records: &[u8]) -> Option<Vec<u8>> {
    let mut opened = Vec::new();
    let mut add = |block: &[u8]| {
        let (start, length) = (opened.len(), snap::raw::decompress_len(block).ok()?);
        opened.resize(Some(start + length).filter(|&end| end <= LIMIT)?, 0);
        snap::raw::Decoder::new()
            .decompress(block, &mut opened[start..])
            .ok()
    };
    if records.starts_with(XERIAL_MAGIC) {
        let mut rest = records.get(XERIAL_HEADER_BYTES..)?;
        while let Ok(length) = rest.try_get_u32() {
            add(rest.split_off(..length as usize)?)?;
        }
    } else {
        add(records)?;
    }
    Some(opened)
}

/// A frame need not say how large it will be.
fn zstd(records: &[u8]) -> Option<Vec<u8>> {
    [LIMIT >> 9, LIMIT >> 4, LIMIT]
        .into_iter()
        .find_map(|room| {
            let mut opened = vec![0; room];
            let length = zstd_safe::decompress(&mut opened[..], records).ok()?;
            opened.truncate(length);
            Some(opened)
        })
}
