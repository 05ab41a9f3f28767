//! The steps of one tool call, from its arrival to its answer.

use std::sync::Arc;

use http::{HeaderValue, Method, Request, Response, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use thymus_fleet::tripwire::ScanResult;
use thymus_pipeline::{Body, Refusal, Target, Tool, is_grpc, is_websocket};
use thymus_runtime::auth::Right;
use thymus_runtime::{Problem, Trace, TraceParent};

use crate::caller::Agent;
use crate::cut::Cuttable;
use crate::inbound::{Ahead, Inbound};
use crate::links::Links;
use crate::mcp::{self, Message};
use crate::record::CallRecord;
use crate::{Gateway, permissions, unknown_host, websocket};

/// A call whose caller is known, and whose component is.
pub(crate) struct ToolCall<'a> {
    pub agent: &'a Agent,
    pub request: Request<Body>,
    pub ahead: Ahead,
    pub target: Target,
    pub message: Option<&'a Message>,
    record: &'a Arc<CallRecord>,
}

impl Gateway {
    /// Answers a request that is not for the gateway itself.
    pub(crate) async fn forward(
        self: &Arc<Self>,
        request: Request<Incoming>,
        target: Result<Option<Target>, Refusal>,
    ) -> Response<Body> {
        let target = target.and_then(|target| target.ok_or(Refusal::NoSuchComponent));
        let agent = self.let_in(request.headers(), Right::Work);
        let may_go = agent.as_ref().is_ok_and(|agent| {
            agent.halted.is_none() && self.tripwire.lock_on(agent.name.as_deref()).is_none()
        });
        let mut call = self.screen(request, !may_go || target.is_err()).await;
        if let Ok(target) = &target {
            call.identify(Some(target), agent.is_ok()).await;
        }
        if let (Ok(agent), Ok(target), Some(message)) = (&agent, &target, &call.message)
            && let Some(session) = self.sse_sessions.find(agent, target)
            && session.attach(message, &mut call.request)
        {
            let (gateway, message) = (self.clone(), message.clone());
            let (agent, target) = (agent.clone(), target.clone());
            let answer = async move { gateway.answer(Ok(agent), call, Ok(target)).await };
            return session.answer_later(message, Box::pin(answer));
        }
        self.answer(agent, call, target).await
    }

    /// Makes the call or refuses it, in the form that its caller can read.
    pub(crate) async fn answer(
        self: &Arc<Self>,
        agent: Result<Agent, Problem>,
        call: Inbound,
        target: Result<Target, Refusal>,
    ) -> Response<Body> {
        let record = CallRecord::of(self, agent.as_ref().ok(), &call, target.as_ref().ok());
        let (grpc, message) = (is_grpc(call.request.headers()), call.message.clone());
        let is_readable = agent.is_ok() && mcp::reads_response(&call.request);
        let answer = self.decide(agent, call, target, &record).await;
        let replica = record.finish(&answer);
        let mut response = match (answer, message.filter(|message| message.id.is_some())) {
            (Ok(response), Some(message)) => message.end_with_any_error(response),
            (Err(refusal), Some(message)) if is_readable => message.refusal(&refusal),
            (Ok(response), None) => response,
            (Err(refusal), _) => refusal.response(grpc),
        };
        response.headers_mut().extend(replica);
        response
    }

    /// The token is checked before the target, so that an unknown caller learns nothing about the
    /// components.
    async fn decide(
        self: &Arc<Self>,
        agent: Result<Agent, Problem>,
        call: Inbound,
        target: Result<Target, Refusal>,
        record: &Arc<CallRecord>,
    ) -> Result<Response<Body>, Refusal> {
        let (scan, agent, request) = (call.scan?, agent?, call.request);
        if request.method() == Method::CONNECT {
            return Box::pin(self.connect(&agent, request)).await;
        }
        let message = call.message.as_deref();
        let tool = message.and_then(|message| message.tool.as_deref());
        let found = target.as_ref().ok();
        if let Some(hit) = found
            .zip(tool)
            .and_then(|(at, tool)| self.decoy_tool(at, tool))
        {
            let (head, _) = request.into_parts();
            return Err(Box::pin(self.spring_decoy_tool(hit, head)).await);
        }
        self.check_agent(&agent, found.map(|it| &*it.component.config.name))?;
        let target = match target {
            Ok(target) => target,
            Err(_) if agent.restrictions.is_sandboxed => {
                return Box::pin(self.in_sandbox(&agent, request, None, scan)).await;
            }
            Err(Refusal::NoSuchHost) => return Err(unknown_host::refusal(self, request.uri())),
            Err(refusal) => return Err(refusal),
        };
        let listing = message.and_then(|message| self.listing(&agent, &target, message));
        let mut call = ToolCall {
            agent: &agent,
            request,
            ahead: call.ahead,
            target,
            message,
            record,
        };
        if permissions::are_limited(&agent) {
            let allowed = Box::pin(permissions::check(&mut call)).await;
            scan.clone()
                .verdict()
                .await
                .map_err(Refusal::from)
                .and(allowed)?;
        }
        let response = if agent.restrictions.is_sandboxed {
            Box::pin(self.in_sandbox(&agent, call.request, Some(call.target), scan)).await?
        } else {
            self.pass_on(call, scan).await?
        };
        match listing {
            Some(listing) => Box::pin(listing.apply(response)).await,
            None => Ok(response),
        }
    }

