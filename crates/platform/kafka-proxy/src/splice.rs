//! Moves bytes between two sockets within the kernel, which saves copying them twice.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;

/// For fewer bytes, the pipe costs more than it saves.
pub const LEAST_BYTES: usize = 64 << 10;
const PIPE_BYTES: i32 = 1 << 20;

pub async fn copy(from: &TcpStream, to: &TcpStream, mut left: usize) -> io::Result<()> {
    let (outlet, inlet) = io::pipe()?;
    // A user who has many pipes is refused a larger one, and the small one works too.
    let _ = fcntl(&inlet, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES));
    while left > 0 {
        let fill = || move_bytes(from, &inlet, left);
        let mut held = from.async_io(Interest::READABLE, fill).await?;
        left -= held;
        while held > 0 {
            let drain = || move_bytes(&outlet, to, held);
            held -= to.async_io(Interest::WRITABLE, drain).await?;
        }
    }
    Ok(())
}

fn move_bytes(from: impl AsFd, to: impl AsFd, most: usize) -> io::Result<usize> {
    match splice(from, None, to, None, most, SpliceFFlags::SPLICE_F_NONBLOCK)? {
        0 => Err(ErrorKind::UnexpectedEof.into()),
        moved => Ok(moved),
    }
}
