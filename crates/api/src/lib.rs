//! The operator API: each operation, with its request and response types.
//!
//! An operation is declared once, in its feature's module here. The service that owns it gives
//! [`Routes`] a handler for it, and the commands and the MCP tools send it as a value. The console
//! derives what it relays, and the OpenAPI document, from [`operations`].

#![allow(
    missing_docs,
    reason = "doc comments here are the OpenAPI descriptions, so a name that says it all has none"
)]

#[macro_use]
mod operation;

pub mod activity;
pub mod agents;
pub mod backtests;
pub mod breakers;
pub mod chaos;
pub mod decoys;
pub mod fleet;
pub mod gym;
pub mod incidents;
pub mod lockdowns;
pub mod logs;
pub mod overrides;
pub mod overview;
mod plan;
pub mod playbooks;
pub mod replays;
pub mod reviews;
pub mod sign_in;

pub use self::operation::{
    All, Answer, Call, FromJson, Operation, Outgoing, Owner, Query, Raw, Refusal, RequestBody,
    Routes, Seconds, Segment, Spec, Unread, missing, openapi, read_field,
};
pub use self::plan::{NoQuery, PlanBody};

/// Every operation, in the order of the OpenAPI document.
pub fn operations() -> impl Iterator<Item = &'static Spec> {
    [
        fleet::OPERATIONS,
        overview::OPERATIONS,
        activity::OPERATIONS,
        breakers::OPERATIONS,
        incidents::OPERATIONS,
        overrides::OPERATIONS,
        reviews::OPERATIONS,
        lockdowns::OPERATIONS,
        decoys::OPERATIONS,
        chaos::OPERATIONS,
        replays::OPERATIONS,
        gym::OPERATIONS,
        backtests::OPERATIONS,
        agents::OPERATIONS,
        playbooks::OPERATIONS,
        logs::OPERATIONS,
    ]
    .into_iter()
    .flatten()
}
