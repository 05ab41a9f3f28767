//! Installs the named tools ahead of their first use. For `python` and `web`, prints the folder of
//! their programs, and for a single program its path.

use anyhow::{Result, bail, ensure};
use thymus_testbed::{
    Image, JavaClient, Kafka, Keycloak, Kubernetes, LlamaCpp, Nginx, Ollama, Portkey, Python,
    Registry, Sdks, Toxiproxy, faketime, minilm_model, names_model, nli_model, small_nli_model,
    tools, wrk,
};

const TOOLS: &str = "kafka, java-client, kubernetes, registry, keycloak, base-image, ollama, llama-cpp, nli, minilm, names, python, sdks, web, nginx, wrk, faketime, portkey, toxiproxy, helm, kubectl, docker-compose, actionlint, shellcheck, buf, companions or promtool";

fn main() -> Result<()> {
    let named: Vec<String> = std::env::args().skip(1).collect();
    ensure!(!named.is_empty(), "name the tools to install: {TOOLS}");
    for tool in named {
        match tool.as_str() {
            "kafka" => drop(Kafka::install()?),
            "java-client" => drop(JavaClient::V3.install()?),
            "kubernetes" => drop(Kubernetes::install()?),
            "registry" => drop(Registry::install()?),
            "keycloak" => drop(Keycloak::install()?),
            "base-image" => drop(Image::install_base()?),
            "ollama" => drop(Ollama::install()?),
            "llama-cpp" => drop(LlamaCpp::install()?),
            "sdks" => drop(Sdks::install()?),
            "nli" => drop((nli_model()?, small_nli_model()?)),
            "minilm" => drop(minilm_model()?),
            "names" => drop(names_model()?),
            "python" => println!("{}", Python::install()?.bin().display()),
            "web" => println!("{}", tools::web_linters()?.display()),
            "nginx" => drop(Nginx::install()?),
            "wrk" => drop(wrk()?),
            "faketime" => drop(faketime()?),
            "portkey" => drop(Portkey::install()?),
            "toxiproxy" => drop(Toxiproxy::install()?),
            "helm" => println!("{}", tools::helm()?.display()),
            "kubectl" => println!("{}", tools::kubectl()?.display()),
            "docker-compose" => println!("{}", tools::docker_compose()?.display()),
            "actionlint" => println!("{}", tools::actionlint()?.display()),
            "shellcheck" => println!("{}", tools::shellcheck()?.display()),
            "buf" => println!("{}", tools::buf()?.display()),
            "companions" => drop(tools::companions()?),
            "promtool" => println!("{}", tools::promtool()?.display()),
            _ => bail!("there is no tool {tool:?}: name {TOOLS}"),
        }
    }
    Ok(())
}
