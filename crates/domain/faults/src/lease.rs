//! What injectors write, and its fold. It is stored, so fields are only ever added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thymus_core::Millis;

use crate::{Aim, CallFault, KafkaFault};

/// One fault, until a time. Its injector renews it, so it does not outlast the injector for long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// The version of the stored format.
    pub version: u32,
    /// The experiment's id.
    pub run: String,
    /// When it runs out.
    pub until: Millis,
    /// What it does.
    pub effect: Effect,
}

/// What a lease does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Calls fail.
    Calls {
        /// The components, by the service that calls them.
        at: BTreeMap<String, Vec<String>>,
        /// What picks the calls.
        seed: u64,
        /// What happens to them.
        fault: Box<CallFault>,
    },
    /// The injectors' Kafka proxies break their clients' requests.
    Kafka {
        /// What picks the records and requests.
        seed: u64,
        /// What happens to them.
        fault: Box<KafkaFault>,
    },
    /// One of thymus's own services consumes slowly.
    Throttle {
        /// The service's name.
        service: String,
        /// The rate allowed on each replica.
        records_per_second: f64,
    },
    /// A broker's quota is set. It never expires, so this is its undo.
    Quota {
        /// The user that it binds.
        user: Option<String>,
        /// The client id that it binds.
        client_id: Option<String>,
        /// What was set, in bytes a second.
        set: f64,
        /// What was there before.
        earlier: Option<f64>,
    },
}

/// Voids an experiment's leases, also those that are renewed later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    /// The experiment's id.
    pub run: String,
    /// Who stopped it.
    pub by: String,
    /// When it was stopped.
    pub at: Millis,
}

/// One record. Each key has one kind, so compaction changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeaseRecord {
    /// A fault.
    Lease(Lease),
    /// An early end.
    Stop(Stop),
    /// A change to which calls an experiment hits.
    Adjust {
        /// The experiment's id.
        run: String,
        /// All changes so far.
        aim: Aim,
    },
}

impl LeaseRecord {
    /// The experiment that it is about.
    pub fn run(&self) -> &str {
        let (Self::Lease(Lease { run, .. })
        | Self::Stop(Stop { run, .. })
        | Self::Adjust { run, .. }) = self;
        run
    }
}

/// The current orders, by their records' keys.
#[derive(Clone, Debug, Default)]
pub struct LeaseRecords(BTreeMap<String, LeaseRecord>);

impl LeaseRecords {
    /// The key of an experiment's [`Stop`].
    pub fn stop_key(run: &str) -> String {
        format!("{run}/stop")
    }

    /// The key of an experiment's [`LeaseRecord::Adjust`].
    pub fn adjust_key(run: &str) -> String {
        format!("{run}/adjust")
    }

    /// Folds in a record. `None` is a tombstone.
    pub fn apply(&mut self, key: &str, order: Option<LeaseRecord>) {
        match order {
            Some(order) => self.0.insert(key.to_owned(), order),
            None => self.0.remove(key),
        };
    }

    /// Every order.
    pub fn all(&self) -> impl Iterator<Item = (&String, &LeaseRecord)> {
        self.0.iter()
    }

    /// Every lease, in force or not.
    pub fn leases(&self) -> impl Iterator<Item = (&String, &Lease)> {
        self.all().filter_map(|(key, order)| match order {
            LeaseRecord::Lease(lease) => Some((key, lease)),
            _ => None,
        })
    }

    /// What has stopped `run`.
    pub fn stop_of(&self, run: &str) -> Option<&Stop> {
        match self.0.get(&Self::stop_key(run))? {
            LeaseRecord::Stop(stop) => Some(stop),
            _ => None,
        }
    }

    /// How `run` has been adjusted.
    pub fn aim_of(&self, run: &str) -> Aim {
        match self.0.get(&Self::adjust_key(run)) {
            Some(LeaseRecord::Adjust { aim, .. }) => aim.clone(),
            _ => Aim::default(),
        }
    }

    /// Whether `lease` has neither run out nor been stopped.
    pub fn holds(&self, lease: &Lease, now: Millis) -> bool {
        now < lease.until && self.stop_of(&lease.run).is_none()
    }

    /// The leases that hold, as they have been adjusted.
    pub fn in_force(&self, now: Millis) -> BTreeMap<String, Lease> {
        let adjusted = |(key, lease): (&String, &Lease)| {
            let mut lease = lease.clone();
            if let Effect::Calls { fault, .. } = &mut lease.effect {
                fault.turn(&self.aim_of(&lease.run));
            }
            (key.clone(), lease)
        };
        self.leases()
            .filter(|(_, lease)| self.holds(lease, now))
            .map(adjusted)
            .collect()
    }
}
