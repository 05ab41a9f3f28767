//! The token that commands send: one that is given, or that of the person who has signed in.

use std::fs::{DirBuilder, File};
use std::io::Seek;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use reqwest::Url;
use thymus_api::sign_in::{Grant, Progress, SignedIn, TOKEN_PATH};

use crate::api::Api;
use crate::exit::wrong_call;
use crate::running_dev::state_folder;

/// A token with fewer seconds left is renewed before it is sent.
const LAST_SECONDS: i64 = 5;
pub const WHERE_FROM: &str = "The token is read from THYMUS_TOKEN or THYMUS_TOKEN_FILE";

/// That in `THYMUS_TOKEN`, or else the one that is now in the file `THYMUS_TOKEN_FILE`.
pub fn given() -> Result<Option<String>> {
    let variable = |name| std::env::var(name).ok().filter(|it| !it.trim().is_empty());
    let token = match (variable("THYMUS_TOKEN"), variable("THYMUS_TOKEN_FILE")) {
        (Some(token), _) => token,
        (None, Some(path)) => thymus_config::read_text(Path::new(&path))
            .context("THYMUS_TOKEN_FILE")
            .map_err(wrong_call)?,
        (None, None) => return Ok(None),
    };
    match token.trim() {
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token.to_owned())),
        _ => Err(wrong_call(anyhow!(
            "a token is one word of printable characters. {WHERE_FROM}"
        ))),
    }
}

/// Where a person's sign-in at one console is kept. It is sent to no other.
pub struct SavedLogin(PathBuf);

impl SavedLogin {
    pub fn at(console: &Url) -> Option<Self> {
        let origin = console.origin().ascii_serialization();
        let name = String::from_iter(url::form_urlencoded::byte_serialize(origin.as_bytes()));
        Some(Self(state_folder()?.join("logins").join(name)))
    }

    pub fn save(&self, signed_in: &SignedIn) -> Result<()> {
        let save = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.0.parent().unwrap_or(&self.0))?;
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .mode(0o600)
                .open(&self.0)?;
            file.lock()?;
            write(&file, signed_in)
        };
        save().with_context(|| format!("cannot write {}", self.0.display()))
    }

    /// Returns whether there was one.
    pub fn forget(&self) -> Result<bool> {
        let is_there = self.0.exists();
        if is_there {
            std::fs::remove_file(&self.0)?;
        }
        Ok(is_there)
    }

    /// The token, renewed through `console` if need be.
    pub async fn token(&self, console: &Api) -> Result<Option<String>> {
        let Ok(file) = File::options().read(true).write(true).open(&self.0) else {
            return Ok(None);
        };
        // A provider may take a refresh token only once, so commands take turns.
        let file = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??;
        let ended = || wrong_call(anyhow!("your sign-in has ended; run `thymus login`"));
        let saved: SignedIn = serde_json::from_reader(&file).map_err(|_| ended())?;
        if saved.expires_at > Timestamp::now().as_second() + LAST_SECONDS {
            return Ok(Some(saved.token));
        }
        let grant = Grant::Refresh {
            refresh_token: saved.refresh_token.ok_or_else(ended)?,
        };
        match console.sign_in(TOKEN_PATH, &grant).await {
            Ok(Progress::SignedIn(fresh)) => write(&file, &fresh).map(|()| Some(fresh.token)),
            Err(error) if !crate::exit::is_wrong_call(&error) => Err(error),
            _ => Err(ended()),
        }
    }
}

fn write(mut file: &File, signed_in: &SignedIn) -> Result<()> {
    file.set_len(0)?;
    file.rewind()?;
    Ok(serde_json::to_writer(file, signed_in)?)
}