    /// Refuses an agent that may make no call now, or none to `component`.
    pub(crate) fn check_agent(
        &self,
        agent: &Agent,
        component: Option<&str>,
    ) -> Result<(), Refusal> {
        if let Some(lock) = self.tripwire.lock_on(agent.name.as_deref()) {
            return Err(Problem::from(lock).into());
        }
        if let Some(reason) = &agent.halted {
            return Err(Refusal::Halted(reason.clone()));
        }
        Ok(self.check_tool_call(agent, component)?)
    }

    async fn in_sandbox(
        &self,
        agent: &Agent,
        request: Request<Body>,
        target: Option<Target>,
        scan: ScanResult,
    ) -> Result<Response<Body>, Refusal> {
        let answer = self.answer_from_mocks(agent, request, target).await;
        scan.verdict().await?;
        answer
    }

    async fn pass_on(
        self: &Arc<Self>,
        mut call: ToolCall<'_>,
        scan: ScanResult,
    ) -> Result<Response<Body>, Refusal> {
        let (tripwire, agent) = (&self.tripwire, call.agent.name.clone());
        let trace = begin_span(&mut call);
        let socket = match is_websocket(call.request.headers()) {
            true => Some(Box::new(websocket::Handshake::begin(self, &mut call)?)),
            false => None,
        };
        let links = Links::of(self, &mut call);
        let answer = tokio::select! {
            biased;
            answer = self.send(call) => answer,
            lock = tripwire.until_locked(agent.as_deref()) => Err(Problem::from(lock).into()),
        };
        let answer = scan.verdict().await.map_err(Refusal::from).and(answer);
        match &answer {
            Ok(response) => trace.set("http.response.status_code", || {
                i64::from(response.status().as_u16())
            }),
            Err(refusal) => trace.fail(refusal.code()),
        }
        let mut response = answer?;
        if let Some(socket) = socket {
            response = socket.finish(response);
        }
        if let Some(links) = links.filter(|links| links.concern(&response)) {
            response = Box::pin(links.lead_back(self, response)).await?;
        }
        Ok(response.map(|body| Cuttable::new(body, tripwire.clone(), agent).boxed_unsync()))
    }

    async fn send(&self, mut call: ToolCall<'_>) -> Result<Response<Body>, Refusal> {
        if self.is_supervised(call.agent)? && !mcp::is_upkeep(&call) {
            Box::pin(self.supervise(&mut call)).await?;
        }
        let (agent, mut request, mut target) = (call.agent, call.request, call.target);
        if let Some(message) = call.message {
            // Its answer has to be read.
            request.headers_mut().remove(header::ACCEPT_ENCODING);
            let name = message.tool.as_ref();
            target.tool = name
                .filter(|name| !self.tripwire.holds_secret(name))
                .map(|name| {
                    let (server, agent) = (&target.component, agent.known_as());
                    Box::new(Tool::new(server, name, agent, &self.breakers, &self.tuning))
                });
        }
        let name = agent.name.as_deref();
        let stand_ins = match self.privacy_action(name, &target.component.config.name) {
            Some(action) => {
                let (request, target) = (&mut request, &mut target);
                Box::pin(self.apply_privacy(name, action, request, target, call.record)).await?
            }
            None => None,
        };
        let call = self.call(request, target, agent.name.clone(), call.record.clone());
        let response = self.make(agent, call).await?;
        Ok(match stand_ins {
            Some(stand_ins) => crate::privacy::restored(response, &stand_ins),
            None => response,
        })
    }
}

/// The span omits the path, which may hold secrets.
fn begin_span(call: &mut ToolCall<'_>) -> Trace {
    let component = call.target.component.config.name.as_str();
    let span = tracing::info_span!(
        "gateway.call",
        otel.kind = "server",
        thymus.component = component
    );
    let parent = TraceParent::of(call.request.headers());
    let trace = Trace::new(span, parent);
    trace.set("gen_ai.agent.name", || {
        call.agent.name.as_deref().unwrap_or_default().to_owned()
    });
    if let Some(own) = trace.onward().filter(|own| Some(*own) != parent)
        && let Ok(header) = HeaderValue::try_from(own.to_string())
    {
        call.request
            .headers_mut()
            .insert(TraceParent::HEADER, header);
    }
    trace
}
