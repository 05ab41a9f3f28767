//! Faults in calls, and the leases that bound them. Nothing here talks to Kafka, so anything can embed it.
//!
//! [`LeaseRecords`] folds what injectors have written. A replica's [`Faults`] take up the leases that its
//! own [`OptIn`] allows, and pick the calls to [`Hit`] by a seeded hash.

mod body;
mod effect;
mod fault;
mod fine_timer;
mod hit;
mod kafka;
mod lease;
mod opt_in;
mod table;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;

pub use body::Shaped;
pub use effect::Denial;
pub use fault::{Aim, CallFault, DEFAULT_PERCENT, PRIMARY};
pub use hit::Hit;
pub use kafka::{KafkaFault, KafkaFaultKind, KafkaRequest};
pub use lease::{Effect, Lease, LeaseRecord, LeaseRecords, Stop};
pub use opt_in::OptIn;
pub use table::Faults;
pub use tally::{Attempt, Counts};
pub use timeline::{MOST_PHASES, Phase};

/// Names the experiment, in a record that it has made and in a response that it has changed.
pub const EXPERIMENT_HEADER: &str = "thymus-chaos-experiment";
