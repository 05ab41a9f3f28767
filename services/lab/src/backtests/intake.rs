//! Runs this replica's share of each backtest's cases, and ends the runs that are over.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::Value;
use thymus_evaluation::backtest::{MOST_CASES, Plan, Runner, Truth};
use thymus_faults::EXPERIMENT_HEADER;
use thymus_kafka::consumer::{
    Consumer, GroupProgress, Handler, RecordPermit, Subscription, Unfinished,
};
use thymus_kafka::{Outgoing, Record};
use thymus_messages::{ErrorCode, Message, Safeguards, Task};
use thymus_runtime::{Health, Problem};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use super::evidence::Evidence;
use super::{Backtest, inputs_topic};
use crate::lab::Lab;
use crate::problems::{conflict, invalid, too_large, unavailable};

const TICK: Duration = Duration::from_secs(1);
const KEPT_RUNS: usize = 100;
const RUN_HEADER: &str = "thymus-backtest";

#[derive(Default)]
pub(super) struct Joined {
    ready: OnceCell<(Plan, Runner, Semaphore)>,
    /// Cases asked since the counts were last stored.
    asked: AtomicU64,
    left_out: AtomicU64,
}

struct Cases(Arc<Lab>);

impl Handler for Cases {
    /// Never dead-letters, since that is up to the topic's own consumer. A case that a lockdown
    /// interrupts is asked again.
    async fn handle(&self, record: &Record, permit: &mut RecordPermit) -> Result<(), Unfinished> {
        let lab = &self.0;
        let is_replay = *record.topic == inputs_topic(self.0.kafka.topics());
        permit.release_key();
        let recall = permit.recall();
        while is_replay && lab.backtests.store.sync().await.is_err() {
            pause(&recall).await?;
        }
        let is_for = |run: &Backtest| match &run.topic {
            None => is_replay && record.header(RUN_HEADER) == Some(run.id.as_bytes()),
            Some(topic) => {
                *topic == *record.topic
                    && record
                        .timestamp
                        .is_some_and(|at| at >= run.started_at.as_millisecond())
            }
        };
        let runs = lab.backtests.running().into_iter().filter(is_for);
        let asked = join_all(runs.map(|run| self.ask(run, record, &recall))).await;
        asked.into_iter().collect()
    }
}

impl Cases {
    /// Losing the partition cancels only the waits, since an answer in progress has been paid for.
    async fn ask(
        &self,
        run: Backtest,
        record: &Record,
        recall: &CancellationToken,
    ) -> Result<(), Unfinished> {
        let (lab, agent) = (&self.0, Some(&*run.agent));
        while lab.backtests.is_running(&run.id) {
            if lab.tripwire.lock_on(agent).is_none() {
                let taken = tokio::select! {
                    taken = lab.take_case(&run, record, recall) => taken,
                    _ = lab.tripwire.until_locked(agent) => continue,
                };
                match taken {
                    Ok(()) => break,
                    Err(problem) if problem.code == ErrorCode::Unavailable => {}
                    Err(problem) => {
                        let _ = lab.end_backtest(&run.id, &problem.message, None).await;
                        break;
                    }
                }
            }
            pause(recall).await?;
        }
        Ok(())
    }
}

async fn pause(recall: &CancellationToken) -> Result<(), Unfinished> {
    let paused = recall.run_until_cancelled(tokio::time::sleep(TICK)).await;
    paused.ok_or(Unfinished::Recalled)
}

/// Whether a message is from chaos or must stay local. An untrusted agent is given neither.
fn must_be_skipped(headers: &[(String, Vec<u8>)], message: &Value) -> bool {
    let mut asked = Safeguards::default();
    let is_unclear = headers
        .iter()
        .any(|(name, value)| asked.read_header(name, value).is_err())
        || Task::from_value(message.clone())
            .is_ok_and(|mut task| asked.take_from_task(&mut task).is_err());
    headers.iter().any(|(name, _)| name == EXPERIMENT_HEADER)
        || is_unclear
        || asked.local
        || !asked.sessions.is_empty()
        || !message["session"].is_null()
        || message["privacy"]
            .as_str()
            .is_some_and(|privacy| !privacy.trim().eq_ignore_ascii_case("auto"))
}

impl Lab {
    pub(super) async fn runner(self: &Arc<Self>, plan: &Plan) -> Result<Runner> {
        let (tripwire, scanner) = (self.tripwire.clone(), self.scanner.clone());
        Runner::open(plan, &self.dependencies()?, move |text| {
            tripwire.holds_decoy(text) || scanner.load().holds_secret(text)
        })
        .await
    }

    pub(super) async fn queue_cases(&self, id: &str, cases: Vec<Truth>) -> Result<(), Problem> {
        let (topic, total) = (inputs_topic(self.kafka.topics()), cases.len() as u64);
        let labels = Evidence::Labels(cases.iter().cloned().map(Truth::without_input).collect());
        self.keep_evidence(id, &labels).await?;
        for batch in cases.chunks(500) {
            let sent = batch.iter().map(async |case| {
                let value = serde_json::to_vec(&(&case.id, &case.input)).unwrap_or_default();
                let key = case.id.as_deref().map(str::as_bytes);
                let record =
                    Outgoing::new(&topic, key, Some(&value)).header(RUN_HEADER, id.as_bytes());
                self.kafka.producer().publish_at(record).await
            });
            for outcome in join_all(sent).await {
                outcome.map_err(too_large)?;
            }
        }
        self.backtests
            .change(id, |run| run.total = Some(total))
            .await
    }

