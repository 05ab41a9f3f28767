//! Outages, read from logs and played again.
