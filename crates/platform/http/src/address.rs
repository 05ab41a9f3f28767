//! Tells this machine and private networks from the internet.

use std::net::IpAddr;

use url::{Host, Url};

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        None => false,
    }
}

/// Whether `ip` is outside the ranges that are kept for this machine and for private networks.
pub fn is_public(ip: IpAddr) -> bool {
    let ip = ip.to_canonical();
    let is_private = match ip {
        // 100.64.0.0/10 is where overlay networks and some clusters put their hosts.
        IpAddr::V4(ip) => {
            ip.is_private() || ip.is_link_local() || matches!(ip.octets(), [100, 64..=127, ..])
        }
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_unicast_link_local(),
    };
    !(is_private || ip.is_loopback() || ip.is_unspecified())
}

/// Whether the URL's host is public by its looks alone.
pub fn looks_public(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => is_public(ip.into()),
        Some(Host::Ipv6(ip)) => is_public(ip.into()),
        Some(Host::Domain(name)) => {
            let name = name.trim_end_matches('.');
            // The suffix list has home.arpa, which is reserved for private networks.
            name.contains('.')
                && !name.ends_with(".home.arpa")
                && psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known())
        }
        None => true,
    }
}
