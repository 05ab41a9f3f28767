//! Backtests on a fleet. A run is a small record in a store. Its plan, labels and outcomes are
//! `evidence` in a topic that expires, and its cases come through the consumer groups of the
//! `intake`, so they spread over replicas and outlive them.

mod evidence;
mod intake;
#[cfg(test)]
mod stored;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use thymus_api::backtests::Backtest;
use thymus_core::Revised;
use thymus_evaluation::backtest::{Plan, Truth};
use thymus_fleet::Store;
use thymus_fleet::tripwire::Lock;
use thymus_kafka::{Access, Cluster, Entry, Kafka, TopicKind, TopicSpec, Topics};
use thymus_messages::TraceKind;
use thymus_runtime::{Problem, in_time};

use self::evidence::Evidence;
use crate::LabConfig;
use crate::lab::{Lab, MOST_RUNS};
use crate::problems::{conflict, invalid, not_found};

/// The time limit of a replay, which normally ends with its last case.
const LONGEST_REPLAY: Duration = Duration::from_secs(86_400);

fn runs_topic(topics: &Topics) -> String {
    topics.named("internal.lab.backtests")
}

fn evidence_topic(topics: &Topics) -> String {
    topics.named("internal.lab.evidence")
}

/// The cases of replays, until they have been asked.
fn inputs_topic(topics: &Topics) -> String {
    topics.named("internal.lab.inputs")
}

pub(crate) fn topics(config: &LabConfig, topics: &Topics) -> Vec<TopicSpec> {
    let own = |name, holds| TopicSpec::new(name, holds, Access::ReadWrite);
    let mut specs = vec![
        own(runs_topic(topics), TopicKind::State),
        own(evidence_topic(topics), TopicKind::Evidence),
        own(inputs_topic(topics), TopicKind::Work),
    ];
    let mirrored = config.mirror_topics.iter().cloned();
    specs.extend(mirrored.map(|name| TopicSpec::new(name, TopicKind::Foreign, Access::Read)));
    specs
}

pub(crate) struct Backtests {
    store: Store<Backtest>,
    retention: Duration,
    /// The runs that this replica has had a case of.
    joined: Mutex<HashMap<String, Arc<intake::Joined>>>,
}

impl Backtests {
    pub async fn follow(kafka: &Kafka, cluster: &Cluster, retention: Duration) -> Result<Self> {
        let (group, topic) = (crate::group(kafka.topics()), runs_topic(kafka.topics()));
        let store = Store::follow(kafka, cluster, &group, topic, |_, _| ()).await?;
        Ok(Self {
            store,
            retention,
            joined: Mutex::default(),
        })
    }

    fn running(&self) -> Vec<Backtest> {
        self.store.read(|all| {
            all.entries()
                .filter(|run| run.ended_at.is_none())
                .cloned()
                .collect()
        })
    }

    fn is_running(&self, id: &String) -> bool {
        self.store
            .read(|all| all.get(id).is_some_and(|run| run.ended_at.is_none()))
    }

    /// Lists the runs, newest first. While Kafka is unreachable, it uses the local copy.
    pub async fn list(&self) -> Vec<Backtest> {
        let _ = self.store.sync().await;
        let mut all = self
            .store
            .read(|all| Vec::from_iter(all.entries().map(shown)));
        all.sort_by_key(|run| std::cmp::Reverse(run.started_at));
        all
    }

    pub async fn get(&self, id: &str) -> Result<Backtest, Problem> {
        let _ = self.store.sync().await;
        let found = self.store.read(|all| all.get(&id.to_owned()).map(shown));
        found.ok_or_else(|| not_found("no backtest has that id; see `thymus backtest list`"))
    }

    async fn change<T: Default>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Backtest) -> T,
    ) -> Result<T, Problem> {
        let change_if_known = |run: &mut Backtest| match run.revision {
            0 => Ok(T::default()),
            _ => Ok(change(run)),
        };
        self.store.update(&id.to_owned(), change_if_known).await
    }
}

/// What a score lacks if it was taken while its run went on.
const NOT_ENDED: &str = "it has not ended";

/// Replaces the last score's list of what is missing with the need for a new score.
fn outdate_score(run: &mut Backtest) {
    if let Some(score) = &mut run.score {
        score.missing = vec!["a new score, since it has changed after this one".to_owned()];
    }
}

fn shown(run: &Backtest) -> Backtest {
    let mut run = run.clone();
    let mut missing = run.score.iter().flat_map(|score| &score.missing);
    if run.ended_at.is_some() && missing.any(|lack| lack == NOT_ENDED) {
        outdate_score(&mut run);
    }
    run
}

/// A change to a run, for the trace log.
fn changed(id: &str, what: String) -> Entry {
    Entry::new(TraceKind::BacktestChanged, id, what)
}

