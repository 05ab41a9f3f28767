//! Ports that stay free until their server binds them.
//!
//! The kernel may give a port of its ephemeral range to any outgoing connection,
//! so these come from below it. A process claims a block of ports by listening on
//! the block's first one for life, which keeps parallel test binaries apart.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

const FIRST: u16 = 20_000;
const BLOCK_SIZE: u16 = 64;
/// The last block ends below 32768, where Linux's ephemeral range starts.
const BLOCKS: u16 = 199;
/// What one process may claim. The rest is left to the others, such as its own children.
const MOST_BLOCKS: usize = 150;

struct Claims {
    /// Each block's first port and its listener, the longest unused at the front.
    blocks: VecDeque<(u16, TcpListener)>,
    unused: Range<u16>,
    most: usize,
}

static CLAIMS: Mutex<Claims> = Mutex::new(Claims::of_up_to(MOST_BLOCKS));

impl Claims {
    const fn of_up_to(most: usize) -> Self {
        Self {
            blocks: VecDeque::new(),
            unused: 0..0,
            most,
        }
    }

    fn take(&mut self) -> Option<u16> {
        for _ in 0..=BLOCKS {
            if let Some(port) = self.unused.find(|&port| bind(port).is_some()) {
                return Some(port);
            }
            let fresh = (self.blocks.len() < self.most).then(claim).flatten();
            let (first, listener) = fresh.or_else(|| self.blocks.pop_front())?;
            self.blocks.push_back((first, listener));
            self.unused = first + 1..first + BLOCK_SIZE;
        }
        None
    }
}

fn claim() -> Option<(u16, TcpListener)> {
    // Starting by pid avoids the block of a process whose servers are still dying.
    let start = (std::process::id() % u32::from(BLOCKS)) as u16;
    (start..start + BLOCKS)
        .map(|block| FIRST + block % BLOCKS * BLOCK_SIZE)
        .find_map(|first| Some((first, bind(first)?)))
}

/// A free port of 127.0.0.1. No parallel process is given it, and this one not again until it has
/// had thousands of others.
pub fn free_port() -> Result<u16> {
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    claims
        .take()
        .with_context(|| format!("127.0.0.1 has no free port from {FIRST} up"))
}

/// A free port whose successor is free too, for a service and its health.
pub fn free_port_pair() -> Result<u16> {
    free_ports(2)
}

/// The first of `count` free ports in a row.
pub(crate) fn free_ports(count: u16) -> Result<u16> {
    let (mut first, mut found) = (free_port()?, 1);
    while found < count {
        let port = free_port()?;
        (first, found) = if port == first + found {
            (first, found + 1)
        } else {
            (port, 1)
        };
    }
    Ok(first)
}

fn bind(port: u16) -> Option<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_never_run_out_and_only_the_oldest_free_ones_come_again() {
        let mut claims = Claims::of_up_to(2);
        let busy = claims.take().unwrap();
        let _server = bind(busy).unwrap();
        let ports = Vec::from_iter((0..20_000).map(|_| claims.take().unwrap()));
        assert!(!ports.contains(&busy));
        assert!(ports.windows(64).all(|run| !run[1..].contains(&run[0])));
        assert_eq!(claims.blocks.len(), 2);
    }
}
