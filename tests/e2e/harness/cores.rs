//! Most tests wait more than they work, so `make` runs more of them at once than there are cores.
//! The others take turns here.

use std::sync::LazyLock;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::RUNTIME;

static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(count()));

fn count() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

thread_local! {
    /// Each test has a thread of its own, so this is given back when the test ends.
    static CORE: SemaphorePermit<'static> = RUNTIME.block_on(CORES.acquire()).unwrap();
    static TWO_CORES: SemaphorePermit<'static> =
        RUNTIME.block_on(CORES.acquire_many(count().min(2) as u32)).unwrap();
}

/// The first call of a test that keeps a core busy, or that must do something in time. No more such
/// tests run at once than there are cores.
pub fn needs_a_core() {
    CORE.with(|_| ());
}

/// In its place, for a test that keeps two busy.
pub fn needs_two_cores() {
    TWO_CORES.with(|_| ());
}
