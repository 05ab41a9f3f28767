//! Checks that tokens and TLS protect the ports that other machines can reach.

use anyhow::Result;

use super::report::{Level, Report};
use crate::config::Config;
use crate::services::Service;

pub async fn check(report: &mut Report<'_>, config: &Config, services: &[Service]) -> Result<()> {
    let tokens = config.auth.count().and_then(|count| {
        for service in services {
            let key = format!("{}.listen", service.name());
            thymus_runtime::check_address(&key, service.listen(config), config.auth.has_tokens())?;
        }
        Ok(count)
    });
    report.check_with("auth", tokens, |count| match count {
        Some(count) => format!("callers need one of {count} tokens"),
        None if config.auth.has_tokens() => "callers need a token from an issuer".to_owned(),
        None => "there are no tokens, so only this machine may call".to_owned(),
    })?;
    for (key, fetched) in config.auth.probe().await.unwrap_or_default() {
        report.check(&key, fetched, "its keys were fetched")?;
    }
    let is_local = |service: &Service| service.listen(config).ip().is_loopback();
    if let Some(tls) = &config.tls {
        report.check("tls", tls.check(), "the certificate matches its key")?;
    } else if !services.iter().all(is_local) {
        let detail = "tokens and prompts cross the network unencrypted; add a tls section, unless \
                      a mesh encrypts them";
        report.say(Level::Warn, "tls", detail)?;
    }
    Ok(())
}
