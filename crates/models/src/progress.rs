//! What a stream has said so far. Each API's decoder writes here, and `ChatStream` reads.

use std::collections::VecDeque;

use thymus_messages::Usage;

use crate::Chunk;
use crate::answer::{Heading, Piece};
use crate::size::Tally;

/// Empty events before the first content say nothing after the first few, and are dropped.
const MAX_HELD_BACK: usize = 4;

pub(crate) struct Progress {
    pub heading: Heading,
    pub ready: VecDeque<Chunk>,
    /// Whether real content has arrived.
    pub begun: bool,
    /// Whether every choice has its finish reason.
    pub finished: bool,
    /// Whether the API's terminator has arrived.
    pub terminated: bool,
    pub finish_reason: Option<String>,
    pub output: Tally,
    reported: Option<Usage>,
    /// Whether `reported` covers all the output so far.
    up_to_date: bool,
    prompt_estimate: u64,
}

impl Progress {
    pub fn new(model: &str, prompt_estimate: u64) -> Self {
        Self {
            heading: Heading::new(model),
            ready: VecDeque::new(),
            begun: false,
            finished: false,
            terminated: false,
            finish_reason: None,
            output: Tally::default(),
            reported: None,
            up_to_date: false,
            prompt_estimate,
        }
    }

    /// Queues a chunk. It is `real` if it has text, reasoning, a tool call or a finish reason.
    pub fn push(&mut self, chunk: Chunk, real: bool) {
        self.begun |= real;
        if self.begun || self.ready.len() < MAX_HELD_BACK {
            self.ready.push_back(chunk);
        }
    }

    /// Queues a translated piece, unless it is empty.
    pub fn say(&mut self, piece: Piece) {
        if piece.is_empty() {
            return;
        }
        piece.count(&mut self.output);
        self.outdate_usage();
        if let Some(reason) = piece.finish_reason {
            self.finish_reason = Some(reason.to_owned());
            self.finished = true;
        }
        let chunk = self.heading.chunk(piece, !self.begun);
        self.push(chunk, true);
    }

    /// Notes the backend's counts, which are totals and never increments.
    pub fn report(&mut self, usage: Option<Usage>) {
        if usage.is_some() {
            self.reported = usage;
            self.up_to_date = true;
        }
    }

    /// Notes that there is output which the last report did not count.
    pub fn outdate_usage(&mut self) {
        self.up_to_date = false;
    }

    pub fn usage(&self) -> Usage {
        let known = self.reported.unwrap_or(Usage {
            prompt_tokens: self.prompt_estimate,
            ..Usage::default()
        });
        if self.up_to_date {
            return known;
        }
        Usage {
            completion_tokens: known.completion_tokens.max(self.output.tokens()),
            estimated: true,
            ..known
        }
    }
}
