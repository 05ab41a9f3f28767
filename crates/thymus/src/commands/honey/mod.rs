//! `thymus honey`: makes, plants, shows and rotates decoys, through a sentinel.

mod files;
mod watch;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use thymus_api::decoys::{
    DecoyView, ListDecoys, Placed, PlantDecoy, RetireDecoy, Reveal, RevealDecoy, RotateDecoy,
    Rotation,
};
use thymus_decoys::Kind;
use thymus_messages::Response;
use thymus_sentinel::{DecoyConfig, PlaceConfig};

use crate::api::Api;
use crate::cli::Options;
use crate::exit::{Outcome, wrong_call};
use crate::output;
use crate::services::Service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print each decoy and its places, with no values
    #[command(after_help = "Example:\n  thymus honey list --json")]
    List,
    /// Make or change a decoy, and put a value of its own in each place
    #[command(
        after_help = "Examples:\n  thymus honey plant BACKUP --kind aws --file ~/.aws/credentials\n  thymus honey plant REPORTS_DB --kind database --secret billing/app --topic orders"
    )]
    Plant(Box<PlantArgs>),
    /// Print a decoy's bare value
    #[command(after_help = "Example:\n  thymus honey reveal HONEY_TEST_KEY")]
    Reveal {
        /// The decoy
        name: String,
        /// Which of its places, by the number in the list
        #[arg(long, value_name = "N", default_value_t = 1)]
        placement: u16,
    },
    /// Give a decoy new values, and replant them. The old ones stay armed
    #[command(after_help = "Example:\n  thymus honey rotate BACKUP")]
    Rotate {
        /// The decoy. By default all
        name: Option<String>,
    },
    /// Stop rotating and replanting a decoy. Its values stay armed
    #[command(after_help = "Example:\n  thymus honey retire BACKUP")]
    Retire {
        /// The decoy
        name: String,
    },
    /// Report whoever opens decoy files on this host, and keep this host's files replanted
    #[command(
        after_help = "Example:\n  sudo thymus honey watch /srv/backup/.env --allow /usr/bin/restic"
    )]
    Watch(watch::Args),
}

#[derive(clap::Args)]
pub struct PlantArgs {
    /// The decoy
    name: String,
    /// What it looks like. A new one is by default a bearer token
    #[arg(long, value_parser = one_of(Kind::WORDS, Kind::parse))]
    kind: Option<Kind>,
    /// What its use sets off. For a new one that is by default total, or quarantine for a tool
    #[arg(long, value_parser = one_of(Response::WORDS, Response::parse))]
    response: Option<Response>,
    /// In place of sentinel.rotate_every; 0s is never
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    rotate_every: Option<Duration>,
    /// A .env or credentials file on this host, which is made if it is missing
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// A Kubernetes Secret, which is made if it is missing
    #[arg(long, value_name = "NAMESPACE/NAME")]
    secret: Vec<String>,
    /// A Kafka topic, which gets a bait record
    #[arg(long)]
    topic: Vec<String>,
    /// An MCP server of the gateway's, which then seems to offer a decoy tool
    #[arg(long, value_name = "COMPONENT")]
    tool: Vec<String>,
    /// A place where you will put the value yourself
    #[arg(long, value_name = "LABEL")]
    by_hand: Vec<String>,
    /// The variable or the profile that the value goes by. By default the decoy's name
    #[arg(long)]
    key: Option<String>,
    /// The bait record's text, in which {value} stands for the value
    #[arg(long, requires = "topic", value_name = "TEXT")]
    template: Option<String>,
}

fn one_of<T: Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
    parse: fn(&str) -> Option<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(move |word| parse(&word).ok_or("unknown"))
}

