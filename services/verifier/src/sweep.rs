//! Does what falls due: rejects reviews whose time is up, releases held answers, and forgets old checks.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use thymus_core::{Millis, millis, now, round_robin};
use thymus_runtime::Problem;

use crate::check::Check;
use crate::{VerifierState, metrics};

const TICK: Duration = Duration::from_secs(1);
const FORGET_EVERY: Duration = Duration::from_secs(10);
/// The due checks are listed again after this many, so one agent's backlog delays others only
/// briefly.
const ENDED_IN_A_ROUND: usize = 128;
const ENDED_AT_ONCE: usize = 16;
/// Every replica keeps all checks in memory.
const MOST_CHECKS: usize = 100_000;

impl VerifierState {
    pub(crate) async fn maintain_reviews(self: Arc<Self>) -> Result<()> {
        loop {
            self.observe_vacancies();
            let due = self.due();
            let round = due.into_iter().take(ENDED_IN_A_ROUND);
            let ended = stream::iter(round)
                .map(|id| self.end_or_warn(id))
                .buffer_unordered(ENDED_AT_ONCE)
                .filter(|is_ended| std::future::ready(*is_ended))
                .count()
                .await;
            if ended < ENDED_IN_A_ROUND / 2 {
                tokio::time::sleep(TICK).await;
            }
        }
    }

    /// Updates a check that is due, and returns whether this replica must publish it.
    fn advance_if_due(&self, check: &mut Check) -> bool {
        let must_wait = check.held && self.tripwire.lock_on(Some(&check.agent)).is_some();
        self.kafka.is_clock_right() && (check.expire(now()) || !must_wait && check.claim(now()))
    }

    /// The ids of the checks whose time has come, with the agents taking turns.
    fn due(&self) -> Vec<String> {
        let mut unsettled: Vec<_> = self.checks.read(|all| {
            let unsettled = all.entries().filter(|check| !check.is_settled());
            unsettled.cloned().collect()
        });
        metrics::OPEN
            .with_label_values::<&str>(&[])
            .set(unsettled.iter().filter(|check| check.is_open()).count() as i64);
        unsettled.retain_mut(|check| self.advance_if_due(check));
        let due = unsettled.iter();
        let due = round_robin(due.map(|check| (check.agent.as_str(), (check.at, &check.id))));
        due.into_iter().map(|(_, id)| id.clone()).collect()
    }

    async fn end_or_warn(&self, id: String) -> bool {
        let ended = self.end(&id).await;
        if let Err(Problem { message, .. }) = &ended {
            tracing::warn!(review = id, "will try again to end a review: {message}");
        }
        ended.is_ok()
    }

    async fn end(&self, id: &String) -> Result<(), Problem> {
        let advance_if_due =
            |check: &mut Check| Ok(self.advance_if_due(check).then(|| check.clone()));
        match self.checks.update(id, advance_if_due).await? {
            Some(check) => {
                self.conclude(&check, self.fetch(&check).await?.as_ref())
                    .await
            }
            None => Ok(()),
        }
    }

    /// It runs beside [`Self::maintain_reviews`], so that no backlog there holds it up.
    pub(crate) async fn forget_old_checks(self: Arc<Self>) -> Result<()> {
        loop {
            let retention = millis(self.retention);
            let spent = self
                .checks
                .read(|all| spent(all.entries(), MOST_CHECKS, retention, now()));
            self.checks
                .tidy(|check| {
                    check.is_settled() && !check.is_being_announced() && spent.contains(&check.id)
                })
                .await?;
            tokio::time::sleep(FORGET_EVERY).await;
        }
    }
}

/// The ids of the settled checks that have expired or are past the limit of `most`. The agents with
/// the most checks lose theirs first, soonest to expire first, so passes go before reviews.
fn spent<'a>(
    checks: impl Iterator<Item = &'a Check>,
    most: usize,
    retention: Millis,
    now: Millis,
) -> HashSet<String> {
    let (settled, unsettled): (Vec<_>, Vec<_>) = checks.partition(|check| check.is_settled());
    let (over, kept): (Vec<_>, Vec<_>) = settled
        .into_iter()
        .partition(|check| check.kept_until(retention) <= now);
    let mut spent: HashSet<_> = over.into_iter().map(|check| check.id.clone()).collect();
    let room = most.saturating_sub(unsettled.len());
    if kept.len() > room {
        let ranked = round_robin(kept.into_iter().map(|check| {
            let rank = (Reverse(check.kept_until(retention)), &check.id);
            (check.agent.as_str(), rank)
        }));
        spent.extend(ranked.into_iter().skip(room).map(|(_, id)| id.clone()));
    }
    spent
}

#[cfg(test)]
mod tests {
    use thymus_core::Revised;
    use thymus_messages::Ruling;

    use super::*;

    #[test]
    fn past_the_limit_only_the_agent_that_has_most_loses_checks_and_never_an_open_one() {
        let checks = [
            ("over", "quiet", 0, Ruling::Passed),
            ("old", "quiet", 60, Ruling::Passed),
            ("open", "busy", 0, Ruling::Paused),
            ("first", "busy", 70, Ruling::Passed),
            ("second", "busy", 80, Ruling::Passed),
            ("third", "Busy", 90, Ruling::Passed),
        ]
        .map(|(id, agent, at, ruling)| {
            let mut check = Check::blank(id.to_owned());
            (check.agent, check.at, check.ruling) = (agent.to_owned(), at, ruling);
            check
        });
        for (most, expected) in [
            (5, &["over"][..]),
            (4, &["over", "first"]),
            (3, &["over", "first", "second"]),
        ] {
            let expected: HashSet<_> = expected.iter().map(|id| id.to_string()).collect();
            assert_eq!(spent(checks.iter(), most, 50, 100), expected);
        }
    }
}
