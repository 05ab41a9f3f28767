//! Finds every rule's literal in one pass, in any letter case.
//!
//! Three bytes of each literal are hashed into a table. Unlike in an automaton, no look-up waits
//! for the one before, so the processor overlaps them.

use std::ops::Range;

use super::tokens::Token;
use super::{Check, Sink, assigned, headers, neo4j, structured, tokens};
use crate::bytes::slice;
use crate::text::Text;

const TABLE_BITS: u32 = 14;
/// What a check costs, unless it says that it costs more.
const CHECK_WORK: usize = 16;

enum Action {
    Check(Check),
    Token(&'static Token),
}

struct Anchor {
    literal: &'static str,
    /// Where in the literal the hashed bytes start.
    offset: usize,
    action: Action,
}

pub(super) struct Anchors {
    /// For each hash, a place in `buckets`. The first bucket is empty.
    table: Box<[u8; 1 << TABLE_BITS]>,
    buckets: Vec<Vec<Anchor>>,
}

/// Hashes the low three bytes of `word`, without the bit that tells letter case.
#[inline]
fn hash(word: u32) -> usize {
    ((word & 0x00df_dfdf).wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS)) as usize
}

fn hash_at(bytes: &[u8], at: usize) -> usize {
    match *slice(bytes, at, 3) {
        [a, b, c] => hash(u32::from_le_bytes([a, b, c, 0])),
        _ => 0,
    }
}

/// Where `literal` has the three bytes that English is least likely to hold.
fn rarest(literal: &str) -> usize {
    let rarity = |b: &u8| {
        b" etaoinsrhldcumfpgwybv"
            .iter()
            .position(|c| *c == b.to_ascii_lowercase())
            .unwrap_or(26)
    };
    let scores = literal
        .as_bytes()
        .windows(3)
        .map(|three| three.iter().map(rarity).sum::<usize>());
    scores
        .enumerate()
        .max_by_key(|&(_, score)| score)
        .map_or(0, |(at, _)| at)
}

impl Anchors {
    pub(super) fn new() -> Self {
        let checks = [
            headers::ANCHORS,
            structured::ANCHORS,
            neo4j::ANCHORS,
            tokens::ANCHORS,
            assigned::ANCHORS,
        ];
        let checks = checks.into_iter().flatten();
        let checks = checks.flat_map(|&(literals, check)| {
            literals.iter().map(move |&l| (l, Action::Check(check)))
        });
        let tokens = tokens::TOKENS
            .iter()
            .flat_map(|t| t.prefixes.iter().map(move |&l| (l, Action::Token(t))));

        let mut anchors = Self {
            table: Box::new([0; _]),
            buckets: vec![Vec::new()],
        };
        for (literal, action) in checks.chain(tokens) {
            let offset = rarest(literal);
            let slot = &mut anchors.table[hash_at(literal.as_bytes(), offset)];
            if *slot == 0 {
                // Past 255 buckets, the last one is shared: slower, and still right.
                *slot = u8::try_from(anchors.buckets.len()).unwrap_or(u8::MAX);
                anchors.buckets.push(Vec::new());
            }
            anchors.buckets[usize::from(*slot)].push(Anchor {
                literal,
                offset,
                action,
            });
        }
        anchors
    }

    pub(super) fn find(&self, text: Text<'_>, range: Range<usize>, sink: &mut dyn Sink) {
        let mut at = range.start;
        let bytes = slice(text.bytes, 0, range.end + 2);
        while let Some(block) = bytes.get(at..).and_then(|rest| rest.first_chunk::<11>()) {
            let slot = |i: usize| {
                self.table[block[i..]
                    .first_chunk()
                    .map_or(0, |&four| hash(u32::from_le_bytes(four)))]
            };
            let slots: [u8; 8] = std::array::from_fn(slot);
            if slots.iter().fold(0, |any, slot| any | slot) != 0 {
                let mut pending = u64::from_le_bytes(slots);
                while pending != 0 {
                    let i = pending.trailing_zeros() / 8;
                    if !self.confirm(text, at + i as usize, (pending >> (i * 8)) as u8, sink) {
                        return;
                    }
                    pending &= !(0xff << (i * 8));
                }
            }
            at += 8;
        }
        for at in at..bytes.len().saturating_sub(2) {
            let slot = self.table[hash_at(bytes, at)];
            if slot != 0 && !self.confirm(text, at, slot, sink) {
                return;
            }
        }
    }

    /// Runs the checks of the literals that really stand at `at`, and says whether to go on.
    #[inline(never)]
    fn confirm(&self, text: Text<'_>, at: usize, slot: u8, sink: &mut dyn Sink) -> bool {
        for anchor in self.buckets.get(usize::from(slot)).into_iter().flatten() {
            let Some(start) = at.checked_sub(anchor.offset) else {
                continue;
            };
            let Some(end) = text.word(start, anchor.literal) else {
                continue;
            };
            let hit = match anchor.action {
                Action::Check(check) => check(text, start..end, sink),
                Action::Token(token) => token.check(text, start..end, sink),
            };
            sink.offer(hit);
            if !sink.spend(CHECK_WORK) {
                return false;
            }
        }
        true
    }
}
