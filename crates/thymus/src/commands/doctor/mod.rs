//! `thymus doctor`: checks the set-up without changing it.

mod end_to_end;
mod kafka;
mod ports;
mod report;
mod services;

use anyhow::Result;

use self::report::Report;
use crate::cli::Options;
use crate::config::Config;
use crate::exit::Outcome;
use crate::services::Service;

#[derive(clap::Args)]
pub struct Args {
    /// Only what this service needs, as on a host that has only its secrets
    #[arg(long)]
    service: Option<Service>,
    /// Also send a record through the topic test.doctor, and one short prompt to each model
    #[arg(long)]
    end_to_end: bool,
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    let only = args.service;
    let mut report = Report::new(options);
    let loaded = Config::load_for_client(options);
    if let Some(config) = report.check("config", loaded, "every key is known")? {
        let wanted: Vec<_> = only.map_or(Service::all().collect(), |only| vec![only]);
        ports::check(&mut report, &config, &wanted).await?;
        kafka::check(&mut report, &config, only).await?;
        for service in wanted {
            services::check(&mut report, &config, service).await?;
        }
        if args.end_to_end && report.healthy {
            end_to_end::check(&mut report, &config, only).await?;
        }
    }
    Ok(Outcome::passed_if(report.healthy))
}
