//! Writes calls to the trace log, without letting one agent's flood crowd other events out.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use thymus_core::ANONYMOUS;
use thymus_kafka::{Entry, TraceLog};
use thymus_messages::TraceKind;
use thymus_runtime::call_stats::{CallCounter, Ending};

use crate::Gateway;

/// So many of an agent's calls with one ending get an event of their own in each second. Further
/// ones are counted by kind.
const SINGLE_EVENTS: u32 = 25;
/// Agents are spread over this many allowances, which bounds the events of all of them.
const ALLOWANCES: usize = 128;

pub(crate) struct CallLog {
    hasher: RandomState,
    logged: [AtomicU32; ALLOWANCES],
    counted: CallCounter,
}

/// How a call has ended.
#[derive(Clone, Copy)]
pub(crate) struct EndedCall<'a> {
    pub agent: Option<&'a str>,
    /// Empty if it was for none.
    pub component: &'a str,
    pub ending: Ending,
    /// A code, which is empty for a plain success.
    pub reason: &'a str,
}

impl EndedCall<'_> {
    fn entry(self, subject: String, count: u64) -> Entry {
        let kind = match self.ending {
            Ending::Refused => TraceKind::CallRefused,
            _ => TraceKind::ToolCall,
        };
        Entry::new(kind, subject, self.reason)
            .by(self.agent.unwrap_or(ANONYMOUS))
            .with("ending", Some(self.ending))
            .with(
                "component",
                Some(self.component).filter(|it| !it.is_empty()),
            )
            .with("count", Some(count))
    }
}

impl Default for CallLog {
    fn default() -> Self {
        Self {
            hasher: RandomState::new(),
            logged: [const { AtomicU32::new(0) }; ALLOWANCES],
            counted: CallCounter::default(),
        }
    }
}

impl CallLog {
    fn has_room_for(&self, call: EndedCall<'_>) -> bool {
        let place = self.hasher.hash_one((call.agent, call.ending)) as usize % ALLOWANCES;
        let take = |logged| (logged < SINGLE_EVENTS).then_some(logged + 1);
        let taken = self.logged[place].fetch_update(Ordering::Relaxed, Ordering::Relaxed, take);
        taken.is_ok()
    }

    /// Each second, writes what has only been counted, and renews the allowances.
    pub async fn keep_flushing(&self, trace: &TraceLog) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            for (calls, sum) in self.counted.take().calls {
                let call = EndedCall {
                    agent: Some(&calls.agent),
                    component: &calls.target,
                    ending: calls.ending,
                    reason: &calls.reason,
                };
                let subject = Some(call.component).filter(|name| !name.is_empty());
                trace.routine(call.entry(subject.unwrap_or(crate::NAME).to_owned(), sum.count));
            }
            for logged in &self.logged {
                logged.store(0, Ordering::Relaxed);
            }
        }
    }
}

impl Gateway {
    /// Logs a call. `subject` and `describe` run only if it gets an event of its own.
    pub(crate) fn log_call(
        &self,
        call: EndedCall<'_>,
        subject: impl FnOnce() -> String,
        describe: impl FnOnce(Entry) -> Entry,
    ) {
        let (log, Some(trace)) = (&self.call_log, self.trace.get()) else {
            return;
        };
        if log.has_room_for(call) {
            trace.routine(describe(call.entry(subject(), 1)));
        } else {
            log.counted
                .tool_call(call.agent, call.component, call.ending, call.reason);
        }
    }

    /// Logs something that is no request, such as a WebSocket's message.
    pub(crate) fn log_plainly(&self, call: EndedCall<'_>) {
        self.log_call(call, || call.component.to_owned(), |entry| entry);
    }

    /// Counts and logs a call that its agent makes itself.
    pub(crate) fn note_own_call(
        &self,
        agent: Option<&str>,
        component: &str,
        ending: Ending,
        reason: &str,
    ) {
        self.tally.tool_call(agent, component, ending, reason);
        self.log_plainly(EndedCall {
            agent,
            component,
            ending,
            reason,
        });
    }
}
