//! Waits for a free slot on the best backend that is up.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::select_all;
use thymus_messages::ErrorCode;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until};

use super::Run;
use crate::budget::Reservation;
use crate::fleet::Station;
use crate::job::Refusal;
use crate::operation::Request;
use crate::policy::Choice;

/// How long to wait for a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// Until this time, and not at all while the backends are down.
    Until(Instant),
    /// For as long as the request's deadline allows, and its lane stays the same.
    Deadline,
}

/// The right to call one backend once.
pub(crate) struct Slot {
    pub station: Arc<Station>,
    /// A cap on the answer that keeps it within the money.
    pub cap: Option<u32>,
    pub reservation: Option<Reservation>,
    _permit: OwnedSemaphorePermit,
}

enum Look {
    Free(Choice, OwnedSemaphorePermit),
    /// The best backends that are up, which are all busy. A dearer one is not used in their place.
    Full(Vec<Choice>),
    /// All are down, and one may be probed at this time.
    Down(Instant),
}

impl<R: Request> Run<R> {
    /// A slot that the request is cleared to use, or `None` once `patience` has run out.
    pub async fn slot(&mut self, patience: Patience) -> Result<Option<Slot>, Refusal> {
        let (live, lane) = (self.router.fleet.clone(), self.lane()?);
        loop {
            let changed = live.changed.notified();
            let fleet = live.current();
            if !Arc::ptr_eq(&fleet, &self.fleet) {
                self.fleet = fleet;
                self.fleet.rules.scan_again(&mut self.job);
                self.replan();
                self.mark_session().await?;
            }
            if self.lane()? != lane {
                return Ok(None);
            }
            let now = Instant::now();
            if now >= self.deadline {
                return Err(self.past_deadline());
            }
            let limit = match patience {
                Patience::Until(limit) => limit.min(self.deadline),
                Patience::Deadline => self.deadline,
            };
            let (choice, permit) = match self.look(now) {
                Look::Free(choice, permit) => (choice, permit),
                Look::Full(_) | Look::Down(_) if now >= limit => return Ok(None),
                Look::Full(peers) => {
                    let waits = peers.iter().map(|choice| {
                        self.fleet.stations[choice.backend]
                            .slots
                            .clone()
                            .acquire_owned()
                            .boxed()
                    });
                    let freed = select_all(waits);
                    tokio::select! {
                        (Ok(permit), index, _) = freed => (peers[index], permit),
                        () = changed => continue,
                        () = sleep_until(limit) => continue,
                    }
                }
                Look::Down(_) if patience != Patience::Deadline => return Ok(None),
                Look::Down(probe_at) => {
                    let give_up_at = self.stalled(now)?;
                    tokio::select! {
                        () = changed => continue,
                        () = sleep_until(probe_at.min(give_up_at)) => continue,
                    }
                }
            };
            let slot = Slot {
                station: self.fleet.stations[choice.backend].clone(),
                cap: choice.cap,
                reservation: None,
                _permit: permit,
            };
            if let Some(slot) = self.clear(slot).await? {
                return Ok(Some(slot));
            }
            if Instant::now() >= limit && limit < self.deadline {
                return Ok(None);
            }
        }
    }

    /// Notes that nothing can take the request now. Returns when it will be given up, or gives it up.
    pub(super) fn stalled(&mut self, now: Instant) -> Result<Instant, Refusal> {
        let since = *self.stalled_since.get_or_insert(now);
        let give_up_at = self.give_up_at(since);
        if now < give_up_at {
            return Ok(give_up_at);
        }
        if now >= self.deadline {
            return Err(self.past_deadline());
        }
        let why = self.why_stalled().unwrap_or_default();
        Err(Refusal::new(
            ErrorCode::Unavailable,
            format!("no allowed backend can take the call ({why}); try again"),
        ))
    }

    fn look(&mut self, now: Instant) -> Look {
        let (mut full, mut probe_at) = (Vec::<Choice>::new(), self.deadline);
        for &choice in self.plan.iter().flat_map(|plan| &plan.choices) {
            if full.first().is_some_and(|best| best.rank != choice.rank) {
                break;
            }
            let station = &self.fleet.stations[choice.backend];
            let mut health = station.health.lock();
            match (
                station.slots.clone().try_acquire_owned(),
                health.down().map(|(at, _)| at),
            ) {
                (Ok(permit), _) if health.admit(now) => return Look::Free(choice, permit),
                // A probe that is due waits for one of the hung calls to end.
                (_, Some(at)) => {
                    probe_at = probe_at.min(at.max(now + std::time::Duration::from_millis(50)))
                }
                (_, None) => full.push(choice),
            }
        }
        if full.is_empty() {
            Look::Down(probe_at)
        } else {
            Look::Full(full)
        }
    }
}
