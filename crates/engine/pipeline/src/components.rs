//! The configured components, each with its breaker, its free slots and its connections.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use thymus_breaker::{Breaker, Breakers, Settings, Tuning};
use thymus_core::Quota;
use thymus_http::PerRuntime;

use crate::clients::Clients;
use crate::credential::Credential;
use crate::endpoint::Endpoint;
use crate::mcp::bridge::Bridge;
use crate::metrics::Meters;
use crate::recover::Recoveries;
use crate::{ComponentConfig, McpTransport, Refusal};

const MOST_COMPONENTS: usize = 1000;
/// Stands for the URL of a component that has a `command`. It is never called.
const NO_URL: &str = "http://stdio.invalid";

/// One component.
#[derive(Clone)]
pub struct Component {
    /// Its settings.
    pub config: ComponentConfig,
    /// Its breaker.
    pub breaker: Arc<Breaker>,
    pub(crate) slots: Quota,
    pub(crate) own: Endpoint,
    backups: HashMap<String, Endpoint>,
    pub(crate) clients: Arc<PerRuntime<Clients>>,
    pub(crate) credential: Option<Arc<Credential>>,
    /// Set for an MCP server that does not speak streamable HTTP.
    pub(crate) bridge: Option<Arc<Bridge>>,
    pub(crate) meters: Meters,
    pub(crate) recoveries: Arc<Recoveries>,
    /// One for each backup, which judges the calls that a playbook sends there.
    spare_breakers: HashMap<String, Arc<Breaker>>,
    /// The backup that this copy calls, whatever the fleet does.
    pinned: Option<String>,
}

/// One version of the configured components. Nothing else can be called.
#[derive(Default)]
pub struct Components(pub(crate) HashMap<String, Arc<Component>>);

impl Components {
    /// Validates `configs`, and touches no breaker unless all are valid. A component that is
    /// unchanged from `earlier` keeps its slots and its MCP sessions, and its connections too unless it has a `ca_file`,
    /// which is reread.
    pub fn new(
        configs: &[ComponentConfig],
        breakers: &Breakers,
        tuning: &Tuning,
        earlier: &Self,
    ) -> Result<Self> {
        Self::check(configs)?;
        let mut checked = HashMap::new();
        for config in configs {
            let name = &config.name;
            let same = earlier.get(name).filter(|same| same.config == *config);
            let next = match same {
                Some(same) if config.ca_file.is_none() => Next::Kept(same),
                _ => Next::Made(Box::new(
                    Connections::new(config).with_context(|| format!("component `{name}`"))?,
                )),
            };
            ensure!(
                checked.insert(name, (config, same, next)).is_none(),
                "two components are called `{name}`; rename one"
            );
        }
        let all = checked.into_values().map(|(config, same, next)| {
            let component = match next {
                Next::Kept(same) => same.clone(),
                Next::Made(reach) => {
                    Arc::new(Component::new(config, *reach, same, breakers, tuning))
                }
            };
            (config.name.clone(), component)
        });
        Ok(Self(all.collect()))
    }

    /// Fails on too many, or on a value that cannot be used. It reads no file.
    pub fn check(configs: &[ComponentConfig]) -> Result<()> {
        ensure!(
            configs.len() <= MOST_COMPONENTS,
            "gateway.components may list at most {MOST_COMPONENTS}"
        );
        configs.iter().try_for_each(ComponentConfig::check)
    }

    /// The component called `name`.
    pub fn get(&self, name: &str) -> Option<&Arc<Component>> {
        self.0.get(name)
    }

    /// All of them, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Component>> {
        self.0.values()
    }
}

/// What happens to one component once the whole list has proved valid.
enum Next<'a> {
    Kept(&'a Arc<Component>),
    Made(Box<Connections>),
}

/// The parts of a component that can fail to be made.
struct Connections {
    own: Endpoint,
    backups: HashMap<String, Endpoint>,
    clients: PerRuntime<Clients>,
    credential: Option<Arc<Credential>>,
}

impl Connections {
    fn new(config: &ComponentConfig) -> Result<Self> {
        let backup = |(name, url): (&String, _)| Ok((name.clone(), Endpoint::new(url, config)?));
        let credential = match &config.credential {
            Some(own) if config.url.is_some() => Some(Arc::new(Credential::read(own)?)),
            // It is read again for each process.
            Some(own) => own.secret().map(|_| None)?,
            None => None,
        };
        Ok(Self {
            credential,
            own: Endpoint::new(config.url.as_ref().unwrap_or(&NO_URL.parse()?), config)?,
            backups: config.backups.iter().map(backup).collect::<Result<_>>()?,
            clients: Clients::per_runtime(config)?,
        })
    }
}

