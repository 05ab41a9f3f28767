//! Finds the caller's end of a TCP connection on this host.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

use nix::libc;
use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: u32 = 72;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Socket {
    pub inode: u64,
    pub uid: u32,
}

/// Whether the connection from `remote` to `local` was opened by this process's user, or by root.
pub fn is_own_user(remote: SocketAddr, local: SocketAddr) -> bool {
    let own = nix::unistd::geteuid().as_raw();
    find(remote, local).is_some_and(|socket| [own, 0].contains(&socket.uid))
}

/// The socket that is connected `from` one address `to` the other.
pub(crate) fn find(from: SocketAddr, to: SocketAddr) -> Option<Socket> {
    // One that its process has closed lingers, with no inode and a false user 0.
    ask_kernel(from, to)
        .or_else(|| read_tables(from, to))
        .filter(|socket| socket.inode != 0)
}

/// One exact question, as `sock_diag(7)` describes it.
fn ask_kernel(from: SocketAddr, to: SocketAddr) -> Option<Socket> {
    let octets = |at: SocketAddr| match at.ip() {
        IpAddr::V4(ip) => [&ip.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let family = if from.is_ipv4() {
        libc::AF_INET
    } else {
        libc::AF_INET6
    };
    let ports = [from.port().to_be_bytes(), to.port().to_be_bytes()].concat();
    let (any_state, any_interface, no_cookie) = ([0xFF; 4], [0; 4], [0xFF; 8]);
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &any_state,
        &ports,
        &octets(from),
        &octets(to),
        &any_interface,
        &no_cookie,
    ]
    .concat();
    let kernel = socket::socket(
        AddressFamily::Netlink,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkSockDiag,
    )
    .ok()?;
    socket::send(kernel.as_raw_fd(), &request, MsgFlags::empty()).ok()?;
    let mut reply = [0; 1024];
    socket::recv(kernel.as_raw_fd(), &mut reply, MsgFlags::MSG_DONTWAIT).ok()?;
    let (header, found) = reply.split_at(HEADER_BYTES);
    let number = |at: usize| {
        found[at..]
            .first_chunk()
            .map(|bytes| u32::from_ne_bytes(*bytes))
    };
    // With no such connection, the kernel offers whatever listens on the first port.
    let is_it = header[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes() && found[4..8] == ports;
    is_it.then_some(Socket {
        uid: number(64)?,
        inode: number(68)?.into(),
    })
}

/// For kernels without `sock_diag`. It is slow, and may miss a row while connections come and go.
fn read_tables(from: SocketAddr, to: SocketAddr) -> Option<Socket> {
    let plain = |at: SocketAddr| (at.ip().to_canonical(), at.port());
    let mut rows = [procfs::net::tcp, procfs::net::tcp6]
        .into_iter()
        .flat_map(|table| table().unwrap_or_default());
    let row = rows.find(|row| {
        (plain(row.local_address), plain(row.remote_address)) == (plain(from), plain(to))
    })?;
    Some(Socket {
        inode: row.inode,
        uid: row.uid,
    })
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_is_found_either_way_and_a_listener_is_not_taken_for_one() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let to = listener.local_addr().unwrap();
        let client = TcpStream::connect(to).unwrap();
        let from = client.local_addr().unwrap();
        let listed = (0..10).find_map(|_| read_tables(from, to));
        assert!(listed.is_some() && find(from, to) == listed);
        assert_eq!(find(to, "127.0.0.1:1".parse().unwrap()), None);
    }
}
