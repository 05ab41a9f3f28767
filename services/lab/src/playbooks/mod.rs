//! The playbook registry, which stores and shows versions. `moves` changes their stages, and `gate`
//! checks their runs before production.

mod gate;
mod moves;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use similar::TextDiff;
use thymus_api::playbooks::{
    FiledVersion, NewVersion, PlaybookDiff, PlaybookHistory, PlaybookSummary, PlaybookText,
    PlaybookVersion, StageVersions,
};
use thymus_core::Revised;
use thymus_evaluation::gym::Plan;
use thymus_fleet::Store;
use thymus_fleet::playbooks::{InForce, stages_topic};
use thymus_kafka::{Access, Cluster, Entry, Kafka, TopicKind, TopicSpec, Topics};
use thymus_messages::{ErrorCode, TraceKind};
use thymus_playbook::{GENERAL, Move, Playbook, PlaybookStages, Stage, Version};
use thymus_runtime::{Problem, in_time};

use crate::lab::Lab;
use crate::problems::{invalid, not_found};

const MOST_PLAYBOOKS: usize = 64;
const MOST_VERSIONS: u32 = 1000;
/// The limit on all playbooks' text together. Every lab replica keeps it in memory.
const MOST_BYTES: usize = 64 << 20;
const NOTE_BYTES: usize = 1000;

pub(crate) fn topics(topics: &Topics) -> [TopicSpec; 2] {
    let versions = topics.named("internal.lab.playbook-versions");
    [
        TopicSpec::new(versions, TopicKind::State, Access::ReadWrite),
        stages_topic(topics, Access::ReadWrite),
    ]
}

pub(crate) struct Registry {
    versions: Store<Version>,
    all_stages: Store<PlaybookStages>,
    pub in_force: Arc<InForce>,
}

impl Registry {
    /// Returns once it has caught up.
    pub async fn follow(
        kafka: &Kafka,
        cluster: &Cluster,
        group: &str,
        in_force: &Arc<InForce>,
    ) -> Result<Self> {
        let [versions, _] = topics(kafka.topics());
        let (versions, all_stages) = tokio::try_join!(
            Store::follow(kafka, cluster, group, versions.name, |_, _| ()),
            in_force.follow(kafka, cluster, group)
        )?;
        Ok(Self {
            versions,
            all_stages,
            in_force: in_force.clone(),
        })
    }

    pub async fn tidy(&self) -> Result<()> {
        tokio::try_join!(
            self.versions.tidy(|_| false),
            self.all_stages.tidy(|_| false)
        )
        .map(drop)
    }

    /// Reads the stages before the versions, since a version is written before a stage names it.
    async fn sync(&self) -> Result<(), Problem> {
        self.all_stages.sync().await?;
        self.versions.sync().await
    }

    fn playbook_stages(&self, name: &str) -> PlaybookStages {
        self.all_stages.read(|all| all.draft(&name.to_owned()))
    }

    fn latest(&self) -> BTreeMap<String, u32> {
        self.versions
            .read(|all| all.entries().map(|version| version.id.clone()).collect())
    }

    /// `which` is a number, a stage or `latest`.
    fn find(&self, name: &str, which: &str) -> Result<Version, Problem> {
        let latest = self.latest().remove(name);
        let latest = latest
            .ok_or_else(|| not_found("no playbook has that name; see `thymus playbook list`"))?;
        let number = match Stage::parse(which) {
            Some(stage) => {
                let empty = || not_found(format!("no version of {name} is in {stage}"));
                Some(self.playbook_stages(name).at(stage).ok_or_else(empty)?)
            }
            None if which == "latest" => Some(latest),
            None => which.trim_start_matches('v').parse().ok(),
        };
        let found = number.and_then(|number| {
            self.versions
                .read(|all| all.get(&(name.to_owned(), number)).cloned())
        });
        found.ok_or_else(|| {
            not_found(format!(
                "{name} has no such version; give a number from 1 to {latest}, a stage, or `latest`"
            ))
        })
    }

