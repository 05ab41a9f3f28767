//! The verdict on an application.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};
use thymus_messages::words;
use utoipa::ToSchema;

words! {
    /// What went wrong with a record.
    #[derive(ToSchema)]
    Delivery {
        /// It has no output.
        Lost = "lost",
        /// It has more than one.
        Doubled = "doubled",
        /// Its output came before that of an earlier record with the same key.
        Reordered = "reordered",
    }
}

/// What became of the records that an application was given during a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct DeliveryReport {
    pub input: String,
    pub output: String,
    /// How many inputs were judged.
    pub records: u64,
    /// How many the injector wrote.
    pub sent: u64,
    /// How many lack the field, and were not judged.
    pub unlinked: u64,
    pub lost: u64,
    pub doubled: u64,
    pub reordered: u64,
    /// The first 1,000.
    pub findings: Vec<DeliveryFinding>,
}

/// One input record that went wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeliveryFinding {
    pub what: Delivery,
    /// None if it looks like a secret.
    pub id: Option<String>,
    pub partition: i32,
    pub offset: i64,
    /// The numbers of the steps that were in effect, or had been last.
    pub steps: Vec<u32>,
}

impl Display for DeliveryReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            records,
            lost,
            doubled,
            reordered,
            unlinked,
            ..
        } = self;
        write!(
            f,
            "of {records} records, {lost} lost, {doubled} doubled, {reordered} reordered"
        )?;
        match unlinked {
            0 => Ok(()),
            _ => write!(f, "; {unlinked} more lack the field"),
        }
    }
}

impl Display for DeliveryFinding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            what,
            partition,
            offset,
            ..
        } = self;
        let id = self.id.as_deref().unwrap_or("a record");
        write!(f, "{what}: {id} (partition {partition}, offset {offset})")?;
        self.steps
            .iter()
            .try_for_each(|number| write!(f, ", step {number}"))
    }
}
