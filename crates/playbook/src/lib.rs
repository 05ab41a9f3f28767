//! Rules that say how a failed call recovers.
