//! A backend's short-lived token.

use std::sync::Arc;

use http::HeaderMap;
use thymus_credentials::{CredentialError, Renewed, TokenClient};

use super::{Credentials, Redactor, aws, entra, google};
use crate::{BackendConfig, Fault, ModelError};

pub(super) enum Token {
    /// Headers that are the same on every call.
    Bearer(HeaderMap),
    Aws(Box<aws::Signer>),
}

impl Token {
    /// A token that goes in `Authorization`, beside `headers`.
    pub fn bearer(token: &str, mut headers: HeaderMap, redactor: &Redactor) -> Option<Self> {
        let mut value = http::HeaderValue::try_from(format!("Bearer {token}")).ok()?;
        value.set_sensitive(true);
        headers.insert(http::header::AUTHORIZATION, value);
        redactor.remember("token", token);
        (!token.is_empty()).then_some(Self::Bearer(headers))
    }

    pub async fn attach(
        &self,
        mut request: http::Request<Vec<u8>>,
    ) -> Result<http::Request<Vec<u8>>, ModelError> {
        match self {
            Self::Bearer(headers) => {
                request.headers_mut().extend(headers.clone());
                Ok(request)
            }
            Self::Aws(signer) => Box::pin(signer.sign(request)).await,
        }
    }
}

pub(super) fn renewed(
    config: &BackendConfig,
    kind: Credentials,
    redactor: Redactor,
) -> Result<Arc<Renewed<Token>>, String> {
    let client = TokenClient {
        ca_file: config.ca_file.clone(),
        connect_timeout: config.connect_timeout,
    };
    let name = &format!("backend {}", config.name);
    Ok(match kind {
        Credentials::Entra => {
            let resource = entra::resource(&config.url);
            Renewed::new(name, move || {
                entra::issue(client.clone(), redactor.clone(), resource)
            })
        }
        Credentials::Google => Renewed::new(name, move || {
            google::issue(client.clone(), redactor.clone())
        }),
        Credentials::Aws => {
            let scope = aws::Scope::of(&config.url)?;
            Renewed::new(name, move || {
                aws::issue(client.clone(), redactor.clone(), scope.clone())
            })
        }
    })
}

impl From<CredentialError> for ModelError {
    fn from(error: CredentialError) -> Self {
        // An outage of the token server is waited out like one of the backend.
        let fault = match error.may_pass {
            true => Fault::Unreachable,
            false => Fault::Unusable,
        };
        Self::new(fault, error.message)
    }
}
