//! A backend as the operator describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thymus_core::DurationText;
use thymus_messages::{Locality, Tier};
use url::Url;

use crate::credentials::{is_variable_name, validate_headers};
use crate::{Credentials, HeaderSource, Price, Protocol, ProviderName, Supports, ollama};

pub(crate) const MAX_NAME: usize = 64;
pub(crate) const OLLAMA_CONTEXT: u32 = 8192;
const MAX_MODEL: usize = 256;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The protocol that a backend speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Ollama's native API.
    Ollama,
    /// OpenAI's API, which vLLM, llama.cpp and most providers also serve.
    OpenAi,
    /// Anthropic's Messages API.
    Anthropic,
}

impl Api {
    /// How the config spells it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Ollama => "ollama",
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
        }
    }
}

/// A backend is one model on one server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackendConfig {
    /// Its name in routes and metrics. It has 1 to 64 letters, digits, `.`, `_` or `-`, and is not
    /// `auto`.
    pub name: String,
    /// The protocol that the server speaks. vLLM, llama.cpp and most providers speak `openai`.
    pub api: Api,
    /// Who serves that API. The default follows from the URL's host, so set it for a private
    /// endpoint or a proxy.
    pub provider: Option<ProviderName>,
    /// The protocols that the server is asked in. A request in any other is translated into the
    /// first. The default follows from `api`: for `openai` it is `chat`, and in the cloud also
    /// `responses` if the server turns out to have that.
    #[serde(default)]
    pub protocols: Vec<Protocol>,
    /// The server's base URL, with no user name or password. A URL with no path gets its
    /// provider's, which for most `openai` servers is `/v1`. For `anthropic`, `/v1` is optional.
    pub url: Url,
    /// The model as the server names it, in up to 256 printable ASCII characters.
    pub model: String,
    /// Other names by which a request may ask for it, such as the default model of a client. A
    /// name that ends in `*` stands for all that begin so.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// What its model can do.
    #[serde(default)]
    pub supports: Supports,
    /// A `local` backend runs on your own machines, and may see secrets. Any other is `cloud`.
    pub locality: Locality,
    /// A `small` model gets simple work, and a `large` one gets hard work.
    #[serde(default = "default_tier")]
    pub tier: Tier,
    /// Whether it is an embedding model, which gets no chat.
    #[serde(default)]
    pub embeddings: bool,
    /// The environment variable that holds the API key. It is read when the config is loaded.
    pub api_key_env: Option<String>,
    /// The file that holds the API key. It is read again when it changes.
    pub api_key_file: Option<PathBuf>,
    /// A cloud's short-lived credentials, in place of an API key.
    pub credentials: Option<Credentials>,
    /// Up to 32 headers to send with every call. A value is text, `{ env: VARIABLE }` or
    /// `{ file: PATH }`.
    #[serde(default)]
    pub headers: BTreeMap<String, HeaderSource>,
    /// A PEM file of certificate authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Confirms that a `local` backend at a public address is your own.
    #[serde(default)]
    pub confirm_local: bool,
    /// The model's context window. Ollama gets it as `num_ctx`, and there the default is 8192.
    pub context_tokens: Option<u32>,
    /// The most tokens that one answer may have. Anthropic requires a cap, and gets 4096 if neither
    /// this key nor the request gives one.
    pub max_output_tokens: Option<u32>,
    /// How long a plain call may take, up to 24h. For a stream, it is the wait for the first
    /// content and then for each event; pings do not count.
    #[serde(default = "default_timeout", with = "DurationText")]
    pub timeout: Duration,
    /// How long it may take to connect.
    #[serde(default = "default_connect_timeout", with = "DurationText")]
    pub connect_timeout: Duration,
    /// The most calls at once from one replica. The default is 2 for Ollama, and 16,384 otherwise.
    /// Set it for a server of your own that works on only a few.
    pub concurrency: Option<u32>,
    /// What its tokens cost, in US dollars per million. Without a price, its calls count as free.
    pub price: Option<Price>,
}

const fn default_tier() -> Tier {
    Tier::Small
}

const fn default_timeout() -> Duration {
    Duration::from_secs(300)
}

const fn default_connect_timeout() -> Duration {
    Duration::from_secs(3)
}

/// A backend's settings cannot work. The message names the key and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("backend {backend:?}: {problem}")]
pub struct ConfigError {
    /// The backend's name.
    pub backend: String,
    /// What is wrong.
    pub problem: String,
}

