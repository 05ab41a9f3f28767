//! The records of the internal topics.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use thymus_fleet::verification::{Reply, Submission};

use super::samples::{self, check};
use crate::harness::*;

enum Opener {
    Here(fn(&str)),
    /// The test in this file, since the type is private or the record takes a service to read.
    In(&'static str),
}
use Opener::{Here, In};

const SERVICES: Opener = In("tests/e2e/stored/services.rs");
const GATEWAY: Opener = In("services/gateway/src/hand_off/stored.rs");
const LAB: Opener = In("services/lab/src/backtests/stored.rs");
const VERIFIER: Opener = In("services/verifier/src/stored.rs");

const TOPICS: &[(&str, Opener)] = &[
    ("breaker.reports", Here(check::<thymus_breaker::Report>)),
    ("breaker.state", Here(check::<thymus_coordination::Entry>)),
    ("chaos.hits", Here(check::<thymus_faults::Counts>)),
    ("chaos.leases", Here(check::<thymus_faults::LeaseRecord>)),
    ("chaos.runs", Here(check::<thymus_api::chaos::Report>)),
    (
        "console.incidents",
        Here(check::<thymus_incidents::Incident>),
    ),
    (
        "console.overrides",
        Here(check::<thymus_coordination::Override>),
    ),
    (
        "console.pulses",
        Here(check::<thymus_runtime::call_stats::CallStats>),
    ),
    ("console.spend", Here(check::<thymus_console::DaySpend>)),
    (
        "gateway.escalations",
        Here(check::<thymus_fleet::playbooks::Escalation>),
    ),
    (
        "gateway.tools",
        Here(check::<thymus_fleet::known_tools::KnownTools>),
    ),
    ("hand-offs.QUEUE.calls", GATEWAY),
    ("hand-offs.QUEUE.replies", GATEWAY),
    ("hand-offs.QUEUE.tickets", GATEWAY),
    ("honey.marks", Here(marks)),
    (
        "honey.reports",
        In("crates/engine/fleet/src/tripwire/link/stored.rs"),
    ),
    (
        "honey.state",
        Here(check::<thymus_decoys::lockdown::CaseState>),
    ),
    ("honey.vault", In("services/sentinel/src/vault/stored.rs")),
    ("lab.actions", Here(check::<thymus_autonomy::Action>)),
    ("lab.agents", Here(check::<thymus_autonomy::Agent>)),
    ("lab.backtests", LAB),
    ("lab.captures", Here(check::<thymus_sandbox::Capture>)),
    ("lab.content", Here(plans_and_reports)),
    ("lab.evidence", LAB),
    ("lab.inputs", Here(check::<(String, Value)>)),
    ("lab.playbook-versions", Here(playbook_versions)),
    (
        "lab.playbooks",
        Here(check::<thymus_playbook::PlaybookStages>),
    ),
    ("lab.runs", LAB),
    ("router.parked.LANE", SERVICES),
    ("router.sessions", Here(sessions)),
    ("router.spend", In("services/router/src/budget/stored.rs")),
    ("verifier.deferred", Here(check::<Submission>)),
    ("verifier.dossiers", VERIFIER),
    ("verifier.questions", Here(questions)),
    ("verifier.replies", Here(check::<Reply>)),
    ("verifier.samples", Here(check::<Submission>)),
    ("verifier.state", VERIFIER),
    ("verifier.submissions", Here(check::<Submission>)),
];

fn marks(topic: &str) {
    for sample in samples::of(topic) {
        let mark: thymus_decoys::Mark = samples::open(topic, &sample.value);
        assert_eq!(Some(mark.key()), sample.key);
    }
}

fn plans_and_reports(topic: &str) {
    for sample in samples::of(topic) {
        if sample.value.get("cells").is_some() {
            samples::open::<thymus_evaluation::gym::Report>(topic, &sample.value);
        } else {
            samples::open::<thymus_evaluation::gym::Plan>("gym plan", &sample.value);
        }
    }
}

/// A promotion leans on the digest, so the text must still give it.
fn playbook_versions(topic: &str) {
    check::<thymus_playbook::Version>(topic);
    for samples::Sample { value, .. } in samples::of(topic) {
        let playbook = thymus_playbook::Playbook::parse(value["text"].text(), topic);
        assert_eq!(playbook.unwrap().digest(), value["digest"]);
    }
}

/// Only the key counts. Each sample is of the session `diary`.
fn sessions(topic: &str) {
    for sample in samples::of(topic) {
        assert_eq!(sample.key, Some(thymus_router::session_key("diary")));
    }
}

/// A question is the bare id of a check.
fn questions(topic: &str) {
    let checks = samples::of("verifier.state");
    for sample in samples::of(topic) {
        assert!(checks.iter().any(|check| check.value["id"] == sample.value));
    }
}

#[test]
fn every_record_opens_whole() {
    let fails = |open: fn(&str), topic: &str| std::panic::catch_unwind(|| open(topic)).is_err();
    let failed: Vec<_> = TOPICS
        .iter()
        .filter(|(topic, opener)| matches!(opener, Here(open) if fails(*open, topic)))
        .map(|(topic, _)| topic)
        .collect();
    assert!(failed.is_empty(), "{failed:?}");
}

#[test]
fn every_internal_topic_has_samples_and_a_test_that_opens_them() {
    // Hand-offs have topics only where there is a key.
    let key = samples::released("files/state-export-key.txt").remove(0);
    let config = json!({"playbooks": {"key_file": key}});
    let name = |row: &Value| {
        let topic = row["topic"].text();
        let internal = topic.strip_prefix("thymus.internal.");
        assert!(internal.is_some() || row["holds"] != "state", "{topic}");
        Some(match Vec::from_iter(internal?.split('.'))[..] {
            ["router", "parked", _] => "router.parked.LANE".to_owned(),
            ["hand-offs", _, part] => format!("hand-offs.QUEUE.{part}"),
            _ => internal?.to_owned(),
        })
    };
    let topics = thymus(&config, "topics --json").exits(0).rows();
    assert_eq!(
        BTreeSet::from_iter(topics.iter().filter_map(name)),
        BTreeSet::from_iter(TOPICS.iter().map(|(topic, _)| topic.to_string())),
    );
    for (topic, opener) in TOPICS {
        assert!(!samples::of(topic).is_empty());
        if let In(file) = opener {
            assert_holds(
                &std::fs::read_to_string(in_repository(file)).unwrap(),
                topic,
            );
        }
    }
}

#[test]
fn a_lost_field_or_a_changed_value_is_noticed_and_a_new_field_is_not() {
    let stored = json!({"a/b": 1, "list": [{"x": null}]});
    for (written, lost) in [
        (
            json!({"a/b": 1, "list": [{"x": null, "y": 2}], "z": 3}),
            &[][..],
        ),
        (json!({"a/b": 2, "list": [{"x": null}]}), &["/a~1b"]),
        (json!({"a/b": 1, "list": [{}]}), &["/list/0/x"]),
        (json!({"a/b": 1, "list": [{"x": null}, {}]}), &["/list"]),
    ] {
        assert_eq!(samples::lost(&stored, &written), lost);
    }
}
