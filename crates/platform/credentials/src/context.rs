//! Lends `reqsign` the network, files and variables, and says why a token could not be had.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use parking_lot::Mutex;
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv, Result, Sleep};
use url::Url;

use crate::{CredentialError, Ring};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: usize = 1 << 20;

/// Where a token comes from.
pub struct Source {
    /// Its name in a sentence.
    pub name: &'static str,
    /// What to do if it gives none.
    pub fix: &'static str,
    /// Whether it is the last resort, which is absent on most machines.
    pub is_guess: bool,
}

/// What requests for tokens need.
#[derive(Clone)]
pub struct TokenClient {
    /// Further certificate authorities to trust.
    pub ca_file: Option<PathBuf>,
    /// The time for a connection to open.
    pub connect_timeout: Duration,
}

impl TokenClient {
    /// Runs `work`, which asks `source`. The library's errors may quote a server or a file, so
    /// they are told in our own words.
    pub async fn ask<T, F: Future<Output = Result<Option<T>>>>(
        &self,
        source: &Source,
        work: impl FnOnce(Context) -> F,
    ) -> std::result::Result<T, CredentialError> {
        let io = Io {
            ca_file: self.ca_file.clone(),
            connect_timeout: self.connect_timeout,
            trouble: Arc::default(),
        };
        let context = Context::new()
            .with_env(OsEnv)
            .with_crypto(Ring)
            .with_file_read(io.clone())
            .with_sleep(io.clone())
            .with_http_send(io.clone());
        let trouble = match tokio::time::timeout(TIMEOUT, work(context)).await {
            Ok(Ok(Some(found))) => return Ok(found),
            Ok(_) => io.trouble.lock().take(),
            Err(_) => Some(Trouble::Unreachable),
        };
        let (why, may_pass) = match trouble {
            None => ("it is missing, incomplete or malformed".into(), false),
            Some(Trouble::File(path)) => (format!("cannot read {path}"), false),
            Some(Trouble::Unreachable) => ("its server cannot be reached".into(), !source.is_guess),
            Some(Trouble::Status(status)) => (
                format!("its server answered HTTP {status}"),
                status == 429 || status >= 500,
            ),
        };
        let Source { name, fix, .. } = source;
        Err(CredentialError {
            message: format!("cannot get credentials from {name}: {why}; {fix}"),
            may_pass,
        })
    }
}

/// Whether the environment has a value for `variable`.
pub fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

#[derive(Debug)]
enum Trouble {
    File(String),
    Unreachable,
    Status(u16),
}

#[derive(Clone, Debug)]
struct Io {
    ca_file: Option<PathBuf>,
    connect_timeout: Duration,
    /// What went wrong in the latest step.
    trouble: Arc<Mutex<Option<Trouble>>>,
}

impl Io {
    async fn exchange(&self, request: http::Request<Bytes>) -> Option<http::Response<Bytes>> {
        let url = Url::parse(&request.uri().to_string()).ok()?;
        let mut client = thymus_http::client_for([&url]).connect_timeout(self.connect_timeout);
        // A metadata server answers only its own machine, and a proxy must not see its tokens.
        if url.scheme() == "http" && !thymus_http::looks_public(&url) {
            client = client.no_proxy();
        }
        let client = thymus_http::with_ca_file(client, "ca_file", self.ca_file.as_deref()).ok()?;
        let response = client.build().ok()?.execute(request.try_into().ok()?).await;
        let (head, body) = http::Response::<reqwest::Body>::from(response.ok()?).into_parts();
        let body = Limited::new(body, MAX_BYTES).collect().await.ok()?;
        Some(http::Response::from_parts(head, body.to_bytes()))
    }
}

impl HttpSend for Io {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let response = self.exchange(request).await;
        *self.trouble.lock() = match response.as_ref().map(http::Response::status) {
            None => Some(Trouble::Unreachable),
            Some(status) => (!status.is_success()).then(|| Trouble::Status(status.as_u16())),
        };
        response.ok_or_else(|| Error::unexpected("the server cannot be reached"))
    }
}

impl FileRead for Io {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let owned = path.to_owned();
        let read = tokio::task::spawn_blocking(move || {
            // The library goes on to its next source only if it learns that the file is missing.
            std::fs::metadata(&owned)?;
            let text = thymus_rows::read_text(Path::new(&owned), MAX_BYTES as u64);
            text.map_err(|_| std::io::Error::from(std::io::ErrorKind::InvalidData))
        });
        let text = read.await.unwrap_or_else(|error| Err(error.into()));
        *self.trouble.lock() = text.is_err().then(|| Trouble::File(path.to_owned()));
        Ok(text?.into_bytes())
    }
}

impl Sleep for Io {
    async fn sleep(&self, duration: Duration) -> Result<()> {
        tokio::time::sleep(duration).await;
        Ok(())
    }
}
