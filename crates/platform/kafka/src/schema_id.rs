//! Where a record names its schema: before its value, or in a header.

use std::fmt;

use thymus_messages::{BadMessage, ErrorCode, avro};
use uuid::Uuid;

use crate::{Outgoing, Record};

/// The header in which Confluent's serializers can name a value's schema.
const SCHEMA_ID_HEADER: &str = "__value_schema_id";
/// More than any id has.
const HEADER_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) => id.fmt(f),
            Self::Guid(id) => id.fmt(f),
        }
    }
}

impl<'a> Outgoing<'a> {
    /// Names the schema that a header of `record` names, if any. A copy of its value needs that.
    #[must_use]
    pub fn with_schema_of(self, record: &'a Record) -> Self {
        match record.header(SCHEMA_ID_HEADER) {
            Some(id) => self.header(SCHEMA_ID_HEADER, &id[..id.len().min(HEADER_BYTES)]),
            None => self,
        }
    }
}

impl Record {
    /// Whether its value can be read only with its headers.
    pub fn names_schema_in_header(&self) -> bool {
        self.header(SCHEMA_ID_HEADER).is_some()
    }
}

impl SchemaId {
    /// The schema of `value`, which is that of `record`, and the bytes that it describes. It is None
    /// if the record names none.
    pub fn split<'a>(
        record: &Record,
        value: &'a [u8],
    ) -> Result<Option<(Self, &'a [u8])>, BadMessage> {
        let Some(header) = record.header(SCHEMA_ID_HEADER).filter(|it| !it.is_empty()) else {
            let framed = avro::unframe(value).transpose()?;
            return Ok(framed.map(|(id, datum)| (Self::Number(id), datum)));
        };
        let id = match header {
            [0, id @ ..] => id.try_into().ok().map(u32::from_be_bytes).map(Self::Number),
            [1, id @ ..] => Uuid::from_slice(id).ok().map(Self::Guid),
            _ => None,
        };
        let why = || {
            format!("the header {SCHEMA_ID_HEADER} holds no schema id; use a Confluent serializer")
        };
        Ok(Some((
            id.ok_or_else(|| BadMessage::new(ErrorCode::Malformed, why()))?,
            value,
        )))
    }
}
