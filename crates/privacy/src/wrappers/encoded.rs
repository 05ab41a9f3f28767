//! Finds runs of base64 and hex, and decodes them from every alignment.

use std::ops::Range;

use super::unicode;
use crate::bytes::{ALNUM, BASE64, HEX, HEX_DUMP, slice};
use crate::text::{Seams, Text};

/// The shortest text that is looked for inside an encoding.
const MIN_TEXT: usize = 9;
/// In long binary data, chance alone makes many short stretches of text.
const MIN_TEXT_IN_LONG: usize = 14;
const LONG: usize = 192;
/// How far into a run a word from the line before or after may reach.
const GLUED: usize = 32;

/// One way to decode a run.
pub(crate) struct Blob<'a> {
    pub(crate) bytes: &'a [u8],
    source: Range<usize>,
    /// Where the encoded data may really start and end, if a path or another line is glued to it.
    edges: [Option<usize>; 3],
}

/// Calls `visit` with each decoding, until it returns false.
pub(crate) fn each(text: Text<'_>, buffer: &mut Vec<u8>, mut visit: impl FnMut(Blob<'_>) -> bool) {
    let mut from = 0;
    while let Some(run) = BASE64.run::<{ MIN_TEXT / 3 * 4 }>(text.bytes, from) {
        from = run.end;
        let chars = slice(text.bytes, run.start, run.len());
        if !may_be_base64(chars) {
            continue;
        }
        let first = text
            .seams
            .inside(run.start..run.end.min(run.start + GLUED))
            .next();
        let last = text
            .seams
            .inside(run.start.max(run.end.saturating_sub(GLUED))..run.end)
            .next_back();
        for start in
            (run.start..run.start + 4).filter(|start| (run.end - start) * 3 / 4 >= MIN_TEXT)
        {
            base64(slice(text.bytes, start, run.end - start), buffer);
            let head = slice(text.bytes, start, GLUED.min(run.end - start));
            let path_end = head
                .as_chunks::<4>()
                .0
                .iter()
                .position(|group| !ALNUM.has(group[3]))
                .map(|i| start + 4 * i + 4);
            let edges = [first, last, path_end].map(|seam| Some(seam?.checked_sub(start)? * 3 / 4));
            if !visit(Blob {
                bytes: buffer,
                source: start..run.end,
                edges,
            }) {
                return;
            }
        }
    }
    from = 0;
    while let Some(run) = HEX_DUMP.run::<{ MIN_TEXT * 2 }>(text.bytes, from) {
        from = run.end;
        for skip in 0..2 {
            hex(slice(text.bytes, run.start, run.len()), skip, buffer);
            if buffer.len() < MIN_TEXT {
                break;
            } else if !visit(Blob {
                bytes: buffer,
                source: run.clone(),
                edges: [None; 3],
            }) {
                return;
            }
        }
    }
}

/// Base64 is rich in capitals, or else in digits. Words and most names have hardly any.
fn may_be_base64(chars: &[u8]) -> bool {
    let count = |kind: fn(&u8) -> bool| chars.iter().filter(|b| kind(b)).count();
    count(u8::is_ascii_uppercase) >= 2 + usize::from(chars.len() >= 20)
        || count(u8::is_ascii_digit) >= 8
            && chars.iter().any(|&b| b.is_ascii_lowercase() && !HEX.has(b))
}

static SEXTETS: [u8; 256] = {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut table = [0; 256];
    let mut i = 0;
    while i < 64 {
        table[alphabet[i] as usize] = i as u8;
        i += 1;
    }
    table[b'-' as usize] = 62;
    table[b'_' as usize] = 63;
    table
};

