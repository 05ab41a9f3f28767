//! Ends a run: its result for the caller, and what the metrics, the span and the trace log get.

use thymus_fleet::privacy;
use thymus_kafka::Entry;
use thymus_llm::BackendConfig;
use thymus_messages::{ErrorCode, Route, TaskResult, TraceKind, Usage, Usd};
use thymus_privacy::Calls;
use thymus_runtime::Problem;
use thymus_runtime::call_stats::{Ending, Note, Sum, Work};

use crate::metrics;
use crate::operation::Request;
use crate::policy::price_of;
use crate::reason::Reason;
use crate::run::{Attempt, Run, Waste};

impl<R: Request> Run<R> {
    pub fn route(&self, backend: Option<&BackendConfig>) -> Route {
        let planned = self.plan.iter().flat_map(|plan| &plan.reasons);
        let mut reasons =
            Vec::from_iter(self.job.reasons(backend).chain(planned.map(Reason::text)));
        if let (Ok(plan), Some(backend)) = (&self.plan, backend) {
            let passed_over = self
                .handles()
                .take_while(|it| it.config().name != backend.name);
            reasons.extend(
                passed_over
                    .filter(|handle| handle.trouble(self.agent.as_deref()).is_some())
                    .map(|handle| format!("health: {} is down", handle.config().name)),
            );
            reasons.push(plan.why_chosen(backend, &self.job.needs).text());
        }
        Route {
            backend: backend.map(|backend| backend.name.clone()),
            model: backend.map(|backend| backend.model.clone()),
            locality: backend.map(|backend| backend.locality),
            tier: backend.map(|backend| backend.tier),
            sensitive: self.job.needs.sensitive,
            reasons,
        }
    }

    /// A result with the route, and nothing used yet.
    pub fn result(&self, backend: Option<&BackendConfig>) -> TaskResult {
        let options = &self.job.options;
        TaskResult {
            metadata: options.metadata.clone(),
            route: self.route(backend),
            overhead_us: self.overhead.as_micros().max(1) as u64,
            ..TaskResult::new(options.id.clone(), options.agent.clone())
        }
    }

    /// Ends a run that a backend was paid for. With a `problem`, what it gave is no whole answer.
    pub fn answered(
        &self,
        attempt: Attempt,
        usage: Usage,
        finish_reason: Option<String>,
        problem: Option<Problem>,
    ) -> TaskResult {
        let result = self.settled(attempt, usage, finish_reason, problem.as_ref());
        self.end(result, problem)
    }

    /// The same for a whole response, except that it is reported once the caller has been sent
    /// what `respond` makes.
    pub fn answered_with<T>(
        self,
        attempt: Attempt,
        usage: Usage,
        finish_reason: Option<String>,
        problem: Option<Problem>,
        respond: impl FnOnce(&TaskResult) -> T,
    ) -> T {
        let result = self.settled(attempt, usage, finish_reason, problem.as_ref());
        let (result, code) = with_problem(result, problem);
        let response = respond(&result);
        tokio::spawn(async move { self.report(&result, code) });
        response
    }

    fn settled(
        &self,
        mut attempt: Attempt,
        usage: Usage,
        finish_reason: Option<String>,
        problem: Option<&Problem>,
    ) -> TaskResult {
        if problem.is_some() {
            attempt.waste(Waste::Unusable);
        }
        let result = self.result(Some(attempt.handle().config()));
        let cost_usd = attempt.settle(&usage, finish_reason.as_deref().map(known_finish));
        TaskResult {
            usage: Some(usage),
            finish_reason,
            cost_usd,
            ..result
        }
    }

    pub fn answered_by_operator(&self, output: String) -> TaskResult {
        TaskResult {
            output: Some(output),
            ..self.end(self.result(None), None)
        }
    }

    pub fn refused(&self, refusal: Problem) -> TaskResult {
        self.end(self.result(None), Some(refusal))
    }

    fn end(&self, result: TaskResult, refusal: Option<Problem>) -> TaskResult {
        let (result, code) = with_problem(result, refusal);
        self.report(&result, code);
        result
    }

    /// How much more the same tokens cost on the dearest backend that could have taken them.
    fn saving(&self, result: &TaskResult) -> Option<Usd> {
        let (usage, cost) = result.usage.zip(result.cost_usd)?;
        let prices = self.handles().filter_map(|it| price_of(it.config()));
        let dearest = prices.map(|price| price.cost(&usage)).max()?;
        (dearest > cost && result.error.is_none()).then(|| dearest - cost)
    }

