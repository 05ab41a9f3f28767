//! Tells public addresses from private ones, so that a mistyped URL cannot pass as local.

use std::net::SocketAddr;

use thymus_http::{is_loopback, is_public};
use url::{Host, Url};

/// Whether two URLs name one server, however each spells its host and port.
pub fn same_server(a: &Url, b: &Url) -> bool {
    let host = |url: &Url| match url.host() {
        _ if is_loopback(url) => None,
        Some(Host::Ipv6(ip)) => Some(ip.to_canonical().to_string()),
        host => host.map(|host| host.to_string().trim_end_matches('.').to_owned()),
    };
    a.port_or_known_default() == b.port_or_known_default() && host(a) == host(b)
}

/// The error for a local backend whose name has only public addresses.
#[derive(Debug, thiserror::Error)]
#[error(
    "the host resolves to a public address; set locality: cloud, or confirm_local: true if the server is your own"
)]
pub(crate) struct OnlyPublic;

pub(crate) fn keep_private(
    found: impl Iterator<Item = SocketAddr>,
) -> Result<Vec<SocketAddr>, OnlyPublic> {
    let kept: Vec<_> = found.filter(|address| !is_public(address.ip())).collect();
    if kept.is_empty() {
        Err(OnlyPublic)
    } else {
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use thymus_http::looks_public;

    use super::*;

    #[test]
    fn hosts_are_told_apart_by_their_looks() {
        let public = |host: &str| looks_public(&format!("http://{host}/").parse().unwrap());
        for host in "localhost ollama ai gpu.local gpu.internal ollama.ml.svc ollama.ml.svc.cluster.local. \
            nas.home.arpa 127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 100.100.1.1 [::1] [fd00::1] [::ffff:10.0.0.1]"
            .split(' ')
        {
            assert!(!public(host), "{host}");
        }
        for host in
            "example.com EXAMPLE.COM. localhost.example.org a.example.co.uk 203.0.113.7 0xcb007107 \
            172.32.0.1 100.128.0.1 [2001:db8::1] [::ffff:203.0.113.7]"
                .split(' ')
        {
            assert!(public(host), "{host}");
        }
    }

    #[test]
    fn public_addresses_are_dropped_from_a_lookup() {
        let [public, private] =
            ["203.0.113.7:0", "10.0.0.7:0"].map(|a| a.parse::<SocketAddr>().unwrap());
        assert_eq!(
            keep_private([public, private].into_iter()).unwrap(),
            [private]
        );
        assert!(keep_private([public].into_iter()).is_err());
    }
}
