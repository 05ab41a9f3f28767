//! What a call is called, and the patterns that pick calls: `POST ledger/refunds/{id}`, `POST crm/mcp tools/call:refund`, `* ledger/*`.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::Value;

const MOST_PATTERNS: usize = 256;
const LABEL_BYTES: usize = 512;

/// A call to a tool.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its method.
    pub method: &'a Method,
    /// The tool's name, or a host that is no tool's.
    pub tool: &'a str,
    /// The path and the query within the tool.
    pub rest: &'a str,
    /// Its body, or the beginning of that.
    pub body: &'a [u8],
}

impl Request<'_> {
    /// `METHOD TOOL/PATH`, and for MCP and A2A what the body asks for. Spellings of a path that a
    /// server reads alike get one label.
    pub fn label(&self) -> String {
        let path =
            percent_encoding::percent_decode_str(self.rest.split('?').next().unwrap_or_default())
                .decode_utf8_lossy();
        let segments = path
            .split('/')
            .filter(|segment| !matches!(*segment, "" | "."));
        let path: String = segments.map(|segment| format!("/{segment}")).collect();
        let word = |text: &str| text.replace(|c: char| c.is_whitespace() || c.is_control(), "_");
        let mut label = format!("{} {}{}", self.method, self.tool, word(&path));
        if let Some(call) = self.rpc() {
            label += &format!(" {}", word(call["method"].as_str().unwrap_or("?")));
            label.extend(
                call["params"]["name"]
                    .as_str()
                    .map(|name| format!(":{}", word(name))),
            );
        }
        label.truncate(label.floor_char_boundary(LABEL_BYTES));
        label
    }

    pub(crate) fn query(&self) -> &str {
        self.rest.split_once('?').map_or("", |(_, query)| query)
    }

    pub(crate) fn json(&self) -> Option<Value> {
        thymus_messages::json::parse(self.body).ok()
    }

    pub(crate) fn rpc(&self) -> Option<Value> {
        self.json().filter(|body| body["jsonrpc"].is_string())
    }
}

/// `{NAME}` stands for one segment, a closing `*` for any rest, and `*` as the method for any.
/// A pattern that names no MCP or A2A method takes all.
pub fn is_match(pattern: &str, label: &str) -> bool {
    let (mut wanted, mut given) = (pattern.split_whitespace(), label.split(' '));
    let (Some(method), Some(place)) = (wanted.next(), wanted.next()) else {
        return false;
    };
    given
        .next()
        .is_some_and(|given| method == "*" || method.eq_ignore_ascii_case(given))
        && given
            .next()
            .is_some_and(|given| fits(place.trim_end_matches('/'), given))
        && wanted
            .next()
            .is_none_or(|rpc| given.next().is_some_and(|given| fits(rpc, given)))
}

fn fits(pattern: &str, given: &str) -> bool {
    let (mut wanted, mut given) = (pattern.split('/').peekable(), given.split('/'));
    while let Some(segment) = wanted.next() {
        match (
            segment
                .strip_suffix('*')
                .filter(|_| wanted.peek().is_none()),
            given.next(),
        ) {
            (Some(start), given) => return given.unwrap_or_default().starts_with(start),
            (None, Some(given))
                if segment == given || (segment.starts_with('{') && segment.ends_with('}')) => {}
            _ => return false,
        }
    }
    given.next().is_none()
}

/// Refuses a pattern that could match nothing, since a forbidden call would then go unnoticed.
pub fn check_patterns(key: &str, patterns: &[String]) -> Result<()> {
    ensure!(
        patterns.len() <= MOST_PATTERNS,
        "`{key}` may list {MOST_PATTERNS} calls"
    );
    patterns.iter().try_for_each(|pattern| {
        ensure!(
            tool_of(pattern).is_some(),
            "each of `{key}` is a method and a tool with a path and no query, such as `POST \
             ledger/refunds/*`"
        );
        Ok(())
    })
}

/// The tool that a sound pattern names.
pub(crate) fn tool_of(pattern: &str) -> Option<&str> {
    const METHODS: [&str; 9] = [
        "*", "GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "TRACE",
    ];
    let ([method, place] | [method, place, _]) = Vec::from_iter(pattern.split_whitespace())[..]
    else {
        return None;
    };
    let is_sound = pattern.len() <= LABEL_BYTES
        && METHODS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(method))
        && !place.contains('?')
        && !place.contains("//")
        && !place.trim_end_matches('*').contains('*');
    place
        .split('/')
        .next()
        .filter(|tool| is_sound && !tool.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn label(rest: &str, body: &str) -> String {
        Request {
            method: &Method::POST,
            tool: "bank",
            rest,
            body: body.as_bytes(),
        }
        .label()
    }

    #[test]
    fn patterns_pick_calls() {
        let refund =
            r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "refund"}}"#;
        for (pattern, rest, body, expected) in [
            (
                "post bank/cards/{id}/freeze",
                "/cards/7/freeze?now",
                "",
                true,
            ),
            ("POST bank/cards/{id}", "/cards/7/freeze", "", false),
            ("POST bank/cards/*", "/cards", "", true),
            ("POST bank/cards/*", "/cardsharp", "", false),
            ("* bank/*", "/x/y", "", true),
            ("GET bank/*", "/x", "", false),
            ("POST bank/", "", "", true),
            ("POST bank/mcp", "/mcp", refund, true),
            ("POST bank/mcp tools/call:refund", "/mcp", refund, true),
            ("POST bank/mcp tools/*", "/mcp", refund, true),
            ("POST bank/mcp tools/list", "/mcp", refund, false),
            ("POST bank/mcp tools/list", "/mcp%20tools/list", "", false),
        ] {
            assert!(
                tool_of(pattern) == Some("bank")
                    && is_match(pattern, &label(rest, body)) == expected,
                "{pattern} on {rest}"
            );
        }
        for useless in [
            "bank/refunds",
            "POST /refunds",
            "POST bank/*/freeze",
            "POTS bank",
            "POST http://bank/x",
            "GET bank?x",
        ] {
            assert!(
                check_patterns("calls", &[useless.to_owned()]).is_err(),
                "{useless}"
            );
        }
    }

    proptest! {
        #![proptest_config(thymus_seeded::config(11))]

        #[test]
        fn no_spelling_hides_a_call(
            rest in r"(/|/\./|//)(r|%72)efund(s|%73)(/|%2f|//)7(/|/\.)?(\?.{0,9})?",
            body in ".{0,20}",
        ) {
            prop_assert!(is_match("POST bank/refunds/7", &label(&rest, &body)));
        }
    }
}
