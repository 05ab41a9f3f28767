//! `thymus dev`: all services in one process, with as little set-up as possible.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use serde::{Serialize, Serializer};
use thymus_kafka::{IN_MEMORY_TOPIC_BYTES, start_in_memory_broker};
use thymus_llm::BackendConfig;
use thymus_router::{RouterConfig, UnknownModel};
use thymus_runtime::Runtime;

use crate::cli::Options;
use crate::config::Config;
use crate::dev_capabilities::Capabilities;
use crate::exit::{Outcome, wrong_call};
use crate::running_dev::{self, RunningDev};
use crate::services::Service;
use crate::supervisor::{Reloads, Supervisor, reread};
use crate::{dev_key, output};

const LOOK_FOR_OLLAMA_EVERY: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// Where the in-memory broker listens
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:9092",
        conflicts_with = "kafka"
    )]
    broker_listen: SocketAddr,
}

#[derive(Serialize)]
struct Ready {
    status: &'static str,
    /// Kafka's address, each service's URL, and the URL of the router's health.
    #[serde(flatten, serialize_with = "as_map")]
    addresses: Vec<(&'static str, String)>,
    backends: Vec<String>,
}

fn as_map<S: Serializer>(pairs: &[(&str, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().cloned())
}

impl Ready {
    fn new(runtime: &Runtime, config: &Config) -> Self {
        let mut addresses = vec![("kafka", config.kafka.bootstrap_servers.clone())];
        for service in Service::all() {
            let address = service.listen(config);
            addresses.push((service.name(), runtime.url(address)));
            if service == Service::Router {
                let health = SocketAddr::new(address.ip(), address.port() + 1);
                addresses.push(("health", format!("http://{health}")));
            }
        }
        let describe = |it: &BackendConfig| format!("{} ({}, {})", it.name, it.locality, it.tier);
        Self {
            status: "ready",
            addresses,
            backends: config.router.backends.iter().map(describe).collect(),
        }
    }

    fn describe(&self) -> String {
        let (mut listed, mut hud) = (Vec::new(), "");
        for (name, address) in &self.addresses {
            match *name {
                thymus_console::NAME => hud = address,
                _ => listed.push(format!("{name} {address}")),
            }
        }
        let models = match &self.backends[..] {
            [] => "none".to_owned(),
            backends => backends.join(", "),
        };
        format!(
            "thymus is ready: {}\nHUD: {hud}\nModels: {models}\nTry: thymus send --prompt 'Say hello'",
            listed.join(", ")
        )
    }
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let mut reloads = Reloads::new(options)?;
    let written = Config::load(options)?;
    let supervisor = Supervisor::start(&written, "thymus-dev")?;

    let mut config = Config {
        chaos: written.chaos.clone().for_dev(),
        is_dev: true,
        ..written.clone()
    };
    let in_memory = options.kafka.is_none();
    if in_memory {
        config = config.without_kafka_security();
        config.kafka.bootstrap_servers = args.broker_listen.to_string();
        // Whatever the config says of a real cluster, nobody else prepares this one's topics.
        config.kafka.create_topics = true;
        start_in_memory_broker(args.broker_listen, &config.kafka, &config.topics()?)
            .map_err(wrong_call)?;
        let mib = IN_MEMORY_TOPIC_BYTES >> 20;
        tracing::warn!(
            "using an in-memory broker, which keeps nothing on disk, and takes {mib} MiB of unread \
             records per topic; pass --kafka HOST:PORT for a real one"
        );
    }
    let _key = dev_key::provide(&mut config, in_memory).map_err(wrong_call)?;
    let mut found = look_for_ollama(&written.router).await;
    if written.router.backends.is_empty() && found.iter().all(|backend| backend.embeddings) {
        tracing::warn!(
            "found no Ollama with a chat model at {}, so tasks will fail for now. Install it from \
             ollama.com, then run `ollama serve` and `ollama pull mistral:7b`, and it is picked \
             up at once. Or list router.backends in a file and pass --config",
            thymus_llm::default_ollama_url(),
        );
    }
    let mut capabilities = Capabilities::default();
    capabilities.learn(&written.router.backends).await;
    let key = dev_key::StandInKey::new()?;
    let authority = dev_key::authority();
    let complete = move |config: &Config, found: &[BackendConfig], capabilities: &Capabilities| {
        let mut config = with_found(config, found, capabilities);
        key.fill(&mut config.router.privacy);
        key.fill(&mut config.gateway.privacy);
        config
            .gateway
            .authority
            .get_or_insert_with(|| authority.clone());
        config
    };
    let config = complete(&config, &found, &capabilities);
    let start = |service: Service| service.start(&supervisor.runtime, &config);
    let running: Vec<_> = Service::all().map(start).collect::<Result<_>>()?;

    let config_file = options.config.as_ref();
    let note = RunningDev {
        config: config_file.and_then(|path| path.canonicalize().ok()),
        kafka: config.kafka.bootstrap_servers.clone(),
        in_memory,
    };
    let _announced = running_dev::announce(&note);
    let ready = Ready::new(&supervisor.runtime, &config);

    let options = options.clone();
    supervisor.runtime.lifecycle.background("dev", async move {
        for service in &running {
            service.health().until(true).await;
        }
        output::print(&options, &ready, Ready::describe)?;
        let mut current = written.clone();
        let reload = |fresh: Result<&Config, &anyhow::Error>,
                      found: &[BackendConfig],
                      capabilities: &Capabilities| {
            let fresh = fresh.map(|fresh| complete(fresh, found, capabilities));
            running
                .iter()
                .for_each(|service| service.reload(fresh.as_ref().map_err(|error| *error)));
        };
        loop {
            let changed = tokio::time::timeout(LOOK_FOR_OLLAMA_EVERY, reloads.next());
            if changed.await.is_ok() {
                let fresh = reread(&options, &written);
                reload(fresh.as_ref(), &found, &capabilities);
                current = fresh.unwrap_or(current);
            }
            // An Ollama that has gone away is only down: its tasks wait for it.
            let now = look_for_ollama(&current.router).await;
            if !now.is_empty() && now != found {
                let models: Vec<_> = now.iter().map(|backend| backend.model.as_str()).collect();
                tracing::info!("found Ollama's models: {}", models.join(", "));
                found = now;
                reload(Ok(&current), &found, &capabilities);
            }
            if capabilities.learn(&current.router.backends).await {
                reload(Ok(&current), &found, &capabilities);
            }
        }
    });
    supervisor.finish().await
}

async fn look_for_ollama(written: &RouterConfig) -> Vec<BackendConfig> {
    if !written.backends.is_empty() {
        return Vec::new();
    }
    thymus_llm::discover(&thymus_llm::default_ollama_url())
        .await
        .unwrap_or_default()
}

/// With no backends written, Ollama's models answer, and with no shadow either, the largest of them checks.
fn with_found(written: &Config, found: &[BackendConfig], capabilities: &Capabilities) -> Config {
    let mut config = Config {
        is_dev: true,
        ..written.clone()
    };
    // A client's default model should work on the first try.
    config
        .router
        .unknown_model
        .get_or_insert(UnknownModel::Auto);
    capabilities.fill(&mut config.router.backends);
    if config.router.backends.is_empty() {
        config.router.backends = found.to_vec();
        let largest = found.iter().rfind(|backend| !backend.embeddings);
        config.verifier.shadow = config.verifier.shadow.or_else(|| largest.cloned());
    }
    if config.verifier.shares_server(&config.dependencies()) {
        tracing::warn!(
            "the shadow model shares a server with the models that it checks, which only `thymus \
             dev` allows; give it an Ollama of its own in verifier.shadow"
        );
    }
    config
}
