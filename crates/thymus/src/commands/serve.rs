//! `thymus serve`: one service in its own process.

use anyhow::Result;

use crate::cli::Options;
use crate::config::Config;
use crate::exit::Outcome;
use crate::supervisor::{Reloads, Supervisor, reread};

#[derive(clap::Args)]
pub struct Args {
    /// The service
    service: Service,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Service {
    /// Picks a model by privacy, cost and complexity, and calls it
    Router,
}

pub async fn run(
    options: &Options,
    Args {
        service: Service::Router,
    }: Args,
) -> Result<Outcome> {
    let mut reloads = Reloads::new(options)?;
    let config = Config::load(options)?;
    let supervisor = Supervisor::start(&config, "thymus-router")?;
    let router = supervisor.router(&config)?;
    if config.router.backends.is_empty() {
        tracing::warn!("router.backends is empty, so every task will fail");
    }
    let (health, url) = (
        router.health.clone(),
        supervisor.runtime.url(config.router.listen),
    );
    tokio::spawn(async move {
        health.until(true).await;
        tracing::info!(url, "the router is ready");
    });
    let options = options.clone();
    supervisor
        .runtime
        .lifecycle
        .background("config reload", async move {
            loop {
                reloads.next().await;
                tokio::task::block_in_place(|| {
                    router.reload(reread(&options, &config).map(|config| config.router))
                });
            }
        });
    supervisor.finish().await
}
