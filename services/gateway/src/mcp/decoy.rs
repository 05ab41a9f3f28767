//! Catches a call to a decoy tool.

use http::request::Parts;
use thymus_fleet::tripwire::DecoyHit;
use thymus_messages::{ErrorCode, Sensor};
use thymus_pipeline::{Refusal, Target};
use thymus_runtime::Problem;

use super::listing::key_of;
use crate::Gateway;

impl Gateway {
    /// The hit that a call to `tool` is. A tool that the server itself has ever listed is no decoy.
    pub(crate) fn decoy_tool(&self, target: &Target, tool: &str) -> Option<DecoyHit> {
        let server = &target.component.config.name;
        let found = self.tripwire.marks().find_tool(server, tool)?;
        let key = key_of(target, tool);
        let is_real = self
            .known_tools
            .get()?
            .read(|all| all.get(server).is_some_and(|it| it.has(&key)));
        (!is_real).then(|| DecoyHit::of(found, Sensor::Tool))
    }

    /// Acts on the hit. There is no such tool, so the call is refused even if the decoy only alerts.
    pub(crate) async fn spring_decoy_tool(&self, hit: DecoyHit, head: Parts) -> Refusal {
        let _ = self.tripwire.weigh(vec![hit], || self.suspect(&head)).await;
        let why = "this tool must never be called; tell an operator";
        Problem::new(ErrorCode::Decoy, why).into()
    }
}
