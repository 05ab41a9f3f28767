//! Searches one string: apply the rules, take off a wrapper, and apply them again.

use std::cell::RefCell;
use std::ops::Range;

use crate::bytes::slice;
use crate::rule::Rule;
use crate::rules::{Sink, der};
use crate::scanner::{MAX_FINDINGS, Scanner};
use crate::text::{Seams, Text};
use crate::wrappers::rewrite::{Layer, Rewrite, Trail};
use crate::wrappers::{encoded, escapes, lines};

const MAX_STRING: usize = 16 << 20;
/// No built-in rule finds anything shorter than `://:a@`, and no secret shrinks in a wrapper.
const MIN_SECRET: usize = 6;
const MAX_WRAPPERS: usize = 16;
/// Work is counted in bytes read. A string may cost this many times its length...
const WORK_PER_BYTE: usize = 32;
/// ...and an inspection this much on top, so that short strings can be wrapped deeply.
const WORK_PER_INSPECTION: usize = 256 << 10;
/// A thread keeps its buffers between scans, unless they grew for a string longer than this.
const MAX_KEPT: usize = 128 << 10;

/// Why a string is not cleared.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Rule(Rule),
    Pattern(usize),
    Unreadable(&'static str),
}

/// The buffers for one level of base64 or hex.
#[derive(Default)]
struct Scratch {
    current: Layer,
    next: Layer,
    changed: Vec<Range<usize>>,
    trail: Trail,
    decoded: Vec<u8>,
    seams: Seams,
}

thread_local! {
    #[expect(clippy::vec_box, reason = "one is taken and put back for every string")]
    static SPARE: RefCell<Vec<Box<Scratch>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Search<'a> {
    scanner: &'a Scanner,
    hits: Vec<(Cause, usize)>,
    /// The rules that are switched off, or have matched this string already.
    muted: u64,
    work_left: usize,
}

impl Sink for Search<'_> {
    fn hit(&mut self, rule: Rule, at: usize) {
        if self.wants(rule) {
            self.muted |= rule.bit();
            let opaque = Cause::Unreadable("binary data");
            self.note(
                if rule == Rule::Unreadable {
                    opaque
                } else {
                    Cause::Rule(rule)
                },
                at,
            );
        }
    }

    fn wants(&self, rule: Rule) -> bool {
        self.muted & rule.bit() == 0
    }

    fn spend(&mut self, work: usize) -> bool {
        self.work_left = self.work_left.saturating_sub(work);
        self.work_left > 0 && self.hits.len() < MAX_FINDINGS
    }
}

impl<'a> Search<'a> {
    pub(crate) fn new(scanner: &'a Scanner) -> Self {
        Self {
            scanner,
            hits: Vec::new(),
            muted: 0,
            work_left: WORK_PER_INSPECTION,
        }
    }

    /// What `bytes` holds, each cause once. Work that was left undone is a cause too.
    pub(crate) fn run(&mut self, bytes: &[u8]) -> Vec<(Cause, usize)> {
        if bytes.len() > MAX_STRING {
            return vec![(Cause::Unreadable("longer than 16 MiB"), 0)];
        }
        self.muted = self.scanner.disabled;
        self.work_left = self
            .work_left
            .saturating_add((bytes.len() + 8) * WORK_PER_BYTE);
        if bytes.len() < MIN_SECRET && self.scanner.patterns.is_empty() {
            return Vec::new();
        }
        self.text(
            Text {
                bytes,
                seams: Seams::NONE,
            },
            0,
        );
        if self.work_left == 0 {
            self.note(Cause::Unreadable("too costly to scan"), 0);
        }
        std::mem::take(&mut self.hits)
    }

    fn note(&mut self, cause: Cause, at: usize) {
        if self.hits.iter().all(|&(known, _)| known != cause) {
            self.hits.push((cause, at));
        }
    }

    fn text(&mut self, text: Text<'_>, depth: usize) {
        if depth > MAX_WRAPPERS {
            return self.note(Cause::Unreadable("wrapped too deeply"), 0);
        }
        let mut scratch = SPARE
            .try_with(|spare| spare.borrow_mut().pop())
            .ok()
            .flatten()
            .unwrap_or_default();
        self.apply(
            text,
            std::slice::from_ref(&(0..text.bytes.len())),
            &mut scratch.decoded,
        );
        self.unwrap(text, depth, &mut scratch);
        if text.bytes.len() <= MAX_KEPT {
            // This fails only while the thread ends, when the buffers are of no more use.
            let _ = SPARE.try_with(|spare| spare.borrow_mut().push(scratch));
        }
    }

    fn apply(&mut self, text: Text<'_>, ranges: &[Range<usize>], buffer: &mut Vec<u8>) {
        let scanner = self.scanner;
        for range in ranges {
            if self.spend(range.len()) {
                scanner.rules.find(text, range.clone(), self);
            }
        }
        scanner.patterns.find(text.bytes, buffer, |index, at| {
            self.note(Cause::Pattern(index), at)
        });
    }

    /// Undoes escapes and line breaks until none is left, and only then decodes base64 and hex,
    /// so that each encoded run is decoded once and whole.
    fn unwrap(&mut self, original: Text<'_>, mut depth: usize, scratch: &mut Scratch) {
        let Scratch {
            current,
            next,
            changed,
            trail,
            decoded,
            seams,
        } = scratch;
        trail.clear();
        let (mut just_joined, mut may_be_escaped) = (false, true);
        loop {
            let source = if trail.is_empty() {
                original
            } else {
                current.text()
            };
            if !self.spend(source.bytes.len()) {
                return;
            }
            let mut rewrite = Rewrite::new(source, next, changed, trail);
            may_be_escaped = may_be_escaped && escapes::undo(&mut rewrite);
            let unescaped = rewrite.has_edits();
            if !unescaped && !just_joined {
                lines::join(&mut rewrite);
            }
            if !rewrite.finish() {
                break;
            }
            just_joined = !unescaped;
            std::mem::swap(current, next);
            depth += 1;
            if depth > MAX_WRAPPERS {
                return self.note(Cause::Unreadable("wrapped too deeply"), 0);
            }
            let known = self.hits.len();
            self.apply(current.text(), changed, decoded);
            if unescaped {
                for range in changed.iter() {
                    if let Some(at) = der::find(slice(&current.bytes, range.start, range.len())) {
                        self.hit(Rule::PrivateKey, range.start + at);
                    }
                }
            }
            self.relocate(known, |at| trail.origin(at));
        }
        if original.bytes.len() > MAX_KEPT {
            *next = Layer::default();
        }
        let known = self.hits.len();
        let plain = if trail.is_empty() {
            original
        } else {
            current.text()
        };
        encoded::each(plain, decoded, |blob| self.blob(&blob, depth + 1, seams));
        self.relocate(known, |at| trail.origin(at));
    }

    fn blob(&mut self, blob: &encoded::Blob<'_>, depth: usize, seams: &mut Seams) -> bool {
        if let Some(at) = der::find(blob.bytes) {
            self.hit(Rule::PrivateKey, blob.origin(at));
        }
        for range in blob.texts() {
            let known = self.hits.len();
            self.text(blob.text(range.clone(), seams), depth);
            self.relocate(known, |at| blob.origin(range.start + at));
            if !self.spend(32) {
                break;
            }
        }
        self.spend(blob.bytes.len())
    }

    /// Moves the hits after the first `known` to their place in the text around them.
    fn relocate(&mut self, known: usize, origin: impl Fn(usize) -> usize) {
        self.hits
            .iter_mut()
            .skip(known)
            .for_each(|(_, at)| *at = origin(*at));
    }
}
