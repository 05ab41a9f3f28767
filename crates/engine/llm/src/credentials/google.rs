//! Tokens from Google's Application Default Credentials.

use std::path::PathBuf;

use http::HeaderMap;
use reqsign_core::{Context, ProvideCredential, Result};
use reqsign_google::{
    Credential, FileCredentialProvider, ServiceAccountTokenCredentialProvider,
    VmMetadataCredentialProvider,
};
use thymus_credentials::{Issued, Source, TokenClient};

use super::Redactor;
use super::tokens::Token;

const FILE: Source = Source {
    name: "Google's credentials file",
    fix: "check the file in GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
    is_guess: false,
};
const METADATA: Source = Source {
    name: "Google's metadata server",
    fix: "give this machine or pod a service account, set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
    is_guess: true,
};

/// A file that is there is the only source, so a bad one never falls back to another identity.
pub(super) async fn issue(client: TokenClient, redactor: Redactor) -> Issued<Token> {
    let file = credentials_file();
    let source = if file.is_some() { FILE } else { METADATA };
    let work = |context| async move {
        let found = match file {
            Some(path) => from_file(path, &context).await?,
            None => {
                let provider = VmMetadataCredentialProvider::new();
                provider.provide_credential(&context).await?
            }
        };
        Ok(found.and_then(|credential| {
            // A person's own login names the project that is billed for it.
            let mut headers = HeaderMap::new();
            if let Some(project) = credential.quota_project_id() {
                headers.insert("x-goog-user-project", project.parse().ok()?);
            }
            let token = credential.token()?;
            let end = token.expires_at().map(|end| end.as_system_time());
            Some((
                Token::bearer(token.access_token(), headers, &redactor)?,
                end,
            ))
        }))
    };
    client.ask(&source, work).await
}

fn credentials_file() -> Option<PathBuf> {
    let path = |name| {
        std::env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    path("GOOGLE_APPLICATION_CREDENTIALS").or_else(|| {
        let folder = path("CLOUDSDK_CONFIG").or_else(|| Some(path("HOME")?.join(".config/gcloud")));
        Some(folder?.join("application_default_credentials.json")).filter(|file| file.exists())
    })
}

async fn from_file(path: PathBuf, context: &Context) -> Result<Option<Credential>> {
    let provider = FileCredentialProvider::new(path.to_string_lossy());
    let found = provider.provide_credential(context).await?;
    // Every other kind of file has been exchanged for a token by now.
    let Some(account) = found.as_ref().and_then(Credential::service_account) else {
        return Ok(found);
    };
    let mut provider = ServiceAccountTokenCredentialProvider::new(account.clone());
    if let Some(uri) = account.token_uri() {
        provider = provider.with_token_uri(uri)?;
    }
    provider.provide_credential(context).await
}
