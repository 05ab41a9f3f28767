//! Keycloak, an OpenID Connect provider, with one realm in memory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::cache::INSTALL_LIMIT;
use crate::watchdog::Scratch;
use crate::{Process, cache, free_port, java};

const POM: &str = include_str!("../assets/keycloak/pom.xml");
const VERSION: &str = "26.7.3";

/// A running provider.
#[derive(Debug)]
pub struct Keycloak {
    _process: Process,
    _folder: Scratch,
    url: String,
}

fn kc(home: &Path, folder: &Path) -> Command {
    let mut kc = Command::new(home.join("bin/kc.sh"));
    let flags = format!(
        "{} -Djava.io.tmpdir={}",
        java::LEAN.join(" "),
        folder.display()
    );
    kc.env("JAVA_OPTS", flags);
    kc
}

impl Keycloak {
    /// Fetches and prepares it if need be, and returns its folder.
    pub fn install() -> Result<PathBuf> {
        let artifact = format!("-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz");
        let fetched = java::install(
            "keycloak-archive",
            POM,
            &["dependency:copy", &artifact, "-DoutputDirectory=."],
        )?;
        cache::install("keycloak", VERSION, |folder| {
            let mut tar = Command::new("tar");
            tar.args(["--extract", "--strip-components=1", "--file"])
                .arg(fetched.join(format!("keycloak-quarkus-dist-{VERSION}.tar.gz")));
            Process::install("tar", tar.current_dir(folder))?;
            Process::install(
                "Keycloak's build",
                kc(folder, folder).args(["build", "--db=dev-mem"]),
            )
        })
    }

    /// Starts it with `realms`, in Keycloak's own notation.
    pub fn start(realms: &Value) -> Result<Self> {
        let (home, folder, port) = (Self::install()?, Scratch::new()?, free_port()?);
        let file = folder.path().join("realms.json");
        fs::write(&file, realms.to_string())?;
        let url = format!("http://127.0.0.1:{port}");
        let mut kc = kc(&home, folder.path());
        kc.args([
            "start",
            "--optimized",
            "--cache=local",
            "--http-enabled=true",
            "--http-host=127.0.0.1",
        ])
        .args([format!("--http-port={port}"), format!("--hostname={url}")])
        .args([
            "-Dkeycloak.migration.action=import",
            "-Dkeycloak.migration.provider=singleFile",
        ])
        .arg(format!("-Dkeycloak.migration.file={}", file.display()));
        let mut process = Process::spawn("Keycloak", &mut kc)?;
        let ready = format!("{url}/realms/master");
        process.wait_for("answer", INSTALL_LIMIT / 10, |_| {
            crate::http::call("GET", &ready, None).ok()
        })?;
        Ok(Self {
            _process: process,
            _folder: folder,
            url,
        })
    }

    /// The issuer that is `realm`.
    pub fn issuer(&self, realm: &str) -> String {
        format!("{}/realms/{realm}", self.url)
    }
}
