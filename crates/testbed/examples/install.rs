//! Installs the named tools ahead of their first use. For `python`, prints the venv's `bin` folder.

use anyhow::{Result, bail, ensure};
use thymus_testbed::{
    Kafka, Kubernetes, Nginx, Ollama, Portkey, Python, Registry, nli_model, small_nli_model, wrk,
};

const TOOLS: &str = "kafka, kubernetes, registry, ollama, nli, python, nginx, wrk or portkey";

fn main() -> Result<()> {
    let tools: Vec<String> = std::env::args().skip(1).collect();
    ensure!(!tools.is_empty(), "name the tools to install: {TOOLS}");
    for tool in tools {
        match tool.as_str() {
            "kafka" => drop(Kafka::install()?),
            "kubernetes" => drop(Kubernetes::install()?),
            "registry" => drop(Registry::install()?),
            "ollama" => drop(Ollama::install()?),
            "nli" => drop((nli_model()?, small_nli_model()?)),
            "python" => println!("{}", Python::install()?.bin().display()),
            "nginx" => drop(Nginx::install()?),
            "wrk" => drop(wrk()?),
            "portkey" => drop(Portkey::install()?),
            _ => bail!("there is no tool {tool:?}: name {TOOLS}"),
        }
    }
    Ok(())
}
