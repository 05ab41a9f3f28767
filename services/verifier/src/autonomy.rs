//! What an enrolled agent's level means for its critical tasks. At the lowest, the review is the approval.

use jiff::Timestamp;
use thymus_autonomy::{Action, ActionState, Level};
use thymus_core::{ANONYMOUS, time};
use thymus_fleet::verification::Submission;
use thymus_messages::Ruling;
use thymus_runtime::Problem;
use thymus_sandbox::Capture;

use crate::VerifierState;
use crate::check::Check;

pub(crate) const NEEDS_APPROVAL: &str =
    "autonomy: at level 1, each critical answer of this agent waits for approval";

fn action(check: &Check, level: Level) -> Action {
    Action::new(
        format!("act-{}", check.id),
        &check.agent,
        level,
        format!("critical task {}", check.subject),
        time(check.at),
    )
}

impl VerifierState {
    /// `None` for a user's own request, whose answer thymus does not release.
    pub(crate) fn level_of(&self, submission: &Submission) -> Option<Level> {
        let agent = submission.request.agent.as_deref().unwrap_or(ANONYMOUS);
        submission
            .held
            .as_ref()
            .and(self.trust.restrictions(agent, None, false).level)
    }

    /// Puts an answer that has passed on record, before it is released.
    pub(crate) async fn note_pass(
        &self,
        check: &Check,
        submission: &Submission,
    ) -> Result<(), Problem> {
        let Some(level) = self
            .level_of(submission)
            .filter(|_| check.ruling == Ruling::Passed)
        else {
            return Ok(());
        };
        let (action, request) = (action(check, level), &submission.request);
        let text = format!(
            "{}\n\nThe question was:\n{}",
            request.answer,
            request.question.as_deref().unwrap_or_default()
        );
        let capture = Capture {
            at: Timestamp::now(),
            call: action.what.clone(),
            ..Capture::default()
        }
        .showing(text.as_bytes(), &|text| {
            self.scoring.load().scanner.holds_secret(text)
        });
        self.trust.file(action, Some(&capture)).await
    }

    /// A reviewer's decision counts towards the agent's record. An edit counts as an objection.
    pub(crate) async fn note_review(
        &self,
        check: &Check,
        submission: &Submission,
    ) -> Result<(), Problem> {
        let decision = check.decision.as_ref().and_then(|decision| {
            Some((
                decision.reviewer.clone()?,
                time(decision.at),
                decision.reason.clone().unwrap_or_default(),
            ))
        });
        let Some((level, decided)) = self.level_of(submission).zip(decision) else {
            return Ok(());
        };
        let mut action = action(check, level);
        action.state = match check.ruling {
            Ruling::Approved => ActionState::Done,
            _ => ActionState::Rejected,
        };
        action.is_edited = check.ruling == Ruling::Edited;
        (action.decided, action.tell_at) = (Some(decided), None);
        self.trust.file(action, None).await
    }
}
