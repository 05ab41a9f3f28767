//! Builds `deploy/Dockerfile` with Buildah, which needs root.
//!
//! No registry is called. A root from debootstrap stands in for Debian's image, and a binary that
//! is built already stands in for the stage `build`.

mod container;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

pub use self::container::{Container, Mount, Settings};
use crate::cache::{self, INSTALL_LIMIT};
use crate::watchdog::Scratch;
use crate::{Process, programs};

const SLIM: &str = "docker.io/library/debian:bookworm-slim";
const SLIM_RECIPE: &str = "FROM scratch\nADD root.tar /\n\
    ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const RUST: &str = "docker.io/library/rust:1.95-bookworm";

/// The layers of this process's builds, once it has the stand-ins. Builds take turns.
static STORE: Mutex<Option<Scratch>> = Mutex::new(None);

/// An image's files and settings.
#[derive(Debug)]
pub struct Image {
    folder: Scratch,
    /// The `config` of its OCI description.
    config: Value,
}

fn buildah(store: &Scratch) -> Result<Command> {
    let mut buildah = programs::require("buildah", "buildah")?;
    buildah.arg("--root").arg(store.path().join("layers"));
    buildah.arg("--runroot").arg(store.path().join("state"));
    // Without the option, a mount would outlive the tests.
    buildah.args([
        "--storage-driver=overlay",
        "--storage-opt=overlay.skip_mount_home=true",
    ]);
    Ok(buildah)
}

fn builder(store: &Scratch) -> Result<Command> {
    let mut build = buildah(store)?;
    build.args([
        "build",
        "--layers",
        "--pull-never",
        "--network=host",
        "--runtime=runc",
    ]);
    Ok(build)
}

fn store_with_stand_ins() -> Result<Scratch> {
    let (store, base) = (Scratch::new()?, Image::install_base()?);
    // The stage `model` needs nothing of Rust's image but curl.
    let curl = format!(
        "FROM {SLIM}\nRUN apt-get update && apt-get install --yes --no-install-recommends curl"
    );
    for (name, recipe) in [(SLIM, SLIM_RECIPE), (RUST, &curl)] {
        let file = store.path().join("Dockerfile");
        fs::write(&file, recipe)?;
        Process::install(
            "buildah",
            builder(&store)?
                .args(["--tag", name, "--file"])
                .arg(file)
                .arg(&base),
        )?;
    }
    Ok(store)
}

impl Image {
    /// Makes Debian's root if need be, and returns the folder of its archive.
    pub fn install_base() -> Result<PathBuf> {
        cache::install("base-image", "bookworm", |folder| {
            let mut debootstrap = programs::require("debootstrap", "debootstrap")?;
            debootstrap
                .current_dir(folder)
                .args(["--variant=minbase", "bookworm", "root"]);
            Process::install("debootstrap", &mut debootstrap)
                .context("the image's tests must run as root")?;
            let mut tar = Command::new("tar");
            tar.args([
                "--create",
                "--file=root.tar",
                "--directory=root",
                "--exclude=*.deb",
                ".",
            ]);
            Process::install("tar", tar.current_dir(folder))?;
            Ok(fs::remove_dir_all(folder.join("root"))?)
        })
    }

    /// Builds the Dockerfile of the checkout at `repository`, with Buildah's further `flags`.
    pub fn build(repository: &Path, binary: &Path, flags: &[&str]) -> Result<Self> {
        let mut store = STORE
            .lock()
            .map_err(|_| anyhow!("an earlier build panicked"))?;
        let store = match &mut *store {
            Some(store) => store,
            none => none.insert(store_with_stand_ins()?),
        };
        let (folder, stage) = (Scratch::new()?, store.path().join("build"));
        if !stage.exists() {
            fs::create_dir_all(stage.join("usr/local/bin"))?;
            let mut install = Command::new("install");
            Process::install(
                "install",
                install
                    .arg("-s")
                    .arg(binary)
                    .arg(stage.join("usr/local/bin/thymus")),
            )?;
        }
        let mut build = builder(store)?;
        build
            .args(["--tag=thymus", "--file=deploy/Dockerfile"])
            .args(flags);
        build.arg(format!("--build-context=build={}", stage.display()));
        build.arg(format!(
            "--output=type=local,dest={}/root",
            folder.path().display()
        ));
        Process::install("buildah", build.current_dir(repository).arg("."))?;
        // Buildah makes the folder for its own user alone.
        fs::set_permissions(
            folder.path().join("root"),
            fs::Permissions::from_mode(0o755),
        )?;
        let described = Process::run(
            "buildah",
            buildah(store)?.args(["inspect", "--type=image", "thymus"]),
            INSTALL_LIMIT,
        )?;
        let config = serde_json::from_str::<Value>(&described)?["OCIv1"]["config"].take();
        Ok(Self { folder, config })
    }

    fn words(&self, key: &str) -> Vec<String> {
        serde_json::from_value(self.config[key].clone()).unwrap_or_default()
    }
}
