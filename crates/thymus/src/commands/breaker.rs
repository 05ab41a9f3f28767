//! `thymus breaker`: asks a coordinator how the breakers stand, and gives it orders.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, Method, Url};
use serde_json::{Value, json};

use crate::cli::Options;
use crate::config::Config;
use crate::exit::{Outcome, wrong_call};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print how each breaker stands
    #[command(after_help = "Example:\n  thymus breaker list --json")]
    List {
        /// Print the amber alerts that stand instead, those of metric rules included
        #[arg(long)]
        alerts: bool,
    },
    /// Refuse every call to a component until it is closed
    #[command(
        after_help = "Example:\n  thymus breaker open ledger --reason 'a migration is running'"
    )]
    Open(Order),
    /// Let calls through again, at once
    #[command(after_help = "Example:\n  thymus breaker close ledger")]
    Close {
        #[command(flatten)]
        order: Order,
        /// Keep it closed whatever fails, until the next order
        #[arg(long)]
        hold: bool,
    },
    /// Send a component's calls to one of its backups, or back
    #[command(
        after_help = "Examples:\n  thymus breaker failover ledger us-east-2\n  thymus breaker failover ledger --back"
    )]
    Failover {
        #[command(flatten)]
        order: Order,
        /// One of the component's backups
        #[arg(required_unless_present = "back")]
        backup: Option<String>,
        /// Go back to the component's own URL
        #[arg(long, conflicts_with = "backup")]
        back: bool,
    },
}

#[derive(clap::Args)]
pub struct Order {
    /// The component or backend
    component: String,
    /// Why, for the alert and the trace log
    #[arg(long, default_value = "")]
    reason: String,
}

pub async fn run(options: &Options, command: Command) -> Result<Outcome> {
    let config = Config::load_for_client(options)?;
    let (order, verb, backup) = match command {
        Command::List { alerts } => {
            let list = if alerts { "alerts" } else { "breakers" };
            let rows = call(&config, &[list], None).await?[list].take();
            for row in rows
                .as_array()
                .context("that is not a coordinator's answer; check THYMUS_URL")?
            {
                output::print(options, row, if alerts { describe_alert } else { describe })?;
            }
            return Ok(Outcome::Passed);
        }
        Command::Open(order) => (order, "open", None),
        Command::Close { order, hold } => (order, if hold { "hold" } else { "close" }, None),
        Command::Failover {
            order,
            backup,
            back,
        } => (order, if back { "failback" } else { "failover" }, backup),
    };
    let body = json!({"backup": backup, "reason": order.reason});
    let breaker = call(&config, &["breakers", &order.component, verb], Some(body)).await?;
    output::print(options, &breaker, describe)?;
    Ok(Outcome::Passed)
}

/// Calls the coordinator at `THYMUS_URL`, or else the one that the config describes.
async fn call(config: &Config, path: &[&str], body: Option<Value>) -> Result<Value> {
    let mut address = config.breaker.listen;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let (scheme, given) = (
        if config.tls.is_some() {
            "https"
        } else {
            "http"
        },
        std::env::var("THYMUS_URL").ok(),
    );
    let bad_url = || {
        wrong_call(anyhow!(
            "THYMUS_URL must be a URL such as http://127.0.0.1:7450"
        ))
    };
    let mut url = Url::parse(given.as_ref().unwrap_or(&format!("{scheme}://{address}")))
        .map_err(|_| bad_url())?;
    url.path_segments_mut()
        .map_err(|()| bad_url())?
        .pop_if_empty()
        .push("v1")
        .extend(path);
    let origin = url.origin().ascii_serialization();

    thymus_service::install_crypto();
    let mut client = Client::builder().timeout(Duration::from_secs(15));
    if given.is_none() {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let mut request = client.build()?.request(
        if body.is_some() {
            Method::POST
        } else {
            Method::GET
        },
        url,
    );
    if let Ok(token) = std::env::var("THYMUS_TOKEN") {
        request = request.bearer_auth(token.trim());
    }
    if let Some(body) = body {
        request = request.json(&body);
    }
    let response = request.send().await.map_err(reqwest::Error::without_url).with_context(|| {
        format!("no coordinator answers at {origin}; start `thymus dev` or `thymus serve breaker`, or set THYMUS_URL")
    })?;
    let (status, answer) = (
        response.status(),
        response.json::<Value>().await.unwrap_or_default(),
    );
    let why = answer["error"]["message"]
        .as_str()
        .unwrap_or("it gave no reason");
    match status.as_u16() {
        200 => Ok(answer),
        401 | 403 => Err(wrong_call(anyhow!(
            "{why}. The token is read from THYMUS_TOKEN"
        ))),
        400..500 => Err(wrong_call(anyhow!("{why}"))),
        _ => Err(anyhow!("the coordinator answered {status}: {why}")),
    }
}

fn describe(breaker: &Value) -> String {
    let text = |field: &str| breaker[field].as_str();
    let forced = if breaker["forced"] == true {
        " (forced)"
    } else {
        ""
    };
    let state = format!("{}{forced}", text("state").unwrap_or_default());
    let (name, open, all) = (
        text("component").unwrap_or_default(),
        &breaker["open_replicas"],
        &breaker["replicas"],
    );
    let mut line = format!("{name:<24} {state:<16} {open} of {all} replicas tripped");
    for (label, field) in [
        ("cause", "cause"),
        ("only for", "only_agent"),
        ("probe from", "retry_at"),
        ("on backup", "backup"),
    ] {
        line.extend(text(field).map(|value| output::indented(&format!("{label}: {value}"))));
    }
    line
}

fn describe_alert(alert: &Value) -> String {
    let [component, at, narrative] =
        ["component", "at", "narrative"].map(|field| alert[field].as_str().unwrap_or_default());
    format!("{component}, since {at}{}", output::indented(narrative))
}
