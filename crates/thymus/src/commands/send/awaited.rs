//! The tasks that have been sent and have no result yet.

use std::collections::HashMap;

use thymus_messages::{ANONYMOUS, TaskResult};

/// Ids are scoped by agent.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Name {
    pub id: String,
    pub agent: Option<String>,
}

impl Name {
    pub fn result(self) -> TaskResult {
        TaskResult::new(self.id, self.agent.unwrap_or_else(|| ANONYMOUS.to_owned()))
    }
}

/// A file may use one id twice. Each row then still waits for a result of its own.
#[derive(Default)]
pub(super) struct Awaited {
    sizes: HashMap<Name, Vec<usize>>,
    count: usize,
    bytes: usize,
}

impl Awaited {
    pub fn add(&mut self, name: Name, bytes: usize) {
        self.sizes.entry(name).or_default().push(bytes);
        self.count += 1;
        self.bytes += bytes;
    }

    pub fn contains(&self, name: &Name) -> bool {
        self.sizes.contains_key(name)
    }

    /// Returns whether it was awaited.
    pub fn remove(&mut self, name: &Name) -> bool {
        let Some(sizes) = self.sizes.get_mut(name) else {
            return false;
        };
        self.bytes -= sizes.pop().unwrap_or(0);
        self.count -= 1;
        if sizes.is_empty() {
            self.sizes.remove(name);
        }
        true
    }

    pub fn drain(&mut self) -> Vec<Name> {
        let mut names: Vec<_> = std::mem::take(self)
            .sizes
            .into_iter()
            .flat_map(|(name, sizes)| vec![name; sizes.len()])
            .collect();
        names.sort();
        names
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