    fn count(&self, result: &TaskResult, code: Option<ErrorCode>, saving: Option<Usd>) {
        let is_broke = matches!(self.forced_local_reason, Some(Reason::BudgetSpent(_)));
        let (ending, reason) = match code {
            None if is_broke => (Ending::Succeeded, ErrorCode::BudgetExceeded.as_str()),
            None => (Ending::Succeeded, ""),
            Some(code) => (Ending::Refused, code.as_str()),
        };
        let target = result
            .route
            .backend
            .as_deref()
            .unwrap_or_else(|| self.preferred());
        let note = Note {
            agent: self.agent.as_deref(),
            target,
            work: Work::Task,
            ending,
            reason,
            locality: result.route.locality,
        };
        let sum = Sum {
            count: 1,
            cost_usd: result.cost_usd.unwrap_or_default(),
            overhead_us: result.overhead_us,
            saved_usd: saving.unwrap_or_default(),
            tokens: result.usage.map_or(0, |usage| {
                usage.prompt_tokens.saturating_add(usage.completion_tokens)
            }),
            unpriced: (result.usage.is_some() && result.cost_usd.is_none()).into(),
        };
        self.router.tally.add(note, sum);
    }

    /// Reports no caller-supplied text except the id and the agent, and those only if they hold no
    /// secret.
    fn report(&self, result: &TaskResult, code: Option<ErrorCode>) {
        let TaskResult {
            route,
            status,
            usage,
            ..
        } = result;
        let loggable = |name| {
            if self.job.tainted {
                self.routing.rules.loggable(name)
            } else {
                name
            }
        };
        let id = loggable(&result.id);
        let agent = loggable(&result.agent);
        let door = self.via.name();
        let backend = route.backend.as_deref().unwrap_or_default();
        let labels = [
            door,
            status.as_str(),
            code.map_or("", ErrorCode::as_str),
            backend,
            route.locality.map_or("", |locality| locality.as_str()),
            if route.sensitive { "true" } else { "false" },
        ];
        metrics::TASKS.with_label_values(&labels).inc();
        let saving = self.saving(result);
        self.count(result, code, saving);
        let findings = self.job.request.findings_for(backend);
        let tally = &self.router.tally;
        privacy::count(tally, Calls::ToModels, self.agent.as_deref(), findings);
        metrics::OVERHEAD
            .with_label_values(&[door])
            .observe(self.overhead.as_secs_f64());
        tracing::debug!(
            id,
            agent,
            door,
            status = status.as_str(),
            code = code.map(ErrorCode::as_str),
            backend,
            sensitive = route.sensitive,
            "a task ended"
        );

        self.trace.set("thymus.task.id", || id.to_owned());
        self.trace.set("gen_ai.agent.name", || agent.to_owned());
        self.trace.set("thymus.sensitive", || route.sensitive);
        self.trace.set("thymus.status", || status.as_str());
        if let Some(code) = code {
            self.trace.fail(code.as_str());
        }
        let (history, session) = (&self.history, self.job.options.sessions.first());
        let failed_on = (!history.failed_on.is_empty()).then(|| history.failed_on.join(" "));
        let entry = Entry::new(TraceKind::RouteDecision, id, route.reasons.join("; "))
            .by(agent)
            .traced(self.trace.onward())
            .with("door", Some(door))
            .with("status", Some(status))
            .with("code", code)
            .with("backend", route.backend.as_ref())
            .with("locality", route.locality)
            .with("tier", route.tier)
            .with("sensitive", Some(route.sensitive))
            .with("prompt_tokens", usage.map(|usage| usage.prompt_tokens))
            .with(
                "completion_tokens",
                usage.map(|usage| usage.completion_tokens),
            )
            .with("cost_usd", result.cost_usd)
            .with("saved_usd", saving)
            .with("overhead_us", Some(result.overhead_us))
            .with("took_ms", Some(self.arrived.elapsed().as_millis()))
            .with("session", session.map(privacy::session_digest))
            .with("findings", privacy::traced(findings))
            .with("attempts", Some(history.attempts).filter(|it| *it > 1))
            .with("failed_on", failed_on)
            .with("experiment", history.experiment.as_ref())
            .with("override", history.overruled_by.as_ref());
        self.router.trace.routine(entry);
    }
}

fn with_problem(result: TaskResult, problem: Option<Problem>) -> (TaskResult, Option<ErrorCode>) {
    match problem {
        Some(Problem { code, message }) => (result.with_error(code, message), Some(code)),
        None => (result, None),
    }
}

/// A backend may send any text here, and a span takes none that could be content.
fn known_finish(reason: &str) -> &'static str {
    [
        "stop",
        "length",
        "tool_calls",
        "content_filter",
        "cancelled",
    ]
    .into_iter()
    .find(|known| *known == reason)
    .unwrap_or("other")
}
