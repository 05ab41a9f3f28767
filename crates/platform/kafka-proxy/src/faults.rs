//! The faults in force: what each picks, by a seeded hash, and what it has done.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use kafka_protocol::ResponseError;
use parking_lot::Mutex;
use thymus_core::SeededRng;
use thymus_faults::{Counts, Effect, KafkaFault, KafkaFaultKind as Kind, KafkaRequest, Lease};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::directory::Client;
use crate::{Proxy, limits};

/// How long a partition is without a leader.
const ELECTION: Duration = Duration::from_millis(500);
/// For how long a throttle's unused allowance is kept.
const BURST: Duration = Duration::from_millis(250);
const HIGHEST_ERROR_CODE: i16 = 255;

/// A partition of a topic, whose name is empty if it is not known.
pub type Partition = (Arc<str>, i32);

/// The code of an error of Kafka's protocol, by a name such as `NOT_ENOUGH_REPLICAS`.
pub fn error_code(name: &str) -> Option<i16> {
    let name = name.replace(['_', '-'], "");
    let errors = (-1..=HIGHEST_ERROR_CODE).filter_map(ResponseError::try_from_code);
    let mut known = errors.filter(|error| !matches!(error, ResponseError::Unknown(_)));
    known
        .find(|error| format!("{error:?}").eq_ignore_ascii_case(&name))
        .map(|error| error.code())
}

#[derive(Default)]
pub struct Faults(ArcSwap<BTreeMap<String, Arc<Fault>>>);

impl Faults {
    pub fn obey(
        &self,
        leases: &BTreeMap<String, Lease>,
        allows: impl Fn(&KafkaFault) -> bool,
    ) -> Vec<(String, Counts)> {
        let old = self.0.load_full();
        let mut new = BTreeMap::new();
        for (key, lease) in leases {
            if let Effect::Kafka { seed, fault } = &lease.effect
                && fault.check().is_ok()
                && allows(fault)
            {
                let fresh = || Arc::new(Fault::new((**fault).clone(), *seed));
                new.insert(key.clone(), old.get(key).cloned().unwrap_or_else(fresh));
            }
        }
        self.0.store(Arc::new(new.clone()));
        for (key, fault) in old.iter() {
            new.entry(key.clone()).or_insert_with(|| {
                fault.ended.cancel();
                fault.state.lock().counts.ended = true;
                fault.clone()
            });
        }
        let counts = |(key, fault): (_, Arc<Fault>)| (key, fault.state.lock().counts.clone());
        new.into_iter().map(counts).collect()
    }
}

impl Proxy {
    /// The faults that act on a `request` of `client`, which may name its `group`.
    pub(crate) fn faults_for(
        &self,
        request: KafkaRequest,
        client: &Client,
        group: Option<&str>,
    ) -> Vec<Arc<Fault>> {
        let is_in = |chosen: &str| {
            group.map_or_else(
                || self.directory.is_only_in(client, chosen),
                |it| it == chosen,
            )
        };
        let fits = |it: &&Arc<Fault>| {
            it.spec.acts_on(request)
                && it
                    .spec
                    .client_id
                    .as_ref()
                    .is_none_or(|id| **id == *client.id)
                && it.spec.group.as_deref().is_none_or(is_in)
        };
        self.faults
            .0
            .load()
            .values()
            .filter(fits)
            .cloned()
            .collect()
    }

    pub(crate) fn covers(&self, fault: &Fault, (topic, number): &Partition) -> bool {
        !topic.is_empty()
            && fault
                .spec
                .topic
                .as_ref()
                .is_none_or(|chosen| **chosen == **topic)
            && fault
                .spec
                .partition
                .is_none_or(|chosen| i32::from(chosen) == *number)
            && !self.spares(topic)
    }

    /// What `faults` do to one request about `partitions`.
    pub(crate) fn decide(
        &self,
        faults: &[Arc<Fault>],
        request: KafkaRequest,
        partitions: &[Partition],
    ) -> Decision {
        let mut decision = Decision::default();
        for fault in faults {
            let mut covered = partitions.iter().filter(|it| self.covers(fault, it));
            let mut picks = || fault.picks_request(request, covered.next()?);
            match fault.spec.fault {
                Kind::Disconnect => decision.breaks_before |= picks().is_some(),
                Kind::LostAck => decision.breaks_after |= picks().is_some(),
                Kind::Latency => {
                    let delay = picks().map(|mut rng| fault.spec.delay(rng.fraction()));
                    decision
                        .delays
                        .extend(delay.map(|delay| (fault.clone(), delay)));
                }
                _ => {
                    let refused = |it: &Partition| Some((it.clone(), fault.refusal(request, it)?));
                    decision.answers.extend(covered.filter_map(refused));
                }
            }
        }
        decision
    }

