//! Two doors to the lab. Anyone who may view sees runs and their figures. Only an operator starts or stops one, or sees what a report quotes.

pub mod grpc;
mod playbooks;
pub mod rest;
mod trust;

use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use thymus_gym::Report;
use thymus_service::auth::{Auth, Caller, Right};
use thymus_service::{Problem, seen_through};

use crate::Run;
use crate::lab::Lab;

pub(crate) struct Door {
    pub auth: Auth,
    pub lab: OnceLock<Arc<Lab>>,
}

impl Door {
    fn enter(&self, headers: &HeaderMap, right: Right) -> Result<(Arc<Lab>, Caller), Problem> {
        let caller = self.auth.check(headers, right)?;
        Ok((
            self.lab.get().cloned().ok_or_else(Problem::not_ready)?,
            caller,
        ))
    }

    async fn report(&self, headers: &HeaderMap, id: &str) -> Result<Report, Problem> {
        let (lab, caller) = self.enter(headers, Right::View)?;
        lab.report(id, caller.may(Right::Operate)).await
    }

    async fn stop(&self, headers: &HeaderMap, id: String) -> Result<Run, Problem> {
        let (lab, caller) = self.enter(headers, Right::Operate)?;
        seen_through(lab.stop(id, caller.name)).await
    }
}
