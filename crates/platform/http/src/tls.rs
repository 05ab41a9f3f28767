//! The TLS provider, certificate files, and whom a client trusts.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::SigningKey;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use rustls_platform_verifier::Verifier;

const CERTIFICATE_FILE_BYTES: u64 = 4 << 20;

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds without CMake"
)]
fn provider() -> CryptoProvider {
    CryptoProvider {
        // The first is the one that is offered, and ring's P-384 takes milliseconds.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..rustls::crypto::ring::default_provider()
    }
}

/// Makes ring the process's TLS provider. Call it before another library builds a TLS client or server.
pub fn install_crypto() {
    // It fails only when a provider is installed already.
    let _ = provider().install_default();
}

/// The certificates in a PEM file, of which there is at least one. Errors name the config's `key`.
pub fn read_certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let file = format!("{key} {}", path.display());
    let pem = thymus_rows::read_text(path, CERTIFICATE_FILE_BYTES)
        .map_err(|error| anyhow!("cannot read {file}: {error}"))?;
    // The parser's own error is left out, since it can quote a line of a key in the same file.
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| anyhow!("{file} holds a damaged PEM block; remove it, or copy it again"))?;
    ensure!(!certificates.is_empty(), "{file} holds no PEM certificate");
    Ok(certificates)
}

/// `certificates` as one PEM text.
pub fn to_pem(certificates: &[CertificateDer<'_>]) -> String {
    let block = |der: &CertificateDer<'_>| pem::Pem::new("CERTIFICATE", der.to_vec());
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_many_config(&Vec::from_iter(certificates.iter().map(block)), config)
}

/// Makes `key` ready to sign.
pub fn signing_key(key: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
    provider().key_provider.load_private_key(key)
}

/// Settings for a server that speaks HTTP/2 and HTTP/1.1.
pub fn server_tls(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<ServerConfig, rustls::Error> {
    let mut server = ServerConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(server)
}

/// Settings that trust the system's authorities and `extra_roots`. With `None` they trust nobody,
/// for a client that speaks no TLS: loading the system's roots takes time, and fails where there are none.
pub fn client_tls(
    extra_roots: Option<Vec<CertificateDer<'static>>>,
) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let builder = match extra_roots {
        None => builder.with_root_certificates(RootCertStore::empty()),
        Some(roots) => {
            let verifier = Arc::new(Verifier::new_with_extra_roots(roots, provider)?);
            builder
                .dangerous()
                .with_custom_certificate_verifier(verifier)
        }
    };
    Ok(builder.with_no_client_auth())
}
