//! Tries a backend's settings without generating anything.

use std::time::Duration;

use serde_json::{Map, Value, json};
use thymus_messages::Locality;

use crate::client::{Client, endpoint};
use crate::guard::{self, COMPATIBLE_CONTEXT, Server};
use crate::json::items;
use crate::ollama::catalog::is_missing_path;
use crate::provider::Probe;
use crate::transport::within;
use crate::{Api, BackendConfig, Call, ChatRequest, Fault, ModelError, Protocol};

const TIMEOUT: Duration = Duration::from_secs(15);
const NO_LIST: &str = "the server lists no models, so the key and the model were not checked";
const ONLY_KEY: &str = "the key works, but this provider does not say whether it has the model";

pub(crate) async fn run(client: &Client) -> Result<Vec<String>, ModelError> {
    let config = &client.config;
    let mut warnings = within(TIMEOUT.min(config.timeout), async {
        match config.api {
            Api::Ollama => native(client).await,
            Api::OpenAi | Api::Anthropic => compatible(client).await,
        }
    })
    .await?;
    if config.locality == Locality::Cloud && config.price.is_none() {
        warnings.push("it has no price, so its calls count as free in budgets".into());
    }
    if config.url.scheme() == "http" && thymus_http::looks_public(&config.url) {
        warnings
            .push("prompts and the key cross the internet unencrypted; use an https url".into());
    }
    Ok(warnings)
}

async fn native(client: &Client) -> Result<Vec<String>, ModelError> {
    let (config, survey) = (&client.config, guard::survey(client).await?);
    if config.locality == Locality::Local && survey.forwards() {
        return Err(guard::forwards());
    }
    let mut warnings = Vec::new();
    if survey.may_cut() {
        warnings.push("this Ollama may cut a long prompt silently, so only an estimate guards it; upgrade to 0.13 or later".into());
    }
    let Some(model) = survey.model else {
        warnings.push("the server has no /api/show, so the model was not checked; make sure that url is an Ollama of 0.18 or later".into());
        return Ok(warnings);
    };
    if model
        .embeds()
        .is_some_and(|embeds| embeds != config.embeddings)
    {
        warnings.push(match config.embeddings {
            true => "this is not an embedding model; remove embeddings: true".into(),
            false => "this is an embedding model; set embeddings: true".into(),
        });
    }
    if let Some(trained) = model
        .context()
        .filter(|&trained| Some(trained) < config.context())
    {
        warnings.push(format!(
            "the model's context is only {trained} tokens; set context_tokens: {trained}"
        ));
    }
    Ok(warnings)
}

async fn compatible(client: &Client) -> Result<Vec<String>, ModelError> {
    let config = &client.config;
    if config.locality == Locality::Local {
        match guard::identify(client).await? {
            server if server.forwards() => return Err(guard::forwards()),
            Server::Ollama(None) => return Err(no_model()),
            Server::Ollama(Some(_)) => {
                let limit = config.context_tokens.unwrap_or(COMPATIBLE_CONTEXT);
                return Ok(vec![format!(
                    "this is an Ollama, whose /v1 cuts long prompts silently, so those estimated at over {limit} tokens are refused; use api: ollama"
                )]);
            }
            Server::Other | Server::OtherForNow => {}
        }
    }
    let get = async |path: &str| client.transport.get(&endpoint(config, path)).await;
    let outcome = match config.provider().probe(config.api) {
        Probe::ModelList => get("models").await.and_then(|list| in_list(&list, config)),
        Probe::Model => (get(&format!("models/{}", config.model)).await).map(|_| Vec::new()),
        Probe::Key(path) => get(path).await.map(|_| vec![ONLY_KEY.into()]),
        Probe::TokenCount => {
            let greeting = json!([{"role": "user", "content": "Hello"}]);
            let request = ChatRequest::of(Protocol::Messages, greeting, Map::new());
            let count = client.ask_count(&config.model, &request, Call::default());
            count.await.map(|_| Vec::new())
        }
    };
    match outcome {
        Err(error) if is_missing_path(&error) => Ok(vec![NO_LIST.into()]),
        outcome => outcome,
    }
}

fn in_list(body: &[u8], config: &BackendConfig) -> Result<Vec<String>, ModelError> {
    let list: Value = serde_json::from_slice(body).map_err(|_| ModelError::malformed())?;
    let ids: Vec<_> = items(list.get("data").unwrap_or(&list))
        .iter()
        .filter_map(|model| model["id"].as_str())
        .collect();
    let listed = ids
        .iter()
        .any(|id| *id == config.model || id.strip_prefix("models/") == Some(&config.model));
    match ids.len() {
        _ if listed => Ok(Vec::new()),
        0 => Ok(vec![NO_LIST.into()]),
        // A server of one model, such as llama.cpp, often answers to any name.
        1 => Ok(vec![
            "the server's only model has another name; check model".into(),
        ]),
        _ => Err(no_model()),
    }
}

fn no_model() -> ModelError {
    ModelError::new(
        Fault::Unusable,
        "the server does not list this model; check model",
    )
}
