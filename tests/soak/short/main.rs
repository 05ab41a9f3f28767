//! Tests on three brokers, or with several JVMs. They are a binary of their own, and take turns, so that nothing runs
//! beside them.
#![allow(clippy::unwrap_used)]

#[path = "."]
mod outside {
    #[path = "."]
    mod soak {
        mod fleet;
        mod hung_broker;
        mod kafka_proxy;
    }
}

use std::sync::{Mutex, MutexGuard, PoisonError};

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
