//! Keys and certificates made on the spot, so that none is ever checked in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

use crate::watchdog::Scratch;

/// A new EC private key, as PKCS #8 in PEM.
pub fn fresh_private_key() -> Result<String> {
    Ok(KeyPair::generate()?.serialize_pem())
}

/// A new authority, and a server certificate from it for `localhost` and 127.0.0.1, as PEM files.
#[derive(Debug)]
pub struct Certificates {
    ca: PathBuf,
    certificate: PathBuf,
    key: PathBuf,
    _folder: Scratch,
}

impl Certificates {
    /// Makes the files, which last as long as the value.
    pub fn generate() -> Result<Self> {
        let mut ca = CertificateParams::default();
        ca.distinguished_name
            .push(DnType::CommonName, "thymus test authority");
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

        let mut server = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        server
            .distinguished_name
            .push(DnType::CommonName, "localhost");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict checks refuse a certificate without it.
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let server = server.signed_by(&key, &ca)?;

        let folder = Scratch::new()?;
        let write = |name: &str, pem: String| {
            let path = folder.path().join(name);
            fs::write(&path, pem).map(|()| path)
        };
        Ok(Self {
            ca: write("ca.pem", ca.pem())?,
            certificate: write("certificate.pem", server.pem())?,
            key: write("key.pem", key.serialize_pem())?,
            _folder: folder,
        })
    }

    /// The authority's certificate, for clients to trust.
    pub fn ca(&self) -> &Path {
        &self.ca
    }

    /// The server's certificate.
    pub fn certificate(&self) -> &Path {
        &self.certificate
    }

    /// The server's private key, as PKCS #8.
    pub fn key(&self) -> &Path {
        &self.key
    }
}
