//! A fault on Kafka's wire, as people write it. It is stored, so fields are only ever added.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::DEFAULT_PERCENT;

const LATENCY: Duration = Duration::from_secs(1);
const MOST_LATENCY: Duration = Duration::from_secs(3600);
const RECORDS_PER_SECOND: f64 = 10.0;
const NAME_BYTES: usize = 255;

/// What goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KafkaFaultKind {
    /// A consumer gets a record twice.
    Duplicate,
    /// A consumer gets a record whose value is spoiled.
    Corrupt,
    /// A consumer gets a record that names a schema which no registry has.
    UnknownSchema,
    /// A partition has no leader for a moment.
    LeaderElection,
    /// A request is answered with an error.
    BrokerError,
    /// A reply is late.
    Latency,
    /// Records flow at a set rate.
    Throttle,
    /// A write lands, and its reply does not.
    LostAck,
    /// A commit is acknowledged, and is not kept.
    LostCommit,
    /// A member is put out of its group.
    Rebalance,
    /// A connection breaks.
    Disconnect,
}

/// The requests that faults act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KafkaRequest {
    /// A producer writes.
    Produce,
    /// A consumer reads.
    Fetch,
    /// A consumer commits offsets.
    Commit,
    /// A consumer tells its group that it lives.
    Heartbeat,
}

impl KafkaFaultKind {
    /// The name of each, in the order of the variants.
    pub const NAMES: [&str; 11] = [
        "duplicate",
        "corrupt",
        "unknown-schema",
        "leader-election",
        "broker-error",
        "latency",
        "throttle",
        "lost-ack",
        "lost-commit",
        "rebalance",
        "disconnect",
    ];

    /// As people write it.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    fn requests(self) -> &'static [KafkaRequest] {
        use KafkaRequest::{Commit, Fetch, Heartbeat, Produce};
        match self {
            Self::Duplicate | Self::Corrupt | Self::UnknownSchema => &[Fetch],
            Self::LeaderElection | Self::Throttle => &[Produce, Fetch],
            Self::BrokerError | Self::Latency | Self::Disconnect => &[Produce, Fetch, Commit],
            Self::LostAck => &[Produce],
            Self::LostCommit => &[Commit],
            Self::Rebalance => &[Heartbeat],
        }
    }
}

/// A fault, and whom it hits. A request must fit every selector that is set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaFault {
    /// What goes wrong.
    pub fault: KafkaFaultKind,
    /// Only this topic.
    pub topic: Option<String>,
    /// Only this partition of it.
    pub partition: Option<u16>,
    /// Only the members of this consumer group.
    pub group: Option<String>,
    /// Only the clients with this id.
    pub client_id: Option<String>,
    /// Only these requests.
    pub requests: Option<KafkaRequest>,
    /// The share of the records or requests that is hit.
    pub percent: Option<f64>,
    /// How long it lasts.
    #[serde(default, with = "humantime_serde")]
    pub duration: Option<Duration>,
    /// How late a reply is.
    #[serde(default, with = "humantime_serde")]
    pub latency: Option<Duration>,
    /// By up to how much more or less.
    #[serde(default, with = "humantime_serde")]
    pub jitter: Option<Duration>,
    /// The name of the broker's error.
    pub error: Option<String>,
    /// The rate of a throttle, in records.
    pub records_per_second: Option<f64>,
    /// The rate of a throttle, in the bytes of keys and values.
    pub bytes_per_second: Option<u32>,
}

impl KafkaFault {
    /// One with no selector and every default.
    pub fn new(fault: KafkaFaultKind) -> Self {
        Self {
            fault,
            topic: None,
            partition: None,
            group: None,
            client_id: None,
            requests: None,
            percent: None,
            duration: None,
            latency: None,
            jitter: None,
            error: None,
            records_per_second: None,
            bytes_per_second: None,
        }
    }

