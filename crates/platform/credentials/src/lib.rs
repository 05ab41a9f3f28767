//! Finds short-lived credentials, and keeps them fresh.

pub mod aws;
mod context;
mod crypto;
mod renewal;

pub use context::{Source, TokenClient, is_set};
pub use crypto::Ring;
pub use renewal::{Issued, Renewed};

/// Why there are no credentials, and the fix. It quotes no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CredentialError {
    /// The cause and the fix.
    pub message: String,
    /// Whether the cause is an outage, which can be waited out.
    pub may_pass: bool,
}

impl CredentialError {
    /// An error that lasts until someone mends its cause.
    pub fn lasting(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            may_pass: false,
        }
    }
}
