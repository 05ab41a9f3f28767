//! Runs an experiment's steps while probes watch, and undoes them however the run ends.

mod plan;
mod steady;
mod step;
mod verified;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use thymus_api::chaos::{ExperimentVerdict, Report};
use thymus_coordination::Name;
use thymus_core::Millis;
use thymus_faults::{Aim, Effect};
use thymus_kafka::Entry;
use thymus_messages::TraceKind;
use thymus_runtime::metrics::{IntCounterVec, counter};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::plan::Plan;
pub(crate) use self::step::StepHandle;
use crate::injector::Injector;

/// How long a fault outlasts its injector.
pub(crate) const LEASE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const REPORT_EVERY: Duration = Duration::from_millis(500);

static ENDED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "thymus_chaos_experiments_total",
        "Experiments that ended.",
        &["verdict"],
    )
});

/// Why a run did not pass.
struct RunFailure(ExperimentVerdict, String);

pub(crate) struct Run {
    injector: Arc<Injector>,
    id: String,
    report: Mutex<Report>,
    /// Notified when the report has a change that a caller waits for.
    news: Notify,
    /// The leases that have not been undone, by their keys, each with its planned end.
    held: Mutex<BTreeMap<String, (Effect, Millis)>>,
    /// When the latest fault was lifted.
    fault_lifted_at: Mutex<Option<Instant>>,
}

/// Polls `look` until it returns a value, or until `max_wait` has passed.
pub(crate) async fn eventually<T>(max_wait: Duration, look: impl Fn() -> Option<T>) -> Option<T> {
    let until = Instant::now() + max_wait;
    loop {
        match look() {
            None if Instant::now() < until => sleep(Duration::from_millis(10)).await,
            found => return found,
        }
    }
}

impl Run {
    pub async fn drive(injector: Arc<Injector>, plan: Plan) -> Result<()> {
        let run = Self {
            injector,
            id: plan.report.id.clone(),
            report: Mutex::new(plan.report.clone()),
            news: Notify::new(),
            held: Mutex::default(),
            fault_lifted_at: Mutex::default(),
        };
        let ended = tokio::select! {
            biased;
            ending = run.halted() => Err(ending),
            ending = run.keep_alive() => Err(ending),
            ended = run.perform(&plan) => ended,
        };
        let (verdict, reason) = match (ended, run.undo().await) {
            (Ok(()), Ok(())) => (ExperimentVerdict::Passed, None),
            (Ok(()), Err(left)) => (ExperimentVerdict::Failed, Some(left)),
            (Err(RunFailure(verdict, why)), undone) => (
                verdict,
                Some(undone.map_or_else(|left| format!("{why}; {left}"), |()| why.clone())),
            ),
        };
        run.report.lock().end(verdict, reason);
        let report = run.snapshot();
        run.injector.announce_end(&report);
        // The producer keeps it until Kafka is back.
        let _ = timeout(LEASE, run.injector.journal.write(&report)).await;
        Ok(())
    }

    async fn perform(&self, plan: &Plan) -> Result<(), RunFailure> {
        let mut probes = plan.report.hypothesis.clone();
        let obstacle = plan.look_before(&self.injector, &mut probes).await;
        self.report.lock().hypothesis = probes;
        if let Some(why) = obstacle {
            return Err(RunFailure(
                ExperimentVerdict::Aborted,
                format!("nothing was injected: {why}"),
            ));
        }
        let steady = steady::SteadyStateMonitor::new(self, &plan.hypothesis);
        let play = async {
            match &plan.verify {
                Some(verify) => self.play_verified(plan, verify).await,
                None => self
                    .play(plan)
                    .await
                    .map_err(|why| RunFailure(ExperimentVerdict::Failed, why)),
            }
        };
        let played = tokio::select! {
            biased;
            why = steady::guard(self, &plan.guards) => Err(RunFailure(ExperimentVerdict::Aborted, why)),
            played = play => played,
            never = steady.follow() => match never {},
        };
        // What cannot be undone now is tried once more at the end, and reported there.
        let _ = self.undo().await;
        let recovered = steady.recover(plan.recover_within).await;
        played.and(recovered.map_err(|why| RunFailure(ExperimentVerdict::Failed, why)))
    }

