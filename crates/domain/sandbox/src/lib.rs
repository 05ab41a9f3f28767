//! A mock API for an agent that is not trusted yet, and the audit of its calls. Nothing here can
//! reach a network.
//!
//! A [`Request`] is named by its `label`. [`Mocks`] answer it from stubs, into which recordings
//! (`har`) and examples (`openapi`) are turned as they are read. A [`Capture`] keeps its headers,
//! with credentials masked.
//!
//! A pattern that permits must hold for all that a request does: see [`is_match`]. One that forbids
//! need hold only for something that it may do: see [`may_be`].

mod body;
mod capture;
mod forbidden;
mod har;
mod label;
mod mcp;
mod method_override;
mod mock;
mod openapi;

pub use capture::{Capture, Header};
pub use forbidden::{is_surely, may_be};
pub use label::{Request, check_patterns, is_match};
pub use mock::{MockSpec, Mocks};

/// Why a call that no stub matches has no answer.
pub const UNMATCHED: &str = "the agent is sandboxed, and no mock has an answer to this call, so \
                             it went nowhere; add a stub, a recording or an example";
/// Why a tunnel is refused.
pub const NO_TUNNEL: &str = "the agent is sandboxed, and a tunnel would reach a real host; call \
                             the tool over plain HTTP through thymus";
