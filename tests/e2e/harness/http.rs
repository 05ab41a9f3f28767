//! Calls a router over HTTP, and serves the tests' own routes.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::LazyLock;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use thymus_testbed::Thymus;
use tokio::net::TcpListener;

use super::{LIMIT, RUNTIME, until};

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    thymus_runtime::install_crypto();
    let client = Client::builder().no_proxy().tls_certs_only([]);
    client.timeout(LIMIT).build().unwrap()
});

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null unless the body is JSON.
    pub json: Value,
}

impl Answer {
    pub fn to(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().unwrap();
        Self {
            status,
            headers,
            json: text.parse().unwrap_or_default(),
            text,
        }
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        let value = value.unwrap_or_else(|| panic!("no {name} in {self:?}"));
        value.to_str().unwrap()
    }

    #[track_caller]
    pub fn backend(&self) -> &str {
        assert_eq!(self.status, 200, "{}", self.text);
        self.header("x-thymus-backend")
    }

    /// The status, and the code in OpenAI's error.
    pub fn refusal(&self) -> (u16, &str) {
        let code = self.json["error"]["code"].as_str();
        (self.status, code.unwrap_or(&self.text))
    }
}

/// curl, which sends every call through `proxy` and prints the answer's headers too.
pub fn curl_through(proxy: &str) -> std::process::Command {
    let mut curl = std::process::Command::new("curl");
    curl.args(["-q", "--silent", "--show-error", "--include"]);
    curl.args(["--noproxy", "", "--proxy", proxy]);
    curl
}

pub fn get(url: &str) -> RequestBuilder {
    CLIENT.get(url)
}

pub fn post(url: &str) -> RequestBuilder {
    CLIENT.post(url)
}

/// Asks for a chat completion. `request` is a prompt, or a whole body. Headers get `x-thymus-` put
/// before them.
pub fn chat(router: &Thymus, request: impl Into<Value>, headers: &[(&str, &str)]) -> Answer {
    let body = match request.into() {
        Value::String(prompt) => {
            json!({"model": "auto", "messages": [{"role": "user", "content": prompt}]})
        }
        body => body,
    };
    let request = post(&router.url("/v1/chat/completions")).json(&body);
    Answer::to(headers.iter().fold(request, |request, (name, value)| {
        request.header(format!("x-thymus-{name}"), *value)
    }))
}

/// The sum of the router's series that begin with `start`.
pub fn metric(router: &Thymus, start: &str) -> f64 {
    let all = Answer::to(get(&router.health_url("/metrics"))).text;
    let lines = all.lines().filter(|line| line.starts_with(start));
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

#[track_caller]
pub fn assert_metrics_are_in_the_manual(service: &Thymus) {
    let all = Answer::to(get(&service.health_url("/metrics"))).text;
    let names = all
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let manual = include_str!("../../../docs/reference/telemetry.md");
    let (listed, missing): (Vec<_>, Vec<_>) = names.partition(|name| manual.contains(name));
    assert!(!listed.is_empty() && missing.is_empty(), "{missing:?}");
}

/// Waits until a gateway's own breaker for `component` is no longer closed, without calling it.
#[track_caller]
pub fn until_open(gateway: &Thymus, component: &str) {
    until("the breaker to open", || {
        let all = Answer::to(get(&gateway.url("/_thymus/v1/breakers"))).json;
        let mut rows = all["breakers"].as_array().unwrap().iter();
        rows.any(|row| row["component"] == component && row["state"] != "closed")
    });
}

/// Listens on a port from `free_port`. A child that another test is starting holds a copy of the
/// socket that found the port free, until it executes its program.
pub(super) fn listen(port: u16) -> TcpListener {
    let mut bound = None;
    until(&format!("port {port} to be free"), || {
        bound = match RUNTIME.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port))) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => None,
            other => Some(other.unwrap()),
        };
        bound.is_some()
    });
    bound.unwrap()
}

/// Serves `routes` on `port` until the tests end.
pub fn serve(port: u16, routes: axum::Router) {
    let listener = axum::serve::ListenerExt::tap_io(listen(port), |socket| {
        let _ = socket.set_nodelay(true);
    });
    RUNTIME.spawn(async { axum::serve(listener, routes).await });
}

/// Serves `routes` on a free port, and returns its URL with no slash at the end.
pub fn host(routes: axum::Router) -> String {
    let port = thymus_testbed::free_port().unwrap();
    serve(port, routes);
    format!("http://127.0.0.1:{port}")
}

/// Waits until [`metric`] gives exactly `value`.
#[track_caller]
pub fn until_metric(service: &Thymus, start: &str, value: f64) {
    until(&format!("{start} to be {value}"), || {
        metric(service, start) == value
    });
}

/// Sends `request` as it is written, and returns the status that it is answered with.
pub fn raw_status(service: &Thymus, request: &str) -> u16 {
    let (mut socket, mut line) = (TcpStream::connect(service.addr()).unwrap(), String::new());
    socket.write_all(request.as_bytes()).unwrap();
    BufReader::new(socket).read_line(&mut line).unwrap();
    line.strip_prefix("HTTP/1.1 ").expect(&line)[..3]
        .parse()
        .unwrap()
}

/// A client of `url` for code that runs on [`RUNTIME`].
pub fn async_client(url: &str) -> reqwest::Client {
    let _context = RUNTIME.enter();
    let client = thymus_runtime::client_for([&url.parse().unwrap()]);
    client.no_proxy().build().unwrap()
}
