//! The injector's operations: start, show, adjust and stop.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use parking_lot::Mutex;
use thymus_api::chaos::{ExperimentVerdict, Report};
use thymus_faults::{Aim, LeaseRecord, LeaseRecords};
use thymus_fleet::Store;
use thymus_fleet::chaos::{LeaseStore, leases_topic};
use thymus_fleet::tripwire::{Lock, Tripwire};
use thymus_kafka::{Entry, GroupLags, Kafka, Producer, TraceLog};
use thymus_messages::{ErrorCode, TraceKind};
use thymus_runtime::{Problem, in_time};
use tokio::sync::Semaphore;

use crate::journal::Journal;
use crate::run::{Plan, Run, eventually};
use crate::{Experiment, Settings};

pub(crate) const PLANS_AT_ONCE: usize = 4;
const MOST_RUNS: usize = 16;

pub(crate) struct Injector {
    pub kafka: Kafka,
    pub settings: Arc<ArcSwap<Settings>>,
    pub store: LeaseStore,
    pub journal: Journal,
    pub breakers: Store<thymus_coordination::Entry>,
    pub tripwire: Arc<Tripwire>,
    pub kubernetes: Option<thymus_kubernetes::Cluster>,
    pub proxy: Option<Arc<thymus_kafka_proxy::Proxy>>,
    pub lags: Arc<Mutex<GroupLags>>,
    /// A separate producer, so that a lease never queues behind noise.
    pub noise: Producer,
    pub trace: TraceLog,
    pub starting: Semaphore,
}

/// The error for a valid experiment that is not allowed to run.
pub(crate) fn refused(why: impl Into<String>) -> Problem {
    Problem::new(ErrorCode::Conflict, why)
}

/// The error for a dependency that does not answer.
pub(crate) fn away(error: anyhow::Error) -> Problem {
    Problem::new(ErrorCode::Unavailable, format!("{error:#}"))
}

impl Injector {
    /// Starts a run once every step is allowed, and returns when it is in the journal.
    pub async fn start(
        self: Arc<Self>,
        experiment: Experiment,
        by: Arc<str>,
        dry_run: bool,
    ) -> Result<Report, Problem> {
        let _turn = self.starting.try_acquire().map_err(|_| {
            Problem::new(
                ErrorCode::Overloaded,
                "other experiments are being started; try again shortly",
            )
        })?;
        if !self.settings.load().config.is_on() {
            return Err(refused(
                "chaos is off; set chaos.enabled to true, for the injector and for its targets",
            ));
        }
        if let Some(lock) = self
            .tripwire
            .lock_on(None)
            .filter(|lock| *lock == Lock::Fleet)
        {
            return Err(lock.into());
        }
        let plan = Plan::make(
            &self,
            experiment.settled(self.kafka.topics())?,
            &by,
            dry_run,
        )
        .await?;
        if dry_run {
            return Ok(plan.rehearse(&self).await);
        }
        self.claim(&plan.report).await?;
        let report = plan.report.clone();
        let targets =
            Vec::from_iter(report.blast_radius.targets.iter().map(String::as_str)).join(", ");
        self.trace.change(
            Entry::new(
                TraceKind::ChaosStarted,
                &report.id,
                format!("it is aimed at {targets}"),
            )
            .by(&*by)
            .with("seed", Some(report.seed)),
        );
        self.kafka
            .lifecycle()
            .worker("experiment", Run::drive(self.clone(), plan));
        Ok(report)
    }

    /// Reserves the run's targets. Two runs on one target would together exceed its limit, and each
    /// would restore the other's quota. Each writes before it reads, so in a race at least one
    /// fails.
    async fn claim(&self, report: &Report) -> Result<(), Problem> {
        let look = async {
            self.journal.write(report).await.map_err(away)?;
            self.journal.runs.log.sync().await.map_err(away)?;
            self.store.log.sync().await.map_err(away)?;
            let is_stopped =
                |other: &Report| self.store.orders().borrow().stop_of(&other.id).is_some();
            let others: Vec<_> = self
                .journal
                .reports(false)
                .into_iter()
                .filter(|other| other.id != report.id && !is_stopped(other))
                .collect();
            if others.len() >= MOST_RUNS {
                return Err(Problem::new(
                    ErrorCode::Overloaded,
                    format!("{MOST_RUNS} experiments are running; wait for one, or stop it"),
                ));
            }
            let shared = others.iter().find_map(|other| {
                let (theirs, ours) = (&other.blast_radius.targets, &report.blast_radius.targets);
                Some((&other.id, theirs.intersection(ours).next()?))
            });
            shared.map_or(Ok(()), |(id, target)| {
                Err(refused(format!(
                    "{id} is running on the {target}; wait for it, or run `thymus chaos stop {id}`"
                )))
            })
        };
        let claimed = in_time(look).await;
        if claimed.is_err() {
            let (log, id) = (&self.journal.runs.log, std::slice::from_ref(&report.id));
            let _ = in_time(async { log.delete(id).await.map_err(away) }).await;
        }
        claimed
    }

