//! Hands the verifier a share of the answers that are not critical. No caller waits for that.

use thymus_fleet::verification::Submission;
use thymus_llm::ChatRequest;
use thymus_messages::Privacy;

use super::{Answer, brief};
use crate::run::Run;

impl Run<ChatRequest> {
    /// Draws whether this answer is sampled. Nobody has agreed to have it stored in Kafka, so
    /// whatever is private is left out.
    pub fn draws_sample(&self) -> bool {
        let (share, options) = (self.routing.rules.config.verify_sample, &self.job.options);
        let is_private = self.job.tainted || options.privacy == Privacy::Local;
        share > 0.0
            && !(options.critical || options.from_chaos || is_private)
            && fastrand::f64() < share
    }

    pub fn sample(&self, answer: Answer<'_>) {
        let chat = self.job.request.content();
        let request = brief::request(&self.job.options, chat, answer);
        if brief::check(chat).is_ok()
            && !self
                .routing
                .rules
                .privacy
                .scanner()
                .holds_secret(&request.answer)
        {
            let check = self.check_id();
            self.router.verifier.sample(&Submission {
                check,
                request,
                held: None,
                edit_schemas: None,
            });
        }
    }
}
