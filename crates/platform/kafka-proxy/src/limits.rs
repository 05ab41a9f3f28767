//! The proxy's limits. `docs/reference/kafka-faults.md` states them.

use std::time::Duration;

pub const CONNECTIONS: usize = 4096;
/// As a broker's own limit on a request.
pub const FRAME_BYTES: usize = 100 << 20;
/// A request's header must lie within this much of its start.
pub const HEAD_BYTES: usize = 4096;
/// No fault touches a larger request.
pub const OPENED_REQUEST_BYTES: usize = 16 << 20;
/// No fault touches the records of a batch that is larger once it is decompressed.
pub const OPENED_BATCH_BYTES: usize = 32 << 20;
/// A larger reply to a fetch is read whole only under a fault.
pub const OPENED_FETCH_BYTES: usize = 64 << 10;
/// A larger frame that is held whole counts against [`HELD_BYTES`].
pub const SMALL_FRAME_BYTES: usize = 256 << 10;
/// What the large frames of all connections may take together, before the next must wait.
pub const HELD_BYTES: usize = 128 << 20;
/// The time for a handshake, and for a frame that is held whole to arrive or to leave.
pub const TRANSFER: Duration = Duration::from_secs(30);
/// Past this many unanswered requests, a connection is not read.
pub const IN_FLIGHT: usize = 1024;
/// Past this many entries, a table of topics or partitions begins afresh.
pub const TABLE_ENTRIES: usize = 100_000;
/// The most groups that are noted for one connection.
pub const GROUPS: usize = 16;
