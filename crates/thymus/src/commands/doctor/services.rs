//! Checks each service's own settings, and the models that it calls.

use anyhow::Result;
use thymus_kafka::Topics;
use thymus_llm::{Backend, BackendConfig};
use thymus_messages::Locality;
use thymus_router::Rules;
use thymus_runtime::notify::EventKind;

use super::report::{Level, Report};
use crate::config::Config;
use crate::services::Service;

pub async fn check(report: &mut Report<'_>, config: &Config, service: Service) -> Result<()> {
    notifications(report, config, service)?;
    match service {
        Service::Router => router(report, config).await,
        Service::Gateway => gateway(report, config),
        Service::Breaker => coordinator(report, config),
        Service::Sentinel => sentinel(report, config),
        Service::Verifier => verifier(report, config).await,
        Service::Chaos => chaos(report, config),
        Service::Console => console(report, config).await,
        Service::Lab => lab(report, config),
    }
}

fn notifications(report: &mut Report<'_>, config: &Config, service: Service) -> Result<()> {
    let events: &[_] = match service {
        _ if config.notifications.channels.is_empty() => return Ok(()),
        Service::Breaker | Service::Console => &[EventKind::Amber],
        Service::Sentinel => &[EventKind::Amber, EventKind::Lockdown, EventKind::Drill],
        Service::Verifier => &[EventKind::Review],
        Service::Lab => &[EventKind::Action],
        Service::Router | Service::Gateway | Service::Chaos => return Ok(()),
    };
    let good = format!(
        "the {} has the secrets of its channels; they are not called",
        service.title()
    );
    report.check(
        "notifications",
        config.notifications.channels(events),
        &good,
    )?;
    Ok(())
}

async fn router(report: &mut Report<'_>, config: &Config) -> Result<()> {
    let good = "the backends, patterns and budgets make sense";
    report.check("rules", Rules::new(&config.router), good)?;
    let mut backends = config.router.backends.clone();
    if backends.is_empty() {
        let url = thymus_llm::default_ollama_url();
        backends = thymus_llm::discover(&url).await.unwrap_or_default();
        if backends.is_empty() {
            let detail = format!(
                "router.backends is empty, and no Ollama at {url} has a model; run `ollama serve` \
                 and `ollama pull mistral:7b`, or list backends"
            );
            return report.say(Level::Fail, "backends", &detail);
        }
        let detail = "router.backends is empty: `thymus dev` uses Ollama's models, and `thymus \
                      serve` needs them listed";
        report.say(Level::Warn, "backends", detail)?;
    }
    let probes = futures_util::future::join_all(backends.iter().map(probe)).await;
    for (backend, outcome) in backends.iter().zip(probes) {
        let name = format!("backend {}", backend.name);
        let (locality, tier) = (backend.locality, backend.tier);
        let good = format!("{} answers ({locality}, {tier})", backend.model);
        for warning in report.check(&name, outcome, &good)?.unwrap_or_default() {
            report.say(Level::Warn, &name, &warning)?;
        }
    }
    if backends
        .iter()
        .all(|backend| backend.locality == Locality::Cloud || backend.embeddings)
    {
        let detail = "no chat model is local, so every task that holds a secret will fail; add one";
        report.say(Level::Warn, "backends", detail)?;
    }
    Ok(())
}

fn gateway(report: &mut Report<'_>, config: &Config) -> Result<()> {
    let checked = config
        .whole_gateway()
        .check()
        .and_then(|()| config.breakers());
    let count = config.gateway.components.len();
    let good = format!("the gateway has {count}; they are not called");
    report.check("components", checked, &good)?;
    let good = "the settings and the files make sense; the key and the model are not loaded";
    report.check("playbooks", config.playbooks.check(), good)?;
    Ok(())
}

fn coordinator(report: &mut Report<'_>, config: &Config) -> Result<()> {
    let count = config.breaker.rules.len();
    let good = format!("the settings and {count} metric rules make sense");
    report.check("breakers", config.breaker.check(), &good)?;
    Ok(())
}

fn sentinel(report: &mut Report<'_>, config: &Config) -> Result<()> {
    let (sentinel, count) = (&config.sentinel, config.sentinel.decoys.len());
    let checked = Topics::new(&config.kafka.topic_prefix).and_then(|names| sentinel.check(&names));
    let good = format!("the settings and {count} decoys make sense");
    report.check("decoys", checked, &good)?;
    let has_key = sentinel.key_env.is_some() || sentinel.key_file.is_some();
    if !has_key && !sentinel.listen.ip().is_loopback() {
        let detail =
            "the sentinel has no key, so it can neither make nor rotate any; set sentinel.key_file";
        report.say(Level::Warn, "decoys", detail)?;
    }
    Ok(())
}

async fn verifier(report: &mut Report<'_>, config: &Config) -> Result<()> {
    let checked = config.verifier.check(&config.dependencies());
    let good = "the settings make sense; the NLI model is not loaded";
    report.check("verifier", checked, good)?;
    if let Some(shadow) = &config.verifier.shadow {
        let (outcome, good) = (probe(shadow).await, format!("{} answers", shadow.model));
        for warning in report.check("shadow", outcome, &good)?.unwrap_or_default() {
            report.say(Level::Warn, "shadow", &warning)?;
        }
    }
    Ok(())
}

fn chaos(report: &mut Report<'_>, Config { chaos, .. }: &Config) -> Result<()> {
    let lists = [
        &chaos.topics,
        &chaos.components,
        &chaos.services,
        &chaos.client_ids,
        &chaos.users,
    ];
    let mut opted_in: Vec<_> = lists.into_iter().flatten().map(String::as_str).collect();
    opted_in.push("the test topics");
    let good = if chaos.is_on() {
        format!("it is on, and these have opted in: {}", opted_in.join(", "))
    } else {
        "it is off, except in `thymus dev`".to_owned()
    };
    report.check("chaos", chaos.check(), &good)?;
    Ok(())
}

async fn console(report: &mut Report<'_>, config: &Config) -> Result<()> {
    let dependencies = config.console_dependencies();
    let checked = dependencies.and_then(|dependencies| config.console.check(dependencies));
    let good = "the settings make sense; the other services are not called";
    report.check("console", checked, good)?;
    if let Some(oidc) = &config.auth.oidc {
        report.check(
            "sign-in",
            oidc.client_secret(),
            "the console has what the client needs",
        )?;
    }
    if let Some(narrator) = &config.console.narrator {
        let good = format!("{} answers", narrator.model);
        report.check("narrator", probe(narrator).await, &good)?;
    }
    Ok(())
}

fn lab(report: &mut Report<'_>, Config { lab, kafka, .. }: &Config) -> Result<()> {
    let checked = Topics::new(&kafka.topic_prefix).and_then(|names| lab.check(&names));
    let good = format!(
        "plans may use prompts, fixed answers, {} URLs, {} commands and {} topics",
        lab.allow.urls.len(),
        lab.allow.commands.len(),
        lab.allow.topics.len()
    );
    report.check("lab", checked, &good)?;
    Ok(())
}

/// Calls a model's server, and returns its warnings.
async fn probe(backend: &BackendConfig) -> Result<Vec<String>> {
    Ok(Backend::new(backend)?.check().await?)
}
