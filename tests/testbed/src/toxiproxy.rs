//! Shopify's Toxiproxy, a peer in benchmarks.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::wait::START_LIMIT;
use crate::{Process, cache, free_port, http, programs};

const MODULE: &str = "github.com/Shopify/toxiproxy/v2/cmd/server@v2.11.0";

/// One proxy that delays every response.
#[derive(Debug)]
pub struct Toxiproxy {
    _process: Process,
    addr: SocketAddr,
}

impl Toxiproxy {
    /// Builds the server if need be, and returns the program.
    pub fn install() -> Result<PathBuf> {
        let folder = cache::install("toxiproxy", MODULE, |folder| {
            let mut go = programs::require("go", "golang")?;
            Process::install(
                "go",
                go.current_dir(folder)
                    .env("GOBIN", folder)
                    .args(["install", MODULE]),
            )
        })?;
        Ok(folder.join("server"))
    }

    /// Starts it in front of `upstream`. With no `latency`, it only copies bytes.
    pub fn start(upstream: SocketAddr, latency: Duration) -> Result<Self> {
        let port = free_port()?;
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()?));
        let mut server = Command::new(Self::install()?);
        let mut process = Process::spawn(
            "Toxiproxy",
            server.env("LOG_LEVEL", "fatal").args([
                "-host",
                "127.0.0.1",
                "-port",
                &port.to_string(),
            ]),
        )?;
        process.wait_for_port(port)?;
        let orders = [
            (
                "proxies",
                json!({"name": "peer", "listen": addr, "upstream": upstream}),
            ),
            (
                "proxies/peer/toxics",
                json!({"type": "latency", "attributes": {"latency": latency.as_millis()}}),
            ),
        ];
        for (path, body) in orders
            .into_iter()
            .take(if latency.is_zero() { 1 } else { 2 })
        {
            let mut curl = http::curl()?;
            curl.args([
                "--noproxy",
                "*",
                "--data",
                &body.to_string(),
                &format!("http://127.0.0.1:{port}/{path}"),
            ]);
            Process::run("curl", &mut curl, START_LIMIT)?;
        }
        Ok(Self {
            _process: process,
            addr,
        })
    }

    /// Where the proxy listens.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }
}
