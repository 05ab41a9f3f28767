//! What one container sees: its files, its variables, and the addresses that stand for its own.

use std::collections::BTreeMap;
use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{
    ConfigMap, Container, EnvVarSource, KeyToPath, Pod, PodSpec, Secret, Volume, VolumeMount,
};
use regex::{Captures, Regex};

use super::Shared;
use super::services::Endpoint;
use crate::watchdog::Scratch;
use crate::{Image, Mount, Settings};

/// Where admission mounts a pod's ServiceAccount token.
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

type Files = BTreeMap<String, Vec<u8>>;

pub(super) struct Sandbox {
    root: Scratch,
    ip: Ipv4Addr,
    /// Matches this container's mount paths, and the pod's own listeners.
    foreign: Regex,
    variables: BTreeMap<String, String>,
}

#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub node: &'a Shared,
    pub pod: &'a Pod,
    pub spec: &'a PodSpec,
    pub ip: Ipv4Addr,
}

impl Sandbox {
    /// Fails as a kubelet would, if a Secret, a key or a volume is missing; and on what it cannot
    /// stand in for.
    pub fn new(site: Site<'_>, container: &Container) -> Result<Self> {
        let mounts = container.volume_mounts.as_deref().unwrap_or_default();
        let all = site
            .spec
            .containers
            .iter()
            .chain(site.spec.init_containers.iter().flatten());
        let ports = all
            .flat_map(|container| container.ports.iter().flatten())
            .map(|port| port.container_port.to_string());
        // `\b\B` never matches, and so stands for an empty list.
        let any = |all: Vec<String>| [all, vec![r"\b\B".to_owned()]].concat().join("|");
        // Any path could lie in /tmp, where a local process's own folder is too.
        let is_moved =
            |mount: &&VolumeMount| site.image_of(container).is_none() && mount.mount_path != "/tmp";
        let paths = any(mounts
            .iter()
            .filter(is_moved)
            .map(|mount| regex::escape(&mount.mount_path))
            .collect());
        let ports = any(ports.collect());
        let foreign = Regex::new(&format!(
            r#"(?<before>^|[\s"'=])(?<path>{paths})\b|\b(?:0\.0\.0\.0|127\.0\.0\.1):(?<port>{ports})\b"#
        ))?;
        let mut this = Self {
            root: Scratch::new()?,
            ip: site.ip,
            foreign,
            variables: BTreeMap::new(),
        };

        for mount in mounts {
            let folder = this
                .root
                .path()
                .join(mount.mount_path.trim_start_matches('/'));
            ensure!(mount.sub_path.is_none(), "the pod runner has no subPath");
            let account = site
                .spec
                .service_account_name
                .as_deref()
                .unwrap_or("default");
            if mount.mount_path == ACCOUNT && site.image_of(container).is_some() {
                this.variables.extend(site.node.cluster.introduce(
                    site.namespace(),
                    account,
                    &folder,
                )?);
                continue;
            }
            if mount.mount_path == ACCOUNT {
                // A client looks for the token at that very path, so it is told of a kubeconfig
                // that holds it.
                let kubeconfig = site
                    .node
                    .cluster
                    .kubeconfig_of_account(site.namespace(), account)?;
                this.variables.insert(
                    "THYMUS_KUBERNETES__KUBECONFIG".to_owned(),
                    kubeconfig.display().to_string(),
                );
                continue;
            }
            let volume = site
                .spec
                .volumes
                .iter()
                .flatten()
                .find(|volume| volume.name == mount.name);
            this.mount(site, volume.context("a mount has no volume")?, &folder)?;
        }
        this.read_variables(site, container)?;
        Ok(this)
    }

