//! Requests that are JSON objects. They are read with [`Fields`] and not with serde, whose errors
//! could quote a value, and so a secret.

use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::Value;
use thymus_messages::{BadMessage, ErrorCode, Fields};
use thymus_runtime::Problem;
use utoipa::ToSchema;
use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};

/// A body or a query that is read from JSON. `request!` implements it for a plain struct.
pub trait FromJson: Serialize + ToSchema + Sized {
    fn from_json(value: Value) -> Result<Self, Problem>;
}

/// Declares structs that are bodies or queries. Each field names the function that takes it, such
/// as [`Fields::text`]. A request with any other field is refused.
macro_rules! request {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[$field_meta:meta])* pub $field:ident: $kind:ty = $take:expr,)+
        }
    )+) => {$(
        #[derive(serde::Serialize, utoipa::ToSchema)]
        $(#[$meta])*
        pub struct $name {
            $($(#[$field_meta])* pub $field: $kind,)+
        }

        impl $crate::FromJson for $name {
            fn from_json(value: serde_json::Value) -> Result<Self, thymus_runtime::Problem> {
                let mut fields = thymus_messages::Fields::new(value)?;
                fields.only(&[$(stringify!($field)),+])?;
                Ok(Self {
                    $($field: $take(&mut fields, stringify!($field))?,)+
                })
            }
        }
    )+};
}

/// What a function that takes a field returns.
pub(crate) type Taken<T> = Result<T, BadMessage>;

/// The refusal of a request that lacks the field `name`.
pub fn missing(name: &str) -> BadMessage {
    let message = format!("`{name}` is missing; give it");
    BadMessage::new(ErrorCode::InvalidField, message)
}

/// Reads `value` as a service would read the field `name`, for a client that has it only as text or
/// a number.
pub fn read_field<T>(
    name: &str,
    value: impl Into<Value>,
    take: impl FnOnce(&mut Fields, &str) -> Taken<T>,
) -> Result<T, BadMessage> {
    take(&mut Fields::one(name, value.into()), name)
}

/// Takes a string that the service refuses if it is empty or absent.
pub(crate) fn text_or_empty(fields: &mut Fields, name: &str) -> Taken<String> {
    Ok(fields.text(name)?.unwrap_or_default())
}

/// Takes the field `agent`, which must be an agent's name.
pub(crate) fn agent(fields: &mut Fields, _: &str) -> Taken<Option<String>> {
    Ok(fields.agent()?.map(String::from))
}

/// Takes a whole number that fits in `T`.
pub(crate) fn whole<T: TryFrom<u64>>(fields: &mut Fields, name: &str) -> Taken<Option<T>> {
    fields.take(name, "a whole number that is not too large", |value| {
        value.as_u64()?.try_into().ok()
    })
}

/// Takes a URL's parameter that is a whole number.
pub(crate) fn number(fields: &mut Fields, name: &str) -> Taken<Option<usize>> {
    fields.take(name, "a whole number", |value| value.as_str()?.parse().ok())
}

/// Takes a URL's parameter that is the length of a page.
pub(crate) fn limit(fields: &mut Fields, name: &str) -> Taken<Option<usize>> {
    const LONGEST_PAGE: usize = 1000;
    let expected = format_args!("a number from 1 to {LONGEST_PAGE}");
    fields.take(name, expected, |value| {
        let limit = value.as_str()?.parse().ok()?;
        (1..=LONGEST_PAGE).contains(&limit).then_some(limit)
    })
}

/// Takes a URL's parameter that is off unless it is given.
pub(crate) fn switch(fields: &mut Fields, name: &str) -> Taken<bool> {
    let on = fields.take(name, "true or false", |value| match value.as_str()? {
        "" => Some(true),
        text => text.parse().ok(),
    })?;
    Ok(on.unwrap_or(false))
}

/// A length of time. It is sent as seconds, and may also be given as text such as `30m`.
#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

impl Seconds {
    pub fn take(fields: &mut Fields, name: &str) -> Result<Option<Self>, BadMessage> {
        Ok(fields.duration(name)?.map(Self))
    }
}

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.as_secs_f64())
    }
}

impl utoipa::PartialSchema for Seconds {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let kinds = SchemaType::from_iter([Type::Number, Type::String]);
        ObjectBuilder::new().schema_type(kinds).into()
    }
}

impl ToSchema for Seconds {
    fn name() -> std::borrow::Cow<'static, str> {
        "Duration".into()
    }
}
