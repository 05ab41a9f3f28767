//! Makes decoy credentials, plants them in files, and recognises them without knowing them.
//!
//! A [`Credential`] yields [`Mark`]s, which are digests. [`Marks`] holds those, and finds a value in
//! any bytes: `runs` picks the stretches that could be one and takes encodings off, so ordinary
//! text costs the same however many values are armed.

mod bait;
mod credential;
pub mod file;
pub mod lockdown;
mod marks;
mod random;
mod runs;
mod seal;
mod stream;
pub mod test_key;
mod tool;

pub use bait::{Shape, bait};
pub use credential::{Credential, Kind};
pub use marks::{Findings, Found, Mark, Marks, Origin, Policy};
pub use random::random_id;
pub use seal::Seal;
pub use stream::Stream;
pub use tool::DecoyTool;
