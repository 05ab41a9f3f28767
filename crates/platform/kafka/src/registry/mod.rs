//! Looks schemas up in a Confluent-compatible registry, and registers ours.

mod login;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use parking_lot::RwLock;
use schema_registry_converter::async_impl::schema_registry::{self as api, SrSettings};
use schema_registry_converter::error::SRCError;
use schema_registry_converter::schema_registry_common::{SchemaType, SuppliedSchema};
use serde_json::Value;
use thymus_messages::{BadMessage, ErrorCode, avro};
use tokio::sync::Semaphore;

use self::login::Login;
use crate::RegistryConfig;
use crate::retry::Backoff;
use crate::schema_id::SchemaId;

const CACHED_SCHEMAS: usize = 256;
const LOOKUPS_AT_ONCE: usize = 4;
const REFERENCES: usize = 32;
const VERSIONS_SEARCHED: usize = 16;

#[derive(Clone)]
pub(crate) enum Schema {
    Avro(Arc<avro::Codec>),
    /// A JSON Schema, which a reader does not need.
    Json,
}

pub(crate) struct Registry {
    login: Login,
    /// Caches only schemas. The library's cache keeps errors too, and would fail good records for
    /// ever.
    known: RwLock<HashMap<SchemaId, Schema>>,
    lookups: Semaphore,
}

enum Miss {
    Bad(BadMessage),
    Outage(anyhow::Error),
}

impl Registry {
    pub fn new(config: &RegistryConfig) -> Result<Option<Self>> {
        let Some(url) = &config.url else {
            return Ok(None);
        };
        Ok(Some(Self {
            login: Login::new(url, config)?,
            known: RwLock::default(),
            lookups: Semaphore::new(LOOKUPS_AT_ONCE),
        }))
    }

    /// The schema with this id. It waits out any outage, and fails only if the registry denies the id.
    pub async fn schema(&self, id: SchemaId) -> Result<Schema, BadMessage> {
        if let Some(schema) = self.known.read().get(&id) {
            return Ok(schema.clone());
        }
        Box::pin(self.look_up(id)).await
    }

    async fn look_up(&self, id: SchemaId) -> Result<Schema, BadMessage> {
        let _turn = self.lookups.acquire().await;
        let mut backoff = Backoff::new();
        loop {
            if let Some(schema) = self.known.read().get(&id) {
                return Ok(schema.clone());
            }
            match self.fetch(id).await {
                Ok(schema) => {
                    let mut known = self.known.write();
                    if known.len() == CACHED_SCHEMAS {
                        known.clear();
                    }
                    known.insert(id, schema.clone());
                    return Ok(schema);
                }
                Err(Miss::Bad(bad)) => return Err(bad),
                Err(Miss::Outage(error)) => tracing::warn!(
                    schema_id = %id,
                    "waiting for the schema registry: {error:#}"
                ),
            }
            backoff.pause().await;
        }
    }

    async fn fetch(&self, id: SchemaId) -> Result<Schema, Miss> {
        let bad = |why: &str| {
            Miss::Bad(BadMessage::new(
                ErrorCode::UnknownSchema,
                format!("schema {id} {why}"),
            ))
        };
        let unknown =
            || bad("is not in the schema registry; produce through the registry that thymus uses");
        let miss = |error: SRCError| {
            if denies(&error) {
                unknown()
            } else {
                Miss::Outage(explain(error))
            }
        };
        let settings = self.login.settings().await.map_err(Miss::Outage)?;
        let root = match id {
            SchemaId::Number(id) if i32::try_from(id).is_err() => return Err(unknown()),
            SchemaId::Number(id) => api::get_schema_by_id(id, &settings).await.map_err(miss)?,
            SchemaId::Guid(id) => match api::get_schema_by_guid(&id.to_string(), &settings).await {
                // A registry that is too old for GUIDs has no such route, and waiting would not help.
                Err(error) if error.error.contains("status 404") && self.check().await.is_ok() => {
                    return Err(unknown());
                }
                found => found.map_err(miss)?,
            },
        };
        match root.schema_type {
            SchemaType::Avro => {}
            SchemaType::Json => return Ok(Schema::Json),
            _ => {
                return Err(bad(
                    "is neither Avro nor JSON Schema; send one of those, or plain JSON",
                ));
            }
        }
        let (mut wanted, mut references, mut fetched) = (root.references, Vec::new(), 0);
        while let Some(reference) = wanted.pop() {
            fetched += 1;
            if fetched > REFERENCES {
                return Err(bad(&format!("passes the limit of {REFERENCES} references")));
            }
            let schema = api::get_referenced_schema(&settings, &reference)
                .await
                .map_err(miss)?;
            wanted.extend(schema.references);
            references.retain(|earlier| *earlier != schema.schema);
            references.insert(0, schema.schema);
        }
        let codec = avro::Codec::new(&root.schema, &references).map_err(Miss::Bad)?;
        Ok(Schema::Avro(Arc::new(codec)))
    }

