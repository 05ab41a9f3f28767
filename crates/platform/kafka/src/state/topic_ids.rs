//! Asks the cluster for the ids of a service's state topics. A topic that is deleted and made again
//! keeps its name and may reach the same offsets, but it gets a new id. The rdkafka crate does not
//! show ids, so one request for all the topics goes over a connection of our own.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, TopicName};
use kafka_protocol::protocol::StrBytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::settings::Settings;
use crate::wire::Wire;

const ASK_EVERY: Duration = Duration::from_millis(500);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// How long a quick look-up waits, before its caller relies on the offsets alone.
const LOOK_UP_LIMIT: Duration = Duration::from_millis(250);
/// The first version of the request that has topic ids, from Kafka 2.8.
const METADATA_VERSION: i16 = 10;

/// What the cluster says of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Identity {
    Id(u128),
    Missing,
    /// No broker answers, or it has no ids.
    Unknown,
}

impl Identity {
    pub fn id(self) -> Option<u128> {
        match self {
            Self::Id(id) => Some(id),
            Self::Missing | Self::Unknown => None,
        }
    }

    /// Whether it shows that the topic which had the id `known` is gone.
    pub fn contradicts(self, known: Option<u128>) -> bool {
        self == Self::Missing || self.id().zip(known).is_some_and(|(now, was)| now != was)
    }
}

struct Answer {
    asked: Instant,
    /// None if the request failed.
    topics: Option<HashMap<String, Identity>>,
}

impl Answer {
    fn of(&self, topic: &str) -> Identity {
        let found = self.topics.as_ref().and_then(|all| all.get(topic));
        found.copied().unwrap_or(Identity::Unknown)
    }
}

/// The ids of the topics that are watched. Clones share it.
#[derive(Clone)]
pub(crate) struct TopicIds(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    watched: Mutex<BTreeSet<String>>,
    /// Notified when someone waits for the next answer.
    wanted: Notify,
    latest: watch::Sender<Answer>,
}

impl TopicIds {
    /// It connects only once a topic is watched.
    pub fn new(settings: Arc<Settings>) -> Self {
        Self(Arc::new(Shared {
            settings,
            watched: Mutex::default(),
            wanted: Notify::new(),
            latest: watch::Sender::new(Answer {
                asked: Instant::now(),
                topics: None,
            }),
        }))
    }

    /// Asks about `topic` from now on.
    pub(super) fn watch(&self, topic: &str) -> Self {
        let mut watched = self.0.watched.lock();
        if watched.is_empty() {
            tokio::spawn(keep_asking(Arc::downgrade(&self.0)));
        }
        watched.insert(topic.to_owned());
        self.clone()
    }

    /// Waits for the next regular answer.
    pub(super) async fn changed(&self, topic: &str) -> Identity {
        self.asked_after(Instant::now(), topic).await
    }

    /// Asks at once, and waits for the answer.
    pub(super) async fn next(&self, topic: &str) -> Identity {
        let now = Instant::now();
        self.0.wanted.notify_one();
        self.asked_after(now, topic).await
    }

    /// Like `next`, but it does not wait for a connection that fails or hangs.
    pub(super) async fn look_up(&self, topic: &str) -> Identity {
        if self.0.latest.borrow().topics.is_none() {
            return Identity::Unknown;
        }
        let answer = timeout(LOOK_UP_LIMIT, self.next(topic)).await;
        answer.unwrap_or(Identity::Unknown)
    }

    async fn asked_after(&self, time: Instant, topic: &str) -> Identity {
        let mut latest = self.0.latest.subscribe();
        let answer = latest.wait_for(|answer| answer.asked >= time).await;
        answer.map_or(Identity::Unknown, |answer| answer.of(topic))
    }
}

async fn keep_asking(shared: Weak<Shared>) {
    let mut connection = None;
    while let Some(shared) = shared.upgrade() {
        let (asked, this, open) = (Instant::now(), shared.clone(), connection.take());
        let topics = match tokio::task::spawn_blocking(move || this.ask(open)).await {
            Ok(Ok((wire, topics))) => {
                connection = Some(wire);
                Some(topics)
            }
            // The other clients say why Kafka cannot be reached.
            Ok(Err(error)) => {
                tracing::debug!("cannot fetch the state topics' ids: {error:#}");
                None
            }
            Err(_) => return,
        };
        shared.latest.send_replace(Answer { asked, topics });
        match connection {
            Some(_) => _ = timeout(ASK_EVERY, shared.wanted.notified()).await,
            None => sleep(RECONNECT_AFTER).await,
        }
    }
}

impl Shared {
    /// Sends one metadata request. It blocks.
    fn ask(&self, open: Option<Wire>) -> Result<(Wire, HashMap<String, Identity>)> {
        let mut wire = open.map_or_else(|| self.connect(), Ok)?;
        let named = |topic: &String| {
            let name = TopicName(StrBytes::from_string(topic.clone()));
            MetadataRequestTopic::default().with_name(Some(name))
        };
        let request = MetadataRequest::default()
            .with_topics(Some(self.watched.lock().iter().map(named).collect()))
            .with_allow_auto_topic_creation(false);
        let topics = wire.ask(&request, METADATA_VERSION)?.topics;
        let identities = topics.into_iter().filter_map(|topic| {
            let is_missing = topic.error_code == ResponseError::UnknownTopicOrPartition.code();
            let identity = match topic.topic_id.as_u128() {
                _ if is_missing => Identity::Missing,
                0 => Identity::Unknown,
                id => Identity::Id(id),
            };
            Some((topic.name?.to_string(), identity))
        });
        Ok((wire, identities.collect()))
    }

    /// The brokers are tried in a random order, so that one which hangs is not chosen every time.
    fn connect(&self) -> Result<Wire> {
        let listed = &self.settings.config.bootstrap_servers;
        let mut brokers: Vec<_> = listed.split([',', ' ']).collect();
        fastrand::shuffle(&mut brokers);
        Wire::open(&brokers.join(","), &self.settings)
    }
}
