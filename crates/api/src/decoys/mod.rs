//! Decoys. Every operation needs an operator, since to know a decoy is to be able to avoid it.

mod place;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use thymus_core::Millis;
use thymus_decoys::Kind;
use thymus_decoys::file::Planting;
use thymus_host::Process;
use thymus_messages::{BadMessage, ErrorCode, Fields, Response};
use thymus_runtime::Problem;
use utoipa::ToSchema;

pub use self::place::{Place, Plant, check_period};
use crate::operation::fields::{Taken, whole};
use crate::{FromJson, Segment};

operations! {
    tag "decoys";

    /// Each decoy and its places, with no values.
    GET "/v1/decoys" on Sentinel needs Operate
    ListDecoys {} -> Decoys;

    /// Make or change a decoy, and give it a place.
    POST "/v1/decoys" on Sentinel needs Operate
    PlantDecoy { body: Plant } -> Placed;

    /// Its value in one place.
    POST "/v1/decoys/{name}/reveal" on Sentinel needs Operate
    RevealDecoy { name: String, body: Reveal } -> Revealed;

    /// Give it new values.
    POST "/v1/decoys/{name}/rotate" on Sentinel needs Operate
    RotateDecoy { name: String, body: Rotation } -> DecoyView;

    /// Stop rotating and replanting it; its values stay armed.
    POST "/v1/decoys/{name}/retire" on Sentinel needs Operate
    RetireDecoy { name: String } -> DecoyView;

    /// Say that a process is about to write its value to a file.
    POST "/v1/decoys/{name}/placements/{number}/visit" on Sentinel needs Operate
    BeginPlanting { name: String, number: u16, body: Planter } -> AttemptBegun;

    /// Say that the process has done so, or why it could not.
    POST "/v1/decoys/{name}/placements/{number}/planted" on Sentinel needs Operate
    EndPlanting { name: String, number: u16, body: Planted } -> DecoyView;

    /// Report that a watched file was opened.
    POST "/v1/touches" on Sentinel needs Operate
    ReportTouch { body: FileOpen } -> Touched;
}

impl Segment for u16 {
    fn read(text: &str) -> Result<Self, Problem> {
        text.parse()
            .map_err(|_| Problem::invalid("a placement is a number; see `thymus honey list`"))
    }
}

request! {
    pub struct Reveal {
        /// Which of its places; by default 1.
        pub placement: Option<u16> = whole,
    }

    pub struct Rotation {
        /// Rotate only if its first place has this generation, so that a repeat changes nothing.
        pub generation: Option<u32> = whole,
    }

    pub struct Planter {
        /// Its process.
        pub pid: u32 = of_planter,
        /// Its clock, in milliseconds since 1970.
        pub at: u64 = of_planter,
    }
}

fn of_planter<T: TryFrom<u64>>(fields: &mut Fields, name: &str) -> Taken<T> {
    whole(fields, name)?
        .ok_or_else(|| BadMessage::new(ErrorCode::InvalidField, "a visit needs `pid` and `at`"))
}

/// serde's own error could quote a value.
fn read<T: DeserializeOwned>(value: Value, shape: &str) -> Result<T, Problem> {
    serde_json::from_value(value).map_err(|_| {
        Problem::invalid(format!(
            "the body must have {shape}; see docs/reference/apis.md"
        ))
    })
}

impl FromJson for Plant {
    fn from_json(value: Value) -> Result<Self, Problem> {
        let shape = "a `name`, and may have `kind`, `response`, `rotate_every`, `place`, `key` \
                     and `template`";
        read(value, shape)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Decoys {
    pub decoys: Vec<DecoyView>,
}

/// A decoy as operators are shown it. It holds no value.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Decoy)]
pub struct DecoyView {
    pub name: String,
    /// What `DECOY_HIT` events call it.
    pub id: String,
    /// What it looks like.
    pub kind: Kind,
    /// What its use sets off.
    pub response: Response,
    /// Whether it has stopped being rotated and replanted.
    pub retired: bool,
    /// When it is next rotated.
    pub rotate_at: Option<Timestamp>,
    pub placements: Vec<PlacementView>,
}

/// One place of a decoy.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Placement)]
pub struct PlacementView {
    pub number: u16,
    pub place: Place,
    /// The name that the value goes by there.
    pub key: String,
    /// How many values it has had. All of them are armed.
    pub generation: u32,
    /// Whether its latest value is yet to be put in place.
    pub due: bool,
    /// Whether a planter is at work there, or has just failed.
    pub resting: bool,
    /// Whether any value has ever been in place.
    pub planted: bool,
    /// Whether the file was made for it.
    pub made_file: bool,
    /// Why the last attempt failed.
    pub problem: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Placed {
    pub decoy: DecoyView,
    /// The number of the place that was asked for.
    pub placement: Option<u16>,
}

// It has no `Debug`, so that the value cannot reach a log.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Revealed {
    pub name: String,
    pub kind: Kind,
    pub placement: u16,
    pub place: Place,
    pub generation: u32,
    pub value: String,
    /// The value as environment variables.
    #[schema(value_type = HashMap<String, String>)]
    pub variables: Map<String, Value>,
}

/// What a planter receives when it announces that it will plant.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct AttemptBegun {
    /// The value, and those that it replaces.
    #[schema(value_type = Object)]
    pub planting: Planting,
    /// Which value it is.
    pub generation: u32,
    /// For a topic, the record.
    pub bait: Option<String>,
}

/// What a planter reports when it has finished.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Planted {
    /// Its process.
    pub pid: u32,
    /// Its clock, in milliseconds since 1970.
    #[schema(value_type = u64)]
    pub at: Millis,
    /// Which value it had.
    pub generation: u32,
    /// Whether it made the file.
    pub made_file: bool,
    /// Why it failed, if it did.
    pub problem: Option<String>,
}

impl FromJson for Planted {
    fn from_json(value: Value) -> Result<Self, Problem> {
        read(
            value,
            "`pid`, `at`, `generation`, `made_file` and `problem`",
        )
    }
}

/// One opening of a watched file. Its times are milliseconds since 1970, by the clock of the
/// file's host.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FileOpen {
    /// The file.
    pub place: Place,
    #[schema(value_type = u64)]
    pub at: Millis,
    /// The `pid`, `exe` and `user` of the opener, as far as the kernel says.
    #[schema(value_type = Object)]
    pub process: Process,
    /// The watcher, by a name that is new at each start.
    pub watcher: String,
    #[schema(value_type = u64)]
    pub watching_since: Millis,
    /// What it sets off, in place of the response of the decoy in the file.
    pub response: Option<Response>,
}

impl FromJson for FileOpen {
    fn from_json(value: Value) -> Result<Self, Problem> {
        read(
            value,
            "`place`, `at`, `process`, `watcher` and `watching_since`",
        )
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Touched {
    /// False if it was thymus's own planting.
    pub hit: bool,
}
