//! TLS for listeners.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FileWatch, Lifecycle};

/// The certificate of the ports that serve gRPC and HTTP. Without this section they use no TLS.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsConfig {
    /// The PEM file that holds the certificate chain.
    pub certificate_file: PathBuf,
    /// The PEM file that holds the private key.
    pub key_file: PathBuf,
}

/// A server's settings, which follow the files of its certificate.
pub type Tls = Arc<ArcSwap<ServerConfig>>;

impl TlsConfig {
    /// Checks that the files hold a certificate and its key.
    pub fn check(&self) -> Result<()> {
        self.load().map(drop)
    }

    fn load(&self) -> Result<ServerConfig> {
        thymus_http::install_crypto();
        let chain = thymus_http::read_certificates("tls.certificate_file", &self.certificate_file)?;
        // The parser's own error can quote a line of the key.
        let key =
            PrivateKeyDer::from_pem_slice(thymus_config::read_text(&self.key_file)?.as_bytes())
                .map_err(|_| anyhow!("tls.key_file holds no unencrypted PEM private key"))?;
        thymus_http::server_tls(chain, key)
            .context("tls.key_file is not the key of tls.certificate_file")
    }

    /// Loads the files, and again whenever they change.
    pub fn start(&self, lifecycle: &Lifecycle) -> Result<Tls> {
        let mut watch = FileWatch::new(vec![self.certificate_file.clone(), self.key_file.clone()]);
        let tls = Arc::new(ArcSwap::from_pointee(self.load()?));
        let (config, current) = (self.clone(), tls.clone());
        lifecycle.background("certificate reload", async move {
            loop {
                watch.changed().await;
                match config.load() {
                    Ok(fresh) => {
                        current.store(Arc::new(fresh));
                        tracing::info!("reloaded the certificate");
                    }
                    Err(error) => tracing::error!("kept the old certificate: {error:#}"),
                }
            }
        });
        Ok(tls)
    }
}
