//! `thymus run`, with curl and the shell as agents. The SDKs are in `agents`.

use std::process::Command;

use serde_json::{Value, json};
use thymus_testbed::{Certificates, Process, Thymus, free_port};

use crate::harness::*;

/// `thymus dev` on an in-memory broker of its own.
pub fn dev_with(config: Value) -> Thymus {
    let broker = format!("127.0.0.1:{}", free_port().unwrap());
    start_dev(&config, |dev| dev.args(["--broker-listen", &broker]))
}

/// `thymus run` with these flags, which finds `dev` by itself. The agent's command is yet to be added.
pub fn run_under(dev: &Thymus, flags: &str) -> Command {
    let mut command = Thymus::command(program(), dev.state()).unwrap();
    command.arg("run").args(flags.split_whitespace()).arg("--");
    command
}

/// The summary of a run with `--json`.
#[track_caller]
pub fn summary(ran: &Ran) -> Value {
    ran.err.lines().last().unwrap().parse().unwrap()
}

#[test]
fn it_names_the_agent_everywhere_and_says_what_was_called_and_what_is_not_configured() {
    let (certs, model) = (Certificates::generate().unwrap(), Model::start());
    let (api, stranger, plain) = (
        Tool::start_tls(&certs),
        Tool::start_tls(&certs),
        Tool::start(),
    );
    let tokens = Tokens::new();
    let components = [with(api.component("api"), json!({"ca_file": certs.ca()}))];
    let config =
        json!({"gateway": {"components": components}, "router": {"backends": [model.local()]}});
    let dev = dev_with(with(config, tokens.config()));
    let script = format!(
        r#"curl -sf "$OPENAI_BASE_URL/chat/completions" -H 'Authorization: Bearer own' -d '{}' >/dev/null
        for url in {} "$THYMUS_GATEWAY_URL/api" {} {}; do curl -so /dev/null -w '%{{http_code}} ' "$url"; done
        echo "$OPENAI_API_KEY"; exit 7"#,
        asking("Hello"),
        api.url,
        stranger.url,
        plain.url
    );
    let agent = |flags: &str, console: Option<String>| {
        let mut command = run_under(&dev, flags);
        command.envs([
            ("THYMUS_TOKEN", &*tokens.billing),
            ("OPENAI_API_KEY", "sk-real"),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        command
            .env("CURL_CA_BUNDLE", certs.ca())
            .envs(console.map(|url| ("THYMUS_URL", url)));
        Ran::of(command.args(["sh", "-c", &script])).exits(7)
    };
    let ran = agent("", None);
    assert_eq!(ran.out, format!("200 200 000 403 {}\n", tokens.billing));
    assert_holds(&ran.err, "model calls 1, tool calls 4, stopped 2");
    assert_eq!(
        (model.calls(), api.calls(), stranger.calls(), plain.calls()),
        (1, 2, 0, 0)
    );

    let console = format!("http://{}", dev.addr_of("console").unwrap());
    let learnt = agent("--learn", Some(console));
    assert!(learnt.out.starts_with("200 200 200 200 "), "{learnt:?}");
    for ran in [ran, learnt] {
        let lines = yaml(&ran.err[ran.err.find("gateway:\n").unwrap()..]);
        let urls = Vec::from_iter(
            lines["gateway"]["components"]
                .list()
                .iter()
                .map(|it| it["url"].text()),
        );
        assert_eq!(urls, [&plain.url, &stranger.url]);
        thymus(&lines, "topics acls").exits(0);
    }
    Ran::of(run_under(&dev, "").arg("true"))
        .exits(2)
        .complains("THYMUS_TOKEN");
}

#[test]
fn it_passes_signals_and_the_exit_status_on_and_lets_no_web_page_in() {
    let dev = dev_with(json!({}));
    let ran = |script| Ran::of(run_under(&dev, "").args(["sh", "-c", script]));
    ran("kill -KILL $$").exits(137);
    Ran::of(run_under(&dev, "").arg("/no/such/agent"))
        .exits(127)
        .complains("cannot start");
    ran(r#"curl -s -H 'Origin: https://evil.test' "$OPENAI_BASE_URL/models""#).prints("web pages");
    for signal in ["INT", "TERM", "HUP"] {
        let script = format!(
            "import signal, sys, time\nsignal.signal(signal.SIG{signal}, lambda *_: sys.exit(9))\nprint('waiting', flush=True)\ntime.sleep(170)"
        );
        let mut agent =
            Process::spawn("run", run_under(&dev, "").args(["python3", "-c", &script])).unwrap();
        agent.wait_for_log("waiting", LIMIT).unwrap();
        agent.signal(signal).unwrap();
        assert_eq!(agent.wait_exit(LIMIT).unwrap().code(), Some(9));
        assert_holds(&agent.log(), "model calls 0");
    }
    let nowhere = format!("http://127.0.0.1:{}", free_port().unwrap());
    let mut lost = run_under(&dev, "");
    lost.env("THYMUS_GATEWAY_URL", nowhere)
        .args(["echo", "started"]);
    let lost = Ran::of(&mut lost).exits(1);
    assert!(
        lost.out.is_empty() && lost.err.contains("thymus dev"),
        "{lost:?}"
    );
}
