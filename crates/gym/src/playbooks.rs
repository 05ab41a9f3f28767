//! The playbooks that a plan's arms run under, and the gate that lets one into production.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use thymus_playbook::{Evidence, GENERAL, Playbook};

use crate::plan::Arm;
use crate::point::Axis;
use crate::report::percent;
use crate::{Plan, Point, Report};

/// The playbook that an arm ran under.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Tested {
    pub name: String,
    pub digest: String,
}

impl Arm<'_> {
    pub fn playbook(&self) -> Result<Option<Playbook>> {
        let read = |given: &Value| match given {
            Value::String(name) if name == GENERAL => Playbook::read(Path::new(GENERAL)),
            Value::String(_) => bail!(
                "a lab reads no files; write the `playbook` out, name one in the registry, or send the plan with `thymus gym run --lab`"
            ),
            written => Playbook::parse(&written.to_string(), "its playbook"),
        };
        self.playbook.map(read).transpose()
    }
}

impl Plan {
    /// The files, and the playbooks in the registry, that it names and has not been supplied with.
    pub fn named_playbooks(&mut self) -> BTreeSet<String> {
        self.playbooks_mut()
            .filter_map(|given| {
                given
                    .as_str()
                    .filter(|name| *name != GENERAL)
                    .map(str::to_owned)
            })
            .collect()
    }

    /// Writes `playbook` out wherever it has `name`.
    pub fn supply(&mut self, name: &str, playbook: &Playbook) {
        self.playbooks_mut()
            .filter(|given| given.as_str() == Some(name))
            .for_each(|given| *given = json!(playbook));
    }

    /// By arm.
    pub fn tested(&self) -> BTreeMap<String, Tested> {
        let tested = |arm: Arm| {
            let playbook = arm.playbook().ok()??;
            Some((
                arm.name.to_owned(),
                Tested {
                    digest: playbook.digest(),
                    name: playbook.name,
                },
            ))
        };
        self.arms()
            .unwrap_or_default()
            .into_iter()
            .filter_map(tested)
            .collect()
    }
}

/// `lab.playbook_gate`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlaybookGate {
    /// The level of stress.
    pub at: Point,
    /// What the measured rate must pass.
    pub success_above: f64,
    /// Fewer are no evidence.
    pub min_trials: u64,
}

impl Default for PlaybookGate {
    fn default() -> Self {
        Self {
            at: Point {
                noise: 0.1,
                failure_probability: 0.05,
                ..Point::default()
            },
            success_above: 0.95,
            min_trials: 100,
        }
    }
}

impl PlaybookGate {
    /// Fails with the cause and the fix.
    pub fn check(&self) -> Result<()> {
        ensure!(
            (0.0..1.0).contains(&self.success_above),
            "`success_above` must be from 0 to under 1, such as 0.95"
        );
        ensure!(self.min_trials > 0, "`min_trials` must be 1 or more");
        self.at.check()
    }

    /// Whether the `run` lets the playbook with `digest` through, if it tried that at this level.
    /// Its worst arm counts.
    pub fn judge(
        &self,
        run: &str,
        report: &Report,
        digest: &str,
    ) -> Option<Result<Evidence, String>> {
        let had_it = |arm: &String| {
            report
                .playbooks
                .get(arm)
                .is_some_and(|tested| tested.digest == digest)
        };
        let cell = report
            .cells
            .iter()
            .filter(|cell| cell.at == self.at && had_it(&cell.arm))
            .min_by_key(|cell| cell.successes)?;
        let (at, share, least) = (
            self.at,
            cell.rate().share(),
            Axis::Noise.show(self.success_above),
        );
        Some(if cell.trials < self.min_trials {
            Err(format!(
                "the run {run} has {} trials at {at}; repeat it with --trials {}",
                cell.trials, self.min_trials
            ))
        } else if at.failure_probability > 0.0 && cell.faults == 0 {
            Err(format!(
                "no trial of the run {run} met a fault; check that the agent calls its tools through the gym"
            ))
        } else if share.is_some_and(|share| share > self.success_above) {
            Ok(Evidence {
                run: run.to_owned(),
                stress: at.to_string(),
                successes: cell.successes,
                trials: cell.trials,
            })
        } else {
            Err(format!(
                "in the run {run}, {} of {} trials succeeded at {at}, and {} is not above {least}",
                cell.successes,
                cell.trials,
                percent(share)
            ))
        })
    }
}
