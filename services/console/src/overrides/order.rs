//! Parses an operator's override, and refuses one that is not allowed or would have no effect.

use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use thymus_api::overrides::{OverrideOrder, OverrideStatus, OverrideVerb as Verb};
use thymus_coordination::{Action, Override};
use thymus_core::{ANONYMOUS, AgentName, is_same_agent, nearest};
use thymus_messages::{ErrorCode, Locality, Usd};
use thymus_runtime::Problem;
use thymus_runtime::auth::Caller;
use thymus_runtime::call_stats::StuckTask;

use crate::Console;
use crate::api::ForwardingClient;
use crate::feeds::NEXT_STATS;
use crate::wording::needed;

const OUTPUT_BYTES: usize = 16 << 10;
const LONGEST_SUSPENSION: Duration = Duration::from_secs(7 * 86_400);
/// How long the caller waits for a router to apply the override to its task.
const APPLY_TIMEOUT: Duration = Duration::from_secs(3);

fn not_among<'a>(what: &str, known: impl Iterator<Item = &'a String>) -> Problem {
    let known = Vec::from_iter(known.map(String::as_str)).join(", ");
    let why = format!("the console's config has no such {what}; it has [{known}]");
    Problem::new(ErrorCode::NotFound, why)
}

impl Console {
    /// Stores an override. For a task, it also waits briefly for a router to apply it.
    pub(crate) async fn overrule(
        self: &Arc<Self>,
        caller: &Caller,
        client: &ForwardingClient<'_>,
        given: OverrideOrder,
    ) -> Result<OverrideStatus, Problem> {
        let signed = self.signed(caller, given.by.clone(), given.reason.clone())?;
        let (action, until) = self.read_action(&given, signed.at)?;
        let notice = self.check_agent(&action).await?;
        for component in self.breakers_to_reset(&action) {
            client.close_breaker(&component, &signed.reason).await?;
        }
        if let Action::ResetAgent { agent } = &action {
            self.end_grievances(agent, &signed.by, "the agent was reset")
                .await?;
        }
        let order = Override {
            outcome: self.outcome_of_reset(&action).await,
            action,
            until,
            ..signed
        };
        self.enact(order.clone(), false).await?;
        // The task's end may have been read while the override was stored.
        let agent = order.action.task_agent();
        let end = agent.and_then(|agent| self.end_of_task(agent, order.action.subject()));
        if let Some(id) = end.and_then(|end| self.override_missed_by(&end)) {
            self.note_too_late(&id).await;
        }
        let mut changes = self.overrides.in_force.clone();
        let stored = || self.overrides.store.read(|all| all.draft(&order.id));
        let met = async {
            while order.action.task_agent().is_some()
                && stored().outcome.is_none()
                && changes.changed().await.is_ok()
            {}
        };
        let _ = tokio::time::timeout(APPLY_TIMEOUT, met).await;
        Ok(OverrideStatus {
            notice,
            ..super::view(&stored())
        })
    }

    /// Refuses an action for an agent that it cannot affect. A budget may be meant for one that is
    /// yet to call, so that gets a notice.
    async fn check_agent(&self, action: &Action) -> Result<Option<String>, Problem> {
        let (Action::SuspendBudget { agent }
        | Action::TopUpBudget { agent, .. }
        | Action::ResetAgent { agent }) = action
        else {
            return Ok(None);
        };
        let (known, group) = (&self.known_agents, crate::group(self.kafka.topics()));
        known
            .check(agent, &self.kafka, &self.cluster, &group)
            .await?;
        let settings = self.settings.load_full();
        let is_it = |name: &String| is_same_agent(name, agent);
        let callers = || {
            Vec::from_iter(
                self.agents(thymus_core::now())
                    .into_iter()
                    .map(|it| it.name),
            )
        };
        let is_known = || {
            known.is_configured(agent)
                || settings.dependencies.budgets.iter().any(is_it)
                || callers().iter().any(is_it)
                || !self.breakers_to_reset(action).is_empty()
        };
        let is_reset = matches!(action, Action::ResetAgent { .. });
        if is_reset && !is_known() {
            tokio::time::sleep(NEXT_STATS).await;
        }
        if is_known() {
            return Ok(None);
        }
        let callers = callers();
        let meant = nearest(agent, &Vec::from_iter(callers.iter().map(String::as_str)));
        let fix = meant.map_or("check its name".to_owned(), |it| {
            format!("did you mean {it}?")
        });
        let doubt = format!("no agent called {agent} has made a call lately; {fix}");
        match is_reset {
            true => Err(Problem::new(ErrorCode::NotFound, doubt)),
            false => Ok(Some(doubt)),
        }
    }

