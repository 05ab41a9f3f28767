//! `verify`: follows an application's input and output while the steps run, and reports each record
//! that it lost, doubled or reordered.

mod ledger;
mod link;

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thymus_api::chaos::report::DeliveryReport;
use thymus_core::{is_listed, now};
use thymus_kafka::{Outgoing, Record, Start, Tail, Tailed, check_topic_name};
use thymus_runtime::Problem;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout_at};

use self::ledger::{Ledger, Steps};
use self::link::Link;
use crate::injector::{Injector, away, refused};
use crate::validate::{ensure, max_wait};

const RATE: f64 = 20.0;
const MOST_RATE: f64 = 1000.0;
const QUIET: Duration = Duration::from_secs(5);
const WITHIN: Duration = Duration::from_secs(60);

/// The application that an experiment gives a verdict on.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Verify {
    input: String,
    output: String,
    field: String,
    output_field: Option<String>,
    send: Option<Value>,
    rate: Option<f64>,
    #[serde(with = "humantime_serde")]
    quiet: Option<Duration>,
    #[serde(with = "humantime_serde")]
    within: Option<Duration>,
}

pub(crate) struct Plan {
    input: (String, Link),
    output: (String, Link),
    send: Option<(Value, Duration)>,
    quiet: Duration,
    within: Duration,
}

impl Verify {
    pub async fn plan(self, injector: &Injector) -> Result<Plan, Problem> {
        let Self { input, output, .. } = &self;
        ensure(
            input != output
                && [input, output]
                    .iter()
                    .all(|it| check_topic_name("verify", it).is_ok()),
            "`verify` needs an `input` and an `output`, which are two topics",
        )?;
        let (link, rate) = (Link::parse(&self.field)?, self.rate.unwrap_or(RATE));
        ensure(
            (0.01..=MOST_RATE).contains(&rate) && (self.send.is_some() || self.rate.is_none()),
            "`rate` goes with `send`, and must be from 0.01 to 1,000",
        )?;
        let (settings, names) = (injector.settings.load_full(), injector.kafka.topics());
        let config = &settings.config;
        if let Some(sample) = &self.send {
            ensure(
                link.set(&mut sample.clone(), 0).is_some(),
                "`send` must be a record that has the `field`, as a text or a number",
            )?;
            config.allows_topic(input, names).map_err(refused)?;
        }
        let cluster = injector.kafka.cluster().await.map_err(away)?;
        for topic in [input, output] {
            let is_open = is_listed(&config.kafka_proxy.topics, topic)
                || config.allows_topic(topic, names).is_ok();
            if !is_open || topic.starts_with(&names.named("internal.")) {
                return Err(refused(format!(
                    "{topic} has not opted in to being read; add it to chaos.kafka_proxy.topics"
                )));
            }
            cluster
                .partitions(topic)
                .map_err(|error| refused(format!("{error:#}")))?;
        }
        let output_link = Link::parse(self.output_field.as_ref().unwrap_or(&self.field))?;
        Ok(Plan {
            input: (self.input, link),
            output: (self.output, output_link),
            send: self
                .send
                .map(|sample| (sample, Duration::from_secs_f64(1.0 / rate))),
            quiet: max_wait(self.quiet, QUIET, "quiet")?,
            within: max_wait(self.within, WITHIN, "within")?,
        })
    }
}

/// Reads both topics, from the moment that it was opened.
pub(crate) struct Watch<'a> {
    injector: &'a Injector,
    plan: &'a Plan,
    tail: Tail,
    /// A record that has been read, and not yet entered in the ledger.
    held: Option<Record>,
    ledger: Ledger,
}

impl Plan {
    /// Two verdicts on one application would blame each other's faults.
    pub fn target(&self) -> String {
        format!("consumer of {}", self.input.0)
    }

    pub async fn watch<'a>(&'a self, injector: &'a Injector) -> Result<Watch<'a>> {
        let (kafka, topics) = (
            &injector.kafka,
            vec![self.input.0.clone(), self.output.0.clone()],
        );
        let (cluster, group) = (kafka.cluster().await?, crate::group(kafka.topics()));
        Ok(Watch {
            injector,
            plan: self,
            tail: Tail::open(kafka, &cluster, &group, topics, Start::End).await?,
            held: None,
            ledger: Ledger::default(),
        })
    }

    /// Writes input, if there is any to `send`, until it fails or is dropped.
    pub async fn send(&self, injector: &Injector, count: impl Fn()) -> anyhow::Error {
        let Some((sample, pause)) = &self.send else {
            return std::future::pending().await;
        };
        let (mut ticks, (topic, link)) = (interval(*pause), &self.input);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        // There is at most one record in a millisecond, so no two runs share a number.
        let mut number = now() * 1000;
        loop {
            ticks.tick().await;
            number += 1;
            let mut record = sample.clone();
            let key = link.set(&mut record, number).unwrap_or_default();
            let value = record.to_string();
            let record = Outgoing::new(topic, Some(key.as_bytes()), Some(value.as_bytes()));
            match injector
                .noise
                .publish(record)
                .await
                .context("cannot write the input")
            {
                Ok(_) => count(),
                Err(error) => return error,
            }
        }
    }
}

impl Watch<'_> {
    /// Follows the topics until that fails or is dropped. `running` gives the steps in effect.
    pub async fn follow(&mut self, running: impl Fn() -> Steps) -> anyhow::Error {
        loop {
            if let Err(error) = self.next(&running).await {
                return error;
            }
        }
    }

    /// Enters one record, and returns whether it bears on the verdict. It may be cancelled.
    async fn next(&mut self, running: impl Fn() -> Steps) -> Result<bool> {
        let record = match &mut self.held {
            Some(record) => record,
            held => match self.tail.next().await? {
                Tailed::Record(record) => held.insert(record),
                Tailed::CaughtUp => return Ok(false),
            },
        };
        let is_input = *record.topic == self.plan.input.0;
        let (_, link) = if is_input {
            &self.plan.input
        } else {
            &self.plan.output
        };
        let id = link.get(self.injector.kafka.codec(), record).await;
        let entered = match is_input {
            true => self.ledger.input(id, record, running()),
            false => self.ledger.output(id, record, running()),
        };
        self.held = None;
        entered
    }

    /// Waits until the application has caught up and fallen quiet, or has stopped making progress.
    pub async fn finish(mut self) -> Result<DeliveryReport> {
        self.ledger.close(now());
        let mut news = Instant::now();
        loop {
            let Plan { quiet, within, .. } = *self.plan;
            let until = news
                + if self.ledger.is_waiting() {
                    within
                } else {
                    quiet
                };
            match timeout_at(until, self.next(|| 0)).await {
                Ok(Ok(true)) => news = Instant::now(),
                Ok(Ok(false)) if Instant::now() < until => {}
                Ok(Err(error)) => return Err(error),
                _ => break,
            }
        }
        let mut report = self.ledger.report();
        (report.input, report.output) = (self.plan.input.0.clone(), self.plan.output.0.clone());
        for finding in &mut report.findings {
            finding.id.take_if(|id| self.injector.holds_secret(id));
        }
        Ok(report)
    }
}
