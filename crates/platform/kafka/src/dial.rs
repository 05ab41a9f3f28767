//! Bare connections to brokers, for a proxy whose clients log in themselves.

use std::pin::Pin;

use anyhow::{Context, Result, anyhow};
use tokio::io::{AsyncRead, AsyncWrite, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::admin::MAX_WAIT;
use crate::{Kafka, wire};

/// A stream in both directions.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for S {}

type Stream = Box<dyn Duplex>;

/// A connection of a Kafka client.
pub enum Connection {
    /// Without TLS.
    Plain(TcpStream),
    /// With it.
    Tls(Stream),
}

impl Connection {
    /// Its two directions.
    pub fn split(self) -> (ReadHalf<Stream>, WriteHalf<Stream>) {
        tokio::io::split(match self {
            Self::Plain(socket) => Box::new(socket),
            Self::Tls(stream) => stream,
        })
    }
}

/// A broker, at the address that the cluster gives for it.
#[derive(Clone, Debug)]
pub struct Broker {
    /// Its node id.
    pub id: i32,
    /// Its host.
    pub host: String,
    /// Its port.
    pub port: u16,
}

impl Kafka {
    /// The brokers that are up.
    pub async fn brokers(&self) -> Result<Vec<Broker>> {
        let this = self.clone();
        tokio::task::spawn_blocking(move || {
            let metadata = this.producer().client().fetch_metadata(None, MAX_WAIT)?;
            let brokers = metadata.brokers().iter().map(|broker| {
                Ok(Broker {
                    id: broker.id(),
                    host: broker.host().to_owned(),
                    port: u16::try_from(broker.port())?,
                })
            });
            brokers.collect()
        })
        .await?
    }

    /// Whether the brokers are reached over TLS.
    pub fn uses_tls(&self) -> bool {
        wire::protocol(&self.settings.properties).ends_with("ssl")
    }

    /// Connects to `broker`, or to the first bootstrap server that answers. It neither logs in nor
    /// shows a certificate, so whoever uses the connection has none of thymus's rights.
    pub async fn dial(&self, broker: Option<&Broker>) -> Result<Connection> {
        let addresses = match broker {
            Some(broker) => vec![(&*broker.host, broker.port)],
            None => wire::addresses(&self.settings.config.bootstrap_servers).collect(),
        };
        let mut last = anyhow!("kafka.bootstrap_servers is empty");
        for (host, port) in addresses {
            let dialled = timeout(MAX_WAIT, self.dial_at(host, port)).await;
            match dialled.context("it does not answer").flatten() {
                Ok(connection) => return Ok(connection),
                Err(error) => {
                    last = error.context(format!("cannot use the broker at {host}:{port}"))
                }
            }
        }
        Err(last)
    }

    async fn dial_at(&self, host: &str, port: u16) -> Result<Connection> {
        let socket = TcpStream::connect((host, port)).await?;
        socket.set_nodelay(true)?;
        if !self.uses_tls() {
            return Ok(Connection::Plain(socket));
        }
        let mut properties = self.settings.properties.clone();
        properties
            .retain(|name, _| !name.starts_with("ssl.key") && !name.starts_with("ssl.certificate"));
        let tls = tokio::task::spawn_blocking(move || wire::tls(&properties)).await??;
        let mut stream = tokio_openssl::SslStream::new(tls.into_ssl(host)?, socket)?;
        Pin::new(&mut stream)
            .connect()
            .await
            .context("the TLS handshake failed")?;
        Ok(Connection::Tls(Box::new(stream)))
    }
}
