//! A JSON object whose values stay unparsed, so that changing one field alters no other.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

/// A JSON-RPC message, or any object within one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(BTreeMap<String, Box<RawValue>>);

impl Object {
    /// Returns `None` for anything but a JSON object.
    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    /// A field as it was written, unless it is missing or null.
    pub fn raw(&self, key: &str) -> Option<&RawValue> {
        let value = self.0.get(key)?;
        (value.get() != "null").then_some(value)
    }

    /// A field, if it has this type.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?.get()).ok()
    }

    /// A field that is an object, or else an empty one.
    pub fn child(&self, key: &str) -> Self {
        self.get(key).unwrap_or_default()
    }

    /// A field that is a string, or else an empty one.
    pub fn text(&self, key: &str) -> String {
        self.get(key).unwrap_or_default()
    }

    /// Adds a field, or replaces it.
    pub fn set(&mut self, key: &str, value: impl Serialize) {
        let value = to_raw_value(&value).ok();
        self.0.extend(value.map(|value| (key.to_owned(), value)));
    }

    /// The same, with a field added or replaced.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.set(key, value);
        self
    }

    /// Takes a field out.
    pub fn remove(&mut self, key: &str) -> Option<Box<RawValue>> {
        self.0.remove(key)
    }

    /// Puts what `change` returns in the place of the value at `path`, and returns the old value.
    /// It does nothing if there is no such value, or `change` returns none.
    pub fn replace<T: Serialize>(
        &mut self,
        path: &[&str],
        change: impl FnOnce(&RawValue) -> Option<T>,
    ) -> Option<Box<RawValue>> {
        let (key, deeper) = path.split_first()?;
        if deeper.is_empty() {
            let value = to_raw_value(&change(self.raw(key)?)?).ok()?;
            return self.0.insert((*key).to_owned(), value);
        }
        let mut child: Self = self.get(key)?;
        let old = child.replace(deeper, change)?;
        self.set(key, child);
        Some(old)
    }

    /// Whether it answers a request.
    pub fn is_response(&self) -> bool {
        self.raw("method").is_none()
            && ["result", "error"]
                .iter()
                .any(|it| self.0.contains_key(*it))
    }

    /// The object on one line.
    pub fn to_bytes(&self) -> Bytes {
        let mut json = serde_json::to_vec(self).unwrap_or_default();
        // A line break in JSON is always between its tokens.
        if memchr::memchr2(b'\n', b'\r', &json).is_some() {
            json.retain(|byte| !b"\n\r".contains(byte));
        }
        json.into()
    }
}
