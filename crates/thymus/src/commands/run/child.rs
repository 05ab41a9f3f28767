//! Runs the agent, and passes signals to it.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::output::harmless;

/// How the agent ended, with the code that a shell would give.
pub struct Status {
    pub code: i32,
    pub has_started: bool,
}

pub async fn run(mut command: Command) -> Result<Status> {
    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2])?;
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            let program = harmless(&command.get_program().to_string_lossy()).to_string();
            eprintln!("thymus: cannot start {program}: {error}");
            return Ok(Status {
                code: if error.kind() == ErrorKind::NotFound {
                    127
                } else {
                    126
                },
                has_started: false,
            });
        }
    };
    let (pid, passing) = (Pid::from_raw(child.id().try_into()?), signals.handle());
    std::thread::spawn(move || {
        for origin in signals.forever() {
            // The terminal's keys signal the agent too, and a second interrupt would cut its clean-up short.
            let has_it = origin.process.is_none() && [SIGINT, SIGQUIT].contains(&origin.signal);
            if let (Ok(signal), false) = (Signal::try_from(origin.signal), has_it) {
                let _ = kill(pid, signal);
            }
        }
    });
    let status = tokio::task::spawn_blocking(move || child.wait()).await??;
    passing.close();
    Ok(Status {
        code: status
            .code()
            .unwrap_or(128 + status.signal().unwrap_or_default()),
        has_started: true,
    })
}
