//! Agents' latest calls, read from the trace log and joined with their verdicts and sessions.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use thymus_api::activity::{CallFinding, CallKind, Timeline, TimelineQuery, TracedCall};
use thymus_core::is_same_agent;
use thymus_messages::{ErrorCode, TraceEvent, TraceKind, Usd};
use thymus_runtime::Problem;
use thymus_runtime::call_stats::Ending;

use crate::Console;
use crate::filter::{Words, page};

fn detail<T: FromStr>(event: &TraceEvent, name: &str) -> Option<T> {
    event.details.get(name)?.parse().ok()
}

fn money(event: &TraceEvent, name: &str) -> Option<Usd> {
    Usd::from_dollars(detail(event, name)?).ok()
}

fn list(text: Option<&String>, separator: &str) -> Vec<String> {
    let parts = text.into_iter().flat_map(|text| text.split(separator));
    let parts = parts.filter(|part| !part.is_empty());
    parts.map(str::to_owned).collect()
}

/// A task fails if no model gave an answer. With any other code, thymus refused it.
fn task_ending(code: Option<&str>) -> Ending {
    use ErrorCode::*;
    match code.map(ErrorCode::parse) {
        None => Ending::Succeeded,
        Some(Some(
            BackendFailed | BackendRefused | DeadlineExceeded | IncompleteAnswer | ModelRefused,
        )) => Ending::Failed,
        Some(_) => Ending::Refused,
    }
}

fn read_call(event: &TraceEvent) -> Option<TracedCall> {
    let text = |name| detail::<String>(event, name);
    let reason = Some(&event.reason).filter(|reason| !reason.is_empty());
    let (kind, target, code, ending) = match TraceKind::parse(&event.kind)? {
        TraceKind::RouteDecision => {
            let ending = task_ending(text("code").as_deref());
            (CallKind::Model, text("backend"), text("code"), ending)
        }
        TraceKind::ToolCall | TraceKind::CallRefused => {
            let ending = Ending::parse(&text("ending")?)?;
            (CallKind::Tool, text("component"), reason.cloned(), ending)
        }
        TraceKind::DecoyHit => (CallKind::Decoy, None, text("sensor"), Ending::Refused),
        _ => return None,
    };
    let retries = detail(event, "attempts").map_or(0, |attempts: u32| attempts.saturating_sub(1));
    let mut failed_on = list(event.details.get("failed_on"), " ");
    let has_failed = ending == Ending::Failed && event.reason != "caller_left";
    if has_failed || (kind == CallKind::Tool && retries > 0) {
        failed_on.extend(target.clone().filter(|it| !failed_on.contains(it)));
    }
    let finding = |kind: &String| {
        let (rule, action) = kind.rsplit_once('=')?;
        let (rule, action) = (rule.to_owned(), action.to_owned());
        Some(CallFinding { rule, action })
    };
    let findings = list(event.details.get("findings"), " ");
    let tokens = detail::<u64>(event, "prompt_tokens").zip(detail(event, "completion_tokens"));
    Some(TracedCall {
        id: event.id.clone(),
        at: event.at,
        agent: event.actor.clone(),
        kind,
        name: event.subject.clone(),
        target,
        locality: text("locality"),
        method: text("method"),
        status: detail(event, "status"),
        ending,
        code,
        reasons: list(reason.filter(|_| kind != CallKind::Tool), "; "),
        findings: findings.iter().filter_map(finding).collect(),
        tokens: tokens.map(|(prompt, answer)| prompt.saturating_add(answer)),
        cost_usd: money(event, "cost_usd"),
        saved_usd: money(event, "saved_usd"),
        took_ms: detail(event, "took_ms"),
        retries,
        failed_on,
        experiment: text("experiment"),
        verdict: None,
        review_id: None,
        trace_id: event.trace_id.clone(),
        session: text("session"),
        count: detail(event, "count").unwrap_or(1),
    })
}

/// What other events say of a call.
#[derive(Default)]
struct Joins<'a> {
    /// The checks of answers, by agent and task, oldest first.
    checks: HashMap<(&'a str, &'a str), Vec<&'a TraceEvent>>,
    /// By review.
    decisions: HashMap<&'a str, &'a TraceEvent>,
    /// By agent and trace.
    sessions: HashMap<(&'a str, &'a str), &'a String>,
}

