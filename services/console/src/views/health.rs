//! The health view for agents. It says nothing about decoys, since an agent may be the intruder.

use thymus_api::fleet::{Change, Events, FleetStatus, Health, Narrative, ServiceStatus};
use thymus_core::now;
use thymus_incidents::Kind;
use thymus_messages::{TraceEvent, TraceKind};

use crate::Console;

const MOST_EVENTS: usize = 50;
const MOST_INCIDENTS: usize = 20;

/// What an agent is told of `event`, if anything.
fn change(event: &TraceEvent) -> Option<Change> {
    use TraceKind::*;
    let detail = |name| match event.details.get(name) {
        Some(value) => format!(" {value}"),
        None => String::new(),
    };
    let (subject, what) = match TraceKind::parse(&event.kind)? {
        _ if event.service == "sentinel" && !event.kind.starts_with("LOCKDOWN") => return None,
        LockdownEngaged => ("", "a lockdown began".to_owned()),
        LockdownLifted => ("", "a lockdown ended".to_owned()),
        BreakerOrdered => {
            let (order, backup) = (detail("order"), detail("backup"));
            let what = format!("{} ordered:{order}{backup}. {}", event.actor, event.reason);
            (&*event.subject, what.trim_end().to_owned())
        }
        AmberRaised | AmberCleared | BreakerExtended | BackendDown | BackendUp | ChaosStarted
        | ChaosEnded => (&*event.subject, event.reason.clone()),
        _ => return None,
    };
    Some(Change {
        at: event.at,
        kind: event.kind.clone(),
        subject: subject.to_owned(),
        what,
    })
}

impl Console {
    pub(crate) fn health(&self, agent: Option<&str>) -> Health {
        let services = self.services(&[], now());
        let components = self.components(agent, now());
        let situation = self.situation();
        let incidents: Vec<_> = self.incidents.store.read(|all| {
            let told = all.entries().filter(|incident| {
                incident.closing.is_none()
                    && incident
                        .active()
                        .any(|cause| !matches!(cause.kind, Kind::Decoy | Kind::ChangedTools))
            });
            let told: Vec<_> = told.collect();
            told.into_iter()
                .rev()
                .take(MOST_INCIDENTS)
                .map(|incident| Narrative {
                    id: incident.number.to_string(),
                    narrative: crate::incidents::narrative(incident, &situation).0,
                })
                .collect()
        });
        let is_well = incidents.is_empty()
            && components.iter().all(|it| it.summary.cause.is_none())
            && services
                .iter()
                .all(|it| matches!(it.status, ServiceStatus::Healthy | ServiceStatus::Absent));
        let status = match self.tripwire.lock_on(agent) {
            Some(_) => FleetStatus::LockedDown,
            None if is_well => FleetStatus::Healthy,
            None => FleetStatus::Degraded,
        };
        Health {
            status,
            components,
            services,
            incidents,
        }
    }

    /// Degraded components come from the current state, so they are listed however old their events
    /// are.
    pub(crate) fn events(&self, agent: Option<&str>) -> Events {
        let mut degraded = self.components(agent, now());
        degraded.retain(|view| {
            view.summary.cause.is_some() || view.summary.backup.is_some() || !view.faults.is_empty()
        });
        let recent = self.feeds.recent.lock();
        let events = Vec::from_iter(recent.changes().filter_map(change).take(MOST_EVENTS));
        Events { degraded, events }
    }
}
