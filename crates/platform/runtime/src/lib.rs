//! What every service shares: config, auth, telemetry, health and shutdown.

mod api_state;
pub mod auth;
pub mod call_stats;
mod cores;
mod health;
mod lifecycle;
mod listener;
pub mod metrics;
pub mod notify;
pub mod oauth;
mod problem;
mod runtime;
mod secret;
pub mod telemetry;
mod tls;
mod trace;
mod watch;

pub use api_state::ApiState;
pub use health::{Gate, Health};
pub use lifecycle::{Lifecycle, ShutdownConfig};
pub use listener::{App, Peer, Upgrading, converse};
pub use problem::{
    Problem, in_body_time, in_time, is_grpc, read_at_most, read_body, read_json, run_to_completion,
};
pub use runtime::{Ports, Runtime, check_address, open_port};
pub use secret::Secret;
pub use thymus_http::{client_for, install_crypto};
pub use tls::{Tls, TlsConfig};
pub use trace::{Trace, TraceParent};
pub use watch::FileWatch;
