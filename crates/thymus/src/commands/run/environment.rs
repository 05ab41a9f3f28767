//! The variables that send an agent's calls to the relay.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::relay::Relay;

/// Stands for a key where there are no tokens, since the SDKs refuse to start with none.
const NO_KEY: &str = "thymus";

/// Adds `words` to a list of options that the agent may have been given already.
pub fn append(command: &mut Command, variable: &str, words: &str) {
    let set = command.get_envs().find(|(name, _)| *name == variable);
    let earlier = set.and_then(|(_, value)| value.map(OsStr::to_owned));
    let mut all = earlier
        .or_else(|| std::env::var_os(variable))
        .unwrap_or_default();
    all.extend([if all.is_empty() { "" } else { " " }, words].map(OsString::from));
    command.env(variable, all);
}

pub fn set(command: &mut Command, relay: &Relay, agent: &str, folder: &Path) -> Result<()> {
    let (models, tools) = (
        format!("http://{}", relay.models),
        format!("http://{}", relay.tools),
    );
    // The providers' real keys belong to the router, and are of no use to the agent here.
    let key = relay.fleet.token.as_deref().unwrap_or(NO_KEY);
    command.envs([
        ("OPENAI_BASE_URL", &*format!("{models}/v1")),
        ("OPENAI_API_BASE", &format!("{models}/v1")),
        ("ANTHROPIC_BASE_URL", &models),
        ("AZURE_OPENAI_ENDPOINT", &models),
        ("OLLAMA_HOST", &models),
        ("OPENAI_API_KEY", key),
        ("ANTHROPIC_API_KEY", key),
        ("AZURE_OPENAI_API_KEY", key),
        ("THYMUS_AGENT", agent),
        ("THYMUS_ROUTER_URL", &models),
        ("THYMUS_GATEWAY_URL", &tools),
        ("THYMUS_MCP_URL", &format!("{tools}/_thymus/mcp")),
    ]);
    // Its traces hold the prompts, and go straight to OpenAI.
    if std::env::var_os("OPENAI_AGENTS_DISABLE_TRACING").is_none() {
        command.env("OPENAI_AGENTS_DISABLE_TRACING", "1");
    }
    // No host may go round the gateway, not even one on this machine.
    let direct = format!("{},{}", relay.models, relay.tools);
    for (name, value) in [
        ("http_proxy", &tools),
        ("https_proxy", &tools),
        ("all_proxy", &tools),
        ("no_proxy", &direct),
    ] {
        command.env(name, value).env(name.to_uppercase(), value);
    }
    command.env_remove("grpc_proxy").env_remove("no_grpc_proxy");

    let (host, port) = (relay.tools.ip(), relay.tools.port());
    let java =
        ["http", "https"].map(|it| format!("-D{it}.proxyHost={host} -D{it}.proxyPort={port}"));
    append(
        command,
        "JAVA_TOOL_OPTIONS",
        &format!("{} -Dhttp.nonProxyHosts=", java.join(" ")),
    );

    let preload = folder.join("preload.cjs");
    std::fs::write(&preload, include_str!("preload.cjs"))?;
    let quoted = serde_json::Value::from(preload.to_string_lossy());
    append(command, "NODE_OPTIONS", &format!("--require {quoted}"));
    command.env_remove("NODE_USE_ENV_PROXY");

    let python = folder.join("python");
    std::fs::create_dir(&python)?;
    std::fs::write(
        python.join("sitecustomize.py"),
        include_str!("sitecustomize.py"),
    )?;
    let earlier = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
    let paths = [python]
        .into_iter()
        .chain(earlier.iter().flat_map(std::env::split_paths));
    command.env("PYTHONPATH", std::env::join_paths(paths)?);
    Ok(())
}
