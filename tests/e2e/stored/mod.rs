//! What earlier releases stored, as kept in `tests/stored/`, still opens whole.

mod files;
mod records;
#[path = "../../stored/samples.rs"]
mod samples;
mod services;