    pub async fn report(&self, id: &str) -> Result<Report, Problem> {
        // Another replica may have started it just now.
        if self.journal.get(id).is_none() {
            self.journal.runs.log.sync().await.map_err(away)?;
        }
        self.journal.get(id).ok_or_else(|| {
            Problem::new(
                ErrorCode::NotFound,
                "no experiment has that id; see `thymus chaos list --all`",
            )
        })
    }

    /// Changes which calls the run's `http` steps hit. The targets pick the change up themselves.
    pub async fn adjust(&self, id: &str, aim: Aim, by: &str) -> Result<Report, Problem> {
        aim.check().map_err(Problem::invalid)?;
        let said = serde_json::to_string(&aim).unwrap_or_default();
        crate::validate::ensure(
            aim != Aim::default(),
            "give `percent`, `agents` or `header`",
        )?;
        self.refuse_secret(&said)?;
        let report = self.report(id).await?;
        if report.verdict != ExperimentVerdict::Running
            || report.steps.iter().all(|step| step.calls.is_none())
        {
            return Err(refused(
                "only a running experiment with an `http` step can be adjusted",
            ));
        }
        let event = Entry::new(
            TraceKind::ChaosAdjusted,
            id,
            "an operator changed which calls it hits",
        )
        .by(by);
        let event = event.with("percent", aim.percent).with(
            "agents",
            aim.agents.as_ref().map(|agents| agents.join(", ")),
        );
        in_time(async {
            self.store.log.sync().await.map_err(away)?;
            let aim = aim.after(self.store.orders().borrow().aim_of(id));
            let (key, run) = (LeaseRecords::adjust_key(id), id.to_owned());
            let order = LeaseRecord::Adjust { run, aim };
            self.store.write(&key, &order).await.map_err(away)
        })
        .await?;
        self.trace.change(event);
        Ok(report)
    }

    /// Ends one run, or with no `id` all. Returns their ids once their faults are over.
    pub async fn stop(&self, id: Option<&str>, by: &str) -> Result<Vec<String>, Problem> {
        if let Some(id) = id {
            self.report(id).await?;
        }
        let runs = stop(&self.store, &self.journal, id, by, Some(&self.trace))
            .await
            .map_err(away)?;
        let have_ended = || {
            self.journal
                .reports(false)
                .iter()
                .all(|report| !runs.contains(&report.id))
                .then_some(())
        };
        eventually(Duration::from_secs(3), have_ended).await;
        Ok(runs)
    }

    /// Fails on text that is to be stored or shown, and holds a secret.
    pub fn refuse_secret(&self, text: &str) -> Result<(), Problem> {
        crate::validate::ensure(
            !self.holds_secret(text),
            "a name or a header in it holds a secret or a decoy, and would be stored; use another",
        )
    }

    pub fn holds_secret(&self, text: &str) -> bool {
        self.tripwire.holds_decoy(text) || self.settings.load().scanner.holds_secret(text)
    }

    /// Runs a blocking query about consumer groups.
    pub async fn lags<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&mut GroupLags) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lags = self.lags.clone();
        tokio::task::spawn_blocking(move || ask(&mut lags.lock())).await?
    }
}

async fn stop(
    store: &LeaseStore,
    journal: &Journal,
    only: Option<&str>,
    by: &str,
    trace: Option<&TraceLog>,
) -> Result<Vec<String>> {
    let stop = async {
        tokio::try_join!(store.log.sync(), journal.runs.log.sync())
            .context("Kafka does not answer")?;
        let leased = store
            .leases(|_| true)
            .into_iter()
            .map(|(_, lease)| lease.run);
        let runs: BTreeSet<_> = journal
            .reports(false)
            .into_iter()
            .map(|report| report.id)
            .chain(leased)
            .collect();
        let runs: Vec<_> = runs
            .into_iter()
            .filter(|run| only.is_none_or(|only| only == run))
            .collect();
        store.stop(&runs, by, trace).await.map(|()| runs)
    };
    tokio::time::timeout(Duration::from_secs(20), stop)
        .await
        .context("Kafka did not confirm it within 20 s; leases run out by themselves meanwhile")?
}

/// Ends one run, or all, through Kafka alone. Returns their ids once their faults are over.
pub async fn stop_without_injector(
    kafka: &Kafka,
    only: Option<&str>,
    by: &str,
) -> Result<Vec<String>> {
    let cluster = kafka.cluster().await?;
    let group = crate::group(kafka.topics());
    let topic = leases_topic(kafka.topics());
    ensure!(
        cluster.topics.contains_key(&topic),
        "that Kafka has no topic {topic}, or hides it; use the injector's config"
    );
    let follow = async {
        tokio::try_join!(
            LeaseStore::follow(kafka, &cluster, &group),
            Journal::follow(kafka, &cluster, &group)
        )
    };
    let (store, journal) = tokio::time::timeout(Duration::from_secs(20), follow)
        .await
        .context("the leases cannot be read; use the injector's config")??;
    // The trace log may need a schema registry, which a stop must not.
    let trace =
        tokio::time::timeout(Duration::from_secs(1), TraceLog::open(kafka, "chaos", by)).await;
    let trace = trace.ok().and_then(Result::ok);
    stop(&store, &journal, only, by, trace.as_ref()).await
}
