//! Adds names and descriptions to an incident. Stored lockdowns hold only ids, since routers and
//! gateways read them.

use std::collections::BTreeSet;

use thymus_api::lockdowns::{Beginning, CallerView, LockdownView};
use thymus_decoys::lockdown::{Case, CaseState, Event, Incident, Scope, Sighting, Trigger};
use thymus_decoys::test_key;
use thymus_messages::{AlertState, AmberAlert, Lockdown, LockdownState, Sensor, SpatialMap};
use thymus_runtime::notify::{EventKind, Notice};

use crate::Sentinel;

impl Sentinel {
    fn decoy_name(&self, subject: &Trigger) -> Option<String> {
        match subject {
            Trigger::Decoy(test_key::ID) => Some(test_key::NAME.to_owned()),
            Trigger::Decoy(id) => {
                let name = self.vault.read(|all| {
                    all.entries()
                        .find(|decoy| decoy.id == *id)
                        .map(|decoy| decoy.name.clone())
                });
                name.or_else(|| Some(subject.to_string()))
            }
            Trigger::Order => None,
            Trigger::Ghost | Trigger::File(_) | Trigger::Drill { .. } => Some(subject.to_string()),
        }
    }

    fn map(&self, subject: &Trigger, sighting: &Sighting) -> SpatialMap {
        let planted_at = match (subject, sighting.origin) {
            (Trigger::File(file), _) => Some(format!("file {file}")),
            (_, origin) => origin.and_then(|origin| {
                self.vault.read(|all| {
                    let decoy = all.entries().find(|decoy| decoy.id == origin.decoy)?;
                    Some(decoy.placement(origin.placement)?.place.to_string())
                })
            }),
        };
        SpatialMap {
            planted_at,
            ..sighting.map.clone()
        }
    }

    pub(crate) fn describe(&self, case: &Case, event: &Event) -> Lockdown {
        let (decoy, sighting) = (self.decoy_name(&case.subject), event.sighting.as_ref());
        let spatial_map = sighting
            .map(|sighting| self.map(&case.subject, sighting))
            .unwrap_or_default();
        let reason = match (&event.order, sighting) {
            (Some(order), _) => order.reason.clone(),
            (None, Some(sighting)) => {
                what_happened(decoy.as_deref().unwrap_or_default(), sighting, &spatial_map)
            }
            (None, None) => String::new(),
        };
        Lockdown {
            id: event.id.clone(),
            at: thymus_core::time(event.at),
            state: if event.ended {
                LockdownState::Lifted
            } else {
                LockdownState::Engaged
            },
            scope: case
                .scope
                .as_ref()
                .map_or("none".to_owned(), Scope::to_string),
            drill: matches!(case.subject, Trigger::Drill { .. }),
            decoy,
            spatial_map,
            stops_traffic: case.stops().is_some(),
            sensor: sighting.map(|sighting| sighting.sensor.to_string()),
            generation: sighting
                .and_then(|sighting| Some(sighting.origin?.generation))
                .filter(|generation| *generation > 0),
            hits: event.hits,
            by: event.order.as_ref().map(|order| order.by.clone()),
            reason,
        }
    }

    pub(crate) fn incident_view(
        &self,
        case: &Case,
        incident: &Incident,
        event: &Event,
        repeats: u64,
    ) -> LockdownView {
        let callers = incident.sources.iter().map(|source| CallerView {
            hits: source.hits,
            sensor: source.sighting.sensor,
            spatial_map: self.map(&case.subject, &source.sighting),
        });
        let began = event.ended.then(|| {
            let Lockdown { at, by, reason, .. } = self.describe(case, &incident.event());
            Beginning { at, by, reason }
        });
        LockdownView {
            lockdown: self.describe(case, event),
            began,
            callers: callers.collect(),
            repeats,
            quarantined: BTreeSet::new(),
            notice: None,
        }
    }

    /// The active incident, and with `all` the last one that was lifted.
    pub(crate) fn incident_views(
        &self,
        state: &CaseState,
        all: bool,
    ) -> impl Iterator<Item = LockdownView> {
        let case = &state.case;
        let lifted = state.lifted.iter().filter(move |_| all);
        let lifted =
            lifted.map(|it| self.incident_view(case, &it.incident, &it.event(), it.repeats));
        let active = state.incident.iter();
        lifted.chain(active.map(|it| self.incident_view(case, it, &it.event(), 0)))
    }
}

