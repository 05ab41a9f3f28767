//! The `lab` section.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_autonomy::Ladder;
use thymus_evaluation::agent::Allow;
use thymus_evaluation::backtest::PromotionCriteria;
use thymus_evaluation::gym::PlaybookGate;
use thymus_kafka::{Topics, check_topic_name};
use thymus_runtime::Secret;
use thymus_runtime::notify::{Channels, EventKind, NotificationsConfig, WebhookConfig};
use url::Url;

const MOST_LISTED: usize = 256;

/// The lab runs the gym's trials and backtests, and promotes agents and playbooks.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct LabConfig {
    /// The address that serves gRPC and HTTP. The next port up serves health and metrics.
    #[default((Ipv4Addr::LOCALHOST, 7470).into())]
    pub listen: SocketAddr,
    /// The address at which agents under test call their tools. Port 0 is any free one.
    #[default((Ipv4Addr::LOCALHOST, 0).into())]
    pub tools_listen: SocketAddr,
    /// The router that prompts go to. The default is `router.listen` on this host.
    pub router_url: Option<Url>,
    /// The environment variable that holds an agent's token for that router.
    pub router_token_env: Option<String>,
    /// The file that holds that token.
    pub router_token_file: Option<PathBuf>,
    /// The most trials of one run at once on one replica, whatever its plan asks for.
    #[default(32)]
    pub max_concurrency: u32,
    /// What plans may call and run. By default they may use nothing.
    pub allow: Allow,
    /// The live topics that backtests may take their inputs from.
    pub mirror_topics: Vec<String>,
    /// What a backtest must show before an agent is promoted.
    pub promotion: PromotionCriteria,
    /// What a playbook needs for production.
    pub playbook_gate: PlaybookGate,
    /// What an agent needs to go up one level of autonomy.
    pub autonomy: Ladder,
    /// The webhooks that are told of enrolled agents' actions.
    pub webhooks: Vec<WebhookConfig>,
}

impl LabConfig {
    pub(crate) fn channels(&self, notifications: &NotificationsConfig) -> Result<Channels> {
        notifications.channels_with(&[EventKind::Action], "lab.webhooks", &self.webhooks)
    }

    /// Fails, naming the key and the fix, on a value that cannot be used.
    pub fn check(&self, names: &Topics) -> Result<()> {
        let Allow {
            urls,
            commands,
            topics,
            variables,
        } = &self.allow;
        ensure!(
            (1..=1024).contains(&self.max_concurrency),
            "lab.max_concurrency must be from 1 to 1,024"
        );
        ensure!(
            [
                urls.len(),
                commands.len(),
                topics.len(),
                variables.len(),
                self.mirror_topics.len()
            ]
            .iter()
            .all(|count| *count <= MOST_LISTED),
            "lab.mirror_topics and each list in lab.allow may have {MOST_LISTED} entries"
        );
        ensure!(
            urls.iter()
                .chain(&self.router_url)
                .all(|url| matches!(url.scheme(), "http" | "https")),
            "lab.router_url and lab.allow.urls begin with http:// or https://"
        );
        self.promotion.check()?;
        self.playbook_gate.check().context("lab.playbook_gate")?;
        self.autonomy.check()?;
        self.channels(&NotificationsConfig::default())?;
        let allowed = topics.iter().map(|topic| ("lab.allow.topics", topic));
        let mirrored = self.mirror_topics.iter();
        for (key, topic) in allowed.chain(mirrored.map(|topic| ("lab.mirror_topics", topic))) {
            check_topic_name(key, topic)?;
            ensure!(
                !topic.starts_with(&names.named("internal.")),
                "{key} lists {topic}, which holds thymus's own state; remove it"
            );
        }
        self.router_token().map(drop)
    }

    /// It is read for each run, so that it can be rotated.
    pub(crate) fn router_token(&self) -> Result<Option<Secret>> {
        Secret::load(
            "lab.router_token",
            self.router_token_env.as_deref(),
            self.router_token_file.as_deref(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_section_is_refused_with_the_fix() {
        for (section, fix) in [
            ("max_concurrency: 0", "from 1 to"),
            ("router_url: 'router:7410'", "http://"),
            (
                "allow: {topics: [thymus.internal.honey.state]}",
                "own state",
            ),
            ("router_token_env: THYMUS_NO_SUCH_VARIABLE", "export it"),
        ] {
            let config: LabConfig = thymus_config::parse(section, "", &[]).unwrap();
            let error = config
                .check(&Topics::new("thymus.").unwrap())
                .unwrap_err()
                .to_string();
            assert!(error.contains(fix), "{error}");
        }
    }
}
