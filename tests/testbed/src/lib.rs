//! Installs and starts the real parts for tests, benchmarks and the demo.
//!
//! A program on `PATH` is used as it is. Any other is installed on first use
//! into [`cache_dir`]. Every server listens on a free port of 127.0.0.1, and
//! stops when its value is dropped or this process ends, even by `kill -9`.
//!
//! Every call blocks, and none needs or disturbs an async runtime.

mod brokers;
mod cache;
mod certificates;
mod conda;
mod debian;
mod faketime;
mod http;
mod image;
mod java;
mod java_client;
mod kafka;
mod keycloak;
mod kubernetes;
mod llama_cpp;
mod managed_kafka;
mod mitmproxy;
mod models;
mod nginx;
mod node;
mod npm;
mod ollama;
mod portkey;
mod ports;
mod process;
mod programs;
mod python;
mod registry;
mod relay;
pub mod scripted;
mod sdks;
mod thymus;
pub mod tools;
mod toxiproxy;
mod wait;
mod watchdog;
mod wrk;

pub use brokers::Brokers;
pub use cache::cache_dir;
pub use certificates::{Certificates, fresh_private_key};
pub use faketime::faketime;
pub use image::{Container, Image, Mount, Settings};
pub use java_client::JavaClient;
pub use kafka::Kafka;
pub use keycloak::Keycloak;
pub use kubernetes::Kubernetes;
pub use llama_cpp::LlamaCpp;
pub use mitmproxy::Mitmproxy;
pub use models::{minilm_model, names_model, nli_model, small_nli_model};
pub use nginx::Nginx;
pub use node::{Node, Run};
pub use ollama::Ollama;
pub use portkey::Portkey;
pub use ports::{free_port, free_port_pair};
pub use process::Process;
pub use programs::require;
pub use python::Python;
pub use registry::Registry;
pub use relay::Relay;
pub use sdks::Sdks;
pub use thymus::{Thymus, kafka_proxy_config};
pub use toxiproxy::Toxiproxy;
pub use wait::wait_until;
pub use wrk::wrk;