impl Lab {
    /// Whether the gateways would send this version's calls to the real tools.
    fn is_outside_sandbox(&self, agent: &str, version: &str) -> bool {
        let restrictions = self.trust.restrictions(agent, Some(version), false);
        let record = self.trust.agents.read(|all| all.draft(&agent.to_owned()));
        !restrictions.is_sandboxed || record.agent_version.as_deref() != Some(version)
    }

    /// Returns once the run is stored, with all of its cases.
    pub async fn start_backtest(
        self: Arc<Self>,
        text: String,
        by: Arc<str>,
    ) -> Result<Backtest, Problem> {
        let _permit = self.read_permit()?;
        if self.is_locked_down() {
            return Err(Lock::Fleet.into());
        } else if self.holds_secret(&text) {
            return Err(Problem::invalid(
                "the plan holds a secret; replace it with a made-up value",
            ));
        }
        let mut plan = tokio::task::spawn_blocking(move || {
            Plan::parse(&text, "the plan").and_then(|mut plan| plan.check().map(|()| plan))
        })
        .await
        .map_err(invalid)?
        .map_err(invalid)?;
        self.runner(&plan).await.map_err(invalid)?;
        let (topic, lasts) = match &plan.mirror {
            Some(mirror) => (Some(mirror.topic.clone()), mirror.duration),
            None => (None, LONGEST_REPLAY),
        };
        if let Some(topic) = &topic
            && !self.config.mirror_topics.contains(topic)
        {
            return Err(Problem::invalid(
                "the lab may not read that topic; list it in lab.mirror_topics",
            ));
        } else if lasts >= self.backtests.retention {
            return Err(Problem::invalid(
                "its first cases would expire before it ends; shorten mirror.duration, or raise kafka.evidence_retention",
            ));
        }
        tokio::try_join!(self.trust.agents.sync(), self.backtests.store.sync())?;
        let name = plan.name.clone();
        let version = plan.version.clone();
        let running = self.backtests.running();
        if self.is_outside_sandbox(&name, &version) {
            return Err(conflict(format!(
                "version {version} of {name} is not in the sandbox, so a gateway would pass its calls on; see `thymus agent register` and `thymus agent sandbox`"
            )));
        } else if running.len() >= MOST_RUNS || running.iter().any(|run| run.agent == name) {
            return Err(conflict(format!(
                "an agent may be in one backtest at a time, and the fleet in {MOST_RUNS}; wait for one, or stop one"
            )));
        }
        let id = format!("bt-{:012x}", fastrand::u64(..1 << 48));
        let now = Timestamp::now();
        let cases = std::mem::take(&mut plan.cases);
        in_time(async {
            let plan = self
                .keep_evidence(&id, &Evidence::Plan(Box::new(plan)))
                .await?;
            let run = Backtest {
                agent: name.clone(),
                agent_version: version.clone(),
                by: by.to_string(),
                topic,
                started_at: now,
                until: now + lasts,
                plan,
                ..Backtest::blank(id.clone())
            };
            self.backtests.store.propose(run).await
        })
        .await?;
        let what = format!("it began, for version {version} of {name}");
        self.trace.change(changed(&id, what).by(&*by));
        if !cases.is_empty() {
            self.queue_cases(&id, cases).await?;
        }
        self.backtests.get(&id).await
    }

    pub async fn end_backtest(
        &self,
        id: &str,
        reason: &str,
        by: Option<&str>,
    ) -> Result<(), Problem> {
        let end = |run: &mut Backtest| {
            let was_running = run.ended_at.is_none();
            if was_running {
                (run.ended_at, run.reason) = (Some(Timestamp::now()), Some(reason.to_owned()));
            }
            was_running
        };
        if self.backtests.change(id, end).await? {
            let event = changed(id, format!("it ended: {reason}"));
            self.trace.change(by.into_iter().fold(event, Entry::by));
        }
        Ok(())
    }

    /// Adds ground truth. Either all labels are accepted, or none.
    pub async fn label(&self, id: &str, labels: Vec<Truth>, by: &str) -> Result<usize, Problem> {
        let _permit = self.read_permit()?;
        let run = self.backtests.get(id).await?;
        let count = labels.len();
        self.plan_of(&run)
            .await?
            .check_labels(&labels)
            .map_err(invalid)?;
        let labels = Evidence::Labels(labels.into_iter().map(Truth::without_input).collect());
        if self.holds_secret(&serde_json::to_string(&labels).unwrap_or_default()) {
            return Err(Problem::invalid(
                "a label holds a secret, and would be stored; take it out",
            ));
        }
        in_time(self.keep_evidence(id, &labels)).await?;
        in_time(self.backtests.change(id, outdate_score)).await?;
        let what = format!("it was given {count} labels");
        self.trace.change(changed(id, what).by(by));
        Ok(count)
    }
}
