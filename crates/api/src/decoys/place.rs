//! Where a value is planted, and the request to plant one.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use thymus_decoys::Kind;
use thymus_kafka::{Topics, check_topic_name};
use thymus_messages::Response;
use thymus_runtime::Problem;
use utoipa::ToSchema;

const TEXT_BYTES: usize = 1024;

/// A place. It is stored, so variants are only ever added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Place {
    /// Planted by the operator, at the place that this text describes.
    Hand(String),
    /// A `.env` or a credentials file.
    File {
        /// The name of its host.
        host: String,
        /// Its whole path.
        path: String,
    },
    /// A Kubernetes Secret.
    Secret {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
    },
    /// A bait record in this topic.
    Topic(String),
    /// A tool that this MCP server of the gateway's seems to offer.
    Tool(String),
}

impl Place {
    /// A file on this host, which need not exist yet.
    pub fn file(path: &Path) -> Result<Self> {
        let whole = std::path::absolute(path)?;
        let in_real_folder = || {
            Some(
                whole
                    .parent()?
                    .canonicalize()
                    .ok()?
                    .join(whole.file_name()?),
            )
        };
        let real = whole
            .canonicalize()
            .ok()
            .or_else(in_real_folder)
            .unwrap_or(whole);
        let path = real
            .to_str()
            .context("the file's path is not UTF-8; choose another")?
            .to_owned();
        Ok(Self::File {
            host: thymus_host::name(),
            path,
        })
    }

    /// Its path, if it is a file on this host.
    pub fn path_here(&self) -> Option<&Path> {
        match self {
            Self::File { host, path } if *host == thymus_host::name() => Some(Path::new(path)),
            _ => None,
        }
    }

    /// Fails on a place that cannot take a value.
    pub fn check(&self, topics: &Topics) -> Result<(), Problem> {
        let is_object = |name: &String| {
            (1..=253).contains(&name.len())
                && name.starts_with(char::is_alphanumeric)
                && name
                    .bytes()
                    .all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        let fault = match self {
            _ if self.to_string().len() > TEXT_BYTES => {
                "a place's name may have at most 1,024 bytes"
            }
            Self::File { path, .. } if !path.starts_with('/') => "a file's path must be absolute",
            Self::Secret { namespace, name } if !is_object(namespace) || !is_object(name) => {
                "a Secret and its namespace are named by lower-case letters, digits, dots and dashes"
            }
            Self::Topic(topic) if check_topic_name("", topic).is_err() => {
                "a topic's name has 1 to 249 letters, digits, dots, dashes or underscores"
            }
            Self::Topic(topic) if is_read_strictly(topic, topics) => {
                "bait would be taken for a real record there; choose the tasks topic, a test topic or one of your own"
            }
            Self::Tool(server) if !thymus_core::is_name(server) => {
                "a decoy tool's place is the name of an MCP server in gateway.components"
            }
            _ => return Ok(()),
        };
        Err(Problem::invalid(fault))
    }
}

fn is_read_strictly(topic: &str, topics: &Topics) -> bool {
    let own = [
        "internal.",
        "alerts.",
        "verifier.",
        "router.results",
        "trace",
        "metrics",
        "commands",
        "dead-letters",
    ];
    own.into_iter().any(|own| {
        if own.ends_with('.') {
            topic.starts_with(&topics.named(own))
        } else {
            topic == topics.named(own)
        }
    })
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hand(label) if label.is_empty() => f.write_str("by hand"),
            Self::Hand(label) => write!(f, "by hand: {label}"),
            Self::File { host, path } => write!(f, "file {host}:{path}"),
            Self::Secret { namespace, name } => write!(f, "secret {namespace}/{name}"),
            Self::Topic(topic) => write!(f, "topic {topic}"),
            Self::Tool(server) => write!(f, "tool of {server}"),
        }
    }
}

/// Makes a decoy or changes it, and gives it a place. What is left out stays as it is.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Plant {
    /// The decoy.
    pub name: String,
    /// What it looks like. By default a bearer token.
    pub kind: Option<Kind>,
    /// What its use sets off. By default a total lockdown, and for a tool a quarantine.
    pub response: Option<Response>,
    /// Overrides `sentinel.rotate_every`.
    #[serde(with = "humantime_serde")]
    #[schema(value_type = Option<String>)]
    pub rotate_every: Option<Duration>,
    /// Where to plant. A decoy with no place gets one that is filled by hand.
    pub place: Option<Place>,
    /// The name that the value goes by there. By default the decoy's.
    pub key: Option<String>,
    /// A bait record's text, in which `{value}` stands for the value.
    pub template: Option<String>,
}

impl Plant {
    pub fn check(&self, topics: &Topics) -> Result<(), Problem> {
        let is_name = |name: &str, signs: &str| {
            name.len() <= 64
                && name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        let fault = match (&self.key, &self.template) {
            _ if !is_name(&self.name, "_-.") => {
                "a decoy's name has up to 64 letters, digits, dots, dashes or underscores, and begins with a letter"
            }
            (Some(key), _) if !is_name(key, "_") => {
                "`key` has up to 64 letters, digits or underscores, and begins with a letter"
            }
            (Some(_), _) if matches!(self.place, Some(Place::Tool(_))) => {
                "a decoy tool takes no `key`, since each rotation gives it another name"
            }
            (_, Some(_)) if !matches!(self.place, Some(Place::Topic(_))) => {
                "only a topic takes a `template`"
            }
            (_, Some(text))
                if text.len() > TEXT_BYTES
                    || !(1..=4).contains(&text.matches("{value}").count()) =>
            {
                "`template` may have at most 1,024 bytes, and must hold {value} one to four times"
            }
            _ => {
                self.rotate_every.map(check_period).transpose()?;
                return self
                    .place
                    .as_ref()
                    .map_or(Ok(()), |place| place.check(topics));
            }
        };
        Err(Problem::invalid(fault))
    }
}

pub fn check_period(every: Duration) -> Result<(), Problem> {
    if every.is_zero() || (1..=3650 * 86_400).contains(&every.as_secs()) {
        return Ok(());
    }
    Err(Problem::invalid(
        "`rotate_every` must be from 1s to 3650d, or 0s for never",
    ))
}
