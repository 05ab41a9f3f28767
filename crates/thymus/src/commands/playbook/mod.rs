//! `thymus playbook`: tries playbooks here, and keeps them in a lab's registry.

mod matching;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Serialize;
use thymus_api::playbooks::{
    DiffVersions, FilePlaybook, ListPlaybooks, NewVersion, PlaybookText, PlaybookVersion,
    PromoteOrder, PromotePlaybook, RollBackPlaybook, RollbackOrder, ShowHistory, ShowVersion,
};
use thymus_playbook::{Finding, GENERAL, Playbook, Stage};

use crate::api::Api;
use crate::cli::Options;
use crate::exit::{Outcome, wrong_call};
use crate::output;
use crate::services::Service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say which rule each error finds, with no broker
    #[command(
        after_help = "Example:\n  thymus playbook match general examples/playbooks/errors.csv --json"
    )]
    Match(matching::Args),
    /// Check a file and print it as YAML, with no broker. It also reads JSON of operations and statuses
    #[command(
        after_help = "Example:\n  thymus playbook import training.json --operation 'place_order=POST shop/store/order' > shop.yaml"
    )]
    Import(File),
    /// File a playbook in the registry as a new version, in dev
    #[command(
        after_help = "Example:\n  thymus playbook add examples/playbooks/shop.yaml --note 'waits for locks'"
    )]
    Add {
        #[command(flatten)]
        file: File,
        /// What has changed, for its history
        #[arg(long, value_name = "TEXT", default_value = "")]
        note: String,
    },
    /// Print the registry's playbooks, with the version at each stage
    #[command(after_help = "Example:\n  thymus playbook list")]
    List,
    /// Print a version's text
    #[command(
        after_help = "Examples:\n  thymus playbook show shop@production\n  thymus playbook show general"
    )]
    Show {
        /// `general`, or NAME[@VERSION]. A version is a number, a stage or `latest`
        playbook: String,
    },
    /// Print a playbook's versions and moves, newest first
    #[command(after_help = "Example:\n  thymus playbook history shop")]
    History {
        /// The playbook
        name: String,
    },
    /// Print what differs between two versions
    #[command(after_help = "Example:\n  thymus playbook diff shop 1 2")]
    Diff {
        /// The playbook
        name: String,
        /// A number, a stage or `latest`
        #[arg(default_value = "production")]
        from: String,
        /// Likewise
        #[arg(default_value = "latest")]
        to: String,
    },
    /// Move a version to its next stage. Production takes a run in the lab that passed the gate
    #[command(
        after_help = "Example:\n  thymus gym run examples/gym/shop.yaml --lab --playbook shop@1\n  thymus playbook promote shop@1 --to production"
    )]
    Promote {
        /// NAME[@VERSION]
        playbook: String,
        /// Through each stage up to this one: lab, staging or production
        #[arg(long, value_name = "STAGE", value_parser = stage)]
        to: Option<Stage>,
        /// Why, for its history
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Put back the version that was at a stage before, or none
    #[command(
        after_help = "Example:\n  thymus playbook rollback shop --reason 'it retries too much'"
    )]
    Rollback {
        /// The playbook
        name: String,
        /// Which
        #[arg(long, value_name = "STAGE", value_parser = stage, default_value = "production")]
        stage: Stage,
        /// Why, for its history
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct File {
    /// YAML or JSON, `general`, or `-` for standard input
    file: PathBuf,
    /// In place of the name that it has
    #[arg(long)]
    name: Option<String>,
    /// The REST call that an operation's name stands for. It may be repeated
    #[arg(long, value_name = "NAME=CALL")]
    operation: Vec<String>,
}

fn stage(word: &str) -> Result<Stage, String> {
    Stage::parse(word).ok_or_else(|| format!("it is one of {}", Stage::WORDS.join(", ")))
}

impl File {
    /// The playbook, and its text. That keeps its comments unless it had to be changed.
    fn read(&self) -> Result<(Playbook, String)> {
        let text = Playbook::read_text(&self.file)?;
        let mut playbook = Playbook::parse(&text, &self.file.display().to_string())?;
        playbook.name = self.name.clone().unwrap_or(playbook.name);
        for pair in &self.operation {
            let (name, call) = pair.split_once('=').ok_or_else(|| {
                anyhow!("write --operation as 'place_order=POST shop/store/order'")
            })?;
            playbook
                .operations
                .insert(name.trim().to_owned(), call.trim().to_owned());
        }
        playbook.check()?;
        let is_as_written = !text.trim_start().starts_with('{')
            && Playbook::parse(&text, "").is_ok_and(|written| written == playbook);
        let text = if is_as_written {
            text
        } else {
            playbook.to_yaml()
        };
        Ok((playbook, text))
    }
}

/// What `show` prints of the playbook that ships with thymus, which has no version.
#[derive(Serialize)]
struct Shipped {
    name: &'static str,
    text: &'static str,
}

fn split(named: &str) -> (String, String) {
    let (name, version) = named.split_once('@').unwrap_or((named, "latest"));
    (name.to_owned(), version.to_owned())
}

async fn fetch(options: &Options, named: &str) -> Result<PlaybookText> {
    let (name, version) = split(named);
    let api = Api::of(Service::Lab, options)?;
    api.call(&ShowVersion { name, version }).await
}

/// A file, `general`, or `NAME[@VERSION]` in the registry.
pub async fn load(options: &Options, named: &str) -> Result<Playbook> {
    if named == GENERAL || Playbook::is_file_name(named) || Path::new(named).is_file() {
        return Playbook::read(Path::new(named)).map_err(wrong_call);
    }
    Playbook::parse(&fetch(options, named).await?.text, "the playbook")
}

/// Files `text` in dev.
pub async fn file(
    options: &Options,
    text: &str,
    note: &str,
    finding: Option<Finding>,
) -> Result<PlaybookVersion> {
    let body = NewVersion {
        text: text.to_owned(),
        note: Some(note.to_owned()),
        finding,
    };
    let api = Api::of(Service::Lab, options)?;
    let filed = api.call(&FilePlaybook { body }).await?;
    if !filed.is_new {
        output::note("The registry has this playbook already, so no new version was made.");
    }
    Ok(filed.version)
}

/// A refusal by the gate is a failure, not a usage error.
pub async fn promote(
    options: &Options,
    named: &str,
    to: Option<Stage>,
    reason: Option<&str>,
) -> Result<PlaybookVersion> {
    let (name, version) = split(named);
    let body = PromoteOrder {
        version: Some(version),
        to,
        reason: reason.map(str::to_owned),
    };
    let api = Api::of(Service::Lab, options)?.gated();
    api.call(&PromotePlaybook { name, body }).await
}

pub async fn run(options: &Options, command: Command) -> Result<Outcome> {
    let lab = || Api::of(Service::Lab, options);
    match command {
        Command::Match(args) => return matching::run(options, args).await,
        Command::Import(file) => {
            let (playbook, text) = file.read().map_err(wrong_call)?;
            text::warn_of_unmapped(&playbook);
            output::print(options, &playbook, |_| text.trim_end().to_owned())?;
        }
        Command::Add { file: given, note } => {
            let (playbook, text) = given.read().map_err(wrong_call)?;
            text::warn_of_unmapped(&playbook);
            let filed = file(options, &text, &note, None).await?;
            output::print(options, &filed, text::version)?;
        }
        Command::List => {
            let playbooks = lab()?.call(&ListPlaybooks {}).await?.playbooks;
            output::rows(options, "playbooks", &playbooks, text::summary)?;
            if playbooks.is_empty() {
                eprintln!(
                    "The registry is empty; file a playbook with `thymus playbook add FILE`."
                );
            }
        }
        Command::Show { playbook } if playbook == GENERAL => {
            let (name, text) = (GENERAL, Playbook::GENERAL_TEXT);
            let shipped = Shipped { name, text };
            output::print(options, &shipped, |_| text.trim_end().to_owned())?;
        }
        Command::Show { playbook } => {
            let shown = fetch(options, &playbook).await?;
            output::print(options, &shown, |shown| shown.text.trim_end().to_owned())?;
        }
        Command::History { name } => {
            let history = lab()?.call(&ShowHistory { name }).await?;
            output::print(options, &history, text::history)?;
        }
        Command::Diff { name, from, to } => {
            let diff = lab()?.call(&DiffVersions { name, from, to }).await?;
            output::print(options, &diff, text::diff)?;
        }
        Command::Promote {
            playbook,
            to,
            reason,
        } => {
            let promoted = promote(options, &playbook, to, reason.as_deref()).await?;
            output::print(options, &promoted, text::version)?;
        }
        Command::Rollback {
            name,
            stage,
            reason,
        } => {
            let body = RollbackOrder {
                stage: Some(stage),
                version: None,
                reason,
            };
            let change = lab()?.call(&RollBackPlaybook { name, body }).await?;
            output::print(options, &change, text::change)?;
        }
    }
    Ok(Outcome::Passed)
}
