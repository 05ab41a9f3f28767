//! Whatever surrounds a secret, the scanner does not clear it.

use fastrand::Rng;
use serde_json::{Value, json};
use thymus_privacy::{Finding, Scan, Scannable};

use crate::{Fuzzer, SCANNER, mutate, pick, samples, wrappers};

struct Body<'a>(&'a Value);

impl Scannable for Body<'_> {
    fn scan(&self, scan: &mut Scan<'_>) {
        scan.json("body", self.0);
    }
}

fn findings(value: &Value) -> Vec<Finding> {
    SCANNER.inspect(Body(value), &()).findings().to_vec()
}

fn secrets() -> Vec<String> {
    let all = samples::generated(13).into_iter();
    // That one takes an operator's pattern.
    let built_in = all.filter(|sample| sample.rule != "codename");
    built_in.map(|sample| sample.text).collect()
}

fn wrapped(rng: &mut Rng, text: &str) -> String {
    pick(rng, wrappers::ALL).1(text)
}

/// What was a secret once, damaged inside and outside its wrappers.
fn wreck(rng: &mut Rng, secrets: &[String]) -> String {
    let secret = pick(rng, secrets);
    let text = wrapped(rng, secret);
    let text = mutate::text(rng, &text, secrets);
    if rng.bool() {
        return text;
    }
    let text = wrappers::base64(&text);
    mutate::text(rng, &text, secrets)
}

#[test]
fn a_secret_after_the_wreck_of_another_is_not_cleared() {
    let (fuzzer, secrets) = (Fuzzer::new(), secrets());
    fuzzer.run(|rng| {
        let wreck = wreck(rng, &secrets);
        let alone = findings(&json!(wreck));
        assert!(
            alone.iter().all(|one| one.offset < wreck.len()),
            "{wreck:?}"
        );
        let secret = pick(rng, &secrets);
        // Words keep the wreck from changing what the secret means, as "sha256" would.
        let text = format!("{wreck} so, here: {} (that was it)", wrapped(rng, secret));
        assert!(SCANNER.holds_secret(&text), "{text:?}");
        alone.is_empty()
    });
}

#[test]
fn a_secret_anywhere_in_a_document_is_not_cleared_or_repeated() {
    let (fuzzer, secrets) = (Fuzzer::new(), secrets());
    let chat = json!({"messages": [
        {"role": "user", "content": [{"type": "text", "text": "Hello"}]},
        {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{\"a\": [1]}"}}]},
    ], "metadata": {"note": "none"}});
    fuzzer.run(|rng| {
        let (mut document, secret) = (mutate::tree(rng, &chat), pick(rng, &secrets));
        let is_clear = findings(&document).is_empty();
        let text = wrapped(rng, secret);
        *mutate::node(rng, &mut document) = match rng.u8(..3) {
            0 => json!(text),
            1 => json!({text: 1}),
            _ => json!(json!({"inner": text}).to_string()),
        };
        let found = findings(&document);
        assert!(!found.is_empty(), "{document}");
        assert!(
            !format!("{found:?}").contains(&secret[secret.len() - 8..]),
            "{found:?}"
        );
        is_clear
    });
}
