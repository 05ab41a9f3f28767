//! Counts the calls of each `thymus run`, which cannot see inside its agent's TLS.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use http::{HeaderName, HeaderValue, Response};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use thymus_breaker::Outcome;
use thymus_core::{ANONYMOUS, agent_key};
use thymus_pipeline::{Body, Refusal};
use thymus_runtime::call_stats::{Ending, OTHERS};

/// Names the replica that has counted a run's call.
pub const REPLICA_HEADER: HeaderName = HeaderName::from_static("x-thymus-replica");
const MOST_RUNS: usize = 1024;
const MOST_KINDS: usize = 200;
const ID_BYTES: usize = 64;

/// Calls of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunCalls {
    /// The component, or its tool.
    pub target: String,
    /// How they ended.
    pub ending: Ending,
    /// The refusal's code or the error's status, or else nothing.
    pub reason: String,
    /// How many there were.
    pub count: u64,
}

/// What one replica has seen of a run.
#[derive(Serialize, Deserialize)]
pub struct RunReport {
    /// The replica.
    pub replica: String,
    /// The calls, by kind.
    pub calls: Vec<RunCalls>,
}

struct Run {
    last_call: Instant,
    calls: BTreeMap<(String, String), (Ending, u64)>,
}

/// The latest runs, by their agents and their ids.
#[derive(Default)]
pub(crate) struct Runs(Mutex<HashMap<(String, Vec<u8>), Run>>);

fn key(agent: Option<&str>, id: &[u8]) -> (String, Vec<u8>) {
    let agent = agent_key(agent.unwrap_or(ANONYMOUS)).to_string();
    (agent, id[..id.len().min(ID_BYTES)].to_vec())
}

impl Runs {
    pub fn count(
        &self,
        agent: Option<&str>,
        id: &HeaderValue,
        mut target: String,
        answer: &Result<Response<Body>, Refusal>,
    ) {
        let (ending, reason) = match answer {
            Ok(it) if it.status().as_u16() < 400 => (Ending::Succeeded, String::new()),
            Ok(it) => (Ending::Failed, format!("HTTP {}", it.status().as_str())),
            Err(it) if it.outcome() == Outcome::Ignored => (Ending::Refused, it.code().to_owned()),
            Err(it) => (Ending::Failed, it.code().to_owned()),
        };
        let (key, mut runs) = (key(agent, id.as_bytes()), self.0.lock());
        if runs.len() >= MOST_RUNS && !runs.contains_key(&key) {
            let oldest = runs.values().map(|run| run.last_call).min();
            runs.retain(|_, run| Some(run.last_call) != oldest);
        }
        let run = runs.entry(key).or_insert_with(|| Run {
            last_call: Instant::now(),
            calls: BTreeMap::new(),
        });
        run.last_call = Instant::now();
        if run.calls.len() >= MOST_KINDS
            && !run.calls.contains_key(&(target.clone(), reason.clone()))
        {
            target = OTHERS.to_owned();
        }
        run.calls.entry((target, reason)).or_insert((ending, 0)).1 += 1;
    }

    /// Returns a run's counts, and forgets them.
    pub fn take(&self, agent: Option<&str>, id: &str) -> Vec<RunCalls> {
        let run = self.0.lock().remove(&key(agent, id.as_bytes()));
        let calls = run.into_iter().flat_map(|run| run.calls);
        let row = |((target, reason), (ending, count))| RunCalls {
            target,
            ending,
            reason,
            count,
        };
        calls.map(row).collect()
    }
}
