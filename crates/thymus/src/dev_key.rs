//! The keys with which `thymus dev` seals decoys and handed-off calls, makes stand-ins and signs
//! certificates, unless the config names others.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use thymus_decoys::Seal;
use thymus_gateway::AuthorityConfig;
use thymus_privacy::PrivacyConfig;

use crate::config::Config;
use crate::running_dev::state_folder;

/// Gives a key to each section of `config` that has none. The key is kept between runs. If it cannot
/// be, and the broker keeps nothing either, it lasts for as long as the returned file.
pub fn provide(config: &mut Config, in_memory: bool) -> Result<Option<NamedTempFile>> {
    let Config {
        sentinel,
        playbooks,
        ..
    } = config;
    let unset: Vec<_> = [
        (&sentinel.key_env, &mut sentinel.key_file),
        (&playbooks.key_env, &mut playbooks.key_file),
    ]
    .into_iter()
    .filter_map(|(variable, file)| (variable.is_none() && file.is_none()).then_some(file))
    .collect();
    if unset.is_empty() {
        return Ok(None);
    }
    let (path, temporary) = match kept_key() {
        Ok(path) => (path, None),
        Err(_) if in_memory => {
            let file = new_key_in(&std::env::temp_dir())?;
            (file.path().to_owned(), Some(file))
        }
        Err(error) => {
            return Err(error.context(
                "cannot keep a key between runs; set XDG_STATE_HOME to a folder that can be \
                 written, or set sentinel.key_file and playbooks.key_file",
            ));
        }
    };
    for file in unset {
        *file = Some(path.clone());
    }
    Ok(temporary)
}

/// The key for stand-ins. If it cannot be kept, a restart costs only the providers' prompt caches.
pub struct StandInKey {
    path: PathBuf,
    _temporary: Option<NamedTempFile>,
}

impl StandInKey {
    pub fn new() -> Result<Self> {
        kept_key()
            .map(|path| Self {
                path,
                _temporary: None,
            })
            .or_else(|_| Self::temporary())
    }

    pub fn temporary() -> Result<Self> {
        let file = new_key_in(&std::env::temp_dir())?;
        Ok(Self {
            path: file.path().to_owned(),
            _temporary: Some(file),
        })
    }

    /// Gives the key to `privacy`, unless that names one.
    pub fn fill(&self, privacy: &mut PrivacyConfig) {
        if privacy.key_env.is_none() {
            privacy.key_file.get_or_insert_with(|| self.path.clone());
        }
    }
}

/// The gateway's authority. If its key cannot be kept, it lasts for as long as the process.
pub fn authority() -> AuthorityConfig {
    AuthorityConfig {
        key_file: kept("dev-authority-key.pem", thymus_gateway::new_authority_key).ok(),
        certificate_file: None,
    }
}

fn kept_key() -> Result<PathBuf> {
    kept("dev-key", Seal::random_key)
}

/// The file `name` in the state folder, which gets a new key if it is missing.
fn kept(name: &str, new_key: fn() -> Result<String>) -> Result<PathBuf> {
    let folder = state_folder().context("there is no home folder")?;
    let path = folder.join(name);
    if !path.exists() {
        std::fs::create_dir_all(&folder)?;
        // Of two that start at once, both use the key of the first.
        if let Err(refused) = private_file(&folder, &new_key()?)?.persist_noclobber(&path)
            && refused.error.kind() != ErrorKind::AlreadyExists
        {
            return Err(refused.error.into());
        }
    }
    Ok(path)
}

fn new_key_in(folder: &Path) -> Result<NamedTempFile> {
    private_file(folder, &Seal::random_key()?)
}

/// Only its owner can read the file.
fn private_file(folder: &Path, key: &str) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder).context("cannot make a file for the key")?;
    writeln!(file, "{key}")?;
    file.as_file().sync_all()?;
    Ok(file)
}
