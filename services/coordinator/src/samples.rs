//! Feeds the metric rules: from the metrics topic, and with consumer groups' lag.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use thymus_coordination::{Name, Rule, RuleMonitor};
use thymus_core::{Millis, now};
use thymus_fleet::Replica;
use thymus_kafka::consumer::{Consumer, Handler, RecordPermit, Subscription, Unfinished};
use thymus_kafka::{GroupLags, Kafka, MOST_GROUPS, Record, Start, Tail, Tailed};
use thymus_messages::MetricSample;

use crate::Coordinator;

/// The built-in metric. Its subjects are consumer groups.
const LAG: &str = "consumer_group_lag";
const MEASURE_LAG_EVERY: Duration = Duration::from_secs(2);

/// Returns once the recent samples have been read again, so that a restart forgets no subject.
pub(crate) async fn follow(coordinator: &Arc<Coordinator>, replica: &Replica) -> Result<()> {
    let (kafka, group) = (&replica.kafka, &replica.group);
    let topics = vec![kafka.topics().metrics()];
    let subscription = Subscription {
        group: group.clone(),
        topics: topics.clone(),
        window: 1024,
    };
    Consumer::new(kafka, &replica.health, subscription)?
        .run(BadSampleHandler(kafka.clone()), coordinator.trace.clone())?;

    let rule_of = |watch: &RuleMonitor| watch.rule.clone();
    let mut rules = Vec::from_iter(coordinator.local.state.lock().watches.iter().map(rule_of));
    let Some(memory) = rules.iter().map(|rule| rule.silent_after).max() else {
        return Ok(());
    };
    let since = Start::Since(now().saturating_sub(2 * memory) as i64);
    let open = || Tail::open(kafka, &replica.cluster, group, topics.clone(), since);
    let mut tail = replica.retry(open).await;
    while coordinator.take_next(&mut tail).await? {}
    let this = coordinator.clone();
    kafka.lifecycle().background("samples", async move {
        loop {
            this.take_next(&mut tail).await?;
        }
    });
    rules.retain(|rule| rule.metric == LAG);
    if !rules.is_empty() {
        let this = coordinator.clone();
        kafka.lifecycle().background("lag", async {
            Ok(tokio::task::spawn_blocking(move || this.measure_lag(&rules)).await?)
        });
    }
    Ok(())
}

impl Coordinator {
    /// Applies the next sample. Returns false once, on first reaching the end of the topic.
    async fn take_next(&self, tail: &mut Tail) -> Result<bool> {
        let Tailed::Record(record) = tail.next().await? else {
            return Ok(false);
        };
        if let Ok(sample) = self.kafka.codec().decode(&record).await {
            let written = record.timestamp.and_then(|at| Millis::try_from(at).ok());
            self.take(sample, written.unwrap_or(Millis::MAX).min(now()));
        }
        Ok(true)
    }

    fn take(&self, mut sample: MetricSample, came: Millis) {
        sample.subject = sample.subject.map(|it| self.settings.scanner.redacted(it));
        let mut state = self.local.state.lock();
        let watches = state.watches.iter_mut();
        let breached: Vec<_> = watches
            .filter_map(|watch| watch.take(&sample, came).then(|| watch.rule.name.clone()))
            .collect();
        breached
            .into_iter()
            .for_each(|rule| self.local.mark(&mut state, Name::Rule(rule)));
    }

    /// Measures lag in a loop, and blocks until the process stops.
    fn measure_lag(&self, rules: &[Rule]) {
        let kafka = &self.kafka;
        let (mut lags, mut warned) = (GroupLags::new(kafka), false);
        while !kafka.lifecycle().stopping().is_cancelled() {
            let named: BTreeSet<_> = rules
                .iter()
                .flat_map(|rule| rule.subjects.clone())
                .collect();
            let mut groups = Vec::from_iter(named.clone());
            if rules.iter().any(|rule| rule.subjects.is_empty()) {
                let all = lags.groups().unwrap_or_default();
                groups.extend(all.into_iter().filter(|group| !named.contains(group)));
            }
            if groups.len() > MOST_GROUPS && !std::mem::replace(&mut warned, true) {
                tracing::warn!(
                    "the lag of only {MOST_GROUPS} groups is measured; name the ones that matter in the rule's `subjects`"
                );
            }
            // If it cannot be measured, the rule reports its silence.
            for (group, lag) in lags.measure(&groups).unwrap_or_default() {
                let sample = MetricSample {
                    metric: LAG.to_owned(),
                    value: lag as f64,
                    subject: Some(group),
                    at: None,
                };
                self.take(sample, now());
            }
            std::thread::sleep(MEASURE_LAG_EVERY);
        }
    }
}

/// Dead-letters bad samples. Every coordinator reads them all, so a consumer group does this once.
struct BadSampleHandler(Kafka);

impl Handler for BadSampleHandler {
    async fn handle(&self, record: &Record, _: &mut RecordPermit) -> Result<(), Unfinished> {
        let sample = self.0.codec().decode::<MetricSample>(record).await;
        sample.map(drop).map_err(Unfinished::Bad)
    }
}
