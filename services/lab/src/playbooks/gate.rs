//! The gate before production. Every run of a version counts, so none can be picked, repeated, stopped
//! or left to expire for a better result.

use anyhow::Result;
use thymus_evaluation::gym::{Plan, Report, Schedule};
use thymus_playbook::{Evidence, Playbook, Tally, Trials, Version};
use thymus_runtime::Problem;

use crate::lab::Lab;
use crate::problems::{conflict, invalid};

/// Tallies, each with the digest of its playbook.
type Tallies = Vec<(String, Tally)>;

impl Lab {
    /// Versions that differ only in names and descriptions behave alike, so their runs count
    /// together.
    pub(super) async fn pass_gate(&self, version: &Version) -> Result<Evidence, Problem> {
        let (gate, (name, number)) = (self.config.playbook_gate, &version.id);
        // A run is noted in its version before it is deleted, so the versions are read after the runs.
        let mut runs = self.runs(true).await;
        runs.sort_by_key(|run| run.ended_at);
        let recent = Vec::from_iter(runs.iter().flat_map(|run| self.tallies_of(&run.id)));
        self.registry.sync().await?;
        let with_recent = |known: &Version| {
            let mut trials = known.trials.clone();
            let own = recent.iter().filter(|(digest, _)| *digest == known.digest);
            own.for_each(|(_, tally)| trials.add(tally.clone()));
            (!trials.is_empty())
                .then(|| (known.digest == version.digest, known.text.clone(), trials))
        };
        let mut tried = self
            .registry
            .versions
            .read(|all| Vec::from_iter(all.entries().filter_map(with_recent)));
        tried.sort_by_key(|(is_own, ..)| *is_own);
        let has_own = tried
            .last()
            .is_some_and(|(is_own, _, trials)| *is_own && gate.judge(trials).is_some());
        let playbook = Playbook::parse(&version.text, "the playbook").map_err(invalid)?;
        let pool = move || {
            let mut pooled = Trials::default();
            for (_, text, trials) in tried {
                if Playbook::parse(&text, "").is_ok_and(|other| other.acts_like(&playbook)) {
                    trials
                        .tallies()
                        .iter()
                        .for_each(|tally| pooled.add(tally.clone()));
                }
            }
            pooled
        };
        let pooled = tokio::task::spawn_blocking(pool).await.map_err(invalid)?;
        let untried = || {
            Err(format!(
                "the lab has no run of it at {} in which a trial met a fault; do `thymus gym run PLAN \
                 --lab --playbook {name}@{number}`, with an agent that calls its tools through the gym",
                gate.at
            ))
        };
        let judged = gate
            .judge(&pooled)
            .filter(|_| has_own)
            .unwrap_or_else(untried);
        judged.map_err(|why| conflict(format!("{name}@{number} may not go to production: {why}")))
    }

    fn tallies_of(&self, id: &str) -> Tallies {
        let ending = self.run_store.lock().ending(id);
        let report = ending.as_ref().and_then(|ending| ending.report.as_ref());
        report.map_or_else(Vec::new, |report| {
            self.config.playbook_gate.tallies(id, report)
        })
    }

    /// Notes a run that is about to end in the versions that it tried, by its report or as far as it came.
    pub(crate) async fn note_ending_run(
        &self,
        id: &str,
        report: Option<&Report>,
    ) -> Result<(), Problem> {
        let tallies = match report {
            Some(report) => self.config.playbook_gate.tallies(id, report),
            None => self.tallies_so_far(id).await.map_err(invalid)?,
        };
        self.note(tallies).await
    }

    /// Notes the runs among `keys`, which are about to be deleted. A version may have been filed since
    /// its text was run.
    pub(crate) async fn note_expiring_runs(&self, keys: &[String]) -> Result<(), Problem> {
        self.note(keys.iter().flat_map(|key| self.tallies_of(key)).collect())
            .await
    }

    async fn tallies_so_far(&self, id: &str) -> Result<Tallies> {
        let begun = self
            .run_store
            .lock()
            .entry(id)
            .map(|entry| (entry.start.plan, entry.ledger.clone()));
        let Some((at, ledger)) = begun.filter(|(_, ledger)| !ledger.is_empty()) else {
            return Ok(Vec::new());
        };
        let Some(text) = self.fetch(id, at).await? else {
            return Ok(Vec::new());
        };
        let (gate, id) = (self.config.playbook_gate, id.to_owned());
        let count = move || {
            let schedule = Schedule::new(Plan::parse(&text, "the plan")?)?;
            Ok(gate.tallies_so_far(&id, &schedule, &ledger))
        };
        tokio::task::spawn_blocking(count).await?
    }

    async fn note(&self, tallies: Tallies) -> Result<(), Problem> {
        let versions = &self.registry.versions;
        if !tallies.is_empty() {
            versions.sync().await?;
        }
        for (digest, tally) in tallies {
            let filed = versions.read(|all| {
                all.entries()
                    .find(|version| version.digest == digest)
                    .map(|version| version.id.clone())
            });
            let add = |version: &mut Version| {
                version.trials.add(tally.clone());
                Ok(())
            };
            if let Some(id) = filed {
                versions.update(&id, add).await?;
            }
        }
        Ok(())
    }
}
