//! What HTTP and gRPC calls pass before their bodies are read: a token, readiness, and room.

use std::sync::{Arc, OnceLock};

use thymus_messages::ErrorCode;
use thymus_service::Problem;
use thymus_service::auth::{Auth, Caller, Right};
use thymus_tripwire::{Suspect, Tripwire};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Router;

pub(crate) struct Door {
    pub auth: Auth,
    pub tripwire: Arc<Tripwire>,
    router: OnceLock<Arc<Router>>,
    room: Arc<Semaphore>,
    size: u32,
}

/// An admitted call's share of `router.max_calls`.
pub(crate) struct Pass {
    pub router: Arc<Router>,
    pub caller: Caller,
    permit: OwnedSemaphorePermit,
    most: u32,
}

impl Door {
    pub fn new(auth: Auth, tripwire: Arc<Tripwire>, max_calls: u32) -> Self {
        Self {
            auth,
            tripwire,
            router: OnceLock::new(),
            room: Arc::new(Semaphore::new(max_calls as usize)),
            size: max_calls,
        }
    }

    pub fn open(&self, router: Arc<Router>) {
        let _ = self.router.set(router);
    }

    /// Until the state topics are read, sessions and budgets are unknown, so nothing passes.
    pub fn router(&self) -> Result<&Arc<Router>, Problem> {
        self.router.get().ok_or_else(|| {
            Problem::new(
                ErrorCode::Unavailable,
                "the router is not ready; /readyz on the next port says why",
            )
        })
    }

    pub fn suspect(&self, headers: &http::HeaderMap, extensions: &http::Extensions) -> Suspect {
        self.tripwire.sender(
            headers,
            extensions,
            self.auth.check(headers, Right::View).as_ref(),
        )
    }

    pub fn enter(&self, headers: &http::HeaderMap, right: Right) -> Result<Pass, Problem> {
        let caller = self.auth.check(headers, right)?;
        let router = self.router()?.clone();
        Ok(Pass {
            router,
            caller,
            permit: self.room.clone().try_acquire_owned().map_err(|_| full())?,
            most: self.size,
        })
    }
}

impl Pass {
    /// Makes room for a request of `bytes` in all.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        let more = thymus_kafka::weight(bytes)
            .min(self.most)
            .saturating_sub(self.weight());
        if more > 0 {
            self.permit.merge(
                self.permit
                    .semaphore()
                    .clone()
                    .try_acquire_many_owned(more)
                    .map_err(|_| full())?,
            );
        }
        Ok(())
    }

    pub fn weight(&self) -> u32 {
        self.permit.num_permits() as u32
    }
}

fn full() -> Problem {
    Problem::new(
        ErrorCode::Overloaded,
        "the router has as many calls in hand as router.max_calls allows; try again shortly",
    )
}
