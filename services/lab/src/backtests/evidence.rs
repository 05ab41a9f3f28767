//! A run's content: it is written as it comes, and read again for each score. So no replica holds
//! any, and labels may come last.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_evaluation::backtest::{Outcome, Plan, Score, Scorer, Truth};
use thymus_fleet::trust::{VERSION_HEADER, captures_topic};
use thymus_kafka::{Outgoing, Position, Record, Start, Tail, Tailed};
use thymus_runtime::Problem;
use thymus_sandbox::Capture;

use super::{Backtest, evidence_topic};
use crate::lab::Lab;
use crate::problems::{conflict, invalid, too_large, unavailable};

/// Allows for clock skew between replicas.
const MARGIN_MS: i64 = 60_000;
const SILENCE: std::time::Duration = std::time::Duration::from_secs(30);
const PAGE_BYTES: usize = 8 << 20;

/// A record, keyed by its run's id. It is stored, so variants are only ever added.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Evidence {
    Plan(Box<Plan>),
    Labels(Vec<Truth>),
    Outcome(Box<Outcome>),
}

impl Lab {
    pub(super) async fn keep_evidence(
        &self,
        id: &str,
        evidence: &Evidence,
    ) -> Result<Position, Problem> {
        let topic = evidence_topic(self.kafka.topics());
        let value = serde_json::to_vec(evidence).unwrap_or_default();
        let record = Outgoing::new(&topic, Some(id.as_bytes()), Some(&value));
        let published = self.kafka.producer().publish_at(record).await;
        published.map_err(too_large)
    }

    /// The record at `at`, if it is still there and has that key.
    pub(crate) async fn record<T: serde::de::DeserializeOwned>(
        &self,
        topic: &str,
        at: Position,
        key: &str,
    ) -> Result<Option<T>, Problem> {
        let value = self.value_at(topic, at, key).await.map_err(unavailable)?;
        Ok(value.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// The plan is a run's first record, so while it is there, all of the others are.
    pub(super) async fn plan_of(&self, run: &Backtest) -> Result<Plan, Problem> {
        let topic = evidence_topic(self.kafka.topics());
        match self.record(&topic, run.plan, &run.id).await? {
            Some(Evidence::Plan(plan)) => Ok(*plan),
            _ => Err(conflict(
                "its cases are no longer kept, after kafka.evidence_retention or a move to another cluster; run it again",
            )),
        }
    }

    /// Visits each record with `key`, up to the topic's end.
    pub(crate) async fn scan(
        &self,
        topic: String,
        start: Start,
        key: &str,
        mut take: impl FnMut(&Record) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let group = crate::group(self.kafka.topics());
        let tail = Tail::open(&self.kafka, &self.cluster, &group, vec![topic], start).await;
        let mut tail = tail.map_err(unavailable)?;
        let silent = |_| unavailable("Kafka does not answer; try again");
        loop {
            let next = tokio::time::timeout(SILENCE, tail.next()).await;
            match next.map_err(silent)?.map_err(unavailable)? {
                Tailed::Record(record) if record.key.as_deref() == Some(key.as_bytes()) => {
                    take(&record)?
                }
                Tailed::CaughtUp => return Ok(()),
                _ => {}
            }
        }
    }

    /// Reads the run's labels, and then passes each winning outcome to `see`.
    async fn read_run<'a>(
        &self,
        run: &Backtest,
        plan: &'a Plan,
        mut see: impl FnMut(Outcome),
    ) -> Result<Scorer<'a>, Problem> {
        let (mut scorer, topic) = (Scorer::new(plan), || evidence_topic(self.kafka.topics()));
        let read = |record: &Record| serde_json::from_slice(record.value.as_deref()?).ok();
        self.scan(topic(), since(run.started_at), &run.id, |record| {
            if let Some(Evidence::Labels(labels)) = read(record) {
                for truth in labels {
                    scorer.label(truth).map_err(invalid)?;
                }
            }
            Ok(())
        })
        .await?;
        self.scan(topic(), since(run.started_at), &run.id, |record| {
            if let Some(Evidence::Outcome(outcome)) = read(record)
                && scorer.take(&outcome)
            {
                see(*outcome);
            }
            Ok(())
        })
        .await?;
        Ok(scorer)
    }

    /// Scores a run so far, including its agent's calls through gateways, and stores the score.
    pub async fn score(&self, run: &Backtest) -> Result<Score, Problem> {
        let (_permit, plan) = (self.read_permit()?, self.plan_of(run).await?);
        let mut scorer = self.read_run(run, &plan, drop).await?;
        let topic = captures_topic(self.kafka.topics());
        self.scan(topic, since(run.started_at), &run.agent, |record| {
            let version = record.header(VERSION_HEADER);
            if version.is_none_or(|version| version == run.agent_version.as_bytes())
                && let Some(value) = &record.value
                && let Ok(call) = serde_json::from_slice::<Capture>(value)
                && call.result.is_some()
                && call.at >= run.started_at
                && run.ended_at.is_none_or(|end| call.at <= end)
            {
                scorer.take_stray(call).map_err(invalid)?;
            }
            Ok(())
        })
        .await?;
        let mut score = scorer.finish(&self.config.promotion);
        if run.ended_at.is_none() {
            score.missing.push(super::NOT_ENDED.to_owned());
        }
        self.backtests
            .change(&run.id, |stored| stored.score = Some(score.clone()))
            .await?;
        Ok(score)
    }

    /// The outcomes after the first `skip`, as many as fit a page.
    pub async fn outcomes(&self, id: &str, skip: usize) -> Result<Vec<Outcome>, Problem> {
        let (_permit, run) = (self.read_permit()?, self.backtests.get(id).await?);
        let (plan, mut page, mut seen, mut bytes) = (self.plan_of(&run).await?, Vec::new(), 0, 0);
        self.read_run(&run, &plan, |outcome| {
            seen += 1;
            if seen > skip && bytes < PAGE_BYTES {
                bytes += serde_json::to_vec(&outcome).map_or(0, |text| text.len());
                page.push(outcome);
            }
        })
        .await?;
        Ok(page)
    }
}

fn since(at: Timestamp) -> Start {
    Start::Since(at.as_millisecond() - MARGIN_MS)
}
