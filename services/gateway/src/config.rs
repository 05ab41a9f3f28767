//! The `gateway` section.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_breaker::{Breakers, Tuning};
use thymus_core::DurationText;
use thymus_pipeline::{ComponentConfig, Components};
use thymus_privacy::{Calls, Policies, PrivacyConfig};
use thymus_sandbox::{MockSpec, Mocks, check_patterns};

use crate::authority::{Authority, AuthorityConfig, Source};

/// The gateway is the proxy for agents' tool calls.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GatewayConfig {
    /// The address that serves the proxy, gRPC and HTTP. The next port up serves health and
    /// metrics.
    #[default((Ipv4Addr::LOCALHOST, 7420).into())]
    pub listen: SocketAddr,
    /// The tools and agents that can be called. The gateway calls nothing else.
    pub components: Vec<ComponentConfig>,
    /// The certificate authority with which it reads the HTTPS calls that come through `CONNECT`.
    /// `thymus dev` makes one.
    pub authority: Option<AuthorityConfig>,
    /// What is done about secrets and personal data in tool calls. With no policy, only private
    /// keys, seed phrases and Neo4j identifiers are refused, and only for a public address. The
    /// router's `patterns`, `allow` and `disable` hold here too.
    pub privacy: PrivacyConfig,
    /// Whether every agent that has not been promoted is sandboxed, and not only the registered ones.
    pub require_promotion: bool,
    /// What answers a sandboxed agent in place of the components. Each has a component's name.
    pub mocks: Vec<MockSpec>,
    /// Patterns of calls that change nothing whatever their method, such as `POST search/query`.
    /// They need no approval, and a playbook may repeat them.
    pub read_only: Vec<String>,
    /// How long a call that needs approval is held open, up to 1h.
    #[serde(with = "DurationText")]
    #[default(Duration::from_secs(20))]
    pub approval_wait: Duration,
}

impl GatewayConfig {
    /// The same, with the router's own patterns, allowed values and disabled rules.
    pub fn with_rules_of(&self, router: &PrivacyConfig) -> Self {
        let mut config = self.clone();
        let own = &mut config.privacy;
        let others = router
            .patterns
            .iter()
            .filter(|it| self.privacy.patterns.iter().all(|own| own.name != it.name));
        own.patterns.extend(others.cloned());
        own.allow.extend_from_slice(&router.allow);
        own.disable.extend_from_slice(&router.disable);
        config
    }

    pub(crate) fn authority_source(&self) -> Result<Option<Source>> {
        let read = |authority| Source::read(authority, &self.components);
        self.authority.as_ref().map(read).transpose()
    }

    /// Fails if a gateway could not start with it. It calls nothing.
    pub fn check(&self) -> Result<()> {
        AgentPolicy::new(self)?;
        self.authority_source()?.map(Authority::new).transpose()?;
        let (breakers, earlier) = (Breakers::new("check"), Components::default());
        Components::new(&self.components, &breakers, &Tuning::default(), &earlier).map(drop)
    }
}

/// What binds agents, ready for use.
#[derive(Default)]
pub(crate) struct AgentPolicy {
    pub require_promotion: bool,
    /// One for each component, if only to know where its credentials belong.
    pub mocks: Mocks,
    pub read_only: Vec<String>,
    pub approval_wait: Duration,
    /// `None` if there is no policy.
    pub privacy: Option<Policies>,
}

impl AgentPolicy {
    pub fn new(config: &GatewayConfig) -> Result<Self> {
        check_patterns("gateway.read_only", &config.read_only)?;
        ensure!(
            config.approval_wait.as_secs() <= 3600,
            "gateway.approval_wait may be 1h at most"
        );
        Components::check(&config.components)?;
        for name in config.privacy.policies.iter().flat_map(|it| &it.components) {
            ensure!(
                config.components.iter().any(|it| it.name == *name),
                "gateway.privacy.policies name the component `{name}`, which is not in gateway.components"
            );
        }
        let privacy = || thymus_fleet::privacy::policies(&config.privacy, Calls::ToTools);
        let mut specs = config.mocks.clone();
        for component in &config.components {
            if specs.iter().all(|mock| mock.name != component.name) {
                specs.push(MockSpec::of(&component.name));
            }
        }
        for mock in &mut specs {
            let component = config
                .components
                .iter()
                .find(|component| component.name == mock.name);
            ensure!(
                component.is_some(),
                "each of gateway.mocks needs the `name` of one of gateway.components"
            );
            mock.url = mock
                .url
                .take()
                .or(component.and_then(|component| component.url.clone()));
            mock.read_files(std::path::Path::new(""))?;
        }
        Ok(Self {
            require_promotion: config.require_promotion,
            mocks: Mocks::new(&specs)?,
            read_only: config.read_only.clone(),
            approval_wait: config.approval_wait,
            privacy: (!config.privacy.policies.is_empty())
                .then(privacy)
                .transpose()?,
        })
    }
}
