//! An experiment, as people write it. `docs/reference/experiments.md` describes each key.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thymus_faults::{CallFault, KafkaFault};
use thymus_kafka::Topics;
use thymus_runtime::Problem;

use crate::probes::Probe;
use crate::steps::{Kill, Lag, Noise};
use crate::validate::{ensure, max_wait};
use crate::verify::Verify;

/// The most samples that one step may have.
pub const MOST_SAMPLES: usize = 1000;
const MOST_STEPS: usize = 64;
const MOST_PROBES: usize = 32;
const NAME_BYTES: usize = 48;
const STRESS_TEST: &str = include_str!("stress-test.yaml");

/// An experiment. It has no `Debug`, since samples and headers may hold anything.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Experiment {
    /// The name that its runs are listed under.
    pub name: Option<String>,
    /// The name of an experiment that thymus ships, in place of steps.
    pub builtin: Option<String>,
    pub(crate) description: Option<String>,
    /// The seed of all random choices. By default each run has its own.
    pub seed: Option<u64>,
    pub(crate) hypothesis: Vec<Probe>,
    pub(crate) abort_unless: Vec<Probe>,
    pub(crate) steps: Vec<Step>,
    pub(crate) verify: Option<Verify>,
    #[serde(with = "humantime_serde")]
    pub(crate) recover_within: Option<Duration>,
    /// Whether a component that is in no config is accepted, as one that agents ask a gateway
    /// about, instead of being refused as a typo.
    #[serde(skip)]
    pub(crate) takes_any_name: bool,
}

/// One step. Exactly one of the first seven fields is set.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Step {
    pub noise: Option<Noise>,
    pub lag: Option<Lag>,
    pub kill: Option<Kill>,
    pub http: Option<CallFault>,
    pub kafka: Option<KafkaFault>,
    #[serde(with = "humantime_serde")]
    pub wait: Option<Duration>,
    pub check: Option<Probe>,
    pub parallel: bool,
    pub optional: bool,
}

impl Experiment {
    /// Reads YAML or JSON. An error names `origin` and the line, and quotes no value.
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        // YAML has no surrogate pairs, which JSON's writers use for emoji.
        let as_json = thymus_messages::json::parse(text.as_bytes())
            .ok()
            .and_then(|json| serde_json::from_value(json).ok());
        as_json.map_or_else(|| thymus_config::parse(text, origin, &[]), Ok)
    }

    /// Inlines the files that the steps name, since an injector opens no files.
    pub fn inline(
        &mut self,
        samples: impl Fn(PathBuf) -> Result<Vec<Value>>,
        schema: impl Fn(PathBuf) -> Result<Value>,
    ) -> Result<()> {
        for noise in self.steps.iter_mut().flat_map(|step| &mut step.noise) {
            if let Some(file) = noise.samples_file.take() {
                noise.samples.extend(samples(file)?);
            }
            if let Some(file) = noise.schema_file.take() {
                noise.schema = Some(schema(file)?);
            }
        }
        Ok(())
    }

    /// Validates the experiment's shape, and returns the experiment to run.
    pub(crate) fn settled(mut self, topics: &Topics) -> Result<Self, Problem> {
        if let Some(builtin) = &self.builtin {
            let is_bare =
                self.steps.is_empty() && self.hypothesis.is_empty() && self.abort_unless.is_empty();
            ensure(
                builtin == "stress-test" && is_bare,
                "the one `builtin` is stress-test, and it takes no steps or probes",
            )?;
            let text = STRESS_TEST
                .replace("topic: thymus.", &format!("topic: {}", topics.named("")))
                .replace("group: thymus.", &format!("group: {}", topics.named("")));
            let shipped =
                Self::parse(&text, builtin).map_err(|error| Problem::invalid(error.to_string()))?;
            self = Self {
                name: self.name.or(shipped.name),
                seed: self.seed,
                verify: self.verify,
                recover_within: self.recover_within.or(shipped.recover_within),
                ..shipped
            };
        }
        let name = self.name.get_or_insert_with(|| "experiment".to_owned());
        *name = name.split_whitespace().collect::<Vec<_>>().join("-");
        ensure(
            thymus_core::is_name(name) && name.len() <= NAME_BYTES,
            "`name` may have up to 48 letters, digits, dots, dashes or underscores",
        )?;
        ensure(
            (1..=MOST_STEPS).contains(&self.steps.len()),
            "an experiment needs 1 to 64 `steps`",
        )?;
        ensure(
            self.hypothesis.len() + self.abort_unless.len() <= MOST_PROBES,
            "`hypothesis` and `abort_unless` may have 32 probes together",
        )?;
        max_wait(self.recover_within, Duration::ZERO, "recover_within")?;
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use thymus_api::chaos::ExperimentPlan;

    use super::*;

    fn read(text: &str) -> Result<Experiment, String> {
        let parsed = Experiment::parse(text, "it").map_err(|error| format!("{error:#}"))?;
        parsed
            .settled(&Topics::new("acme.").unwrap())
            .map_err(|problem| problem.message)
    }

    #[test]
    fn what_is_shipped_and_shown_can_be_read() {
        let stress = read("builtin: stress-test").unwrap();
        assert_eq!(
            stress
                .steps
                .iter()
                .flat_map(|step| &step.noise)
                .map(|noise| &noise.topic)
                .collect::<Vec<_>>(),
            ["acme.test.tasks"]
        );
        let manual = include_str!("../../../docs/guides/inject-faults.md")
            .split("```yaml")
            .nth(1)
            .unwrap();
        for text in [
            include_str!("../../../examples/experiments/ledger-outage.yaml"),
            include_str!("../../../examples/experiments/poison-records.yaml"),
            manual.split("```").next().unwrap(),
        ] {
            assert!(!read(text).unwrap().steps.is_empty());
        }
        assert!(
            read(r#"{"steps": [{"noise": {"topic": "t", "samples": [{"a": "\ud83d\ude00"}]}}]}"#)
                .is_ok()
        );
    }

    #[test]
    fn a_mistake_is_refused_with_its_fix() {
        for (text, fix) in [
            ("steps: []", "1 to 64"),
            ("steps: [{http: {precent: 5}}]", "did you mean `percent`"),
            ("abort_unles: []", "did you mean `abort_unless`"),
            ("{name: a/b, steps: [{wait: 1s}]}", "48 letters"),
            ("{recover_within: 2h, steps: [{wait: 1s}]}", "1h at most"),
            ("builtin: other", "stress-test"),
            (&"[".repeat(ExperimentPlan::MOST_BYTES), "nest"),
        ] {
            let error = read(text).map(drop).unwrap_err();
            assert!(error.contains(fix), "{error}");
        }
    }
}
