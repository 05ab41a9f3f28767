//! Chaos across the fleet: injectors write leases to a [`LeaseStore`], and replicas [`obey`] them and
//! report their hits.

mod leases;
mod target;

use thymus_faults::OptIn;
use thymus_kafka::{Access, TopicKind, TopicSpec, Topics};

pub use self::leases::{LeaseStore, restore_quota};
pub use self::target::{apply, obey};

/// The name of the experiments that make one component fail, which responders may start and stop.
pub const SIMULATION: &str = "simulate-failure";

/// Holds the leases, and the orders about them.
pub fn leases_topic(topics: &Topics) -> String {
    topics.named("internal.chaos.leases")
}

/// Holds what each lease has done on each replica.
pub fn hits_topic(topics: &Topics) -> String {
    topics.named("internal.chaos.hits")
}

/// Holds each run's report.
pub fn runs_topic(topics: &Topics) -> String {
    topics.named("internal.chaos.runs")
}

/// The topics that `service` uses as a target. There are none unless it has opted in.
pub fn topics(topics: &Topics, service: &str, opt_in: &OptIn) -> Vec<TopicSpec> {
    let both = [
        (leases_topic(topics), Access::Read),
        (hits_topic(topics), Access::Write),
    ];
    both.into_iter()
        .filter(|_| opt_in.concerns(service))
        .map(|(name, access)| TopicSpec::new(name, TopicKind::State, access))
        .collect()
}
