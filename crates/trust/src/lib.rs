//! What an agent may do. There is no I/O and no clock here.
//!
//! An [`Agent`] is live or sandboxed, and may have a [`Level`] of autonomy. What it does under one
//! is an [`Action`], and the [`Ladder`] moves it up or down by those.

mod action;
mod agent;
mod ladder;

pub use action::{Action, Fate};
pub use agent::{Agent, Level, Promotion, Standing};
pub use ladder::{Ladder, Mark};
