//! The `notifications` section.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_core::DurationText;
use url::Url;

/// Where people are told of what needs them. No notification holds a task's content.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct NotificationsConfig {
    /// The address at which people open the HUD. With it, each notification links to its page.
    pub hud_url: Option<Url>,
    /// How long before a review expires people are reminded of it. It is halfway there at the earliest.
    #[serde(with = "DurationText")]
    #[default(Duration::from_secs(4 * 3600))]
    pub remind_before: Duration,
    /// The places that are told.
    pub channels: Vec<ChannelConfig>,
}

/// A place that is told of events.
// It has no `Debug`, since its URL may be a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelConfig {
    /// Its name in logs and metrics.
    pub name: String,
    /// What is at its other end.
    pub kind: ChannelKind,
    /// The events that it gets. By default it gets all but drills.
    #[serde(default)]
    pub events: Option<Vec<EventKind>>,
    /// Its URL. For PagerDuty, the default is the Events API in the United States.
    #[serde(default)]
    pub url: Option<String>,
    /// The environment variable that holds the URL.
    #[serde(default)]
    pub url_env: Option<String>,
    /// The file that holds the URL.
    #[serde(default)]
    pub url_file: Option<PathBuf>,
    /// The environment variable that holds PagerDuty's integration key, or a webhook's signing secret.
    #[serde(default)]
    pub key_env: Option<String>,
    /// The file that holds that key.
    #[serde(default)]
    pub key_file: Option<PathBuf>,
}

/// What is at a channel's other end.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChannelKind {
    /// An incoming webhook of Slack's, or one that takes the same messages.
    Slack,
    /// A service in PagerDuty, whose alerts are raised and resolved.
    PagerDuty,
    /// Your own receiver of JSON, which is signed as Standard Webhooks has it.
    Webhook,
}

/// What has happened.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, derive_more::Display)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    /// An amber alert is raised or cleared.
    #[display("amber")]
    Amber,
    /// A lockdown is engaged or lifted.
    #[display("lockdown")]
    Lockdown,
    /// The same in a drill.
    #[display("drill")]
    Drill,
    /// An answer waits for review, is about to expire, or has been decided.
    #[display("review")]
    Review,
    /// An enrolled agent's action waits for a person, has been decided, or went ahead.
    #[display("action")]
    Action,
}
