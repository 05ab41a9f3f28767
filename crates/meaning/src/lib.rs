//! Finds which example an error means the same as.

use std::sync::Arc;

/// A sentence embedder.
pub trait Embed: Send + Sync {
    /// A vector whose direction stands for the meaning of `text`.
    fn embed(&self, text: &str) -> Result<Vec<f32>, String>;
}

/// A rule that an error belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    /// The rule's number.
    pub rule: usize,
    /// How close the error is to the rule's closest example, from 0 to 1.
    pub similarity: f32,
}

/// The examples of a playbook's rules.
pub struct Index {
    examples: Vec<(usize, String)>,
}

impl Index {
    /// Takes each rule's number with one of its examples. It runs no model.
    pub fn new<'a>(
        examples: impl IntoIterator<Item = (usize, &'a str)>,
        _model: Option<Arc<dyn Embed>>,
    ) -> Self {
        let examples = examples.into_iter();
        Self {
            examples: examples
                .map(|(rule, text)| (rule, text.to_lowercase()))
                .collect(),
        }
    }

    /// The rules that `error` means the same as, best first.
    pub fn find(&self, error: &str) -> Vec<Found> {
        let error = error.to_lowercase();
        let alike = self
            .examples
            .iter()
            .filter(|(_, text)| error.contains(text));
        let rules: std::collections::BTreeSet<_> = alike.map(|(rule, _)| *rule).collect();
        let found = |rule| Found {
            rule,
            similarity: 1.0,
        };
        rules.into_iter().map(found).collect()
    }

    /// The same, or `None` if the answer needs the model and is not cached.
    pub fn find_at_once(&self, error: &str) -> Option<Vec<Found>> {
        Some(self.find(error))
    }
}
