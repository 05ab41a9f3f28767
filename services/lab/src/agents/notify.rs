//! Tells people of enrolled agents' actions.

use jiff::Timestamp;
use thymus_autonomy::{Action, ActionState};
use thymus_runtime::notify::{Channels, EventKind, Notice};

use crate::lab::Lab;

impl Lab {
    /// Sends what this replica can claim. After a failure the claim runs out, and any replica tries
    /// again.
    pub(super) async fn tell(&self, id: String, channels: &Channels) {
        let (sinks, me) = (channels.sinks(EventKind::Action), self.trace.replica());
        let claim =
            |action: &mut Action| Ok((action.tend(&sinks, me, Timestamp::now()), action.clone()));
        let Ok((claimed, action)) = self.trust.actions.update(&id, claim).await else {
            return;
        };
        let attempts = claimed.iter().map(async |delivery| {
            let finish = |action: &mut Action| {
                action
                    .announcement
                    .iter_mut()
                    .for_each(|it| it.outbox.delivered(delivery));
                Ok(())
            };
            if channels
                .deliver(delivery, &notice(&action, delivery.alert))
                .await
            {
                let _ = self.trust.actions.update(&id, finish).await;
            }
        });
        futures_util::future::join_all(attempts).await;
    }
}

fn notice(action: &Action, state: ActionState) -> Notice {
    let Action {
        id, agent, what, ..
    } = action;
    let text = match (state, &action.decided) {
        (ActionState::Waiting, _) => {
            format!("{agent} waits for approval of {what}. See `thymus agent show {id}`.")
        }
        (ActionState::Overdue, _) => {
            format!("The review of {what} by {agent} is overdue. See `thymus agent show {id}`.")
        }
        (ActionState::Expired, _) => format!("The time for {what} by {agent} has run out."),
        (ActionState::Rejected, Some((by, ..))) => format!("{by} rejected {what} by {agent}."),
        (_, Some((by, ..))) => format!("{by} approved {what} by {agent}."),
        (_, None) => {
            format!("{agent} went ahead with {what}. To object, `thymus agent reject {id}`.")
        }
    };
    let is_open = matches!(state, ActionState::Waiting | ActionState::Overdue);
    let decided = action.decided.as_ref().filter(|_| !is_open);
    Notice {
        kind: EventKind::Action,
        id: id.clone(),
        state: state.to_string(),
        is_open,
        at: match state {
            ActionState::Overdue | ActionState::Expired => action.due,
            _ => decided.map_or(action.at, |(_, at, _)| *at),
        },
        subject: agent.clone(),
        text,
        emoji: None,
        page: ("approvals", Some(id.clone())),
    }
}