    /// Fails, with the fix, on keys that make no sense together.
    pub fn check(&self) -> Result<(), &'static str> {
        use KafkaFaultKind::{BrokerError, Latency, Rebalance, Throttle};
        let names = || {
            [&self.topic, &self.group, &self.client_id]
                .into_iter()
                .flatten()
        };
        let rates = [
            self.records_per_second,
            self.bytes_per_second.map(f64::from),
        ];
        let rates = || rates.into_iter().flatten();
        let times = || [self.latency, self.jitter].into_iter().flatten();
        let rules = [
            (
                names().count() > 0,
                "`kafka` needs a `topic`, a `group` or a `client_id`",
            ),
            (
                names().all(|name| (1..=NAME_BYTES).contains(&name.len())),
                "`topic`, `group` and `client_id` may have 1 to 255 bytes",
            ),
            (
                self.partition.is_none() || (self.topic.is_some() && self.fault != Rebalance),
                "`partition` needs a `topic`, and a fault other than rebalance",
            ),
            (
                self.requests
                    .is_none_or(|it| self.fault.requests().contains(&it)),
                "that fault does not act on those `requests`; leave the key out",
            ),
            (
                (0.0..=100.0).contains(&self.share()),
                "`percent` must be from 0 to 100",
            ),
            (
                times().count() == 0 || self.fault == Latency,
                "`latency` and `jitter` are for the fault latency",
            ),
            (
                times().all(|time| time <= MOST_LATENCY),
                "`latency` and `jitter` may be 1h at most",
            ),
            (
                self.error.is_none() || self.fault == BrokerError,
                "`error` is for the fault broker-error",
            ),
            (
                rates().count() <= usize::from(self.fault == Throttle),
                "the fault throttle takes `records_per_second` or `bytes_per_second`, and no other fault does",
            ),
            (
                rates().all(|rate| (0.0..=1e10).contains(&rate)),
                "`records_per_second` must be from 0 to 10,000,000,000",
            ),
            (
                self.percent.is_none() || self.fault != Throttle,
                "a throttle takes a rate, and no `percent`",
            ),
        ];
        rules
            .iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, fix)| Err(fix))
    }

    /// Whether it acts on `request`. An error that is named goes to producers unless others are
    /// chosen, since few errors make sense for all requests.
    pub fn acts_on(&self, request: KafkaRequest) -> bool {
        match self
            .requests
            .or(self.error.as_ref().map(|_| KafkaRequest::Produce))
        {
            Some(chosen) => chosen == request,
            None => self.fault.requests().contains(&request),
        }
    }

    /// The percentage that is hit.
    pub fn share(&self) -> f64 {
        use KafkaFaultKind::{Latency, Rebalance, Throttle};
        let is_total = matches!(self.fault, Latency | Rebalance | Throttle);
        self.percent
            .unwrap_or(if is_total { 100.0 } else { DEFAULT_PERCENT })
    }

    /// How late a reply is, for a `fraction` from 0 to 1.
    pub fn delay(&self, fraction: f64) -> Duration {
        let jitter = self.jitter.unwrap_or_default();
        (self.latency.unwrap_or(LATENCY) + jitter.mul_f64(2.0 * fraction)).saturating_sub(jitter)
    }

    /// A throttle's rate, and its unit.
    pub fn rate(&self) -> (f64, &'static str) {
        match self.bytes_per_second {
            Some(rate) => (rate.into(), "bytes"),
            None => (
                self.records_per_second.unwrap_or(RECORDS_PER_SECOND),
                "records",
            ),
        }
    }
}

impl Display for KafkaFault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (name, share, (rate, unit)) = (self.fault.name(), self.share(), self.rate());
        match (self.fault, &self.error) {
            (KafkaFaultKind::Throttle, _) => write!(f, "{name} to {rate} {unit} a second"),
            (KafkaFaultKind::Latency, _) => {
                write!(f, "{name} of {:?} at {share}%", self.delay(0.5))
            }
            (_, Some(error)) => write!(f, "{name} {error} at {share}%"),
            _ => write!(f, "{name} at {share}%"),
        }?;
        let partition = self.partition.map(|number| number.to_string());
        let requests = self.requests.map(|it| format!("{it:?}").to_lowercase());
        for (what, name) in [
            ("topic", &self.topic),
            ("partition", &partition),
            ("group", &self.group),
            ("client", &self.client_id),
            ("only on", &requests),
        ] {
            name.iter()
                .try_for_each(|name| write!(f, ", {what} {name}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_name_reads_as_its_fault_and_a_mistake_names_its_fix() {
        let read = |json| serde_json::from_value::<KafkaFault>(json).unwrap();
        for name in KafkaFaultKind::NAMES {
            let fault = read(json!({"fault": name, "topic": "t"}));
            assert_eq!((fault.fault.name(), fault.check()), (name, Ok(())));
        }
        for (fault, fix) in [
            (json!({"fault": "corrupt"}), "needs a `topic`"),
            (
                json!({"fault": "corrupt", "group": "g", "partition": 1}),
                "`partition`",
            ),
            (
                json!({"fault": "corrupt", "topic": "t", "requests": "produce"}),
                "`requests`",
            ),
            (
                json!({"fault": "corrupt", "topic": "t", "percent": 101}),
                "0 to 100",
            ),
            (
                json!({"fault": "corrupt", "topic": "t", "latency": "1s"}),
                "fault latency",
            ),
            (
                json!({"fault": "corrupt", "topic": "t", "bytes_per_second": 1}),
                "no other",
            ),
            (
                json!({"fault": "throttle", "topic": "t", "percent": 1}),
                "no `percent`",
            ),
        ] {
            assert!(read(fault).check().unwrap_err().contains(fix), "{fix}");
        }
    }
}
