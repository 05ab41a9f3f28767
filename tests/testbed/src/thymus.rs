//! A thymus process with a config file of its own.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::wait::START_LIMIT;
use crate::watchdog::Scratch;
use crate::{Process, free_port, free_port_pair};

const CONFIG: &str = "thymus.yaml";
const SERVICES: [&str; 8] = [
    "router", "gateway", "breaker", "sentinel", "verifier", "chaos", "console", "lab",
];

/// One for all that this process starts, so that its sentinels open each other's decoys.
static VAULT_KEY: LazyLock<String> = LazyLock::new(|| {
    let part = |_| format!("{:016x}", RandomState::new().hash_one(0));
    (0..4).map(part).collect()
});

/// The ports of [`SERVICES`], in their order, and then that of the ghost assets.
type Ports = [u16; SERVICES.len() + 1];

/// A running `thymus serve` or `thymus dev`.
#[derive(Debug)]
pub struct Thymus {
    /// Its process.
    pub process: Process,
    folder: Scratch,
    ports: Ports,
    /// The port of the service that it was started as, or else the router's.
    port: u16,
}

impl Thymus {
    /// The variable in which every command is given a key, for `sentinel.key_env`.
    pub const KEY_VARIABLE: &'static str = "TESTBED_VAULT_KEY";

    /// `program`, cut off from this machine's own thymus, Ollama, cluster and collector, and from
    /// the model hub. It looks for a running `thymus dev` in `state`.
    pub fn command(program: &Path, state: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if ["THYMUS_", "OTEL_", "KUBE", "POD_"]
                .iter()
                .any(|prefix| text.starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command
            .env(Self::KEY_VARIABLE, &*VAULT_KEY)
            .env("XDG_STATE_HOME", state)
            .env("HF_HUB_CACHE", state)
            .env("HF_ENDPOINT", format!("http://127.0.0.1:{}", free_port()?))
            .env("OLLAMA_HOST", format!("127.0.0.1:{}", free_port()?));
        Ok(command)
    }

    /// Starts `program` with `config`, its services on free ports. `finish` adds the arguments.
    pub fn spawn(
        program: &Path,
        config: &Value,
        finish: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Self> {
        let folder = Scratch::new()?;
        let mut ports = Ports::default();
        for port in &mut ports {
            *port = free_port_pair()?;
        }
        write_config(folder.path(), ports, config)?;
        let mut command = Self::command(program, folder.path())?;
        command.env("THYMUS_CONFIG", folder.path().join(CONFIG));
        Ok(Self {
            process: Process::spawn("thymus", finish(&mut command))?,
            folder,
            ports,
            port: ports[0],
        })
    }

    /// Starts `service`, and waits until it is ready. A sentinel gets a key, unless `config` has
    /// `key_file` or `key_env`, if only as null.
    pub fn serve(program: &Path, service: &str, config: &Value) -> Result<Self> {
        let mut config = config.clone();
        let is_set = |key| config["sentinel"].get(key).is_some();
        if service == "sentinel" && !is_set("key_file") && !is_set("key_env") {
            config["sentinel"]["key_env"] = Self::KEY_VARIABLE.into();
        }
        let mut this = Self::spawn(program, &config, |thymus| thymus.args(["serve", service]))?;
        this.port = this.addr_of(service)?.port();
        this.process
            .wait_for_log(&format!("the {service} is ready"), START_LIMIT)?;
        Ok(this)
    }

    /// Kills it if it runs, and starts `service` on the same ports and config. It does not wait
    /// until that is ready.
    pub fn restart(&mut self, program: &Path, service: &str) -> Result<()> {
        self.process.kill();
        let mut command = Self::command(program, self.folder.path())?;
        command.env("THYMUS_CONFIG", self.folder.path().join(CONFIG));
        self.process = Process::spawn("thymus", command.args(["serve", service]))?;
        Ok(())
    }

    /// Where `service` listens, if this process runs it.
    pub fn addr_of(&self, service: &str) -> Result<SocketAddr> {
        let index = SERVICES.iter().position(|name| *name == service);
        Ok((
            Ipv4Addr::LOCALHOST,
            self.ports[index.context("there is no such service")?],
        )
            .into())
    }

    /// Where its ghost assets listen.
    pub fn ghost(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.ports[SERVICES.len()]).into()
    }

    /// Replaces its config file, in one step.
    pub fn rewrite(&self, config: &Value) -> Result<()> {
        write_config(self.folder.path(), self.ports, config)
    }

    /// Where `thymus dev` leaves its note.
    pub fn state(&self) -> &Path {
        self.folder.path()
    }

    /// Where its service serves gRPC and HTTP.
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
fn write_config(folder: &Path, ports: Ports, config: &Value) -> Result<()> {
    let (mut config, draft) = (config.clone(), folder.join("draft"));
    for (service, port) in SERVICES.into_iter().zip(ports) {
        config[service]["listen"] = format!("127.0.0.1:{port}").into();
    }
    config["sentinel"]["ghost"]["listen"] = format!("127.0.0.1:{}", ports[SERVICES.len()]).into();
    fs::write(&draft, format!("{config:#}"))?;
    Ok(fs::rename(draft, folder.join(CONFIG))?)
}

/// A `chaos.kafka_proxy` section on free ports, in which everything has opted in.
pub fn kafka_proxy_config(brokers: u16) -> Result<Value> {
    let listen = format!("127.0.0.1:{}", crate::ports::free_ports(1 + brokers)?);
    Ok(serde_json::json!({
        "listen": listen, "broker_ports": brokers, "topics": ["*"], "groups": ["*"], "client_ids": ["*"],
    }))
}
