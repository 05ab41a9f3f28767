//! The id of a session that the gateway itself has begun.

use base64::prelude::*;
use http::{HeaderMap, HeaderValue};
use ring::rand::{SystemRandom, generate};

use super::{Object, SESSION_HEADER};

const GREETING_BYTES: usize = 2048;

/// A random part, and then the parameters of the client's `initialize`. With those, any replica can
/// open the session again after a crash, a restart or a long silence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(HeaderValue);

impl SessionId {
    /// A new id. Of parameters that are too long for a header, the least needed are left out.
    pub fn new(params: &Object) -> Option<Self> {
        let mut kept = Object::default().with("protocolVersion", "");
        kept.set("capabilities", Object::default());
        kept.set("clientInfo", serde_json::json!({"name": "", "version": ""}));
        for key in ["protocolVersion", "capabilities", "clientInfo"] {
            let more = params.raw(key).map(|value| kept.clone().with(key, value));
            kept = more
                .filter(|more| more.to_bytes().len() <= GREETING_BYTES)
                .unwrap_or(kept);
        }
        let random: [u8; 16] = generate(&SystemRandom::new()).ok()?.expose();
        let greeting = BASE64_URL_SAFE_NO_PAD.encode(kept.to_bytes());
        let id = format!("{:032x}.{greeting}", u128::from_le_bytes(random));
        id.try_into().ok().map(Self)
    }

    /// The id that a request names, which need not be one of ours.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        // A copy, since the header shares its memory with the whole request.
        let id = HeaderValue::from_bytes(headers.get(SESSION_HEADER)?.as_bytes());
        id.ok().map(Self)
    }

    /// The parameters of the session's `initialize`, or `None` if the gateway did not make the id.
    pub fn params(&self) -> Option<Object> {
        let (_, greeting) = self.0.to_str().ok()?.split_once('.')?;
        let json = BASE64_URL_SAFE_NO_PAD.decode(greeting).ok()?;
        Object::parse(&json).filter(|_| json.len() <= GREETING_BYTES)
    }

    /// Names the session in a response.
    pub fn add_to(&self, headers: &mut HeaderMap) {
        headers.insert(SESSION_HEADER, self.0.clone());
    }
}
