//! Tool calls that the gateway has to open up: HTTPS inside `CONNECT`, and MCP.
//!
//! wrk cannot send `CONNECT`, so the load is made here, and as cheaply: each connection writes the same
//! bytes again as soon as the last of an answer has come.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use thymus_testbed::{Certificates, Mitmproxy, Nginx};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::stats::{at_least, at_most, heading, median};
use crate::{INSTANT, answer, client, config, prompts, start, text_at};

const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_secs(1);

/// A way to reach a server, and what to send it.
struct Peer {
    name: &'static str,
    address: SocketAddr,
    /// The server to ask for with `CONNECT`.
    tunnel: Option<SocketAddr>,
    tls: Option<TlsConnector>,
    request: Vec<u8>,
    /// What a right answer holds.
    expected: &'static str,
}

fn post(path: &str, headers: &str, host: SocketAddr, body: &Value) -> Vec<u8> {
    let body = body.to_string();
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: {host}\r\ncontent-type: application/json\r\n{headers}"
    );
    format!("{head}content-length: {}\r\n\r\n{body}", body.len()).into()
}

fn is_complete(response: &str) -> bool {
    let Some((head, body)) = response.split_once("\r\n\r\n") else {
        return false;
    };
    let header = head.lines().filter_map(|line| line.split_once(": "));
    let length = { header }.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    length.map_or(body.ends_with("0\r\n\r\n"), |(_, length)| {
        body.len() == length.parse::<usize>().unwrap()
    })
}

