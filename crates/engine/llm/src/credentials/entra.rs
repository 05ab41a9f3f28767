//! Tokens from Microsoft Entra.

use http::HeaderMap;
use reqsign_azure_storage::{
    ClientSecretCredentialProvider, Credential, ImdsCredentialProvider,
    WorkloadIdentityCredentialProvider,
};
use reqsign_core::ProvideCredentialDyn;
use thymus_credentials::{Issued, Source, TokenClient, is_set};
use url::Url;

use super::Redactor;
use super::tokens::Token;

const SECRET: Source = Source {
    name: "Entra's client secret",
    fix: "check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
    is_guess: false,
};
const WORKLOAD: Source = Source {
    name: "Entra's workload identity",
    fix: "check AZURE_TENANT_ID, AZURE_CLIENT_ID, AZURE_FEDERATED_TOKEN_FILE and the identity's federated credential",
    is_guess: false,
};
const MANAGED: Source = Source {
    name: "Azure's managed identity",
    fix: "give this machine an identity, or set AZURE_TENANT_ID and AZURE_CLIENT_ID with AZURE_CLIENT_SECRET or AZURE_FEDERATED_TOKEN_FILE",
    is_guess: true,
};

/// The audience of a token for the backend at `url`. Each of Azure's clouds has its own.
pub(super) fn resource(url: &Url) -> &'static str {
    match url.host_str().unwrap_or_default() {
        host if host.ends_with(".azure.us") => "https://cognitiveservices.azure.us",
        host if host.ends_with(".azure.cn") => "https://cognitiveservices.azure.cn",
        _ if url.path().starts_with("/api/projects/") => "https://ai.azure.com",
        _ => "https://cognitiveservices.azure.com",
    }
}

/// The variables choose one source, so a wrong secret never falls back to another identity.
pub(super) async fn issue(
    client: TokenClient,
    redactor: Redactor,
    resource: &'static str,
) -> Issued<Token> {
    let scope = format!("{resource}/.default");
    let (source, provider): (_, Box<dyn ProvideCredentialDyn<Credential = Credential>>) =
        if is_set("AZURE_CLIENT_SECRET") {
            let provider = ClientSecretCredentialProvider::new().with_scope(scope);
            (SECRET, Box::new(provider))
        } else if is_set("AZURE_FEDERATED_TOKEN_FILE") {
            let provider = WorkloadIdentityCredentialProvider::new().with_scope(scope);
            (WORKLOAD, Box::new(provider))
        } else {
            let provider = ImdsCredentialProvider::new().with_resource(resource);
            (MANAGED, Box::new(provider))
        };
    let work = |context| async move {
        let found = provider.provide_credential_dyn(&context).await?;
        let Some(Credential::BearerToken { token, expires_in }) = found else {
            return Ok(None);
        };
        let token = Token::bearer(&token, HeaderMap::new(), &redactor);
        Ok(token.map(|token| (token, expires_in.map(|end| end.as_system_time()))))
    };
    client.ask(&source, work).await
}
