//! Gives each broker a port, and takes the connections to it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use thymus_kafka::Broker;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};

use crate::{Proxy, connection};

const LOOK_EVERY: Duration = Duration::from_secs(30);
/// A broker that no reply has named for this long may lose its port to another.
const GONE_AFTER: Duration = Duration::from_secs(600);

/// The broker behind each port that is open, and when it was last named.
pub struct Ports(Mutex<Vec<Option<(Broker, Instant)>>>);

impl Ports {
    pub fn new(count: u16) -> Self {
        Self(Mutex::new(vec![None; count.into()]))
    }

    pub fn broker(&self, index: usize) -> Option<Broker> {
        Some(self.0.lock()[index].as_ref()?.0.clone())
    }
}

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let open = || {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    };
    open().with_context(|| format!("the Kafka proxy cannot listen on {address}"))
}

impl Proxy {
    /// The port of `broker`, which is opened if need be. It follows from the broker's id where it
    /// can, so that it is the same after a restart and on every replica.
    pub(crate) fn port_of(self: &Arc<Self>, broker: Broker) -> Result<u16> {
        let mut ports = self.ports.0.lock();
        let (count, listen) = (ports.len(), self.options.listen);
        let port = |index: usize| listen.port() + 1 + index as u16;
        let order = || (0..count).map(|step| (broker.id.unsigned_abs() as usize + step) % count);
        let own = order().find(|&at| matches!(&ports[at], Some((it, _)) if it.id == broker.id));
        let opened = || {
            let mut closed = order().filter(|&at| ports[at].is_none());
            let open = |at| Some((at, bind((listen.ip(), port(at)).into()).ok()?));
            let (at, listener) = closed.find_map(open)?;
            tokio::spawn(self.clone().accept(listener, Some(at)));
            Some(at)
        };
        let left = || {
            order()
                .find(|&at| matches!(&ports[at], Some((_, named)) if named.elapsed() > GONE_AFTER))
        };
        let Some(index) = own.or_else(opened).or_else(left) else {
            bail!(
                "none of the {count} ports above {listen} is free for broker {}; raise chaos.kafka_proxy.broker_ports",
                broker.id
            );
        };
        ports[index] = Some((broker, Instant::now()));
        Ok(port(index))
    }

    /// Opens the brokers' ports unasked, for the clients that were told of them before a restart.
    pub(crate) async fn follow_brokers(self: Arc<Self>) {
        loop {
            let Ok(mut brokers) = self.kafka.brokers().await else {
                sleep(Duration::from_secs(1)).await;
                continue;
            };
            brokers.sort_by_key(|broker| broker.id);
            if let Some(error) = brokers.into_iter().find_map(|it| self.port_of(it).err()) {
                tracing::warn!("{error:#}");
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Serves the port with `index`, or the one that clients begin at.
    pub(crate) async fn accept(self: Arc<Self>, listener: TcpListener, index: Option<usize>) {
        loop {
            let Ok((socket, peer)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let Ok(place) = self.connections.clone().try_acquire_owned() else {
                tracing::warn!(%peer, "the Kafka proxy has as many connections as it takes");
                continue;
            };
            let (proxy, broker) = (self.clone(), index.and_then(|at| self.ports.broker(at)));
            tokio::spawn(async move {
                // A client or a broker that goes away is no news.
                if let Err(error) = connection::serve(proxy, socket, broker).await
                    && !error.is::<std::io::Error>()
                {
                    tracing::warn!(%peer, "the Kafka proxy closed a connection: {error:#}");
                }
                drop(place);
            });
        }
    }
}
