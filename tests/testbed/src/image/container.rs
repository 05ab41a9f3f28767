//! Runs an image with runc, on this machine's network and with no capabilities.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use super::Image;
use crate::programs;
use crate::watchdog::{Scratch, Watchdog};

/// A folder of this machine's in a container.
pub struct Mount {
    /// The folder.
    pub source: PathBuf,
    /// Where the container has it.
    pub path: String,
    /// Whether the container may write there.
    pub is_writable: bool,
}

/// How a container is run. What is left out is as the image says.
#[derive(Default)]
pub struct Settings {
    /// In place of the image's entry point and arguments.
    pub command: Vec<String>,
    /// Beside the image's own.
    pub variables: BTreeMap<String, String>,
    /// Its user and group.
    pub user: Option<(u32, u32)>,
    /// Its mounts. As under Kubernetes, the image's volumes are not among them.
    pub mounts: Vec<Mount>,
    /// Whether it sees this machine's processes, as a pod that shares them sees its own.
    pub sees_processes: bool,
}

/// A container with a read-only root. It is killed on drop, and when this process ends.
#[derive(Debug)]
pub struct Container {
    _watchdog: Watchdog,
    folder: Scratch,
}

impl Container {
    /// Prepares one. [`Self::command`] runs it.
    pub fn new(image: &Image, settings: Settings) -> Result<Self> {
        let folder = Scratch::new()?;
        let own_user = || {
            let (user, group) = image.config["User"].as_str()?.split_once(':')?;
            Some((user.parse().ok()?, group.parse().ok()?))
        };
        let (uid, gid) = settings
            .user
            .or_else(own_user)
            .context("the image names no user")?;
        let mut mounts = vec![
            json!({"destination": "/proc", "type": "proc", "source": "proc"}),
            json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]}),
        ];
        for Mount {
            source,
            path,
            is_writable,
        } in settings.mounts
        {
            if is_writable {
                fs::set_permissions(&source, fs::Permissions::from_mode(0o777))?;
            }
            let options = ["bind", if is_writable { "rw" } else { "ro" }];
            mounts.push(
                json!({"destination": path, "source": source.canonicalize()?, "options": options}),
            );
        }
        let namespaces = ["mount", "ipc", "uts", "pid"].map(|kind| json!({"type": kind}));
        let variables = settings
            .variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let command = match settings.command {
            given if !given.is_empty() => given,
            _ => [image.words("Entrypoint"), image.words("Cmd")].concat(),
        };
        let config = json!({
            "ociVersion": "1.0.2",
            "root": {"path": image.folder.path().join("root"), "readonly": true},
            "process": {
                "args": command, "cwd": "/", "user": {"uid": uid, "gid": gid}, "noNewPrivileges": true, "capabilities": {},
                "env": Vec::from_iter(image.words("Env").into_iter().chain(variables)),
            },
            "mounts": mounts,
            "linux": {"namespaces": namespaces[..if settings.sees_processes { 3 } else { 4 }]},
        });
        fs::write(folder.path().join("config.json"), config.to_string())?;
        let _watchdog = Watchdog::arm(r#"runc delete --force "${1##*/}""#, folder.path())?;
        Ok(Self { _watchdog, folder })
    }

    /// What runs it. Signals are passed on, and the exit status is its own.
    pub fn command(&self) -> Result<Command> {
        let mut run = runc(self.folder.path(), &["run"])?;
        run.current_dir(self.folder.path());
        Ok(run)
    }

    /// What names it for [`Self::exec`].
    pub(crate) fn place(&self) -> &Path {
        self.folder.path()
    }

    /// What runs a further command in the container at `place`, once that is added.
    pub(crate) fn exec(place: &Path) -> Result<Command> {
        runc(place, &["exec"])
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = runc(self.folder.path(), &["delete", "--force"]).map(|mut delete| delete.output());
    }
}

/// The folder's name is the container's id.
fn runc(folder: &Path, verb: &[&str]) -> Result<Command> {
    let mut runc = programs::require("runc", "runc")?;
    runc.args(verb).args(folder.file_name());
    Ok(runc)
}
