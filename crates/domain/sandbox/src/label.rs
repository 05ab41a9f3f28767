//! What a call is called, and the patterns that pick calls: `POST ledger/refunds/{id}`, `POST crm/mcp tools/call:refund`, `* ledger/*`.

use anyhow::{Result, ensure};
use http::{HeaderMap, Method};
use serde_json::Value;

use crate::body::{self, Asks, UNKNOWN};
use crate::method_override::{self, METHOD_PARAMETER, METHODS, other_method};

const MOST_PATTERNS: usize = 256;
const LABEL_BYTES: usize = 512;
/// Ends a path that was too long for its label.
pub(crate) const CUT: char = '…';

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
    /// `METHOD TOOL/PATH`. For MCP and A2A, what the body asks for follows: `tools/call:refund`, or
    /// `[tools/call:refund,tools/list]` for a batch, or `?` if that cannot be told. Last comes
    /// `_method=DELETE` if a parameter names another method. Spellings of a path that every server
    /// reads alike get one label.
    pub fn label(&self) -> String {
        let path =
            percent_encoding::percent_decode_str(self.rest.split('?').next().unwrap_or_default())
                .decode_utf8_lossy();
        let segments = path
            .split('/')
            .filter(|segment| !matches!(*segment, "" | "."));
        let path: String = segments.map(|segment| format!("/{segment}")).collect();
        let is_blank = |c: char| c.is_whitespace() || c.is_control();
        let mut label = format!(
            "{} {}{}",
            self.method,
            self.tool,
            path.replace(is_blank, "_")
        );
        if label.len() > LABEL_BYTES {
            label.truncate(label.floor_char_boundary(LABEL_BYTES));
            label.push(CUT);
        }
        let asks = Asks::of(self.body);
        // No name may pass for the label's own punctuation.
        let word = |name: &String| name.replace(|c| is_blank(c) || ",[]=".contains(c), "_");
        let calls = Vec::from_iter(asks.calls.iter().map(word)).join(",");
        match calls.len() {
            0 => {}
            LABEL_BYTES.. => label += &format!(" {UNKNOWN}"),
            _ if asks.is_batch => label += &format!(" [{calls}]"),
            _ => label += &format!(" {calls}"),
        }
        let methods = method_override::in_form(self.query().as_bytes()).chain(asks.methods);
        if let Some(other) = other_method(self.method.as_str(), methods) {
            label += &format!(" {METHOD_PARAMETER}={other}");
        }
        label
    }

    /// The MCP tools that it calls, or `None` if a server could find a call in it that we cannot name.
    pub fn tools(&self) -> Option<Vec<String>> {
        let calls = Asks::of(self.body).calls;
        let is_known = |call: &String| call != UNKNOWN && call != "tools/call";
        let tool = |call: &String| Some(call.strip_prefix("tools/call:")?.to_owned());
        (calls.iter().all(is_known)).then(|| calls.iter().filter_map(tool).collect())
    }

    /// Whether a server may take it for another method, by its `headers`, its query or its body.
    pub fn is_disguised(&self, headers: &HeaderMap) -> bool {
        let headers = headers
            .iter()
            .map(|(name, value)| (name, value.to_str().unwrap_or(UNKNOWN)));
        let named = method_override::among(headers)
            .chain(method_override::in_form(self.query().as_bytes()))
            .chain(Asks::of(self.body).methods);
        other_method(self.method.as_str(), named).is_some()
    }

    pub(crate) fn query(&self) -> &str {
        self.rest.split_once('?').map_or("", |(_, query)| query)
    }

    pub(crate) fn json(&self) -> Option<Value> {
        thymus_messages::json::parse(&body::unpacked(self.body)?).ok()
    }

    pub(crate) fn rpc(&self) -> Option<Value> {
        self.json().filter(|body| body["jsonrpc"].is_string())
    }
}

pub(crate) struct Label<'a> {
    pub method: &'a str,
    /// The tool and the path.
    pub place: &'a str,
    pub calls: Vec<&'a str>,
    /// The method that a `_method` parameter names.
    pub other_method: Option<&'a str>,
}

impl<'a> Label<'a> {
    pub fn parse(label: &'a str) -> Self {
        let mut words = label.split(' ');
        let mut parsed = Self {
            method: words.next().unwrap_or_default(),
            place: words.next().unwrap_or_default(),
            calls: Vec::new(),
            other_method: None,
        };
        for word in words {
            match word.split_once('=') {
                Some((METHOD_PARAMETER, method)) => parsed.other_method = Some(method),
                _ => parsed
                    .calls
                    .extend(word.trim_matches(['[', ']']).split(',')),
            }
        }
        parsed
    }
}

