//! The services that this binary holds, and how each is started and reloaded.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

use anyhow::{Error, Result, anyhow};
use clap::ValueEnum;
use thymus_fleet::Startup;
use thymus_kafka::{Entry, Kafka, TopicSpec, Topics};
use thymus_messages::TraceKind;
use thymus_runtime::metrics::{IntGaugeVec, gauge};
use thymus_runtime::{Health, Runtime};

use crate::config::Config;
use crate::exit::wrong_call;

static CONFIG_STALE: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    gauge(
        "thymus_config_stale",
        "1 while the config file is refused and an older one is in use.",
        &["service"],
    )
});

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Service {
    /// Picks a model by privacy, cost and complexity, and calls it
    Router,
    /// Puts a breaker around every tool call
    Gateway,
    /// Coordinates the fleet's breakers, watches metrics and raises alerts
    Breaker,
    /// Keeps decoys, and announces lockdowns
    Sentinel,
    /// Checks critical answers, and holds reviews
    Verifier,
    /// Runs chaos experiments, and reverts them
    Chaos,
    /// Serves the HUD, the REST API and MCP, and keeps incidents
    Console,
    /// Spreads the gym's trials over its replicas
    Lab,
}

/// All that the commands know of one service.
struct Spec {
    name: &'static str,
    title: &'static str,
    listen: fn(&Config) -> SocketAddr,
    topics: fn(&Config, &Topics) -> Vec<TopicSpec>,
    /// Returns `None` if nothing in the service's config can change while it runs.
    start: fn(&Startup, &Config) -> Result<Option<Reload>>,
}

/// Hands a changed config to a running service.
type Reload = Box<dyn Fn(&Config) -> Result<()> + Send + Sync>;

fn on_reload(reload: impl Fn(&Config) -> Result<()> + Send + Sync + 'static) -> Option<Reload> {
    Some(Box::new(reload))
}

impl Service {
    fn spec(self) -> Spec {
        match self {
            Self::Router => Spec {
                name: thymus_router::NAME,
                title: "router",
                listen: |config| config.router.listen,
                topics: |config, names| {
                    thymus_router::topics(&config.router, names, &config.chaos.opt_in())
                },
                start: |startup, config| {
                    let tuning = config.breaker.tuning()?;
                    let (tripwire, chaos) = (config.sentinel.tripwire(), config.chaos.opt_in());
                    let router =
                        thymus_router::start(startup, &config.router, tuning, &tripwire, &chaos)?;
                    Ok(on_reload(move |new| router.reload(&new.router)))
                },
            },
            Self::Gateway => Spec {
                name: thymus_gateway::NAME,
                title: "gateway",
                listen: |config| config.gateway.listen,
                topics: |config, names| {
                    thymus_gateway::topics(names, &config.chaos.opt_in(), config.hand_off_queue())
                },
                start: |startup, config| {
                    let dependencies = config.gateway_dependencies()?;
                    let gateway =
                        thymus_gateway::start(startup, &config.whole_gateway(), dependencies)?;
                    Ok(on_reload(move |new| {
                        gateway.reload(&new.whole_gateway(), &new.playbooks)
                    }))
                },
            },
            Self::Breaker => Spec {
                name: thymus_coordinator::NAME,
                title: "coordinator",
                listen: |config| config.breaker.listen,
                topics: |config, names| thymus_coordinator::topics(names, &config.chaos.opt_in()),
                start: |startup, config| {
                    let (known, chaos) = (config.breakers()?, config.chaos.opt_in());
                    thymus_coordinator::start(startup, &config.breaker, known, &chaos)?;
                    Ok(None)
                },
            },
            Self::Sentinel => Spec {
                name: thymus_sentinel::NAME,
                title: "sentinel",
                listen: |config| config.sentinel.listen,
                topics: |config, names| thymus_sentinel::topics(&config.sentinel, names),
                start: |startup, config| {
                    thymus_sentinel::start(startup, &config.sentinel, &config.kubernetes)?;
                    Ok(None)
                },
            },
            Self::Verifier => Spec {
                name: thymus_verifier::NAME,
                title: "verifier",
                listen: |config| config.verifier.listen,
                topics: |config, names| {
                    let reply_topics = config.router.further_result_topics();
                    thymus_verifier::topics(&reply_topics, names, &config.chaos.opt_in())
                },
                start: |startup, config| {
                    let dependencies = config.dependencies();
                    let verifier = thymus_verifier::start(startup, &config.verifier, dependencies)?;
                    Ok(on_reload(move |new| {
                        verifier.reload(&new.verifier, &new.dependencies())
                    }))
                },
            },
            Self::Chaos => Spec {
                name: thymus_chaos::NAME,
                title: "chaos injector",
                listen: |config| config.chaos.listen,
                topics: |_, names| thymus_chaos::topics(names),
                start: |startup, config| {
                    let dependencies = config.chaos_dependencies();
                    let (tripwire, kubernetes) = (config.sentinel.tripwire(), &config.kubernetes);
                    let chaos = thymus_chaos::start(
                        startup,
                        &config.chaos,
                        dependencies,
                        &tripwire,
                        kubernetes,
                    )?;
                    Ok(on_reload(move |new| chaos.reload(new.chaos_dependencies())))
                },
            },
            Self::Console => Spec {
                name: thymus_console::NAME,
                title: "console",
                listen: |config| config.console.listen,
                topics: |config, names| thymus_console::topics(names, &config.inputs(names)),
                start: |startup, config| {
                    let dependencies = config.console_dependencies()?;
                    let console = thymus_console::start(startup, &config.console, dependencies)?;
                    Ok(on_reload(move |new| {
                        console.reload(new.console_dependencies()?)
                    }))
                },
            },
            Self::Lab => Spec {
                name: thymus_lab::NAME,
                title: "lab",
                listen: |config| config.lab.listen,
                topics: |config, names| thymus_lab::topics(&config.lab, names),
                start: |startup, config| {
                    let lab = thymus_lab::start(startup, &config.lab, config.lab_dependencies()?)?;
                    Ok(on_reload(move |new| {
                        lab.reload(&new.router.privacy, &new.playbooks)
                    }))
                },
            },
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    /// Also the name of its section in the config.
    pub fn name(self) -> &'static str {
        self.spec().name
    }

    /// What one of its replicas is called in a sentence.
    pub fn title(self) -> &'static str {
        self.spec().title
    }

