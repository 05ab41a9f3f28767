//! Starts an experiment, and waits for its verdict.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use thymus_api::PlanBody;
use thymus_api::chaos::{
    DryRun, ExperimentPlan, ExperimentVerdict, Report, ShowExperiment, StartExperiment,
};
use thymus_chaos::Experiment;
use tokio::time::{Instant, sleep};

use crate::api::Api;
use crate::cli::Options;
use crate::exit::{Outcome, StopSignals, is_wrong_call};
use crate::files::write_if_given;
use crate::output;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Long enough for an injector to restart, or for another to take its place.
const SILENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Options for all experiments")]
pub struct Run {
    /// What the faults follow from [default: a new one, which the report gives]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Only show what would be hit
    #[arg(long)]
    dry_run: bool,
    /// Return once the first fault is in effect
    #[arg(long, conflicts_with_all = ["dry_run", "junit"])]
    detach: bool,
    /// Also write the report there, as JUnit's XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[arg(skip)]
    shrink: bool,
}

impl Run {
    pub(super) fn shrinking(self, shrink: bool) -> Self {
        Self { shrink, ..self }
    }

    pub async fn carry_out(
        self,
        options: &Options,
        api: Api,
        mut experiment: Experiment,
    ) -> Result<Outcome> {
        experiment.seed = self.seed.or(experiment.seed);
        // Before anything is broken for a report that cannot be kept.
        write_if_given(self.junit.as_deref(), String::new)?;
        let mut runner = Runner::new(options, api)?;
        (runner.dry_run, runner.detach) = (self.dry_run, self.detach);
        let report = runner.run(&experiment).await?;
        show(options, &report, self.junit.as_deref())?;
        if self.shrink {
            super::shrink::run(&mut runner, experiment, &report).await?;
        }
        Ok(Outcome::passed_if(
            matches!(
                report.verdict,
                ExperimentVerdict::Passed | ExperimentVerdict::DryRun
            ) || (self.detach && report.verdict == ExperimentVerdict::Running),
        ))
    }
}

/// Runs experiments, one at a time.
pub(super) struct Runner<'a> {
    pub options: &'a Options,
    pub is_interrupted: bool,
    api: Api,
    signals: StopSignals,
    dry_run: bool,
    detach: bool,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Options, api: Api) -> Result<Self> {
        Ok(Self {
            options,
            is_interrupted: false,
            api,
            signals: StopSignals::catch()?,
            dry_run: false,
            detach: false,
        })
    }

    pub async fn run(&mut self, experiment: &Experiment) -> Result<Report> {
        let api = self.api.clone().with_max_wait(Duration::from_secs(120));
        let start = StartExperiment {
            query: DryRun {
                dry_run: self.dry_run,
            },
            body: ExperimentPlan(PlanBody::of(experiment)?),
        };
        let report = api.call(&start).await?;
        if self.dry_run {
            return Ok(report);
        }
        let (api, id) = (api.with_max_wait(Duration::from_secs(5)), report.id);
        if !self.detach {
            eprintln!("Running {}. Interrupt to stop it.", output::harmless(&id));
        }
        tokio::select! {
            report = Self::follow(self.options, &api, &id, self.detach) => report,
            () = self.signals.next() => {
                self.is_interrupted = true;
                super::stop(self.options, Some(&id)).await?;
                fetch(&api, &id).await
            }
        }
    }

    async fn follow(options: &Options, api: &Api, id: &str, detach: bool) -> Result<Report> {
        let mut heard = Instant::now();
        loop {
            match fetch(api, id).await {
                Ok(report)
                    if report.verdict != ExperimentVerdict::Running
                        || (detach && report.is_in_effect()) =>
                {
                    return Ok(report);
                }
                Ok(_) => heard = Instant::now(),
                Err(error) if is_wrong_call(&error) => return Err(error),
                Err(error) if heard.elapsed() > SILENCE => {
                    let left = super::stop(options, Some(id)).await.map_or(
                        "run `thymus chaos stop --all`, in case it has left a quota",
                        |_| "its faults have been ended",
                    );
                    return Err(
                        error.context(format!("the injector fell silent during {id}; {left}"))
                    );
                }
                Err(_) => {}
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

pub async fn fetch(api: &Api, id: &str) -> Result<Report> {
    api.call(&ShowExperiment { id: id.to_owned() }).await
}

pub fn show(options: &Options, report: &Report, junit: Option<&Path>) -> Result<()> {
    write_if_given(junit, || report.junit())?;
    output::print(options, report, Report::to_string)
}
