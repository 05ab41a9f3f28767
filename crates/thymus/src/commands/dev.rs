//! `thymus dev`: all services in one process, with as little set-up as possible.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use thymus_kafka::{IN_MEMORY_PARTITION_BYTES, InMemoryBroker};
use thymus_models::BackendConfig;
use thymus_router::RouterConfig;

use crate::cli::Options;
use crate::config::Config;
use crate::exit::{Outcome, wrong_call};
use crate::output;
use crate::running_dev::{self, RunningDev};
use crate::supervisor::{Reloads, Supervisor, reread};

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
    kafka: String,
    router: String,
    health: String,
    backends: Vec<String>,
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let mut reloads = Reloads::new(options)?;
    let written = Config::load(options)?;
    let supervisor = Supervisor::start(&written, "thymus-dev")?;

    let mut config = written.clone();
    let broker = match options.kafka {
        Some(_) => None,
        None => {
            config = config.without_kafka_security();
            config.kafka.bootstrap_servers = args.broker_listen.to_string();
            let broker =
                InMemoryBroker::start(args.broker_listen, &config.kafka, &config.topics()?)
                    .await
                    .map_err(wrong_call)?;
            let mib = IN_MEMORY_PARTITION_BYTES >> 20;
            tracing::warn!(
                "using an in-memory broker, which keeps nothing on disk and only {mib} MiB per partition; pass --kafka HOST:PORT for a real one"
            );
            Some(broker)
        }
    };
    let mut found = look_for_ollama(&written.router).await;
    if written.router.backends.is_empty() && found.iter().all(|backend| backend.embeddings) {
        tracing::warn!(
            "found no Ollama with a chat model at {}, so tasks will fail for now. Install it from ollama.com, then run `ollama serve` and `ollama pull mistral:7b`, \
             and it is picked up at once. Or list router.backends in a file and pass --config",
            thymus_models::default_ollama_url(),
        );
    }
    config.router = with_found(&written.router, &found);
    let router = supervisor.router(&config)?;

    let note = RunningDev {
        config: options
            .config
            .as_ref()
            .and_then(|path| path.canonicalize().ok()),
        kafka: config.kafka.bootstrap_servers.clone(),
        in_memory: broker.is_some(),
    };
    let _announced = running_dev::announce(&note);
    let ready = Ready {
        status: "ready",
        kafka: note.kafka,
        router: supervisor.runtime.url(config.router.listen),
        health: format!(
            "http://{}",
            SocketAddr::new(config.router.listen.ip(), config.router.listen.port() + 1)
        ),
        backends: config
            .router
            .backends
            .iter()
            .map(|backend| format!("{} ({}, {})", backend.name, backend.locality, backend.tier))
            .collect(),
    };

    let options = options.clone();
    supervisor.runtime.lifecycle.background("dev", async move {
        router.health.until(true).await;
        output::print(&options, &ready, |ready| {
            let backends = if ready.backends.is_empty() { "none".to_owned() } else { ready.backends.join(", ") };
            format!("thymus is ready: kafka {}, router {}, health {}\nModels: {backends}\nTry: thymus send --prompt 'Say hello'", ready.kafka, ready.router, ready.health)
        })?;
        let mut current = written.router.clone();
        loop {
            if tokio::time::timeout(LOOK_FOR_OLLAMA_EVERY, reloads.next()).await.is_ok() {
                let fresh = reread(&options, &written).map(|config| config.router);
                current = fresh.as_ref().map_or(current, Clone::clone);
                router.reload(fresh.map(|fresh| with_found(&fresh, &found)));
            }
            // An Ollama that has gone away is only down: its tasks wait for it.
            let now = look_for_ollama(&current).await;
            if !now.is_empty() && now != found {
                tracing::info!("found Ollama's models: {}", now.iter().map(|backend| backend.model.as_str()).collect::<Vec<_>>().join(", "));
                found = now;
                router.reload(Ok(with_found(&current, &found)));
            }
        }
    });
    supervisor.finish().await
}

async fn look_for_ollama(written: &RouterConfig) -> Vec<BackendConfig> {
    if !written.backends.is_empty() {
        return Vec::new();
    }
    thymus_models::discover(&thymus_models::default_ollama_url())
        .await
        .unwrap_or_default()
}

fn with_found(written: &RouterConfig, found: &[BackendConfig]) -> RouterConfig {
    let backends = if written.backends.is_empty() {
        found
    } else {
        &written.backends
    };
    RouterConfig {
        backends: backends.to_vec(),
        ..written.clone()
    }
}
