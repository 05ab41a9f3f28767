//! A credential that cannot be printed.

use std::fmt;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

/// A password, key or token.
#[derive(Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// Reads the secret that the config keys `{key}_env` or `{key}_file` point to, if either is set.
    pub fn load(key: &str, variable: Option<&str>, file: Option<&Path>) -> Result<Option<Self>> {
        let text = match (variable, file) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => bail!("{key}_env and {key}_file are both set; keep one"),
            // The name is left out, in case the secret itself was pasted in its place.
            (Some(name), None) => std::env::var(name)
                .map_err(|_| anyhow!("the variable that {key}_env names is not set; export it"))?,
            (None, Some(path)) => thymus_config::read_text(path)?,
        };
        let text = text.trim_end_matches(['\r', '\n']);
        ensure!(
            !text.is_empty(),
            "the secret for {key} is empty; fill in its variable or file"
        );
        Ok(Some(Self(text.to_owned())))
    }

    /// The value, for the one place that sends it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(value: String) -> Self {
        Self(value)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
