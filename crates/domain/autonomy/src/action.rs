//! One side-effecting call or critical answer of an enrolled agent. It is stored and holds no
//! content, so fields are only ever added.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use thymus_core::{Announcement, Delivery, Revised, Sink};
use thymus_messages::words;
use utoipa::ToSchema;

use crate::Level;

/// The time allowed for an approval, for using it, and for a review.
const TIME_TO_DECIDE: SignedDuration = SignedDuration::from_hours(24);

words! {
    /// What has become of an action.
    #[derive(ToSchema)]
    ActionState {
        /// It is held back until a person decides.
        Waiting = "waiting",
        /// It may be made, once.
        Approved = "approved",
        /// It was made, and a person is to look at it.
        Unreviewed = "unreviewed",
        /// The review did not happen in time.
        Overdue = "overdue",
        /// It was made, and nobody has objected.
        Done = "done",
        /// A person refused it, or objected afterwards.
        Rejected = "rejected",
        /// A person released another answer in its place. It is stored as a rejection.
        Edited = "edited",
        /// It was not decided, or not made, in time.
        Expired = "expired",
    }
}

/// Digests that tell a repeat of a call from another call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    /// The digest of the method, URL and body, byte for byte.
    pub request: String,
    /// The digest of the headers that may change what the call does.
    pub headers: String,
    /// The digest of the normalized method, URL and body.
    pub intent: String,
}

/// An action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    version: u32,
    /// The action's id.
    pub id: String,
    revision: u64,
    /// The agent that asked for it.
    pub agent: String,
    /// The agent's level at the time.
    pub level: Level,
    /// The call's label, or the task's id.
    pub what: String,
    /// The call's [`Fingerprint::request`]. It is empty for a task, and for a long body.
    pub digest: String,
    /// The call's [`Fingerprint::headers`].
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub headers: String,
    /// The call's [`Fingerprint::intent`].
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub intent: String,
    /// The partition and the offset of its content.
    pub capture: Option<(i32, i64)>,
    /// When it was asked for.
    pub at: Timestamp,
    /// When its time runs out.
    pub due: Timestamp,
    /// What has become of it.
    pub state: ActionState,
    /// Whether the rejection was an edit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edited: bool,
    /// Who decided, when and why.
    pub decided: Option<(String, Timestamp, String)>,
    /// When people are next to be told of it, until that is queued.
    pub tell_at: Option<Timestamp>,
    /// What they have been told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub announcement: Option<Announcement<ActionState>>,
}

impl Revised for Action {
    type Name = String;

    fn blank(id: String) -> Self {
        let (never, nothing) = (Timestamp::UNIX_EPOCH, String::new);
        Self {
            version: 1,
            id,
            revision: 0,
            agent: nothing(),
            level: Level::Approval,
            what: nothing(),
            digest: nothing(),
            headers: nothing(),
            intent: nothing(),
            capture: None,
            at: never,
            due: never,
            state: ActionState::Expired,
            is_edited: false,
            decided: None,
            tell_at: None,
            announcement: None,
        }
    }

    thymus_core::named_by!(id);
}

impl Action {
    /// A new action, in the state in which actions at `level` begin.
    pub fn new(id: String, agent: &str, level: Level, what: String, now: Timestamp) -> Self {
        let state = match level {
            Level::Approval => ActionState::Waiting,
            Level::Review => ActionState::Unreviewed,
            Level::Notice | Level::Monitored => ActionState::Done,
        };
        Self {
            agent: agent.to_owned(),
            level,
            what,
            at: now,
            due: now + TIME_TO_DECIDE,
            state,
            tell_at: (level <= Level::Notice).then_some(now),
            ..Self::blank(id)
        }
    }

    /// Ties the action to the tool call with this fingerprint.
    #[must_use]
    pub fn of_call(self, call: &Fingerprint) -> Self {
        Self {
            digest: call.request.clone(),
            headers: call.headers.clone(),
            intent: call.intent.clone(),
            ..self
        }
    }

    /// Stops waiting, since the agent has risen to `level` and makes the call. From then on it is an
    /// action of that level. Says whether it was waiting.
    pub fn go_ahead(&mut self, level: Level, now: Timestamp) -> bool {
        let may = self.state == ActionState::Waiting && level > Level::Approval;
        if may {
            let fresh = Self::new(String::new(), "", level, String::new(), now);
            (self.level, self.state, self.tell_at) = (level, fresh.state, fresh.tell_at);
            (self.at, self.due) = (fresh.at, fresh.due);
        }
        may
    }

    /// Its state as people are told it.
    pub fn shown_state(&self) -> ActionState {
        match self.is_edited {
            true => ActionState::Edited,
            false => self.state,
        }
    }

    /// Whether it waits for a person.
    pub fn needs_a_person(&self) -> bool {
        matches!(
            self.state,
            ActionState::Waiting | ActionState::Unreviewed | ActionState::Overdue
        )
    }

    /// Whether anything is still to be done about it.
    pub fn is_open(&self) -> bool {
        let is_being_told = self.announcement.iter().any(|it| !it.outbox.is_empty());
        self.needs_a_person()
            || self.state == ActionState::Approved
            || self.tell_at.is_some()
            || self.has_outdated_request()
            || is_being_told
    }

    /// Whether people were asked for something that is no longer needed.
    fn has_outdated_request(&self) -> bool {
        let told = self.announcement.as_ref().map(|it| it.stage);
        matches!(told, Some(ActionState::Waiting | ActionState::Overdue))
            && told != Some(self.state)
    }

