//! What has been decided about one answer. It holds no content, and there is no I/O and no clock here.
//!
//! It is stored, so fields are only ever added.

use serde::{Deserialize, Serialize};
use thymus_core::{Announcement, Millis, Revised};
use thymus_kafka::Position;
use thymus_messages::{Ruling, Score};

/// How long the replica that ends a review has to publish the result, before another does.
const CLAIM: Millis = 15_000;
/// Longer than any task can be redelivered.
const REVIEW_IS_KEPT: Millis = 31 * 86_400_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    version: u32,
    pub id: String,
    revision: u64,
    /// The id of the task or the request, and its agent, unless those are secrets.
    pub subject: String,
    pub agent: String,
    pub digest: String,
    #[serde(rename = "dossier")]
    pub verification_record: Position,
    pub at: Millis,
    pub score: Score,
    pub reasons: Vec<String>,
    pub ruling: Ruling,
    /// Set if the answer was paused for review.
    pub expires_at: Option<Millis>,
    pub decision: Option<Decision>,
    /// When the decision is next due to be published, or `None` once it has been.
    pub tell_at: Option<Millis>,
    /// Whether a lockdown holds the answer. It is published at `tell_at` or the lift, whichever is
    /// later.
    #[serde(default)]
    pub held: bool,
    /// What people have been told of its review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub announcement: Option<Announcement<Stage>>,
}

/// How far a review has come, in the order in which people are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Waiting,
    Expiring,
    Ended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decision {
    /// None if the review expired.
    pub reviewer: Option<String>,
    pub reason: Option<String>,
    pub at: Millis,
}

impl Revised for Check {
    type Name = String;

    fn blank(id: String) -> Self {
        Self {
            version: 1,
            id,
            revision: 0,
            subject: String::new(),
            agent: String::new(),
            digest: String::new(),
            verification_record: Position::default(),
            at: 0,
            score: Score::ONE,
            reasons: Vec::new(),
            ruling: Ruling::Rejected,
            expires_at: None,
            decision: None,
            tell_at: None,
            held: false,
            announcement: None,
        }
    }

    thymus_core::named_by!(id);
}

impl Check {
    pub fn review_id(&self) -> Option<String> {
        self.expires_at.map(|_| self.id.clone())
    }

    pub fn is_open(&self) -> bool {
        self.ruling == Ruling::Paused
    }

    pub fn releases(&self) -> bool {
        matches!(
            self.ruling,
            Ruling::Passed | Ruling::Approved | Ruling::Edited
        )
    }

    /// Marks the answer for release after a lockdown. Returns whether there is one to release.
    pub fn hold(&mut self, now: Millis) -> bool {
        if self.releases() && !self.held {
            (self.held, self.tell_at) = (true, Some(now));
        }
        self.held
    }

    pub fn mark_told(&mut self) {
        (self.held, self.tell_at) = (false, None);
    }

    pub fn has_expired(&self) -> bool {
        self.decision
            .as_ref()
            .is_some_and(|decision| decision.reviewer.is_none())
    }

    /// Ends the review, unless it has ended or its time is up. Says whether it did.
    pub fn decide(&mut self, ruling: Ruling, decision: Decision) -> bool {
        let is_in_time = self.is_open() && self.expires_at.is_some_and(|at| decision.at < at);
        if is_in_time {
            self.end(ruling, decision);
        }
        is_in_time
    }

    /// Rejects a review whose time is up. Says whether it did.
    pub fn expire(&mut self, now: Millis) -> bool {
        let is_late = self.is_open() && self.expires_at.is_none_or(|at| at <= now);
        if is_late {
            let decision = Decision {
                reviewer: None,
                reason: None,
                at: now,
            };
            self.end(Ruling::Rejected, decision);
        }
        is_late
    }

    fn end(&mut self, ruling: Ruling, decision: Decision) {
        (self.ruling, self.tell_at, self.decision) =
            (ruling, Some(decision.at + CLAIM), Some(decision));
    }

