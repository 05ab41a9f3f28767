//! The `auth` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use url::Url;

use super::Role;
use crate::Secret;

/// Who may call the services. With no `tokens_file`, `oidc`, `kubernetes` or `issuers`, they listen
/// only on loopback.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuthConfig {
    /// A YAML file that lists each caller's `name`, `role` and `token`.
    pub tokens_file: Option<PathBuf>,
    /// The provider through which people sign in.
    pub oidc: Option<OidcConfig>,
    /// The service accounts whose tokens are taken.
    pub kubernetes: Option<ServiceAccountsConfig>,
    /// Other issuers of agents' JWTs.
    pub issuers: Vec<IssuerConfig>,
    /// The host names that services answer to when there are no tokens, besides `localhost` and IP
    /// addresses.
    pub hosts: Vec<String>,
}

/// An OpenID Connect provider, through which people sign in to the HUD and the commands.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OidcConfig {
    /// Its URL, exactly as its tokens have it.
    pub issuer: String,
    /// thymus's client id there.
    pub client_id: String,
    /// The environment variable that holds the client's secret, if it has one. Only the console
    /// reads it.
    pub client_secret_env: Option<String>,
    /// The file that holds that secret.
    pub client_secret_file: Option<PathBuf>,
    /// The scopes to ask for, with spaces between them. Some providers need `groups`, and
    /// `offline_access` for a sign-in to outlast its first token.
    #[default("openid profile email")]
    pub scope: String,
    /// The claim with a person's name, which their decisions carry.
    #[default("email")]
    pub name_claim: String,
    /// The claim with their groups. A path such as `realm_access.roles` works too.
    #[default("groups")]
    pub groups_claim: String,
    /// The role of each group's members.
    pub groups: BTreeMap<String, Role>,
    /// The roles of single people, by their names.
    pub users: BTreeMap<String, Role>,
    /// A PEM file of further certificate authorities to trust at the provider.
    pub ca_file: Option<PathBuf>,
}

/// The Kubernetes cluster whose service accounts may call. An account's subject is
/// `NAMESPACE.ACCOUNT`.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceAccountsConfig {
    /// The audience that a token must be made for.
    #[default("thymus")]
    pub audience: String,
    /// Who may call. The first entry that matches decides.
    pub callers: Vec<CallerConfig>,
    /// The API server, which has the keys. By default it is that of the pod's own cluster.
    pub url: Option<Url>,
    /// The folder with the `token` and `ca.crt` with which it is called.
    #[default("/var/run/secrets/kubernetes.io/serviceaccount".into())]
    pub account_dir: PathBuf,
}

/// An issuer of JWTs, such as a cloud's workload identity, SPIRE or another cluster.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IssuerConfig {
    /// Its name, exactly as its tokens have it.
    pub issuer: String,
    /// The audience that a token must be made for.
    #[default("thymus")]
    pub audience: String,
    /// Who may call. The first entry that matches decides.
    pub callers: Vec<CallerConfig>,
    /// The claim with a caller's subject.
    #[default("sub")]
    pub subject_claim: String,
    /// Where its keys are, if it has no discovery document.
    pub jwks_url: Option<Url>,
    /// A PEM file of further certificate authorities to trust there.
    pub ca_file: Option<PathBuf>,
}

/// What the holders of some JWTs may do. The keys after `name` are those of a token in `tokens_file`.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CallerConfig {
    /// Their subject, which may end in `*`.
    pub subject: String,
    /// The name that they go by. By default each goes by its own subject.
    pub name: Option<String>,
    /// Their role.
    #[default(Role::Agent)]
    pub role: Role,
    /// The agent's version.
    pub version: Option<String>,
    /// The components that they may use. By default they may use all.
    pub components: Option<Vec<String>>,
    /// The methods that they may call there.
    pub methods: Option<Vec<String>>,
    /// The MCP tools that they may call.
    pub tools: Option<Vec<String>>,
    /// Whether they may publish samples for metric rules.
    pub publish_metrics: bool,
}

impl OidcConfig {
    /// Reads the client's secret, if it has one.
    pub fn client_secret(&self) -> Result<Option<Secret>> {
        let (variable, file) = (&self.client_secret_env, &self.client_secret_file);
        Secret::load(
            "auth.oidc.client_secret",
            variable.as_deref(),
            file.as_deref(),
        )
    }
}

impl AuthConfig {
    /// Whether callers need a token of some kind.
    pub fn has_tokens(&self) -> bool {
        self.tokens_file.is_some()
            || self.oidc.is_some()
            || self.kubernetes.is_some()
            || !self.issuers.is_empty()
    }
}