    /// Lists the playbooks. While Kafka is unreachable, all reads here use the local copy.
    pub async fn list(&self) -> Vec<PlaybookSummary> {
        let _ = self.sync().await;
        let row =
            |(name, latest): (String, u32)| summary(&name, latest, &self.playbook_stages(&name));
        self.latest().into_iter().map(row).collect()
    }

    /// A playbook's versions and stage changes, newest first.
    pub async fn history(&self, name: &str) -> Result<PlaybookHistory, Problem> {
        let _ = self.sync().await;
        let (latest, playbook_stages) =
            (self.find(name, "latest")?.id.1, self.playbook_stages(name));
        let mut versions = self.versions.read(|all| {
            let own = all.entries().filter(|version| version.id.0 == name);
            Vec::from_iter(own.map(|version| view(version, &playbook_stages)))
        });
        versions.reverse();
        Ok(PlaybookHistory {
            summary: summary(name, latest, &playbook_stages),
            versions,
            moves: playbook_stages.moves.iter().rev().cloned().collect(),
        })
    }

    pub async fn show(&self, name: &str, which: &str) -> Result<PlaybookText, Problem> {
        let _ = self.sync().await;
        let version = self.find(name, which)?;
        Ok(PlaybookText {
            version: view(&version, &self.playbook_stages(name)),
            text: version.text,
        })
    }

    pub async fn diff(&self, name: &str, from: &str, to: &str) -> Result<PlaybookDiff, Problem> {
        let _ = self.sync().await;
        let (from, to) = (self.find(name, from)?, self.find(name, to)?);
        let label = |version: &Version| format!("{name}@{}", version.id.1);
        let mut lines = TextDiff::configure();
        let lines = lines
            .timeout(std::time::Duration::from_millis(200))
            .diff_lines(&from.text, &to.text);
        let diff = lines
            .unified_diff()
            .header(&label(&from), &label(&to))
            .to_string();
        Ok(PlaybookDiff {
            name: name.to_owned(),
            from: from.id.1,
            to: to.id.1,
            diff,
        })
    }

    /// Stores `draft` unless an identical version exists. Returns the version, and whether it is
    /// new.
    async fn add(&self, name: &str, draft: &Version) -> Result<(Version, bool), Problem> {
        self.sync().await?;
        loop {
            let latest = self.latest();
            let (same, bytes) = self.versions.read(|all| {
                let same = all.entries().find(|known| says_no_more(draft, known));
                let bytes: usize = all.entries().map(|known| known.text.len()).sum();
                (same.cloned(), bytes)
            });
            if let Some(same) = same {
                return Ok((same, false));
            }
            let number = latest.get(name).map_or(1, |latest| latest + 1);
            if number > MOST_VERSIONS
                || (number == 1 && latest.len() >= MOST_PLAYBOOKS)
                || bytes + draft.text.len() > MOST_BYTES
            {
                let limits = format!(
                    "the registry holds {MOST_PLAYBOOKS} playbooks, {MOST_VERSIONS} versions of each, and {MOST_BYTES} bytes in all; file it under a name that has room"
                );
                return Err(Problem::new(ErrorCode::TooLarge, limits));
            }
            let mut version = draft.clone();
            version.id = (name.to_owned(), number);
            if self.versions.propose(version.clone()).await? {
                return Ok((version, true));
            }
        }
    }
}

/// Whether `draft` differs from `known` in layout alone, so that to drop its text loses nothing.
fn says_no_more(draft: &Version, known: &Version) -> bool {
    let lines = draft.text.lines();
    let mut comments = lines.filter_map(|line| Some(line.split_once('#')?.1.trim()));
    known.digest == draft.digest && comments.all(|comment| known.text.contains(comment))
}

fn summary(name: &str, latest: u32, playbook_stages: &PlaybookStages) -> PlaybookSummary {
    PlaybookSummary {
        name: name.to_owned(),
        latest,
        stages: StageVersions {
            dev: playbook_stages.at(Stage::Dev),
            lab: playbook_stages.at(Stage::Lab),
            staging: playbook_stages.at(Stage::Staging),
            production: playbook_stages.at(Stage::Production),
        },
    }
}

