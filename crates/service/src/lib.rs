//! What every service shares: config, auth, telemetry, health and shutdown.
