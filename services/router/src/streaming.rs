//! An answer that is passed on as it is written.

use thymus_messages::TaskResult;
use thymus_models::{ChatRequest, ChatStream, Chunk};
use thymus_service::Problem;

use crate::door::Pass;
use crate::run::{self, Attempt, Run};

/// Content has been sent, so a failure from here on ends the stream: two answers are never spliced.
/// Dropping it closes the backend's connection and charges for what was written so far.
pub(crate) struct Streaming {
    run: Run<ChatRequest>,
    stream: ChatStream,
    attempt: Option<Attempt>,
    /// Whether the chunks themselves have told an OpenAI client how the answer ended.
    pub has_openai_ending: bool,
    _pass: Pass,
}

pub(crate) enum Piece {
    Chunk(Chunk),
    End(Box<TaskResult>),
}

impl Streaming {
    /// Returns once a model has begun to answer, with the route so far, or with the result if none did.
    pub async fn open(mut run: Run<ChatRequest>, pass: Pass) -> (TaskResult, Option<Box<Self>>) {
        match run.answer::<ChatStream>().await {
            Ok((stream, attempt)) => {
                let begun = TaskResult {
                    cost_usd: None,
                    ..run.result(Some(attempt.station().config()))
                };
                (
                    begun,
                    Some(Box::new(Self {
                        run,
                        stream,
                        attempt: Some(attempt),
                        has_openai_ending: false,
                        _pass: pass,
                    })),
                )
            }
            Err(refusal) => (run.refused(refusal), None),
        }
    }

    /// The next piece, or `None` after the end.
    pub async fn next(&mut self) -> Option<Piece> {
        let attempt = self.attempt.as_ref()?;
        let (run, stream) = (&self.run, &mut self.stream);
        let next = async {
            match run.job.terms.deadline {
                Some(_) => tokio::time::timeout_at(run.deadline, stream.next())
                    .await
                    .map_err(|_| run.past_deadline()),
                None => Ok(stream.next().await),
            }
        };
        let next = tokio::select! {
            biased;
            lock = run.router.tripwire.until_locked(run.agent.as_deref()) => Err(lock.into()),
            next = next => next,
        };
        let broke_off = match next {
            Ok(Some(Ok(chunk))) => return Some(Piece::Chunk(chunk)),
            Ok(None) => {
                let (stream, ending) = (&self.stream, self.stream.ending());
                self.has_openai_ending = run::has_openai_form(ending);
                run::why_no_answer(attempt, ending, stream.finish_reason(), stream.refusal())
            }
            Ok(Some(Err(error))) => {
                self.run.mark_failed(attempt, &error);
                // Its own pass was used when it began well, so breaking off counts as another call.
                let pass = attempt
                    .station()
                    .breaker
                    .try_admit(self.run.agent.as_ref())
                    .ok();
                self.run.record(
                    attempt.station(),
                    pass,
                    Err(&error),
                    std::time::Duration::ZERO,
                );
                Some(run::refusal(&attempt.station().config().name, &error))
            }
            Err(refusal) => Some(refusal),
        };
        let finish_reason = self.stream.finish_reason().map(str::to_owned);
        self.end(finish_reason, broke_off)
            .map(|result| Piece::End(Box::new(result)))
    }

    /// The last chunk, for a caller that asked for usage.
    pub fn usage_chunk(&self) -> String {
        self.stream.usage_chunk()
    }

    fn end(
        &mut self,
        finish_reason: Option<String>,
        broke_off: Option<Problem>,
    ) -> Option<TaskResult> {
        Some(self.run.answered(
            self.attempt.take()?,
            self.stream.usage(),
            finish_reason,
            broke_off,
        ))
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        self.end(Some("cancelled".to_owned()), None);
    }
}