fn what_happened(decoy: &str, sighting: &Sighting, map: &SpatialMap) -> String {
    let what = match (sighting.sensor, sighting.origin) {
        (Sensor::File, _) => "A watched file was opened".to_owned(),
        (Sensor::Tool, _) => format!("The decoy tool {decoy} was called"),
        (Sensor::GhostPostgres, None) => "The ghost database was called".to_owned(),
        (_, None) => "The ghost API was called".to_owned(),
        (_, Some(test_key::BY_NAME)) => format!("The name {decoy} was presented as a credential"),
        _ => format!("The decoy {decoy} was used"),
    };
    let address = map.ip.map(|ip| {
        map.port.map_or(ip.to_string(), |port| {
            std::net::SocketAddr::new(ip, port).to_string()
        })
    });
    let facts = [
        map.agent
            .as_ref()
            .map(|agent| format!("by the agent {agent}")),
        map.pid.map(|pid| {
            format!(
                "by {} (pid {pid})",
                map.exe.as_deref().unwrap_or("a process")
            )
        }),
        map.user.as_ref().map(|user| format!("as the user {user}")),
        map.namespace
            .as_ref()
            .zip(map.pod.as_ref())
            .map(|(namespace, pod)| format!("in the pod {namespace}/{pod}")),
        address.map(|address| format!("from {address}")),
        map.record
            .as_ref()
            .map(|at| format!("in the record {}:{}:{}", at.topic, at.partition, at.offset)),
    ];
    let sentence: Vec<_> = [what]
        .into_iter()
        .chain(facts.into_iter().flatten())
        .collect();
    let origin = map
        .planted_at
        .as_ref()
        .map_or_else(String::new, |place| format!(" Its place: {place}."));
    format!("{}.{origin}", sentence.join(" "))
}

/// Converts an incident that stops no traffic into an amber alert.
pub(crate) fn as_alert(event: &Lockdown) -> AmberAlert {
    let (state, narrative) = match event.state {
        LockdownState::Engaged => (
            AlertState::Raised,
            format!(
                "{} Nothing was stopped. See `thymus lockdown status --alerts`.",
                event.reason
            ),
        ),
        LockdownState::Lifted => (
            AlertState::Cleared,
            format!("Cleared after {} hit(s): {}", event.hits, event.reason),
        ),
    };
    AmberAlert {
        id: event.id.clone(),
        at: event.at,
        component: format!("decoy:{}", event.decoy.as_deref().unwrap_or_default()),
        state,
        cause: event.reason.clone(),
        narrative,
        retry_at: None,
        experiment: None,
        affected: event.spatial_map.agent.iter().cloned().collect(),
    }
}

pub(crate) fn event_kind(case: &Case) -> EventKind {
    match (&case.subject, &case.scope) {
        (Trigger::Drill { .. }, _) => EventKind::Drill,
        (_, None) => EventKind::Amber,
        (_, Some(_)) => EventKind::Lockdown,
    }
}

pub(crate) fn notice(case: &Case, event: &Lockdown) -> Notice {
    let (id, scope, reason) = (&event.id, &event.scope, &event.reason);
    let drill = if event.drill { "Drill: " } else { "" };
    let by = event
        .by
        .as_ref()
        .map_or_else(String::new, |by| format!(" by {by}"));
    let is_open = event.state == LockdownState::Engaged;
    let (emoji, state, subject, text) = if case.scope.is_some() {
        let emoji = if is_open {
            "rotating_light"
        } else {
            "white_check_mark"
        };
        let text = format!(
            "{drill}Lockdown {id} of {scope}, {}{by}. {reason}",
            event.state
        );
        (emoji, event.state.to_string(), scope.clone(), text)
    } else {
        let alert = as_alert(event);
        (
            "warning",
            alert.state.to_string(),
            alert.component,
            alert.narrative,
        )
    };
    Notice {
        kind: event_kind(case),
        id: id.clone(),
        state,
        is_open,
        at: event.at,
        subject,
        text,
        emoji: Some(emoji),
        page: ("decoys", None),
    }
}
