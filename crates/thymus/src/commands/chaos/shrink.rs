//! Cuts an experiment that an application has failed down to the smallest that it still fails.

use anyhow::Result;
use serde_json::{Value, json};
use thymus_api::chaos::{ExperimentVerdict, Report};
use thymus_chaos::Experiment;

use super::follow::Runner;
use crate::output;

const MOST_RUNS: usize = 64;

/// Runs ever smaller experiments, and prints the last that has a finding of a kind that `failed`
/// has. It does nothing if that has none.
pub async fn run(
    runner: &mut Runner<'_>,
    mut experiment: Experiment,
    failed: &Report,
) -> Result<()> {
    let kinds = |report: &Report| {
        Vec::from_iter(
            report
                .delivery
                .iter()
                .flat_map(|it| &it.findings)
                .map(|it| it.what),
        )
    };
    let sought = kinds(failed);
    if sought.is_empty() {
        return Ok(());
    }
    experiment.seed = Some(failed.seed);
    let (mut id, mut candidates) = (failed.id.clone(), experiment.smaller().into_iter());
    for _ in 0..MOST_RUNS {
        let Some(candidate) = candidates.next() else {
            break;
        };
        let report = runner.run(&candidate).await?;
        if runner.is_interrupted || report.verdict == ExperimentVerdict::Stopped {
            break;
        }
        if kinds(&report).iter().any(|kind| sought.contains(kind)) {
            (id, candidates, experiment) = (report.id, candidate.smaller().into_iter(), candidate);
        }
    }
    let mut smallest = serde_json::to_value(&experiment)?;
    drop_defaults(&mut smallest);
    output::print(
        runner.options,
        &json!({"id": id, "smallest": smallest}),
        |_| format!("The smallest experiment that was seen to fail, as {id}:\n{smallest:#}"),
    )
}

fn drop_defaults(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            // The user's own records stay as they are.
            if !["send", "samples", "schema"].contains(&key.as_str()) {
                drop_defaults(value);
            }
            let is_off = ["parallel", "optional"].contains(&key.as_str()) && *value == false;
            !is_off && !value.is_null() && *value != json!([])
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        _ => {}
    }
}