fn view(version: &Version, playbook_stages: &PlaybookStages) -> PlaybookVersion {
    let (name, number) = version.id.clone();
    let is_at = |stage: &Stage| playbook_stages.at(*stage) == Some(number);
    PlaybookVersion {
        name,
        version: number,
        stage: Stage::ALL.into_iter().rfind(is_at),
        digest: version.digest.clone(),
        by: version.by.clone(),
        at: version.at,
        note: version.note.clone(),
        finding: version.finding.clone(),
    }
}

impl Lab {
    /// Adds a version in the dev stage. Adding the same playbook again returns the same version.
    pub(crate) async fn file_playbook(
        &self,
        new: NewVersion,
        by: &str,
    ) -> Result<FiledVersion, Problem> {
        let mut draft = Version::blank(Default::default());
        draft.text = new.text.replace("\r\n", "\n");
        (draft.note, draft.finding) = (new.note.unwrap_or_default(), new.finding);
        let playbook = Playbook::parse(&draft.text, "the playbook").map_err(invalid)?;
        let words = [&draft.note]
            .into_iter()
            .chain(draft.finding.as_ref().map(|finding| &finding.source));
        if words.clone().any(|text| text.len() > NOTE_BYTES) {
            return Err(Problem::invalid(format!(
                "a `note` may have {NOTE_BYTES} bytes"
            )));
        }
        if words
            .chain([&draft.text])
            .any(|text| self.holds_secret(text))
        {
            return Err(Problem::invalid(
                "the playbook or its note holds a secret, and versions are kept for good; replace it with a made-up value",
            ));
        }
        if playbook.name == GENERAL {
            return Err(Problem::invalid(
                "`general` is the playbook that ships with thymus; give yours another name",
            ));
        }
        (draft.digest, draft.by, draft.at) = (playbook.digest(), by.to_owned(), Timestamp::now());
        let (registry, name) = (&self.registry, &playbook.name);
        let (version, is_new) = in_time(registry.add(name, &draft)).await?;
        let change = Move {
            stage: Stage::Dev,
            version: Some(version.id.1),
            rolled_back: None,
            by: draft.by,
            at: draft.at,
            reason: draft.note,
            evidence: None,
        };
        let put = |playbook_stages: &mut PlaybookStages| {
            playbook_stages.apply(change.clone(), &version.text);
            Ok(view(&version, playbook_stages))
        };
        let filed = in_time(registry.all_stages.update(name, put)).await?;
        if is_new {
            self.log_move(name, &change);
        }
        Ok(FiledVersion {
            version: filed,
            is_new,
        })
    }

    fn log_move(&self, name: &str, change: &Move) {
        let (stage, version) = (change.stage, change.version.unwrap_or_default());
        let what = match change.rolled_back {
            Some(gone) => format!("version {gone} was rolled back from {stage}"),
            None => format!("version {version} went to {stage}"),
        };
        let entry = Entry::new(TraceKind::PlaybookChanged, name, what)
            .by(&change.by)
            .with("why", Some(&change.reason).filter(|it| !it.is_empty()))
            .with("run", change.evidence.as_ref().map(|it| &it.run));
        self.trace.change(entry);
    }

    /// Writes out the playbooks that a plan names, and adds the gate's level to a plan that has any.
    pub(crate) async fn with_playbooks(&self, text: String) -> Result<String, Problem> {
        let read = tokio::task::spawn_blocking(move || (Plan::parse(&text, "the plan"), text));
        let (plan, text) = read.await.map_err(invalid)?;
        let mut plan = plan.map_err(invalid)?;
        for named in plan
            .named_playbooks()
            .into_iter()
            .filter(|named| !Playbook::is_file_name(named))
        {
            self.registry.sync().await?;
            let (name, which) = named.split_once('@').unwrap_or((&named, "latest"));
            let text = self.registry.find(name, which)?.text;
            let playbook = Playbook::parse(&text, "the playbook").map_err(invalid)?;
            plan.supply(&named, &playbook);
        }
        if plan.tested().is_empty() {
            return Ok(text);
        }
        plan.also_at.push(self.config.playbook_gate.at);
        serde_json::to_string(&plan).map_err(invalid)
    }
}
