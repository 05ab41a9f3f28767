//! mitmproxy, a peer in benchmarks.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::watchdog::Scratch;
use crate::{Process, Python, free_port};

/// `mitmdump`, which keeps and prints nothing.
#[derive(Debug)]
pub struct Mitmproxy {
    _process: Process,
    folder: Scratch,
    addr: SocketAddr,
}

impl Mitmproxy {
    /// Installs it if need be, and starts it. It trusts the servers that `authority` has signed.
    pub fn start(authority: &Path) -> Result<Self> {
        let python = Python::with("mitmproxy", "mitmproxy==11.0.2")?;
        let (folder, port) = (Scratch::new()?, free_port()?);
        let mut command = Command::new(python.bin().join("mitmdump"));
        command.args([
            "--quiet",
            "--listen-host",
            "127.0.0.1",
            "--listen-port",
            &port.to_string(),
        ]);
        for (key, path) in [
            ("confdir", folder.path()),
            ("ssl_verify_upstream_trusted_ca", authority),
        ] {
            command.args(["--set", &format!("{key}={}", path.display())]);
        }
        let mut process = Process::spawn("mitmproxy", &mut command)?;
        process.wait_for_port(port)?;
        Ok(Self {
            _process: process,
            folder,
            addr: (Ipv4Addr::LOCALHOST, port).into(),
        })
    }

    /// Where it listens.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// The certificate that its clients must trust, in PEM.
    pub fn authority(&self) -> Result<String> {
        Ok(std::fs::read_to_string(
            self.folder.path().join("mitmproxy-ca-cert.pem"),
        )?)
    }
}
