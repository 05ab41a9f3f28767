//! Bounds the records that a consumer has in hand.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub(super) struct Window {
    size: u32,
    used: Mutex<u32>,
    freed: Condvar,
}

/// A part of the window, given back when dropped.
pub(super) struct Share(Arc<Window>, u32);

impl Window {
    pub fn new(size: u32) -> Arc<Self> {
        Arc::new(Self {
            size: size.max(1),
            used: Mutex::new(0),
            freed: Condvar::new(),
        })
    }

    /// A record that has been read must be taken, so the last one may overshoot.
    pub fn take(self: &Arc<Self>, weight: u32) -> Share {
        *self.used.lock() += weight;
        Share(self.clone(), weight)
    }

    /// Waits up to `limit` for room, and says whether there is any.
    pub fn has_room_within(&self, limit: Duration) -> bool {
        let mut used = self.used.lock();
        if *used >= self.size {
            self.freed.wait_for(&mut used, limit);
        }
        *used < self.size
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let Self(window, weight) = self;
        let mut used = window.used.lock();
        *used -= *weight;
        // Waking the poller for each single place would cost a context switch per record.
        if *used <= window.size - window.size.div_ceil(4) {
            window.freed.notify_one();
        }
    }
}
