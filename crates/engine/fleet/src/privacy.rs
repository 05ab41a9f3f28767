//! Sets up privacy policies for the router and the gateway, and counts what they find.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use thymus_inference::{Precision, Tagger};
use thymus_privacy::{Calls, FindNames, Finding, Policies, PrivacyConfig, Resources};
use thymus_runtime::Secret;
use thymus_runtime::call_stats::{CallCounter, Findings};
use thymus_runtime::metrics::{IntCounterVec, counter};
use tokio::sync::Semaphore;

const SHORTEST_KEY: usize = 32;
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// The model uses every core for one request. More at once let a short one pass a long one.
static READERS: Semaphore = Semaphore::const_new(8);

static FINDINGS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "thymus_privacy_findings_total",
        "Tasks and calls with a finding, by what was done about it.",
        &["service", "rule", "action"],
    )
});

fn service(calls: Calls) -> &'static str {
    match calls {
        Calls::ToModels => "router",
        Calls::ToTools => "gateway",
    }
}

/// Compiles `config` and reads its key. It loads no model.
pub fn policies(config: &PrivacyConfig, calls: Calls) -> Result<Policies> {
    let section = format!("{}.privacy", service(calls));
    let (variable, file) = (config.key_env.as_deref(), config.key_file.as_deref());
    let read_key = || Secret::load(&format!("{section}.key"), variable, file);
    let key = config.redacts().then(read_key).transpose()?.flatten();
    let key = key.map(|key| key.expose().as_bytes().to_vec());
    ensure!(
        key.as_ref().is_none_or(|key| key.len() >= SHORTEST_KEY),
        "the key of {section} needs {SHORTEST_KEY} or more characters; make one with `openssl rand -hex 32`"
    );
    let names = config
        .reads_names()
        .then(|| NameModel::shared(&config.names_model) as _);
    Policies::new(config, calls, Resources { key, names }).context(section)
}

/// Begins to load the model for names, if a policy asks for them, so that no call waits for that.
pub fn warm_up(config: &PrivacyConfig) {
    if config.reads_names() {
        let model = NameModel::shared(&config.names_model);
        std::thread::spawn(move || model.tagger().is_some());
    }
}

/// Runs an inspection that may use the model, without holding up the thread's other tasks.
pub async fn reading_names<T>(inspect: impl FnOnce() -> T) -> T {
    let _turn = READERS.acquire().await;
    tokio::task::block_in_place(inspect)
}

/// Each rule and action among `findings`, once.
fn distinct(findings: &[Finding]) -> impl Iterator<Item = (&str, &'static str)> {
    let mut seen = HashSet::new();
    let kinds = findings.iter().map(|it| (&*it.rule, it.action.as_str()));
    kinds.filter(move |kind| seen.insert(*kind))
}

/// Counts one call's findings, for the metrics and the console. `agent` must hold no secret.
pub fn count(tally: &CallCounter, calls: Calls, agent: Option<&str>, findings: &[Finding]) {
    let service = service(calls);
    for (rule, action) in distinct(findings) {
        FINDINGS.with_label_values(&[service, rule, action]).inc();
        tally.finding(Findings {
            agent: agent.unwrap_or(thymus_core::ANONYMOUS).to_owned(),
            service: service.to_owned(),
            rule: rule.to_owned(),
            action: action.to_owned(),
        });
    }
}

/// One call's findings for the trace log, as in `email=redact card=local`.
pub fn traced(findings: &[Finding]) -> Option<String> {
    const MOST_TRACED: usize = 16;
    let kinds = distinct(findings).take(MOST_TRACED);
    let kinds = kinds.map(|(rule, action)| format!("{rule}={action}"));
    kinds.reduce(|all, kind| format!("{all} {kind}"))
}

/// A session's name may itself be a secret, so only its digest is stored or logged.
pub fn session_digest(session: &(impl AsRef<[u8]> + ?Sized)) -> String {
    format!("{:x}", Sha256::digest(session))
}

struct NameModel {
    name: String,
    /// The model, or when it last failed to load. It is locked while it loads.
    loaded: Mutex<Option<Result<Arc<Tagger>, Instant>>>,
}

impl NameModel {
    /// The services of one process, and the versions of their configs, share one copy.
    fn shared(name: &str) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<String, Weak<NameModel>>>> =
            LazyLock::new(Mutex::default);
        let mut all = ALL.lock();
        all.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let model = Arc::new(Self {
                name: name.to_owned(),
                loaded: Mutex::default(),
            });
            all.insert(name.to_owned(), Arc::downgrade(&model));
            model
        })
    }

    fn tagger(&self) -> Option<Arc<Tagger>> {
        let mut loaded = self.loaded.lock();
        loaded.take_if(|it| it.as_ref().is_err_and(|at| at.elapsed() >= RETRY_AFTER));
        let load = || {
            // The caller's thread may belong to a runtime, within which no other can run.
            let loading = std::thread::scope(|scope| scope.spawn(|| self.load()).join());
            let tagger = loading.unwrap_or_else(|_| Err(anyhow::anyhow!("the loader failed")));
            tagger.map(Arc::new).map_err(|error| {
                tracing::warn!(
                    "cannot load privacy.names_model, so text that may hold a name is not sent out: {error}. \
                     To do without names, add person_name to privacy.disable"
                );
                Instant::now()
            })
        };
        loaded.get_or_insert_with(load).clone().ok()
    }

    fn load(&self) -> Result<Tagger> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let folder = runtime.block_on(thymus_inference::locate_tagger(&self.name))?;
        Ok(Tagger::load(&folder, Precision::Integer)?)
    }
}

impl FindNames for NameModel {
    fn find(&self, passages: &[&str]) -> Option<Vec<Vec<Range<usize>>>> {
        let names = self.tagger()?.names(passages);
        names
            .inspect_err(|error| tracing::warn!("cannot find names: {error}"))
            .ok()
    }
}
