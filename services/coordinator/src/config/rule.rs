//! One entry of `breaker.rules`.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use thymus_coordination::{Halt, Rule};
use thymus_core::{AgentName, DurationText, Sink, is_name, millis};
use thymus_messages::limits::NAME_BYTES;
use thymus_runtime::notify::WebhookConfig;

/// A rule trips when too many of a metric's subjects are above a threshold.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// The `component` of its alerts. The default is the metric's name.
    pub name: Option<String>,
    /// The name of the metric.
    pub metric: String,
    /// The subjects that count. An empty list means all of them.
    #[serde(default)]
    pub subjects: Vec<String>,
    /// A subject is affected while its latest value is above this.
    pub threshold: f64,
    /// How many subjects may be affected at once. One more trips the rule.
    #[serde(default)]
    pub max_affected: u32,
    /// The rule clears once at most `max_affected` subjects are above this. The default is a tenth
    /// under the threshold.
    pub clear_below: Option<f64>,
    /// How long that must hold before the rule clears.
    #[serde(default = "default_clear_after", with = "DurationText")]
    pub clear_after: Duration,
    /// How long the metric may go without a sample before an alert says so.
    #[serde(default = "default_silent_after", with = "DurationText")]
    pub silent_after: Duration,
    /// What a trip does besides raising an alert. The default, which can be written `alert`, is
    /// nothing more.
    #[serde(default, deserialize_with = "action")]
    pub action: ActionConfig,
}

fn default_clear_after() -> Duration {
    Duration::from_secs(3)
}

fn default_silent_after() -> Duration {
    Duration::from_secs(300)
}

/// What a trip does. It is written `alert` when it does nothing more.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"], "pattern" = "^alert$"))]
pub struct ActionConfig {
    /// What is stopped until the rule clears.
    pub halt: Halt,
    /// The name of a command to publish to `thymus.commands`.
    pub command: Option<String>,
    /// A webhook to post the alert to, as JSON.
    pub webhook: Option<WebhookConfig>,
}

fn action<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ActionConfig, D::Error> {
    struct Action;

    impl<'de> Visitor<'de> for Action {
        type Value = ActionConfig;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("`alert`, or a section such as {command: NAME}, {halt: {components: [NAME]}} or {webhook: {url_env: NAME}}")
        }

        fn visit_str<E: de::Error>(self, word: &str) -> Result<ActionConfig, E> {
            let wrong = || E::invalid_value(de::Unexpected::Other("another word"), &self);
            (word == "alert")
                .then(ActionConfig::default)
                .ok_or_else(wrong)
        }

        fn visit_map<A: MapAccess<'de>>(self, section: A) -> Result<ActionConfig, A::Error> {
            ActionConfig::deserialize(MapAccessDeserializer::new(section))
        }
    }

    deserializer.deserialize_any(Action)
}

impl RuleConfig {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.metric)
    }

    pub(super) fn settle(&self) -> Result<Rule> {
        let Self {
            threshold, action, ..
        } = self;
        let clear_below = self.clear_below.unwrap_or_else(|| {
            // Rounded, so that alerts say 0.72 and not 0.7200000000000001.
            format!("{:.9e}", threshold - threshold.abs() / 10.0)
                .parse()
                .unwrap_or(*threshold)
        });
        ensure!(
            (1..=NAME_BYTES).contains(&self.metric.len()),
            "`metric` needs 1 to {NAME_BYTES} bytes"
        );
        ensure!(
            [self.name()]
                .into_iter()
                .chain(action.command.as_deref())
                .all(is_name),
            "`name`, which is by default the metric, and `command` need up to 64 letters, digits, dots, dashes or underscores"
        );
        ensure!(threshold.is_finite(), "`threshold` must be a number");
        ensure!(
            clear_below.is_finite() && clear_below <= *threshold,
            "`clear_below` must be at most `threshold`"
        );
        let week = Duration::from_secs(7 * 86_400);
        ensure!(
            (Duration::from_secs(1)..=week).contains(&self.silent_after)
                && self.clear_after <= week,
            "`silent_after` must be from 1s to 7d, and `clear_after` at most 7d"
        );
        for agent in &action.halt.agents {
            agent.parse::<AgentName>().context("`halt.agents`")?;
        }
        let command = action.command.clone().map(Sink::Command);
        let webhook = action.webhook.as_ref().map(|_| Sink::Action);
        Ok(Rule {
            name: self.name().to_owned(),
            metric: self.metric.clone(),
            subjects: self.subjects.clone(),
            threshold: *threshold,
            max_affected: self.max_affected as usize,
            clear_below,
            clear_after: millis(self.clear_after),
            silent_after: millis(self.silent_after),
            halt: action.halt.clone(),
            actions: command.into_iter().chain(webhook).collect(),
        })
    }
}
