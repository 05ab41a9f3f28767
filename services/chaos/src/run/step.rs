//! A step's handle on its run: its lease, and its part of the report.

use std::time::Duration;

use anyhow::{Context, Result};
use thymus_api::chaos::report::{State, StepReport, seconds};
use thymus_core::{Millis, millis, now};
use thymus_faults::{Effect, Lease, LeaseRecord};
use thymus_fleet::chaos::restore_quota;
use thymus_kafka::Entry;
use thymus_messages::TraceKind;
use tokio::time::{Instant, timeout};

use super::{LEASE, Run, eventually};
use crate::injector::Injector;
use crate::steps::Action;

/// How long replicas have to apply a lease, and to send their last counts.
const APPLY_TIMEOUT: Duration = Duration::from_secs(8);
const LAST_WORD: Duration = Duration::from_millis(1500);

pub(crate) struct StepHandle<'a> {
    pub injector: &'a Injector,
    run: &'a Run,
    index: usize,
}

impl<'a> StepHandle<'a> {
    pub(super) fn new(run: &'a Run, index: usize) -> Self {
        Self {
            injector: &run.injector,
            run,
            index,
        }
    }

    pub(super) async fn play(self, action: &Action) -> Result<(), String> {
        let began = Instant::now();
        let played = action
            .play(&self)
            .await
            .map_err(|error| format!("{error:#}"));
        let (state, outcome) = played
            .clone()
            .map_or_else(|why| (State::Failed, why), |what| (State::Passed, what));
        self.update(|step| {
            (step.outcome, step.seconds) = (Some(outcome.clone()), Some(seconds(began.elapsed())))
        });
        self.enter(state, outcome);
        played
            .map(drop)
            .map_err(|why| format!("step {}: {why}", self.index + 1))
    }

    pub fn id(&self) -> &str {
        &self.run.id
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut StepReport) -> T) -> T {
        change(&mut self.run.report.lock().steps[self.index])
    }

    pub fn begun(&self) {
        self.enter(State::Running, self.update(|step| step.step.clone()));
    }

    fn enter(&self, state: State, what: String) {
        self.update(|step| step.state = state);
        self.run.news.notify_one();
        self.injector.trace.change(
            Entry::new(TraceKind::ChaosStep, self.id(), what)
                .with("step", Some(self.index + 1))
                .with("state", Some(state)),
        );
    }

    /// Records that the fault is over. Recovery is timed from now.
    pub fn lifted(&self) -> Instant {
        *self.run.fault_lifted_at.lock().insert(Instant::now())
    }

    /// Records the target's recovery, and returns the seconds `since` the fault was lifted.
    pub fn recovered(&self, since: Instant) -> f64 {
        let took = seconds(since.elapsed());
        self.update(|step| {
            step.recovery_seconds = Some(step.recovery_seconds.unwrap_or(0.0).max(took))
        });
        took
    }

    /// Returns once the lease is in Kafka. It is renewed for up to `time`.
    pub async fn hold(&self, effect: Effect, time: Duration) -> Result<()> {
        let (key, ends) = (self.run.lease_key(self.index), now() + millis(time));
        self.run
            .held
            .lock()
            .insert(key.clone(), (effect.clone(), ends));
        self.run.write_lease(&key, effect, ends).await
    }

    /// Publishes a lease, and returns once a replica applies it. `opt_in` is the config key for
    /// that.
    pub async fn publish_lease(&self, effect: Effect, time: Duration, opt_in: &str) -> Result<()> {
        self.hold(effect, time + APPLY_TIMEOUT).await?;
        let key = self.run.lease_key(self.index);
        let taken_up = eventually(APPLY_TIMEOUT, || self.injector.journal.counts(&key)).await;
        taken_up.with_context(|| {
            format!(
                "no replica took the fault up; check that one runs, with chaos.enabled and \
                 {opt_in} in its own config"
            )
        })?;
        self.begun_for(time).await
    }

    /// Starts the fault's timeline. Its lease ends after `time`, even if the injector dies.
    pub async fn begun_for(&self, time: Duration) -> Result<()> {
        let held = self
            .run
            .held
            .lock()
            .get(&self.run.lease_key(self.index))
            .cloned();
        let (mut effect, _) = held.context("the step holds no lease")?;
        if let Effect::Calls { fault, .. } = &mut effect
            && !fault.timeline.is_empty()
        {
            fault.began = Some(now());
        }
        self.hold(effect, time).await?;
        self.begun();
        Ok(())
    }

    pub async fn release(&self) -> Result<()> {
        self.run.release(&self.run.lease_key(self.index)).await
    }

    /// The calls that its lease has seen, and those that it has hit.
    pub fn calls(&self) -> (u64, u64) {
        self.injector
            .journal
            .counts(&self.run.lease_key(self.index))
            .map_or((0, 0), |counts| (counts.seen, counts.hit))
    }
}

impl Run {
    pub(super) fn lease_key(&self, index: usize) -> String {
        format!("{}/{index:02}", self.id)
    }

    async fn write_lease(&self, key: &str, effect: Effect, ends: Millis) -> Result<()> {
        let lease = Lease {
            version: 1,
            run: self.id.clone(),
            until: ends.min(now() + millis(LEASE)),
            effect,
        };
        self.injector
            .store
            .write(key, &LeaseRecord::Lease(lease))
            .await
    }

    pub(super) async fn renew(&self) -> Result<()> {
        let keys: Vec<_> = self.held.lock().keys().cloned().collect();
        for key in keys {
            // It may have been released while the last was written.
            let held = self.held.lock().get(&key).cloned();
            if let Some((effect, ends)) = held {
                self.write_lease(&key, effect, ends).await?;
            }
        }
        Ok(())
    }

    /// Undoes a lease and then deletes it, so a failed undo is retried by whoever reaps the lease.
    async fn release(&self, key: &str) -> Result<()> {
        let Some((effect, _)) = self.held.lock().get(key).cloned() else {
            return Ok(());
        };
        restore_quota(&self.injector.kafka, &effect).await?;
        self.held.lock().remove(key);
        *self.fault_lifted_at.lock() = Some(Instant::now());
        self.injector.store.log.write(key.as_bytes(), None).await?;
        if matches!(effect, Effect::Calls { .. } | Effect::Kafka { .. }) {
            eventually(LAST_WORD, || {
                self.injector
                    .journal
                    .counts(key)
                    .is_none_or(|counts| counts.ended)
                    .then_some(())
            })
            .await;
        }
        Ok(())
    }

    /// Releases all leases concurrently, so that a slow one delays no other.
    pub(super) async fn undo(&self) -> Result<(), String> {
        let keys: Vec<_> = self.held.lock().keys().cloned().collect();
        let released = timeout(
            LEASE,
            futures_util::future::join_all(keys.iter().map(|key| self.release(key))),
        )
        .await;
        let released = released
            .context("Kafka does not answer")
            .and_then(|all| all.into_iter().collect());
        released.map_err(|error| {
            format!("a fault is left to run out, or to be reverted later: {error:#}")
        })
    }
}
