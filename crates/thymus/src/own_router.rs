//! A router inside a command's process, on an in-memory broker.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::Url;
use thymus_runtime::{Lifecycle, Runtime};
use tokio::time::timeout;

use crate::config::Config;
use crate::exit::wrong_call;
use crate::services::Service;

/// It has the config's backends, or else Ollama's models, and an in-memory broker. It lasts as long
/// as the process.
pub async fn start(written: &Config) -> Result<Url> {
    let mut config = Config {
        router: written.router.clone(),
        ..Config::default()
    };
    let backends = &mut config.router.backends;
    if backends.is_empty() {
        let url = thymus_llm::default_ollama_url();
        *backends = thymus_llm::discover(&url).await.unwrap_or_default();
    }
    if backends.iter().all(|backend| backend.embeddings) {
        return Err(wrong_call(anyhow!(
            "a prompt needs a model, and neither a router nor Ollama answers; run `ollama serve` and `ollama pull mistral:7b`, list router.backends in --config, or give --router"
        )));
    }
    let broker = free_pair()?;
    config.kafka.bootstrap_servers = broker.to_string();
    thymus_kafka::start_in_memory_broker(broker, &config.kafka, &config.topics()?)?;
    config.router.listen = free_pair()?;
    let runtime = Runtime::start(Lifecycle::new(&config.shutdown), &config.auth, None)?;
    let router = Service::Router.start(&runtime, &config)?;
    let (router, _) = Box::leak(Box::new((router, runtime)));
    timeout(Duration::from_secs(60), router.health().until(true))
        .await
        .context("the router did not become ready; run `thymus doctor`")?;
    Ok(format!("http://{}", config.router.listen).parse()?)
}

/// A service takes the next port too.
fn free_pair() -> Result<SocketAddr> {
    let attempt = |_| {
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
        let address = first.local_addr().ok()?;
        TcpListener::bind((address.ip(), address.port().checked_add(1)?)).ok()?;
        Some(address)
    };
    (0..100)
        .find_map(attempt)
        .context("no port is free on 127.0.0.1")
}
