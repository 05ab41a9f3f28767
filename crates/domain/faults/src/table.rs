//! The leases that one replica obeys.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};
use thymus_core::{Millis, is_listed, now};

use crate::hit::{LeaseSettings, Live};
use crate::{Attempt, Counts, Effect, Hit, Lease, OptIn};

/// A trip is blamed on an experiment that caused this many failures in a row, or all of them.
const STREAK: u8 = 5;
/// How long after its last failure an experiment is still blamed.
const BLAME: Millis = 15_000;

/// One replica's faults.
pub struct Faults {
    service: &'static str,
    opt_in: OptIn,
    /// Whether any lease is live, so that a call costs one load while none is.
    armed: AtomicBool,
    live: RwLock<BTreeMap<String, Arc<Live>>>,
    /// The experiment to blame for each component's latest failures.
    blame: Mutex<HashMap<String, Blame>>,
}

#[derive(Default)]
struct Blame {
    run: Option<Arc<str>>,
    at: Millis,
    /// How many more hits it takes to outweigh the last real failure.
    doubt: u8,
}

impl Faults {
    /// The faults of a replica of `service`. It has none yet.
    pub fn new(service: &'static str, opt_in: &OptIn) -> Arc<Self> {
        Arc::new(Self {
            service,
            opt_in: opt_in.clone(),
            armed: AtomicBool::new(false),
            live: RwLock::default(),
            blame: Mutex::default(),
        })
    }

    /// The service that it belongs to.
    pub fn service(&self) -> &'static str {
        self.service
    }

    /// The targets that have opted in on this replica.
    pub fn opt_in(&self) -> &OptIn {
        &self.opt_in
    }

    /// Applies those of `leases` that this replica has opted in to, and ends all others at once.
    /// Returns each lease's counts by key, including the final counts of those that have ended.
    pub fn obey(&self, leases: &BTreeMap<String, Lease>) -> Vec<(String, Counts)> {
        let mut live = self.live.write();
        let mut earlier = std::mem::take(&mut *live);
        for (key, lease) in leases {
            if let Some(terms) = self.terms(lease) {
                let same = earlier
                    .remove(key)
                    .inspect(|same| same.renew(terms.clone()));
                live.insert(
                    key.clone(),
                    same.unwrap_or_else(|| Live::new(&lease.run, terms)),
                );
            }
        }
        self.armed.store(!live.is_empty(), Ordering::Release);
        earlier.values().for_each(|ended| ended.end());
        self.blame
            .lock()
            .retain(|_, blame| now() < blame.at + BLAME);
        live.iter()
            .chain(&earlier)
            .map(|(key, lease)| (key.clone(), lease.counts()))
            .collect()
    }

    fn terms(&self, lease: &Lease) -> Option<LeaseSettings> {
        let Effect::Calls { at, seed, fault } = &lease.effect else {
            return None;
        };
        let allowed = at
            .get(self.service)?
            .iter()
            .filter(|name| is_listed(&self.opt_in.components, name));
        let terms = LeaseSettings {
            components: allowed.cloned().collect(),
            seed: *seed,
            fault: Arc::new((**fault).clone()),
            until: lease.until,
        };
        (!terms.components.is_empty() && is_sound(fault)).then_some(terms)
    }

    /// Whether a call to `component` could be hit now.
    #[inline]
    pub fn covers(&self, component: &str) -> bool {
        self.armed.load(Ordering::Acquire)
            && self
                .live
                .read()
                .values()
                .any(|lease| lease.covers(component, now()))
    }

    /// The headers that choose calls now, and that `has_header` finds. It is for work that outlives
    /// its headers.
    pub fn headers_among(&self, has_header: impl Fn(&str, &str) -> bool) -> Vec<(String, String)> {
        if !self.armed.load(Ordering::Acquire) {
            return Vec::new();
        }
        let found = |lease: &Arc<Live>| {
            let fault = lease.fault();
            let (name, value) = fault.header_parts()?;
            has_header(name, value).then(|| (name.to_owned(), value.to_owned()))
        };
        self.live.read().values().filter_map(found).collect()
    }

    /// The fault that hits `attempt`. Of several, the first does.
    pub fn pick(&self, attempt: &Attempt<'_>) -> Option<Hit> {
        let now = now();
        let hit = self
            .live
            .read()
            .values()
            .find_map(|lease| lease.weigh(attempt, now))?;
        let mut all = self.blame.lock();
        let blame = all.entry(attempt.component.to_owned()).or_default();
        *blame = Blame {
            run: Some(hit.run().clone()),
            at: now,
            doubt: blame.doubt.saturating_sub(1),
        };
        Some(hit)
    }

    /// Notes that a call to `component` has failed for a real reason, not an injected one.
    pub fn note_real_failure(&self, component: &str) {
        let mut all = self.blame.lock();
        if all.contains_key(component) || self.armed.load(Ordering::Acquire) {
            all.insert(
                component.to_owned(),
                Blame {
                    run: None,
                    at: now(),
                    doubt: STREAK,
                },
            );
        }
    }

    /// The experiment that is behind the latest failures of `component`. In doubt, none is.
    pub fn blame(&self, component: &str) -> Option<Arc<str>> {
        // An MCP tool is named `SERVER.TOOL`, and fails with its server.
        let servers = component
            .rmatch_indices('.')
            .map(|(at, _)| &component[..at]);
        let all = self.blame.lock();
        [component]
            .into_iter()
            .chain(servers)
            .find_map(|name| all.get(name))
            .filter(|blame| blame.doubt == 0)?
            .run
            .clone()
    }
}

/// An adjustment can leave a fault that no experiment could begin with, such as a block of nobody.
fn is_sound(fault: &crate::CallFault) -> bool {
    let as_begun = crate::CallFault {
        percent: Some(fault.share()),
        block: false,
        reset: fault.reset || fault.block,
        ..fault.clone()
    };
    as_begun.check().is_ok()
}
