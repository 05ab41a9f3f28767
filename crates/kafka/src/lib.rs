//! The one way to Kafka: consumer loop, producer, state logs and topics.

mod admin;
mod announcer;
mod client;
mod codec;
mod config;
pub mod consumer;
mod dead_letters;
mod in_memory;
mod lag;
mod lines;
mod metrics;
mod producer;
mod record;
mod registry;
mod retry;
mod state;
mod tail;
mod topics;
mod trace_log;

pub use admin::{Cluster, TopicReport};
pub use announcer::Announcer;
pub use client::Kafka;
pub use codec::{Codec, Encoder};
pub use config::{Format, KafkaConfig, RegistryConfig};
pub use in_memory::{IN_MEMORY_PARTITION_BYTES, start_in_memory_broker};
pub use lag::{GroupLags, MOST_GROUPS};
pub use lines::{Lines, Place};
pub use producer::{Outgoing, Pending, Producer, PublishError};
pub use record::{Record, weight};
pub use retry::until_ready;
pub use state::{Fold, StateLog};
pub use tail::{Start, Tail, Tailed};
pub use topics::{Access, Holds, TopicSpec, Topics, check_topic_name};
pub use trace_log::{Entry, TraceLog, replica_name};
