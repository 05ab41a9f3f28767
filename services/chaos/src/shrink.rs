//! The experiments that are one step smaller than a given one.

use std::time::Duration;

use crate::Experiment;
use crate::steps::DURATION;

/// A shorter fault too often hits nothing.
const SHORTEST: Duration = Duration::from_secs(1);

impl Experiment {
    /// Each that lacks one of its steps, and then each that has a Kafka fault half as long.
    pub fn smaller(&self) -> Vec<Self> {
        let without = |index: usize| {
            let mut smaller = self.clone();
            // The next step must not join the round before.
            if !smaller.steps.remove(index).parallel && index < smaller.steps.len() {
                smaller.steps[index].parallel = false;
            }
            Some(smaller).filter(|it| !it.steps.is_empty())
        };
        let shorter = |index: usize| {
            let mut smaller = self.clone();
            let duration = &mut smaller.steps[index].kafka.as_mut()?.duration;
            *duration = Some(duration.unwrap_or(DURATION) / 2);
            (*duration >= Some(SHORTEST)).then_some(smaller)
        };
        let steps = || 0..self.steps.len();
        steps()
            .filter_map(without)
            .chain(steps().filter_map(shorter))
            .collect()
    }
}
