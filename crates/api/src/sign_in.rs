//! What the HUD and `thymus login` exchange with the console to sign a person in. These routes need
//! no token, and are no part of the operator API.

use serde::{Deserialize, Serialize};
use url::Url;

/// `GET`: whether there is a provider, as `true` or `false`.
pub const OFFER_PATH: &str = "/sign-in";
/// `POST` a [`Redirect`], for a [`BrowserStart`].
pub const BROWSER_PATH: &str = "/sign-in/browser";
/// `POST`, for a [`DeviceStart`].
pub const DEVICE_PATH: &str = "/sign-in/device";
/// `POST` a [`Grant`], for a [`Progress`].
pub const TOKEN_PATH: &str = "/sign-in/token";

#[derive(Deserialize)]
pub struct Redirect {
    pub redirect_uri: Url,
}

#[derive(Serialize)]
pub struct BrowserStart {
    /// The provider's page.
    pub url: Url,
    /// The provider must send this back.
    pub state: String,
    pub verifier: String,
}

/// RFC 8628's answer, with the verifier for PKCE.
#[derive(Serialize, Deserialize)]
pub struct DeviceStart {
    pub device_code: String,
    pub user_code: String,
    /// Google has another name for it.
    #[serde(alias = "verification_url")]
    pub verification_uri: Url,
    pub verification_uri_complete: Option<Url>,
    /// The seconds between two polls.
    pub interval: Option<u64>,
    #[serde(default)]
    pub verifier: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "grant", rename_all = "snake_case")]
pub enum Grant {
    Code {
        code: String,
        verifier: String,
        redirect_uri: Url,
    },
    Device {
        device_code: String,
        verifier: String,
    },
    Refresh {
        refresh_token: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Progress {
    /// The person has not finished yet.
    Pending,
    /// The same, and the provider wants fewer polls.
    SlowDown,
    SignedIn(SignedIn),
}

#[derive(Serialize, Deserialize)]
pub struct SignedIn {
    pub name: String,
    /// The provider's ID token, which every service takes.
    pub token: String,
    /// When it ends, in seconds since 1970.
    pub expires_at: i64,
    pub refresh_token: Option<String>,
}