/// Decodes either alphabet or a mix, cut off anywhere, which strict decoders refuse.
pub(crate) fn base64(chars: &[u8], out: &mut Vec<u8>) {
    let decode = |group: &[u8; 4]| {
        let [_, a, b, c] = group
            .iter()
            .fold(0u32, |bits, &c| {
                bits << 6 | u32::from(SEXTETS[usize::from(c)])
            })
            .to_be_bytes();
        [a, b, c]
    };
    let (groups, rest) = chars.as_chunks::<4>();
    out.clear();
    out.reserve_exact(groups.len() * 3 + 3);
    out.resize(groups.len() * 3, 0);
    out.as_chunks_mut::<3>()
        .0
        .iter_mut()
        .zip(groups)
        .for_each(|(bytes, group)| *bytes = decode(group));
    out.extend(decode(&std::array::from_fn(|i| {
        rest.get(i).copied().unwrap_or(b'A')
    })));
    out.truncate(chars.len() * 3 / 4);
}

fn hex(chars: &[u8], skip: usize, out: &mut Vec<u8>) {
    let is_prefix = |i: usize| matches!(chars.get(i..i + 2), Some([b'0', b'x' | b'X']));
    let digits = chars.iter().enumerate().filter(|&(i, _)| !is_prefix(i));
    let mut nibbles = digits
        .filter_map(|(_, &c)| char::from(c).to_digit(16))
        .skip(skip);
    out.clear();
    while let (Some(high), Some(low)) = (nibbles.next(), nibbles.next()) {
        out.push((high << 4 | low) as u8);
    }
}

impl Blob<'_> {
    /// About where the decoded byte `at` stands in the encoded text.
    pub(crate) fn origin(&self, at: usize) -> usize {
        self.source.start
            + (at as u64 * self.source.len() as u64 / self.bytes.len().max(1) as u64) as usize
    }

    /// The stretches that are text. A wrong alignment has few, so it costs little.
    pub(crate) fn texts(&self) -> impl Iterator<Item = Range<usize>> {
        let bytes = self.bytes;
        let min = if bytes.len() < LONG {
            MIN_TEXT
        } else {
            MIN_TEXT_IN_LONG
        };
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let window = bytes.get(from..from + min)?;
                if let Some(at) = last_binary(window) {
                    from += at + 1;
                    continue;
                }
                let start = from;
                while let Some(len) = char_len(slice(bytes, from, 4)) {
                    from += len;
                }
                let stretch = slice(bytes, start, from - start);
                from += 1;
                // One byte over and over is padding, and `333…` would decode to itself for ever.
                if stretch.len() >= min && stretch.iter().any(|b| Some(b) != stretch.first()) {
                    return Some(start..start + stretch.len());
                }
            }
        })
    }

    pub(crate) fn text<'a>(&'a self, range: Range<usize>, seams: &'a mut Seams) -> Text<'a> {
        seams.clear();
        for edge in self
            .edges
            .into_iter()
            .flatten()
            .filter(|edge| range.contains(edge))
        {
            seams.insert(edge - range.start);
        }
        Text {
            bytes: slice(self.bytes, range.start, range.len()),
            seams,
        }
    }
}

#[inline]
fn is_control(byte: u8) -> bool {
    // NUL is part of UTF-16 text, and ESC of a terminal's colours.
    (byte < 0x20) & !matches!(byte, 0 | b'\t' | b'\n' | b'\r' | 0x1b)
}

/// The last byte of `window` that its neighbour shows not to be text. It does not branch.
#[inline]
fn last_binary(window: &[u8]) -> Option<usize> {
    let mask = window.array_windows::<2>().fold(0u32, |mask, &[a, b]| {
        let continues = b & 0xc0 == 0x80;
        mask << 1 | u32::from(is_control(a) | (a >= 0xc0) & !continues | (a >= 0xf5))
    });
    (mask != 0).then(|| window.len() - 2 - mask.trailing_zeros() as usize)
}

#[inline]
fn char_len(bytes: &[u8]) -> Option<usize> {
    match *bytes.first()? {
        ascii @ ..0x80 => (!is_control(ascii)).then_some(1),
        _ => unicode::first(bytes).map(char::len_utf8),
    }
}
