//! Calls a service's HTTP API: the one at `THYMUS_URL`, or else the one that the config describes.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use thymus_api::{Operation, Outgoing, Refusal};

use crate::cli::Options;
use crate::config::Config;
use crate::exit::wrong_call;
use crate::services::Service;
use crate::token::{self, SavedLogin};

#[derive(Clone)]
pub struct Api {
    service: Service,
    client: Client,
    base: Url,
    /// Where a person signs in.
    console: Url,
    max_wait: Duration,
    is_gated: bool,
}

impl Api {
    pub fn of(service: Service, options: &Options) -> Result<Self> {
        let config = Config::load_for_client(options)?;
        let local = service.local_url(&config);
        let given = std::env::var("THYMUS_URL").ok();
        let base = Url::parse(given.as_ref().unwrap_or(&local))
            .ok()
            .filter(|url| !url.cannot_be_a_base());
        let base =
            base.ok_or_else(|| wrong_call(anyhow!("THYMUS_URL must be a URL such as {local}")))?;
        let mut client = thymus_runtime::client_for([&base]);
        if given.is_none() {
            client = client.no_proxy();
        }
        Ok(Self {
            service,
            client: client.build()?,
            console: match given {
                Some(_) => base.clone(),
                None => Service::Console.local_url(&config).parse()?,
            },
            base,
            max_wait: Duration::from_secs(30),
            is_gated: false,
        })
    }

    /// Whether a command that would go to Kafka has only a console to go to.
    pub fn is_only_way(options: &Options) -> bool {
        std::env::var_os("THYMUS_URL").is_some() && Config::is_unset(options)
    }

    /// Sets a longer timeout, for calls that take long.
    pub fn with_max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// For a request that a gate may refuse. A refusal then counts as a failure, not as a usage
    /// error.
    pub fn gated(self) -> Self {
        Self {
            is_gated: true,
            ..self
        }
    }

    pub async fn call<O: Operation>(&self, operation: &O) -> Result<O::Response>
    where
        O::Response: DeserializeOwned,
    {
        self.answer_to(operation.to_request()).await
    }

    /// The same for an operation that is a request already.
    pub async fn answer_to<T: DeserializeOwned>(&self, outgoing: Outgoing) -> Result<T> {
        self.read(self.send(outgoing).await?).await
    }

    pub fn saved_login(&self) -> Option<SavedLogin> {
        SavedLogin::at(&self.console)
    }

    /// Takes one step of a sign-in at the console.
    pub async fn sign_in<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let console = Self {
            service: Service::Console,
            base: self.console.clone(),
            ..self.clone()
        };
        let request = self.client.post(self.console.join(path)?).json(body);
        console.read(console.finish(request, "").await?).await
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let answer = response.bytes().await;
        // serde's own error could quote a value.
        serde_json::from_slice(&answer.unwrap_or_default()).map_err(|_| {
            let title = self.service.title();
            anyhow!("that is not a {title}'s answer; check THYMUS_URL")
        })
    }

    /// The answer before its body has been read, for text or a stream.
    pub async fn open(&self, operation: &impl Operation) -> Result<Response> {
        self.send(operation.to_request()).await
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Response> {
        let url = outgoing.url(&self.base);
        let request = self.client.request(outgoing.method, url);
        let request = outgoing.body.iter().fold(request, RequestBuilder::json);
        let token = match (token::given()?, self.saved_login()) {
            (None, Some(login)) => login.token(self).await?,
            (given, _) => given,
        };
        let request = token.iter().fold(request, RequestBuilder::bearer_auth);
        let hint = format!(". {}, or comes from `thymus login`", token::WHERE_FROM);
        self.finish(request, &hint).await
    }

    /// Fails unless the answer is a success. `hint` follows the refusal of a token.
    async fn finish(&self, request: RequestBuilder, hint: &str) -> Result<Response> {
        let title = self.service.title();
        let name = self.service.name();
        let origin = self.base.origin().ascii_serialization();
        let sent = request.timeout(self.max_wait).send().await;
        let response = sent.map_err(reqwest::Error::without_url).with_context(|| {
            format!(
                "no {title} answers at {origin}; start `thymus dev` or `thymus serve {name}`, or \
                 set THYMUS_URL"
            )
        })?;
        if response.status() == 200 {
            return Ok(response);
        }
        let status = response.status();
        let why = Refusal::read(&response.bytes().await.unwrap_or_default()).message;
        match status.as_u16() {
            401 | 403 => Err(wrong_call(anyhow!("{why}{hint}"))),
            409 if self.is_gated => Err(anyhow!("{why}")),
            400..500 => Err(wrong_call(anyhow!("{why}"))),
            _ => Err(anyhow!("the {title} answered {status}: {why}")),
        }
    }
}
