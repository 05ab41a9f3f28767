//! Finds Ollama's models, and the providers whose keys are in the environment.

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde_json::{Value, json};

use super::{Draft, Questions};

struct Provider {
    name: &'static str,
    variable: &'static str,
    api: &'static str,
    url: &'static str,
    model: &'static str,
}

#[rustfmt::skip]
const PROVIDERS: [Provider; 4] = [
    Provider { name: "openai", variable: "OPENAI_API_KEY", api: "openai", url: "https://api.openai.com/v1", model: "gpt-4o" },
    Provider { name: "anthropic", variable: "ANTHROPIC_API_KEY", api: "anthropic", url: "https://api.anthropic.com", model: "claude-sonnet-4-5" },
    Provider { name: "gemini", variable: "GEMINI_API_KEY", api: "openai", url: "https://generativelanguage.googleapis.com", model: "gemini-2.5-pro" },
    Provider { name: "openrouter", variable: "OPENROUTER_API_KEY", api: "openai", url: "https://openrouter.ai", model: "openai/gpt-4o" },
];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Where Ollama is. By default OLLAMA_HOST, or this machine; with --helm, as a pod reaches it
    #[arg(long, value_name = "URL")]
    ollama: Option<String>,
    /// The model to use at ollama, openai, anthropic, gemini or openrouter, even if that is not found
    #[arg(long, value_name = "PROVIDER=MODEL")]
    model: Vec<String>,
}

impl Args {
    fn model_at(&self, provider: &str) -> Option<String> {
        let chosen = self.model.iter().filter_map(|it| it.split_once('='));
        chosen
            .rev()
            .find(|(name, _)| *name == provider)
            .map(|(_, model)| model.to_owned())
    }

    pub(super) async fn settle(self, questions: &Questions, draft: &mut Draft) -> Result<()> {
        let is_known = |name| name == "ollama" || PROVIDERS.iter().any(|it| it.name == name);
        ensure!(
            self.model
                .iter()
                .all(|it| it.split_once('=').is_some_and(|(name, _)| is_known(name))),
            "--model takes PROVIDER=MODEL, where the provider is ollama, openai, anthropic, gemini or openrouter"
        );
        let mut backends = self.local(questions, draft).await?;
        let mut keys = Vec::new();
        for Provider {
            name,
            variable,
            api,
            url,
            model,
        } in PROVIDERS
        {
            let (given, has_key) = (self.model_at(name), thymus_credentials::is_set(variable));
            if given.is_none() && !has_key {
                continue;
            }
            let model = questions.text(
                given,
                &format!("{variable} is set. The model to use, or nothing"),
                model,
            )?;
            if model.is_empty() {
                continue;
            }
            draft
                .found
                .push(format!("{name}: {model}, with the key in {variable}"));
            if !has_key {
                draft.steps.push(format!("export {variable}=…"));
            }
            keys.push(format!("--from-literal={variable}=\"${variable}\""));
            backends.push(json!({
                "name": name, "api": api, "url": url, "model": model, "api_key_env": variable,
                "locality": "cloud", "tier": "large",
            }));
        }
        ensure!(
            backends.iter().any(|it| it["embeddings"] != true),
            "no model was found; run `ollama serve` and `ollama pull mistral:7b`, export a key such as OPENAI_API_KEY, or pass --ollama and --model"
        );
        if draft.is_helm && !keys.is_empty() {
            draft.values["secrets"]["apiKeys"] = "thymus-api-keys".into();
            draft.steps.push(format!(
                "kubectl create secret generic thymus-api-keys {}",
                keys.join(" ")
            ));
        }
        draft.config["router"] = json!({"backends": backends});
        Ok(())
    }

    async fn local(&self, questions: &Questions, draft: &mut Draft) -> Result<Vec<Value>> {
        let usual = thymus_llm::default_ollama_url();
        let is_reachable = !draft.is_helm || !thymus_http::is_loopback(&usual);
        let suggestion = if is_reachable { usual.as_str() } else { "" };
        let url = questions.text(self.ollama.clone(), "Ollama's URL, or nothing", suggestion)?;
        let mut backends = Vec::new();
        if !url.is_empty() {
            let url: Url = url
                .parse()
                .context("Ollama's address must be a URL such as http://HOST:11434")?;
            let backend = |name: &str, model: &str| json!({"name": name, "api": "ollama", "url": url, "model": model, "locality": "local"});
            match self.model_at("ollama") {
                Some(model) => backends.push(backend("ollama", &model)),
                None => {
                    let found = thymus_llm::discover(&url).await;
                    ensure!(
                        found.is_ok() || self.ollama.is_none(),
                        "no Ollama answers at {url} from here; start it, or name its model with --model ollama=MODEL"
                    );
                    for it in found.unwrap_or_default() {
                        let mut written = backend(&it.name, &it.model);
                        match it.embeddings {
                            true => written["embeddings"] = true.into(),
                            false => written["tier"] = json!(it.tier),
                        }
                        if let Some(tokens) = it.context_tokens {
                            written["context_tokens"] = tokens.into();
                        }
                        backends.push(written);
                    }
                }
            }
        }
        draft.found.push(match backends.len() {
            0 => "Ollama: none, so a task that holds a secret will have no model".to_owned(),
            count => format!("Ollama: {count} model(s) at {url}"),
        });
        Ok(backends)
    }
}
