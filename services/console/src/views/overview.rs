//! All that the HUD's first page shows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use thymus_api::overview::{
    CallSummary, Failure, Link, Locked, Models, Overview, PrivacyFinding, Step, StuckTask, Traffic,
};
use thymus_core::{Millis, time};
use thymus_incidents::{IncidentState, Kind};
use thymus_messages::{AmberAlert, Locality};
use thymus_runtime::call_stats::{Ending, Sum, Work};

use super::{RECENT_WINDOW, is_seen_by_agent};
use crate::Console;
use crate::feeds::{Activity, SLOT, WINDOW};

const MOST_ROWS: usize = 300;
const MOST_AGENTS: usize = 200;

fn summarize(activity: &Activity, now: Millis) -> CallSummary {
    let first = (now - now % SLOT + SLOT).saturating_sub(WINDOW);
    let mut history: Vec<_> = (first..=now)
        .step_by(SLOT as usize)
        .map(|at| Step {
            at: time(at),
            tasks: Traffic::default(),
            tool_calls: Traffic::default(),
        })
        .collect();
    let mut links = BTreeMap::<_, [Traffic; 2]>::new();
    let mut failures = BTreeMap::<_, u64>::new();
    let mut models = Models::default();
    let mut tasks = Sum::default();
    for span in activity.since(first) {
        let calls = span.calls;
        models.cost_usd = models.cost_usd + span.sum.cost_usd;
        if calls.ending != Ending::Succeeded && span.sum.count > 0 {
            *failures
                .entry((calls.work, calls.ending, &calls.target, &calls.reason))
                .or_default() += span.sum.count;
        }
        if !is_seen_by_agent(calls) {
            continue;
        }
        let [all, lately] = links.entry((&calls.agent, &calls.target)).or_default();
        all.add(calls, span.sum.count);
        for (slot, sum) in span.slots {
            if let Some(step) = history.get_mut(((slot - first) / SLOT) as usize) {
                match calls.work {
                    Work::Task => step.tasks.add(calls, sum.count),
                    _ => step.tool_calls.add(calls, sum.count),
                }
            }
            if slot + RECENT_WINDOW > now {
                lately.add(calls, sum.count);
            }
        }
        match calls.locality {
            Some(Locality::Local) => models.local += span.sum.count,
            Some(Locality::Cloud) => models.cloud += span.sum.count,
            None => {}
        }
        if calls.work == Work::Task {
            tasks += span.sum;
        }
    }
    let link = |((agent, component), [traffic, lately]): ((&String, &String), [Traffic; 2])| Link {
        agent: agent.clone(),
        component: component.clone(),
        traffic,
        failing: lately.failing() >= 0.5,
    };
    let failure =
        |((work, ending, component, reason), count): ((_, _, &String, &String), _)| Failure {
            work,
            ending,
            component: component.clone(),
            reason: reason.clone(),
            count,
        };
    let (stuck_count, stuck) = activity.stuck();
    let stuck = stuck.into_iter().take(MOST_ROWS).cloned();
    CallSummary {
        links: greatest(links.into_iter().map(link), |link| link.traffic.calls),
        failures: greatest(failures.into_iter().map(failure), |failure| failure.count),
        findings: (activity.findings.since(first).into_iter().take(MOST_ROWS))
            .map(|(kind, calls)| PrivacyFinding {
                agent: kind.agent.clone(),
                service: kind.service.clone(),
                rule: kind.rule.clone(),
                action: kind.action.clone(),
                calls,
            })
            .collect(),
        stuck_count,
        stuck_tasks: stuck
            .map(|task| StuckTask {
                id: task.id,
                agent: task.agent,
                since: time(task.since),
                backend: task.backend,
                sensitive: task.sensitive,
            })
            .collect(),
        models: Models {
            mean_overhead_us: tasks.overhead_us.checked_div(tasks.count),
            ..models
        },
        history,
    }
}

fn greatest<T>(rows: impl Iterator<Item = T>, size: impl Fn(&T) -> u64) -> Vec<T> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(size(row)));
    rows.truncate(MOST_ROWS);
    rows
}

impl Console {
    pub(crate) fn overview(&self) -> Overview {
        let revision = *self.changes.borrow();
        let now = thymus_core::now();
        let queues = self.feeds.queues.latest();
        let dead_letters = self.feeds.letters.lock().counts_since(now - WINDOW);
        let metrics = self.feeds.gauges.lock().charts(now);
        let (calls, hears_kafka) = {
            let activity = self.feeds.activity.lock();
            (
                summarize(&activity, now),
                !activity.has_lost(self.trace.replica(), now),
            )
        };
        let settings = self.settings.load();
        let rules = settings.dependencies.rules.iter();
        let (mut agents, alerts) = (self.agents(now), self.alerts(true));
        let agent_count = agents.len();
        agents.truncate(MOST_AGENTS);
        Overview {
            at: time(now),
            revision,
            hears_kafka,
            lockdowns: self.lockdowns(),
            alert_incidents: self.incidents_of(&alerts),
            alerts,
            open_incidents: self.incidents.store.read(|all| {
                all.entries()
                    .filter(|incident| incident.state() == IncidentState::Open)
                    .count()
            }),
            services: self.services(&queues, now),
            components: self.components(None, now),
            agents,
            agent_count,
            calls,
            dead_letters,
            queues,
            metrics,
            rules: rules.map(|rule| rule.name.clone()).collect(),
        }
    }

    fn incidents_of(&self, alerts: &[AmberAlert]) -> BTreeMap<String, String> {
        let mut found = BTreeMap::new();
        self.incidents.store.read(|all| {
            for incident in all.entries() {
                let causes = incident.active().filter_map(|it| it.id.split_once('/'));
                let own = incident.alert.iter().map(|alert| alert.id.as_str());
                for id in causes.map(|(_, id)| id).chain(own) {
                    found.insert(id.to_owned(), incident.number.to_string());
                }
            }
        });
        let of = |alert: &AmberAlert| found.remove_entry(&alert.id);
        alerts.iter().filter_map(of).collect()
    }

    /// The active lockdowns as this replica knows them, which needs no sentinel.
    fn lockdowns(&self) -> Vec<Locked> {
        let locks = self.tripwire.locks().borrow().clone();
        let agents = locks.agents.iter().map(|agent| format!("agent:{agent}"));
        let fleet = locks.fleet.then(|| "fleet".to_owned());
        let scopes = fleet.into_iter().chain(agents);
        self.incidents.store.read(|all| {
            let locked = |scope: String| {
                let cause = all
                    .entries()
                    .flat_map(|incident| incident.active())
                    .find(|cause| cause.kind == Kind::Lockdown && cause.subject == scope);
                Locked {
                    since: cause.map(|cause| cause.began),
                    summary: cause.map(|cause| cause.summary.clone()),
                    scope,
                }
            };
            scopes.map(locked).collect()
        })
    }

    /// The active amber alerts from all sources, oldest first.
    pub(crate) fn alerts(&self, with_decoys: bool) -> Vec<AmberAlert> {
        let mut alerts: Vec<_> = self.breakers.read(|all| {
            all.entries()
                .filter_map(|entry| entry.alert.clone())
                .collect()
        });
        self.incidents.store.read(|all| {
            for incident in all.entries() {
                alerts.extend(incident.alert.clone());
                if with_decoys {
                    alerts.extend(incident.active().filter_map(|cause| cause.sentinel_alert()));
                }
            }
        });
        alerts.sort_by_key(|alert| alert.at);
        alerts
    }
}
