//! What each MCP server has said of its tools, so that a changed description or schema is noticed.
//! Gateways record what they see, and the sentinel raises the alerts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use thymus_core::{Millis, Outbox, Revised};
use thymus_kafka::{Access, TopicKind, TopicSpec, Topics};
use thymus_messages::AmberAlert;

/// The most tools that are watched on one server.
pub const MOST_TOOLS: usize = 2000;
/// How many versions of a tool's parts are remembered, so that two replicas of a server that differ
/// raise one alert and not one for each call.
const MOST_DIGESTS: usize = 16;
const MOST_CHANGES: usize = 20;

/// The topic of [`KnownTools`].
pub fn topic(topics: &Topics) -> TopicSpec {
    let name = topics.named("internal.gateway.tools");
    TopicSpec::new(name, TopicKind::State, Access::ReadWrite)
}

/// A tool as one listing describes it.
pub struct Definition {
    /// The tool's name, fit to be shown.
    pub name: String,
    /// What tells it from every other tool of its component.
    pub key: String,
    /// The digest of each of its parts, such as `description`.
    pub parts: Vec<(&'static str, String)>,
}

/// One server's tools. It is stored, so fields are only ever added.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownTools {
    version: u32,
    /// The component.
    pub server: String,
    revision: u64,
    /// For each tool's key, the versions of its parts as `PART:DIGEST`, the newest last.
    tools: BTreeMap<String, Vec<String>>,
    /// The changes that no alert has named yet, such as `the description of refund`.
    pub changes: BTreeSet<String>,
    /// The alert that stands.
    pub raised: Option<AmberAlert>,
    /// When a change was last seen.
    pub changed_at: Millis,
    /// The alerts that are yet to be sent.
    pub outbox: Outbox<AmberAlert>,
}

impl Revised for KnownTools {
    type Name = String;

    fn blank(server: String) -> Self {
        Self {
            version: 1,
            server,
            revision: 0,
            tools: BTreeMap::new(),
            changes: BTreeSet::new(),
            raised: None,
            changed_at: 0,
            outbox: Outbox::default(),
        }
    }

    thymus_core::named_by!(server);
}

impl KnownTools {
    /// Whether the server has ever listed the tool with this key.
    pub fn has(&self, key: &str) -> bool {
        self.tools.contains_key(key)
    }

    /// Records a listing. A new tool is no change, and nor is a part that is there for the first
    /// time, since servers leave some out for older clients.
    pub fn note(&mut self, listed: &[Definition], now: Millis) {
        for Definition { name, key, parts } in listed {
            if self.tools.len() >= MOST_TOOLS && !self.has(key) {
                continue;
            }
            let known = self.tools.entry(key.clone()).or_default();
            for (part, digest) in parts {
                let version = format!("{part}:{digest}");
                if known.contains(&version) {
                    continue;
                }
                let is_same_part = |other: &String| other.split(':').next() == Some(part);
                if let Some(oldest) = known.iter().position(is_same_part) {
                    self.changed_at = now;
                    if self.changes.len() < MOST_CHANGES {
                        self.changes.insert(format!("the {part} of {name}"));
                    }
                    if known.len() >= MOST_DIGESTS {
                        known.remove(oldest);
                    }
                }
                known.push(version);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_new_version_of_a_known_part_is_one_change() {
        let mut known = KnownTools::blank("crm".to_owned());
        let mut changes = |parts: &[(&'static str, &str)]| {
            let listed = Definition {
                name: "refund".to_owned(),
                key: "refund".to_owned(),
                parts: Vec::from_iter(parts.iter().map(|(part, it)| (*part, it.to_string()))),
            };
            known.note(&[listed], 5);
            assert!(known.tools["refund"].len() <= MOST_DIGESTS);
            Vec::from_iter(std::mem::take(&mut known.changes)).join(", ")
        };
        assert_eq!(changes(&[("description", "a")]), "");
        assert_eq!(changes(&[("description", "a"), ("title", "a")]), "");
        assert_eq!(
            changes(&[("description", "b")]),
            "the description of refund"
        );
        assert_eq!(changes(&[("description", "a")]), "");
        // However often one part changes, it cannot make another be forgotten.
        for version in 0..40 {
            assert_ne!(changes(&[("description", &version.to_string())]), "");
        }
        assert_eq!(changes(&[("title", "b")]), "the title of refund");
    }
}
