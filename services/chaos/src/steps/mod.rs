//! The kinds of step. Each is first planned, which changes nothing and may fail, and then run.

mod calls;
mod kafka;
mod kill;
mod lag;
mod noise;

use std::time::Duration;

use anyhow::{Result, ensure};
use thymus_runtime::Problem;
use tokio::time::{Instant, sleep};

pub(crate) use self::calls::caller_of;
pub(crate) use self::kill::Kill;
pub(crate) use self::lag::Lag;
pub(crate) use self::noise::Noise;
use crate::experiment::Step;
use crate::injector::Injector;
use crate::probes::PreparedProbe;
use crate::run::StepHandle;
use crate::validate::{self, max_wait};

pub(crate) const DURATION: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct PlanContext<'a> {
    pub injector: &'a Injector,
    pub seed: u64,
    pub dry_run: bool,
    pub takes_any_name: bool,
    pub is_verified: bool,
}

pub(crate) struct Planned {
    pub title: String,
    /// The targets that no other run may use meanwhile.
    pub targets: Vec<String>,
    /// The step's duration, without the wait for recovery.
    pub lasts: Duration,
    pub action: Action,
}

pub(crate) enum Action {
    Noise(Box<noise::Plan>),
    Lag(lag::Plan),
    Kill(kill::Plan),
    Calls(calls::Plan),
    Kafka(kafka::Plan),
    Wait(Duration),
    Check(Box<PreparedProbe>, Duration),
}

/// The one key that says what `step` does.
pub(crate) fn kind(step: &Step) -> Result<&'static str, Problem> {
    let keys = [
        ("noise", step.noise.is_some()),
        ("lag", step.lag.is_some()),
        ("kill", step.kill.is_some()),
        ("http", step.http.is_some()),
        ("kafka", step.kafka.is_some()),
        ("wait", step.wait.is_some()),
        ("check", step.check.is_some()),
    ];
    match Vec::from_iter(keys.into_iter().filter(|(_, is_there)| *is_there))[..] {
        [(key, _)] => Ok(key),
        _ => Err(Problem::invalid(
            "a step has one of `noise`, `lag`, `kill`, `http`, `kafka`, `wait` and `check`; for two at once, write two steps and make the second `parallel`",
        )),
    }
}

pub(crate) async fn plan(context: &PlanContext<'_>, step: Step) -> Result<Planned, Problem> {
    let harmless = |title, lasts, action| {
        Ok(Planned {
            title,
            targets: Vec::new(),
            lasts,
            action,
        })
    };
    if let Some(noise) = step.noise {
        noise.plan(context).await
    } else if let Some(lag) = step.lag {
        lag.plan(context).await
    } else if let Some(kill) = step.kill {
        kill.plan(context).await
    } else if let Some(fault) = step.http {
        calls::plan(fault, context)
    } else if let Some(fault) = step.kafka {
        kafka::plan(fault, context).await
    } else if let Some(mut probe) = step.check {
        let within = max_wait(probe.within.take(), DURATION, "within")?;
        let probe = Box::new(PreparedProbe::new(context.injector, probe)?);
        let title = format!("check that {}", probe.title);
        harmless(title, Duration::ZERO, Action::Check(probe, within))
    } else {
        let time = duration(step.wait)?;
        harmless(format!("wait for {time:?}"), time, Action::Wait(time))
    }
}

fn duration(given: Option<Duration>) -> Result<Duration, Problem> {
    let time = given.unwrap_or(DURATION);
    validate::ensure(
        !time.is_zero() && time <= Duration::from_secs(7 * 86_400),
        "a duration must be more than 0s and at most 7d",
    )
    .map(|()| time)
}

impl Action {
    /// Runs the step, and returns its outcome. If it is dropped, the run undoes its lease.
    pub async fn play(&self, handle: &StepHandle<'_>) -> Result<String> {
        match self {
            Self::Noise(plan) => plan.play(handle).await,
            Self::Lag(plan) => plan.play(handle).await,
            Self::Kill(plan) => plan.play(handle).await,
            Self::Calls(plan) => plan.play(handle).await,
            Self::Kafka(plan) => plan.play(handle).await,
            Self::Wait(time) => {
                handle.begun();
                sleep(*time).await;
                Ok("the time has passed".to_owned())
            }
            Self::Check(probe, within) => check(handle, probe, *within).await,
        }
    }
}

async fn check(handle: &StepHandle<'_>, probe: &PreparedProbe, within: Duration) -> Result<String> {
    handle.begun();
    let until = Instant::now() + within;
    loop {
        let reading = probe.read(handle.injector).await;
        if reading.holds {
            return Ok(reading.to_string());
        }
        ensure!(
            Instant::now() < until,
            "after {within:?}, it is not so that {} ({})",
            probe.title,
            reading.seen
        );
        sleep(LOOK_EVERY).await;
    }
}
