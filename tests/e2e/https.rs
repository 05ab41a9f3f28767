//! HTTPS through `CONNECT`, credentials, and the addresses in responses.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use thymus_testbed::{Certificates, Thymus};

use crate::harness::*;

fn gateway_with(section: Value) -> Thymus {
    Bus::in_memory().start("gateway", json!({"gateway": section}))
}

fn authority_of(gateway: &Thymus) -> NamedTempFile {
    temp_file(gateway.get("/_thymus/v1/authority").text)
}

/// curl, which trusts only `authority`, with the gateway as the proxy of the agent `billing`.
fn curl(gateway: &Thymus, authority: &Path, args: &[&str]) -> Ran {
    let mut curl = curl_through(&format!("http://billing:@{}", gateway.addr()));
    Ran::of(curl.arg("--cacert").arg(authority).args(args))
}

#[test]
fn each_request_inside_a_connect_passes_every_layer_and_gets_its_credential() {
    let (certs, key) = (Certificates::generate().unwrap(), temp_file("real-key-1\n"));
    let (api, other, plain) = (
        Tool::start_tls(&certs),
        Tool::start_tls(&certs),
        Tool::start(),
    );
    let credential = json!({"value_file": key.path()});
    let components = json!([
        {"name": "api", "url": format!("{}/v1", api.url), "ca_file": certs.ca(), "credential": credential, "public": true},
        {"name": "files", "url": "https://*.files.test"},
        other.component("untrusted"),
        with(plain.component("plain"), json!({"credential": {"value_file": key.path(), "username": "me"}})),
    ]);
    let gateway = gateway_with(json!({"components": components, "authority": {"key_file": null}}));
    let authority = authority_of(&gateway);
    let curl = |args: &[&str]| curl(&gateway, authority.path(), args);
    let url = format!("{}/v1/a?b=1", api.url);
    for (flag, line) in [("--http1.1", "HTTP/1.1 200"), ("--http2", "HTTP/2 200")] {
        let headers = [
            "-H",
            "authorization: Bearer dummy",
            "-H",
            "host: other.test",
        ];
        let ran = curl(&[&[flag, &url, "-d", "hello"], &headers[..]].concat());
        assert_holds_all(&ran.out, &[line, "hello"]);
        let seen = api.last();
        assert_eq!(seen.uri.to_string(), url);
        assert_eq!(seen.headers["authorization"], "Bearer real-key-1");
        assert_lacks(
            &format!("{:?}", seen.headers),
            &["proxy-", "x-thymus", "other.test"],
        );
    }
    std::fs::write(&key, "real-key-2").unwrap();
    until("the new key", || {
        curl(&[&url]);
        api.last().headers["authorization"] == "Bearer real-key-2"
    });
    curl(&["--proxytunnel", &plain.url]).prints("HTTP/1.1 200");
    assert_eq!(
        plain.last().headers["authorization"],
        "Basic bWU6cmVhbC1rZXktMg=="
    );

    let (calls, secret) = (api.calls(), format!("key={}", private_key().0));
    for (args, code) in [
        (
            vec![&*format!("{}/admin", api.url)],
            "refusal: unknown_host",
        ),
        (vec![&format!("{}/api/a", api.url)], "refusal: unknown_host"),
        (
            vec![&format!("{}/_thymus/v1/breakers", api.url)],
            "refusal: unknown_host",
        ),
        (vec!["-X", "TRACE", &url], "refusal: forbidden"),
        (
            vec![&url, "--data-urlencode", &secret],
            "refusal: sensitive",
        ),
        (
            vec!["https://a.b.files.test/", "-d", &secret],
            "refusal: sensitive",
        ),
        (vec!["https://files.test/"], "url: \"https://files.test\""),
        (vec![&other.url], "certificate is not trusted"),
    ] {
        curl(&args).prints(code);
    }
    assert_eq!((api.calls(), other.calls()), (calls, 0));

    // The name in the proxy's URL holds inside, whatever a request says.
    api.set_status(500);
    let as_another = ["-H", "x-thymus-agent: support", &url];
    assert!((0..6).any(|_| curl(&as_another).out.contains("breaker_open")));
    assert_eq!(
        gateway.get("/_thymus/v1/breakers").json["breakers"][0]["only_agent"],
        "billing"
    );
}

