//! Tells which encoding a file has.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::error::Cause;

const NOT_TEXT: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a spreadsheet workbook or a ZIP archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"PAR1\x15", "a Parquet file"),
    (b"%PDF-", "a PDF document"),
    (b"{\\rtf", "rich text"),
    (b"\xff\xfe\0\0", "UTF-32"),
    (b"\0\0\xfe\xff", "UTF-32"),
    (b"\0\0", "binary"),
];

/// The encoding that a file's first bytes prove, if any, and the length of its byte-order mark.
pub(crate) fn sniff(start: &[u8]) -> Result<(Option<&'static Encoding>, usize), Cause> {
    if let Some((_, what)) = NOT_TEXT.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(Cause::NotText(what));
    }
    if let Some((encoding, mark)) = Encoding::for_bom(start) {
        return Ok((Some(encoding), mark));
    }
    // Names and punctuation are ASCII, which UTF-16 pads with a zero byte on one side.
    let pairs = || start.as_chunks::<2>().0.iter().take(64);
    let little = pairs().filter(|[_, second]| *second == 0).count();
    let big = pairs().filter(|[first, _]| *first == 0).count();
    let enough = (pairs().count() / 8).max(2);
    let encoding = if little >= enough && little > 2 * big {
        Some(UTF_16LE)
    } else if big >= enough && big > 2 * little {
        Some(UTF_16BE)
    } else {
        None
    };
    Ok((encoding, 0))
}

/// Decodes a row as UTF-8 or Windows-1252. The first row that is not ASCII settles which.
pub(crate) fn decode<'a>(
    settled: &mut Option<&'static Encoding>,
    bytes: &'a [u8],
) -> Result<Cow<'a, str>, Cause> {
    let (encoding, text) = match str::from_utf8(bytes) {
        Ok(text) if text.is_ascii() => return Ok(text.into()),
        Ok(text) => (UTF_8, text.into()),
        Err(_) if is_western(bytes) => (
            WINDOWS_1252,
            WINDOWS_1252.decode_without_bom_handling(bytes).0,
        ),
        Err(_) => return Err(Cause::Encoding),
    };
    if *settled.get_or_insert(encoding) == encoding {
        Ok(text)
    } else {
        Err(Cause::Encoding)
    }
}

/// Any bytes decode as Windows-1252, so damaged UTF-8 and other scripts are ruled out by shape:
/// Western text has its accented letters alone or in short runs.
fn is_western(bytes: &[u8]) -> bool {
    let (mut sequences, mut strays) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sequences += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        strays += usize::from(!chunk.invalid().is_empty());
    }
    let unassigned = |byte: &u8| matches!(byte, 0x81 | 0x8d | 0x8f | 0x90 | 0x9d);
    let foreign_word = |run: &[u8]| run.iter().all(|&byte| byte >= 0xc0);
    let foreign_phrase = |run: &[u8]| run.iter().all(|&byte| byte > 0xa0);
    sequences < strays
        && !bytes.iter().any(unassigned)
        && !bytes.windows(4).any(foreign_word)
        && !bytes.windows(6).any(foreign_phrase)
}

/// The line of the first byte that is not UTF-8.
pub(crate) fn first_bad_line(bytes: &[u8]) -> u64 {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    1 + valid.matches('\n').count() as u64
}
