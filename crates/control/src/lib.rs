//! The fleet's decisions, as pure folds. There is no I/O and no clock in this crate.
//!
//! Replicas report what they see. Every coordinator reads all reports, and proposes the next
//! version of an [`Entry`]. The log settles which proposal stands, and everyone folds it the same way.

mod component;
mod entry;
pub mod lockdown;
mod narrative;
mod outbox;
mod overrides;
mod register;
mod reports;
mod rule;
mod standing;
mod watch;

pub use component::Order;
pub use entry::{Entry, Halt, Name};
pub use narrative::time;
pub use outbox::{Delivery, Outbox, Sink};
pub use overrides::{Action, InForce, Override, Relief};
pub use register::{Register, Revised};
pub use reports::Reports;
pub use rule::Rule;
pub use standing::Standing;
pub use watch::{MOST_SUBJECTS, Watch};