    /// Registers `schema` for the values of `topic`, and returns its id.
    pub async fn register(&self, topic: &str, schema: &str) -> Result<u32> {
        let subject = format!("{topic}-value");
        let supplied = SuppliedSchema::new(None, SchemaType::Avro, schema.to_owned());
        let failed =
            |error| explain(error).context(format!("cannot register the schema of {topic}"));
        let settings = self.login.settings().await?;
        match api::post_schema(&settings, subject.clone(), supplied).await {
            Ok(registered) => Ok(registered.id),
            Err(error) if is_unanswered(&error) => Err(failed(error)),
            // Apicurio stores a schema twice if two replicas register it at once, and fails each
            // later attempt.
            Err(error) => Self::find(&settings, &subject, schema)
                .await
                .ok_or_else(|| failed(error)),
        }
    }

    /// The id of `schema`, if it is one of the latest versions of `subject`.
    async fn find(settings: &SrSettings, subject: &str, schema: &str) -> Option<u32> {
        let wanted: Value = serde_json::from_str(schema).ok()?;
        let mut versions = api::get_all_versions(settings, subject.to_owned())
            .await
            .ok()?;
        versions.sort_unstable();
        for version in versions.into_iter().rev().take(VERSIONS_SEARCHED) {
            let stored = api::get_schema_by_subject_and_version(settings, subject, Some(version))
                .await
                .ok()?;
            if serde_json::from_str(&stored.schema).is_ok_and(|found: Value| found == wanted) {
                return Some(stored.id);
            }
        }
        None
    }

    /// Checks that the registry answers and accepts the credentials.
    pub async fn check(&self) -> Result<()> {
        api::get_all_subjects(&self.login.settings().await?)
            .await
            .map(drop)
            .map_err(explain)
    }
}

/// Whether the registry itself reported an unknown schema. A bare 404 is a proxy or a wrong URL.
fn denies(error: &SRCError) -> bool {
    error.error.contains("status 404")
        && error
            .cause
            .as_ref()
            .is_some_and(|cause| cause.contains("4040"))
}

fn is_unanswered(error: &SRCError) -> bool {
    let source =
        std::error::Error::source(error).and_then(|it| it.downcast_ref::<reqwest::Error>());
    source.is_some_and(|it| it.is_timeout() || it.is_connect())
}

fn explain(error: SRCError) -> anyhow::Error {
    anyhow!(
        "{} ({}); check the schema_registry section",
        error.error,
        error.cause.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_registry_that_hangs_is_waited_for_once() {
        let hung = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let config = RegistryConfig {
            url: Some(format!("http://{}", hung.local_addr().unwrap())),
            ..RegistryConfig::default()
        };
        let registry = Registry::new(&config).unwrap().unwrap();
        let began = tokio::time::Instant::now();
        assert!(registry.register("orders", r#""string""#).await.is_err());
        assert_eq!(began.elapsed().as_secs(), 5, "in virtual time");
    }
}
