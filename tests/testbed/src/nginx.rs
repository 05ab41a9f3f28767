//! nginx, as the instant backend and as the fastest peer in benchmarks.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::watchdog::Scratch;
use crate::{Certificates, Process, debian, free_port};

const SETTINGS: &str = include_str!("../assets/nginx/nginx.conf");
const MAX_ANSWER_BYTES: usize = 64 * 1024;
/// nginx reads no word of its settings that is longer than 4 KB.
const PIECE_CHARS: usize = 900;

/// One nginx worker. It keeps connections alive, and takes request bodies of up to 64 MB.
#[derive(Debug)]
pub struct Nginx {
    process: Process,
    _folder: Scratch,
    addr: SocketAddr,
}

impl Nginx {
    /// Installs nginx if need be, and returns the program.
    pub fn install() -> Result<PathBuf> {
        Ok(command()?.get_program().into())
    }

    /// Starts a server that answers every request with 200 and `json_body`, of up to 64 KiB.
    pub fn instant(json_body: &str) -> Result<Self> {
        Self::answering(json_body, None)
    }

    /// The same over TLS.
    pub fn instant_with_tls(json_body: &str, certs: &Certificates) -> Result<Self> {
        Self::answering(json_body, Some(certs))
    }

    fn answering(json_body: &str, certs: Option<&Certificates>) -> Result<Self> {
        ensure!(
            json_body.len() <= MAX_ANSWER_BYTES,
            "nginx's fixed answer may have at most {MAX_ANSWER_BYTES} bytes"
        );
        // The value of a `geo` block is the only text in which `$` means nothing to nginx.
        let (mut pieces, mut answer) = (String::new(), String::new());
        let characters: Vec<char> = json_body.chars().collect();
        for (number, piece) in characters.chunks(PIECE_CHARS).enumerate() {
            let piece = String::from_iter(piece)
                .replace('\\', r"\\")
                .replace('\'', r"\'");
            pieces += &format!("geo $piece{number} {{ default '{piece}'; }}\n");
            answer += &format!("${{piece{number}}}");
        }
        Self::start(
            &pieces,
            &format!("types {{}} default_type application/json; return 200 '{answer}';"),
            certs,
        )
    }

    /// Starts a proxy that passes every request to `upstream`, on connections that it keeps alive.
    pub fn proxy(upstream: SocketAddr) -> Result<Self> {
        Self::passing_to(upstream, None)
    }

    /// The same, but it ends TLS, and opens it again to a server that it verifies.
    pub fn proxy_with_tls(upstream: SocketAddr, certs: &Certificates) -> Result<Self> {
        Self::passing_to(upstream, Some(certs))
    }

    fn passing_to(upstream: SocketAddr, certs: Option<&Certificates>) -> Result<Self> {
        let pass = certs.map_or("proxy_pass http://backend;".to_owned(), |certs| {
            format!(
                "proxy_pass https://backend; proxy_ssl_verify on; proxy_ssl_name localhost; \
                 proxy_ssl_protocols TLSv1.3; proxy_ssl_trusted_certificate {};",
                certs.ca().display()
            )
        });
        Self::start(
            &format!(
                "upstream backend {{ server {upstream}; keepalive 1024; \
                 keepalive_requests 2000000000; }}"
            ),
            &format!("{pass} proxy_http_version 1.1; proxy_set_header Connection '';"),
            certs,
        )
    }

    /// Where it listens.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// The worker, which is its only process.
    pub fn process(&self) -> &Process {
        &self.process
    }

    fn start(definitions: &str, location: &str, certs: Option<&Certificates>) -> Result<Self> {
        let folder = Scratch::new()?;
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()?));
        let tls = certs.map_or(String::new(), |certs| {
            let (certificate, key) = (certs.certificate().display(), certs.key().display());
            format!(" ssl; ssl_protocols TLSv1.3; ssl_certificate {certificate}; ssl_certificate_key {key}")
        });
        let server =
            format!("server {{ listen {addr} backlog=4096{tls}; location / {{ {location} }} }}");
        fs::write(
            folder.path().join("site.conf"),
            format!("{definitions}\n{server}\n"),
        )?;
        fs::write(folder.path().join("nginx.conf"), SETTINGS)?;
        let mut nginx = command()?;
        nginx
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path());
        let mut process = Process::spawn("nginx", &mut nginx)?;
        process.wait_for_port(addr.port())?;
        Ok(Self {
            process,
            _folder: folder,
            addr,
        })
    }
}

fn command() -> Result<Command> {
    debian::command("nginx", "usr/sbin/nginx", &["nginx"])
}
