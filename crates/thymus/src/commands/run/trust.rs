//! Makes the agent trust the gateway's authority beside those that it trusts already. No store of the
//! system's is touched.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::environment::append;

/// Each names a file of certificates, for OpenSSL and for the clients that ignore its variable.
const BUNDLES: [&str; 10] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "PIP_CERT",
    "DENO_CERT",
];
/// Java's usual password. It guards nothing, since the store holds no key.
const STORE_PASSWORD: &str = "changeit";

pub fn set(command: &mut Command, authority: &[u8], folder: &Path) -> Result<()> {
    let own = CertificateDer::pem_slice_iter(authority).collect::<Result<Vec<_>, _>>();
    let own = own.context("the gateway's authority cannot be read")?;
    // A blind tunnel, and a host that is only being learnt, still show their own certificates.
    let mut all = rustls_native_certs::load_native_certs().certs;
    for (name, path) in BUNDLES
        .iter()
        .filter_map(|name| Some((name, std::env::var_os(name)?)))
    {
        all.extend(thymus_http::read_certificates(name, path.as_ref()).unwrap_or_default());
    }
    all.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
    all.dedup();
    all.splice(..0, own.iter().cloned());

    let write = |name: &str, content: &[u8]| {
        let path = folder.join(name);
        std::fs::write(&path, content).map(|()| path)
    };
    let bundle = write("bundle.pem", thymus_http::to_pem(&all).as_bytes())?;
    command.envs(BUNDLES.map(|name| (name, &bundle)));
    command.env(
        "THYMUS_CA_FILE",
        write("authority.pem", thymus_http::to_pem(&own).as_bytes())?,
    );
    let store = write("bundle.jks", &java_store(&all))?;
    let options = format!(
        "\"-Djavax.net.ssl.trustStore={}\" -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword={STORE_PASSWORD}",
        store.display()
    );
    append(command, "JAVA_TOOL_OPTIONS", &options);
    Ok(())
}

/// A JKS file of trusted certificates, which every version of Java reads.
fn java_store(certificates: &[CertificateDer<'_>]) -> Vec<u8> {
    const MAGIC: u32 = 0xFEED_FEED;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, certificates.len() as u32]
        .map(u32::to_be_bytes)
        .concat();
    for (number, certificate) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&format!("certificate-{number}")));
        store.extend(thymus_core::now().to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(certificate.iter());
    }
    let password = Vec::from_iter(STORE_PASSWORD.encode_utf16().flat_map(u16::to_be_bytes));
    // The format's checksum has these two words in it.
    let summed = [&password, &b"Mighty Aphrodite"[..], &store].concat();
    store.extend(digest(&SHA1_FOR_LEGACY_USE_ONLY, &summed).as_ref());
    store
}
