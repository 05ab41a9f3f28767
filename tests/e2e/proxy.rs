//! The gateway as a proxy: what passes, how, and what is refused.

use std::io::Read;

use serde_json::{Value, json};
use thymus_proto::v1::router_client::RouterClient;
use thymus_testbed::{Certificates, Thymus};
use tonic::transport::Channel;

use crate::grpc;
use crate::harness::*;

fn gateway_to(components: Value) -> Thymus {
    Bus::in_memory().start("gateway", json!({"gateway": {"components": components}}))
}

/// curl, with the gateway as its proxy.
fn curl(gateway: &Thymus, args: &[&str]) -> Ran {
    Ran::of(curl_through(&gateway.url("")).args(args))
}

#[test]
fn a_call_passes_unchanged_but_for_what_a_proxy_must_change() {
    let tool = Tool::start();
    let gateway = gateway_to(json!([{"name": "ledger", "url": format!("{}/api/", tool.url)}]));
    let body: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    let headers = [
        ("authorization", "Bearer the-tools-own"),
        ("x-thymus-token", "ours"),
        ("x-tag", "one"),
        ("x-tag", "two"),
        ("connection", "x-hop"),
        ("x-hop", "only this far"),
        ("x-status", "201"),
        ("x-reply-set-cookie", "a=1"),
        ("x-reply-set-cookie", "b=2"),
        ("x-reply-location", &format!("{}/api/entries/7", tool.url)),
    ];
    let request = post(&gateway.url("/ledger/entries%2Fnew?q=a%20b")).body(body.clone());
    let response = headers
        .iter()
        .fold(request, |request, (name, value)| {
            request.header(*name, *value)
        })
        .send()
        .unwrap();

    let all = |headers: &reqwest::header::HeaderMap, name| {
        format!("{:?}", Vec::from_iter(headers.get_all(name)))
    };
    assert_eq!(response.status(), 201);
    assert_eq!(all(response.headers(), "set-cookie"), r#"["a=1", "b=2"]"#);
    assert_eq!(response.headers()["location"], "/ledger/entries/7");
    assert!(response.bytes().unwrap() == body);
    let seen = tool.last();
    assert_eq!(seen.uri, "/api/entries%2Fnew?q=a%20b");
    assert_eq!(all(&seen.headers, "x-tag"), r#"["one", "two"]"#);
    assert_eq!(seen.headers["authorization"], "Bearer the-tools-own");
    assert_eq!(seen.headers["host"], tool.url["http://".len()..]);
    assert!(!seen.headers.contains_key("x-thymus-token") && !seen.headers.contains_key("x-hop"));
}

#[test]
fn only_configured_urls_are_called_by_prefix_or_as_a_proxy() {
    let (tool, stranger) = (Tool::start(), Tool::start());
    let gateway = gateway_to(json!([{"name": "ledger", "url": format!("{}/api", tool.url)}]));
    for url in [format!("{}/api/a", tool.url), "http://ledger/a".to_owned()] {
        curl(&gateway, &[&url]).prints("200 OK");
        assert_eq!(tool.last().uri, "/api/a");
    }
    for (args, code) in [
        (vec![stranger.url.as_str()], "unknown_host"),
        (vec![&format!("{}/admin", tool.url)], "unknown_host"),
        (vec!["--proxytunnel", &stranger.url], "unknown_host"),
        (vec!["--path-as-is", "http://ledger/../admin"], "bad_path"),
    ] {
        curl(&gateway, &args).prints(&format!("x-thymus-refusal: {code}"));
    }
    let answer = gateway.get("/nobody/a");
    assert_eq!(answer.refusal(), (404, "unknown_component"));
    assert_eq!((tool.calls(), stranger.calls()), (2, 0));
}

#[test]
fn it_originates_tls_and_tunnels_only_to_a_component_that_opts_in() {
    let certs = Certificates::generate().unwrap();
    let [seen, blind, untrusted] = [(); 3].map(|()| Tool::start_tls(&certs));
    let gateway = gateway_to(json!([
        with(seen.component("seen"), json!({"ca_file": certs.ca()})),
        with(blind.component("blind"), json!({"tunnel": true})),
        untrusted.component("untrusted"),
    ]));
    let answer = Answer::to(post(&gateway.url("/seen/a")).body("hello"));
    assert_eq!(answer.text, "hello");
    assert_eq!(seen.last().version, reqwest::Version::HTTP_2);
    curl(&gateway, &[&seen.url.replace("https", "http")]).prints("200 OK");
    let refused = gateway.get("/untrusted");
    assert_eq!(refused.refusal(), (502, "unreachable"));
    assert_eq!(untrusted.calls(), 0);
    assert_holds(&refused.text, "set ca_file");

    let ca = certs.ca().to_str().unwrap();
    let hidden = curl(&gateway, &["--cacert", ca, &seen.url]);
    assert_holds(&hidden.out, "403 Forbidden");
    assert_holds(&hidden.out, "Set gateway.authority");
    curl(&gateway, &["--cacert", ca, "--data", "through", &blind.url])
        .exits(0)
        .prints("through");

    seen.set_status(500);
    let statuses = [(); 6].map(|()| gateway.get("/seen").status);
    assert_eq!(statuses, [500, 500, 500, 500, 500, 503]);
}

#[test]
fn a_stream_is_passed_on_as_it_comes_and_ends_when_the_caller_leaves() {
    let tool = Tool::start();
    let limits = json!({"concurrency": 1, "max_request_bytes": 1000});
    let gateway = gateway_to(json!([with(tool.component("llm"), limits)]));
    let request =
        post(&gateway.url("/llm/stall")).header("x-reply-content-type", "text/event-stream");
    let (mut stream, mut first) = (request.body("data: 1\n\n").send().unwrap(), [0; 9]);
    stream.read_exact(&mut first).unwrap();
    assert_eq!(&first, b"data: 1\n\n");
    tool.until_open(1);

    // None of these is the component's failure, so none opens its breaker.
    for _ in 0..6 {
        let full = gateway.get("/llm");
        assert_eq!(full.refusal(), (503, "overloaded"));
        assert_eq!(full.header("retry-after"), "1");
    }
    drop(stream);
    tool.until_open(0);
    until("the slot", || gateway.get("/llm").status == 200);
    for _ in 0..6 {
        let unsized_body = reqwest::blocking::Body::new(&[0u8; 2000][..]);
        for body in [vec![0; 2000].into(), unsized_body] {
            let answer = Answer::to(post(&gateway.url("/llm")).body(body));
            assert_eq!(answer.refusal(), (413, "too_large"));
        }
    }
    assert_eq!(gateway.get("/llm").status, 200);
}

#[test]
fn grpc_passes_with_its_streams_and_statuses_and_is_refused_in_its_own_form() {
    let (model, failing) = (Model::start(), Tool::start());
    let server = Bus::in_memory().router(model.alone());
    let gateway = gateway_to(json!([{
            "name": "planner", "url": server.url(""),
        }, {"name": "thymus.v1.Router", "url": server.url("")}, failing.component("failing")]));
    let channel = grpc::connect(&gateway);
    let planner = Channel::from_shared(gateway.url(""))
        .unwrap()
        .origin("http://planner".parse().unwrap());
    let mut planner = RouterClient::new(RUNTIME.block_on(planner.connect()).unwrap());
    RUNTIME.block_on(async {
        let mut events = reply(planner.stream(grpc::hard("one two"))).await;
        let mut count = 0;
        while events.message().await.unwrap().is_some() {
            count += 1;
        }
        assert_eq!(count, 5);
        for _ in 0..6 {
            let mistake = planner.run(grpc::hard("")).await.unwrap_err();
            assert_eq!(mistake.code(), tonic::Code::InvalidArgument);
        }
        let response = reply(planner.run(grpc::hard("Hi"))).await;
        assert_eq!(response.output(), "re: Hi");

        let by_service = RouterClient::new(channel.clone())
            .run(grpc::hard("Hi"))
            .await;
        assert_eq!(by_service.unwrap().get_ref().output(), "re: Hi");

        let mut statuses = Vec::new();
        for _ in 0..6 {
            let mut request = tonic::Request::new(grpc::hard("Hi"));
            for (name, value) in [
                ("x-thymus-component", "failing"),
                ("x-reply-content-type", "application/grpc"),
                ("x-reply-grpc-status", "13"),
            ] {
                request.metadata_mut().insert(name, value.parse().unwrap());
            }
            statuses.push(
                RouterClient::new(channel.clone())
                    .run(request)
                    .await
                    .unwrap_err(),
            );
        }
        assert_eq!(statuses[4].code(), tonic::Code::Internal);
        assert_eq!(statuses[5].code(), tonic::Code::Unavailable);
        assert_holds(statuses[5].message(), "the breaker of failing is open");
    });
}

#[test]
fn the_token_comes_in_its_own_header_or_from_the_proxy_url() {
    let (tool, token) = (Tool::start(), fresh_token());
    let file = temp_file(format!("- {{name: billing, role: agent, token: {token}}}"));
    let more = json!({
        "gateway": {"components": [tool.component("ledger")]}, "auth": {"tokens_file": file.path()},
    });
    let gateway = Bus::in_memory().start("gateway", more);

    for path in ["/ledger", "/nobody", "/_thymus/v1/breakers"] {
        let refused = gateway.get_as(&token, path);
        assert_eq!(refused.refusal(), (401, "unauthenticated"));
        assert_holds(&refused.text, "x-thymus-token");
    }
    let answer = Answer::to(get(&gateway.url("/ledger")).header("x-thymus-token", &token));
    assert_eq!(answer.status, 200);
    curl(
        &gateway,
        &["--proxy-user", &format!("any:{token}"), "http://ledger/"],
    )
    .prints("200 OK");
    assert!(!tool.last().headers.contains_key("proxy-authorization"));
    assert_eq!(tool.calls(), 2);
}

#[test]
fn components_change_without_a_restart() {
    let (bus, tool) = (Bus::in_memory(), Tool::start());
    let config = |components| bus.config_with(json!({"gateway": {"components": components}}));
    let mut gateway = start("gateway", &config(json!([])));
    gateway.reconfigure(&config(json!([tool.component("ledger")])));
    until("the component", || gateway.get("/ledger").status == 200);
    gateway.reconfigure(&config(json!([tool.component("_thymus")])));
    gateway.until_logged("kept the old config");
    assert_eq!(gateway.get("/ledger").status, 200);
}

#[test]
fn a_reload_reads_a_components_ca_file_again() {
    let [old, new] = [(); 2].map(|()| Certificates::generate().unwrap());
    let tool = Tool::start_tls(&new);
    let changes = json!({"ca_file": old.ca()});
    let gateway = gateway_to(json!([with(tool.component("ledger"), changes)]));
    let status = || gateway.get("/ledger").status;
    assert_eq!(status(), 502);
    std::fs::copy(new.ca(), old.ca()).unwrap();
    gateway.process.signal("HUP").unwrap();
    until("the reload", || {
        gateway.process.log().contains("reloaded the config")
    });
    assert_eq!(status(), 200);
}