    /// The partitions that are without a leader now, as `client` sees it.
    pub(crate) fn leaderless(&self, client: &Client) -> Vec<Partition> {
        let faults = [KafkaRequest::Produce, KafkaRequest::Fetch].into_iter();
        let mut all = Vec::new();
        for fault in faults.flat_map(|request| self.faults_for(request, client, None)) {
            let elections = &mut fault.state.lock().elections;
            elections.retain(|_, began| began.elapsed() < ELECTION);
            all.extend(elections.keys().cloned());
        }
        all
    }
}

#[derive(Default)]
pub struct Decision {
    /// Whether the connection breaks before the message is passed on.
    pub breaks_before: bool,
    /// Whether it breaks in place of the reply.
    pub breaks_after: bool,
    pub delays: Vec<(Arc<Fault>, Duration)>,
    /// The partitions that the proxy answers for, each with its error code.
    pub answers: HashMap<Partition, i16>,
}

pub struct Fault {
    pub spec: KafkaFault,
    seed: u64,
    error: Option<i16>,
    ended: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    counts: Counts,
    /// How many requests of a kind there have been about a partition.
    turns: HashMap<SeededRng, u64>,
    elections: HashMap<Partition, Instant>,
    /// When what a throttle has let through is paid for: the writes, and the reads.
    paid_until: [Option<Instant>; 2],
}

impl Fault {
    fn new(spec: KafkaFault, seed: u64) -> Self {
        Self {
            error: spec.error.as_deref().and_then(error_code),
            spec,
            seed,
            ended: CancellationToken::new(),
            state: Mutex::default(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Sleeps for `time`, or until the fault ends.
    pub async fn hold(&self, time: Duration) {
        self.ended.run_until_cancelled(sleep(time)).await;
    }

    fn count(&self, seen: u64, is_hit: bool) {
        let counts = &mut self.state.lock().counts;
        counts.seen += seen;
        counts.hit += seen * u64::from(is_hit);
    }

    fn picks(&self, mut rng: SeededRng) -> Option<SeededRng> {
        let is_hit = rng.fraction() * 100.0 < self.spec.share();
        self.count(1, is_hit);
        is_hit.then_some(rng)
    }

    fn rng(&self, (topic, number): &Partition) -> SeededRng {
        SeededRng::new(self.seed).with(&**topic).and(*number as u64)
    }

    /// The same seed picks the same records, however they are fetched.
    pub fn picks_record(&self, partition: &Partition, offset: i64) -> Option<SeededRng> {
        self.picks(self.rng(partition).and(offset as u64))
    }

    /// The same seed picks the same turns among a partition's requests.
    pub fn picks_request(&self, request: KafkaRequest, partition: &Partition) -> Option<SeededRng> {
        let rng = self.rng(partition).and(request as u64);
        let turn = {
            let turns = &mut self.state.lock().turns;
            if turns.len() >= limits::TABLE_ENTRIES {
                turns.clear();
            }
            *turns.entry(rng).and_modify(|turn| *turn += 1).or_default()
        };
        self.picks(rng.and(turn))
    }

    /// The code that the proxy answers with in the broker's place.
    fn refusal(&self, request: KafkaRequest, partition: &Partition) -> Option<i16> {
        let picks = || self.picks_request(request, partition);
        match self.spec.fault {
            Kind::LostCommit => picks().map(|_| 0),
            Kind::BrokerError => picks().map(|_| {
                let retriable = match request {
                    KafkaRequest::Produce => ResponseError::NotEnoughReplicas,
                    KafkaRequest::Fetch => ResponseError::KafkaStorageError,
                    _ => ResponseError::CoordinatorLoadInProgress,
                };
                self.error.unwrap_or(retriable.code())
            }),
            Kind::LeaderElection => {
                let began = self.state.lock().elections.get(partition).copied();
                if began.is_some_and(|began| began.elapsed() < ELECTION) {
                    self.count(1, true);
                } else {
                    picks()?;
                    let elections = &mut self.state.lock().elections;
                    elections.retain(|_, began| began.elapsed() < ELECTION);
                    elections.insert(partition.clone(), Instant::now());
                }
                Some(ResponseError::NotLeaderOrFollower.code())
            }
            _ => None,
        }
    }

    /// How long a throttle lets nothing more through.
    pub fn debt(&self, request: KafkaRequest) -> Duration {
        match self.state.lock().paid_until[request as usize] {
            _ if self.spec.rate().0 == 0.0 => Duration::MAX,
            Some(until) => until.saturating_duration_since(Instant::now()),
            None => Duration::ZERO,
        }
    }

    /// Charges a throttle for what it lets through.
    pub fn charge(&self, request: KafkaRequest, records: u64, bytes: usize) {
        const MOST_SECONDS: f64 = 7.0 * 86_400.0;
        let units = self
            .spec
            .bytes_per_second
            .map_or(records as f64, |_| bytes as f64);
        let price = Duration::from_secs_f64((units / self.spec.rate().0).min(MOST_SECONDS));
        self.count(records, true);
        let (now, paid) = (
            Instant::now(),
            &mut self.state.lock().paid_until[request as usize],
        );
        let oldest = now.checked_sub(BURST).unwrap_or(now);
        *paid = Some(paid.map_or(now, |until| until.max(oldest)) + price);
    }
}
