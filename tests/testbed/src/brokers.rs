//! An Apache Kafka of three brokers.

use std::net::{Ipv4Addr, SocketAddr};
use std::thread;

use anyhow::{Result, anyhow};

use crate::kafka::{SETTINGS, Security, secure};
use crate::watchdog::Scratch;
use crate::{Certificates, Kafka, Relay, free_port, java};

/// Laid over the settings of a single broker.
const REPLICATED: &str = "\
default.replication.factor=3
min.insync.replicas=2
offsets.topic.replication.factor=3
transaction.state.log.replication.factor=3
broker.session.timeout.ms=6000
";

/// Three brokers, which keep three copies of a record and acknowledge it once two have it.
///
/// A client that begins at [`Brokers::relayed_bootstrap`] reaches every broker through a relay, so
/// it can be cut off.
#[derive(Debug)]
pub struct Brokers {
    /// The brokers.
    pub brokers: Vec<Kafka>,
    /// The relay before each.
    pub relays: Vec<Relay>,
}

impl Brokers {
    /// Starts them, on lean JVMs.
    pub fn start() -> Result<Self> {
        Self::launch(None)
    }

    /// The same, with a listener on each as [`Kafka::start_secured`] has.
    pub fn start_secured(users: &[(&str, &str)], certs: &Certificates) -> Result<Self> {
        Self::launch(Some((users, certs)))
    }

    fn launch(security: Option<Security<'_>>) -> Result<Self> {
        Kafka::install()?;
        let controllers = [free_port()?, free_port()?, free_port()?];
        let voters = (1..)
            .zip(controllers)
            .map(|(id, port)| format!("{id}@127.0.0.1:{port}"));
        let voters = voters.collect::<Vec<_>>().join(",");
        // None is up before it has a quorum.
        let (brokers, relays) = thread::scope(|threads| {
            let start = |(id, controller)| {
                let voters = &voters;
                threads.spawn(move || member(id, controller, voters, security))
            };
            let starting = Vec::from_iter((1..).zip(controllers).map(start));
            let panicked = |_| anyhow!("a broker's start panicked");
            starting
                .into_iter()
                .map(|start| start.join().map_err(panicked)?)
                .collect::<Result<_>>()
        })?;
        Ok(Self { brokers, relays })
    }

    /// The brokers' own addresses.
    pub fn bootstrap(&self) -> String {
        let all: Vec<_> = self.brokers.iter().map(Kafka::bootstrap).collect();
        all.join(",")
    }

    /// The relays' addresses.
    pub fn relayed_bootstrap(&self) -> String {
        let all: Vec<_> = self
            .relays
            .iter()
            .map(|relay| relay.addr().to_string())
            .collect();
        all.join(",")
    }
}

impl Kafka {
    /// One broker whose speed is measured. Its clients at the port `hidden` are told to use `front`.
    pub fn start_tuned_behind(front: SocketAddr, hidden: u16) -> Result<Self> {
        let (port, controller) = (free_port()?, free_port()?);
        let settings = format!(
            "{SETTINGS}controller.quorum.voters=1@127.0.0.1:{controller}\n{}",
            listeners(port, hidden, controller, front, None)
        );
        Self::install()?;
        Self::set_up(java::TUNED, Scratch::new()?, &settings, &[], [port, hidden])
    }
}

fn listeners(
    port: u16,
    hidden: u16,
    controller: u16,
    front: SocketAddr,
    secure_port: Option<u16>,
) -> String {
    let secure = secure_port.map(|port| format!(",SASL_SSL://127.0.0.1:{port}"));
    let secure = secure.unwrap_or_default();
    format!(
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT,SASL_SSL:SASL_SSL\n\
         listeners=PLAINTEXT://127.0.0.1:{port},RELAYED://127.0.0.1:{hidden},CONTROLLER://127.0.0.1:{controller}{secure}\n\
         advertised.listeners=PLAINTEXT://127.0.0.1:{port},RELAYED://{front}{secure}\n"
    )
}

fn member(
    id: u32,
    controller: u16,
    voters: &str,
    security: Option<Security<'_>>,
) -> Result<(Kafka, Relay)> {
    let (port, hidden, secure_port, folder) =
        (free_port()?, free_port()?, free_port()?, Scratch::new()?);
    let relay = Relay::start((Ipv4Addr::LOCALHOST, hidden).into())?;
    let listeners = listeners(
        port,
        hidden,
        controller,
        relay.addr(),
        security.map(|_| secure_port),
    );
    let mut settings = format!(
        "{SETTINGS}{REPLICATED}node.id={id}\ncontroller.quorum.voters={voters}\n{listeners}"
    );
    let logins = secure(&folder, security, &mut settings)?;
    let broker = Kafka::set_up(java::LEAN, folder, &settings, &logins, [port, secure_port])?;
    Ok((broker, relay))
}
