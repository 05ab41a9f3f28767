//! `thymus run`: starts an agent under thymus, with no change to its code.
//!
//! The agent's `environment` sends its calls to a `relay` in this process, which says whose they are
//! and passes them to the `fleet`. `trust` makes the agent accept the gateway's authority, `child`
//! runs it, and `summary` says what it did.

mod child;
mod environment;
mod fleet;
mod relay;
mod summary;
mod trust;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use thymus_core::AgentName;

use self::fleet::Fleet;
use self::relay::Relay;
use crate::cli::Options;
use crate::exit::{self, Outcome, wrong_call};

/// The extensions of the files that an interpreter is given.
const SCRIPTS: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "jar", "java", "sh"];

#[derive(clap::Args)]
pub struct Args {
    /// The agent's name, unless THYMUS_TOKEN gives it one. By default that of its script or program
    #[arg(long, env = "THYMUS_AGENT", value_name = "NAME")]
    agent: Option<String>,
    /// Let calls to hosts that are not configured pass unseen, and print the lines that configure them
    #[arg(long)]
    learn: bool,
    /// The agent's program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn name_in(command: &[OsString]) -> String {
    let is_script = |word: &&OsString| {
        let extension = Path::new(word).extension();
        extension.is_some_and(|it| SCRIPTS.iter().any(|script| it == *script))
    };
    let main = command.iter().take(4).find(is_script).or(command.first());
    let stem = main.and_then(|word| Path::new(word).file_stem()?.to_str());
    stem.filter(|stem| thymus_core::is_name(stem))
        .unwrap_or("agent")
        .to_owned()
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let name = args.agent.filter(|name| !name.trim().is_empty());
    let name = name.unwrap_or_else(|| name_in(&args.command));
    let name: AgentName = name.parse().context("--agent").map_err(wrong_call)?;
    let fleet = Fleet::find(options, &name).await?;
    let authority = fleet.authority().await?;
    let relay = Relay::start(fleet, args.learn).await?;

    let folder =
        tempfile::tempdir().context("cannot make a folder for the agent's certificates")?;
    let mut words = args.command.iter();
    let mut command = Command::new(words.next().context("there is no command")?);
    command.args(words);
    environment::set(&mut command, &relay, &name, folder.path())?;
    if let Some(authority) = authority {
        trust::set(&mut command, &authority, folder.path())?;
    }
    let status = child::run(command).await?;
    if status.has_started {
        summary::print(options, &relay).await;
    }
    drop(folder);
    exit::now(status.code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_named_after_its_script_or_else_its_program() {
        for (command, name) in [
            ("python -u src/billing.py --fast", "billing"),
            ("java -jar support.jar", "support"),
            ("/usr/bin/claude -p hello", "claude"),
            ("./.hidden", "agent"),
        ] {
            assert_eq!(
                name_in(&Vec::from_iter(command.split(' ').map(Into::into))),
                name
            );
        }
    }
}
