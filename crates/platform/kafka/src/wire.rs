//! One connection to a broker, for the requests that librdkafka lacks. It logs in by the same
//! properties, and blocks.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use kafka_protocol::messages::{
    RequestHeader, ResponseHeader, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::ssl::{ConnectConfiguration, SslConnector, SslMethod, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};

use crate::admin::MAX_WAIT;
use crate::settings::{BEARER, Settings};
use crate::tls_files;

const RESPONSE_BYTES: usize = 1 << 20;

type Properties = BTreeMap<String, String>;

trait Stream: Read + Write {}

impl<S: Read + Write> Stream for S {}

pub(crate) struct Wire {
    stream: Box<dyn Stream + Send>,
    settings: Arc<Settings>,
    /// When to log in again, if the broker has set an end to the session.
    login_due: Option<Instant>,
}

impl Wire {
    /// Connects to the first of `brokers` that accepts the login.
    pub fn open(brokers: &str, settings: &Arc<Settings>) -> Result<Self> {
        let mut last = anyhow!("kafka.bootstrap_servers is empty");
        for (host, port) in addresses(brokers) {
            match Self::connect(host, port, settings) {
                Ok(wire) => return Ok(wire),
                Err(error) => {
                    last = error.context(format!("cannot use the broker at {host}:{port}"))
                }
            }
        }
        Err(last)
    }

    fn connect(host: &str, port: u16, settings: &Arc<Settings>) -> Result<Self> {
        let socket = (host, port)
            .to_socket_addrs()?
            .find_map(|address| TcpStream::connect_timeout(&address, MAX_WAIT).ok());
        let socket = socket.context("it takes no connection")?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(MAX_WAIT))?;
        socket.set_write_timeout(Some(MAX_WAIT))?;
        let protocol = protocol(&settings.properties);
        let stream: Box<dyn Stream + Send> = match protocol.ends_with("ssl") {
            true => {
                let stream = tls(&settings.properties)?.connect(host, socket);
                Box::new(stream.map_err(|error| anyhow!("the TLS handshake failed: {error}"))?)
            }
            false => Box::new(socket),
        };
        let mut this = Self {
            stream,
            settings: settings.clone(),
            login_due: None,
        };
        if protocol.starts_with("sasl") {
            this.log_in()?;
        }
        Ok(this)
    }

    fn log_in(&mut self) -> Result<()> {
        let Some(login) = self.settings.login.clone() else {
            return self.log_in_by_password(&self.settings.clone().properties);
        };
        self.choose(BEARER)?;
        // A broker that refuses a token says why in place of nothing.
        let refusal = self.authenticate(login.message()?)?;
        ensure!(
            refusal.is_empty(),
            "it refused the token; check kafka.oauth"
        );
        Ok(())
    }

    fn choose(&mut self, mechanism: &str) -> Result<()> {
        let name = StrBytes::from_string(mechanism.to_owned());
        let offered = self.ask(&SaslHandshakeRequest::default().with_mechanism(name), 1)?;
        ensure!(
            offered.error_code == 0,
            "it does not offer {mechanism}; check sasl.mechanism"
        );
        Ok(())
    }

    /// Sends one message of a login, and returns the broker's.
    fn authenticate(&mut self, message: Vec<u8>) -> Result<Bytes> {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
        let reply = self.ask(&request, 1)?;
        ensure!(
            reply.error_code == 0,
            "it refused the login; check sasl.username and sasl.password, or kafka.oauth"
        );
        let life = Duration::from_millis(reply.session_lifetime_ms.max(0) as u64);
        self.login_due = Instant::now()
            .checked_add(life / 2)
            .filter(|_| !life.is_zero());
        Ok(reply.auth_bytes)
    }

    fn log_in_by_password(&mut self, properties: &Properties) -> Result<()> {
        let property = |name: &str| properties.get(name).cloned();
        let mechanism = property("sasl.mechanism")
            .or(property("sasl.mechanisms"))
            .unwrap_or_default()
            .to_ascii_uppercase();
        let unknown = || {
            anyhow!(
                "this works only with the SASL mechanisms PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512, or with kafka.oauth"
            )
        };
        let credentials = SASLConfig::with_credentials(
            None,
            property("sasl.username").unwrap_or_default(),
            property("sasl.password").unwrap_or_default(),
        );
        let name = Mechname::parse(mechanism.as_bytes()).map_err(|_| unknown())?;
        let mut session = SASLClient::new(credentials.map_err(|_| unknown())?)
            .start_suggested(&[name])
            .map_err(|_| unknown())?;
        self.choose(&mechanism)?;
        let mut challenge: Option<Bytes> = None;
        loop {
            let mut answer = Vec::new();
            let state = session
                .step(challenge.as_deref(), &mut answer)
                .map_err(|_| anyhow!("it could not prove who it is"))?;
            if state.has_sent_message() {
                challenge = Some(self.authenticate(answer)?);
            }
            if state.is_finished() {
                return Ok(());
            }
        }
    }

    pub fn ask<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        if self
            .login_due
            .take_if(|due| *due <= Instant::now())
            .is_some()
        {
            self.log_in()?;
        }
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_client_id(Some(StrBytes::from_static_str("thymus-admin")));
        let mut frame = Vec::new();
        header.encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version)?;
        self.stream
            .write_all(&[&u32::try_from(frame.len())?.to_be_bytes()[..], &frame].concat())?;
        let mut length = [0; 4];
        self.stream
            .read_exact(&mut length)
            .context("the broker gave no answer; it may not have that request")?;
        let length = u32::from_be_bytes(length) as usize;
        if length > RESPONSE_BYTES {
            bail!("that is no Kafka broker's answer; check security.protocol");
        }
        let mut frame = vec![0; length];
        self.stream.read_exact(&mut frame)?;
        let mut frame = Bytes::from(frame);
        ResponseHeader::decode(&mut frame, R::Response::header_version(version))?;
        R::Response::decode(&mut frame, version)
    }
}

