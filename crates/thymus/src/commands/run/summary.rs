//! Says on standard error what the agent called, and what was stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;
use thymus_gateway::{REPLICA_HEADER, RunCalls, component_entry};
use thymus_runtime::call_stats::Ending;

use super::relay::Relay;
use crate::cli::Options;
use crate::output::harmless;

const MOST_KINDS: usize = 1000;
/// A load balancer picks the replica, so each is asked for until it has answered.
const ASKS_FOR_EACH_REPLICA: usize = 20;

/// What the relay sees for itself.
#[derive(Default)]
pub struct Seen {
    /// By backend and by the error's status.
    models: BTreeMap<(String, Option<u16>), u64>,
    /// The gateway's replicas that have counted a call.
    replicas: BTreeSet<String>,
    /// The origins that are not configured, each with its number of connections.
    unknown: BTreeMap<String, u64>,
}

impl Seen {
    pub fn note<B>(&mut self, response: &http::Response<B>, is_model_call: bool) {
        let text = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        if self.replicas.len() < MOST_KINDS {
            self.replicas.extend(text(REPLICA_HEADER.as_str()));
        }
        if is_model_call && self.models.len() < MOST_KINDS {
            let backend = text("x-thymus-backend").unwrap_or_else(|| "router".to_owned());
            let error = Some(response.status().as_u16()).filter(|status| *status >= 400);
            *self.models.entry((backend, error)).or_default() += 1;
        }
    }

    /// A refusal is explained at once, since the agent's own error will not say much.
    pub fn note_unknown(&mut self, origin: String, learns: bool) {
        if !self.unknown.contains_key(&origin) {
            if self.unknown.len() >= MOST_KINDS {
                return;
            }
            if !learns {
                eprintln!(
                    "thymus: refused a call to {}, which is not configured",
                    harmless(&origin)
                );
            }
        }
        *self.unknown.entry(origin).or_default() += 1;
    }
}

#[derive(Serialize)]
struct Summary {
    models: Vec<RunCalls>,
    tools: Vec<RunCalls>,
    /// False if a gateway that has counted calls did not answer.
    complete: bool,
    /// The origins that are not configured.
    unknown: Vec<String>,
    /// Whether calls to those were let through.
    learning: bool,
}

pub async fn print(options: &Options, relay: &Relay) {
    let mut seen = std::mem::take(&mut *relay.seen.lock());
    let mut tools = Vec::<RunCalls>::new();
    for _ in 0..ASKS_FOR_EACH_REPLICA * seen.replicas.len() {
        let Ok(report) = relay.fleet.report().await else {
            break;
        };
        for calls in report.calls {
            match tools
                .iter_mut()
                .find(|it| (&it.target, &it.reason) == (&calls.target, &calls.reason))
            {
                Some(same) => same.count += calls.count,
                None => tools.push(calls),
            }
        }
        seen.replicas.remove(&report.replica);
        if seen.replicas.is_empty() {
            break;
        }
    }
    let refused = seen.unknown.iter().filter(|_| !relay.learns);
    tools.extend(refused.map(|(origin, count)| RunCalls {
        target: origin.clone(),
        ending: Ending::Refused,
        reason: "unknown_host".to_owned(),
        count: *count,
    }));
    let models = seen
        .models
        .into_iter()
        .map(|((target, error), count)| RunCalls {
            target,
            ending: match error {
                None => Ending::Succeeded,
                Some(400..500) => Ending::Refused,
                Some(_) => Ending::Failed,
            },
            reason: error
                .map(|status| format!("HTTP {status}"))
                .unwrap_or_default(),
            count,
        });
    let summary = Summary {
        models: models.collect(),
        tools,
        complete: seen.replicas.is_empty(),
        unknown: seen.unknown.into_keys().collect(),
        learning: relay.learns,
    };
    match options.json {
        true => eprintln!("{}", serde_json::json!(summary)),
        false => eprint!("{}", summary.describe()),
    }
}

impl Summary {
    fn describe(&self) -> String {
        let total =
            |calls: &mut dyn Iterator<Item = &RunCalls>| calls.map(|it| it.count).sum::<u64>();
        let mut stopped = self
            .models
            .iter()
            .chain(&self.tools)
            .filter(|it| it.ending == Ending::Refused);
        let mut text = format!(
            "thymus: model calls {}, tool calls {}, stopped {}\n",
            total(&mut self.models.iter()),
            total(&mut self.tools.iter()),
            total(&mut stopped),
        );
        for (kind, all) in [("model", &self.models), ("tool", &self.tools)] {
            for calls in all {
                let how = match calls.ending {
                    Ending::Succeeded => "answered".to_owned(),
                    Ending::Failed => format!("failed: {}", calls.reason),
                    Ending::Refused => format!("stopped: {}", calls.reason),
                };
                let _ = writeln!(
                    text,
                    "  {kind:<5} {:<32} {:>5}  {}",
                    harmless(&calls.target),
                    calls.count,
                    harmless(&how)
                );
            }
        }
        if !self.complete {
            text += "A gateway did not say what it has counted, so tool calls are missing here.\n";
        }
        if !self.unknown.is_empty() {
            let what = if self.learning {
                "passed unseen"
            } else {
                "were refused"
            };
            let _ = writeln!(
                text,
                "Calls to these hosts {what}. To have thymus guard them, add to its config:\ngateway:\n  components:"
            );
            for origin in &self.unknown {
                let _ = writeln!(text, "    {}", harmless(&component_entry(origin)));
            }
        }
        text
    }
}
