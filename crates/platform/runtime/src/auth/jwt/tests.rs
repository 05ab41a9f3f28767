use base64::prelude::*;
use proptest::prelude::*;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use super::*;
use crate::auth::Role;
use crate::auth::tokens::digest;

const ISSUER: &str = "https://login.example.com";

fn pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

/// One provider, for people and for workloads.
fn issuers() -> Issuers {
    let config = json!({
        "oidc": {"issuer": ISSUER, "client_id": "hud", "groups": {"sre": "operator", "all": "viewer"}, "users": {"a@example.com": "viewer"}},
        "issuers": [{"issuer": ISSUER, "callers": [{"subject": "old", "name": "billing"}, {"subject": "shop-*", "tools": ["crm.*"]}]}],
    });
    let issuers = Issuers::new(&serde_json::from_value(config).unwrap()).unwrap();
    let public = BASE64_URL_SAFE_NO_PAD.encode(pair(1).public_key());
    let set = json!({"keys": [{"kty": "new"}, {"kty": "OKP", "crv": "Ed25519", "kid": "one", "x": public}]});
    for issuer in &issuers.all {
        let keys = Keys::new(ISSUER.into(), serde_json::from_value(set.clone()).unwrap());
        issuer.keys.store(Some(Arc::new(keys.unwrap())));
    }
    issuers
}

fn token(header: &Value, changes: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let mut claims = json!({"iss": ISSUER, "aud": "thymus", "sub": "shop-1", "exp": get_current_timestamp() + 60});
    claims
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().cloned().unwrap());
    claims
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    let message = [header, &claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    format!(
        "{message}.{}",
        BASE64_URL_SAFE_NO_PAD.encode(sign(message.as_bytes()))
    )
}

fn signed(changes: &Value) -> String {
    token(&json!({"alg": "EdDSA", "kid": "one"}), changes, |it| {
        pair(1).sign(it).as_ref().into()
    })
}

fn check(issuers: &Issuers, token: &str) -> Result<(String, Role), &'static str> {
    let caller = issuers
        .check(token, digest(token))
        .map_err(Denied::message)?;
    Ok((caller.name.to_string(), caller.role))
}

#[test]
fn claims_decide_who_calls_or_why_nobody_does() {
    let (issuers, now) = (issuers(), get_current_timestamp());
    let person = |groups: Value| json!({"aud": "hud", "email": "b@example.com", "groups": groups});
    #[rustfmt::skip]
    let cases = [
        (json!({}), Ok(("shop-1", Role::Agent))),
        (json!({"sub": "old", "aud": ["other", "thymus"], "nbf": now + 30}), Ok(("billing", Role::Agent))),
        (person(json!(["all", "/sre"])), Ok(("b@example.com", Role::Operator))),
        (person(json!("all")), Ok(("b@example.com", Role::Viewer))),
        (json!({"aud": "hud", "email": "A@example.com"}), Ok(("A@example.com", Role::Viewer))),
        (json!({"aud": "hud", "email": "a@example.com", "email_verified": false}), Err("not verified")),
        (person(json!(["/guests/sre", "SRE"])), Err("none of your groups")),
        (json!({"aud": "hud", "groups": ["sre"]}), Err("name_claim")),
        (json!({"sub": "other", "groups": ["sre"]}), Err("`callers`")),
        (json!({"sub": "shop-*"}), Err("cannot be printed")),
        (json!({"exp": now - 2}), Err("expired")),
        (json!({"exp": null}), Err("needs the claims")),
        (json!({"exp": "never"}), Err("needs the claims")),
        (json!({"nbf": now + 600}), Err("not valid yet")),
        (json!({"aud": "other"}), Err("another audience")),
        (json!({"aud": null}), Err("needs the claims")),
        (json!({"iss": "https://login.example.com/"}), Err("unknown")),
    ];
    for (changes, expected) in cases {
        // The second check is of a token that is remembered.
        for _ in 0..2 {
            match (check(&issuers, &signed(&changes)), expected) {
                (Err(why), Err(cause)) => assert!(why.contains(cause), "{changes}: {why}"),
                (found, _) => assert_eq!(
                    found,
                    expected.map(|(name, role)| (name.to_owned(), role)),
                    "{changes}"
                ),
            }
        }
    }
    assert_eq!(
        ["shop-2", "Billing", "old"].map(|it| issuers.may_name(it)),
        [true, true, false]
    );
}

#[test]
fn no_token_passes_without_the_issuers_private_key() {
    let with_public_key = |message: &[u8]| {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, pair(1).public_key().as_ref());
        ring::hmac::sign(&key, message).as_ref().to_vec()
    };
    let issuers = issuers();
    for algorithm in ["none", "None", "HS256", "EdDSA", "ES256", "RS256"] {
        for header in [
            json!({"alg": algorithm}),
            json!({"alg": algorithm, "kid": "one"}),
            json!({"alg": algorithm, "kid": "two"}),
        ] {
            for token in [
                token(&header, &json!({}), |_| Vec::new()),
                token(&header, &json!({}), with_public_key),
                token(&header, &json!({}), |it| pair(2).sign(it).as_ref().into()),
            ] {
                assert!(check(&issuers, &token).is_err(), "{header}");
            }
        }
    }
}

proptest! {
    #![proptest_config(thymus_seeded::config(27))]

    #[test]
    fn a_token_that_is_changed_anywhere_is_refused(at: prop::sample::Index, letter in "[ -~]?") {
        let good = signed(&json!({}));
        let (mut changed, at) = (good.clone(), at.index(good.len()));
        changed.replace_range(at..=at, &letter);
        prop_assert_eq!(check(&issuers(), &changed).is_ok(), changed == good);
    }
}
