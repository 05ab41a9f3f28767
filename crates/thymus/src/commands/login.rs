//! `thymus login` and `thymus logout`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;
use thymus_api::sign_in::{DEVICE_PATH, DeviceStart, Grant, Progress, TOKEN_PATH};

use crate::api::Api;
use crate::cli::Options;
use crate::exit::Outcome;
use crate::output;
use crate::services::Service;

/// RFC 8628's usual pause between polls, and what `slow_down` adds to it.
const POLL_SECONDS: u64 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

pub async fn login(options: &Options) -> Result<Outcome> {
    let api = Api::of(Service::Console, options)?;
    let saved = api
        .saved_login()
        .context("there is no home folder; set XDG_STATE_HOME")?;
    let started = api.sign_in(DEVICE_PATH, &json!({})).await;
    let started: DeviceStart =
        started.context("cannot sign in; that needs a console with auth.oidc")?;
    let page = started
        .verification_uri_complete
        .unwrap_or(started.verification_uri);
    output::note(format!(
        "To sign in, open {page} and confirm the code {}",
        started.user_code
    ));
    let grant = Grant::Device {
        device_code: started.device_code,
        verifier: started.verifier,
    };
    let (began, mut pause) = (
        std::time::Instant::now(),
        started.interval.unwrap_or(POLL_SECONDS).clamp(1, 60),
    );
    while began.elapsed() < LONGEST_WAIT {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        match api.sign_in(TOKEN_PATH, &grant).await? {
            Progress::Pending => {}
            Progress::SlowDown => pause += POLL_SECONDS,
            Progress::SignedIn(signed_in) => {
                saved.save(&signed_in)?;
                let name = signed_in.name;
                output::print(options, &json!({"name": name}), |_| {
                    format!("Signed in as {name}.")
                })?;
                return Ok(Outcome::Passed);
            }
        }
    }
    bail!("nobody has confirmed the code; run `thymus login` again")
}

pub fn logout(options: &Options) -> Result<Outcome> {
    let saved = Api::of(Service::Console, options)?.saved_login();
    let was_signed_in = saved.map_or(Ok(false), |it| it.forget())?;
    let text = if was_signed_in {
        "Signed out."
    } else {
        "Nobody was signed in."
    };
    output::print(options, &json!({"was_signed_in": was_signed_in}), |_| {
        text.to_owned()
    })?;
    Ok(Outcome::Passed)
}
