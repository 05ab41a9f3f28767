//! Damages a sample, as bytes or as a tree of JSON.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::pick;

#[rustfmt::skip]
const TOKENS: &[&[u8]] = &[
    b"\"", b"'", b"\\", b"\\u", b"\\ud83d", b"\\n", b"%", b"%25", b"&#", b"&#x", b"=", b"==", b"[", b"]", b"{", b"}", b",", b";",
    b"|", b":", b": ", b"- ", b"/", b"//", b"# ", b"```", b" ", b"\t", b"\n", b"\r", b"\r\n", b"\0", b"null", b"&a ", b"*a",
    b"\xef\xbb\xbf", b"\xe2\x80\x8b", b"\xc2\xa0", b"\xc3\xa9", b"\xf0\x9f\x99\x82", b"\xc3", b"\xe9", b"\xff",
    // Avro's largest and smallest counts, and one of a million.
    b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01", b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", b"\xfe\xff\xff\xff\x0f", b"\x80\x89\x7a",
];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "-1", "00", "13", "60", "599", "9999", "65536", "2147483648", "4294967296", "9007199254740993", "9223372036854775807",
    "-9223372036854775808", "18446744073709551615", "18446744073709551616", "1e308", "1e999", "1e-320", "0.5", "1,5", "NaN", "inf",
];

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "é語🙂", "0001-01-01T00:00:00Z", "1969-12-31T23:59:59Z", "9999-12-30T00:00:00Z", "-1s", "99999999999999999999s", "http://", "http://[::1",
];

/// One to four edits. `others` lend pieces.
pub fn bytes(rng: &mut Rng, sample: &[u8], others: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..=4) {
        let at = rng.usize(..=bytes.len());
        let end = bytes.len().min(at + rng.usize(..24));
        let (range, put) = match rng.u8(..16) {
            0 => (at..bytes.len(), Vec::new()),
            1 | 2 => (at..end, Vec::new()),
            3 | 4 => (at..bytes.len().min(at + 1), vec![rng.u8(..)]),
            5 => (at..at, bytes[at..end].repeat(rng.usize(1..100))),
            6 => (at..at, pick(rng, TOKENS).repeat(rng.usize(1..300))),
            7 | 8 => {
                let other = pick(rng, others).as_ref();
                let rest = &other[rng.usize(..=other.len())..];
                (at..end, rest[..rest.len().min(rng.usize(..80))].to_vec())
            }
            9..=12 => {
                let run = |from: usize, digits: bool| {
                    let rest = bytes[from..].iter();
                    from + rest
                        .take_while(|byte| byte.is_ascii_digit() == digits)
                        .count()
                };
                let start = run(at, false);
                (
                    start..run(start, true),
                    pick(rng, NUMBERS).as_bytes().to_vec(),
                )
            }
            _ => (at..at, pick(rng, TOKENS).to_vec()),
        };
        bytes.splice(range, put);
    }
    bytes
}

/// As [`bytes`], for what takes only text.
pub fn text(rng: &mut Rng, sample: &str, others: &[impl AsRef<[u8]>]) -> String {
    String::from_utf8_lossy(&bytes(rng, sample.as_bytes(), others)).into_owned()
}

/// Any value in the tree, most often a leaf.
pub fn node<'a>(rng: &mut Rng, value: &'a mut Value) -> &'a mut Value {
    let count = match value {
        Value::Array(items) => items.len(),
        Value::Object(map) => map.len(),
        _ => 0,
    };
    if count == 0 || rng.u8(..12) == 0 {
        return value;
    }
    let index = rng.usize(..count);
    match value {
        Value::Array(items) => node(rng, &mut items[index]),
        Value::Object(map) => node(rng, map.values_mut().nth(index).unwrap()),
        leaf => leaf,
    }
}

/// One to three edits that leave it JSON, so that they reach past the parser.
pub fn tree(rng: &mut Rng, sample: &Value) -> Value {
    let mut tree = sample.clone();
    for _ in 0..rng.usize(1..=3) {
        let other = node(rng, &mut tree).clone();
        let node = node(rng, &mut tree);
        *node = match (rng.u8(..10), node.take()) {
            (0, _) => other,
            (1, _) => pick(rng, &[json!(null), json!(true), json!([]), json!({})]).clone(),
            (2, old) => (0..*pick(rng, &[1, 2, 60, 70])).fold(old, |inner, _| json!([inner])),
            (3, _) => json!(pick(rng, NUMBERS)),
            (4 | 5, Value::String(_)) => json!(pick(rng, TEXTS)),
            (_, Value::String(old)) => json!(text(rng, &old, TEXTS)),
            (_, Value::Array(mut items)) => {
                items.extend(items.first().cloned());
                rng.shuffle(&mut items);
                items.into()
            }
            (_, Value::Object(mut map)) => {
                map.retain(|_, _| rng.u8(..4) > 0);
                map.into()
            }
            _ => pick(rng, NUMBERS).parse().unwrap_or_default(),
        };
    }
    tree
}

/// Through its tree if it is JSON, and at times as bytes even then.
pub fn any(rng: &mut Rng, sample: &[u8], others: &[impl AsRef<[u8]>]) -> Vec<u8> {
    match serde_json::from_slice(sample) {
        Ok(value) if rng.u8(..3) > 0 => tree(rng, &value).to_string().into(),
        _ => bytes(rng, sample, others),
    }
}
