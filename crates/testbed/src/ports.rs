//! Ports that stay free until their server binds them.
//!
//! The kernel may give a port of its ephemeral range to any outgoing connection,
//! so these come from below it. A process claims a block of ports by listening on
//! the block's first one for life, which keeps parallel test binaries apart.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

const FIRST: u16 = 20_000;
const BLOCK_SIZE: u16 = 64;
/// The last block ends below 32768, where Linux's ephemeral range starts.
const BLOCKS: u16 = 199;

struct Claims {
    listeners: Vec<TcpListener>,
    unused: Range<u16>,
}

static CLAIMS: Mutex<Claims> = Mutex::new(Claims {
    listeners: Vec::new(),
    unused: 0..0,
});

/// A free port of 127.0.0.1, which neither this process nor a parallel one is given again.
pub fn free_port() -> Result<u16> {
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        if let Some(port) = claims.unused.find(|&port| bind(port).is_some()) {
            return Ok(port);
        }
        // Starting by pid avoids the block of a process whose servers are still dying.
        let start = (std::process::id() % u32::from(BLOCKS)) as u16;
        let (first, listener) = (start..start + BLOCKS)
            .map(|block| FIRST + block % BLOCKS * BLOCK_SIZE)
            .find_map(|first| Some((first, bind(first)?)))
            .with_context(|| format!("127.0.0.1 has no free port from {FIRST} up"))?;
        claims.listeners.push(listener);
        claims.unused = first + 1..first + BLOCK_SIZE;
    }
}

/// A free port whose successor is free too, for a service and its health.
pub fn free_port_pair() -> Result<u16> {
    loop {
        let port = free_port()?;
        if free_port()? == port + 1 {
            return Ok(port);
        }
    }
}

fn bind(port: u16) -> Option<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()
}
