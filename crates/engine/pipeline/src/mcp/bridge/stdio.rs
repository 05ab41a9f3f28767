//! Runs an MCP server as a child process, and ends it with all that it has started.

use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::{Buf, Bytes};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use thymus_http::ConnectFailure;
use thymus_privacy::{PrivacyConfig, Scanner};
use thymus_runtime::metrics::{IntCounterVec, counter};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{QUEUED, Transport};
use crate::mcp::{Object, REPLY_BYTES};
use crate::{ComponentConfig, Refusal};

/// What a server gets of the gateway's environment, beside its `pass_env`. None holds a secret.
const INHERITED: [&str; 10] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];
/// The time that a server gets to end after its input is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
const LAST_WORDS_BYTES: usize = 1024;

static STARTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "thymus_gateway_mcp_processes_total",
        "MCP servers' processes that were started, or that ended unasked.",
        &["component", "event"],
    )
});

pub(super) fn spawn(config: &ComponentConfig) -> Result<Transport, Refusal> {
    let name = config.name.clone();
    let (mut child, secrets) = start(config).map_err(|error| {
        tracing::error!(component = name, "cannot start an MCP server: {error:#}");
        let why = "its command cannot be started; see the gateway's log";
        Refusal::Unreachable(ConnectFailure::Refused, why)
    })?;
    STARTS.with_label_values(&[&name, "started"]).inc();
    let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(Refusal::Broken);
    };
    let (outgoing, mut unsent) = mpsc::channel::<Bytes>(QUEUED);
    let (received, incoming) = mpsc::channel(QUEUED);
    tokio::spawn(async move {
        let (last_words, mut has_spoken) = (tokio::spawn(end_of(stderr)), false);
        let group = child.id().and_then(|id| id.try_into().ok());
        let write = async move {
            while let Some(message) = unsent.recv().await {
                let mut line = message.chain(&b"\n"[..]);
                // A server that reads no more may still have an answer to give.
                let _ = stdin.write_all_buf(&mut line).await;
            }
        };
        // A process that it has started may keep its output open.
        let exit = async {
            let _ = child.wait().await;
            tokio::time::sleep(GRACE / 10).await;
        };
        let is_unasked = tokio::select! {
            biased;
            () = received.closed() => false,
            () = read(stdout, &received, &mut has_spoken) => true,
            () = write => false,
            () = exit => true,
        };
        drop(received);
        let status = stop(child, group.map(Pid::from_raw)).await;
        if is_unasked {
            STARTS.with_label_values(&[&name, "ended"]).inc();
            // Once a server has had a call, what it prints may hold that call's content.
            let said = timeout(GRACE, last_words).await.ok().and_then(Result::ok);
            let said = said.filter(|said| !has_spoken && is_harmless(said, &secrets));
            tracing::warn!(component = name, status, said, "an MCP server has ended");
        }
    });
    Ok(Transport { outgoing, incoming })
}

/// Also returns the values in its environment that may be secrets.
fn start(config: &ComponentConfig) -> anyhow::Result<(Child, Vec<String>)> {
    let ours = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
    let mut secrets = Vec::from_iter(config.pass_env.iter().filter_map(|name| ours(name)));
    if let Some(credential) = &config.credential {
        let variable = credential.variable.clone().unwrap_or_default();
        secrets.push((variable, credential.secret()?.expose().to_owned()));
    }
    let mut words = config.command.iter();
    let child = Command::new(words.next().map_or("", String::as_str))
        .args(words)
        .env_clear()
        .envs(INHERITED.into_iter().filter_map(ours))
        .envs(&config.env)
        .envs(secrets.clone())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    Ok((child, secrets.into_iter().map(|(_, value)| value).collect()))
}

/// Passes each line on that is a message, since many servers also print other things.
async fn read(stdout: ChildStdout, received: &mpsc::Sender<Object>, has_spoken: &mut bool) {
    let mut stdout = BufReader::with_capacity(64 << 10, stdout);
    loop {
        let (mut line, mut bounded) = (Vec::new(), (&mut stdout).take(REPLY_BYTES as u64));
        if bounded.read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
            return;
        }
        if let Some(message) = Object::parse(&line).filter(|it| it.raw("jsonrpc").is_some()) {
            *has_spoken = true;
            let _ = received.send(message).await;
        }
    }
}

/// Reads all that the server prints there, so that it never blocks, and returns the last whole lines.
async fn end_of(mut stderr: ChildStderr) -> String {
    let (mut end, mut piece) = (Vec::new(), [0; LAST_WORDS_BYTES]);
    while let Ok(length @ 1..) = stderr.read(&mut piece).await {
        end.extend_from_slice(&piece[..length]);
        while end.len() > LAST_WORDS_BYTES {
            let line = memchr::memchr(b'\n', &end).map_or(end.len(), |at| at + 1);
            end.drain(..line);
        }
    }
    String::from_utf8_lossy(&end).trim().to_owned()
}

fn is_harmless(text: &str, secrets: &[String]) -> bool {
    secrets.iter().all(|secret| !text.contains(secret))
        && Scanner::new(&PrivacyConfig::default()).is_ok_and(|it| !it.holds_secret(text))
}

/// Its input is closed by now. Returns how it ended.
async fn stop(mut child: Child, group: Option<Pid>) -> Option<String> {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let _ = timeout(GRACE, child.wait()).await;
        let _ = group.map(|group| killpg(group, signal));
    }
    child.wait().await.ok().map(|status| status.to_string())
}