    /// Records a decision, and returns whether it counted. The first one wins. An action that
    /// people were only notified of can still be objected to.
    pub fn decide(&mut self, approves: bool, by: &str, reason: &str, now: Timestamp) -> bool {
        self.state = match (self.state, approves) {
            _ if self.decided.is_some() => return false,
            (ActionState::Waiting, _) if now >= self.due => return false,
            (ActionState::Waiting, true) => ActionState::Approved,
            (ActionState::Unreviewed | ActionState::Overdue | ActionState::Done, true) => {
                ActionState::Done
            }
            (
                ActionState::Waiting
                | ActionState::Unreviewed
                | ActionState::Overdue
                | ActionState::Done,
                false,
            ) => ActionState::Rejected,
            _ => return false,
        };
        (self.decided, self.tell_at) = (Some((by.to_owned(), now, reason.to_owned())), None);
        true
    }

    /// Uses its approval up. Says whether there was one.
    pub fn spend(&mut self, now: Timestamp) -> bool {
        let may = self.state == ActionState::Approved && now < self.due;
        if may {
            self.state = ActionState::Done;
        }
        may
    }

    /// Expires the action if its time is up, and returns the notifications that the replica `me`
    /// must now send.
    pub fn tend(&mut self, sinks: &[Sink], me: &str, now: Timestamp) -> Vec<Delivery<ActionState>> {
        match self.state {
            _ if now < self.due => {}
            ActionState::Waiting | ActionState::Approved => {
                (self.state, self.tell_at) = (ActionState::Expired, None)
            }
            ActionState::Unreviewed => {
                (self.state, self.tell_at) = (ActionState::Overdue, Some(now))
            }
            _ => {}
        }
        let is_due = self.tell_at.take_if(|at| *at <= now).is_some() || self.has_outdated_request();
        let (stage, now) = (
            is_due.then_some(self.state),
            now.as_millisecond().unsigned_abs(),
        );
        Announcement::advance(&mut self.announcement, stage, sinks, me, now)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STORED: &str = r#"{"version":1,"id":"x","revision":1,"agent":"a","level":1,"what":"POST bank/pay","digest":"d","capture":[0,4],
        "at":"1970-01-01T00:00:00Z","due":"1970-01-02T00:00:00Z","state":"waiting","decided":null,"tell_at":null,"later":1}"#;

    proptest! {
        #![proptest_config(thymus_seeded::config(13))]

        #[test]
        fn a_call_is_made_at_most_once_and_only_after_an_approval_in_time(
            steps in prop::collection::vec((0..4u8, 0..9i64), 1..12),
        ) {
            let (mut action, mut now, mut decisions, mut made) = (
                serde_json::from_str::<Action>(STORED).unwrap(),
                Timestamp::UNIX_EPOCH,
                Vec::new(),
                0,
            );
            for (step, hours) in steps {
                now += SignedDuration::from_hours(hours);
                match step {
                    0 | 1 => decisions.extend(
                        action
                            .decide(step == 0, "ops", "", now)
                            .then_some(step == 0),
                    ),
                    2 if action.spend(now) => {
                        made += 1;
                        prop_assert!(decisions == [true] && now < action.due && made == 1);
                    }
                    _ => _ = action.tend(&[], "me", now),
                }
            }
            prop_assert!(decisions.len() <= 1 && (action.state == ActionState::Done) == (made == 1));
        }
    }

    #[test]
    fn a_call_that_waited_is_made_once_at_a_higher_level_and_never_after_a_rejection() {
        let (waiting, now) = (
            serde_json::from_str::<Action>(STORED).unwrap(),
            Timestamp::from_second(60).unwrap(),
        );
        for (level, expected) in [
            (Level::Approval, (false, ActionState::Waiting, None)),
            (Level::Notice, (true, ActionState::Done, Some(now))),
            (Level::Review, (true, ActionState::Unreviewed, None)),
            (Level::Monitored, (true, ActionState::Done, None)),
        ] {
            let (mut action, mut rejected) = (waiting.clone(), waiting.clone());
            let has_gone = action.go_ahead(level, now);
            assert_eq!((has_gone, action.state, action.tell_at), expected);
            assert!(!action.go_ahead(level, now));
            assert!(rejected.decide(false, "ops", "", now) && !rejected.go_ahead(level, now));
        }
    }

    #[test]
    fn a_review_that_is_a_day_late_is_told_of_once_by_one_replica() {
        let mut action = Action::new(
            "x".to_owned(),
            "a",
            Level::Review,
            String::new(),
            Timestamp::UNIX_EPOCH,
        );
        let sinks = [Sink::Chat("team".into())];
        let tend = |action: &mut Action, second| {
            let claimed = action.tend(&sinks, "me", Timestamp::from_second(second).unwrap());
            claimed.first().cloned()
        };
        let told = [86_399, 86_400, 86_401, 86_430].map(|second| tend(&mut action, second));
        let overdue = Some(ActionState::Overdue);
        assert_eq!(
            told.clone().map(|it| Some(it?.alert)),
            [None, overdue, None, overdue]
        );

        // Its end is told after it, and then nothing is left to do.
        assert!(action.decide(true, "ops", "", Timestamp::UNIX_EPOCH));
        let deliver = |action: &mut Action, delivery| {
            action
                .announcement
                .as_mut()
                .unwrap()
                .outbox
                .delivered(delivery)
        };
        deliver(&mut action, told[3].as_ref().unwrap());
        let end = tend(&mut action, 86_431).unwrap();
        assert!(end.alert == ActionState::Done && action.is_open());
        deliver(&mut action, &end);
        assert!(!action.is_open());
    }
}
