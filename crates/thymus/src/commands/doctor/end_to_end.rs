//! Does once what the services will do: Kafka carries a record, and each model answers by a router.

use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Url;
use serde_json::json;
use thymus_api::Refusal;

use super::report::Report;
use crate::config::Config;
use crate::services::Service;

/// A local model may have to be loaded first.
const ANSWER_TIME: Duration = Duration::from_secs(300);

pub async fn check(report: &mut Report<'_>, config: &Config, only: Option<Service>) -> Result<()> {
    let (kafka, service) = (config.connect()?, only.unwrap_or(Service::Router));
    let carried = kafka.round_trip(&service.group(kafka.topics())).await;
    report.check(
        "end to end: kafka",
        carried,
        "a record was written, read in a group and committed",
    )?;
    if service != Service::Router {
        return Ok(());
    }
    // With others beside it, a backend that fails would be replaced unseen.
    for backend in config.router.backends.iter().filter(|it| !it.embeddings) {
        let mut alone = Config::default();
        alone.router.backends.push(backend.clone());
        let answered = async { ask(&crate::own_router::start(&alone).await?, &backend.name).await };
        let name = format!("end to end: backend {}", backend.name);
        report.check(
            &name,
            answered.await,
            "it answered a prompt through a router",
        )?;
    }
    Ok(())
}

async fn ask(router: &Url, backend: &str) -> Result<()> {
    let client = thymus_runtime::client_for([router])
        .timeout(ANSWER_TIME)
        .build()?;
    let chat = json!({"model": backend, "max_tokens": 16, "messages": [{"role": "user", "content": "Say hello."}]});
    let response = client
        .post(router.join("/v1/chat/completions")?)
        .json(&chat)
        .send()
        .await?;
    let (status, body) = (response.status(), response.bytes().await?);
    ensure!(status.is_success(), "{}", Refusal::read(&body).message);
    Ok(())
}
