//! AWS's credentials, and the signature that they put on each call.

use reqsign_aws_v4::{Credential, PercentEncodingMode, RequestSigner};
use reqsign_core::{Context, SignRequest};
use thymus_credentials::{Issued, Ring, TokenClient};
use url::Url;

use super::Redactor;
use super::tokens::Token;
use crate::{Fault, ModelError};

/// A proxy may rewrite these, which would break a signature that covered them.
const UNSIGNED: [&str; 4] = ["accept", "accept-encoding", "traceparent", "user-agent"];

/// The service and the region for which calls are signed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scope {
    service: &'static str,
    region: String,
}

impl Scope {
    pub fn of(url: &Url) -> Result<Self, String> {
        Self::in_host(url.host_str().unwrap_or_default())
            .or_else(|| {
                let region = ["AWS_REGION", "AWS_DEFAULT_REGION"]
                    .into_iter()
                    .find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))?;
                let service = "bedrock";
                Some(Self { service, region })
            })
            .ok_or_else(|| "url names no region of AWS to sign for; set AWS_REGION".to_owned())
    }

    fn in_host(host: &str) -> Option<Self> {
        let labels: Vec<_> = host.split('.').collect();
        labels.windows(3).find_map(|labels| {
            let service = match labels[0] {
                "bedrock-runtime" | "bedrock-runtime-fips" => "bedrock",
                "bedrock-mantle" => "bedrock-mantle",
                "aws-external-anthropic" => "aws-external-anthropic",
                _ => return None,
            };
            let region = labels[1].to_owned();
            Some(Self { service, region })
        })
    }
}

pub(super) struct Signer {
    credential: Credential,
    signer: RequestSigner,
    context: Context,
}

impl Signer {
    pub async fn sign(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Request<Vec<u8>>, ModelError> {
        let (mut head, body) = request.into_parts();
        let signed = async {
            let hash = reqsign_core::hash::hex_sha256(&Ring, &body)?;
            head.headers.insert("x-amz-content-sha256", hash.parse()?);
            let credential = Some(&self.credential);
            self.signer
                .sign_request(&self.context, &mut head, credential, None)
                .await
        };
        let why = "cannot sign the call for AWS; check the credentials, and the backend's headers";
        signed
            .await
            .map_err(|_| ModelError::new(Fault::Unusable, why))?;
        Ok(http::Request::from_parts(head, body))
    }
}

pub(super) async fn issue(client: TokenClient, redactor: Redactor, scope: Scope) -> Issued<Token> {
    let credential = thymus_credentials::aws::find(&client).await?;
    let token = credential.session_token.as_deref().unwrap_or_default();
    redactor.remember("token", token);
    redactor.remember("key id", &credential.access_key_id);
    let end = credential.expires_in.map(|end| end.as_system_time());
    let signer = Signer {
        credential,
        signer: RequestSigner::new(scope.service, &scope.region)
            .with_percent_encoding_mode(PercentEncodingMode::Double)
            .with_excluded_headers(UNSIGNED),
        context: Context::new().with_crypto(Ring),
    };
    Ok((Token::Aws(Box::new(signer)), end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_names_the_service_and_the_region() {
        for (host, service) in [
            ("bedrock-runtime.eu-west-1.amazonaws.com", "bedrock"),
            ("a.bedrock-runtime.eu-west-1.vpce.amazonaws.com", "bedrock"),
            ("bedrock-mantle.eu-west-1.api.aws", "bedrock-mantle"),
        ] {
            let region = "eu-west-1".to_owned();
            assert_eq!(Scope::in_host(host), Some(Scope { service, region }));
        }
        assert_eq!(Scope::in_host("proxy.corp.internal"), None);
    }
}
