//! Incidents, as viewers and operators are shown them.

use jiff::Timestamp;
use thymus_api::incidents::{IncidentDetail, IncidentSummary, Incidents, LabelledDuty};
use thymus_incidents::{Cause, Incident, Number, Scorecard};
use thymus_runtime::Problem;

use super::{narrative, no_such_incident};
use crate::Console;

fn summary(incident: &Incident) -> IncidentSummary {
    let kinds: std::collections::BTreeSet<_> =
        incident.causes.iter().map(|cause| cause.kind).collect();
    IncidentSummary {
        id: incident.number.to_string(),
        title: incident.title(),
        state: incident.state(),
        kinds: kinds.into_iter().collect(),
        rehearsal: incident
            .causes
            .iter()
            .all(|cause| cause.drill || cause.experiment.is_some()),
        opened_at: incident.opened_at(),
        recovered_at: incident.recovered_at(),
        figures: incident.figures(Timestamp::now()),
        closing: incident.closing.clone(),
    }
}

impl Console {
    /// Syncs with the store and runs `look`. While Kafka is unreachable, it uses the local copy.
    async fn read_incidents<T>(&self, look: impl FnOnce(Vec<&Incident>) -> T) -> T {
        let _ = self.incidents.store.sync().await;
        self.incidents
            .store
            .read(|all| look(Vec::from_iter(all.entries()).into_iter().rev().collect()))
    }

    /// The incidents that pass `test`, newest first, and the scorecard of all incidents.
    pub(crate) async fn list_incidents(&self, test: impl Fn(&Incident) -> bool) -> Incidents {
        self.read_incidents(|all| {
            let listed = all.iter().copied().filter(|incident| test(incident));
            Incidents {
                incidents: listed.map(summary).collect(),
                scorecard: Scorecard::of(all.iter().copied(), Timestamp::now()),
            }
        })
        .await
    }

    pub(crate) async fn museum(&self) -> String {
        self.read_incidents(|all| thymus_incidents::markdown(all.into_iter(), Timestamp::now()))
            .await
    }

    /// A grievance's text may be sensitive, so it is included only if `with_words` is set.
    pub(crate) async fn show_incident(
        &self,
        number: Number,
        with_words: bool,
    ) -> Result<IncidentDetail, Problem> {
        let _ = self.incidents.store.sync().await;
        let found = self.incidents.store.read(|all| all.get(&number).cloned());
        let mut incident = found.ok_or_else(no_such_incident)?;
        let (narrative, narrative_by) = narrative(&incident, &self.situation());
        let summary = summary(&incident);
        if !with_words {
            for cause in &mut incident.causes {
                cause.words = None;
            }
        }
        let standing = incident.active().filter(|it| !it.kind.ends_by_closing());
        let standing = standing.map(Cause::title).collect();
        let checklist = incident.checklist.into_iter().map(|item| LabelledDuty {
            label: item.duty.describe().0.to_owned(),
            item,
        });
        Ok(IncidentDetail {
            summary,
            narrative,
            narrative_by,
            causes: incident.causes,
            agents: incident.agents.keys().cloned().collect(),
            checklist: checklist.collect(),
            timeline: incident.timeline,
            standing,
        })
    }
}
