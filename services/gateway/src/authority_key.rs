//! An authority's private key. `rcgen` by itself reads only PKCS #8, and cert-manager and Helm write
//! PKCS #1 and SEC 1, so rustls does the reading and the signing.

use anyhow::{Context, Result};
use rcgen::{PublicKeyData, SignatureAlgorithm, SubjectPublicKeyInfo};
use rustls::SignatureScheme;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use rustls::sign::Signer;

const UNUSABLE: &str = "gateway.authority.key_file holds no unencrypted PEM key for RSA, P-256 or \
    P-384; make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`";

pub(crate) struct AuthorityKey {
    signer: Box<dyn Signer>,
    algorithm: &'static SignatureAlgorithm,
    public: SubjectPublicKeyInfo,
}

impl AuthorityKey {
    /// The libraries' own errors are left out, since they can quote a line of the key.
    pub fn from_pem(pem: &str) -> Result<Self> {
        let read = || {
            let der = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()?;
            let key = thymus_http::signing_key(der).ok()?;
            let public = SubjectPublicKeyInfo::from_der(&key.public_key()?).ok()?;
            let kinds = [
                (
                    SignatureScheme::ECDSA_NISTP256_SHA256,
                    &rcgen::PKCS_ECDSA_P256_SHA256,
                ),
                (
                    SignatureScheme::ECDSA_NISTP384_SHA384,
                    &rcgen::PKCS_ECDSA_P384_SHA384,
                ),
                (SignatureScheme::RSA_PKCS1_SHA256, &rcgen::PKCS_RSA_SHA256),
            ];
            let usable = |(scheme, algorithm)| Some((key.choose_scheme(&[scheme])?, algorithm));
            let (signer, algorithm) = kinds.into_iter().find_map(usable)?;
            Some(Self {
                signer,
                algorithm,
                public,
            })
        };
        read().context(UNUSABLE)
    }

    pub fn belongs_to(&self, certificate: &CertificateDer<'_>) -> bool {
        ParsedCertificate::try_from(certificate)
            .is_ok_and(|parsed| parsed.subject_public_key_info().ends_with(self.der_bytes()))
    }
}

impl PublicKeyData for AuthorityKey {
    fn der_bytes(&self) -> &[u8] {
        self.public.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}

impl rcgen::SigningKey for AuthorityKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let signature = self.signer.sign(message);
        signature.map_err(|_| rcgen::Error::RemoteKeyError)
    }
}