/// The hosts and ports in a list of brokers.
pub(crate) fn addresses(brokers: &str) -> impl Iterator<Item = (&str, u16)> {
    let listed = brokers.split([',', ' ']).filter(|it| !it.is_empty());
    listed.map(|broker| {
        let address = broker.rsplit("://").next().unwrap_or(broker);
        let (host, port) = address
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host, port.parse().ok()?)))
            .unwrap_or((address, 9092));
        (host.trim_matches(['[', ']']), port)
    })
}

/// `security.protocol`, in lower case.
pub(crate) fn protocol(properties: &Properties) -> String {
    let name = properties.get("security.protocol");
    name.map_or_else(String::new, |name| name.to_ascii_lowercase())
}

pub(crate) fn tls(properties: &Properties) -> Result<ConnectConfiguration> {
    let property = |name: &str| properties.get(name).map(String::as_str);
    let pem = |what: &str| match (
        property(&format!("ssl.{what}.pem")),
        property(&format!("ssl.{what}.location")),
    ) {
        (Some(pem), _) => Ok(Some(pem.as_bytes().to_vec())),
        (None, path) => path.map(|path| tls_files::read(what, path)).transpose(),
    };
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    // As in librdkafka, authorities that are named take the place of the system's.
    let location = property("ssl.ca.location");
    if let Some(folder) = location.map(Path::new).filter(|path| path.is_dir()) {
        builder.set_cert_store(X509StoreBuilder::new()?.build());
        builder.load_verify_locations(None, Some(folder))?;
    } else if location != Some("probe")
        && let Some(authorities) = pem("ca")?
    {
        let mut store = X509StoreBuilder::new()?;
        X509::stack_from_pem(&authorities)?
            .into_iter()
            .try_for_each(|authority| store.add_cert(authority))?;
        builder.set_cert_store(store.build());
    }
    let mut chain = X509::stack_from_pem(&pem("certificate")?.unwrap_or_default())?;
    let password = property("ssl.key.password").unwrap_or_default().as_bytes();
    let mut key = pem("key")?
        .map(|key| PKey::private_key_from_pem_passphrase(&key, password))
        .transpose()?;
    if let Some(path) = property("ssl.keystore.location") {
        let store = Pkcs12::from_der(&tls_files::read("keystore", path)?)?
            .parse2(property("ssl.keystore.password").unwrap_or_default())?;
        (key, chain) = (
            store.pkey,
            store
                .cert
                .into_iter()
                .chain(store.ca.into_iter().flatten())
                .collect(),
        );
    }
    if let (Some(key), Some((own, issuers))) = (key, chain.split_first()) {
        builder.set_certificate(own)?;
        issuers
            .iter()
            .try_for_each(|issuer| builder.add_extra_chain_cert(issuer.clone()))?;
        builder.set_private_key(&key)?;
    }
    let is = |name: &str, value: &str| {
        property(name).is_some_and(|given| given.eq_ignore_ascii_case(value))
    };
    if is("enable.ssl.certificate.verification", "false") {
        builder.set_verify(SslVerifyMode::NONE);
    }
    Ok(builder
        .build()
        .configure()?
        .verify_hostname(!is("ssl.endpoint.identification.algorithm", "none")))
}
