//! The `thymus` binary, as its users run it. A scripted model server stands in for paid APIs.
//!
//! Most tests use an in-memory broker, and `make check` runs them. A test that needs Apache Kafka,
//! Ollama, Kubernetes or another part that the testbed installs is in a module named `outside`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod harness;

mod backend_faults;
mod bad_records;
mod breakers;
mod budgets;
mod chaos;
mod commands;
mod console;
mod costs;
mod critical;
mod cut_calls;
mod decoys;
mod egress;
mod fallback;
mod fleet;
mod ghosts;
mod grpc;
mod gym;
mod held_answers;
mod https;
mod in_memory_broker;
mod init;
mod limits;
mod lockdowns;
mod mcp;
mod metric_rules;
mod monitoring;
mod notifications;
mod openai;
mod orders;
mod parking;
mod planting;
mod playbooks;
mod privacy;
mod privacy_policies;
mod protocols;
mod proxy;
mod rate_limits;
mod refusals;
mod reload;
mod responses;
mod result_topics;
mod review_load;
mod reviews;
mod routing;
mod run;
mod schema_ids;
mod security;
mod sessions;
mod slow_calls;
mod stored;
mod stray_requests;
mod streams;
mod task_tools;
mod telemetry;
mod topics;
mod trust;
mod twin;
mod vault;
mod verify;

/// The files in which every test needs an outside part.
#[path = "."]
mod outside {
    mod agents;
    mod backup;
    mod chart;
    mod clocks;
    mod compose;
    mod delivery;
    mod image;
    mod install;
    mod kubernetes;
    mod managed_kafka;
    mod manual;
    mod network_policies;
    mod python_clients;
    pub mod recipes;
    mod registry;
    mod sdks;
    mod session_snapshots;
    mod sign_in;
    mod state_topics;
}

// The scanner's own tests make a fresh secret of every form.
#[allow(dead_code)]
#[path = "../../crates/domain/privacy/tests/scan/keys.rs"]
mod keys;
#[allow(dead_code)]
#[path = "../../crates/domain/privacy/tests/scan/samples.rs"]
mod samples;
#[allow(dead_code)]
#[path = "../../crates/domain/privacy/tests/scan/wrappers.rs"]
mod wrappers;
