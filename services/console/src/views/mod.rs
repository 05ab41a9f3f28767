//! Views of the fleet's state for people and agents. They never wait, and hold no task content.

mod agents;
mod components;
mod health;
mod outage;
mod overview;
mod services;
mod timeline;

use thymus_core::Millis;
use thymus_runtime::call_stats::{Calls, Work};

pub(crate) use self::outage::outline;

/// The window over which the current failure rate is computed.
const RECENT_WINDOW: Millis = 60_000;

/// Whether the agent saw these calls' outcomes. It does not see single model attempts.
fn is_seen_by_agent(calls: &Calls) -> bool {
    calls.work != Work::ModelCall
}
