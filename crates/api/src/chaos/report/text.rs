//! A report, for people.

use std::fmt::{self, Display, Formatter};

use super::{BlastRadius, ExperimentVerdict, Reading, Report, State, Stuck};

/// The rest are in the JSON.
const FINDINGS: usize = 20;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_dry = self.verdict == ExperimentVerdict::DryRun;
        let (id, seed, by) = (&self.id, self.seed, &self.by);
        let verdict = self.verdict.as_str().replace('_', " ").to_uppercase();
        write!(f, "{id}: {verdict} (seed {seed}, by {by})")?;
        if let Some(reason) = &self.reason {
            write!(f, "\n  {reason}")?;
        }
        for probe in &self.hypothesis {
            write!(f, "\n  Steady state: {}", probe.probe)?;
            for (when, reading) in [("before", &probe.before), ("after", &probe.after)] {
                if let Some(reading) = reading {
                    write!(f, "\n      {when}: {reading}")?;
                }
            }
        }
        for (number, step) in (1..).zip(&self.steps) {
            let state = if is_dry && step.state == State::Pending {
                "would run".to_owned()
            } else {
                step.state.as_str().replace('_', " ")
            };
            write!(f, "\n  {number}. [{state}] {}", step.step)?;
            step.adjusted
                .iter()
                .try_for_each(|fault| write!(f, "\n      adjusted to {fault}"))?;
            if let Some(outcome) = &step.outcome {
                write!(f, "\n      {outcome}")?;
            }
        }
        if let Some(delivery) = self.delivery.as_ref().filter(|it| it.records > 0) {
            write!(
                f,
                "\n  {} to {}: {delivery}",
                delivery.input, delivery.output
            )?;
            for finding in delivery.findings.iter().take(FINDINGS) {
                write!(f, "\n      {finding}")?;
            }
        }
        if let Some(seconds) = self.recovery_seconds {
            write!(f, "\n  Recovery: {seconds} s")?;
        }
        match is_dry {
            true => write!(f, "\n  Would hit: {}", listed(&self.blast_radius.targets)),
            false => write!(f, "\n  Blast radius: {}", self.blast_radius),
        }
    }
}

impl Display for Reading {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verdict = if self.holds { "holds" } else { "DOES NOT HOLD" };
        write!(f, "{verdict} ({})", self.seen)
    }
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(names.into_iter().map(String::as_str)).join(", ")
}

impl Display for BlastRadius {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (hit, seen) = (self.calls_hit, self.calls_seen);
        let named =
            |what: &str, names: String| (!names.is_empty()).then(|| format!("{what} {names}"));
        let parts = [
            (seen > 0).then(|| {
                let percent = hit as f64 * 100.0 / seen as f64;
                format!("{hit} of {seen} calls ({percent:.1}%)")
            }),
            named("the agents", listed(&self.agents)),
            (self.records_written > 0).then(|| format!("{} records", self.records_written)),
            (self.peak_lag > 0).then(|| format!("a lag of {}", self.peak_lag)),
            named("killed", listed(&self.killed)),
            named("opened the breakers of", listed(&self.breakers_opened)),
            named(
                "for a time, it was not so that",
                listed(&self.probes_failed),
            ),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() {
            return f.write_str("nothing");
        }
        f.write_str(&parts.join("; "))
    }
}

impl Display for Stuck {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "partition {}, offset {}", self.partition, self.offset)?;
        match (&self.mutation, self.number) {
            (Some(mutation), Some(number)) => write!(f, " ({mutation}, number {number})")?,
            _ => f.write_str(" (not noise)")?,
        }
        if self.has_committed {
            Ok(())
        } else {
            f.write_str(", where it has never committed")
        }
    }
}