    async fn play(&self, plan: &Plan) -> Result<(), String> {
        for round in &plan.rounds {
            let steps = round.iter();
            try_join_all(steps.map(|(at, action)| StepHandle::new(self, *at).play(action))).await?;
        }
        Ok(())
    }

    async fn halted(&self) -> RunFailure {
        let mut orders = self.injector.store.orders();
        let stopped = async {
            let orders = orders
                .wait_for(|orders| orders.stop_of(&self.id).is_some())
                .await
                .ok()?;
            orders.stop_of(&self.id).map(|stop| stop.by.clone())
        };
        tokio::select! {
            by = stopped => RunFailure(ExperimentVerdict::Stopped, format!("{} stopped it", by.unwrap_or_default())),
            () = self.injector.tripwire.until_new_lock() => RunFailure(ExperimentVerdict::Stopped, "a lockdown began".to_owned()),
            () = self.injector.kafka.lifecycle().stopping().cancelled() => RunFailure(ExperimentVerdict::Aborted, "its injector was shut down".to_owned()),
        }
    }

    /// Renews the leases and rewrites the report. It returns only if the leases have expired.
    async fn keep_alive(&self) -> RunFailure {
        let (mut written, mut renewed) = (self.report.lock().clone(), Instant::now());
        loop {
            let _ = timeout(REPORT_EVERY, self.news.notified()).await;
            let report = self.snapshot();
            let began = Instant::now();
            let is_due = renewed.elapsed() >= RENEW_EVERY;
            written.updated_at = report.updated_at;
            let write = async {
                if is_due {
                    self.renew().await?;
                }
                if is_due || report != written {
                    self.injector.journal.write(&report).await?;
                }
                anyhow::Ok(())
            };
            if renewed.elapsed() >= LEASE
                || !matches!(
                    tokio::time::timeout_at(renewed + LEASE, write).await,
                    Ok(Ok(()))
                )
            {
                return RunFailure(
                    ExperimentVerdict::Aborted,
                    "its leases could not be renewed in time, so its faults ran out; check Kafka"
                        .to_owned(),
                );
            }
            (written, renewed) = (report, if is_due { began } else { renewed });
        }
    }

    /// The report, with the latest counts from the replicas.
    fn snapshot(&self) -> Report {
        let aim = self.injector.store.orders().borrow().aim_of(&self.id);
        let held = self.held.lock().clone();
        let mut report = self.report.lock();
        for (index, step) in report
            .steps
            .iter_mut()
            .enumerate()
            .filter(|(_, step)| step.calls.is_some())
        {
            step.calls = self
                .injector
                .journal
                .counts(&self.lease_key(index))
                .or(step.calls.take());
            if let Some((Effect::Calls { fault, .. }, _)) = held.get(&self.lease_key(index))
                && aim != Aim::default()
            {
                let mut fault = fault.clone();
                fault.turn(&aim);
                step.adjusted = Some(fault.to_string());
            }
        }
        let since = report.started_at;
        self.injector.breakers.read(|register| {
            let tripped = register.entries().filter(|entry| {
                matches!(entry.name, Name::Component(_))
                    && entry.alert.as_ref().is_some_and(|alert| alert.at >= since)
            });
            let opened = &mut report.blast_radius.breakers_opened;
            opened.extend(
                tripped
                    .map(|entry| entry.name.as_str().to_owned())
                    .take(64_usize.saturating_sub(opened.len())),
            );
        });
        report.add_up();
        report.updated_at = Timestamp::now();
        report.clone()
    }
}

impl Injector {
    pub(crate) fn announce_end(&self, report: &Report) {
        let verdict = report.verdict.as_str();
        let reason = report.reason.as_deref().unwrap_or("every step passed");
        tracing::info!(
            experiment = report.id,
            verdict,
            "an experiment ended: {reason}"
        );
        ENDED.with_label_values(&[verdict]).inc();
        let event =
            Entry::new(TraceKind::ChaosEnded, &report.id, reason).with("verdict", Some(verdict));
        self.trace.change(
            event
                .with("recovery_seconds", report.recovery_seconds)
                .with("blast_radius", Some(&report.blast_radius)),
        );
    }
}
