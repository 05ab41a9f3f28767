//! What a lockdown does to a run: a call is refused, and a Kafka task waits with its clock stopped.

use std::time::Duration;

use thymus_service::Problem;
use thymus_tripwire::Lock;
use tokio::time::Instant;

use super::{Run, Via, time_until};

impl<R> Run<R> {
    /// Whether it must wait for the fleet's lockdown to be lifted. A quarantined agent's task is
    /// refused like a call, since it would hold up the tasks behind it.
    pub fn check_locks(&self) -> Result<bool, Problem> {
        match self.router.tripwire.lock_on(self.agent.as_deref()) {
            None => Ok(false),
            Some(Lock::Fleet) if self.via == Via::Kafka => Ok(true),
            Some(lock) => Err(lock.into()),
        }
    }

    /// Moves a default deadline on by the time that the fleet has stood still, and says whether it moved.
    pub fn wind_clock(&mut self) -> bool {
        let Some((from, deadline)) = self.wound_until.zip(self.job.terms.deadline) else {
            return false;
        };
        let (stopped, now) = self.router.tripwire.stopped_since(from);
        self.wound_until = Some(now.max(from));
        if stopped > 0 {
            let later = deadline
                .saturating_add(Duration::from_millis(stopped))
                .unwrap_or(deadline);
            (self.job.terms.deadline, self.deadline) =
                (Some(later), Instant::now() + time_until(later));
        }
        stopped > 0
    }
}
