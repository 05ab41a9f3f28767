//! The model that matches errors by meaning. It is fetched and loaded at first need, once for the process.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use thymus_fleet::playbooks::PlaybooksConfig;
use thymus_inference::Embedder;
use thymus_playbook::Embed;
use tokio::runtime::Handle;

const RETRY_AFTER: Duration = Duration::from_secs(60);

struct Lazy {
    name: String,
    runtime: Handle,
    model: OnceLock<Embedder>,
    /// Held while it loads. It says when that last failed, and why.
    loading: Mutex<Option<(Instant, String)>>,
}

/// The model, unless `config` does without one. Call it within the runtime, and use it outside.
pub fn of(config: &PlaybooksConfig) -> Option<Arc<dyn Embed>> {
    static SHARED: OnceLock<Arc<Lazy>> = OnceLock::new();
    let lazy = || {
        Arc::new(Lazy {
            name: config.model.clone(),
            runtime: Handle::current(),
            model: OnceLock::new(),
            loading: Mutex::default(),
        })
    };
    config
        .embeddings
        .then(|| SHARED.get_or_init(lazy).clone() as _)
}

impl Lazy {
    /// Only the first caller waits. The others do without until it is there.
    fn model(&self) -> Result<&Embedder, String> {
        if let Some(model) = self.model.get() {
            return Ok(model);
        }
        let mut failure = self
            .loading
            .try_lock()
            .map_err(|_| "the model is being loaded")?;
        if let Some((_, why)) = failure
            .as_ref()
            .filter(|(at, _)| at.elapsed() < RETRY_AFTER)
        {
            return Err(why.clone());
        }
        match self
            .runtime
            .block_on(thymus_inference::locate(&self.name))
            .and_then(|folder| Embedder::load(&folder))
        {
            Ok(model) => Ok(self.model.get_or_init(|| model)),
            Err(error) => {
                let why = format!(
                    "cannot load playbooks.model, so errors match by known codes and phrases alone: {error}. To do without it, set playbooks.embeddings to false"
                );
                tracing::warn!("{why}");
                *failure = Some((Instant::now(), why.clone()));
                Err(why)
            }
        }
    }
}

impl Embed for Lazy {
    fn embed(&self, text: &str) -> Result<Vec<f32>, String> {
        self.model()?.embed(text).map_err(|error| error.to_string())
    }
}

/// The same for a command, which waits for the model if it `is_needed`, and says so if it cannot be had.
pub async fn ready(config: &PlaybooksConfig, is_needed: bool) -> Option<Arc<dyn Embed>> {
    let model = of(config).filter(|_| is_needed)?;
    let first = model.clone();
    match tokio::task::spawn_blocking(move || first.embed("ready"))
        .await
        .ok()?
    {
        Ok(_) => Some(model),
        Err(why) => {
            eprintln!("warning: {why}");
            None
        }
    }
}
