//! The small parts that every layer uses: names, time, seeded randomness, and replicated state.

mod agent_name;
mod duration_text;
mod invisible;
mod names;
mod outbox;
mod register;
mod rng;
mod share;
mod time;

pub use agent_name::{ANONYMOUS, AgentName, BadName, NAME_BYTES, agent_key, is_same_agent};
pub use duration_text::DurationText;
pub use invisible::is_invisible;
pub use names::{is_listed, is_name, nearest};
pub use outbox::{Announcement, Delivery, Outbox, Sink};
pub use register::{Register, Revised};
pub use rng::SeededRng;
pub use share::{Holdings, Quota, QuotaPermit, agent_share, round_robin};
pub use time::{Millis, millis, now, time};