    /// The container that runs `words`, if `spec` is run from the image.
    pub fn container<'a>(
        &self,
        site: Site<'_>,
        spec: &Container,
        words: impl Iterator<Item = &'a String>,
    ) -> Result<Option<crate::Container>> {
        let Some(image) = site.image_of(spec) else {
            return Ok(None);
        };
        let context = spec.security_context.clone().unwrap_or_default();
        ensure!(
            context.read_only_root_filesystem == Some(true),
            "the pod runner has no writable root"
        );
        let mount = |mount: &VolumeMount| Mount {
            source: self
                .root
                .path()
                .join(mount.mount_path.trim_start_matches('/')),
            path: mount.mount_path.clone(),
            is_writable: mount.read_only != Some(true),
        };
        let settings = Settings {
            command: words
                .map(|word| self.resolve(site, word))
                .collect::<Result<_>>()?,
            variables: self.variables.clone(),
            user: site.user(),
            mounts: spec.volume_mounts.iter().flatten().map(mount).collect(),
            sees_processes: site.spec.share_process_namespace == Some(true),
        };
        crate::Container::new(image, settings).map(Some)
    }

    /// `words` as a local process that stands for this container would run them.
    pub fn command<'a>(
        &self,
        site: Site<'_>,
        words: impl IntoIterator<Item = &'a String>,
    ) -> Result<Command> {
        let words: Vec<_> = words
            .into_iter()
            .map(|word| self.resolve(site, word))
            .collect::<Result<_>>()?;
        let (program, arguments) = words
            .split_first()
            .context("the pod runner has no images, so a container needs a `command`")?;
        let path = std::env::join_paths([site.node.programs.clone()].into_iter().chain(
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()),
        ))?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.root.path())
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.root.path())
            .envs(&self.variables);
        // A sidecar sees only the processes of its own user.
        if let Some((user, group)) = site.user().filter(|_| site.node.image.is_some()) {
            command.uid(user).gid(group).current_dir("/");
        }
        Ok(command)
    }

    fn mount(&self, site: Site<'_>, volume: &Volume, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder.parent().unwrap_or(folder))?;
        let files = match volume {
            Volume {
                persistent_volume_claim: Some(claim),
                ..
            } => {
                let held = site
                    .node
                    .claims
                    .get(&claim.claim_name)
                    .context("the node has no such claim")?;
                return Ok(std::os::unix::fs::symlink(held, folder)?);
            }
            Volume {
                config_map: Some(map),
                ..
            } => {
                let texts = site
                    .node
                    .get::<ConfigMap>(&site.path("configmaps", &map.name))?
                    .data
                    .unwrap_or_default();
                chosen(
                    texts
                        .into_iter()
                        .map(|(name, text)| (name, self.localise(&text).into_bytes()))
                        .collect(),
                    map.items.as_deref(),
                )?
            }
            Volume {
                secret: Some(secret),
                ..
            } => chosen(
                site.secret(secret.secret_name.as_deref().unwrap_or_default())?,
                secret.items.as_deref(),
            )?,
            Volume {
                empty_dir: Some(_), ..
            } => Files::new(),
            _ => bail!(
                "the pod runner has no volume of the kind of {}",
                volume.name
            ),
        };
        fs::create_dir_all(folder)?;
        Ok(files
            .iter()
            .try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))?)
    }

    fn read_variables(&mut self, site: Site<'_>, container: &Container) -> Result<()> {
        for source in container.env_from.iter().flatten() {
            let secret = source
                .secret_ref
                .as_ref()
                .context("the pod runner takes envFrom only from Secrets")?;
            for (name, value) in site.secret(&secret.name)? {
                self.variables.insert(name, String::from_utf8(value)?);
            }
        }
        for variable in container.env.iter().flatten() {
            let value = match &variable.value_from {
                None => Some(self.resolve(site, variable.value.as_deref().unwrap_or_default())?),
                Some(source) => site
                    .value_from(source)
                    .with_context(|| variable.name.clone())?,
            };
            self.variables
                .extend(value.map(|value| (variable.name.clone(), value)));
        }
        Ok(())
    }

    /// With this container's folders for its mount paths, and the pod's address for that of each
    /// declared port.
    fn localise(&self, text: &str) -> String {
        let local = |found: &Captures<'_>| match found.name("port") {
            Some(port) => format!("{}:{}", self.ip, port.as_str()),
            None => format!(
                "{}{}{}",
                &found["before"],
                self.root.path().display(),
                &found["path"]
            ),
        };
        self.foreign.replace_all(text, local).into_owned()
    }

    /// Like `localise`, and with a Ready pod's address for `SERVICE.NAMESPACE.svc`.
    fn resolve(&self, site: Site<'_>, text: &str) -> Result<String> {
        let text = self.localise(text);
        let Some(found) =
            Regex::new(r"([a-z0-9-]+)\.([a-z0-9-]+)\.svc(?::(\d+))?")?.captures(&text)
        else {
            return Ok(text);
        };
        let endpoint = Endpoint::of(site.node, &found[2], &found[1])?;
        let address = match found.get(3) {
            Some(port) => endpoint.address(port.as_str().parse()?)?.to_string(),
            None => endpoint.ip.to_string(),
        };
        Ok(text.replacen(&found[0], &address, 1))
    }
}

impl<'a> Site<'a> {
    fn image_of(&self, container: &Container) -> Option<&'a Image> {
        let name = container.image.as_ref()?.rsplit('/').next()?;
        let is_ours = name.starts_with("thymus:");
        self.node.image.as_ref().filter(|_| is_ours)
    }

    /// The user and the group that the pod names.
    fn user(&self) -> Option<(u32, u32)> {
        let context = self.spec.security_context.as_ref()?;
        Some((
            context.run_as_user? as u32,
            context.run_as_group.unwrap_or(0) as u32,
        ))
    }

    pub fn name(&self) -> &str {
        self.pod.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.pod.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// The API path of an object in the pod's namespace.
    pub fn path(&self, kind: &str, name: &str) -> String {
        format!("/api/v1/namespaces/{}/{kind}/{name}", self.namespace())
    }

    fn secret(&self, name: &str) -> Result<Files> {
        let data = self.node.get::<Secret>(&self.path("secrets", name))?.data;
        Ok(data
            .into_iter()
            .flatten()
            .map(|(key, value)| (key, value.0))
            .collect())
    }

    fn value_from(&self, source: &EnvVarSource) -> Result<Option<String>> {
        if let Some(entry) = &source.secret_key_ref {
            let value = self.secret(&entry.name)?.remove(&entry.key);
            ensure!(
                value.is_some() || entry.optional == Some(true),
                "the Secret {} has no {}",
                entry.name,
                entry.key
            );
            return Ok(value.map(String::from_utf8).transpose()?);
        }
        Ok(Some(
            match source
                .field_ref
                .as_ref()
                .map(|field| field.field_path.as_str())
            {
                Some("metadata.name") => self.name().to_owned(),
                Some("metadata.namespace") => self.namespace().to_owned(),
                Some("status.podIP") => self.ip.to_string(),
                _ => bail!("the pod runner has no such valueFrom"),
            },
        ))
    }
}

fn chosen(all: Files, items: Option<&[KeyToPath]>) -> Result<Files> {
    let Some(items) = items else { return Ok(all) };
    let pick = |item: &KeyToPath| {
        Ok((
            item.path.clone(),
            all.get(&item.key)
                .cloned()
                .with_context(|| format!("a volume has no key {}", item.key))?,
        ))
    };
    items.iter().map(pick).collect()
}
