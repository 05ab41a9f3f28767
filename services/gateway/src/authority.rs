//! The certificate authority with which the gateway answers for HTTPS components.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints, PublicKeyData,
};
use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thymus_core::SeededRng;
use thymus_pipeline::ComponentConfig;
use thymus_runtime::metrics::{IntCounterVec, counter};

use crate::authority_key::AuthorityKey;

const MOST_HOSTS: usize = 2048;
/// A host's certificate is valid for 30 days, and is replaced after this time.
const RENEW_AFTER: Duration = Duration::from_secs(86_400);

static FAILED_HANDSHAKES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "thymus_gateway_failed_handshakes_total",
        "TLS handshakes inside a CONNECT that failed, most often for lack of trust in the authority.",
        &[],
    )
});

/// The authority signs the certificates with which the gateway reads HTTPS calls. Without this
/// section it reads none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuthorityConfig {
    /// The PEM file of its RSA or EC private key, which all replicas must share. With none, each
    /// process makes a key of its own, which suits a sidecar.
    pub key_file: Option<PathBuf>,
    /// The PEM file of its certificate, as from cert-manager. With none, the gateway makes one that
    /// is limited to the components' hosts.
    pub certificate_file: Option<PathBuf>,
}

/// A new key for an authority, in PEM.
pub fn new_authority_key() -> Result<String> {
    Ok(new_key()?.serialize_pem())
}

/// Each handshake signs with one, and `rcgen`'s default of P-384 takes milliseconds for that.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// What an authority is made from, to tell whether it has to be made again.
#[derive(PartialEq)]
pub(crate) struct Source {
    key: String,
    chain: Vec<CertificateDer<'static>>,
    hosts: BTreeSet<String>,
}

impl Source {
    pub fn read(config: &AuthorityConfig, components: &[ComponentConfig]) -> Result<Self> {
        static OWN_KEY: LazyLock<Option<String>> = LazyLock::new(|| new_authority_key().ok());
        ensure!(
            config.key_file.is_some() || config.certificate_file.is_none(),
            "gateway.authority.certificate_file needs its key_file"
        );
        let read_chain =
            |path| thymus_http::read_certificates("gateway.authority.certificate_file", path);
        let urls = components
            .iter()
            .filter(|it| !it.tunnel)
            .flat_map(|it| &it.url);
        let hosts = urls
            .filter(|url| url.scheme() == "https")
            .filter_map(|url| url.host_str());
        Ok(Self {
            key: match &config.key_file {
                Some(path) => thymus_config::read_text(path)?,
                None => OWN_KEY.clone().context("cannot make a key")?,
            },
            chain: config
                .certificate_file
                .as_deref()
                .map(read_chain)
                .transpose()?
                .unwrap_or_default(),
            hosts: hosts
                .map(|host| bare(host.trim_start_matches("*.")))
                .collect(),
        })
    }
}

fn bare(host: &str) -> String {
    host.trim_matches(['[', ']']).to_ascii_lowercase()
}

pub(crate) struct Authority {
    pub source: Source,
    /// Its own certificate first.
    chain: Vec<CertificateDer<'static>>,
    issuer: Issuer<'static, AuthorityKey>,
    /// The key of every host's certificate, which never leaves this process.
    host_key: KeyPair,
    hosts: Mutex<HashMap<String, (Instant, Arc<ServerConfig>)>>,
}

impl Authority {
    pub fn new(source: Source) -> Result<Self> {
        let key = AuthorityKey::from_pem(&source.key)?;
        let chain = match source.chain.is_empty() {
            true => vec![own_certificate(&key, &source.hosts)?],
            false => source.chain.clone(),
        };
        let issuer = Issuer::from_ca_cert_der(&chain[0], key);
        let authority = Self {
            issuer: issuer.context("gateway.authority.certificate_file cannot be read")?,
            host_key: new_key()?,
            hosts: Mutex::default(),
            chain,
            source,
        };
        ensure!(
            authority.issuer.key().belongs_to(&authority.chain[0]),
            "gateway.authority.key_file is not the key of its certificate_file"
        );
        Ok(authority)
    }

    /// What clients must trust.
    pub fn certificates(&self) -> String {
        thymus_http::to_pem(&self.chain)
    }

    /// The settings with which to answer as `host`.
    pub fn settings_for(&self, host: &str) -> Result<Arc<ServerConfig>> {
        let host = bare(host);
        let known = self.hosts.lock().get(&host).cloned();
        if let Some((_, settings)) = known.filter(|(made, _)| made.elapsed() < RENEW_AFTER) {
            return Ok(settings);
        }
        let mut params = CertificateParams::new([host.clone()])?;
        // It has a space, since OpenSSL would hold a name that looks like a host to the constraints.
        params
            .distinguished_name
            .push(DnType::CommonName, "thymus gateway");
        params.serial_number = Some(fastrand::u64(..).into());
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        set_validity(&mut params, 30);
        let own = params.signed_by(&self.host_key, &self.issuer)?.into();
        let chain = [own].into_iter().chain(self.source.chain.clone()).collect();
        let key = self.host_key.serialize_der().try_into();
        let settings = thymus_http::server_tls(chain, key.map_err(|why| anyhow!("{why}"))?)?;
        let (settings, mut hosts) = (Arc::new(settings), self.hosts.lock());
        if hosts.len() >= MOST_HOSTS {
            hosts.clear();
        }
        hosts.insert(host, (Instant::now(), settings.clone()));
        Ok(settings)
    }
}