impl Component {
    fn new(
        config: &ComponentConfig,
        connections: Connections,
        same: Option<&Arc<Self>>,
        breakers: &Breakers,
        tuning: &Tuning,
    ) -> Self {
        let settings = Settings {
            // A probe's own time-out ends it first.
            probe_timeout: config.timeout() + Duration::from_secs(1),
            ..tuning.of(&config.name)
        };
        let fresh_slots = || Quota::new(config.concurrency as usize);
        Self {
            own: connections.own,
            backups: connections.backups,
            clients: Arc::new(connections.clients),
            credential: connections.credential,
            bridge: same.map_or_else(|| bridge(config), |same| same.bridge.clone()),
            slots: same.map_or_else(fresh_slots, |same| same.slots.clone()),
            meters: Meters::new(&config.name),
            breaker: breakers.configured(&config.name, settings),
            recoveries: same.map(|same| same.recoveries.clone()).unwrap_or_default(),
            spare_breakers: spare_breakers(config, settings),
            pinned: None,
            config: config.clone(),
        }
    }

    /// A standalone component, whose breaker joins no fleet and whose calls export no metrics.
    pub fn apart(config: ComponentConfig) -> Result<Self> {
        config.check()?;
        let connections = Connections::new(&config)?;
        Ok(Self {
            own: connections.own,
            backups: connections.backups,
            clients: Arc::new(connections.clients),
            credential: connections.credential,
            bridge: bridge(&config),
            slots: Quota::unshared(config.concurrency as usize),
            meters: Meters::unlisted()?,
            breaker: Breaker::alone(&config.name, Settings::default()),
            recoveries: Arc::default(),
            spare_breakers: spare_breakers(&config, Settings::default()),
            pinned: None,
            config,
        })
    }

    /// A copy with the same connections but a new breaker and new slots, so that trials are
    /// independent.
    pub fn with_fresh_state(&self, settings: Settings) -> Self {
        Self {
            breaker: Breaker::alone(&self.config.name, settings),
            slots: Quota::unshared(self.config.concurrency as usize),
            recoveries: Arc::default(),
            spare_breakers: spare_breakers(&self.config, settings),
            ..self.clone()
        }
    }

    /// A copy for a background call, which may take `timeout` and has its own retry budget.
    pub fn patient(&self, timeout: Duration) -> Self {
        let mut copy = self.clone();
        (copy.config.timeout, copy.recoveries) = (Some(timeout), Arc::default());
        copy
    }

    /// The component as a call to `host` needs it: itself, or a copy with `host` in its wildcard's
    /// place. It is `None` if the wildcard does not stand for that host.
    pub fn on_host(self: &Arc<Self>, host: &str) -> Option<Arc<Self>> {
        if !self.own.is_wildcard() {
            return Some(self.clone());
        }
        Some(Arc::new(Self {
            own: self.own.on(host)?,
            ..Self::clone(self)
        }))
    }

    /// The host that stands in its wildcard's place.
    pub fn chosen_host(&self) -> Option<&str> {
        self.config.has_wildcard().then(|| self.own.host())
    }

    /// What follows the base URL in use in `link`, if it is under it. `link` came in the answer to
    /// `asked`.
    pub fn rest_of(&self, link: &str, asked: &str) -> Option<String> {
        self.endpoint().ok()?.rest_of(link, asked)
    }

    /// What follows the base URL's path in `path`, if it is under it.
    pub fn under_base<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.endpoint().ok()?.under_base(path)
    }

    /// Fails if `message` holds a key, and the address in use is public.
    pub async fn check_message(&self, message: &[u8]) -> Result<(), Refusal> {
        crate::egress::screen_message(message, &self.endpoint()?.exposure).await
    }

    /// A copy that calls the backup `name`, behind that backup's own breaker.
    pub(crate) fn at_backup(&self, name: &str) -> Option<Self> {
        Some(Self {
            breaker: self.spare_breakers.get(name)?.clone(),
            pinned: Some(name.to_owned()),
            ..self.clone()
        })
    }

    /// The backup that calls go to now.
    pub(crate) fn backup(&self) -> Option<String> {
        self.pinned.clone().or_else(|| self.breaker.backup())
    }

    /// Where calls go now. The failed address is never used in place of a backup that is unknown here.
    pub(crate) fn endpoint(&self) -> Result<&Endpoint, Refusal> {
        let Some(backup) = self.backup() else {
            return Ok(&self.own);
        };
        self.backups
            .get(&backup)
            .ok_or(Refusal::NoSuchBackup(backup))
    }
}

fn bridge(config: &ComponentConfig) -> Option<Arc<Bridge>> {
    let is_needed = config
        .transport()
        .is_some_and(|it| it != McpTransport::Http);
    is_needed.then(|| Arc::new(Bridge::new(config)))
}

fn spare_breakers(config: &ComponentConfig, settings: Settings) -> HashMap<String, Arc<Breaker>> {
    let breaker = |backup: &String| {
        let name = format!("{} at {backup}", config.name);
        (backup.clone(), Breaker::alone(&name, settings))
    };
    config.backups.keys().map(breaker).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refused_list_touches_no_breaker() {
        let ledger = json!({"name": "ledger", "url": "http://ledger.test"});
        let configs: Vec<_> = serde_json::from_value(json!([ledger, ledger])).unwrap();
        let breakers = Breakers::new("me");
        let (tuning, earlier) = (Tuning::default(), Components::default());
        let load = |configs| Components::new(configs, &breakers, &tuning, &earlier).is_ok();
        assert_eq!((load(&configs), breakers.all().len()), (false, 0));
        assert_eq!((load(&configs[..1]), breakers.all().len()), (true, 1));
    }
}