impl BackendConfig {
    /// A backend with every optional setting at its default.
    pub fn new(
        name: impl Into<String>,
        api: Api,
        url: Url,
        model: impl Into<String>,
        locality: Locality,
        tier: Tier,
    ) -> Self {
        Self {
            name: name.into(),
            api,
            provider: None,
            protocols: Vec::new(),
            url,
            model: model.into(),
            aliases: Vec::new(),
            supports: Supports::default(),
            locality,
            tier,
            embeddings: false,
            api_key_env: None,
            api_key_file: None,
            credentials: None,
            headers: BTreeMap::new(),
            ca_file: None,
            confirm_local: false,
            context_tokens: None,
            max_output_tokens: None,
            timeout: default_timeout(),
            connect_timeout: default_connect_timeout(),
            concurrency: None,
            price: None,
        }
    }

    /// The context window in tokens, if it is known.
    pub fn context(&self) -> Option<u32> {
        self.context_tokens
            .or((self.api == Api::Ollama).then_some(OLLAMA_CONTEXT))
    }

    /// How many calls may run at once.
    pub fn slots(&self) -> u32 {
        self.concurrency
            .unwrap_or(if self.api == Api::Ollama { 2 } else { 16_384 })
    }

    /// Checks what can be checked without a file, a variable or the network.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let require =
            |holds: bool, problem: &str| holds.then_some(()).ok_or_else(|| self.error(problem));
        require(
            (1..=MAX_NAME).contains(&self.name.len()) && self.name.chars().all(fits_name),
            "name must be 1 to 64 letters, digits, '.', '_' or '-'",
        )?;
        require(
            !self.name.eq_ignore_ascii_case("auto"),
            "the name auto means that the router chooses; pick another",
        )?;
        require(
            (1..=MAX_MODEL).contains(&self.model.len())
                && self.model.bytes().all(|byte| (b' '..=b'~').contains(&byte))
                && self.model.trim() == self.model,
            "model must be 1 to 256 printable ASCII characters, with no space at either end",
        )?;
        require(
            matches!(self.url.scheme(), "http" | "https"),
            "url must start with http:// or https://",
        )?;
        require(
            self.url.username().is_empty() && self.url.password().is_none(),
            "url must not hold a user name or password; give the key by api_key_env or api_key_file",
        )?;
        require(
            self.api_key_env.is_none() || self.api_key_file.is_none(),
            "set api_key_env or api_key_file, not both",
        )?;
        require(
            self.api_key_env.as_deref().is_none_or(is_variable_name),
            "api_key_env must be the name of an environment variable, not the key itself",
        )?;
        let provider = self.provider();
        require(
            provider.apis().contains(&self.api),
            "this provider does not have that api; use api: openai, or remove provider",
        )?;
        if let Some(problem) = provider.problem(self) {
            return Err(self.error(problem));
        }
        let has_key = self.api_key_env.is_some() || self.api_key_file.is_some();
        require(
            !has_key || self.credentials.is_none(),
            "set an API key or credentials, not both",
        )?;
        let taken = match self.credentials {
            Some(_) => Some("authorization"),
            None => has_key.then(|| provider.key_header(self.api)),
        };
        validate_headers(&self.headers, taken.as_slice()).map_err(|problem| self.error(problem))?;
        require(
            !(self.embeddings && self.api == Api::Anthropic),
            "Anthropic's API has no embeddings; use api: openai or ollama",
        )?;
        for (key, count) in [
            ("context_tokens", self.context_tokens),
            ("max_output_tokens", self.max_output_tokens),
            ("concurrency", self.concurrency),
        ] {
            require(count != Some(0), &format!("{key} must be at least 1"))?;
        }
        for (key, time) in [
            ("timeout", self.timeout),
            ("connect_timeout", self.connect_timeout),
        ] {
            require(
                !time.is_zero() && time <= MAX_TIMEOUT,
                &format!("{key} must be more than 0s and at most 24h"),
            )?;
        }
        if self.locality == Locality::Local {
            require(
                !ollama::has_cloud_tag(&self.model),
                "a model whose tag is cloud or ends in -cloud runs in Ollama's cloud; set locality: cloud",
            )?;
            require(
                self.confirm_local || !thymus_http::looks_public(&self.url),
                "url is a public address; set locality: cloud, or confirm_local: true if the server is your own",
            )?;
        }
        Ok(())
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> ConfigError {
        ConfigError {
            backend: self.name.chars().take(MAX_NAME).collect(),
            problem: problem.into(),
        }
    }
}

pub(crate) fn fits_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}
