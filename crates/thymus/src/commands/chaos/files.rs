//! Reads an experiment, and the samples and schemas that it names.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use thymus_chaos::{Experiment, MOST_SAMPLES};
use thymus_config::read_text;

use crate::exit::wrong_call;

/// An experiment whose one step is `fault`.
pub fn quick(kind: &str, fault: &impl Serialize) -> Result<Experiment> {
    of_flags(&json!({"name": kind, "steps": [{kind: fault}]}))
}

pub fn of_flags(experiment: &Value) -> Result<Experiment> {
    read(&experiment.to_string(), "the flags", Path::new("")).map_err(wrong_call)
}

pub fn experiment(path: &Path) -> Result<Experiment> {
    let from_file = || {
        let (text, folder) = match path.to_str() {
            Some("stress-test") => ("builtin: stress-test".to_owned(), None),
            Some("-") => (read_text(Path::new("/dev/stdin"))?, None),
            _ => (read_text(path)?, path.parent()),
        };
        let folder = folder.unwrap_or(Path::new(""));
        let mut experiment = read(&text, &path.display().to_string(), folder)?;
        let stem = path
            .file_stem()
            .and_then(|stem| stem.to_str())
            .filter(|stem| stem.len() <= 48 && thymus_core::is_name(stem));
        experiment.name = experiment.name.or(stem.map(str::to_owned));
        anyhow::Ok(experiment)
    };
    from_file().map_err(wrong_call)
}

/// The files that it names are looked for from `folder`.
fn read(text: &str, origin: &str, folder: &Path) -> Result<Experiment> {
    let mut experiment = Experiment::parse(text, origin)?;
    let beside = |path: &Path| {
        if path == Path::new("-") {
            path.to_owned()
        } else {
            folder.join(path)
        }
    };
    experiment.inline(
        |path| samples(&beside(&path)).with_context(|| path.display().to_string()),
        |path| schema(&beside(&path)),
    )?;
    Ok(experiment)
}

/// As many of the first as leave the experiment within its limit.
fn samples(path: &Path) -> Result<Vec<Value>> {
    const MOST_BYTES: usize = 768 << 10;
    let (mut samples, mut bytes) = (Vec::new(), 0);
    for row in thymus_rows::open(path, &[])?.take(MOST_SAMPLES) {
        let sample = Value::Object(row?.fields);
        bytes += sample.to_string().len();
        if bytes > MOST_BYTES {
            break;
        }
        samples.push(sample);
    }
    ensure!(
        !samples.is_empty(),
        "it holds no sample of under {MOST_BYTES} bytes"
    );
    Ok(samples)
}

fn schema(path: &Path) -> Result<Value> {
    thymus_messages::json::parse(read_text(path)?.as_bytes())
        .map_err(|bad| anyhow!("{}: {}", path.display(), bad.message))
}
