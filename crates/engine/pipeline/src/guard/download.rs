//! Passes a response's body on as it comes, and settles the call by what was in it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use thymus_breaker::Outcome;
use tokio::time::Sleep;
use tower::BoxError;

use super::CallPermit;
use super::upload::Upload;
use crate::judge::{Heard, Judge};
use crate::{Body, Refusal};

/// The outcome is recorded before the caller has the last byte, so its next call meets the new state.
pub(super) struct Download {
    body: Body,
    judge: Judge,
    pass: CallPermit,
    upload: Upload,
    /// Runs while the component is silent.
    silence: Option<Pin<Box<Sleep>>>,
    has_begun: bool,
    /// Whether the server has asked its client something, which a person may take long to answer.
    is_asking: bool,
}

impl Download {
    pub fn new(body: Body, judge: Judge, pass: CallPermit, upload: Upload) -> Self {
        let mut this = Self {
            body,
            judge,
            pass,
            upload,
            silence: None,
            has_begun: false,
            is_asking: false,
        };
        this.settle_if_known(this.body.is_end_stream());
        this
    }

    fn settle_if_known(&mut self, ended: bool) {
        // A stream may run for hours, and a probe must not keep the breaker half-open for that long.
        let is_alive = self.pass.is_probe()
            && self.judge.is_stream()
            && (self.has_begun || self.judge.is_subscription());
        let known = if ended {
            Some(self.judge.at_end())
        } else {
            self.judge.so_far()
        };
        if let Some(outcome) = known.or(is_alive.then_some(Outcome::Success)) {
            self.pass.settle(outcome);
        }
    }

    /// The time-out of an MCP tool whose result is yet to come.
    fn tool_timeout(&self) -> Option<Duration> {
        let is_awaited = self.judge.is_stream() && !self.is_asking;
        self.pass.tool_timeout.filter(|_| is_awaited)
    }

    fn poll_silence(&mut self, cx: &mut Context<'_>) -> Poll<BoxError> {
        let config = &self.pass.component.config;
        // A body of a known length is not being written bit by bit.
        let is_sized = self.body.size_hint().exact().is_some();
        let limit = self.tool_timeout().unwrap_or(match is_sized {
            true => config.timeout().min(config.idle_timeout),
            false => config.idle_timeout,
        });
        ready!(
            self.silence
                .get_or_insert_with(|| Box::pin(tokio::time::sleep(limit)))
                .as_mut()
                .poll(cx)
        );
        // Subscriptions fall silent when there is no news, and often all at once.
        let may_rest = self.judge.is_subscription() || (self.judge.is_stream() && self.has_begun);
        if !may_rest || self.tool_timeout().is_some() {
            self.pass
                .settle(self.upload.blame(Refusal::Timeout(limit)).outcome());
        }
        Poll::Ready(Refusal::Timeout(limit).into())
    }
}

impl http_body::Body for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = &mut *self;
        let Poll::Ready(next) = Pin::new(&mut this.body).poll_frame(cx) else {
            return this.poll_silence(cx).map(|error| Some(Err(error)));
        };
        match &next {
            Some(Ok(frame)) => {
                let heard = this.judge.see(frame);
                // A comment that keeps a stream alive is no sign that the tool is getting on.
                if heard != Heard::Nothing || this.tool_timeout().is_none() {
                    this.silence = None;
                }
                if heard != Heard::Nothing {
                    this.is_asking = heard == Heard::Question;
                }
                this.has_begun = true;
                this.settle_if_known(frame.is_trailers() || this.body.is_end_stream());
            }
            Some(Err(_)) => this
                .pass
                .settle(this.upload.blame(Refusal::Broken).outcome()),
            None => this.settle_if_known(true),
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