pub async fn run(options: &Options, command: Command) -> Result<Outcome> {
    let api = Api::of(Service::Sentinel, options)?;
    let decoys = match command {
        Command::List => {
            let decoys = api.call(&ListDecoys {}).await?.decoys;
            output::rows(options, "decoys", &decoys, describe)?;
            return Ok(Outcome::Passed);
        }
        Command::Reveal { name, placement } => {
            let body = Reveal {
                placement: Some(placement),
            };
            let revealed = api.call(&RevealDecoy { name, body }).await?;
            output::print(options, &revealed, |revealed| revealed.value.clone())?;
            return Ok(Outcome::Passed);
        }
        Command::Watch(args) => return watch::run(options, &api, args).await,
        Command::Plant(args) => plant(&api, *args).await?.into_iter().collect(),
        Command::Retire { name } => vec![api.call(&RetireDecoy { name }).await?],
        Command::Rotate { name } => rotate(&api, name).await?,
    };
    output::each(options, &decoys, describe)?;
    let mut placements = decoys.iter().flat_map(|decoy| &decoy.placements);
    Ok(Outcome::passed_if(placements.all(|placement| {
        !placement.due || placement.problem.is_none()
    })))
}

async fn plant(api: &Api, args: PlantArgs) -> Result<Option<DecoyView>> {
    let base = || PlaceConfig {
        key: args.key.clone(),
        ..PlaceConfig::default()
    };
    let mut plant = Vec::new();
    plant.extend(args.file.into_iter().map(|file| PlaceConfig {
        file: Some(file),
        ..base()
    }));
    plant.extend(args.secret.into_iter().map(|secret| PlaceConfig {
        secret: Some(secret),
        ..base()
    }));
    plant.extend(args.topic.into_iter().map(|topic| PlaceConfig {
        topic: Some(topic),
        template: args.template.clone(),
        ..base()
    }));
    plant.extend(args.tool.into_iter().map(|server| PlaceConfig {
        tool: Some(server),
        ..base()
    }));
    plant.extend(args.by_hand.into_iter().map(|label| PlaceConfig {
        by_hand: Some(label),
        ..base()
    }));
    plant.extend(plant.is_empty().then(base));
    let config = DecoyConfig {
        name: args.name,
        kind: args.kind,
        response: args.response,
        rotate_every: args.rotate_every,
        plant,
    };
    let mut last = None;
    for body in config.requests().map_err(wrong_call)? {
        let request = PlantDecoy { body };
        let Placed {
            mut decoy,
            placement,
        } = api.call(&request).await?;
        let place = request.body.place.as_ref();
        if let Some((number, path)) = placement.zip(place.and_then(|place| place.path_here())) {
            let (planted, problem) = files::plant(api, &decoy.name, number, path, true).await?;
            problem.map_or(Ok(()), |why| {
                Err(wrong_call(anyhow::anyhow!("{}: {why}", path.display())))
            })?;
            decoy = planted;
        }
        last = Some(decoy);
    }
    Ok(last)
}

async fn rotate(api: &Api, name: Option<String>) -> Result<Vec<DecoyView>> {
    let names = match name {
        Some(name) => vec![name],
        None => {
            let decoys = api.call(&ListDecoys {}).await?.decoys.into_iter();
            let in_use = decoys.filter(|decoy| !decoy.retired);
            in_use.map(|decoy| decoy.name).collect()
        }
    };
    let mut rotated = Vec::new();
    for name in names {
        let body = Rotation { generation: None };
        let decoy = api.call(&RotateDecoy { name, body }).await?;
        rotated.push(files::replant(api, decoy, false).await?);
    }
    Ok(rotated)
}

fn describe(decoy: &DecoyView) -> String {
    let next = match decoy.rotate_at {
        _ if decoy.retired => "retired".to_owned(),
        Some(at) => format!("rotates at {at:.0}"),
        None => "rotates on command".to_owned(),
    };
    let mut text = format!(
        "{:<24} {:<9} {:<10} {next}",
        decoy.name, decoy.kind, decoy.response
    );
    for placement in &decoy.placements {
        let state = match &placement.problem {
            Some(why) => format!(", failed: {why}"),
            None if placement.due => ", yet to be planted".to_owned(),
            None => String::new(),
        };
        text += &output::indented(&format!(
            "{}. {} as {}, value {}{state}",
            placement.number, placement.place, placement.key, placement.generation
        ));
    }
    text
}
