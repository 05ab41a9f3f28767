//! BIP-39 phrases in English, by their checksum.

use std::ops::Range;

use sha2::{Digest, Sha256};

use super::Sink;
use crate::bytes::{LETTER, LIST_GAP};
use crate::rule::Rule;
use crate::text::Text;

/// The shortest phrase is 47 bytes, so a probe at this stride has three of its words ahead of it.
const STRIDE: usize = 36;
const MAX_GAP: usize = 24;
/// How far before a rescanned range a phrase that reaches into it can start.
const LOOK_BACK: usize = 320;
const CHECKSUM_WORK: usize = 24;
const SLOTS: usize = 1 << 13;

/// The word list as a hash table. A word has at most eight letters, so it is one integer.
pub(super) struct Words {
    /// One more than the word's number, or 0.
    slots: Box<[u16; SLOTS]>,
    packed: Vec<u64>,
    /// One bit for each word's hash, which turns most other words away without a branch.
    filter: Box<[u64; 1024]>,
}

fn pack(word: &[u8]) -> u64 {
    word.iter()
        .rev()
        .fold(0, |packed, &b| packed << 8 | u64::from(b | 0x20))
}

fn hash(packed: u64) -> usize {
    (packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize
}

fn slot(packed: u64) -> usize {
    hash(packed) % SLOTS
}

/// The letters at `at`, packed, and how many of the next eight bytes they are.
#[inline(always)]
fn letters(text: Text<'_>, at: usize) -> (u64, usize) {
    const ONES: u64 = u64::MAX / 255;
    let Some(&chunk) = text.after(at, 8).first_chunk::<8>() else {
        let word = text.take(at, &LETTER, 8);
        return (pack(word), word.len());
    };
    let lower = u64::from_le_bytes(chunk) | (ONES * 0x20);
    let low_bits = lower & (ONES * 0x7f);
    let is_letter = (low_bits + ONES * (0x80 - 0x61)) & !(low_bits + ONES * (0x80 - 0x7b)) & !lower;
    let len = (!is_letter & (ONES * 0x80)).trailing_zeros() / 8;
    (lower & u64::MAX.unbounded_shr(64 - 8 * len), len as usize)
}

impl Words {
    pub(super) fn new() -> Self {
        let packed: Vec<u64> = bip39::Language::English
            .word_list()
            .iter()
            .map(|word| pack(word.as_bytes()))
            .collect();
        let mut slots = Box::new([0; SLOTS]);
        for (number, &word) in (1..).zip(&packed) {
            let mut at = slot(word);
            while slots[at] != 0 {
                at = (at + 1) % SLOTS;
            }
            slots[at] = number;
        }
        let mut filter = Box::new([0; 1024]);
        packed
            .iter()
            .map(|&word| hash(word))
            .for_each(|bit| filter[bit / 64] |= 1 << (bit % 64));
        Self {
            slots,
            packed,
            filter,
        }
    }

    #[inline]
    fn number(&self, word: u64) -> Option<u16> {
        let mut at = slot(word);
        loop {
            let number = self.slots[at % SLOTS].checked_sub(1)?;
            if self.packed.get(usize::from(number)) == Some(&word) {
                return Some(number);
            }
            at += 1;
        }
    }

    /// The longest list word at `at` that ends at a boundary: its number and its end.
    #[inline]
    fn word(&self, text: Text<'_>, at: usize) -> Option<(u16, usize)> {
        let (word, len) = letters(text, at);
        let whole = self
            .number(word)
            .filter(|_| !LETTER.has(text.at(at + len)))
            .map(|number| (number, at + len));
        if whole.is_some() || text.seams.is_empty() {
            return whole;
        }
        let mut ends = text.seams.inside(at + 2..at + len + 1).rev();
        ends.find_map(|end| Some((self.number(word & u64::MAX >> (64 - 8 * (end - at)))?, end)))
    }

    pub(super) fn find(&self, text: Text<'_>, range: Range<usize>, sink: &mut dyn Sink) {
        let mut done = range.start.saturating_sub(LOOK_BACK);
        let mut probe = range.start;
        while probe + 11 <= range.end {
            if self.is_in_list(text, probe) {
                let from = if probe == range.start {
                    done
                } else {
                    done.max(probe.saturating_sub(STRIDE + 8))
                };
                done =
                    self.read_lists(text, from, probe + 8 + MAX_GAP, range.end + LOOK_BACK, sink);
                if !sink.wants(Rule::SeedPhrase) || !sink.spend(done.saturating_sub(from)) {
                    return;
                }
            }
            probe = done.max(probe + STRIDE);
        }
    }

    #[inline]
    fn is_in_list(&self, text: Text<'_>, probe: usize) -> bool {
        let word_end = probe + letters(text, probe).1 * usize::from(LETTER.has(text.prior(probe)));
        if !text.seams.is_near(probe) && self.is_prose(text, word_end) {
            return false;
        }
        let mut seams = text.seams.inside(probe.saturating_sub(1)..word_end);
        self.three_follow(text, word_end).is_some()
            || seams.any(|at| self.three_follow(text, at).is_some())
    }

    /// Whether one of the next three words, each a byte from the last, is surely not in the list.
    #[inline]
    fn is_prose(&self, text: Text<'_>, mut at: usize) -> bool {
        let (mut is_word, mut is_prose) = (!LETTER.has(text.at(at)), false);
        for _ in 0..3 {
            let (word, len) = letters(text, at + 1);
            let bit = hash(word);
            is_word &= len > 0;
            is_prose |= is_word & (self.filter[bit / 64] >> (bit % 64) & 1 == 0);
            at += 1 + len;
        }
        is_prose
    }

    #[inline]
    fn three_follow(&self, text: Text<'_>, mut at: usize) -> Option<()> {
        for _ in 0..3 {
            at = self.word(text, text.skip(at, &LIST_GAP, MAX_GAP))?.1;
        }
        Some(())
    }

    /// Checks each list of words that starts in `from..until`, and returns where it stopped.
    fn read_lists(
        &self,
        text: Text<'_>,
        from: usize,
        until: usize,
        limit: usize,
        sink: &mut dyn Sink,
    ) -> usize {
        let mut list = List::default();
        let mut at = from;
        while at < limit && (at < until || list.len > 0) {
            let start = text.skip(at, &LIST_GAP, MAX_GAP);
            let opens = !LETTER.has(text.prior(start)) || text.seams.has(start);
            let Some((number, end)) = opens.then(|| self.word(text, start)).flatten() else {
                list.len = 0;
                at = start + 1;
                while LETTER.has(text.at(at)) && !text.seams.has(at) && at < until {
                    at += 1;
                }
                continue;
            };
            list.push(number, start, Gap::of(text.after(at, start - at)));
            if let Some(start) = list.phrase(sink) {
                sink.hit(Rule::SeedPhrase, start);
                return end;
            }
            at = end;
        }
        at
    }
}

/// What stands before a word.
#[derive(Clone, Copy, Default, PartialEq)]
enum Gap {
    #[default]
    Line,
    Space,
    Comma,
    Sentence,
}

impl Gap {
    fn of(gap: &[u8]) -> Gap {
        let has = |signs: &[u8]| gap.iter().any(|b| signs.contains(b));
        if has(b".:") && !gap.iter().any(u8::is_ascii_digit) {
            Gap::Sentence
        } else if gap.is_empty() || has(b"\n") {
            Gap::Line
        } else if has(b",;") {
            Gap::Comma
        } else {
            Gap::Space
        }
    }
}

/// The last 24 list words in a row.
#[derive(Default)]
struct List {
    words: [(u16, Gap, usize); 24],
    len: usize,
}

impl List {
    fn push(&mut self, number: u16, start: usize, gap: Gap) {
        if gap == Gap::Sentence {
            self.len = 0;
        }
        self.words[self.len % 24] = (number, gap, start);
        self.len += 1;
    }

    /// The start of a phrase that ends with the last word.
    fn phrase(&self, sink: &mut dyn Sink) -> Option<usize> {
        for count in [12, 15, 18, 21, 24]
            .into_iter()
            .take_while(|&count| count <= self.len)
        {
            let words = || (self.len - count..self.len).map(|i| self.words[i % 24]);
            // One in sixteen runs of twelve words passes the checksum. A phrase is set out evenly,
            // while prose has commas here and there.
            let has = |kind| words().skip(1).any(|(_, gap, _)| gap == kind);
            if has(Gap::Comma) && has(Gap::Space) || !sink.spend(CHECKSUM_WORK) {
                return None;
            }
            if passes_checksum(words().map(|(number, ..)| number), count) {
                return words().next().map(|(.., start)| start);
            }
        }
        None
    }
}

fn passes_checksum(numbers: impl Iterator<Item = u16>, count: usize) -> bool {
    let mut bytes = [0u8; 33];
    let mut out = bytes.iter_mut();
    let (mut pending, mut bits) = (0u32, 0);
    for number in numbers {
        (pending, bits) = (pending << 11 | u32::from(number), bits + 11);
        while bits >= 8 {
            bits -= 8;
            out.next()
                .into_iter()
                .for_each(|byte| *byte = (pending >> bits) as u8);
        }
    }
    let checksum_bits = count / 3;
    let digest = Sha256::digest(crate::bytes::slice(&bytes, 0, checksum_bits * 4));
    u32::from(digest[0]) >> (8 - checksum_bits) == pending & ((1 << checksum_bits) - 1)
}