    /// Takes over publishing a decision from a replica that has not done it. Returns whether it
    /// did.
    pub fn claim(&mut self, now: Millis) -> bool {
        let is_due = self.tell_at.is_some_and(|at| at <= now);
        self.tell_at = self.tell_at.map(|at| if is_due { now + CLAIM } else { at });
        is_due
    }

    /// The stage that people should now be told of, if any. Nobody is told of the end of a review
    /// that they never heard of.
    pub fn news(&self, remind_before: Millis, now: Millis) -> Option<Stage> {
        let (end, told) = (
            self.expires_at?,
            self.announcement.as_ref().map(|it| it.stage),
        );
        let remind_at = end - remind_before.min(end.saturating_sub(self.at) / 2);
        let stage = match self.is_open() {
            true if now < remind_at => Stage::Waiting,
            true => Stage::Expiring,
            false => told.and(Some(Stage::Ended))?,
        };
        Some(stage).filter(|stage| Some(*stage) > told)
    }

    /// Whether people have yet to hear the last of it.
    pub fn is_being_announced(&self) -> bool {
        let announcement = self.announcement.as_ref();
        announcement.is_some_and(|it| it.stage != Stage::Ended || !it.outbox.is_empty())
    }

    pub fn is_settled(&self) -> bool {
        !self.is_open() && self.tell_at.is_none()
    }

    /// From when it may be forgotten. One that passed is of no use once its content is gone.
    pub fn kept_until(&self, retention: Millis) -> Millis {
        self.at
            + if self.expires_at.is_some() {
                retention.max(REVIEW_IS_KEPT)
            } else {
                retention
            }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STORED: &str = r#"{"version":1,"id":"c","revision":1,"subject":"t","agent":"a","digest":"d","dossier":{"partition":0,"offset":4},
        "at":0,"score":0.9,"reasons":["contradicted"],"ruling":"paused","expires_at":100000,"decision":null,"tell_at":null,"later":1}"#;

    #[test]
    fn only_an_answer_that_would_be_released_is_held_and_it_stays_until_it_is_told() {
        for (ruling, is_held) in [
            (Ruling::Passed, true),
            (Ruling::Approved, true),
            (Ruling::Edited, true),
            (Ruling::Paused, false),
            (Ruling::Rejected, false),
        ] {
            let mut check = serde_json::from_str::<Check>(STORED).unwrap();
            check.ruling = ruling;
            assert_eq!((check.hold(5), check.claim(5)), (is_held, is_held));
            if is_held {
                assert!(!check.is_settled());
                check.mark_told();
                assert!(check.is_settled() && !check.held);
            }
        }
    }

    proptest! {
        #![proptest_config(thymus_seeded::config(71))]

        #[test]
        fn a_review_ends_once_and_after_its_time_only_by_rejection(
            steps in prop::collection::vec((0..6usize, 0..30_000u64), 1..20),
        ) {
            let mut check = serde_json::from_str::<Check>(STORED).unwrap();
            let mut now = 0;
            let mut ended = Vec::new();
            for (step, pause) in steps {
                now += pause;
                let before = check.clone();
                let has_ended = match [Ruling::Approved, Ruling::Edited, Ruling::Rejected].get(step)
                {
                    Some(ruling) => check.decide(
                        *ruling,
                        Decision {
                            reviewer: Some("r".into()),
                            reason: None,
                            at: now,
                        },
                    ),
                    None if step == 3 => check.expire(now),
                    None => {
                        let claimed = check.claim(now);
                        prop_assert!(!check.claim(now) && claimed == (check != before));
                        false
                    }
                };
                ended.extend(has_ended.then_some(check.ruling));
                prop_assert!(
                    !has_ended || (check.has_expired() == (now >= 100_000) && !check.is_settled())
                );
                prop_assert!(!check.has_expired() || check.ruling == Ruling::Rejected);
            }
            prop_assert!(ended == [check.ruling] || (ended.is_empty() && check.is_open()));
        }
    }
}
