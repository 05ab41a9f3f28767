//! What every outgoing HTTP call shares: TLS and proxy settings, and the readers of connection
//! errors, retry headers and event streams.
//!
//! Start a client with [`client_for`]. Model calls use [`Client`] instead, an HTTP/1.1 client for
//! thousands of slow calls to one server. `ureq-proto` speaks the protocol for it, and a call that
//! waits for its response holds a socket and no buffer, where a connection of hyper's holds about
//! 30 KB. It does not use HTTP/2, since providers allow only a few hundred calls on one connection.

mod address;
mod body;
mod builder;
mod client;
mod connect_failure;
mod connection;
mod connector;
mod decode;
mod events;
mod per_runtime;
mod pool;
mod retry_after;
#[cfg(test)]
mod tests;
mod tls;

pub use address::{is_loopback, is_public, looks_public};
pub use body::Body;
pub use builder::{client_builder, client_for, needs_tls, proxies_for, with_ca_file};
pub use client::Client;
pub use connect_failure::{ConnectFailure, causes};
pub use connector::{AddressFilter, Options};
pub use decode::{DecodeError, Decoded, Encoding};
pub use events::{Event, EventParser, EventTooLarge, Framing};
pub use hyper_util::client::proxy::matcher::Matcher as Proxies;
pub use per_runtime::PerRuntime;
pub use retry_after::{parse_retry_after, retry_after};
pub use tls::{client_tls, install_crypto, read_certificates, server_tls, signing_key, to_pem};

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed. It never holds the URL or any content.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing was sent.
    #[error("cannot connect")]
    Connect(#[source] BoxError),
    /// The server may have the request. It hung up, or its response is not HTTP.
    #[error("the connection broke")]
    Broken,
}

impl From<std::io::Error> for Error {
    fn from(_: std::io::Error) -> Self {
        Self::Broken
    }
}

impl From<ureq_proto::Error> for Error {
    fn from(_: ureq_proto::Error) -> Self {
        Self::Broken
    }
}
