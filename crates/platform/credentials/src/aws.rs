//! AWS's credentials, and the token with which they log in to Amazon MSK.

use std::time::{Duration, SystemTime};

use base64::prelude::*;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, EMPTY_STRING_SHA256, PayloadHash, RequestSigner,
};
use reqsign_core::{Context, ProvideCredentialDyn, SignRequest};

use crate::{CredentialError, Issued, Ring, Source, TokenClient, is_set};

const WEB_IDENTITY: Source = Source {
    name: "AWS's web identity",
    fix: "check AWS_ROLE_ARN, AWS_WEB_IDENTITY_TOKEN_FILE and the role's trust policy",
    is_guess: false,
};
const CONTAINER: Source = Source {
    name: "AWS's container endpoint",
    fix: "check the task's role, or the pod's identity association",
    is_guess: false,
};
const CHAIN: Source = Source {
    name: "AWS's variables, profile or instance role",
    fix: "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or give this machine or pod a role",
    is_guess: true,
};
const MSK_TOKEN_LIFE: Duration = Duration::from_secs(900);

/// A pod's or a task's role is the only source where there is one, so that its failure never
/// falls back to the role of the machine.
pub async fn find(client: &TokenClient) -> Result<Credential, CredentialError> {
    let is_chosen = is_set("AWS_ACCESS_KEY_ID") || is_set("AWS_PROFILE");
    let in_container = is_set("AWS_CONTAINER_CREDENTIALS_FULL_URI")
        || is_set("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    let (source, provider): (_, Box<dyn ProvideCredentialDyn<Credential = Credential>>) =
        if !is_chosen && is_set("AWS_WEB_IDENTITY_TOKEN_FILE") {
            let provider = AssumeRoleWithWebIdentityCredentialProvider::new();
            (WEB_IDENTITY, Box::new(provider))
        } else if !is_chosen && in_container {
            (CONTAINER, Box::new(ECSCredentialProvider::new()))
        } else {
            (CHAIN, Box::new(DefaultCredentialProvider::new()))
        };
    let work = |context| async move { provider.provide_credential_dyn(&context).await };
    client.ask(&source, work).await
}

/// A token for MSK's IAM access control, which is a presigned URL.
pub async fn msk_token(client: &TokenClient, region: &str) -> Issued<String> {
    let credential = find(client).await?;
    let credentials_end = credential.expires_in.map(|end| end.as_system_time());
    let left = credentials_end.and_then(|end| end.duration_since(SystemTime::now()).ok());
    // The library refuses a signature that outlives its credentials.
    let life = left.map_or(MSK_TOKEN_LIFE, |left| MSK_TOKEN_LIFE.min(left / 2));
    let signed = async {
        let url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
        let request = http::Request::get(url).extension(PayloadHash::new(EMPTY_STRING_SHA256)?);
        let (mut head, ()) = request.body(())?.into_parts();
        let context = Context::new().with_crypto(Ring);
        RequestSigner::new("kafka-cluster", region)
            .sign_request(&context, &mut head, Some(&credential), Some(life))
            .await?;
        reqsign_core::Result::Ok(head.uri)
    };
    let why = "cannot sign the login for MSK; check AWS's credentials, and kafka.oauth.aws_region";
    let url = signed.await.map_err(|_| CredentialError::lasting(why))?;
    let token = BASE64_URL_SAFE_NO_PAD.encode(format!("{url}&User-Agent=thymus"));
    Ok((token, Some(SystemTime::now() + life)))
}
