//! Stands in for the scheduler and a kubelet: runs each pod's real command, variables and files,
//! from thymus's image or as local processes.
//!
//! Pods share this machine's network. So each gets a loopback address of its own, which `sandbox`
//! puts in the place of its listeners'. A local process also gets a folder for its mount paths.

mod container;
mod pod;
mod sandbox;
mod services;

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::List;
use k8s_openapi::api::core::v1::Pod;
use serde::de::DeserializeOwned;

use crate::{Container, Image, Kubernetes, free_port};

const TICK: Duration = Duration::from_millis(200);

/// One start of a container.
#[derive(Clone, Debug)]
pub struct Run {
    /// The name of its pod.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// Its process.
    pub pid: u32,
    /// Whether it exited with 0, once it has ended.
    pub succeeded: Option<bool>,
    /// What it has printed, as of a moment ago.
    pub log: String,
    /// Its container, if it is run from the image.
    place: Option<PathBuf>,
}

impl Run {
    /// What runs a further command in its container, as `kubectl exec` would, once that is added.
    pub fn exec(&self) -> Result<Command> {
        Container::exec(self.place.as_deref().context("it is a local process")?)
    }
}

/// The one node of a cluster. Its pods are killed when it is dropped.
pub struct Node {
    shared: Arc<Shared>,
    scheduler: Option<JoinHandle<()>>,
}

struct Shared {
    cluster: Arc<Kubernetes>,
    /// What every image has on its `PATH`, before the system's programs.
    programs: PathBuf,
    /// What the containers of thymus are run from, if they are no local processes.
    image: Option<Image>,
    /// The folder that stands for each persistent volume claim.
    claims: HashMap<String, PathBuf>,
    is_stopping: AtomicBool,
    runs: Mutex<BTreeMap<u32, Run>>,
    /// The latest reason for which each pod could not be run.
    faults: Mutex<BTreeMap<String, String>>,
}

impl Node {
    /// Runs the pods of all namespaces, with `program`'s folder first on their `PATH`. With an
    /// `image`, thymus's own containers are run from that.
    pub fn start(
        cluster: Arc<Kubernetes>,
        program: &Path,
        image: Option<Image>,
        claims: &[(&str, &Path)],
    ) -> Result<Self> {
        let shared = Arc::new(Shared {
            cluster,
            image,
            programs: program
                .parent()
                .context("the program needs a whole path")?
                .to_owned(),
            claims: claims
                .iter()
                .map(|(name, folder)| (name.to_string(), folder.to_path_buf()))
                .collect(),
            is_stopping: AtomicBool::new(false),
            runs: Mutex::default(),
            faults: Mutex::default(),
        });
        // No parallel test is given this port, and so none has these addresses.
        let (network, node) = (free_port()?.to_be_bytes(), shared.clone());
        Ok(Self {
            shared,
            scheduler: Some(thread::spawn(move || schedule(&node, network))),
        })
    }

    /// Where a call to `port` of a Service would arrive.
    pub fn endpoint(&self, namespace: &str, service: &str, port: u16) -> Result<SocketAddr> {
        services::Endpoint::of(&self.shared, namespace, service)?.address(port)
    }

    /// Every start of a container so far, in the pods whose names begin with `pods`.
    pub fn runs(&self, pods: &str) -> Vec<Run> {
        lock(&self.shared.runs)
            .values()
            .filter(|run| run.pod.starts_with(pods))
            .cloned()
            .collect()
    }

    /// What a failed test should show: why pods were not run, and the end of each log.
    pub fn describe(&self) -> String {
        let faults = lock(&self.shared.faults)
            .clone()
            .into_iter()
            .map(|(pod, fault)| format!("{pod}: {fault}\n"));
        let latest: BTreeMap<_, _> = self
            .runs("")
            .into_iter()
            .map(|run| ((run.pod.clone(), run.container.clone()), run))
            .collect();
        let logs = latest.into_values().map(|run| {
            let lines: Vec<_> = run.log.lines().collect();
            format!(
                "{}/{} (succeeded: {:?})\n  {}\n",
                run.pod,
                run.container,
                run.succeeded,
                lines[lines.len().saturating_sub(4)..].join("\n  ")
            )
        });
        faults.chain(logs).collect()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.describe());
        }
        self.shared.is_stopping.store(true, SeqCst);
        self.scheduler.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(serde_json::from_value(
            self.cluster.call("GET", path, None)?,
        )?)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives each new pod a thread, and tells that when its pod is being deleted.
fn schedule(node: &Shared, [high, low]: [u8; 2]) {
    let (mut doomed, mut hosts) = (HashMap::<String, Arc<AtomicBool>>::new(), 1..u8::MAX);
    thread::scope(|scope| {
        while !node.is_stopping.load(SeqCst) {
            thread::sleep(TICK);
            let Ok(List::<Pod> { items, .. }) = node.get("/api/v1/pods") else {
                continue;
            };
            for (uid, is_doomed) in &doomed {
                let is_live = |pod: &Pod| {
                    pod.metadata.uid.as_ref() == Some(uid)
                        && pod.metadata.deletion_timestamp.is_none()
                };
                is_doomed.store(!items.iter().any(is_live), SeqCst);
            }
            for pod in items {
                let Some(uid) = pod
                    .metadata
                    .uid
                    .clone()
                    .filter(|uid| !doomed.contains_key(uid))
                else {
                    continue;
                };
                let Some(host) = hosts.next() else { return };
                let is_doomed = doomed.entry(uid).or_default().clone();
                scope.spawn(move || {
                    pod::run(node, &pod, Ipv4Addr::new(127, high, low, host), &is_doomed)
                });
            }
        }
    });
}
