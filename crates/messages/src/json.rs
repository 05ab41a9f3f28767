//! JSON from outside: bounded, and with no key given twice.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::fields::quoted;
use crate::{BadMessage, ErrorCode, limits};

/// Parses one JSON value. A repeated key is refused, since readers disagree on which one counts.
pub fn parse(bytes: &[u8]) -> Result<Value, BadMessage> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    parse_bounded(bytes).map_err(|bad| bad.of(&salvage(bytes)))
}

fn parse_bounded(bytes: &[u8]) -> Result<Value, BadMessage> {
    if bytes.len() > limits::MESSAGE_BYTES {
        return Err(BadMessage::too_large(bytes.len()));
    }
    let (values, code) = (Cell::new(0), Cell::new(ErrorCode::Malformed));
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    Bounded {
        depth: 0,
        values: &values,
        code: &code,
    }
    .deserialize(&mut parser)
    .and_then(|value| parser.end().map(|()| value))
    .map_err(|error| {
        let message = if error.is_data() {
            error.to_string()
        } else {
            format!("not valid JSON: {error}; send one JSON object in UTF-8")
        };
        BadMessage::new(code.get(), message)
    })
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    code: &'a Cell<ErrorCode>,
}

impl Bounded<'_> {
    fn past_limit<E: de::Error>(self, what: &str, limit: usize) -> E {
        self.code.set(ErrorCode::TooLarge);
        E::custom(format!("the message passes the limit of {limit} {what}"))
    }

    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == limits::DEPTH {
            return Err(self.past_limit("levels of nesting", limits::DEPTH));
        }
        Ok(Self {
            depth: self.depth + 1,
            ..self
        })
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.values.replace(self.values.get() + 1) == limits::VALUES {
            return Err(self.past_limit("values", limits::VALUES));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(inner)? {
            array.push(item);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            match object.entry(key) {
                serde_json::map::Entry::Vacant(slot) => {
                    slot.insert(entries.next_value_seed(inner)?)
                }
                serde_json::map::Entry::Occupied(slot) => {
                    let key = quoted(slot.key());
                    return Err(de::Error::custom(format!(
                        "the key {key} is given twice; keep one"
                    )));
                }
            };
        }
        Ok(Value::Object(object))
    }
}

/// The `id` and `agent` that come before the damage in a message, so that its sender can be told.
fn salvage(bytes: &[u8]) -> Value {
    struct Names<'a>(&'a mut Map<String, Value>);

    impl<'de> Visitor<'de> for Names<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
            while let Some(key) = entries.next_key::<String>()? {
                if key != "id" && key != "agent" {
                    entries.next_value::<IgnoredAny>()?;
                    continue;
                }
                let raw = entries.next_value::<&serde_json::value::RawValue>()?.get();
                if let Ok(name) = parse_bounded(raw.as_bytes()) {
                    self.0.entry(key).or_insert(name);
                }
            }
            Ok(())
        }
    }

    let mut names = Map::new();
    // An error is expected here: what was read before it is the point.
    let _ = de::Deserializer::deserialize_map(
        &mut serde_json::Deserializer::from_slice(bytes),
        Names(&mut names),
    );
    Value::Object(names)
}

/// A value as text: a string as it is, anything else as JSON. Avro and gRPC carry metadata so.
pub fn to_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
