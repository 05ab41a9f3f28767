//! Tells people that an answer waits for them, reminds them, and says when it no longer does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, future, stream};
use thymus_core::{
    Announcement, Delivery, Millis, Sink, agent_key, millis, now, round_robin, time,
};
use thymus_runtime::notify::{Channels, EventKind, Notice, NotificationsConfig};

use crate::VerifierState;
use crate::check::{Check, Stage};

const TICK: Duration = Duration::from_secs(1);
const TOLD_IN_A_ROUND: usize = 64;
const TOLD_AT_ONCE: usize = 8;
/// An agent's further reviews are announced as these end, so that a flood pages nobody without end.
const OPEN_FOR_AN_AGENT: usize = 20;

pub(crate) struct Notifier {
    channels: Channels,
    sinks: Vec<Sink>,
    remind_before: Millis,
}

impl Notifier {
    pub fn new(config: &NotificationsConfig) -> Result<Self> {
        let channels = config.channels(&[EventKind::Review])?;
        Ok(Self {
            sinks: channels.sinks(EventKind::Review),
            channels,
            remind_before: millis(config.remind_before),
        })
    }

    pub async fn run(self, verifier: Arc<VerifierState>) -> Result<()> {
        loop {
            tokio::time::sleep(TICK).await;
            if !verifier.kafka.is_clock_right() {
                continue;
            }
            let is_of_note =
                |it: &&Check| it.is_being_announced() || it.is_open() && !self.sinks.is_empty();
            let reviews = verifier
                .checks
                .read(|all| Vec::from_iter(all.entries().filter(is_of_note).cloned()));
            stream::iter(self.due(reviews))
                .for_each_concurrent(TOLD_AT_ONCE, |(id, waiting)| {
                    self.tell(&verifier, id, waiting)
                })
                .await;
        }
    }

    fn advance(&self, check: &mut Check, me: &str) -> Vec<Delivery<Stage>> {
        let news = check.news(self.remind_before, now());
        Announcement::advance(&mut check.announcement, news, &self.sinks, me, now())
    }

    /// The reviews that there is something to send of, with the agents taking turns. Each comes
    /// with how many of its agent's wait.
    fn due(&self, mut reviews: Vec<Check>) -> Vec<(String, usize)> {
        reviews.sort_by(|one, other| {
            (one.announcement.is_none(), one.at, &one.id).cmp(&(
                other.announcement.is_none(),
                other.at,
                &other.id,
            ))
        });
        let mut waiting = HashMap::<String, usize>::new();
        reviews.retain_mut(|check| {
            let count = waiting
                .entry(agent_key(&check.agent).into_owned())
                .or_default();
            *count += usize::from(check.is_open());
            let before = check.announcement.clone();
            if before.is_some() || *count <= OPEN_FOR_AN_AGENT {
                self.advance(check, "");
            }
            check.announcement != before
        });
        let turns = round_robin(
            reviews
                .iter()
                .map(|it| (it.agent.as_str(), (it.at, &it.id, &it.agent))),
        );
        let round = turns.into_iter().take(TOLD_IN_A_ROUND);
        round
            .map(|(_, id, agent)| (id.clone(), waiting[&*agent_key(agent)]))
            .collect()
    }

    /// After a failure the claim runs out, and any replica tries again.
    async fn tell(&self, verifier: &VerifierState, id: String, waiting: usize) {
        let claim =
            |check: &mut Check| Ok((self.advance(check, verifier.trace.replica()), check.clone()));
        let Ok((claimed, check)) = verifier.checks.update(&id, claim).await else {
            return;
        };
        let attempts = claimed.iter().map(async |delivery| {
            let finish = |check: &mut Check| {
                check
                    .announcement
                    .iter_mut()
                    .for_each(|it| it.outbox.delivered(delivery));
                Ok(())
            };
            if self
                .channels
                .deliver(delivery, &notice(&check, delivery.alert, waiting))
                .await
            {
                let _ = verifier.checks.update(&id, finish).await;
            }
        });
        future::join_all(attempts).await;
    }
}

/// The task's id and a reviewer's reason are free text, so neither is in it.
fn notice(check: &Check, stage: Stage, waiting: usize) -> Notice {
    let Check {
        id, agent, ruling, ..
    } = check;
    let end = time(check.expires_at.unwrap_or_default())
        .strftime("%Y-%m-%d %H:%M UTC")
        .to_string();
    let others = match waiting {
        ..=1 => String::new(),
        _ => format!(" {waiting} of its answers wait."),
    };
    let decision = check.decision.as_ref().filter(|_| stage == Stage::Ended);
    let (state, emoji, text) = match (stage, decision.and_then(|it| it.reviewer.as_ref())) {
        (Stage::Waiting, _) => (
            "waiting",
            "eyes",
            format!(
                "An answer of {agent} waits for review until {end}.{others} See `thymus review show {id}`."
            ),
        ),
        (Stage::Expiring, _) => (
            "expiring",
            "hourglass",
            format!(
                "An answer of {agent} still waits, and will be rejected at {end}.{others} See `thymus review show {id}`."
            ),
        ),
        (Stage::Ended, Some(by)) => (
            ruling.as_str(),
            "white_check_mark",
            format!("An answer of {agent} was {ruling} by {by}."),
        ),
        (Stage::Ended, None) => (
            "expired",
            "x",
            format!("Nobody reviewed an answer of {agent} in time, so it was rejected."),
        ),
    };
    Notice {
        kind: EventKind::Review,
        id: id.clone(),
        state: state.to_owned(),
        is_open: stage != Stage::Ended,
        at: time(decision.map_or(check.at, |it| it.at)),
        subject: agent.clone(),
        text,
        emoji: Some(emoji),
        page: ("reviews", Some(id.clone())),
    }
}
