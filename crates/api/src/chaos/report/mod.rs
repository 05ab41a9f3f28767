//! What a run has done. It is stored, so fields are only ever added. It holds no sample and no
//! header's value.

mod delivery;
mod junit;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_faults::Counts;
use thymus_messages::words;
use utoipa::ToSchema;

pub use self::delivery::{Delivery, DeliveryFinding, DeliveryReport};

words! {
    /// The state or outcome of an experiment.
    #[derive(ToSchema)]
    ExperimentVerdict {
        /// It has not ended.
        Running = "running",
        /// Every step passed, and the steady state came back.
        Passed = "passed",
        /// A step failed, or the steady state did not come back.
        Failed = "failed",
        /// The run was aborted, so it proves nothing.
        Aborted = "aborted",
        /// An operator or a lockdown ended it.
        Stopped = "stopped",
        /// Nothing was done.
        DryRun = "dry_run",
    }
}

words! {
    /// How a step stands.
    #[derive(ToSchema)]
    #[schema(as = StepState)]
    State {
        /// It has not taken effect.
        Pending = "pending",
        /// It has.
        Running = "running",
        /// It ended well.
        Passed = "passed",
        /// It did not.
        Failed = "failed",
        /// The step is optional, and has no target.
        Skipped = "skipped",
        /// The run ended first.
        CutShort = "cut_short",
    }
}

/// One run of an experiment. `docs/reference/experiments.md` describes each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub version: u32,
    /// The run's id.
    pub id: String,
    pub name: String,
    pub seed: u64,
    pub by: String,
    /// How it stands.
    pub verdict: ExperimentVerdict,
    pub reason: Option<String>,
    pub started_at: Timestamp,
    /// When the report was last written. For a finished run, this is its end.
    pub updated_at: Timestamp,
    pub recovery_seconds: Option<f64>,
    pub blast_radius: BlastRadius,
    pub hypothesis: Vec<ProbeReport>,
    pub steps: Vec<StepReport>,
    /// The verdict on the application that `verify` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub delivery: Option<DeliveryReport>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct BlastRadius {
    /// The targets that the run has reserved.
    pub targets: BTreeSet<String>,
    pub calls_seen: u64,
    pub calls_hit: u64,
    pub agents: BTreeSet<String>,
    pub records_written: u64,
    pub peak_lag: i64,
    pub killed: Vec<String>,
    pub breakers_opened: BTreeSet<String>,
    pub probes_failed: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ProbeReading)]
pub struct Reading {
    pub holds: bool,
    pub seen: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProbeReport {
    pub probe: String,
    pub before: Option<Reading>,
    pub after: Option<Reading>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepReport {
    pub step: String,
    /// What the step does after an operator's adjustment.
    pub adjusted: Option<String>,
    pub state: State,
    pub outcome: Option<String>,
    pub seconds: Option<f64>,
    pub recovery_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub calls: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub noise: Option<NoiseReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub lag: Option<LagReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub killed: Vec<Killed>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct NoiseReport {
    pub topic: String,
    pub written: u64,
    pub bytes: u64,
    pub unparsable: u64,
    /// How many records the topic refused as too large.
    pub too_large: u64,
    pub per_second: f64,
    pub mutations: BTreeMap<String, u64>,
    pub group: Option<String>,
    pub got_past: Option<bool>,
    /// Where the group stopped, for up to 16 partitions.
    pub stuck: Vec<Stuck>,
}

/// The first record that a group has not committed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = StuckRecord)]
pub struct Stuck {
    pub partition: i32,
    pub offset: i64,
    /// None if the record is not noise.
    pub mutation: Option<String>,
    pub number: Option<u64>,
    /// The previous record's mutation, which is the cause if the consumer commits on reading.
    pub mutation_before: Option<String>,
    pub has_committed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct LagReport {
    pub group: String,
    pub before: i64,
    pub peak: i64,
    pub rise: i64,
    pub after: i64,
    pub drain_seconds: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Killed {
    pub name: String,
    pub replacement: Option<String>,
    pub ready_seconds: Option<f64>,
}

/// To the millisecond.
pub fn seconds(time: std::time::Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

impl StepReport {
    pub fn new(step: String) -> Self {
        Self {
            step,
            adjusted: None,
            state: State::Pending,
            outcome: None,
            seconds: None,
            recovery_seconds: None,
            calls: None,
            noise: None,
            lag: None,
            killed: Vec::new(),
        }
    }
}

impl Report {
    /// Whether a step has taken effect, and not ended.
    pub fn is_in_effect(&self) -> bool {
        self.steps.iter().any(|step| step.state == State::Running)
    }

    /// Gives it its verdict.
    pub fn end(&mut self, verdict: ExperimentVerdict, reason: Option<String>) {
        (self.verdict, self.reason) = (verdict, reason);
        for step in self
            .steps
            .iter_mut()
            .filter(|step| step.state == State::Running)
        {
            step.state = State::CutShort;
        }
    }

    /// Brings the blast radius up to date with the steps.
    pub fn add_up(&mut self) {
        let (steps, radius) = (&self.steps, &mut self.blast_radius);
        let calls = || steps.iter().flat_map(|step| &step.calls);
        radius.calls_seen = calls().map(|counts| counts.seen).sum();
        radius.calls_hit = calls().map(|counts| counts.hit).sum();
        radius.agents = calls().flat_map(|counts| counts.agents.clone()).collect();
        radius.records_written = steps
            .iter()
            .flat_map(|step| &step.noise)
            .map(|noise| noise.written)
            .chain(self.delivery.as_ref().map(|delivery| delivery.sent))
            .sum();
        radius.peak_lag = steps
            .iter()
            .flat_map(|step| &step.lag)
            .map(|lag| lag.peak)
            .max()
            .unwrap_or(0);
        radius.killed = steps
            .iter()
            .flat_map(|step| &step.killed)
            .map(|killed| killed.name.clone())
            .collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_report_opens_and_its_text_stays_text() {
        let stored = r#"{"version":1,"id":"a-1","name":"a","seed":7,"by":"ops","verdict":"failed","reason":"<b>&\u0000","later":1,
            "started_at":"2026-01-01T00:00:00Z","updated_at":"2026-01-01T00:00:09Z","recovery_seconds":1.5,"blast_radius":{"calls_seen":40,"calls_hit":4},
            "hypothesis":[{"probe":"p","before":{"holds":true,"seen":"200"},"after":{"holds":false,"seen":"503"}}],
            "steps":[{"step":"s","state":"passed"},{"step":"t","state":"skipped","outcome":"no cluster"}]}"#;
        let report: Report = serde_json::from_str(stored).unwrap();
        let (text, xml) = (report.to_string(), report.junit());
        assert!(
            text.contains("4 of 40 calls (10.0%)") && text.contains("Recovery: 1.5 s"),
            "{text}"
        );
        assert!(
            xml.contains(r#"tests="5""#)
                && xml.contains(r#"failures="2""#)
                && xml.contains("&lt;b&gt;&amp;")
                && !xml.contains('\0'),
            "{xml}"
        );
    }
}
