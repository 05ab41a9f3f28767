//! Classes of bytes, and quick ways to find them.

use std::ops::Range;

/// A set of bytes.
pub(crate) struct Class([bool; 256]);

impl Class {
    const fn of(members: &[u8]) -> Self {
        Self([false; 256]).and(members)
    }

    const fn and(&self, members: &[u8]) -> Self {
        let mut table = self.0;
        let mut i = 0;
        while i < members.len() {
            table[members[i] as usize] = true;
            i += 1;
        }
        Self(table)
    }

    #[inline]
    pub(crate) fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    /// How many bytes at the start of `bytes` are in the class.
    #[inline]
    pub(crate) fn leading(&self, bytes: &[u8]) -> usize {
        bytes.iter().take_while(|&&b| self.has(b)).count()
    }

    /// How many bytes at the end of `bytes` are in the class.
    #[inline]
    pub(crate) fn trailing(&self, bytes: &[u8]) -> usize {
        bytes.iter().rev().take_while(|&&b| self.has(b)).count()
    }

    /// The first run of at least `MIN` members that starts at or after `from`.
    ///
    /// It reads each window from its end, so on ordinary text it skips most bytes.
    pub(crate) fn run<const MIN: usize>(
        &self,
        bytes: &[u8],
        mut from: usize,
    ) -> Option<Range<usize>> {
        loop {
            let window = bytes.get(from..)?.first_chunk::<MIN>()?;
            // A mask of the last few bytes spares a branch that no processor could predict.
            let tail = window.iter().rev().take(8).enumerate();
            let members = tail.fold(0u32, |mask, (i, &b)| mask | u32::from(self.has(b)) << i);
            let mut kept = members.trailing_ones() as usize;
            if kept == 8 {
                kept = self.trailing(window);
            }
            if kept == MIN {
                return Some(from..from + MIN + self.leading(slice(bytes, from + MIN, usize::MAX)));
            }
            from += MIN - kept;
        }
    }
}

pub(crate) static DIGIT: Class = Class::of(b"0123456789");
pub(crate) static HEX: Class = DIGIT.and(b"abcdefABCDEF");
/// Hex digits, and what dumps and array literals put between them.
pub(crate) static HEX_DUMP: Class = HEX.and(b" \t\r\n:,-+xX");
pub(crate) static LETTER: Class =
    Class::of(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
pub(crate) static ALNUM: Class = LETTER.and(b"0123456789");
pub(crate) static WORD: Class = ALNUM.and(b"_");
pub(crate) static URL_SAFE: Class = WORD.and(b"-");
pub(crate) static DOTTED: Class = URL_SAFE.and(b".");
/// Both base64 alphabets.
pub(crate) static BASE64: Class = URL_SAFE.and(b"+/");
pub(crate) static BEARER: Class = BASE64.and(b".~=|:");
/// `+` is a space in a form, so every rule takes it for one and forms need no pass of their own.
pub(crate) static SPACE: Class = Class::of(b" \t\r\n+");
pub(crate) static BLANK: Class = Class::of(b" \t");
/// A line break, with the margin after it.
pub(crate) static LINE_BREAK: Class = SPACE.and(b">#/");
pub(crate) static QUOTE: Class = Class::of(b"\"'`");
pub(crate) static DASH: Class = Class::of(b"-");
pub(crate) static BACKSLASH: Class = Class::of(b"\\");
/// What may follow a setting's name, before the `=` or `:`.
pub(crate) static NAME_END: Class = SPACE.and(b"\"'`]*");
/// What may stand between a PEM header's `BEGIN` and `PRIVATE`.
pub(crate) static LABEL: Class = URL_SAFE.and(b" \t\r\n+");
/// What may stand between the words of a list.
pub(crate) static LIST_GAP: Class = SPACE.and(b"0123456789,;.:()#*-_|>/\"'`");

/// Up to `len` bytes from `start`, and fewer where `bytes` ends.
#[inline]
pub(crate) fn slice(bytes: &[u8], start: usize, len: usize) -> &[u8] {
    let rest = bytes.get(start..).unwrap_or_default();
    rest.get(..len).unwrap_or(rest)
}

/// The first byte at or after `from` that is `wanted`. Given plain comparisons, it vectorises.
#[inline]
pub(crate) fn find(bytes: &[u8], from: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (chunks, rest) = bytes.get(from..)?.as_chunks::<16>();
    for (i, chunk) in chunks.iter().enumerate() {
        if chunk.iter().fold(false, |any, &b| any | wanted(b)) {
            let flags = u128::from_le_bytes(chunk.map(|b| u8::from(wanted(b))));
            return Some(from + i * 16 + flags.trailing_zeros() as usize / 8);
        }
    }
    Some(bytes.len() - rest.len() + rest.iter().position(|&b| wanted(b))?)
}

/// Whether `bytes` starts with `word`, in any case.
#[inline]
pub(crate) fn starts(bytes: &[u8], word: &str) -> bool {
    bytes
        .get(..word.len())
        .is_some_and(|head| head.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether `bytes` ends with `word`, in any case.
#[inline]
pub(crate) fn ends(bytes: &[u8], word: &str) -> bool {
    bytes
        .len()
        .checked_sub(word.len())
        .is_some_and(|at| starts(slice(bytes, at, word.len()), word))
}

/// Where a short stretch of `bytes` last holds `word`, in any case.
pub(crate) fn last(bytes: &[u8], word: &str) -> Option<usize> {
    bytes
        .windows(word.len())
        .rposition(|w| w.eq_ignore_ascii_case(word.as_bytes()))
}

/// The number that `digits` spell.
pub(crate) fn number(digits: &[u8], radix: u32) -> Option<u32> {
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0u32, |n, &b| {
        n.checked_mul(radix)?
            .checked_add(char::from(b).to_digit(radix)?)
    })
}