impl<'a> Joins<'a> {
    /// `events` are oldest first.
    fn of(events: &'a [Arc<TraceEvent>]) -> Self {
        let mut joins = Self::default();
        for event in events {
            let (actor, detail) = (event.actor.as_str(), |name| event.details.get(name));
            match (TraceKind::parse(&event.kind), detail("review_id")) {
                (Some(TraceKind::ShadowVerification | TraceKind::SampleVerification), _) => {
                    let checks = joins.checks.entry((actor, &event.subject));
                    checks.or_default().push(event);
                }
                (Some(TraceKind::ReviewDecided), Some(review)) => {
                    joins.decisions.insert(review, event);
                }
                _ => {}
            }
            if let Some((trace, session)) = event.trace_id.as_ref().zip(detail("session")) {
                joins.sessions.insert((actor, trace), session);
            }
        }
        joins
    }

    fn complete(&self, mut call: TracedCall) -> TracedCall {
        let in_trace = |trace| self.sessions.get(&(call.agent.as_str(), trace));
        let session = call.trace_id.as_deref().and_then(in_trace);
        let session = session.map(|session| (*session).clone());
        // An id may be used again, so the check that is nearest in time is the call's.
        let checks = self.checks.get(&(call.agent.as_str(), call.name.as_str()));
        let check = (checks.into_iter().flatten().copied())
            .filter(|_| call.kind == CallKind::Model && call.ending == Ending::Succeeded)
            .min_by_key(|check| check.at.duration_since(call.at).abs());
        let review_id: Option<String> = check.and_then(|check| detail(check, "review_id"));
        let decision = review_id.as_deref().and_then(|id| self.decisions.get(id));
        let last_word = decision.copied().or(check);
        let verdict = last_word.and_then(|it| detail(it, "verdict").or(detail(it, "outcome")));
        (call.verdict, call.review_id) = (verdict, review_id);
        call.session = call.session.or(session);
        call
    }
}

fn holds(call: &TracedCall, words: &Words) -> bool {
    let optional = [
        &call.target,
        &call.locality,
        &call.method,
        &call.code,
        &call.experiment,
        &call.verdict,
        &call.trace_id,
        &call.session,
    ];
    let findings = call.findings.iter().map(|finding| &finding.rule);
    let texts = ([&call.id, &call.agent, &call.name].into_iter())
        .chain(optional.into_iter().flatten())
        .chain(&call.failed_on)
        .chain(findings);
    let kinds = [call.kind.as_str(), call.ending.as_str()];
    words.are_in(texts.map(String::as_str).chain(kinds))
}

impl Console {
    pub(crate) fn timeline(&self, query: TimelineQuery) -> Result<Timeline, Problem> {
        let words = Words::new(query.q)?;
        let is_wanted = |event: &&Arc<TraceEvent>| {
            event.kind == TraceKind::ReviewDecided.as_str()
                || (query.agent.iter()).all(|agent| is_same_agent(agent, &event.actor))
        };
        let mut events: Vec<_> = {
            let recent = self.feeds.recent.lock();
            recent.all().filter(is_wanted).cloned().collect()
        };
        events.sort_by_key(|event| event.at);
        let joins = Joins::of(&events);
        let is_there = |call: &TracedCall| {
            let mut wanted = query.failed_on.iter();
            // An MCP tool has a breaker of its own, under its name.
            let is_its_tool = |name: &String| call.name == *name && !call.failed_on.is_empty();
            wanted.all(|name| call.failed_on.contains(name) || is_its_tool(name))
                && query.until.is_none_or(|until| call.at <= until)
        };
        let calls = events.iter().filter_map(|event| read_call(event));
        let calls = calls.filter(is_there).map(|call| joins.complete(call));
        let mut calls = Vec::from_iter(calls.filter(|call| holds(call, &words)));
        calls.sort_by_key(|call| Reverse(call.at));
        Ok(Timeline {
            total: calls.len(),
            calls: page(calls, query.skip, query.limit.unwrap_or(100)).collect(),
        })
    }
}
