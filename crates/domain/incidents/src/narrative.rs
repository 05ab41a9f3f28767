//! What those affected are told: what is wrong, what still works, and when relief is expected.
//!
//! Agents read it, and one may be the intruder, so it names no decoy and repeats nobody's words.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use thymus_coordination::BreakerSummary;

use crate::{Cause, Incident, Kind};

const MOST_NAMED: usize = 8;

/// The fleet's current state.
#[derive(Default)]
pub struct Situation {
    /// The breaker of each component and backend.
    pub breakers: BTreeMap<String, BreakerSummary>,
    /// Whether the whole fleet is locked down.
    pub locked_down: bool,
}

fn clock(at: Timestamp) -> impl std::fmt::Display {
    at.strftime("%H:%M:%S UTC")
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    match &names[..] {
        _ if names.len() > MOST_NAMED => format!(
            "{} and {} more",
            names[..MOST_NAMED].join(", "),
            names.len() - MOST_NAMED
        ),
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

impl Incident {
    /// The narrative. It gives times and no countdown, so it changes only when the facts do.
    pub fn narrative(&self, situation: &Situation) -> String {
        if let Some(at) = self.recovered_at() {
            return format!(
                "The trouble that began at {} has been over since {}. Work that failed meanwhile can be tried again.",
                clock(self.opened_at()),
                clock(at)
            );
        }
        let (mut wrong, mut relief) = (Vec::new(), Vec::new());
        for (what, when) in self.active().map(|cause| tell(cause, situation)) {
            for (said, sentence) in [(&mut wrong, what), (&mut relief, when)] {
                if !said.contains(&sentence) && said.len() < MOST_NAMED {
                    said.push(sentence);
                }
            }
        }
        let troubled: BTreeSet<_> = self
            .active()
            .filter_map(|cause| cause.component.as_ref())
            .collect();
        let working = situation
            .breakers
            .values()
            .filter(|breaker| breaker.cause.is_none() && !troubled.contains(&breaker.component));
        let works = match listed(working.map(|breaker| breaker.component.as_str())) {
            _ if situation.locked_down => {
                "No call passes, and tasks on Kafka wait and are not lost.".to_owned()
            }
            names if names.is_empty() => "Nothing else is known to be affected.".to_owned(),
            names => format!("Still working: {names}."),
        };
        format!("{} {works} {}", wrong.join(" "), relief.join(" "))
    }
}

/// What is wrong, and when it will be fixed.
fn tell(cause: &Cause, situation: &Situation) -> (String, String) {
    const NO_TIME: &str = "Operators have been told; there is no estimate yet.";
    let (subject, since) = (&cause.subject, clock(cause.began));
    let (what, when) = match (cause.kind, subject.strip_prefix("agent:")) {
        (Kind::Trip, _) => {
            let breaker = situation.breakers.get(subject);
            let whose = breaker
                .and_then(|breaker| breaker.only_agent.as_ref())
                .map_or(String::new(), |agent| format!(" by {agent}"));
            let when = match breaker.and_then(|breaker| breaker.retry_at) {
                Some(at) => format!(
                    "Relief is expected from {}, when one call will test {subject}.",
                    clock(at)
                ),
                None => format!("Relief comes when someone closes the breaker of {subject}."),
            };
            (
                format!("Since {since}, calls to {subject}{whose} are refused at once."),
                when,
            )
        }
        (Kind::Rule, _) => (
            format!("Since {since}, {}.", cause.summary),
            format!("Relief comes once the metric of the rule {subject} is back in order."),
        ),
        (Kind::Decoy | Kind::ChangedTools, _) => (
            format!("Since {since}, operators are looking into an alert that stops no work."),
            NO_TIME.to_owned(),
        ),
        (Kind::Lockdown, _) if cause.drill => (
            format!("Since {since}, a lockdown drill is running."),
            "It ends by itself within a minute.".to_owned(),
        ),
        (Kind::Lockdown, agent) => (
            format!(
                "Since {since}, {} is locked down.",
                agent.unwrap_or("the fleet")
            ),
            "Relief comes when an operator lifts the lockdown.".to_owned(),
        ),
        (Kind::Experiment, _) => (
            format!(
                "At {since}, the chaos experiment {subject} failed. Its faults have been taken back."
            ),
            NO_TIME.to_owned(),
        ),
        (Kind::DeadLetters, _) => (
            format!(
                "Since {since}, many records in {subject} cannot be read. They are kept as dead letters, and sound records go on."
            ),
            "Relief comes when their sender is mended; they can then be replayed.".to_owned(),
        ),
        (Kind::Escalation, _) => (
            format!(
                "At {since}, a call to {subject} failed in a way that its playbook leaves to a person."
            ),
            NO_TIME.to_owned(),
        ),
        (Kind::Grievance, _) => {
            let on = cause
                .component
                .as_ref()
                .map_or(String::new(), |component| format!(" on {component}"));
            (
                format!("Since {since}, {subject} is stuck{on}."),
                NO_TIME.to_owned(),
            )
        }
    };
    match (&cause.experiment, cause.kind) {
        (Some(_), Kind::Trip | Kind::DeadLetters | Kind::Escalation) => {
            (format!("{what} A chaos experiment caused this."), when)
        }
        _ => (what, when),
    }
}

/// Whether a model's `wording` has exactly the figures, times and `names` that `narrative` has, no
/// link, and a similar length.
pub fn keeps_the_facts<'a>(
    narrative: &str,
    wording: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> bool {
    fn figures(text: &str) -> BTreeSet<&str> {
        let runs = text.split(|c: char| !c.is_ascii_digit() && c != ':' && c != '.');
        runs.map(|run| run.trim_matches([':', '.']))
            .filter(|run| !run.is_empty())
            .collect()
    }
    figures(narrative) == figures(wording)
        && names
            .into_iter()
            .all(|name| narrative.contains(name) == wording.contains(name))
        && !wording.contains("://")
        && (narrative.len() / 2..=narrative.len() * 2).contains(&wording.len())
}
