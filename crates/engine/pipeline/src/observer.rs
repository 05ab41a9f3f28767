//! Tells an embedder what becomes of a call.

use std::sync::Arc;

use thymus_runtime::call_stats::{CallCounter, Ending};

/// Hears of each attempt at a call. A refusal is the caller's to note.
pub trait Observer: Send + Sync {
    /// An attempt has been admitted.
    fn attempted(&self) {}

    /// A fault of the experiment `run` has hit the attempt.
    fn hit_by(&self, _run: &Arc<str>) {}

    /// The attempt's whole response has been judged.
    fn judged(&self, agent: Option<&str>, component: &str, ending: Ending, reason: &str);
}

impl Observer for CallCounter {
    fn judged(&self, agent: Option<&str>, component: &str, ending: Ending, reason: &str) {
        self.tool_call(agent, component, ending, reason);
    }
}
