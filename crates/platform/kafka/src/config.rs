//! The `kafka` and `schema_registry` sections.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_core::DurationText;
use url::Url;

const DAY: Duration = Duration::from_secs(86_400);

/// How thymus reaches Kafka, and how it creates its topics.
// It has no `Debug`, since `properties` may hold a password.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaConfig {
    /// The brokers, as `host:port,host:port`.
    #[default("127.0.0.1:9092")]
    pub bootstrap_servers: String,
    /// The format that thymus writes. It reads both. Avro needs a schema registry.
    #[default(Format::Json)]
    pub format: Format,
    /// The start of the name of every topic and consumer group.
    #[default("thymus.")]
    pub topic_prefix: String,
    /// Settings that are passed to librdkafka, for TLS, SASL and tuning. In a name, `_` stands for
    /// `.`.
    #[schemars(extend("additionalProperties" = {"type": ["string", "number", "boolean"]}))]
    pub properties: BTreeMap<String, String>,
    /// Properties whose values are read from files, such as `sasl.password`.
    pub property_files: BTreeMap<String, PathBuf>,
    /// The login by OAUTHBEARER, with tokens that are renewed while thymus runs.
    pub oauth: Option<OAuthConfig>,
    /// Whether services create the topics that are missing.
    #[default(true)]
    pub create_topics: bool,
    /// How many partitions each new topic has. A state topic always has one.
    #[default(6)]
    pub partitions: u16,
    /// How many copies each new topic has. The default is 3, or the number of brokers if there are
    /// fewer.
    pub replication_factor: Option<u16>,
    /// How long new topics keep users' content: tasks, results and dead letters.
    // Long enough for an outage that lasts a weekend.
    #[serde(with = "DurationText")]
    #[default(3 * DAY)]
    pub content_retention: Duration,
    /// How long new topics keep trace events, alerts, commands and metrics.
    #[serde(with = "DurationText")]
    #[default(7 * DAY)]
    pub trace_retention: Duration,
    /// How long new topics keep backtests' cases, and the captured calls that wait for an audit or
    /// a review.
    // A run of two days, and the time to label it.
    #[serde(with = "DurationText")]
    #[default(14 * DAY)]
    pub evidence_retention: Duration,
}

/// Where short-lived tokens come from. Set `token_url`, `token_file` or `aws_region`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthConfig {
    /// The provider's token endpoint, for client credentials.
    pub token_url: Option<Url>,
    /// The client's id there.
    pub client_id: Option<String>,
    /// The environment variable that holds the client's secret.
    pub client_secret_env: Option<String>,
    /// The file that holds the client's secret.
    pub client_secret_file: Option<PathBuf>,
    /// The scopes to ask for, with spaces between them.
    pub scope: Option<String>,
    /// The audience to ask for, where the provider takes one.
    pub audience: Option<String>,
    /// A file that someone else keeps a fresh token in, as Kubernetes does. With `token_url`, that
    /// token takes the place of the client's secret.
    pub token_file: Option<PathBuf>,
    /// The region of an Amazon MSK cluster with IAM access control. Credentials are found as AWS's
    /// SDKs find them.
    pub aws_region: Option<String>,
    /// SASL extensions, such as Confluent Cloud's `logicalCluster` and `identityPoolId`.
    pub extensions: BTreeMap<String, String>,
    /// A PEM file of further certificate authorities to trust at the provider.
    pub ca_file: Option<PathBuf>,
}

/// How messages are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Plain JSON.
    Json,
    /// Avro in Confluent's framing. It needs a schema registry.
    Avro,
}

/// The schema registry, which Avro needs. thymus logs in with a user and a password, with a
/// bearer token, or by OAuth.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RegistryConfig {
    /// The base URL of a Confluent-compatible API. It may have a path.
    pub url: Option<String>,
    /// The user, for basic auth.
    pub username: Option<String>,
    /// The environment variable that holds the password.
    pub password_env: Option<String>,
    /// The file that holds the password.
    pub password_file: Option<PathBuf>,
    /// The environment variable that holds a bearer token.
    pub token_env: Option<String>,
    /// The file that holds a bearer token. It is read for each call.
    pub token_file: Option<PathBuf>,
    /// The login with tokens that are renewed while thymus runs.
    pub oauth: Option<OAuthConfig>,
    /// A PEM file of further certificate authorities to trust.
    pub ca_file: Option<PathBuf>,
}