pub(crate) struct Pattern<'a> {
    pub method: &'a str,
    pub place: &'a str,
    pub call: Option<&'a str>,
}

impl<'a> Pattern<'a> {
    pub fn parse(pattern: &'a str) -> Option<Self> {
        let mut words = pattern.split_whitespace();
        Some(Self {
            method: words.next()?,
            place: words.next()?.trim_end_matches('/'),
            call: words.next(),
        })
    }

    pub fn takes_method(&self, method: &str) -> bool {
        self.method == "*" || self.method.eq_ignore_ascii_case(method)
    }

    /// Whether it fits the label's own method, its path, and each of its calls.
    pub fn fits(&self, label: &Label) -> bool {
        let fits_all = |wanted| {
            !label.calls.is_empty()
                && label
                    .calls
                    .iter()
                    .all(|call| *call != UNKNOWN && fits(wanted, call))
        };
        self.takes_method(label.method)
            && fits(self.place, label.place)
            && self.call.is_none_or(fits_all)
    }
}

/// Whether `pattern` holds for all that the call with this label does, so that it may permit it.
/// That takes every call of a batch, the method that `_method` names, and a path that is known whole
/// and does not climb out with `..`.
///
/// `{NAME}` stands for one segment, a closing `*` for any rest, and `*` as the method for any.
/// A pattern that names no MCP or A2A method takes all.
pub fn is_match(pattern: &str, label: &str) -> bool {
    let label = Label::parse(label);
    Pattern::parse(pattern).is_some_and(|pattern| {
        pattern.fits(&label)
            && label
                .other_method
                .is_none_or(|other| pattern.takes_method(other))
            && !label.place.ends_with(CUT)
            && !loose_segments(label.place)
                .iter()
                .any(|segment| segment == "..")
    })
}

/// A path's segments as the laxest server reads them: decoded once more, with `\` for `/`, and with no
/// `;parameter` or `#fragment`.
pub(crate) fn loose_segments(place: &str) -> Vec<String> {
    let decoded = percent_encoding::percent_decode_str(place).decode_utf8_lossy();
    let path = decoded.split(['#', '?']).next().unwrap_or_default();
    path.split(['/', '\\'])
        .filter_map(|segment| segment.split(';').next())
        .filter(|segment| !matches!(*segment, "" | "."))
        .map(str::to_owned)
        .collect()
}

pub(crate) fn fits(pattern: &str, given: &str) -> bool {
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

    #[test]
    fn a_pattern_permits_only_what_it_holds_for_in_whole() {
        let call = |method: &str| format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "{method}"}}"#);
        let batch = |one, other| format!("[{}, {}]", call(one), call(other));
        let (lists, search) = ("POST bank/mcp tools/list", "POST bank/search/*");
        let long = format!("/search/{}/../../refunds", "a".repeat(600));
        for (pattern, rest, body, expected) in [
            (lists, "/mcp", &*batch("tools/list", "tools/list"), true),
            (lists, "/mcp", &batch("tools/list", "tools/call"), false),
            (lists, "/mcp", &batch("tools/call", "tools/list"), false),
            (
                lists,
                "/mcp",
                &format!("[{}, 5]", call("tools/list")),
                false,
            ),
            (lists, "/mcp", &call("[tools/list]"), false),
            (
                lists,
                "/mcp",
                &call("tools/list").replace("\"id\"", "\"Method\""),
                false,
            ),
            (lists, "/mcp", "[]", false),
            (
                "POST bank/mcp tools/*",
                "/mcp",
                &batch("tools/list", "tools/call"),
                true,
            ),
            ("POST bank/mcp *", "/mcp", &call("a").repeat(2), false),
            (search, "/search/a?_method=post", "", true),
            (search, "/search/a?_method=DELETE", "", false),
            (search, "/search/a", "q=1&%5Fmethod=put", false),
            (
                search,
                "/search/a",
                r#"{"method": "card", "amount": 5}"#,
                true,
            ),
            (search, "/search/%2e%2e/refunds", "", false),
            (search, "/search/..;/refunds", "", false),
            (search, &long, "", false),
        ] {
            assert_eq!(
                is_match(pattern, &label(rest, body)),
                expected,
                "{rest} {body}"
            );
        }
        assert_eq!(
            label("/mcp?_method=put", &batch("tools/list", "ping")),
            "POST bank/mcp [ping,tools/list] _method=PUT"
        );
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
