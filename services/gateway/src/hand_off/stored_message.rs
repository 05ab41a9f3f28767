//! A request or a response in its encrypted, stored form. Fields are only ever added.

use base64::prelude::*;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use thymus_pipeline::{Body, whole};
use thymus_playbook::Then;

/// The headers in their order and the body, each in base64.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredMessage {
    headers: Vec<(String, String)>,
    body: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Queued {
    pub version: u32,
    pub ticket: String,
    pub agent: Option<String>,
    pub agent_version: Option<String>,
    pub component: String,
    /// The host that stands in the place of the component's wildcard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub method: String,
    pub rest: String,
    pub is_http2: bool,
    /// The status with which the call had failed.
    pub status: Option<u16>,
    pub then: Then,
    pub parcel: StoredMessage,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub version: u32,
    pub ticket: String,
    pub status: u16,
    pub parcel: StoredMessage,
}

impl StoredMessage {
    /// thymus's own token is left out, since the call has already been authenticated.
    pub fn new(headers: &HeaderMap, body: &[u8]) -> Self {
        let kept = headers
            .iter()
            .filter(|(name, _)| !matches!(name.as_str(), "x-thymus-token" | "proxy-authorization"));
        Self {
            headers: kept
                .map(|(name, value)| (name.to_string(), BASE64_STANDARD.encode(value)))
                .collect(),
            body: BASE64_STANDARD.encode(body),
        }
    }

    pub fn open(&self) -> Option<(HeaderMap, Body)> {
        let header = |(name, value): &(String, String)| {
            Some((
                HeaderName::try_from(name).ok()?,
                HeaderValue::try_from(BASE64_STANDARD.decode(value).ok()?).ok()?,
            ))
        };
        Some((
            self.headers.iter().map(header).collect::<Option<_>>()?,
            whole(BASE64_STANDARD.decode(&self.body).ok()?),
        ))
    }
}
