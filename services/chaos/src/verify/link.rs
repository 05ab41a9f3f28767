//! Where a record has the id that links an application's input to its output.

use serde_json::Value;
use thymus_kafka::{Codec, Record};
use thymus_runtime::Problem;

use crate::validate::ensure;

/// A longer value is no id.
const ID_BYTES: usize = 256;
/// Records share keys, so that their order can be judged.
const KEYS: u64 = 8;

pub(super) enum Link {
    Key,
    /// A JSON pointer into the value.
    Field(String),
}

impl Link {
    /// Reads `@key`, or a path with dots.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        ensure(
            (1..=ID_BYTES).contains(&text.len()),
            "`verify` needs the `field` that links input and output, such as order.id or @key",
        )?;
        Ok(match text {
            "@key" => Self::Key,
            path => Self::Field(format!(
                "/{}",
                path.replace('~', "~0").replace('/', "~1").replace('.', "/")
            )),
        })
    }

    /// The id, as text, so that 7 and "7" are the same.
    pub async fn get(&self, codec: &Codec, record: &Record) -> Option<String> {
        let id = match self {
            Self::Key => record.key.as_ref()?.escape_ascii().to_string(),
            Self::Field(pointer) => {
                let mut value = codec.decode_any(record).await.ok()?;
                match value.pointer_mut(pointer)?.take() {
                    Value::String(text) => text,
                    Value::Number(number) => number.to_string(),
                    _ => return None,
                }
            }
        };
        (id.len() <= ID_BYTES).then_some(id)
    }

    /// Gives `sample` the id `number`, and returns the record's key. It is None if the sample has no
    /// place for an id.
    pub fn set(&self, sample: &mut Value, number: u64) -> Option<String> {
        let Self::Field(pointer) = self else {
            return Some(number.to_string());
        };
        match sample.pointer_mut(pointer)? {
            Value::String(text) => text.push_str(&format!("-{number}")),
            Value::Number(old) => *old = number.into(),
            _ => return None,
        }
        Some(format!("key-{}", number % KEYS))
    }
}
