//! Each agent that has been heard of, and why it is in distress.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use thymus_api::overview::{Agent, Distress, DistressKind, Traffic};
use thymus_coordination::{Action, Decisions};
use thymus_core::{Millis, Register, agent_key};
use thymus_incidents::Kind;
use thymus_messages::ErrorCode;
use thymus_runtime::call_stats::OTHERS;

use super::{RECENT_WINDOW, is_seen_by_agent};
use crate::Console;
use crate::feeds::{SLOT, WINDOW};

/// An agent is failing once at least this many, and half, of its latest calls have failed.
const FAILURES: u64 = 3;

/// All spellings of a name share one row.
#[derive(Default)]
struct Roster(BTreeMap<String, Agent>);

impl Roster {
    fn of(&mut self, name: &str) -> &mut Agent {
        self.0
            .entry(agent_key(name).into_owned())
            .or_insert_with(|| Agent {
                name: name.to_owned(),
                ..Agent::default()
            })
    }

    fn flag(&mut self, name: &str, kind: DistressKind, detail: String) {
        let rule = None;
        self.of(name).distress.push(Distress { kind, detail, rule });
    }
}

impl Console {
    /// The agents: those in distress first, and then the busiest.
    pub(crate) fn agents(&self, now: Millis) -> Vec<Agent> {
        let mut roster = Roster::default();
        self.add_traffic(&mut roster, now);
        self.incidents.store.read(|all| {
            for incident in all.entries() {
                for cause in incident.active().filter(|it| it.kind == Kind::Grievance) {
                    let detail = format!("it filed a grievance, in {}", incident.number);
                    roster.flag(&cause.subject, DistressKind::Stuck, detail);
                }
            }
        });
        for watch in &self.feeds.gauges.lock().watches {
            let rule = &watch.rule;
            for (subject, value) in watch.worst() {
                if !subject.is_empty() {
                    roster.of(&subject).distress.push(Distress {
                        kind: DistressKind::OverThreshold,
                        detail: format!("{} is {value}, above {}", rule.metric, rule.threshold),
                        rule: Some(rule.name.clone()),
                    });
                }
            }
        }
        for (agent, reason) in self.breakers.read(Register::halts).agents {
            roster.flag(&agent, DistressKind::Halted, reason);
        }
        for agent in &self.tripwire.locks().borrow().agents {
            let detail = "it is locked down".to_owned();
            roster.flag(agent, DistressKind::Quarantined, detail);
        }
        let mut agents: Vec<_> = roster.0.into_values().collect();
        agents.sort_by_key(|agent| (agent.distress.is_empty(), Reverse(agent.traffic.calls)));
        agents
    }

    fn add_traffic(&self, roster: &mut Roster, now: Millis) {
        // Failures from before an operator's reset or top-up do not count.
        let (mut reset, mut funded) = (BTreeMap::new(), BTreeMap::new());
        self.overrides.store.read(|all| {
            for order in all.entries() {
                let helped = match order.action {
                    Action::ResetAgent { .. } => &mut reset,
                    Action::TopUpBudget { .. } | Action::SuspendBudget { .. } => &mut funded,
                    _ => continue,
                };
                let at: &mut Millis = helped
                    .entry(agent_key(order.action.subject()).into_owned())
                    .or_default();
                *at = (*at).max(order.at.as_millisecond() as Millis);
            }
        });
        let activity = self.feeds.activity.lock();
        let mut lately = BTreeMap::<_, Traffic>::new();
        let mut out_of_budget = BTreeMap::<_, u64>::new();
        for span in activity.since(now.saturating_sub(WINDOW)) {
            let (name, agent) = (span.calls.agent.as_str(), roster.of(&span.calls.agent));
            agent.cost_usd = agent.cost_usd + span.sum.cost_usd;
            if !is_seen_by_agent(span.calls) {
                continue;
            }
            agent.traffic.add(span.calls, span.sum.count);
            let key = agent_key(name);
            let reset = reset.get(&*key).copied().unwrap_or(0);
            if span.calls.reason == ErrorCode::BudgetExceeded.as_str() {
                // Statistics are reported up to a second after their calls.
                if span.last > reset.max(funded.get(&*key).copied().unwrap_or(0)) + 1000 {
                    *out_of_budget.entry(name).or_default() += span.sum.count;
                }
            } else if name != OTHERS {
                let from = now.saturating_sub(RECENT_WINDOW + SLOT).max(reset + 1000);
                for (_, sum) in span.slots.iter().filter(|(slot, _)| *slot >= from) {
                    lately.entry(name).or_default().add(span.calls, sum.count);
                }
            }
        }
        for (name, traffic) in lately {
            let (failures, calls) = (traffic.failures, traffic.calls);
            if failures >= FAILURES && traffic.failing() >= 0.5 {
                let detail = format!("{failures} of its {calls} calls in the last minute failed");
                roster.flag(name, DistressKind::Failing, detail);
            }
        }
        for (name, count) in out_of_budget {
            let detail = format!("its budget did not cover {count} of its calls");
            roster.flag(name, DistressKind::OutOfBudget, detail);
        }
        let mut stuck = BTreeMap::<_, usize>::new();
        for task in activity.stuck().1 {
            *stuck.entry(&task.agent).or_default() += 1;
        }
        for (name, count) in stuck {
            let detail = format!("{count} of its tasks got no answer yet");
            roster.flag(name, DistressKind::Stuck, detail);
        }
    }
}
