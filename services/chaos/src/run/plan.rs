//! Turns an experiment into a plan, and refuses it if any step is not allowed.

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use thymus_api::chaos::report::{
    BlastRadius, ExperimentVerdict, ProbeReport, Report, State, StepReport,
};
use thymus_core::SeededRng;
use thymus_messages::ErrorCode;
use thymus_runtime::Problem;

use crate::Experiment;
use crate::injector::{Injector, refused};
use crate::probes::{PreparedProbe, Probe};
use crate::steps::{self, Action, PlanContext};
use crate::validate::ensure;
use crate::verify;

/// Longer than a breaker's default cool-down.
const RECOVER_WITHIN: Duration = Duration::from_secs(120);

pub(crate) struct Plan {
    pub report: Report,
    pub hypothesis: Vec<PreparedProbe>,
    pub guards: Vec<PreparedProbe>,
    /// The rounds in order. Each holds the steps that run in parallel, with their indexes.
    pub rounds: Vec<Vec<(usize, Action)>>,
    pub recover_within: Duration,
    pub verify: Option<verify::Plan>,
}

fn within(what: &str, index: usize) -> impl FnOnce(Problem) -> Problem {
    move |problem| {
        Problem::new(
            problem.code,
            format!("{what} {}: {}", index + 1, problem.message),
        )
    }
}

impl Plan {
    pub async fn make(
        injector: &Injector,
        experiment: Experiment,
        by: &str,
        dry_run: bool,
    ) -> Result<Self, Problem> {
        let prepare = |key: &str, probes: Vec<Probe>| -> Result<Vec<_>, _> {
            probes
                .into_iter()
                .enumerate()
                .map(|(index, probe)| {
                    PreparedProbe::new(injector, probe).map_err(within(key, index))
                })
                .collect()
        };
        let hypothesis = prepare("hypothesis", experiment.hypothesis)?;
        let guards = prepare("abort_unless", experiment.abort_unless)?;
        let name = experiment.name.unwrap_or_default();
        let seed = experiment.seed.unwrap_or_else(|| fastrand::u32(..).into());
        injector.refuse_secret(&name)?;
        let report = Report {
            version: 1,
            id: format!("{name}-{:08x}", fastrand::u32(..)),
            name,
            seed,
            by: by.to_owned(),
            verdict: ExperimentVerdict::Running,
            reason: None,
            started_at: Timestamp::now(),
            updated_at: Timestamp::now(),
            recovery_seconds: None,
            blast_radius: BlastRadius::default(),
            hypothesis: hypothesis
                .iter()
                .map(|probe| ProbeReport {
                    probe: probe.title.clone(),
                    before: None,
                    after: None,
                })
                .collect(),
            steps: Vec::new(),
            delivery: None,
        };
        let mut plan = Self {
            report,
            hypothesis,
            guards,
            rounds: Vec::new(),
            verify: None,
            recover_within: experiment.recover_within.unwrap_or(RECOVER_WITHIN),
        };
        if let Some(verify) = experiment.verify {
            let verify = plan.verify.insert(verify.plan(injector).await?);
            plan.report.blast_radius.targets.insert(verify.target());
        }
        plan.add_steps(
            injector,
            experiment.steps,
            dry_run,
            experiment.takes_any_name,
        )
        .await?;
        plan.report.started_at = Timestamp::now();
        plan.report.updated_at = plan.report.started_at;
        Ok(plan)
    }

    async fn add_steps(
        &mut self,
        injector: &Injector,
        all: Vec<crate::experiment::Step>,
        dry_run: bool,
        takes_any_name: bool,
    ) -> Result<(), Problem> {
        let (mut planned, mut longest, mut taken) = (Duration::ZERO, Duration::ZERO, Vec::new());
        for (index, step) in all.into_iter().enumerate() {
            if !step.parallel || index == 0 {
                (planned, longest, taken) =
                    (planned.saturating_add(longest), Duration::ZERO, Vec::new());
                self.rounds.push(Vec::new());
            }
            // The first step has the seed itself, so that a quick command and a one-step experiment agree.
            let seed = if index == 0 {
                self.report.seed
            } else {
                SeededRng::new(self.report.seed).and(index as u64).roll() >> 32
            };
            let is_optional = step.optional;
            let kind = steps::kind(&step).map_err(within("step", index))?;
            let context = PlanContext {
                injector,
                seed,
                dry_run,
                takes_any_name,
                is_verified: self.verify.is_some(),
            };
            let step = match steps::plan(&context, step).await {
                Err(problem) if is_optional && problem.code != ErrorCode::InvalidField => {
                    self.report.steps.push(StepReport {
                        state: State::Skipped,
                        outcome: Some(problem.message),
                        ..StepReport::new(kind.to_owned())
                    });
                    continue;
                }
                step => step.map_err(within("step", index))?,
            };
            injector
                .refuse_secret(&step.title)
                .map_err(within("step", index))?;
            if matches!(step.action, Action::Lag(_) | Action::Kill(_)) {
                ensure(
                    step.targets.iter().all(|target| !taken.contains(target)),
                    "another step has that target at the same time",
                )
                .map_err(within("step", index))?;
                taken.extend(step.targets.clone());
            }
            longest = longest.max(step.lasts);
            self.report.blast_radius.targets.extend(step.targets);
            let calls =
                matches!(step.action, Action::Calls(_) | Action::Kafka(_)).then(Default::default);
            self.report.steps.push(StepReport {
                calls,
                ..StepReport::new(step.title)
            });
            if let Some(round) = self.rounds.last_mut() {
                round.push((index, step.action));
            }
        }
        let planned = planned.saturating_add(longest);
        let most = injector.settings.load().config.max_duration;
        if planned > most {
            return Err(refused(format!(
                "its steps take {planned:?}, and chaos.max_duration is {most:?}; shorten them, or raise that"
            )));
        }
        match &self.report.steps[..] {
            [first, ..] if self.rounds.iter().all(Vec::is_empty) => Err(refused(format!(
                "no step has a target: {}",
                first.outcome.as_deref().unwrap_or_default()
            ))),
            _ => Ok(()),
        }
    }

    /// Reads each probe once, and returns why the steps may not begin.
    pub async fn look_before(
        &self,
        injector: &Injector,
        report: &mut [ProbeReport],
    ) -> Option<String> {
        let probes = || self.hypothesis.iter().chain(&self.guards);
        let readings = join_all(probes().map(|probe| probe.read(injector))).await;
        report
            .iter_mut()
            .zip(&readings)
            .for_each(|(probe, reading)| probe.before = Some(reading.clone()));
        let (probe, reading) = probes().zip(readings).find(|(_, reading)| !reading.holds)?;
        Some(format!(
            "it is not so that {} ({}), even before any fault",
            probe.title, reading.seen
        ))
    }

    pub async fn rehearse(&self, injector: &Injector) -> Report {
        let mut report = self.report.clone();
        let obstacle = self.look_before(injector, &mut report.hypothesis).await;
        report.end(
            ExperimentVerdict::DryRun,
            obstacle.map(|why| format!("it would not begin: {why}")),
        );
        report
    }
}
