//! Tells the caller of a host that is not configured which lines to add.

use http::Uri;
use thymus_pipeline::Refusal;

use crate::Gateway;

/// The scheme, the host and any unusual port of a request to a proxy. A `CONNECT` names no scheme, and
/// is taken for HTTPS unless it is to port 80.
pub fn origin_of(uri: &Uri) -> String {
    let (host, port) = (
        uri.host().unwrap_or_default().to_ascii_lowercase(),
        uri.port_u16(),
    );
    let scheme = uri
        .scheme_str()
        .unwrap_or(if port == Some(80) { "http" } else { "https" });
    match (scheme, port) {
        ("http", Some(80)) | ("https", Some(443)) | (_, None) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    }
}

/// The entry of `gateway.components` that lets agents reach `origin`.
pub fn component_entry(origin: &str) -> String {
    let (_, address) = origin.split_once("://").unwrap_or_default();
    let words = address.split(|c: char| !c.is_ascii_alphanumeric());
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    let name = name[name.len().saturating_sub(64)..].trim_start_matches('-');
    format!(
        "- {{ name: {name}, url: {} }}",
        serde_json::Value::from(origin)
    )
}

pub(crate) fn refusal(gateway: &Gateway, uri: &Uri) -> Refusal {
    let origin = origin_of(uri);
    if gateway.tripwire.holds_secret(&origin) {
        return Refusal::NoSuchHost;
    }
    let entry = component_entry(&origin);
    let why =
        format!("the gateway calls only configured URLs; add this to gateway.components: {entry}");
    Refusal::Withheld("unknown_host", 403, why)
}

#[cfg(test)]
mod tests {
    use thymus_pipeline::ComponentConfig;

    use super::*;

    #[test]
    fn the_suggested_entry_is_a_valid_component_for_the_same_origin() {
        let long = format!("{}.example.com:443", ["abcdefghi"; 12].join("."));
        for (uri, origin) in [
            ("API.github.com:443", "https://api.github.com"),
            ("example.com:80", "http://example.com"),
            ("http://me:x@localhost:8080/a?b", "http://localhost:8080"),
            ("[::1]:8443", "https://[::1]:8443"),
            ("10.0.0.1:443", "https://10.0.0.1"),
            (&long, &format!("https://{}", long.trim_end_matches(":443"))),
        ] {
            assert_eq!(origin_of(&uri.parse().unwrap()), origin);
            let entry = component_entry(origin);
            let read: [ComponentConfig; 1] = thymus_config::parse(&entry, "", &[]).unwrap();
            read[0].check().unwrap();
            assert_eq!(read[0].url, Some(origin.parse().unwrap()));
        }
    }
}
