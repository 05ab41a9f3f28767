//! One failure. An incident has one or more.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_messages::{AlertState, AmberAlert, Lockdown, words};

/// A rule names up to 50 subjects, and an experiment 64 agents.
const MOST_NAMED: usize = 16;
const SUMMARY_CHARS: usize = 700;

words! {
    /// What went wrong.
    #[derive(utoipa::ToSchema)]
    #[schema(as = CauseKind)]
    Kind {
        /// A breaker opened.
        Trip = "trip",
        /// A metric rule tripped, or its metric fell silent.
        Rule = "rule",
        /// A decoy that only alerts was touched.
        Decoy = "decoy",
        /// The fleet or an agent was locked down.
        Lockdown = "lockdown",
        /// A chaos experiment failed.
        Experiment = "experiment",
        /// Many records of one topic became dead letters.
        DeadLetters = "dead_letters",
        /// An agent said that it is stuck.
        Grievance = "grievance",
        /// A playbook's rule handed a failed call to people.
        Escalation = "escalation",
        /// An MCP server changed a tool's description or schema.
        ChangedTools = "changed_tools",
    }
}

impl Kind {
    /// Whether closing its incident ends it.
    pub fn ends_by_closing(self) -> bool {
        matches!(self, Self::Grievance | Self::Experiment | Self::Escalation)
    }

    /// Whether its own service raises an alert for it.
    pub fn alerts_by_itself(self) -> bool {
        matches!(
            self,
            Self::Trip | Self::Rule | Self::Decoy | Self::Lockdown | Self::ChangedTools
        )
    }
}

/// One failure. It is stored, so fields are only ever added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Cause {
    /// An id that is the same however often, and by whichever replica, the cause is seen.
    pub id: String,
    /// What went wrong.
    pub kind: Kind,
    /// The component, rule, decoy, scope, experiment, topic or agent.
    pub subject: String,
    /// What was seen. It holds no content.
    pub summary: String,
    /// When it began.
    pub began: Timestamp,
    /// When it ended.
    pub ended: Option<Timestamp>,
    /// Whether anyone was told.
    pub alerted: bool,
    /// The component that it is about.
    pub component: Option<String>,
    /// The run of the chaos experiment behind it.
    pub experiment: Option<String>,
    /// Whether it is a lockdown drill.
    #[serde(default)]
    #[schema(required = true)]
    pub drill: bool,
    /// Some of those whom it affects, if it names any.
    #[serde(default)]
    #[schema(required = true)]
    pub affected: Vec<String>,
    /// A grievance in the agent's own words, which may be content.
    pub words: Option<String>,
}

impl Cause {
    /// A cause that has just begun.
    pub fn new(kind: Kind, id: &str, subject: &str, summary: &str, began: Timestamp) -> Self {
        Self {
            id: format!("{kind}/{id}"),
            kind,
            subject: subject.to_owned(),
            summary: summary.chars().take(SUMMARY_CHARS).collect(),
            began,
            ended: None,
            alerted: kind.alerts_by_itself(),
            component: (kind == Kind::Trip).then(|| subject.to_owned()),
            experiment: None,
            drill: false,
            affected: Vec::new(),
            words: None,
        }
    }

    /// Names some of those whom it affects.
    #[must_use]
    pub fn affecting(self, names: impl IntoIterator<Item = String>) -> Self {
        Self {
            affected: names.into_iter().take(MOST_NAMED).collect(),
            ..self
        }
    }

    /// The cause that `alert` raises or clears.
    pub fn of_alert(alert: &AmberAlert, is_rule: bool) -> Self {
        let (kind, subject) = match alert.component.split_once(':') {
            Some(("decoy", decoy)) => (Kind::Decoy, decoy),
            Some(("tools", server)) => (Kind::ChangedTools, server),
            _ if is_rule => (Kind::Rule, &*alert.component),
            _ => (Kind::Trip, &*alert.component),
        };
        Self {
            experiment: alert.experiment.clone(),
            ..Self::new(kind, &alert.id, subject, &alert.cause, alert.at)
        }
        .affecting(alert.affected.clone())
    }

    /// Rebuilds an alert of the sentinel's from its cause, since it keeps no copy that others may
    /// read.
    pub fn sentinel_alert(&self) -> Option<AmberAlert> {
        let prefix = match self.kind {
            Kind::Decoy => "decoy",
            Kind::ChangedTools => "tools",
            _ => return None,
        };
        Some(AmberAlert {
            id: self.id.split_once('/')?.1.to_owned(),
            at: self.began,
            component: format!("{prefix}:{}", self.subject),
            state: AlertState::Raised,
            cause: self.summary.clone(),
            narrative: format!("{} Nothing was stopped.", self.summary),
            retry_at: None,
            experiment: None,
            affected: self.affected.clone(),
        })
    }

    /// The cause that `lockdown` engages or lifts.
    pub fn of_lockdown(lockdown: &Lockdown) -> Self {
        let summary = match &lockdown.by {
            Some(by) => format!("{by}: {}", lockdown.reason),
            None => lockdown.reason.clone(),
        };
        Self {
            drill: lockdown.drill,
            ..Self::new(
                Kind::Lockdown,
                &lockdown.id,
                &lockdown.scope,
                &summary,
                lockdown.at,
            )
        }
        .affecting(
            lockdown
                .scope
                .strip_prefix("agent:")
                .map(str::to_owned)
                .or_else(|| lockdown.spatial_map.agent.clone()),
        )
    }

    /// What went wrong, in a few words.
    pub fn title(&self) -> String {
        let subject = &self.subject;
        match (self.kind, subject.strip_prefix("agent:")) {
            (Kind::Trip, _) => format!("The breaker of {subject} opened"),
            (Kind::Rule, _) => format!("The rule {subject} tripped"),
            (Kind::Decoy, _) => format!("The decoy {subject} was touched"),
            (Kind::Lockdown, _) if self.drill => "A lockdown drill".to_owned(),
            (Kind::Lockdown, Some(agent)) => format!("{agent} was quarantined"),
            (Kind::Lockdown, None) => "The fleet was locked down".to_owned(),
            (Kind::Experiment, _) => format!("The experiment {subject} failed"),
            (Kind::DeadLetters, _) => format!("A burst of bad records in {subject}"),
            (Kind::ChangedTools, _) => format!("The tools of {subject} changed"),
            (Kind::Grievance, _) => format!("{subject} reported that it is stuck"),
            (Kind::Escalation, _) => format!("A call to {subject} needs a person"),
        }
    }

    /// Whether it has not ended.
    pub fn is_active(&self) -> bool {
        self.ended.is_none()
    }

    /// Whether both belong in one incident. A drill never hides a real lockdown.
    pub(crate) fn is_related(&self, other: &Self) -> bool {
        let share = |own: &Option<String>, others| own.is_some() && own == others;
        share(&self.component, &other.component)
            || share(&self.experiment, &other.experiment)
            || (self.kind, &self.subject, &self.component, self.drill)
                == (other.kind, &other.subject, &other.component, other.drill)
    }
}
