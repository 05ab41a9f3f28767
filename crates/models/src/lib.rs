//! Clients for model servers.
