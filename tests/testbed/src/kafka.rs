//! One Apache Kafka broker in KRaft mode.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::wait::START_LIMIT;
use crate::watchdog::Scratch;
use crate::{Certificates, Process, free_port, java};

const ACLS: &str = include_str!("../assets/kafka/Acls.java");
const POM: &str = include_str!("../assets/kafka/pom.xml");
pub(crate) const SETTINGS: &str = include_str!("../assets/kafka/server.properties");
const SECURED_SETTINGS: &str = include_str!("../assets/kafka/secured.properties");
const SETTINGS_FILE: &str = "server.properties";
const CLUSTER_ID: &str = "4L6g3nShT-eMCtK--X86sw";

/// Users with their passwords, and the listener's certificate.
pub(crate) type Security<'a> = (&'a [(&'a str, &'a str)], &'a Certificates);

/// A broker that creates no topics by itself.
#[derive(Debug)]
pub struct Kafka {
    process: Process,
    folder: Scratch,
    flags: &'static [&'static str],
    port: u16,
    secure_port: u16,
}

impl Kafka {
    /// Installs Kafka's jars if need be, and returns their folder.
    pub fn install() -> Result<PathBuf> {
        java::install_jars("kafka", POM)
    }

    /// Starts a broker on a lean JVM, for tests.
    pub fn start() -> Result<Self> {
        Self::launch(java::LEAN, None)
    }

    /// Starts a broker with the full JIT compiler, for benchmarks.
    pub fn start_tuned() -> Result<Self> {
        Self::launch(java::TUNED, None)
    }

    /// Starts a broker that also has a `SASL_SSL` listener, where each of `users` (a name
    /// and a password) can log in with `PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`.
    ///
    /// They may do nothing until they get ACLs. Callers on the plaintext listener may do anything.
    pub fn start_secured(users: &[(&str, &str)], certs: &Certificates) -> Result<Self> {
        for (name, password) in users {
            // Both go unescaped into Kafka's JAAS and SCRAM notations.
            ensure!(
                is_made_of(name, "-_") && is_made_of(password, "-_.!#%&*+/:?@^~"),
                "user {name:?} needs a name of letters, digits, - and _, \
                 and a password of those and .!#%&*+/:?@^~"
            );
        }
        Self::launch(java::LEAN, Some((users, certs)))
    }

    /// The address of the plaintext listener.
    pub fn bootstrap(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The address of the `SASL_SSL` listener. Only a secured broker answers there.
    pub fn secure_bootstrap(&self) -> String {
        format!("127.0.0.1:{}", self.secure_port)
    }

    /// The broker's process, for its log, signals and memory.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Kills the broker with no chance to shut down.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the broker if it runs, and starts it again on the same ports and data.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.process = serve(self.flags, self.folder.path())?;
        Ok(())
    }

    /// Runs one of Kafka's own tools, such as `kafka.admin.ConfigCommand`,
    /// on the plaintext listener, and returns what it printed.
    pub fn tool(&self, class: &str, args: &[&str]) -> Result<String> {
        let mut tool = command(java::LEAN, self.folder.path(), "error", class)?;
        tool.args(["--bootstrap-server", &self.bootstrap()])
            .args(args);
        Process::run(class, &mut tool, START_LIMIT)
    }

    /// Runs Kafka's ACL tool with each of `lines`. They share one JVM, which takes seconds to start.
    pub fn add_acls(&self, lines: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
        fs::write(self.folder.path().join("Acls.java"), ACLS)?;
        let mut tool = command(java::LEAN, self.folder.path(), "error", "Acls.java")?;
        tool.arg(self.bootstrap()).args(lines);
        Process::run("Kafka's ACL tool", &mut tool, START_LIMIT).map(drop)
    }

    fn launch(flags: &'static [&'static str], security: Option<Security<'_>>) -> Result<Self> {
        let folder = Scratch::new()?;
        let (mut settings, ports) = alone(security.is_some())?;
        let logins = secure(&folder, security, &mut settings)?;
        Self::set_up(flags, folder, &settings, &logins, ports)
    }

    /// Formats `folder`, and starts a broker there. `logins` are in Kafka's SCRAM notation.
    pub(crate) fn set_up(
        flags: &'static [&'static str],
        folder: Scratch,
        settings: &str,
        logins: &[String],
        [port, secure_port]: [u16; 2],
    ) -> Result<Self> {
        fs::write(folder.path().join(SETTINGS_FILE), settings)?;
        let mut format = command(
            java::LEAN,
            folder.path(),
            "error",
            "kafka.tools.StorageTool",
        )?;
        format.args([
            "format",
            "--cluster-id",
            CLUSTER_ID,
            "--config",
            SETTINGS_FILE,
        ]);
        for login in logins {
            format.args(["--add-scram", login]);
        }
        Process::run("Kafka's storage tool", &mut format, START_LIMIT)?;
        let process = serve(flags, folder.path())?;
        Ok(Self {
            process,
            folder,
            flags,
            port,
            secure_port,
        })
    }
}

/// The settings of a broker that is alone, and its plaintext and `SASL_SSL` ports.
pub(crate) fn alone(is_secured: bool) -> Result<(String, [u16; 2])> {
    let (port, secure_port, controller) = (free_port()?, free_port()?, free_port()?);
    let secure = is_secured.then(|| format!(",SASL_SSL://127.0.0.1:{secure_port}"));
    let settings = format!(
        "{SETTINGS}controller.quorum.voters=1@127.0.0.1:{controller}\n\
         listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}{}\n",
        secure.unwrap_or_default()
    );
    Ok((settings, [port, secure_port]))
}

/// Returns the settings that use it.
pub(crate) fn write_keystore(folder: &Scratch, certs: &Certificates) -> Result<&'static str> {
    let keystore = [fs::read(certs.key())?, fs::read(certs.certificate())?].concat();
    fs::write(folder.path().join("keystore.pem"), keystore)?;
    Ok("ssl.keystore.type=PEM\nssl.keystore.location=keystore.pem\n")
}

/// Adds to `settings` what a `SASL_SSL` listener needs, and returns the users in SCRAM's notation.
pub(crate) fn secure(
    folder: &Scratch,
    security: Option<Security<'_>>,
    settings: &mut String,
) -> Result<Vec<String>> {
    let mut logins = Vec::new();
    if let Some((users, certs)) = security {
        *settings += write_keystore(folder, certs)?;
        *settings += SECURED_SETTINGS;
        *settings += "listener.name.sasl_ssl.plain.sasl.jaas.config=\
                      org.apache.kafka.common.security.plain.PlainLoginModule required";
        for (name, password) in users {
            *settings += &format!(" user_{name}=\"{password}\"");
            for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
                logins.push(format!("{mechanism}=[name={name},password={password}]"));
            }
        }
        *settings += ";\n";
    }
    Ok(logins)
}

fn serve(flags: &[&str], folder: &Path) -> Result<Process> {
    let mut broker = command(flags, folder, "info", "kafka.Kafka")?;
    let mut process = Process::spawn("Kafka", broker.arg(SETTINGS_FILE))?;
    process.wait_for_log("Kafka Server started", START_LIMIT)?;
    Ok(process)
}

fn command(flags: &[&str], folder: &Path, log_level: &str, class: &str) -> Result<Command> {
    let mut java = java::command(flags, folder)?;
    java.arg(format!(
        "-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}"
    ))
    .arg("-cp")
    .arg(format!("{}/*:.", Kafka::install()?.display()))
    .arg(class);
    Ok(java)
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
