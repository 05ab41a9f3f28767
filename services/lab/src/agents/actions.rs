//! Shows agents' actions to operators, and takes their decisions.

use jiff::Timestamp;
use thymus_api::agents::{ActionDetail, ActionVerb, ActionView, DecideAction};
use thymus_autonomy::Action;
use thymus_fleet::trust::captures_topic;
use thymus_kafka::{Entry, Position};
use thymus_messages::TraceKind;
use thymus_runtime::{Problem, in_time};
use thymus_sandbox::Capture;

use crate::lab::Lab;
use crate::problems::{conflict, not_found};

const MOST_LISTED: usize = 1000;

fn view(action: &Action) -> ActionView {
    let decided = action.decided.as_ref();
    ActionView {
        id: action.id.clone(),
        agent: action.agent.clone(),
        level: action.level,
        what: action.what.clone(),
        at: action.at,
        due: action.due,
        state: action.shown_state(),
        decided_by: decided.map(|(by, ..)| by.clone()),
        decided_at: decided.map(|(_, at, _)| *at),
        reason: decided.map(|(.., reason)| reason.clone()),
    }
}

impl Lab {
    /// The actions that need a person, oldest first. With `all`, the others follow, newest first.
    pub async fn actions(&self, all: bool) -> Vec<ActionView> {
        let _ = self.trust.actions.sync().await;
        self.trust.actions.read(|every| {
            let mut listed = Vec::from_iter(every.entries());
            listed.retain(|action| all || action.needs_a_person());
            listed.sort_by_key(|action| {
                if action.needs_a_person() {
                    (0, action.at.as_nanosecond())
                } else {
                    (1, -action.at.as_nanosecond())
                }
            });
            listed.into_iter().take(MOST_LISTED).map(view).collect()
        })
    }

    async fn action(&self, id: &str) -> Result<Action, Problem> {
        self.trust.actions.sync().await?;
        let id = id.to_owned();
        let found = self.trust.actions.read(|all| all.get(&id).cloned());
        found.ok_or_else(|| not_found("no action has that id; see `thymus agent actions --all`"))
    }

    pub async fn show_action(&self, id: &str) -> Result<ActionDetail, Problem> {
        let (_permit, action) = (self.read_permit()?, self.action(id).await?);
        let capture: Option<Capture> = match action.capture {
            Some((partition, offset)) => {
                let topic = captures_topic(self.kafka.topics());
                let at = Position { partition, offset };
                self.record(&topic, at, &action.agent).await?
            }
            None => None,
        };
        let action = view(&action);
        Ok(ActionDetail { action, capture })
    }

    pub async fn decide(&self, request: DecideAction, by: &str) -> Result<ActionView, Problem> {
        let reason = self.reason(request.body.reason)?;
        let seen = self.action(&request.id).await?;
        let approves = request.decision == ActionVerb::Approve;
        let decide = |action: &mut Action| match (
            action.decide(approves, by, &reason, Timestamp::now()),
            &action.decided,
        ) {
            (true, _) => Ok(action.clone()),
            (false, Some((first, ..))) => Err(conflict(format!("{first} has decided it already"))),
            (false, None) => Err(conflict("its time has run out; the agent must ask again")),
        };
        let action = in_time(self.trust.actions.update(&seen.id, decide)).await?;
        self.trace.change(
            Entry::new(TraceKind::ActionDecided, &action.agent, reason)
                .by(by)
                .with("action", Some(&action.id))
                .with("what", Some(&action.what))
                .with("state", Some(action.state)),
        );
        Ok(view(&action))
    }
}
