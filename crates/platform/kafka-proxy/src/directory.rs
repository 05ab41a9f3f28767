//! What the proxy has overheard. A fetch names its topic by an id, and its group not at all.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use kafka_protocol::messages::MetadataResponse;
use parking_lot::RwLock;
use uuid::Uuid;

use crate::limits;

/// All that tells a client's connections from those of others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Client {
    pub host: IpAddr,
    pub id: Arc<str>,
}

#[derive(Default)]
pub struct Directory {
    topics: RwLock<HashMap<Uuid, Arc<str>>>,
    /// How many open connections of a client have spoken for each group.
    members: RwLock<HashMap<Client, BTreeMap<String, usize>>>,
}

impl Directory {
    pub fn learn(&self, metadata: &MetadataResponse) {
        let mut topics = self.topics.write();
        if topics.len() >= limits::TABLE_ENTRIES {
            topics.clear();
        }
        for topic in metadata.topics.iter().filter(|it| !it.topic_id.is_nil()) {
            if let Some(name) = &topic.name {
                topics
                    .entry(topic.topic_id)
                    .or_insert_with(|| name.as_str().into());
            }
        }
    }

    /// The name of a topic that a message gives by one of the two. It is empty if it is not known.
    pub fn topic(&self, name: &str, id: Uuid) -> Arc<str> {
        let known = name
            .is_empty()
            .then(|| self.topics.read().get(&id).cloned());
        known.flatten().unwrap_or_else(|| name.into())
    }

    pub fn join(&self, client: &Client, group: &str) {
        let mut members = self.members.write();
        *members
            .entry(client.clone())
            .or_default()
            .entry(group.to_owned())
            .or_default() += 1;
    }

    pub fn leave(&self, client: &Client, group: &str) {
        let mut members = self.members.write();
        let Some(groups) = members.get_mut(client) else {
            return;
        };
        groups
            .entry(group.to_owned())
            .and_modify(|count| *count -= 1);
        groups.retain(|_, count| *count > 0);
        if groups.is_empty() {
            members.remove(client);
        }
    }

    /// Whether `client` is in `group` and no other, so that a fault cannot reach a bystander.
    pub fn is_only_in(&self, client: &Client, group: &str) -> bool {
        let members = self.members.read();
        members
            .get(client)
            .is_some_and(|groups| groups.keys().eq([group]))
    }

    pub fn groups(&self, client_id: Option<&str>) -> Vec<String> {
        let members = self.members.read();
        let chosen = members
            .iter()
            .filter(|(it, _)| client_id.is_none_or(|id| *it.id == *id));
        let groups = chosen.flat_map(|(_, groups)| groups.keys().cloned());
        Vec::from_iter(BTreeSet::from_iter(groups))
    }
}
