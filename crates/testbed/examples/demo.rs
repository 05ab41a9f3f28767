//! Starts `thymus dev` beside a real local model, and sends it the example tasks and a fresh key.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use thymus_testbed::{Ollama, Thymus, free_port, fresh_private_key};

const TASKS: &str = include_str!("../../../examples/tasks.jsonl");
const CONFIG: &str = include_str!("../../../examples/thymus.yaml");

fn main() -> Result<()> {
    let program = std::env::args_os().nth(1).map(PathBuf::from);
    let program = program.context("name the thymus program")?;

    let (url, _ours) = match Ollama::running() {
        Some((url, models)) if !models.is_empty() => (url, None),
        _ => Ollama::start().map(|ollama| (ollama.url(), Some(ollama)))?,
    };
    let broker = format!("127.0.0.1:{}", free_port()?);
    let mut dev = Thymus::spawn(&program, &json!({}), |thymus| {
        thymus.env("OLLAMA_HOST", &url);
        thymus.args(["dev", "--broker-listen", &broker])
    })?;
    println!("$ thymus dev");
    for start in ["thymus is ready", "Models:"] {
        let line = dev.process.wait_for_log(start, Duration::from_secs(120))?;
        println!("{line}");
    }

    let prompt = format!(
        "{}\nIn one sentence, why must a private key like the one above be kept secret?",
        fresh_private_key()?
    );
    let key = json!({"id": "fresh-key", "kind": "reason", "prompt": prompt, "max_tokens": 60});
    std::fs::write(dev.state().join("tasks.jsonl"), format!("{TASKS}{key}\n"))?;
    std::fs::write(dev.state().join("example.yaml"), CONFIG)?;

    show(&program, &dev, &["send", "tasks.jsonl"])?;
    println!(
        "\nWith a cloud model beside the local one, as in examples/thymus.yaml, they would go:"
    );
    show(
        &program,
        &dev,
        &["route", "tasks.jsonl", "--config", "example.yaml"],
    )
}

fn show(program: &Path, dev: &Thymus, args: &[&str]) -> Result<()> {
    println!("\n$ thymus {}", args.join(" "));
    let mut thymus = Thymus::command(&program.canonicalize()?, dev.state())?;
    let status = thymus.args(args).current_dir(dev.state()).status()?;
    ensure!(status.success(), "that failed:\n{}", dev.process.log());
    Ok(())
}
