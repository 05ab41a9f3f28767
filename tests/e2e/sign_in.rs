//! People and agents with tokens from a real OpenID Connect provider.

use std::time::Duration;

use base64::prelude::*;
use serde_json::json;
use thymus_testbed::{Thymus, tools};

use crate::harness::*;

#[test]
fn a_person_follows_a_notification_signs_in_and_decides_in_chromium_and_by_command() {
    let (identity, bus, slack) = (Identity::shared(), Bus::in_memory(), Inbox::start());
    let secret = temp_file(&identity.secret);
    let oidc = json!({
        "issuer": identity.issuer(), "client_id": "hud", "client_secret_file": secret.path(),
        "groups": {"platform": "operator", "staff": "viewer"},
    });
    let config =
        bus.config_with(json!({"auth": {"oidc": oidc}, "verifier": {"shadow": scripted_shadow()}}));
    let mut verifier = start("verifier", &config);
    let services = json!({"console": {"services": {"verifier": verifier.url("")}}});
    let console = start_with("console", &config, services);
    let channels = json!([{"name": "team", "kind": "slack", "url": slack.url}]);
    verifier.reconfigure(&with(
        config,
        json!({"notifications": {"hud_url": console.url(""), "channels": channels}}),
    ));
    verifier.restart(program(), "verifier").unwrap();
    for id in ["first", "second"] {
        bus.send_to(
            "verifier.requests",
            &json!({"id": id, "question": "Capital?", "answer": "It is Lyon."}),
        );
    }
    let link = |text: &serde_json::Value| text.text().split(['<', '|']).nth(1).unwrap().to_owned();
    let (links, home) = (
        Vec::from_iter(slack.each(2, "/text").iter().map(link)),
        tempfile::tempdir().unwrap(),
    );
    python(
        "sign_in.py",
        json!({
            "links": links, "console": console.url(""), "password": identity.secret, "seconds": Identity::TOKEN_SECONDS,
            "program": program(), "chromium": tools::chromium().unwrap(), "home": home.path(),
        }),
    );
    let mut verdicts = bus.read("verifier.verdicts");
    for ruling in ["approved", "rejected"] {
        let decided = verdicts.find(|seen| seen.json["verdict"] == ruling);
        assert_eq!(decided.json["reviewer"], "operator@example.com");
    }
    assert_holds(
        &json!(slack.each(4, "/text")),
        "approved by operator@example.com",
    );
    for service in [&console, &verifier] {
        assert_lacks(&service.process.log(), &["eyJ", &identity.secret]);
    }
}

#[test]
fn an_agents_jwt_is_taken_until_it_expires_and_no_other_is() {
    needs_a_core();
    let (identity, bus, model, tool) = (
        Identity::shared(),
        Bus::in_memory(),
        Model::start(),
        Tool::start(),
    );
    let issuer = json!({
        "issuer": identity.issuer(), "subject_claim": "client_id", "callers": [{"subject": "*", "name": "billing"}],
    });
    let more = json!({"auth": {"issuers": [issuer]}, "router": model.alone(), "gateway": {"components": [tool.component("ledger")]}});
    let config = bus.config_with(more);
    let (router, gateway) = (router(&config), start("gateway", &config));
    let call = |token: &str| router.post_as(token, "/v1/tasks", &json!({"prompt": "Hi"}));
    until("the keys", || {
        call(&identity.token("fleet", "thymus")).json["agent"] == "billing"
    });
    let good = identity.token("fleet", "thymus");
    assert_eq!(call(&good).status, 200);

    let unsigned = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
    let unsigned = format!("{unsigned}.{}.", good.split('.').nth(1).unwrap());
    for (token, cause) in [
        (identity.token("fleet", "kafka"), "another audience"),
        (identity.token("other", "thymus"), "unknown"),
        (unsigned, "unknown"),
    ] {
        let answer = call(&token);
        assert!(
            answer.status == 401 && answer.text.contains(cause),
            "{}",
            answer.text
        );
    }

    // The agent outlives the token that it began with.
    let (file, fresh) = (temp_file(identity.token("fleet", "thymus")), temp_file(""));
    let script = format!(
        "until [ -s {0} ]; do sleep 1; done; cp {0} {1}; curl -sf {2}/x",
        fresh.path().display(),
        file.path().display(),
        tool.url
    );
    let mut run = Thymus::command(program(), router.state()).unwrap();
    run.args(["run", "--", "sh", "-c", &script])
        .env("THYMUS_TOKEN_FILE", file.path());
    run.env("THYMUS_ROUTER_URL", router.url(""))
        .env("THYMUS_GATEWAY_URL", gateway.url(""));
    let running = std::thread::spawn(move || Ran::of(&mut run));
    std::thread::sleep(Duration::from_secs(Identity::TOKEN_SECONDS + 2));
    let late = call(&good);
    assert!(
        late.status == 401 && late.text.contains("expired"),
        "{}",
        late.text
    );
    std::fs::write(&fresh, identity.token("fleet", "thymus")).unwrap();
    running.join().unwrap().exits(0).complains("ledger");
    assert_eq!(tool.calls(), 1);
    let tokens = json!({"expired": good, "fresh": identity.token("fleet", "thymus")});
    python(
        "token_file.py",
        json!({"gateway": gateway.url(""), "tokens": tokens, "file": file.path()}),
    );
    thymus(&config, "doctor --service gateway")
        .exits(0)
        .prints("auth.issuers[0]: its keys were fetched");
}
