//! Stubs for systems other than Linux.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::Process;

/// No user can be told from another here.
pub fn is_own_user(_remote: SocketAddr, _local: SocketAddr) -> bool {
    true
}

/// No caller is known here.
pub fn caller(_remote: SocketAddr, _local: SocketAddr) -> Option<Process> {
    None
}

/// No file can be watched here.
pub enum Opens {}

impl Opens {
    /// It always fails.
    pub fn watch(_paths: Vec<PathBuf>, _may_hold: bool) -> Result<Self> {
        bail!("only Linux tells when a file is opened; run the watcher there")
    }

    /// Unreachable, since this type has no values.
    pub fn names_processes(&self) -> bool {
        match *self {}
    }

    /// Unreachable, since this type has no values.
    pub fn wait(&mut self, _opened: impl FnMut(usize, Process)) -> Result<()> {
        match *self {}
    }
}