    /// An error other than `unavailable` ends the run.
    async fn take_case(
        self: &Arc<Self>,
        run: &Backtest,
        record: &Record,
        recall: &CancellationToken,
    ) -> Result<(), Problem> {
        let all_joined = &self.backtests.joined;
        let joined = all_joined.lock().entry(run.id.clone()).or_default().clone();
        let open = async || {
            let plan = self.plan_of(run).await?;
            let runner = self.runner(&plan).await.map_err(invalid)?;
            let turns = Semaphore::new(plan.concurrency as usize);
            Ok::<_, Problem>((plan, runner, turns))
        };
        let ((plan, runner, turns), position) = (
            joined.ready.get_or_try_init(open).await?,
            format!("{}-{}", record.partition, record.offset),
        );
        let case = match &plan.mirror {
            None => serde_json::from_slice(record.value.as_deref().unwrap_or_default()).ok(),
            Some(mirror) if !mirror.takes(&run.id, &position) => return Ok(()),
            Some(mirror) => self
                .kafka
                .codec()
                .decode_any(record)
                .await
                .ok()
                .filter(|message| {
                    record
                        .all_headers()
                        .is_ok_and(|headers| !must_be_skipped(headers, message))
                        && !self.holds_secret(&message.to_string())
                })
                .and_then(|message| mirror.case(&message, &position)),
        };
        let Some((id, input)) = case.filter(|(_, input)| runner.may_take(input)) else {
            joined.left_out.fetch_add(1, Relaxed);
            return Ok(());
        };
        let Some(_permit) = recall.run_until_cancelled(turns.acquire()).await else {
            return Err(unavailable("the case has gone to another replica"));
        };
        if self.is_outside_sandbox(&run.agent, &run.agent_version) {
            return Err(conflict(
                "that version has left the sandbox, or another was registered",
            ));
        }
        if self.backtests.is_running(&run.id) {
            // It is kept even if the run has ended meanwhile, or else a stop would drop the slow failures.
            let outcome = Evidence::Outcome(Box::new(runner.ask(id, input).await));
            self.keep_evidence(&run.id, &outcome).await?;
            joined.asked.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    pub(crate) fn take_cases(self: &Arc<Self>, health: &Health) -> Result<()> {
        let (group, names) = (crate::group(self.kafka.topics()), self.kafka.topics());
        let consume = |suffix: &str, topics: Vec<String>| {
            let subscription = Subscription {
                group: format!("{group}.{suffix}"),
                topics,
                window: self.config.max_concurrency,
            };
            let consumer = Consumer::new(&self.kafka, health, subscription)?;
            let progress = consumer.progress();
            consumer
                .run(Cases(self.clone()), self.trace.clone())
                .map(|()| progress)
        };
        if !self.config.mirror_topics.is_empty() {
            consume("mirror", self.config.mirror_topics.clone())?;
        }
        let progress = consume("replay", vec![inputs_topic(names)])?;
        self.kafka
            .lifecycle()
            .background("backtests", self.clone().maintain_backtests(progress));
        Ok(())
    }

    async fn maintain_backtests(self: Arc<Self>, progress: GroupProgress) -> Result<()> {
        // Where the inputs topic ended when each replay was first seen to be all in it.
        let mut ends = HashMap::new();
        loop {
            tokio::time::sleep(TICK).await;
            let joined = self.backtests.joined.lock().clone();
            let running = self.backtests.running();
            for (id, joined) in joined {
                let [asked, left_out] =
                    [&joined.asked, &joined.left_out].map(|count| count.swap(0, Relaxed));
                let add = |run: &mut Backtest| {
                    run.asked += asked;
                    run.left_out += left_out;
                };
                let _ = self.backtests.change(&id, add).await;
            }
            let is_running = |id: &String| running.iter().any(|run| run.id == *id);
            self.backtests
                .joined
                .lock()
                .retain(|id, joined| is_running(id) || Arc::strong_count(joined) > 1);
            ends.retain(|id, _| is_running(id));
            for run in &running {
                let (progress, known, is_queued) =
                    (progress.clone(), ends.remove(&run.id), run.total.is_some());
                let look = move || {
                    known
                        .or_else(|| is_queued.then(|| progress.ends().ok())?)
                        .map(|ends| (progress.behind(&ends).is_ok_and(|left| left == 0), ends))
                };
                let (is_through, known) = tokio::task::spawn_blocking(look).await?.unzip();
                ends.extend(known.map(|known| (run.id.clone(), known)));
                let why = [
                    (is_through == Some(true), "all of its cases were asked"),
                    (Timestamp::now() >= run.until, "its time is up"),
                    (
                        run.asked >= MOST_CASES as u64,
                        "it has as many cases as a run may",
                    ),
                ];
                if let Some((_, why)) = why.iter().find(|(is_over, _)| *is_over) {
                    let _ = self.end_backtest(&run.id, why, None).await;
                }
            }
            let store = &self.backtests.store;
            let mut times =
                store.read(|all| Vec::from_iter(all.entries().filter_map(|run| run.ended_at)));
            times.sort();
            let oldest_kept = times.into_iter().nth_back(KEPT_RUNS - 1);
            let is_old = |run: &Backtest| run.ended_at.is_some() && run.ended_at < oldest_kept;
            store.tidy(is_old).await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_record_that_asks_for_privacy_anywhere_is_no_case() {
        for (metadata, header, expected) in [
            (json!({"order": 7}), "x-tag", false),
            (json!({"privacy": "local"}), "x-tag", true),
            (json!({"session": "a"}), "x-tag", true),
            (json!({}), "x-thymus-privacy", true),
        ] {
            let headers = [(header.to_owned(), b"local".to_vec())];
            let task = json!({"prompt": "Hi", "metadata": metadata});
            assert_eq!(
                must_be_skipped(&headers, &task),
                expected,
                "{task} {header}"
            );
        }
    }
}
