//! Kafka's own client library, for a program in one Java file.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::wait::START_LIMIT;
use crate::watchdog::Scratch;
use crate::{Kafka, Process, java};

const POM: &str = include_str!("../assets/kafka-clients/pom.xml");

/// A major version of `kafka-clients`.
#[derive(Clone, Copy, Debug)]
pub enum JavaClient {
    /// 3.9.
    V3,
    /// The one that comes with the broker.
    V4,
}

impl JavaClient {
    /// Installs its jars if need be, and returns their folder.
    pub fn install(self) -> Result<PathBuf> {
        match self {
            Self::V3 => java::install_jars("kafka-clients", POM),
            Self::V4 => Kafka::install(),
        }
    }

    /// Compiles and runs `source` with `args`, and returns what it printed.
    pub fn run(self, source: &Path, args: &[&str]) -> Result<String> {
        let folder = Scratch::new()?;
        let mut java = self.command(source, folder.path())?;
        Process::run("the Java client", java.args(args), START_LIMIT)
    }

    /// What compiles and runs `source`, in `folder`.
    pub fn command(self, source: &Path, folder: &Path) -> Result<Command> {
        let mut java = java::command(java::LEAN, folder)?;
        java.arg("-cp").arg(self.install()?.join("*")).arg(source);
        Ok(java)
    }
}
