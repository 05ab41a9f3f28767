//! How a run stands.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A run, as its callers see it. It holds no content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Run {
    pub id: String,
    /// The plan's.
    pub name: String,
    pub seed: u64,
    /// Who started it.
    pub by: String,
    pub state: State,
    /// Why it has ended as it has.
    pub reason: Option<String>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub trials: u64,
    pub trials_done: u64,
    /// Those that are working on it.
    pub replicas: Vec<String>,
}

/// Only a run that has passed or failed has a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It has not ended.
    Running,
    /// Every gate has passed.
    Passed,
    /// A gate has failed.
    Failed,
    /// An operator stopped it.
    Stopped,
    /// No replica could go on with it.
    #[serde(other)]
    Abandoned,
}

impl State {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        ["running", "passed", "failed", "stopped", "abandoned"][self as usize]
    }
}
