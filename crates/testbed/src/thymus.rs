//! A thymus process with a config file of its own.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::wait::START_LIMIT;
use crate::watchdog::Scratch;
use crate::{Process, free_port, free_port_pair};

const CONFIG: &str = "thymus.yaml";

/// A running `thymus serve` or `thymus dev`.
#[derive(Debug)]
pub struct Thymus {
    /// Its process.
    pub process: Process,
    folder: Scratch,
    port: u16,
}

impl Thymus {
    /// `program`, cut off from this machine's own thymus, Ollama and collector. It looks for a
    /// running `thymus dev` in `state`.
    pub fn command(program: &Path, state: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("THYMUS_") || text.starts_with("OTEL_") {
                command.env_remove(name);
            }
        }
        command
            .env("XDG_STATE_HOME", state)
            .env("OLLAMA_HOST", format!("127.0.0.1:{}", free_port()?));
        Ok(command)
    }

    /// Starts `program` with `config`, its router on a free port. `finish` adds the arguments.
    pub fn spawn(
        program: &Path,
        config: &Value,
        finish: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Self> {
        let (folder, port) = (Scratch::new()?, free_port_pair()?);
        write_config(folder.path(), port, config)?;
        let mut command = Self::command(program, folder.path())?;
        command.env("THYMUS_CONFIG", folder.path().join(CONFIG));
        Ok(Self {
            process: Process::spawn("thymus", finish(&mut command))?,
            folder,
            port,
        })
    }

    /// Starts a router, and waits until it is ready.
    pub fn router(program: &Path, config: &Value) -> Result<Self> {
        let mut this = Self::spawn(program, config, |thymus| thymus.args(["serve", "router"]))?;
        this.process
            .wait_for_log("the router is ready", START_LIMIT)?;
        Ok(this)
    }

    /// Replaces its config file, in one step.
    pub fn rewrite(&self, config: &Value) -> Result<()> {
        write_config(self.folder.path(), self.port, config)
    }

    /// Its config file.
    pub fn config_file(&self) -> PathBuf {
        self.folder.path().join(CONFIG)
    }

    /// Where `thymus dev` leaves its note.
    pub fn state(&self) -> &Path {
        self.folder.path()
    }

    /// Where the router serves gRPC and HTTP.
    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// The URL of `path` on that port.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.addr())
    }

    /// The URL of `path` on the port for health and metrics.
    pub fn health_url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port + 1)
    }
}

/// JSON is YAML too.
fn write_config(folder: &Path, port: u16, config: &Value) -> Result<()> {
    let (mut config, draft) = (config.clone(), folder.join("draft"));
    config["router"]["listen"] = format!("127.0.0.1:{port}").into();
    fs::write(&draft, format!("{config:#}"))?;
    Ok(fs::rename(draft, folder.join(CONFIG))?)
}
