//! The configured components, each with its breaker, its free slots and its connections.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use thymus_breaker::{Breaker, Breakers, Settings, Tuning};
use thymus_per_runtime::PerRuntime;
use tokio::sync::Semaphore;

use crate::metrics::Meters;
use crate::network::{Clients, Endpoint};
use crate::{ComponentConfig, Refusal};

const MOST_COMPONENTS: usize = 1000;

/// One component.
pub struct Component {
    /// Its settings.
    pub config: ComponentConfig,
    /// Its breaker.
    pub breaker: Arc<Breaker>,
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) own: Endpoint,
    backups: HashMap<String, Endpoint>,
    pub(crate) clients: PerRuntime<Clients>,
    pub(crate) meters: Meters,
}

/// One version of the list. Nothing else can be called.
#[derive(Default)]
pub struct Components(pub(crate) HashMap<String, Arc<Component>>);

impl Components {
    /// Checks `configs`. A component that `earlier` has unchanged keeps its slots and connections.
    pub fn new(
        configs: &[ComponentConfig],
        breakers: &Breakers,
        tuning: &Tuning,
        earlier: &Self,
    ) -> Result<Self> {
        ensure!(
            configs.len() <= MOST_COMPONENTS,
            "gateway.components may list at most {MOST_COMPONENTS}"
        );
        let mut all = HashMap::new();
        for config in configs {
            config.check()?;
            let name = &config.name;
            let component = match earlier.get(name).filter(|same| same.config == *config) {
                Some(same) => same.clone(),
                None => Arc::new(
                    Component::new(config, breakers, tuning)
                        .with_context(|| format!("component `{name}`"))?,
                ),
            };
            ensure!(
                all.insert(name.clone(), component).is_none(),
                "two components are called `{name}`; rename one"
            );
        }
        Ok(Self(all))
    }

    /// The component called `name`.
    pub fn get(&self, name: &str) -> Option<&Arc<Component>> {
        self.0.get(name)
    }
}

impl Component {
    fn new(config: &ComponentConfig, breakers: &Breakers, tuning: &Tuning) -> Result<Self> {
        let settings = Settings {
            // A probe's own time-out ends it first.
            probe_timeout: config.timeout + Duration::from_secs(1),
            ..tuning.of(&config.name)
        };
        let backup = |(name, url): (&String, _)| Ok((name.clone(), Endpoint::new(url)?));
        Ok(Self {
            own: Endpoint::new(&config.url)?,
            backups: config.backups.iter().map(backup).collect::<Result<_>>()?,
            clients: Clients::per_runtime(config)?,
            slots: Arc::new(Semaphore::new(config.concurrency as usize)),
            meters: Meters::new(&config.name),
            breaker: breakers.configured(&config.name, settings),
            config: config.clone(),
        })
    }

    /// Where calls go now. The failed address is never used in place of a backup that is unknown here.
    pub(crate) fn endpoint(&self) -> Result<&Endpoint, Refusal> {
        let Some(backup) = self.breaker.backup() else {
            return Ok(&self.own);
        };
        self.backups
            .get(&backup)
            .ok_or(Refusal::NoSuchBackup(backup))
    }
}
