//! The `gateway` section.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thymus_breaker::{Breakers, Tuning};
use thymus_pipeline::{ComponentConfig, Components};

/// The `gateway` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewayConfig {
    /// Serves the proxy, gRPC and HTTP. The next port up serves health and metrics.
    pub listen: SocketAddr,
    /// All that can be called.
    pub components: Vec<ComponentConfig>,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7420).into(),
            components: Vec::new(),
        }
    }
}

impl GatewayConfig {
    /// Fails if a gateway could not start with it. It calls nothing.
    pub fn check(&self) -> Result<()> {
        Components::new(
            &self.components,
            &Breakers::new("check"),
            &Tuning::default(),
            &Components::default(),
        )
        .map(drop)
    }
}