#[test]
fn an_authority_from_files_is_used_with_any_usual_key_and_is_taken_up_when_it_is_renewed() {
    let (certs, folder) = (
        Certificates::generate().unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let (api, certificate) = (Tool::start_tls(&certs), folder.path().join("tls.crt"));
    let make = |key: &str| {
        let script = format!(
            "openssl {key} >tls.key && openssl req -x509 -key tls.key -subj /CN=ours -out tls.crt"
        );
        Ran::of(
            Command::new("sh")
                .args(["-c", &script])
                .current_dir(&folder),
        )
        .exits(0);
    };
    make("genrsa -traditional 2048");
    let gateway = gateway_with(json!({
        "components": [with(api.component("api"), json!({"ca_file": certs.ca()}))],
        "authority": {"certificate_file": certificate, "key_file": folder.path().join("tls.key")},
    }));
    curl(&gateway, &certificate, &[&api.url]).prints("HTTP/2 200");
    make("ecparam -name secp384r1 -genkey -noout");
    until("the new authority", || {
        curl(&gateway, &certificate, &[&api.url]).code == 0
    });
}

#[test]
fn by_prefix_links_and_cards_lead_back_through_the_gateway() {
    let (api, uploads) = (Tool::start(), Tool::start());
    let v3 = json!({"name": "api", "url": format!("{}/v3", api.url)});
    let gateway = gateway_with(json!({"components": [v3, uploads.component("uploads")]}));
    let link = |api: &str, uploads: &str, root: &str| {
        format!(
            r#"<{api}/a?page=2>; rel="next", <{uploads}/b>; rel=x, <{root}/c>; rel=y, <https://other.test/v3>"#
        )
    };
    let sent = link(&format!("{}/v3", api.url), &uploads.url, "/v3");
    let answer = Answer::to(get(&gateway.url("/api/a")).header("x-reply-link", sent));
    let own = gateway.url("/api");
    assert_eq!(
        answer.header("link"),
        link(&own, &gateway.url("/uploads"), &own)
    );

    let card = json!({
        "name": "a", "url": "http://0.0.0.0:9999/v3/rpc", "signatures": [{}],
        "additionalInterfaces": [
            {"url": format!("{}/rest", uploads.url), "transport": "HTTP+JSON"},
            {"url": "agent.test:443", "transport": "GRPC"},
            {"url": "https://agent.test/elsewhere", "transport": "JSONRPC"},
        ],
    });
    let served = Answer::to(get(&gateway.url("/api/.well-known/agent-card.json")).json(&card));
    let interfaces = json!([{"transport": "HTTP+JSON", "url": gateway.url("/uploads/rest")}]);
    assert_eq!(
        served.json,
        json!({"name": "a", "url": format!("{own}/rpc"), "additionalInterfaces": interfaces})
    );
}

#[test]
fn a_safe_request_that_meets_a_closing_connection_is_sent_again() {
    // Each connection answers one request, and is closed when its second has come.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            std::thread::spawn(move || {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let mut requests = lines.filter(String::is_empty);
                requests.next();
                let _ = (&socket).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n");
                requests.next();
            });
        }
    });
    let gateway = gateway_with(json!({"components": [{"name": "api", "url": url}]}));
    (0..20).for_each(|_| assert_eq!(gateway.get("/api/a").status, 200));
    assert_eq!(
        metric(
            &gateway,
            r#"thymus_gateway_calls_total{component="api",outcome="failure"}"#
        ),
        0.0
    );
    assert!((0..20).any(|_| Answer::to(post(&gateway.url("/api/a"))).status == 502));
}
