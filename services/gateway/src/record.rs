//! Records how a call ended: in the call statistics, in its run, and if it was refused in the trace log.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue, Method, Response, Uri};
use parking_lot::Mutex;
use thymus_breaker::Outcome;
use thymus_core::ANONYMOUS;
use thymus_kafka::{Entry, TraceLog};
use thymus_messages::TraceKind;
use thymus_pipeline::{Body, Component, RUN_HEADER, Refusal, Target, Tool};
use thymus_runtime::call_stats::{Ending, OTHERS};

use crate::caller::Agent;
use crate::inbound::Inbound;
use crate::mcp::Message;
use crate::runs::REPLICA_HEADER;
use crate::{Gateway, origin_of};

/// So many refusals in each second get an event of their own. Further ones are counted by kind.
const SINGLE_EVENTS: u32 = 100;
const MOST_KINDS: usize = 200;

/// What is known of a call before it is made. It holds no path, since a path may hold secrets.
pub(crate) struct CallRecord {
    agent: Option<Arc<str>>,
    is_admitted: bool,
    method: Method,
    component: Option<Arc<Component>>,
    /// Set only if the call is for no component.
    uri: Option<Uri>,
    message: Option<Arc<Message>>,
    run: Option<HeaderValue>,
}

impl CallRecord {
    pub fn of(
        gateway: &Gateway,
        agent: Option<&Agent>,
        call: &Inbound,
        target: Option<&Target>,
    ) -> Self {
        let uri = call.request.uri();
        let by_host = || gateway.components.load().at(uri.authority()?);
        let component = target.map(|it| it.component.clone()).or_else(by_host);
        Self {
            agent: agent.and_then(|agent| agent.name.clone()),
            is_admitted: agent.is_some(),
            method: call.request.method().clone(),
            uri: component.is_none().then(|| uri.clone()),
            component,
            message: call.message.clone(),
            run: call
                .request
                .headers()
                .get(RUN_HEADER)
                .filter(|_| agent.is_some())
                .cloned(),
        }
    }

    /// The component, its tool, or the host that is not configured.
    fn subject(&self, gateway: &Gateway) -> String {
        let tool = self.message.as_ref().and_then(|it| it.tool.as_ref());
        let shown = |text: &String| gateway.tripwire.redacted(text.clone());
        match (&self.component, tool, &self.uri) {
            (Some(it), Some(tool), _) => Tool::key(&it.config.name, &shown(tool)),
            (Some(it), None, _) => it.config.name.clone(),
            (None, _, Some(uri))
                if self.is_admitted && uri.host().is_some_and(|it| it.len() < 254) =>
            {
                shown(&origin_of(uri))
            }
            _ => crate::NAME.to_owned(),
        }
    }

    /// Returns the header that tells `thymus run` which replica has counted the call.
    pub fn finish(
        self,
        gateway: &Gateway,
        answer: &Result<Response<Body>, Refusal>,
    ) -> Option<(HeaderName, HeaderValue)> {
        let agent = self.agent.as_deref();
        if let Err(refusal) = answer {
            let is_refused = refusal.outcome() == Outcome::Ignored;
            if self.is_admitted && refusal.code() != "decoy" {
                let ending = if is_refused {
                    Ending::Refused
                } else {
                    Ending::Failed
                };
                let component = self.component.as_ref().map_or("", |it| &it.config.name);
                gateway
                    .tally
                    .tool_call(agent, component, ending, refusal.code());
            }
            if is_refused {
                let method = Some(self.method.clone());
                gateway.log_refusal_of(agent, self.subject(gateway), method, refusal);
            }
        }
        let run = self.run.as_ref()?;
        // A session's own messages, and a tunnel whose calls are counted, would only be noise.
        let is_carrier = match &self.message {
            Some(message) => message.tool.is_none(),
            None => self.component.as_ref().is_some_and(|it| {
                it.config.transport().is_some()
                    || (self.method == Method::CONNECT && !it.config.tunnel)
            }),
        };
        if self.component.is_some() && !(is_carrier && answer.is_ok()) {
            gateway
                .runs
                .count(agent, run, self.subject(gateway), answer);
        }
        let replica = HeaderValue::from_str(gateway.breakers.replica()).ok()?;
        Some((REPLICA_HEADER, replica))
    }
}

impl Gateway {
    /// Logs the refusal of something that is no request, such as a WebSocket's message.
    pub(crate) fn log_refusal(
        &self,
        agent: Option<&str>,
        component: &Component,
        refusal: &Refusal,
    ) {
        self.log_refusal_of(agent, component.config.name.clone(), None, refusal);
    }

    fn log_refusal_of(
        &self,
        agent: Option<&str>,
        subject: String,
        method: Option<Method>,
        refusal: &Refusal,
    ) {
        let kind = RefusalKind {
            agent: agent.unwrap_or(ANONYMOUS).to_owned(),
            subject,
            // A caller may send any word as its method.
            method: method.filter(|method| method.as_str().len() <= "PROPPATCH".len()),
            code: refusal.code(),
        };
        self.trace
            .get()
            .inspect(|trace| self.refusals.add(trace, kind));
    }
}

#[derive(PartialEq, Eq, Hash)]
struct RefusalKind {
    agent: String,
    subject: String,
    method: Option<Method>,
    code: &'static str,
}

impl RefusalKind {
    fn log(self, trace: &TraceLog, count: u64) {
        let entry = Entry::new(TraceKind::CallRefused, self.subject, self.code).by(self.agent);
        trace.routine(entry.with("method", self.method).with("count", Some(count)));
    }
}

/// Writes every refusal to the trace log, without letting a flood of them crowd other events out.
#[derive(Default)]
pub(crate) struct RefusalLog(Mutex<ThisSecond>);

#[derive(Default)]
struct ThisSecond {
    logged: u32,
    counted: HashMap<RefusalKind, u64>,
}

impl RefusalLog {
    fn add(&self, trace: &TraceLog, mut kind: RefusalKind) {
        let mut second = self.0.lock();
        if second.logged < SINGLE_EVENTS {
            second.logged += 1;
            drop(second);
            return kind.log(trace, 1);
        }
        if second.counted.len() >= MOST_KINDS && !second.counted.contains_key(&kind) {
            (kind.agent, kind.subject, kind.method) = (OTHERS.to_owned(), OTHERS.to_owned(), None);
        }
        *second.counted.entry(kind).or_default() += 1;
    }

    /// Writes what has only been counted so far.
    fn flush(&self, trace: &TraceLog) {
        let counted = std::mem::take(&mut *self.0.lock()).counted;
        counted
            .into_iter()
            .for_each(|(kind, count)| kind.log(trace, count));
    }

    pub async fn keep_flushing(&self, trace: &TraceLog) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.flush(trace);
        }
    }
}
