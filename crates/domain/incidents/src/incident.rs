//! One incident, and each thing that can happen to it. Every operation is idempotent.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_core::{Delivery, Outbox, Revised, Sink};
use thymus_messages::{AlertState, AmberAlert};

use crate::{Cause, Duty, Item, Kind, checklist};

/// Begins the id of each alert that an incident raises. No component's name has a colon.
pub const ALERT_PREFIX: &str = "incident:";
/// These limits make the largest incident fit in one record.
pub(crate) const MOST_CAUSES: usize = 32;
const MOST_NOTES: usize = 120;
const MOST_AGENTS: usize = 200;

/// An incident's id, such as `INC-7`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Number(pub u64);

impl Number {
    /// Reads `INC-7` in any letter case, or `7`.
    pub fn parse(id: &str) -> Option<Self> {
        let id = id.trim().to_ascii_uppercase();
        id.strip_prefix("INC-")
            .unwrap_or(&id)
            .parse()
            .ok()
            .map(Self)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "INC-{}", self.0)
    }
}

/// One line of the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Note {
    /// When it happened.
    pub at: Timestamp,
    /// Who did it, if a person or an agent did.
    pub by: Option<String>,
    /// What happened.
    pub text: String,
}

thymus_messages::words! {
    /// How far an incident has come.
    #[derive(utoipa::ToSchema)]
    IncidentState {
        /// One of its causes is active.
        Open = "open",
        /// All of its causes have ended.
        Recovered = "recovered",
        /// A person has said what was learnt.
        Closed = "closed",
    }
}

/// What was learnt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[allow(missing_docs)]
pub struct Closing {
    pub by: String,
    pub at: Timestamp,
    pub root_cause: String,
    pub prevention: String,
    pub impact: Option<String>,
    pub fix: Option<String>,
    pub lesson: Option<String>,
}

/// A model's wording of the narrative.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reworded {
    /// The narrative that it was given.
    pub of: String,
    /// What it wrote, unless that changed a fact.
    pub text: Option<String>,
}

/// One version of an incident. It is stored, so fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Incident {
    /// The version of the stored format.
    pub version: u32,
    /// Its id.
    pub number: Number,
    /// One more than that of the version that it replaces.
    pub revision: u64,
    /// The causes, in the order in which they joined.
    pub causes: Vec<Cause>,
    /// What happened, oldest first.
    pub timeline: Vec<Note>,
    /// The duties of the response.
    pub checklist: Vec<Item>,
    /// Some of the agents that it has affected, each with when that began.
    pub agents: BTreeMap<String, Timestamp>,
    /// The most agents that it has affected at once.
    pub affected: usize,
    /// The most that were active meanwhile.
    pub fleet: usize,
    /// The incident's own alert, while that is active.
    pub alert: Option<AmberAlert>,
    /// What is yet to be sent.
    pub outbox: Outbox<AmberAlert>,
    /// The latest rewording.
    pub reworded: Option<Reworded>,
    /// Set once it is closed.
    pub closing: Option<Closing>,
}

impl Revised for Incident {
    type Name = Number;

    fn blank(number: Number) -> Self {
        Self {
            version: 1,
            number,
            ..Self::default()
        }
    }

    thymus_core::named_by!(number);
}

impl Incident {
    /// What it is called.
    pub fn title(&self) -> String {
        self.causes.first().map(Cause::title).unwrap_or_default()
    }

    /// When its earliest cause began.
    pub fn opened_at(&self) -> Timestamp {
        self.causes
            .iter()
            .map(|cause| cause.began)
            .min()
            .unwrap_or_default()
    }

    /// The causes that have not ended.
    pub fn active(&self) -> impl Iterator<Item = &Cause> {
        self.causes.iter().filter(|cause| cause.is_active())
    }

    /// When its last cause ended, once all have.
    pub fn recovered_at(&self) -> Option<Timestamp> {
        self.causes
            .iter()
            .try_fold(Timestamp::MIN, |last, cause| Some(last.max(cause.ended?)))
    }

    /// `open`, `recovered` or `closed`.
    pub fn state(&self) -> IncidentState {
        match (&self.closing, self.recovered_at()) {
            (Some(_), _) => IncidentState::Closed,
            (None, Some(_)) => IncidentState::Recovered,
            (None, None) => IncidentState::Open,
        }
    }

    /// Adds `cause`. It needs no alert of its own while another cause's alert is active.
    pub fn join(&mut self, mut cause: Cause, owners: &BTreeMap<Duty, String>) {
        if self.causes.iter().any(|known| known.id == cause.id) {
            return;
        }
        if self.causes.is_empty() {
            self.checklist = checklist::fresh(owners);
        }
        cause.alerted |= self.active().any(|other| other.alerted);
        self.note(
            cause.began,
            None,
            format!("{}: {}", cause.title(), cause.summary),
        );
        self.count(
            cause
                .affected
                .iter()
                .map(|agent| (agent.as_str(), cause.began)),
            0,
        );
        self.causes.push(cause);
    }

    /// Ends the cause `id`. The end of a trip also ends the grievances about its component.
    pub fn end(&mut self, id: &str, at: Timestamp, by: Option<&str>, how: &str) {
        let Some(cause) = self
            .causes
            .iter_mut()
            .find(|cause| cause.id == id && cause.is_active())
        else {
            return;
        };
        let at = at.max(cause.began);
        cause.ended = Some(at);
        let (text, mended) = (
            format!("Over: {}; {how}", lower(&cause.title())),
            cause.component.clone().filter(|_| cause.kind == Kind::Trip),
        );
        self.note(at, by, text);
        let is_mended = |cause: &&Cause| {
            cause.kind == Kind::Grievance
                && mended.is_some()
                && cause.component == mended
                && cause.began <= at
        };
        for id in Vec::from_iter(
            self.active()
                .filter(is_mended)
                .map(|cause| cause.id.clone()),
        ) {
            self.end(&id, at, None, "its component is back");
        }
    }

