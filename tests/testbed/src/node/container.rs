//! One container's process: its start, its probes, its restarts and its end.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::{Container, Probe};

use super::sandbox::{Sandbox, Site};
use super::services::port_in;
use super::{Run, lock};
use crate::Process;

const BACK_OFF: Duration = Duration::from_secs(1);
const PROBE_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Running<'a> {
    site: Site<'a>,
    pub spec: &'a Container,
    /// It comes first, so that it is killed before its mounts are removed.
    container: Option<crate::Container>,
    sandbox: Sandbox,
    process: Process,
    /// It has passed each of its probes since it began. Nothing is killed for a slow answer, since
    /// tests share few cores.
    pub is_ready: bool,
    /// Whether it succeeded, and when that was seen.
    pub ended: Option<(bool, Instant)>,
}

impl<'a> Running<'a> {
    pub fn start(site: Site<'a>, spec: &'a Container) -> Result<Self> {
        let sandbox = Sandbox::new(site, spec)?;
        let words = spec
            .command
            .iter()
            .chain(spec.command.as_ref().and(spec.args.as_ref()))
            .flatten();
        let container = sandbox.container(site, spec, words.clone())?;
        let mut command = match &container {
            Some(container) => container.command()?,
            None => sandbox.command(site, words)?,
        };
        let process = Process::spawn(&spec.name, &mut command)?;
        Ok(Self {
            site,
            spec,
            container,
            sandbox,
            process,
            is_ready: false,
            ended: None,
        })
    }

    /// Notices its end, starts it again if `restart_policy` says so, and asks its probes.
    pub fn tend(&mut self, restart_policy: &str) -> Result<()> {
        self.look();
        match self.ended {
            Some((_, at)) if !self.is_over(restart_policy) && at.elapsed() > BACK_OFF => {
                *self = Self::start(self.site, self.spec)?
            }
            None if !self.is_ready => {
                let probes = [
                    &self.spec.startup_probe,
                    &self.spec.liveness_probe,
                    &self.spec.readiness_probe,
                ];
                self.is_ready = probes
                    .into_iter()
                    .flatten()
                    .try_fold(true, |passed, probe| {
                        anyhow::Ok(passed && self.passes(probe)?)
                    })?;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn is_over(&self, restart_policy: &str) -> bool {
        self.ended.is_some_and(|(succeeded, _)| {
            restart_policy == "Never" || (restart_policy == "OnFailure" && succeeded)
        })
    }

    /// Its `preStop` sleep, `TERM`, and at `deadline`, `KILL`.
    pub fn stop(&mut self, deadline: Instant) {
        if self.ended.is_none() {
            let sleep = self
                .spec
                .lifecycle
                .as_ref()
                .and_then(|hooks| hooks.pre_stop.as_ref()?.sleep.as_ref());
            std::thread::sleep(Duration::from_secs(
                sleep.map_or(0, |sleep| sleep.seconds.unsigned_abs()),
            ));
            let _ = self.process.signal("TERM");
            let _ = self
                .process
                .wait_exit(deadline.saturating_duration_since(Instant::now()));
            self.process.kill();
            self.container = None;
            self.look();
        }
    }

    fn look(&mut self) {
        if self.ended.is_some() {
            return;
        }
        let succeeded = self.process.exit_status().map(|status| status.success());
        self.ended = succeeded.map(|succeeded| (succeeded, Instant::now()));
        self.is_ready &= succeeded.is_none();
        let run = Run {
            pod: self.site.name().to_owned(),
            container: self.spec.name.clone(),
            pid: self.process.pid(),
            succeeded,
            log: self.process.log(),
            place: self.container.as_ref().map(|it| it.place().to_owned()),
        };
        lock(&self.site.node.runs).insert(run.pid, run);
    }

    fn passes(&self, probe: &Probe) -> Result<bool> {
        match probe {
            Probe {
                http_get: Some(get),
                ..
            } => {
                let address = (self.site.ip, port_in(self.site.spec, &get.port)?);
                let status_line = TcpStream::connect(address).and_then(|mut stream| {
                    stream.set_read_timeout(Some(PROBE_LIMIT))?;
                    stream.write_all(
                        format!(
                            "GET {} HTTP/1.0\r\n\r\n",
                            get.path.as_deref().unwrap_or("/")
                        )
                        .as_bytes(),
                    )?;
                    BufReader::new(stream).lines().next().transpose()
                });
                Ok(status_line
                    .ok()
                    .flatten()
                    .is_some_and(|line| line.contains(" 200 ")))
            }
            Probe {
                exec: Some(exec), ..
            } => {
                let words = exec.command.iter().flatten();
                let mut command = match &self.container {
                    Some(container) => {
                        let mut exec = crate::Container::exec(container.place())?;
                        exec.args(words);
                        exec
                    }
                    None => self.sandbox.command(self.site, words)?,
                };
                Ok(Process::run("a probe", &mut command, PROBE_LIMIT).is_ok())
            }
            _ => bail!("the pod runner has only httpGet and exec probes"),
        }
    }
}
