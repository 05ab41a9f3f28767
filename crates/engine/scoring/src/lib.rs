//! Scores how far an answer is to be doubted, through five lenses.
//!
//! Each lens reads the request and reports its doubts. [`Weights`] turn their scores into one,
//! which [`calibration`] can fit to labels. Only [`Verifier`] and the shadow model's client do I/O.

mod assessment;
pub mod calibration;
mod config;
mod doubt;
mod empirical;
mod error;
mod logical;
mod model;
mod narrative;
mod safety;
mod shadow;
mod technical;
mod text;
mod verifier;
mod weights;

pub use assessment::Assessment;
pub use config::{Limit, ScoringConfig};
pub use empirical::Wording;
pub use error::Error;
pub use model::Entailment;
pub use shadow::check_shadow;
pub use technical::schema_violations;
pub use verifier::Verifier;
pub use weights::{LensWeight, Signals, Weights};

/// A longer answer pauses unread.
pub const MOST_ANSWER_BYTES: usize = 64 << 10;
