//! The flags of `thymus chaos kafka`. Each is the key of the same name in an experiment's step.

use serde::Serialize;
use thymus_faults::KafkaFaultKind;

use super::faults::{number, time};

#[derive(clap::Args, Serialize)]
pub struct Kafka {
    /// What goes wrong
    #[arg(long, value_parser = KafkaFaultKind::NAMES)]
    fault: String,
    /// Only this topic
    #[arg(long)]
    topic: Option<String>,
    /// Only this partition of it
    #[arg(long, value_name = "N")]
    partition: Option<u16>,
    /// Only the members of this consumer group
    #[arg(long)]
    group: Option<String>,
    /// Only the clients that have this client.id
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Only these requests
    #[arg(long, value_parser = ["produce", "fetch", "commit"])]
    requests: Option<String>,
    /// The share of the records or requests that is hit [default: 10, or 100 for latency and rebalance]
    #[arg(long, value_name = "N", value_parser = number)]
    percent: Option<f64>,
    /// For how long [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    duration: Option<String>,
    /// How late replies are [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    latency: Option<String>,
    /// By up to this much more or less
    #[arg(long, value_name = "TIME", value_parser = time)]
    jitter: Option<String>,
    /// The broker's error, such as TOPIC_AUTHORIZATION_FAILED [default: one that clients retry]
    #[arg(long, value_name = "NAME")]
    error: Option<String>,
    /// A throttle's rate; 0 stops the flow [default: 10]
    #[arg(long, value_name = "N", value_parser = number)]
    records_per_second: Option<f64>,
    /// Or its rate in the bytes of keys and values
    #[arg(long, value_name = "N")]
    bytes_per_second: Option<u32>,
}
