//! Runs the whole fleet under load and faults, and checks what happened. See `docs/soak.md`.
//!
//! `rig` starts the processes, `load` calls them, `play` carries out the `schedule`, and `watch` looks on.
//! All of them write to the `history`, which is all that [`check`] reads.

mod check;
mod history;
mod load;
mod play;
mod rig;
mod run;
mod schedule;
mod watch;

pub use check::{Report, check};
pub use history::{Entry, read_history};
pub use run::{Settings, run};