    pub fn listen(self, config: &Config) -> SocketAddr {
        (self.spec().listen)(config)
    }

    /// Its address, as seen from the host that it runs on.
    pub fn local_address(self, config: &Config) -> SocketAddr {
        let mut address = self.listen(config);
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        address
    }

    pub fn local_url(self, config: &Config) -> String {
        let address = self.local_address(config);
        match config.tls {
            Some(_) => format!("https://{address}"),
            None => format!("http://{address}"),
        }
    }

    pub fn topics(self, config: &Config, names: &Topics) -> Vec<TopicSpec> {
        (self.spec().topics)(config, names)
    }

    /// The prefix of its consumer groups.
    pub fn group(self, names: &Topics) -> String {
        names.named(self.name())
    }

    pub fn start(self, runtime: &Runtime, config: &Config) -> Result<Running> {
        let start = || {
            // The whole fleet must agree on these, so every service refuses a mistake in them.
            config.breakers()?;
            config.breaker.tuning()?;
            config.chaos.check()?;
            let kafka = Kafka::new(&config.kafka, &config.schema_registry, &runtime.lifecycle)?;
            let mut startup = Startup::new(runtime, &kafka, self.name());
            startup.notifications = config.notifications.clone();
            let reload = (self.spec().start)(&startup, config)?;
            anyhow::Ok(Running { startup, reload })
        };
        start().map_err(wrong_call)
    }
}

pub struct Running {
    startup: Startup,
    reload: Option<Reload>,
}

impl Running {
    pub fn health(&self) -> &Health {
        &self.startup.health
    }

    /// Applies what can change at run time. If `config` is unusable, the old one stays and the log
    /// says why.
    pub fn reload(&self, config: Result<&Config, &Error>) {
        let service = self.startup.service;
        let reloaded = match (config, &self.reload) {
            (Ok(config), Some(reload)) => reload(config),
            (Ok(_), None) => Ok(()),
            (Err(error), _) => Err(anyhow!("{error:#}")),
        };
        CONFIG_STALE
            .with_label_values(&[service])
            .set(reloaded.is_err().into());
        let entry = match reloaded {
            Ok(()) => {
                tracing::info!(service, "reloaded the config");
                let reason = "the config was read again";
                Entry::new(TraceKind::ConfigReloaded, service, reason)
            }
            Err(error) => {
                let reason = format!("kept the old config: {error:#}");
                tracing::error!(service, "{reason}");
                Entry::new(TraceKind::ConfigRejected, service, reason)
            }
        };
        if let (Some(_), Some(trace)) = (&self.reload, self.startup.trace()) {
            trace.change(entry);
        }
    }
}
