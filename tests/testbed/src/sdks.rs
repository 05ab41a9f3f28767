//! The SDKs, agent frameworks and coding agents that people point at the router.

use std::path::PathBuf;

use anyhow::Result;

use crate::{Python, conda, npm};

/// The clients' Python and npm packages. They are large, so the linters do not share their folders.
#[derive(Debug, Clone)]
pub struct Sdks {
    /// A venv with `openai`, `anthropic`, `ollama`, `openai-agents`, LangChain and Pydantic AI, the SDKs
    /// of MCP and A2A, and clients of tools such as Stripe's.
    pub python: Python,
    /// A Node.js that is new enough for the Vercel AI SDK, which Debian's is not.
    pub node: PathBuf,
    /// The folder with the Vercel AI SDK, Claude Code, Codex and kafkajs, and MCP's reference server and
    /// conformance suite.
    pub node_modules: PathBuf,
}

impl Sdks {
    /// Installs them if need be.
    pub fn install() -> Result<Self> {
        let package = include_str!("../assets/sdks/package.json");
        Ok(Self {
            python: Python::with(
                "sdks-python",
                include_str!("../assets/sdks/requirements.txt"),
            )?,
            node: conda::install("node", "nodejs=24", || {
                "the tests fetch their own Node.js: install micromamba, mamba or conda".into()
            })?,
            node_modules: npm::install("sdks-npm", &[("package.json", package)])?
                .join("node_modules"),
        })
    }
}
