//! Whoever presented a decoy, as far as that is known.

use std::net::{IpAddr, SocketAddr};

use http::{Extensions, HeaderMap};
use thymus_core::Millis;
use thymus_messages::SpatialMap;
use thymus_runtime::Peer;
use thymus_runtime::auth::{Caller, Denied, claimed_agent};

use crate::tripwire::{Tripwire, TripwireConfig};

/// A caller.
#[derive(Clone, Debug, Default)]
pub struct Suspect {
    /// What is known so far.
    pub map: SpatialMap,
    /// Its own connection, by which its process can be found.
    pub peer: Option<Peer>,
    /// The connection that it claims to relay, as `thymus run` does for its agent.
    pub relayed_for: Option<Peer>,
    /// Whether a token or a bound topic proves the agent's name.
    pub is_proven: bool,
    /// Whether it lacks a token that is required.
    pub lacks_token: bool,
    /// Whether a web page may have sent it. Anyone can make a browser do that, so it only alerts.
    pub may_be_page: bool,
    /// When the decoy was used, if that was not now.
    pub made: Option<Millis>,
}

impl Suspect {
    /// The caller at the other end of a connection.
    pub fn at(peer: Peer) -> Self {
        let map = SpatialMap {
            ip: Some(peer.remote.ip()),
            port: Some(peer.remote.port()),
            ..SpatialMap::default()
        };
        Self {
            map,
            peer: Some(peer),
            ..Self::default()
        }
    }
}

impl Tripwire {
    /// The sender of a request. A refused sender gets no name, or it could have others quarantined.
    pub fn sender(
        &self,
        headers: &HeaderMap,
        extensions: &Extensions,
        caller: Result<&Caller, &Denied>,
    ) -> Suspect {
        let mut suspect = extensions
            .get()
            .copied()
            .map(Suspect::at)
            .unwrap_or_default();
        if let Some(behind) = suspect
            .map
            .ip
            .and_then(|ip| forwarded_for(&self.config, ip, headers))
        {
            (suspect.map.ip, suspect.map.port, suspect.peer) = (behind, None, None);
        }
        let claimed = claimed_agent(headers).ok().flatten().map(String::from);
        suspect.map.agent = caller.ok().and_then(|caller| caller.agent(claimed));
        Suspect {
            is_proven: caller.is_ok_and(|caller| caller.proven),
            lacks_token: caller.is_err(),
            relayed_for: Peer::relayed_for(headers),
            ..suspect
        }
    }
}

/// The last address that a trusted proxy vouches for, if one forwarded the request. The caller
/// wrote all before that.
fn forwarded_for(
    config: &TripwireConfig,
    from: IpAddr,
    headers: &HeaderMap,
) -> Option<Option<IpAddr>> {
    let values = headers
        .get_all("x-forwarded-for")
        .into_iter()
        .filter(|_| config.trusts(from));
    let hops = values
        .flat_map(|value| value.to_str().unwrap_or_default().split(','))
        .map(|hop| {
            let address = hop
                .trim()
                .parse()
                .or_else(|_| hop.trim().parse().map(|at: SocketAddr| at.ip()));
            address.ok().map(|ip: IpAddr| ip.to_canonical())
        });
    hops.reduce(|earlier, hop| {
        if hop.is_some_and(|ip| config.trusts(ip)) {
            earlier
        } else {
            hop
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
        let config = TripwireConfig {
            trusted_proxies: vec!["10.0.0.0/24".to_owned().try_into().unwrap()],
            ..TripwireConfig::default()
        };
        for (from, values, expected) in [
            ("10.0.1.1", &["192.0.2.1"][..], "the peer"),
            ("10.0.0.1", &[], "the peer"),
            ("10.0.0.1", &["192.0.2.1:80"], "192.0.2.1"),
            (
                "10.0.0.1",
                &["192.0.2.66, 192.0.2.1", "10.0.0.2"],
                "192.0.2.1",
            ),
            ("10.0.0.1", &["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
            ("10.0.0.1", &["192.0.2.66, unknown"], "nobody"),
        ] {
            let headers = values
                .iter()
                .map(|value| ("x-forwarded-for".parse().unwrap(), value.parse().unwrap()))
                .collect();
            let found = forwarded_for(&config, from.parse().unwrap(), &headers);
            let found = found.map(|ip| ip.map_or("nobody".to_owned(), |ip| ip.to_string()));
            assert_eq!(
                found.as_deref().unwrap_or("the peer"),
                expected,
                "{values:?}"
            );
        }
    }
}
