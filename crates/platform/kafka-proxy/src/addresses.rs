//! Puts the proxy's address in place of each broker's, in every reply that can name one.

use std::sync::Arc;

use anyhow::Result;
use kafka_protocol::messages::{
    ApiKey, BrokerId, DescribeClusterResponse, FetchResponse, FindCoordinatorResponse,
    MetadataResponse, ProduceResponse, ShareAcknowledgeResponse, ShareFetchResponse,
};
use kafka_protocol::protocol::StrBytes;
use thymus_kafka::Broker;

use crate::Proxy;

/// Whether a reply to this version of a request can name a broker.
pub fn may_be_in(key: ApiKey, version: i16) -> bool {
    match key {
        // After a change of leader, these name the new one.
        ApiKey::Produce => version >= 10,
        ApiKey::Fetch => version >= 16,
        ApiKey::ShareFetch | ApiKey::ShareAcknowledge => true,
        ApiKey::Metadata | ApiKey::FindCoordinator | ApiKey::DescribeCluster => true,
        _ => false,
    }
}

type Address<'a> = (BrokerId, &'a mut StrBytes, &'a mut i32);

pub trait Addresses {
    fn addresses(&mut self) -> impl Iterator<Item = Address<'_>>;

    /// Returns whether there was any to change.
    fn readdress(&mut self, proxy: &Arc<Proxy>, own_host: &StrBytes) -> Result<bool> {
        let mut is_changed = false;
        // A reply with an error names no host.
        for (id, host, port) in self.addresses().filter(|(_, host, _)| !host.is_empty()) {
            let broker = Broker {
                id: id.0,
                host: host.to_string(),
                port: u16::try_from(*port)?,
            };
            (*host, *port, is_changed) = (own_host.clone(), proxy.port_of(broker)?.into(), true);
        }
        Ok(is_changed)
    }
}

macro_rules! listed_in {
    ($($reply:ident . $list:ident . $id:ident),*) => {$(
        impl Addresses for $reply {
            fn addresses(&mut self) -> impl Iterator<Item = Address<'_>> {
                self.$list.iter_mut().map(|it| (it.$id, &mut it.host, &mut it.port))
            }
        }
    )*};
}

listed_in!(
    MetadataResponse.brokers.node_id,
    DescribeClusterResponse.brokers.broker_id,
    ProduceResponse.node_endpoints.node_id,
    FetchResponse.node_endpoints.node_id,
    ShareFetchResponse.node_endpoints.node_id,
    ShareAcknowledgeResponse.node_endpoints.node_id
);

impl Addresses for FindCoordinatorResponse {
    fn addresses(&mut self) -> impl Iterator<Item = Address<'_>> {
        let listed = self.coordinators.iter_mut();
        let listed = listed.map(|it| (it.node_id, &mut it.host, &mut it.port));
        listed.chain([(self.node_id, &mut self.host, &mut self.port)])
    }
}
