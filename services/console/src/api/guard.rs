//! Keeps other sites out, before any route is reached.
//!
//! The HUD sends its token in a header and has no cookie, so no other page can act with it. With no
//! tokens, the address alone would let any page in: by a request from its own origin, or by
//! pointing its own name at this address.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use http::{HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use thymus_messages::ErrorCode;
use thymus_service::Problem;

use super::Door;
use crate::ConsoleConfig;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) struct Hosts {
    names: Vec<String>,
    /// A console that other machines reach has tokens, and goes by names that it cannot know.
    takes_any: bool,
}

impl Hosts {
    pub fn new(config: &ConsoleConfig) -> Self {
        Self {
            names: config.hosts.clone(),
            takes_any: config.hosts.is_empty() && !config.listen.ip().is_loopback(),
        }
    }

    fn lists(&self, host: &str) -> bool {
        self.names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(host))
    }

    /// Nobody else can point an address, or `localhost`, anywhere.
    fn check<B>(&self, request: &http::Request<B>) -> Result<(), &'static str> {
        let text = |name| {
            request
                .headers()
                .get(name)
                .map(|value: &HeaderValue| value.to_str().unwrap_or("?"))
        };
        let called = text("host").map_or(request.uri().authority().cloned(), |host| {
            host.parse::<Authority>().ok()
        });
        let is_ours = |host: &str| {
            self.takes_any
                || self.lists(host)
                || host.eq_ignore_ascii_case("localhost")
                || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        };
        let called = called
            .filter(|called| is_ours(called.host()))
            .ok_or("the console does not go by that name; add it to console.hosts")?;
        // Behind a proxy, the page's own name may not be the one that arrives.
        let is_own_page = |origin: &str| {
            origin
                .parse::<Uri>()
                .ok()
                .and_then(|origin| origin.into_parts().authority)
                .is_some_and(|origin| origin == called || self.lists(origin.host()))
        };
        let is_link = request.method() == Method::GET && request.uri().path() == "/";
        if text("origin").is_none_or(is_own_page)
            && (is_link || matches!(text("sec-fetch-site"), None | Some("same-origin" | "none")))
        {
            return Ok(());
        }
        Err(
            "pages of other sites may not call the console; behind a proxy, add its public name to console.hosts",
        )
    }
}

pub(crate) fn guarded(routes: Router, door: &Arc<Door>) -> Router {
    routes.layer(from_fn_with_state(door.clone(), guard))
}

async fn guard(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    let mut response = match (door.hosts.check(&request), door.calls.try_acquire()) {
        (Err(why), _) => Problem::new(ErrorCode::Forbidden, why).into_response(),
        (_, Err(_)) => Problem::new(
            ErrorCode::Overloaded,
            "the console has as many calls in hand as it may; try again shortly",
        )
        .into_response(),
        (Ok(()), Ok(_place)) => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| {
        (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        )
    }));
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_names_and_its_own_page_get_in() {
        #[rustfmt::skip]
        let cases = [
            // Where it listens, console.hosts, Host, Origin, Sec-Fetch-Site, the path, and whether
            // that passes.
            ("127.0.0.1", "", "localhost:7400", "", "", "/v1/x", true),
            ("127.0.0.1", "", "[::1]:7400", "http://[::1]:7400", "same-origin", "/v1/x", true),
            ("127.0.0.1", "", "rebound.example:7400", "", "", "/", false),
            ("127.0.0.1", "", "localhost.example", "", "", "/v1/x", false),
            ("127.0.0.1", "", "", "", "", "/v1/x", false),
            ("127.0.0.1", "", "localhost:7400", "http://localhost:3000", "", "/v1/x", false),
            ("127.0.0.1", "", "localhost:7400", "null", "", "/v1/x", false),
            ("127.0.0.1", "", "localhost:7400", "", "cross-site", "/v1/x", false),
            ("127.0.0.1", "", "localhost:7400", "", "same-site", "/v1/x", false),
            ("127.0.0.1", "", "localhost:7400", "", "cross-site", "/", true),
            ("127.0.0.1", "hud.example", "127.0.0.1:7400", "https://HUD.example", "same-origin", "/v1/x", true),
            ("0.0.0.0", "", "console.thymus.svc:7400", "", "", "/v1/x", true),
            ("0.0.0.0", "", "hud.example", "https://other.example", "", "/v1/x", false),
            ("0.0.0.0", "hud.example", "other.example", "", "", "/v1/x", false),
        ];
        for case @ (ip, listed, host, origin, site, path, passes) in cases {
            let hosts = listed.split_terminator(' ').map(str::to_owned).collect();
            let config = ConsoleConfig {
                listen: format!("{ip}:7400").parse().unwrap(),
                hosts,
                ..ConsoleConfig::default()
            };
            let headers = [("host", host), ("origin", origin), ("sec-fetch-site", site)]
                .into_iter()
                .filter(|(_, value)| !value.is_empty());
            let request = headers.fold(http::Request::get(path), |request, (name, value)| {
                request.header(name, value)
            });
            assert_eq!(
                Hosts::new(&config)
                    .check(&request.body(()).unwrap())
                    .is_ok(),
                passes,
                "{case:?}"
            );
        }
    }
}
