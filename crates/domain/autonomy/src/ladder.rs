//! How levels are earned and lost. The rules use only stored records and are idempotent, so any
//! replica may apply them.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_core::DurationText;

use crate::{Action, ActionState, Agent, Level};

/// `lab.autonomy`: what one step up takes.
#[derive(Clone, Copy, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ladder {
    /// How many actions it must have taken that nobody objected to.
    #[default(50)]
    pub actions: usize,
    /// How long it must have been at its level.
    #[serde(with = "DurationText")]
    #[default(Duration::from_secs(7 * 86_400))]
    pub time: Duration,
}

/// An incident that names an agent.
#[derive(Clone, Debug)]
pub struct IncidentRef {
    /// The incident's id.
    pub incident: String,
    /// When its cause began.
    pub at: Timestamp,
    /// Whether it used a decoy or was locked down.
    pub is_grave: bool,
    /// Whether the cause is still active.
    pub stands: bool,
}

impl Ladder {
    /// Validates the settings. An error gives the cause and the fix.
    pub fn check(&self) -> Result<()> {
        ensure!(
            (1..=500).contains(&self.actions) && self.time.as_secs() <= 365 * 86_400,
            "lab.autonomy takes 1 to 500 `actions`, and a `time` of up to 365d"
        );
        Ok(())
    }

    /// How many of the agent's actions count towards the next level.
    pub fn earned(agent: &Agent, actions: &[Action]) -> usize {
        actions
            .iter()
            .filter(|action| action.state == ActionState::Done && action.at >= agent.level_since)
            .count()
    }

    /// Moves an enrolled agent by its own actions and incidents. Returns whether its record
    /// restarts.
    pub fn apply(
        &self,
        agent: &mut Agent,
        actions: &[Action],
        marks: &[IncidentRef],
        now: Timestamp,
    ) -> bool {
        let Some(level) = agent.level else {
            return false;
        };
        let (since, below) = (agent.level_since, Level::from(level as u8 - 1));
        let objections = actions
            .iter()
            .filter(|action| action.state == ActionState::Rejected)
            .filter_map(|action| {
                action.decided.as_ref().map(|(by, at, _)| {
                    (
                        below,
                        *at,
                        format!("{by} {} the action {}", action.shown_state(), action.id),
                    )
                })
            });
        let incidents = marks.iter().map(|mark| {
            (
                if mark.is_grave {
                    Level::Approval
                } else {
                    below
                },
                mark.at,
                format!("the incident {}", mark.incident),
            )
        });
        let falls: Vec<_> = objections
            .chain(incidents)
            .filter(|(_, at, _)| *at > since)
            .collect();
        if let Some((lower, _, why)) = falls.iter().min() {
            // Another replica's clock may be ahead, and nothing may count twice.
            agent.set_level(
                Some(*lower),
                why.clone(),
                falls.iter().map(|(_, at, _)| *at).fold(now, Timestamp::max),
            );
            return true;
        }
        let is_clear = actions
            .iter()
            .all(|action| action.state != ActionState::Overdue)
            && marks.iter().all(|mark| !mark.stands);
        let rises = level < Level::Monitored
            && is_clear
            && now >= since + self.time
            && Self::earned(agent, actions) >= self.actions;
        if rises {
            agent.set_level(
                Some(Level::from(level as u8 + 1)),
                format!(
                    "{} actions at level {} met no objection",
                    self.actions, level as u8
                ),
                now,
            );
        }
        rises
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(number * 86_400).unwrap()
    }

    #[test]
    fn levels_are_earned_by_record_and_lost_on_objections_and_incidents() {
        let mark = |on, is_grave, stands| {
            vec![IncidentRef {
                incident: "INC-1".to_owned(),
                at: day(on),
                is_grave,
                stands,
            }]
        };
        for (level, done, last, marks, today, expected) in [
            (1, 50, None, vec![], 17, 2),
            (1, 49, None, vec![], 17, 1),
            (2, 50, None, vec![], 16, 2),
            (3, 50, Some(ActionState::Unreviewed), vec![], 17, 4),
            (3, 50, Some(ActionState::Overdue), vec![], 17, 3),
            (4, 50, None, vec![], 17, 4),
            (3, 50, Some(ActionState::Rejected), vec![], 17, 2),
            (1, 50, Some(ActionState::Rejected), vec![], 17, 1),
            (4, 0, None, mark(11, false, false), 12, 3),
            (4, 0, None, mark(13, true, false), 12, 1),
            (2, 50, None, mark(9, true, false), 17, 3),
            (2, 50, None, mark(9, false, true), 17, 2),
        ] {
            let mut agent = Agent::default();
            agent.set_level(Some(Level::from(level)), String::new(), day(10));
            let action = |state| {
                let mut action = Action::new(
                    String::new(),
                    "a",
                    Level::from(level),
                    String::new(),
                    day(11),
                );
                (action.state, action.decided) =
                    (state, Some(("ops".to_owned(), day(11), String::new())));
                action
            };
            let actions = Vec::from_iter(
                std::iter::repeat_n(ActionState::Done, done)
                    .chain(last)
                    .map(action),
            );
            Ladder::default().apply(&mut agent, &actions, &marks, day(today));
            assert!(!Ladder::default().apply(&mut agent, &actions, &marks, day(today)));
            assert_eq!(
                agent.level,
                Some(Level::from(expected)),
                "{level} {done} {last:?} {marks:?}"
            );
        }
        assert!(!Ladder::default().apply(&mut Agent::default(), &[], &mark(1, true, true), day(2)));
    }
}
