//! Finds secrets, and alone clears content for the cloud.