    /// Adds a line to the timeline. Past the limit, the oldest after the first few goes, thymus's
    /// before a person's.
    pub fn note(&mut self, at: Timestamp, by: Option<&str>, text: String) {
        const OPENING: usize = 10;
        let note = Note {
            at,
            by: by.map(str::to_owned),
            text,
        };
        if self.timeline.contains(&note) {
            return;
        }
        if self.timeline.len() >= MOST_NOTES {
            let routine = self.timeline[OPENING..]
                .iter()
                .position(|note| note.by.is_none());
            self.timeline.remove(OPENING + routine.unwrap_or(0));
        }
        self.timeline.insert(
            self.timeline.partition_point(|earlier| earlier.at <= at),
            note,
        );
    }

    /// Notes that it affects `agents`, each since a time, of the `fleet` that are active.
    pub fn count<'a>(
        &mut self,
        agents: impl IntoIterator<Item = (&'a str, Timestamp)>,
        fleet: usize,
    ) {
        let mut unnamed = 0;
        for (agent, since) in agents {
            if self.agents.len() < MOST_AGENTS {
                self.agents.entry(agent.to_owned()).or_insert(since);
            } else if !self.agents.contains_key(agent) {
                unnamed += 1;
            }
        }
        (self.affected, self.fleet) = (
            self.affected.max(self.agents.len() + unnamed),
            self.fleet.max(fleet),
        );
    }

    /// Gives a duty to `owner`, or ticks it off, or undoes that.
    pub fn assign(
        &mut self,
        duty: Duty,
        owner: Option<&str>,
        done: Option<bool>,
        by: &str,
        now: Timestamp,
    ) {
        let Some(item) = self.checklist.iter_mut().find(|item| item.duty == duty) else {
            return;
        };
        let mut changes = Vec::new();
        if let Some(owner) = owner.filter(|owner| *owner != item.owner) {
            owner.clone_into(&mut item.owner);
            changes.push(format!("given to {owner}"));
        }
        if let Some(done) = done.filter(|done| *done != item.done_at.is_some()) {
            (item.done_by, item.done_at) = done.then(|| (by.to_owned(), now)).unzip();
            changes.push(if done { "done" } else { "not done after all" }.to_owned());
        }
        if !changes.is_empty() {
            self.note(
                now,
                Some(by),
                format!("{}: {}", duty.describe().0, changes.join(", and ")),
            );
        }
    }

    /// Closes the incident. A trip, a lockdown or a burst that is still active is left to end by
    /// itself.
    pub fn close(&mut self, closing: Closing) {
        let is_ours = |cause: &&Cause| cause.kind.ends_by_closing();
        for id in Vec::from_iter(self.active().filter(is_ours).map(|cause| cause.id.clone())) {
            self.end(
                &id,
                closing.at,
                Some(&closing.by),
                "the incident was closed",
            );
        }
        self.note(closing.at, Some(&closing.by), "Closed".to_owned());
        self.closing = Some(closing);
    }

    /// Raises an alert if an active cause has had none, and clears it once no such cause is left.
    pub fn sound(&mut self, narrative: impl Fn(&Self) -> String, sinks: &[Sink], now: Timestamp) {
        let is_open = self.closing.is_none();
        let is_needed = is_open && self.active().any(|cause| !cause.kind.alerts_by_itself());
        let alert = match (
            &self.alert,
            self.active().find(|cause| is_open && !cause.alerted),
        ) {
            (None, Some(cause)) => AmberAlert {
                id: format!("{ALERT_PREFIX}{}-{}", self.number, now.as_millisecond()),
                at: now,
                component: format!("{ALERT_PREFIX}{}", self.number),
                state: AlertState::Raised,
                cause: format!("{}: {}", lower(&cause.title()), cause.summary),
                narrative: narrative(self),
                retry_at: None,
                experiment: cause.experiment.clone(),
                affected: cause.affected.clone(),
            },
            (Some(raised), _) if !is_needed => {
                let cause = if is_open {
                    "what it was raised for is over"
                } else {
                    "the incident was closed"
                };
                AmberAlert {
                    at: now,
                    state: AlertState::Cleared,
                    cause: cause.to_owned(),
                    narrative: format!("{}, {}: {cause}.", self.number, lower(&self.title())),
                    ..raised.clone()
                }
            }
            _ => return,
        };
        self.outbox.post(&alert, sinks);
        self.alert = Some(alert).filter(|alert| alert.state == AlertState::Raised);
    }

    /// Records a finished delivery. A cause counts as alerted only once the topic has the alert.
    pub fn delivered(&mut self, delivery: &Delivery<AmberAlert>, was_sent: bool) {
        self.outbox.delivered(delivery);
        if was_sent && delivery.sink == Sink::Topic && delivery.alert.state == AlertState::Raised {
            let stood =
                |cause: &&mut Cause| cause.ended.is_none_or(|ended| ended >= delivery.alert.at);
            self.causes
                .iter_mut()
                .filter(stood)
                .for_each(|cause| cause.alerted = true);
        }
    }
}

/// A title within a sentence. One that begins with a name keeps its letter case.
pub(crate) fn lower(title: &str) -> String {
    match title.split_once(' ') {
        Some((article @ ("The" | "A"), rest)) => format!("{} {rest}", article.to_lowercase()),
        _ => title.to_owned(),
    }
}
