//! The flags of the quick faults. Each is the key of the same name in an experiment's step.

use std::path::PathBuf;

use serde::Serialize;

/// Checked here, so that the error names the flag.
pub fn time(text: &str) -> Result<String, humantime::DurationError> {
    humantime::parse_duration(text).map(|_| text.to_owned())
}

pub fn number(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or("it must be a number")
}

#[derive(clap::Args, Serialize)]
pub struct Noise {
    /// A topic that begins with thymus.test., or is in chaos.topics
    #[arg(long)]
    topic: String,
    /// How many records [default: 100]
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Records a second [default: as fast as the broker takes them]
    #[arg(long, value_name = "N", value_parser = number)]
    rate: Option<f64>,
    /// For how long, with --rate and in place of --count
    #[arg(long, value_name = "TIME", value_parser = time)]
    duration: Option<String>,
    /// Only these, such as cut_off,tombstone
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    mutations: Vec<String>,
    /// Add huge values of this size
    #[arg(long, value_name = "N")]
    huge_bytes: Option<usize>,
    /// Where they all go [default: 0]
    #[arg(long, value_name = "N")]
    partition: Option<u16>,
    /// Use every partition
    #[arg(long)]
    spread: bool,
    /// Mutate these records: JSON Lines or a JSON array
    #[arg(long = "samples", value_name = "FILE")]
    samples_file: Option<PathBuf>,
    /// Mutate this topic's recent records
    #[arg(long, value_name = "TOPIC")]
    from_topic: Option<String>,
    /// Mutate records in the shape of this Avro schema
    #[arg(long = "schema", value_name = "FILE")]
    schema_file: Option<PathBuf>,
    /// The same for a schema in the registry
    #[arg(long, value_name = "ID")]
    schema_id: Option<u32>,
    /// The consumer group that must get past them
    #[arg(long)]
    group: Option<String>,
    /// How long the group may stand still [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    within: Option<String>,
}

#[derive(clap::Args, Serialize)]
pub struct Lag {
    /// Slow thymus's own router or verifier
    #[arg(long)]
    service: Option<String>,
    /// To this many on each replica; 0 stops it [default: 10]
    #[arg(long, value_name = "N", value_parser = number)]
    records_per_second: Option<f64>,
    /// Slow any consumer that has this client.id, by the Kafka proxy or else by a broker quota
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Or this user
    #[arg(long)]
    user: Option<String>,
    /// The rate in bytes [default for a quota: 1024]
    #[arg(long, value_name = "N")]
    bytes_per_second: Option<u32>,
    /// The group whose lag is measured [default: the one that has the client id]; alone, one that uses the Kafka proxy
    #[arg(long)]
    group: Option<String>,
    /// For how long [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    duration: Option<String>,
    /// How long it may take to drain [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = time)]
    within: Option<String>,
}

#[derive(clap::Args, Serialize)]
pub struct Kill {
    /// Which to use, if both are configured
    #[arg(long, value_parser = ["kubernetes", "docker"])]
    platform: Option<String>,
    /// Where the pods are
    #[arg(long)]
    namespace: Option<String>,
    /// Labels that they must have besides thymus.chaos=true
    #[arg(
        long,
        value_name = "LABELS",
        default_value = "",
        hide_default_value = true
    )]
    selector: String,
    /// The Deployment, StatefulSet or Compose service that they must belong to
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    /// How many at once [default: 1]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Or this share of those that are ready
    #[arg(long, value_name = "N", value_parser = number)]
    percent: Option<f64>,
    /// How often [default: 1]
    #[arg(long, value_name = "N")]
    times: Option<u32>,
    /// The time from one kill to the next [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    every: Option<String>,
    /// How long a replacement may take to be ready [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = time)]
    within: Option<String>,
}

#[derive(clap::Args, Serialize)]
pub struct Aim {
    /// The share of the calls that is hit [at first: 10, or 100 with --agent, --header or --first]
    #[arg(long, value_name = "N", value_parser = number)]
    percent: Option<f64>,
    /// Only this agent's calls; it may be repeated. In `adjust`, '' is all again
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,
    /// Only calls with this header. In `adjust`, '' is all again
    #[arg(long, value_name = "NAME: VALUE")]
    header: Option<String>,
}

impl Aim {
    pub fn into_change(self) -> thymus_faults::Aim {
        let is_given = !self.agents.is_empty();
        let named = self.agents.into_iter().filter(|name| !name.is_empty());
        thymus_faults::Aim {
            percent: self.percent,
            agents: is_given.then(|| named.collect()),
            header: self.header,
        }
    }
}

#[derive(clap::Args, Serialize)]
pub struct Http {
    /// A component of the gateway, a backend of the router, or * for all that have opted in
    component: String,
    /// For how long [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    duration: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    aim: Aim,
    /// Hit only the first N calls on each replica; alone, with a 503
    #[arg(long, value_name = "N")]
    first: Option<u64>,
    /// Hit only the first N attempts at each request; alone, with a 503
    #[arg(long, value_name = "N")]
    first_attempts: Option<u32>,
    /// Answer with this status
    #[arg(long)]
    status: Option<u16>,
    /// And this Retry-After
    #[arg(long, value_name = "TIME", value_parser = time)]
    retry_after: Option<String>,
    /// Hold calls back
    #[arg(long, value_name = "TIME", value_parser = time)]
    latency: Option<String>,
    /// By up to this much more or less
    #[arg(long, value_name = "TIME", value_parser = time)]
    jitter: Option<String>,
    /// Break the connection to the component
    #[arg(long)]
    reset: bool,
    /// Never answer
    #[arg(long)]
    hang: bool,
    /// Act as if nothing listened
    #[arg(long)]
    closed: bool,
    /// Refuse the agents that --agent names
    #[arg(long)]
    block: bool,
    /// Break responses off after this many bytes
    #[arg(long, value_name = "N")]
    cut: Option<u64>,
    /// Pause before each piece of a response
    #[arg(long, value_name = "TIME", value_parser = time)]
    slow: Option<String>,
    /// Spoil responses' bytes
    #[arg(long)]
    corrupt: bool,
    /// Answer 429 past this rate
    #[arg(long, value_name = "N", value_parser = number)]
    calls_per_second: Option<f64>,
    /// Share this bandwidth among the responses
    #[arg(long, value_name = "N")]
    bytes_per_second: Option<u64>,
}