    fn read_action(
        &self,
        given: &OverrideOrder,
        now: Timestamp,
    ) -> Result<(Action, Timestamp), Problem> {
        let settings = self.settings.load();
        let dependencies = &settings.dependencies;
        let waits_until = now
            .saturating_add(dependencies.content_retention)
            .unwrap_or(now);
        let suspension = || match needed(given.duration, "duration")?.0 {
            time if time.is_zero() || time > LONGEST_SUSPENSION => Err(Problem::invalid(
                "`duration` must be more than 0, and 7d at most",
            )),
            time => Ok(now + time),
        };
        let budgeted_agent = || {
            let (agent, budgets) = (needed(self.agent(given)?, "agent")?, &dependencies.budgets);
            let has_budget = |name: &String| is_same_agent(name, &agent) || name == "*";
            if !budgets.iter().any(has_budget) {
                return Err(not_among("agent in router.budgets", budgets.iter()));
            }
            Ok(agent)
        };
        Ok(match given.action {
            Verb::CompleteTask => {
                let StuckTask { agent, id, .. } = self.task(given)?;
                let output = needed(given.output.clone(), "output")?;
                if output.len() > OUTPUT_BYTES {
                    let why = format!("`output` may have at most {OUTPUT_BYTES} bytes");
                    return Err(Problem::invalid(why));
                }
                let action = Action::CompleteTask {
                    agent,
                    task: id,
                    output,
                };
                (action, waits_until)
            }
            Verb::FailTask => {
                let StuckTask { agent, id, .. } = self.task(given)?;
                (Action::FailTask { agent, task: id }, waits_until)
            }
            Verb::MoveTask => {
                let (task, backend) = (self.task(given)?, self.name("backend", &given.backend)?);
                let components = &dependencies.components;
                let Some(locality) = components.get(&backend).and_then(|known| known.locality)
                else {
                    let backends = components.iter().filter(|(_, it)| it.locality.is_some());
                    return Err(not_among("backend", backends.map(|(name, _)| name)));
                };
                // The router would refuse it too, and does so for a task that is not listed.
                if locality == Locality::Cloud && task.sensitive {
                    let why = format!(
                        "the task must stay local, and {backend} is in the cloud; name a local backend"
                    );
                    return Err(Problem::new(ErrorCode::Conflict, why));
                }
                let action = Action::MoveTask {
                    agent: task.agent,
                    task: task.id,
                    backend,
                };
                (action, waits_until)
            }
            Verb::SuspendRule => {
                let rule = self.name("rule", &given.rule)?;
                let known = || dependencies.rules.iter().map(|rule| &rule.name);
                if known().all(|name| *name != rule) {
                    return Err(not_among("rule", known()));
                }
                (Action::SuspendRule { rule }, suspension()?)
            }
            Verb::SuspendBudget => {
                let agent = budgeted_agent()?;
                (Action::SuspendBudget { agent }, suspension()?)
            }
            Verb::TopUpBudget => {
                let usd = given.usd.filter(|usd| *usd > Usd::ZERO);
                let usd = usd.ok_or_else(|| Problem::invalid("give `usd`, an amount above 0"))?;
                let this_month = now.to_zoned(TimeZone::UTC).date().first_of_month();
                let next_month = this_month.saturating_add(1.month()).to_zoned(TimeZone::UTC);
                let until = next_month.map_or(now, |start| start.timestamp());
                let agent = budgeted_agent()?;
                (Action::TopUpBudget { agent, usd }, until)
            }
            Verb::ResetAgent => {
                let agent = needed(self.agent(given)?, "agent")?;
                (Action::ResetAgent { agent }, now)
            }
            Verb::ResetBreaker => {
                let component = self.name("component", &given.component)?;
                let known = self.component_names(thymus_core::now());
                if !known.contains(&component) {
                    return Err(not_among("component", known.iter().take(50)));
                }
                (Action::ResetBreaker { component }, now)
            }
        })
    }

    fn name(&self, field: &str, name: &Option<String>) -> Result<String, Problem> {
        needed(self.optional_name(field, name)?, field)
    }

    fn agent(&self, given: &OverrideOrder) -> Result<Option<String>, Problem> {
        let name = self
            .optional_name("agent", &given.agent)?
            .map(AgentName::try_from);
        Ok(name.transpose()?.map(String::from))
    }

    fn optional_name(&self, field: &str, name: &Option<String>) -> Result<Option<String>, Problem> {
        match name {
            Some(name) if self.holds_secret(name) => Err(Problem::invalid(format!(
                "`{field}` holds a secret or a decoy, and would be logged"
            ))),
            name => Ok(name.clone()),
        }
    }

    /// Finds the task, and refuses one that has ended.
    fn task(&self, given: &OverrideOrder) -> Result<StuckTask, Problem> {
        let task = self.find_task(given)?;
        let end = self.end_of_task(&task.agent, &task.id);
        match end.filter(|end| end.at >= thymus_core::time(task.since)) {
            Some(end) => {
                let status = end.details.get("status").map_or("ended", String::as_str);
                let why =
                    format!("the task has ended already, as {status}, so nothing was changed");
                Err(Problem::new(ErrorCode::Conflict, why))
            }
            None => Ok(task),
        }
    }

    /// Finds the task. Ids are scoped by agent, which defaults to the agent of the only stuck task
    /// with this id, or else to `anonymous`.
    fn find_task(&self, given: &OverrideOrder) -> Result<StuckTask, Problem> {
        let id = self.name("task", &given.task)?;
        let agent = self.agent(given)?;
        let activity = self.feeds.activity.lock();
        let mut listed = activity.stuck().1;
        listed.retain(|task| task.id == id);
        if let Some(agent) = &agent {
            listed.retain(|task| is_same_agent(agent, &task.agent));
        }
        match listed[..] {
            [] => Ok(StuckTask {
                id,
                agent: agent.unwrap_or_else(|| ANONYMOUS.to_owned()),
                since: 0,
                backend: String::new(),
                sensitive: false,
            }),
            [first, ..] if listed.iter().all(|task| task.agent == first.agent) => Ok(first.clone()),
            _ => Err(Problem::new(
                ErrorCode::Conflict,
                "several agents have a stuck task with that id; give the `agent`",
            )),
        }
    }

    /// The breakers that `action` resets. For an agent, these are the ones open for that agent
    /// alone.
    fn breakers_to_reset(&self, action: &Action) -> Vec<String> {
        match action {
            Action::ResetBreaker { component } => vec![component.clone()],
            Action::ResetAgent { agent } => {
                let mut views = self.components(None, thymus_core::now());
                let is_it = |only: &String| is_same_agent(only, agent);
                views.retain(|view| view.summary.only_agent.as_ref().is_some_and(is_it));
                Vec::from_iter(views.into_iter().map(|view| view.summary.component))
            }
            _ => Vec::new(),
        }
    }
}
