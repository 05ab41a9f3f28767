//! The few headers that a proxy must change. All others pass in their order, repeats included.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use thymus_runtime::Peer;

use crate::Target;

/// Names the `thymus run` that a call belongs to.
pub const RUN_HEADER: &str = "x-thymus-run";
/// Names the session that a call belongs to, as it does at the router.
pub const SESSION_HEADER: &str = "x-thymus-session";

/// Whether a request asks for a WebSocket, or a response grants one.
pub fn is_websocket(headers: &HeaderMap) -> bool {
    let upgrade = headers.get(header::UPGRADE);
    upgrade.is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "proxy-authorization"
            | "proxy-authenticate"
            | "transfer-encoding"
            | "upgrade"
            | "http2-settings"
    )
}

fn remove(headers: &mut HeaderMap, unwanted: impl Fn(&HeaderName) -> bool) {
    let is_websocket = is_websocket(headers);
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let listed = listed.flat_map(|names| names.split(',')).map(str::trim);
    let mut gone: Vec<_> = listed
        .filter(|name| {
            !["keep-alive", "close", "te"]
                .iter()
                .any(|word| name.eq_ignore_ascii_case(word))
        })
        .filter_map(|name| HeaderName::try_from(name).ok())
        .collect();
    gone.extend(
        headers
            .keys()
            .filter(|name| is_hop_by_hop(name) || unwanted(name))
            .cloned(),
    );
    gone.iter().for_each(|name| drop(headers.remove(name)));
    if is_websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        // Compressed messages could not be searched.
        headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    }
}

/// `Authorization` belongs to the tool and stays. thymus's own token goes no further.
pub(crate) fn for_component(headers: &mut HeaderMap, from_http2: bool) {
    remove(headers, |name| {
        matches!(
            name.as_str(),
            "host"
                | "expect"
                | "x-thymus-token"
                | "x-thymus-component"
                | "x-thymus-agent"
                | "x-thymus-attempt"
                | "x-thymus-operation"
                | Peer::RELAY_HEADER
                | RUN_HEADER
                | SESSION_HEADER
        )
    });
    if headers.get(header::TE).is_some_and(|te| te != "trailers") {
        headers.remove(header::TE);
    }
    // HTTP/2 may split cookies over several headers, and HTTP/1.1 may not.
    if from_http2 && headers.contains_key(header::COOKIE) {
        let crumbs: Vec<_> = headers
            .get_all(header::COOKIE)
            .iter()
            .map(HeaderValue::as_bytes)
            .collect();
        if let Ok(joined) = HeaderValue::from_bytes(&crumbs.join(&b"; "[..])) {
            headers.insert(header::COOKIE, joined);
        }
    }
}

/// A redirect within the component is pointed back at the gateway, so that following it does not go
/// round the gateway.
pub(crate) fn for_caller(headers: &mut HeaderMap, target: &Target) {
    remove(headers, |_| false);
    let component = &target.component;
    let front = || match target.by_prefix {
        true => format!("/{}", component.config.name),
        false => component.own.base.clone(),
    };
    let location = headers
        .get(header::LOCATION)
        .and_then(|location| location.to_str().ok());
    if let Some(rest) = location.and_then(|location| component.rest_of(location, &target.rest))
        && let Ok(location) = HeaderValue::try_from(front() + &rest)
        // Two slashes would name another host.
        && !location.as_bytes().starts_with(b"//")
        && location.as_bytes().starts_with(b"/")
    {
        headers.insert(header::LOCATION, location);
    }
}