impl Peer {
    async fn connection(&self) -> Vec<f64> {
        let mut socket = TcpStream::connect(self.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        if let Some(server) = self.tunnel {
            let connect = format!("CONNECT {server} HTTP/1.1\r\nhost: {server}\r\n\r\n");
            socket.write_all(connect.as_bytes()).await.unwrap();
            let mut answer = Vec::new();
            while !answer.ends_with(b"\r\n\r\n") {
                answer.push(socket.read_u8().await.unwrap());
            }
        }
        match &self.tls {
            Some(tls) => {
                self.calls(tls.connect(self.address.ip().into(), socket).await.unwrap())
                    .await
            }
            None => self.calls(socket).await,
        }
    }

    /// The time of each call of one round, in ms.
    async fn calls(&self, mut socket: impl AsyncRead + AsyncWrite + Unpin) -> Vec<f64> {
        let (began, mut times, mut response) =
            (Instant::now(), Vec::new(), Vec::with_capacity(4096));
        while began.elapsed() < ROUND {
            let sent = Instant::now();
            socket.write_all(&self.request).await.unwrap();
            socket.flush().await.unwrap();
            response.clear();
            while !str::from_utf8(&response).is_ok_and(is_complete) {
                assert_ne!(
                    socket.read_buf(&mut response).await.unwrap(),
                    0,
                    "{} hung up",
                    self.name
                );
            }
            times.push(sent.elapsed().as_secs_f64() * 1e3);
            let response = String::from_utf8_lossy(&response);
            assert!(
                response.contains(self.expected),
                "{}: {response}",
                self.name
            );
        }
        times
    }
}

/// Prints and returns each peer's p50 on one connection, and its calls a second on 32. The peers take
/// turns, and a first round warms them.
fn compare<const N: usize>(title: &str, peers: &[Peer; N]) -> [(f64, f64); N] {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let measure = |peer: &Peer| {
        let (alone, began) = (runtime.block_on(peer.connection()), Instant::now());
        let busy = runtime.block_on(join_all((0..32).map(|_| peer.connection())));
        (
            median(alone),
            busy.concat().len() as f64 / began.elapsed().as_secs_f64(),
        )
    };
    let rounds = Vec::from_iter((0..=ROUNDS).map(|_| peers.each_ref().map(measure)));
    heading(title, " | p50 ms | Calls a second, 32 connections");
    std::array::from_fn(|peer| {
        let runs = || rounds[1..].iter().map(|round| round[peer]);
        let (p50, rate) = (median(runs().map(|it| it.0)), median(runs().map(|it| it.1)));
        println!("| {} | {p50:.3} | {rate:.0} |", peers[peer].name);
        (p50, rate)
    })
}

pub fn https() {
    let certs = Certificates::generate().unwrap();
    let server = Nginx::instant_with_tls(&answer().to_string(), &certs).unwrap();
    let (at, nginx) = (
        server.addr(),
        Nginx::proxy_with_tls(server.addr(), &certs).unwrap(),
    );
    let mitmproxy = Mitmproxy::start(certs.ca()).unwrap();
    let mut config = config("https.", INSTANT.addr());
    // A public address, as most HTTPS tools have, gets the scan for keys too.
    let api = json!({"name": "api", "url": format!("https://{at}"), "ca_file": certs.ca(), "public": true});
    config["gateway"] = json!({"components": [api], "authority": {}});
    let gateway = start("gateway", &config);

    let own = std::fs::read_to_string(certs.ca()).unwrap();
    let authorities = [
        own,
        mitmproxy.authority().unwrap(),
        text_at(&gateway.url("/_thymus/v1/authority")),
    ];
    let roots = authorities.map(|pem| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap());
    let tls = TlsConnector::from(Arc::new(
        thymus_http::client_tls(Some(roots.into())).unwrap(),
    ));
    let body = json!({"text": prompts::cut(&prompts::english(), 0, 4 << 10)});
    let peer = |(name, address, tunnel)| Peer {
        name,
        address,
        tunnel,
        tls: Some(tls.clone()),
        request: post("/v1/notes", "", at, &body),
        expected: "Done.",
    };
    let peers = [
        ("Direct", at, None),
        ("nginx, ending and opening TLS", nginx.addr(), None),
        ("mitmproxy", mitmproxy.addr(), Some(at)),
        ("thymus gateway", gateway.addr(), Some(at)),
    ];
    let [_, nginx, mitmproxy, thymus] = compare("Inspected HTTPS, 4 KB body", &peers.map(peer));
    println!();
    at_least("Throughput, as a share of nginx's", thymus.1 / nginx.1, 0.5);
    at_least(
        "Throughput, in multiples of mitmproxy's",
        thymus.1 / mitmproxy.1,
        10.0,
    );
}

fn rpc(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

/// The p50 of `call` to a server whose pipes are ours, in ms.
fn over_pipes(command: &[&str], greeting: &Value, call: &Value) -> f64 {
    let mut server = Command::new(command[0]);
    server
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let mut replies = BufReader::new(output)
        .lines()
        .map(Result::unwrap)
        .filter(|it| it.starts_with('{'));
    let mut ask = |request: &Value| {
        let (line, sent) = (format!("{request}\n"), Instant::now());
        input.write_all(line.as_bytes()).unwrap();
        assert!(replies.next().unwrap().contains("result"));
        sent.elapsed().as_secs_f64() * 1e3
    };
    ask(greeting);
    let p50 = median((0..20_000).map(|_| ask(call)));
    drop(input);
    server.wait().unwrap();
    p50
}

pub fn mcp() {
    // One result serves for the probe of its version and for every call.
    let result = json!({"supportedVersions": ["2026-07-28"], "content": [{"type": "text", "text": "shipped"}]});
    let server =
        Nginx::instant(&json!({"jsonrpc": "2.0", "id": 1, "result": result}).to_string()).unwrap();
    let nginx = Nginx::proxy(server.addr()).unwrap();
    let command = [
        "python3",
        concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../tests/e2e/python/orders_server.py"
        ),
    ];
    let mut config = config("mcp.", INSTANT.addr());
    config["gateway"]["components"] = json!([
        {"name": "http", "mcp": "http", "url": format!("http://{}/mcp", server.addr())},
        {"name": "stdio", "command": command},
    ]);
    let gateway = start("gateway", &config);
    let greeting = rpc(
        "initialize",
        json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": "bench"}}),
    );
    let greeted = client()
        .post(gateway.url("/stdio"))
        .json(&greeting)
        .send()
        .unwrap();
    let session = format!(
        "mcp-session-id: {}\r\n",
        greeted.headers()["mcp-session-id"].to_str().unwrap()
    );

    let arguments = json!({"order": 7, "note": prompts::cut(&prompts::english(), 0, 1 << 10)});
    let call = |tool| rpc("tools/call", json!({"name": tool, "arguments": arguments}));
    let peer = |(name, address, path, headers, tool)| Peer {
        name,
        address,
        tunnel: None,
        tls: None,
        request: post(path, headers, address, &call(tool)),
        expected: "shipped",
    };
    let peers = [
        ("Direct", server.addr(), "/mcp", "", "find"),
        ("nginx", nginx.addr(), "/mcp", "", "find"),
        (
            "thymus, to a server on HTTP",
            gateway.addr(),
            "/http",
            "",
            "find",
        ),
        (
            "thymus, to it through /_thymus/mcp",
            gateway.addr(),
            "/_thymus/mcp",
            "",
            "http__find",
        ),
        (
            "thymus, to a server on stdio",
            gateway.addr(),
            "/stdio",
            &session,
            "find",
        ),
    ];
    let [direct, _, http, combined, stdio] = compare("MCP, 1 KB of arguments", &peers.map(peer));
    let piped = over_pipes(&command, &greeting, &call("find"));
    println!("| Direct, over that server's pipes | {piped:.3} | |\n");
    at_most("Added p50 on HTTP, in ms", http.0 - direct.0, 0.3);
    at_most(
        "Added p50 through /_thymus/mcp, in ms",
        combined.0 - direct.0,
        0.3,
    );
    at_most("Added p50 on stdio, in ms", stdio.0 - piped, 0.3);
}
