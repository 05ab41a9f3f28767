//! Plays a run's steps while its application is watched, and gives the verdict on it.

use thymus_api::chaos::ExperimentVerdict::{Aborted, Failed};
use thymus_api::chaos::report::State;

use super::{Plan, Run, RunFailure};
use crate::verify;

impl Run {
    pub(super) async fn play_verified(
        &self,
        plan: &Plan,
        verify: &verify::Plan,
    ) -> Result<(), RunFailure> {
        let unproven =
            |error: anyhow::Error| RunFailure(Aborted, format!("`verify` failed: {error:#}"));
        let mut watch = verify.watch(&self.injector).await.map_err(unproven)?;
        let running = || {
            let report = self.report.lock();
            let steps = report.steps.iter().enumerate();
            steps
                .map(|(index, step)| u64::from(step.state == State::Running) << index)
                .sum()
        };
        let count = || self.report.lock().delivery.get_or_insert_default().sent += 1;
        tokio::select! {
            biased;
            error = watch.follow(running) => Err(unproven(error)),
            error = verify.send(&self.injector, count) => Err(unproven(error)),
            played = self.play(plan) => played.map_err(|why| RunFailure(Failed, why)),
        }?;
        let mut delivery = watch.finish().await.map_err(unproven)?;
        let mut report = self.report.lock();
        delivery.sent = report.delivery.as_ref().map_or(0, |it| it.sent);
        let delivery = report.delivery.insert(delivery);
        match (delivery.records, delivery.unlinked) {
            (0, 0) => Err(RunFailure(
                Aborted,
                "no input came, so nothing is proven; write some, or set `send`".to_owned(),
            )),
            (0, _) => Err(RunFailure(
                Aborted,
                "no input has the `field`, so nothing is proven".to_owned(),
            )),
            _ if delivery.findings.is_empty() => Ok(()),
            _ => Err(RunFailure(Failed, delivery.to_string())),
        }
    }
}
