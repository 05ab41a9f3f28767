//! The `thymus` command: every service, and the tools around them.

mod api;
mod cli;
mod commands;
mod config;
mod dev_capabilities;
mod dev_key;
mod embedder;
mod exit;
mod files;
#[cfg(test)]
mod generate;
mod output;
mod own_router;
mod progress;
mod request_file;
mod row_file;
mod running_dev;
mod services;
mod supervisor;
mod task_file;
mod token;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::commands::{
    agent, backtest, breaker, chaos, dev, doctor, gym, honey, incident, lockdown, mcp, overrule,
    ready, review, route, send, serve, state, topics, train, verify, watch,
};
use crate::exit::Outcome;

/// glibc's allocator took a quarter of the router's time.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() {
    let cli = Cli::parse();
    // The runtime is never dropped: that would wait for Kafka clients, which wait for their broker.
    let ended = match tokio::runtime::Runtime::new() {
        Ok(runtime) => Box::leak(Box::new(runtime)).block_on(run(cli)),
        Err(error) => Err(error.into()),
    };
    exit::with(ended)
}

async fn run(Cli { command, options }: Cli) -> anyhow::Result<Outcome> {
    match command {
        Command::Init(args) => commands::init::run(&options, args).await,
        Command::Login => commands::login::login(&options).await,
        Command::Logout => commands::login::logout(&options),
        Command::Dev(args) => dev::run(&options, args).await,
        Command::Run(args) => commands::run::run(&options, args).await,
        Command::Serve(args) => serve::run(&options, args).await,
        Command::Send(args) => send::run(&options, args).await,
        Command::Watch(args) => watch::run(&options, args).await,
        Command::Route(args) => route::run(&options, args),
        Command::Router(cli::RouterCommand::Train(args)) => train::run(&options, args),
        Command::Verify(args) => verify::run(&options, args).await,
        Command::Review(command) => review::run(&options, command).await,
        Command::Breaker(command) => breaker::run(&options, command).await,
        Command::Honey(command) => honey::run(&options, command).await,
        Command::Lockdown(command) => lockdown::run(&options, command).await,
        Command::Chaos(command) => chaos::run(&options, command).await,
        Command::Incident(command) => incident::run(&options, command).await,
        Command::Override(args) => overrule::run(&options, args).await,
        Command::Mcp => mcp::run(&options).await,
        Command::Gym(command) => gym::run(&options, command).await,
        Command::Backtest(command) => backtest::run(&options, command).await,
        Command::Agent(args) => agent::run(&options, args).await,
        Command::Playbook(command) => commands::playbook::run(&options, command).await,
        Command::Twin(command) => commands::twin::run(&options, command).await,
        Command::Topics(args) => topics::run(&options, args).await,
        Command::State(command) => state::run(&options, command).await,
        Command::Doctor(args) => doctor::run(&options, args).await,
        Command::Ready(args) => ready::run(&options, args).await,
    }
}
