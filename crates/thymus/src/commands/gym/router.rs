//! Finds the router that prompts go to. With none running, it starts one in this process.

use std::time::Duration;

use anyhow::Result;
use reqwest::Url;
use thymus_evaluation::agent::Router;
use thymus_runtime::Secret;
use tokio::time::timeout;

use crate::config::Config;
use crate::services::Service;

pub async fn find(config: &Config, given: Option<Url>) -> Result<Router> {
    let token = crate::token::given()?.map(Secret::from);
    let connect = tokio::net::TcpStream::connect(Service::Router.local_address(config));
    let url = match given {
        Some(url) => url,
        None => match timeout(Duration::from_secs(2), connect).await {
            Ok(Ok(_)) => Service::Router.local_url(config).parse()?,
            _ => {
                let own = crate::own_router::start(config).await?;
                eprintln!("No router is running, so this process has one of its own.");
                own
            }
        },
    };
    Ok(Router { url, token })
}
