//! Records how a call ended: in the call statistics, in its run, and in the trace log.

use std::sync::Arc;
use std::time::Instant;

use http::{HeaderName, HeaderValue, Method, Response, Uri};
use parking_lot::Mutex;
use thymus_breaker::Outcome;
use thymus_fleet::privacy::{self, session_digest};
use thymus_kafka::Entry;
use thymus_pipeline::{
    Body, Component, Observer, RUN_HEADER, Refusal, SESSION_HEADER, Target, Tool,
};
use thymus_privacy::Finding;
use thymus_runtime::TraceParent;
use thymus_runtime::call_stats::Ending;

use crate::call_log::EndedCall;
use crate::caller::Agent;
use crate::inbound::Inbound;
use crate::mcp::Message;
use crate::runs::REPLICA_HEADER;
use crate::{Gateway, origin_of};

/// One call. It is logged when it is dropped, which is once its response has been judged. It holds
/// no path, since a path may hold secrets.
pub(crate) struct CallRecord {
    gateway: Arc<Gateway>,
    agent: Option<Arc<str>>,
    is_admitted: bool,
    method: Method,
    component: Option<Arc<Component>>,
    /// Set only if the call is for no component.
    uri: Option<Uri>,
    message: Option<Arc<Message>>,
    run: Option<HeaderValue>,
    session: Option<HeaderValue>,
    parent: Option<TraceParent>,
    began: Instant,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    attempts: u32,
    experiment: Option<Arc<str>>,
    findings: Option<String>,
    status: Option<u16>,
    /// How the latest attempt ended, and why.
    ending: Option<(Ending, String)>,
}

impl CallRecord {
    pub fn of(
        gateway: &Arc<Gateway>,
        agent: Option<&Agent>,
        call: &Inbound,
        target: Option<&Target>,
    ) -> Arc<Self> {
        let (uri, headers) = (call.request.uri(), call.request.headers());
        let by_host = || gateway.components.load().at(uri.authority()?);
        let component = target.map(|it| it.component.clone()).or_else(by_host);
        Arc::new(Self {
            gateway: gateway.clone(),
            agent: agent.and_then(|agent| agent.name.clone()),
            is_admitted: agent.is_some(),
            method: call.request.method().clone(),
            uri: component.is_none().then(|| uri.clone()),
            component,
            message: call.message.clone(),
            run: agent.and(headers.get(RUN_HEADER)).cloned(),
            session: headers.get(SESSION_HEADER).cloned(),
            parent: TraceParent::of(headers),
            began: Instant::now(),
            progress: Mutex::default(),
        })
    }

    /// The component, its tool, or the host that is not configured.
    fn subject(&self) -> String {
        let tool = self.message.as_ref().and_then(|it| it.tool.as_ref());
        let shown = |text: &String| self.gateway.tripwire.redacted(text.clone());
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

    fn component_name(&self) -> &str {
        self.component.as_ref().map_or("", |it| &it.config.name)
    }

    /// A session's own messages, and a tunnel whose calls are counted, would only be noise.
    fn is_carrier(&self) -> bool {
        match &self.message {
            Some(message) => message.tool.is_none(),
            None => self.component.as_ref().is_some_and(|it| {
                it.config.transport().is_some()
                    || (self.method == Method::CONNECT && !it.config.tunnel)
            }),
        }
    }

    pub fn note_findings(&self, findings: &[Finding]) {
        self.progress.lock().findings = privacy::traced(findings);
    }

    /// Returns the header that tells `thymus run` which replica has counted the call.
    pub fn finish(
        &self,
        answer: &Result<Response<Body>, Refusal>,
    ) -> Option<(HeaderName, HeaderValue)> {
        let (gateway, agent) = (&self.gateway, self.agent.as_deref());
        match answer {
            Ok(response) => self.progress.lock().status = Some(response.status().as_u16()),
            Err(refusal) => {
                let ending = match refusal.outcome() {
                    Outcome::Ignored => Ending::Refused,
                    _ => Ending::Failed,
                };
                if self.is_admitted && refusal.code() != "decoy" {
                    let tally = &gateway.tally;
                    tally.tool_call(agent, self.component_name(), ending, refusal.code());
                }
                self.progress.lock().ending = Some((ending, refusal.code().to_owned()));
            }
        }
        let run = self.run.as_ref()?;
        if self.component.is_some() && !(self.is_carrier() && answer.is_ok()) {
            gateway.runs.count(agent, run, self.subject(), answer);
        }
        let replica = HeaderValue::from_str(gateway.breakers.replica()).ok()?;
        Some((REPLICA_HEADER, replica))
    }

    fn describe(&self, entry: Entry, progress: &Progress) -> Entry {
        // A caller may send any word as its method.
        let method = Some(&self.method).filter(|it| it.as_str().len() <= "PROPPATCH".len());
        entry
            .traced(self.parent)
            .with("method", method)
            .with("status", progress.status)
            .with("took_ms", Some(self.began.elapsed().as_millis()))
            .with("session", self.session.as_ref().map(session_digest))
            .with("findings", progress.findings.as_ref())
            .with("attempts", Some(progress.attempts).filter(|it| *it > 1))
            .with("experiment", progress.experiment.as_ref())
    }
}

impl Observer for CallRecord {
    fn attempted(&self) {
        let mut progress = self.progress.lock();
        (progress.attempts, progress.ending) = (progress.attempts + 1, None);
    }

    fn hit_by(&self, run: &Arc<str>) {
        self.progress.lock().experiment = Some(run.clone());
    }

    fn judged(&self, agent: Option<&str>, component: &str, ending: Ending, reason: &str) {
        self.gateway.tally.judged(agent, component, ending, reason);
        self.progress.lock().ending = Some((ending, reason.to_owned()));
    }
}

impl Drop for CallRecord {
    fn drop(&mut self) {
        let progress = std::mem::take(self.progress.get_mut());
        let (ending, reason) = match (&progress.ending, progress.status) {
            (Some((ending, reason)), _) => (*ending, reason.as_str()),
            (None, Some(500..)) => (Ending::Failed, ""),
            (None, Some(_)) => (Ending::Succeeded, ""),
            (None, None) => (Ending::Failed, "caller_left"),
        };
        if ending == Ending::Succeeded && self.is_carrier() {
            return;
        }
        let call = EndedCall {
            agent: self.agent.as_deref(),
            component: self.component_name(),
            ending,
            reason,
        };
        let describe = |entry| self.describe(entry, &progress);
        self.gateway.log_call(call, || self.subject(), describe);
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
        self.log_plainly(EndedCall {
            agent,
            component: &component.config.name,
            ending: Ending::Refused,
            reason: refusal.code(),
        });
    }
}
