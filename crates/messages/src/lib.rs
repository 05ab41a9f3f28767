//! What travels between agents and thymus, and its codecs.

mod money;
mod route;
mod words;

pub use money::{BadAmount, Usd};
pub use route::{Locality, Route, Tier, Usage};