/// It begins a day early, for clients whose clocks are behind.
fn set_validity(params: &mut CertificateParams, days: i64) {
    let day = |days: i64| {
        let time = Timestamp::now() + SignedDuration::from_hours(24 * days);
        let date = time.to_zoned(TimeZone::UTC).date();
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    (params.not_before, params.not_after) = (day(-1), day(days));
}

/// Its name depends only on the key, so a client that trusts one replica's certificate trusts all.
fn own_certificate(
    key: &AuthorityKey,
    hosts: &BTreeSet<String>,
) -> Result<CertificateDer<'static>> {
    let mut params = CertificateParams::default();
    let mark = SeededRng::new(0).with(key.der_bytes()).roll() >> 32;
    let name = format!("thymus gateway authority {mark:08x}");
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(fastrand::u64(..).into());
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params.name_constraints = Some(constraints(hosts));
    set_validity(&mut params, 3650);
    Ok(params.self_signed(key)?.into())
}

/// A kind of name that the constraints do not mention is not limited at all, so both kinds are.
fn constraints(hosts: &BTreeSet<String>) -> NameConstraints {
    let range =
        |address, bits| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, bits));
    let subtree = |host: &str| match host.parse::<IpAddr>() {
        Ok(address) => range(address, if address.is_ipv4() { 32 } else { 128 }),
        Err(_) => GeneralSubtree::DnsName(host.to_owned()),
    };
    let has_address = hosts.iter().any(|host| host.parse::<IpAddr>().is_ok());
    let all_addresses = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
    let excluded = all_addresses.into_iter().filter(|_| !has_address);
    NameConstraints {
        permitted_subtrees: hosts
            .iter()
            .map(String::as_str)
            .chain(["invalid"])
            .map(subtree)
            .collect(),
        excluded_subtrees: excluded.map(|address| range(address, 0)).collect(),
    }
}

/// Only the first is logged, since a client that fails tends to try again.
pub(crate) fn note_failed_handshake(error: &std::io::Error) {
    let count = FAILED_HANDSHAKES.with_label_values(&[""; 0]);
    count.inc();
    if count.get() == 1 {
        tracing::warn!(
            "a client broke off its TLS handshake ({error}); start it with `thymus run`, or have it \
             trust the certificate at /_thymus/v1/authority"
        );
    }
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::ServerName;
    use serde_json::json;
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;

    async fn is_trusted(signer: &Authority, trusted: &Authority, host: &str) -> bool {
        let client = thymus_http::client_tls(Some(trusted.chain.clone())).unwrap();
        let (one, other) = tokio::io::duplex(64 << 10);
        let name = ServerName::try_from(host.to_owned()).unwrap();
        let connect = TlsConnector::from(Arc::new(client)).connect(name, one);
        let accept = TlsAcceptor::from(signer.settings_for(host).unwrap()).accept(other);
        tokio::join!(connect, accept).0.is_ok()
    }

    #[tokio::test]
    async fn its_own_certificate_vouches_for_the_components_hosts_and_no_other() {
        let authority = |urls: &[&str]| {
            let component =
                |url: &&str| json!({"name": "a", "url": url, "tunnel": url.contains("blind")});
            let components: Vec<_> =
                serde_json::from_value(urls.iter().map(component).collect()).unwrap();
            Authority::new(Source::read(&AuthorityConfig::default(), &components).unwrap()).unwrap()
        };
        let named = [
            "https://api.test",
            "https://*.files.test",
            "http://plain.test",
            "https://blind.test",
        ];
        let numbered = ["https://10.0.0.1", "https://[::1]"];
        for (urls, host, expected) in [
            (&named[..], "api.test", true),
            (&named, "a.b.files.test", true),
            (&named, "bank.test", false),
            (&named, "myfiles.test", false),
            (&named, "plain.test", false),
            (&named, "blind.test", false),
            (&named, "10.0.0.1", false),
            (&numbered, "10.0.0.1", true),
            (&numbered, "::1", true),
            (&numbered, "10.0.0.2", false),
            (&numbered, "api.test", false),
            (&[], "api.test", false),
        ] {
            // Another replica with the same key does the signing.
            let trusted = is_trusted(&authority(urls), &authority(urls), host).await;
            assert_eq!(trusted, expected, "{host} among {urls:?}");
        }
    }
}
