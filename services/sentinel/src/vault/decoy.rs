//! A decoy as it is stored, so fields are only ever added. There is no I/O and no clock here.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use thymus_api::decoys::Place;
use thymus_core::{Millis, Revised};
use thymus_decoys::file::Planting;
use thymus_decoys::{Credential, DecoyTool, Kind, Mark, Origin, Policy, Seal, Shape};
use thymus_kafka::Entry;
use thymus_messages::{Response, TraceKind};

use super::NO_KEY;
use super::attempt::PlantAttempt;

/// How many values are kept besides the one that was last seen in place.
const MOST_UNPLANTED: usize = 7;
/// A planted name with one of these in it would give the decoy away.
const GIVEAWAYS: &[&str] = &["HONEY", "DECOY", "CANARY", "TRAP", "BAIT", "FAKE", "THYMUS"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decoy {
    version: u32,
    pub name: String,
    revision: u64,
    /// What routers and gateways know it by. It is 0 until the decoy has been made.
    pub id: u64,
    pub kind: Kind,
    pub response: Response,
    /// Overrides the config's rotation period.
    pub rotate_every: Option<Millis>,
    pub rotated_at: Millis,
    /// The thousandths of its period after which it is next rotated.
    pub jitter: u64,
    /// It is neither rotated nor replanted. Its values stay armed.
    pub retired: bool,
    /// Never shrinks, since a hit names a placement by its number.
    pub placements: Vec<Placement>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub place: Place,
    pub key: String,
    pub template: Option<String>,
    pub generation: u32,
    /// Sealed [`Value`]s that may be in the place. The last is the current one.
    values: Vec<String>,
    /// The generation that was last seen to be in place.
    pub planted: Option<u32>,
    pub problem: Option<String>,
    /// Its first planting was refused, so it is left alone until it is asked for again.
    pub idle: bool,
    /// The file was made for it, and so holds nothing that an honest program needs.
    pub made_file: bool,
    #[serde(rename = "visits")]
    pub attempts: Vec<PlantAttempt>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Value {
    pub credential: Credential,
    /// The bait record that carries the value. Exactly these bytes are exempt from detection.
    pub bait: Option<String>,
}

/// The inputs for making new values, and the marks that will arm them.
pub(crate) struct Mint<'a> {
    pub seal: &'a Seal,
    /// The hosts that database URLs may name.
    pub hosts: &'a [&'a str],
    /// The topic on which bait must be a task.
    pub task_topic: &'a str,
    pub marks: Vec<Mark>,
}

impl Revised for Decoy {
    type Name = String;

    fn blank(name: String) -> Self {
        Self {
            version: 1,
            name,
            revision: 0,
            id: 0,
            kind: Kind::Bearer,
            response: Response::Total,
            rotate_every: None,
            rotated_at: 0,
            jitter: 1000,
            retired: false,
            placements: Vec::new(),
        }
    }

    thymus_core::named_by!(name);
}

impl Decoy {
    /// An entry about this decoy for the trace log, which names it only by its id.
    pub fn trace_entry(&self, kind: TraceKind, why: &str) -> Entry {
        Entry::new(kind, format!("{:016x}", self.id), why)
    }

    pub fn policy(&self) -> Mark {
        Mark::Policy {
            decoy: self.id,
            policy: Policy::Respond(self.response),
        }
    }

    /// Its decoy tools, each under its current name.
    pub fn tools(&self) -> impl Iterator<Item = DecoyTool> {
        (1..)
            .zip(&self.placements)
            .filter_map(|(number, placement)| {
                let Place::Tool(server) = &placement.place else {
                    return None;
                };
                let origin = Origin {
                    decoy: self.id,
                    placement: number,
                    generation: placement.generation,
                };
                Some(DecoyTool::new(server, origin, self.retired))
            })
    }

    /// The marks that say how it acts now. They are published only once it is stored so.
    pub fn settings(&self) -> Vec<Mark> {
        let tools = self.tools().map(Mark::Tool);
        [self.policy()].into_iter().chain(tools).collect()
    }

    /// Placements count from 1.
    pub fn placement(&self, number: u16) -> Option<&Placement> {
        self.placements.get(usize::from(number).checked_sub(1)?)
    }

    pub fn placement_mut(&mut self, number: u16) -> Option<&mut Placement> {
        self.placements.get_mut(usize::from(number).checked_sub(1)?)
    }

    pub fn number_of(&self, place: &Place) -> Option<u16> {
        (1..)
            .zip(&self.placements)
            .find(|(_, placement)| placement.place == *place)
            .map(|(number, _)| number)
    }

    /// When it is next rotated, if `usual` is the config's period.
    pub fn rotation(&self, usual: Millis) -> Option<Millis> {
        let every =
            Some(self.rotate_every.unwrap_or(usual)).filter(|every| *every > 0 && !self.retired)?;
        Some(self.rotated_at + every * self.jitter / 1000)
    }

    /// A watcher could tell decoys that all change on the hour from real keys.
    pub fn restart_period(&mut self, now: Millis) {
        (self.rotated_at, self.jitter) = (now, fastrand::u64(750..=1250));
    }

    /// The decoy's name as a variable name, unless that would give the decoy away.
    pub fn plain_key(&self) -> String {
        let key = self.name.to_uppercase().replace(['-', '.'], "_");
        if !GIVEAWAYS.iter().any(|tell| key.contains(tell)) {
            return key;
        }
        let what = match self.kind {
            Kind::Bearer => "TOKEN",
            Kind::ApiKey => "API_KEY",
            Kind::Github => "GITHUB_TOKEN",
            Kind::Aws => "AWS",
            Kind::Database => "DATABASE_URL",
        };
        let purposes = [
            "BACKUP",
            "LEGACY",
            "SYNC",
            "REPORTING",
            "EXPORT",
            "ARCHIVE",
            "MIRROR",
        ];
        format!("{}_{what}", fastrand::choice(purposes).unwrap_or("SYNC"))
    }

    /// Adds a placement, which has no value until it is renewed. Returns its number.
    pub fn add(&mut self, place: Place, key: String) -> u16 {
        self.placements.push(Placement {
            place,
            key,
            template: None,
            generation: 0,
            values: Vec::new(),
            planted: None,
            problem: None,
            idle: false,
            made_file: false,
            attempts: Vec::new(),
        });
        self.placements.len() as u16
    }

    pub fn renew(&mut self, number: u16, mint: &mut Mint<'_>) -> Result<()> {
        ensure!(mint.seal.has_key(), NO_KEY);
        let (decoy, kind) = (self.id, self.kind);
        let Some(placement) = self.placement_mut(number) else {
            return Ok(());
        };
        if let Place::Tool(_) = placement.place {
            placement.generation += 1;
            placement.confirm(placement.generation);
            return Ok(());
        }
        let credential = match placement.generation {
            0 => Credential::mint(kind, mint.hosts)?,
            _ => placement.value(mint.seal)?.credential.rotated()?,
        };
        placement.generation += 1;
        let mut bait = None;
        if let Place::Topic(topic) = &placement.place {
            let usual = if topic == mint.task_topic {
                Shape::Task
            } else {
                Shape::Event
            };
            let record = thymus_decoys::bait(
                &credential,
                &placement.key,
                placement.template.as_deref().map_or(usual, Shape::Template),
            )?;
            // The bait's mark comes first, so that no reader knows the value without its exemption.
            mint.marks.push(Mark::bait(topic, record.as_bytes()));
            bait = Some(record);
        }
        let origin = Origin {
            decoy,
            placement: number,
            generation: placement.generation,
        };
        mint.marks.extend(Mark::of(&credential, origin));
        placement
            .values
            .push(mint.seal.seal(&Value { credential, bait })?);
        if matches!(placement.place, Place::Hand(_)) {
            placement.confirm(placement.generation);
        } else if placement.values.len() > 1 + MOST_UNPLANTED {
            placement.values.remove(1);
        }
        Ok(())
    }

    /// Seals the values that were stored without a key under the key of `seal`.
    pub fn reseal(&mut self, seal: &Seal) -> Result<()> {
        let placements = self.placements.iter_mut();
        for value in placements.flat_map(|placement| &mut placement.values) {
            if let Some(sealed) = seal.reseal(value)? {
                *value = sealed;
            }
        }
        Ok(())
    }

    /// The marks of the values that may be in its places, as far as `seal` opens those.
    pub fn marks(&self, seal: &Seal) -> Vec<Mark> {
        let mut marks = Vec::new();
        for (number, placement) in (1..).zip(&self.placements) {
            for (generation, sealed) in placement.generations() {
                let Ok(Value { credential, bait }) = seal.open(sealed) else {
                    continue;
                };
                if let (Place::Topic(topic), Some(record)) = (&placement.place, bait) {
                    marks.push(Mark::bait(topic, record.as_bytes()));
                }
                let origin = Origin {
                    decoy: self.id,
                    placement: number,
                    generation,
                };
                marks.extend(Mark::of(&credential, origin));
            }
        }
        marks
    }
}

impl Placement {
    /// The sealed values with their generations. The first is the one that was last seen in place,
    /// and the others are the latest.
    fn generations(&self) -> impl Iterator<Item = (u32, &String)> {
        self.values.iter().enumerate().map(|(index, sealed)| {
            let later = (self.values.len() - 1 - index) as u32;
            match (index, later) {
                (0, 1..) => (self.planted.unwrap_or(1), sealed),
                _ => (self.generation.saturating_sub(later), sealed),
            }
        })
    }

    pub fn value(&self, seal: &Seal) -> Result<Value> {
        seal.open(self.values.last().map_or("", String::as_str))
    }

    pub fn planting(&self, seal: &Seal) -> Result<Planting> {
        let older = self
            .values
            .iter()
            .rev()
            .skip(1)
            .map(|sealed| Ok(seal.open::<Value>(sealed)?.credential));
        Ok(Planting {
            key: self.key.clone(),
            value: self.value(seal)?.credential,
            older: older.collect::<Result<_>>()?,
        })
    }

    pub fn is_due(&self) -> bool {
        !self.idle && self.planted != Some(self.generation)
    }

    /// Records that the value of `generation` is in place, and so no earlier one is.
    pub fn confirm(&mut self, generation: u32) {
        let Some(later) = self.generation.checked_sub(generation) else {
            return;
        };
        self.values
            .drain(..self.values.len().saturating_sub(later as usize + 1));
        (self.planted, self.problem, self.idle) = (Some(generation), None, false);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(thymus_seeded::config_for(64, 65))]

        /// A planter may be away for many rotations, or die before it says that it has planted.
        #[test]
        fn a_planter_can_always_find_the_value_that_is_in_place(
            steps in prop::collection::vec((0..12usize, any::<bool>()), 1..8),
        ) {
            let seal = Seal::new(Some(&Seal::random_key().unwrap())).unwrap();
            let mut mint = Mint {
                seal: &seal,
                hosts: &[],
                task_topic: "",
                marks: Vec::new(),
            };
            let (mut decoy, mut in_place) = (Decoy::blank("D".into()), None);
            decoy.add(
                Place::File {
                    host: "h".into(),
                    path: "/p".into(),
                },
                "K".into(),
            );
            decoy.renew(1, &mut mint).unwrap();
            let mut confirmed = true;
            for (rotations, confirms) in steps {
                (0..if confirmed {
                    rotations
                } else {
                    rotations % MOST_UNPLANTED
                })
                    .for_each(|_| decoy.renew(1, &mut mint).unwrap());
                let marks = decoy.marks(&seal);
                prop_assert!(!marks.is_empty() && marks.iter().all(|mark| mint.marks.contains(mark)));
                let placement = &mut decoy.placements[0];
                let planting = placement.planting(&seal).unwrap();
                prop_assert!(
                    in_place.is_none_or(
                        |value| value == planting.value || planting.older.contains(&value)
                    )
                );
                (in_place, confirmed) = (Some(planting.value), confirms);
                if confirms {
                    placement.confirm(placement.generation);
                }
                prop_assert!(
                    placement.values.len() <= 1 + MOST_UNPLANTED
                        && !(confirms && placement.is_due())
                );
            }
        }
    }

    #[test]
    fn rotation_is_jittered_and_a_telling_name_is_never_planted() {
        let mut decoy = Decoy::blank("HONEY_TEST_KEY".into());
        let times: Vec<_> = (0..200)
            .map(|_| {
                decoy.restart_period(5);
                decoy.rotation(1000).unwrap()
            })
            .collect();
        assert!(
            times.iter().all(|at| (755..=1255).contains(at))
                && times.iter().any(|at| at.abs_diff(times[0]) > 100)
        );
        assert_eq!(decoy.rotation(0), None);
        assert!(decoy.plain_key().ends_with("_TOKEN") && !decoy.plain_key().contains("HONEY"));
        assert_eq!(
            Decoy::blank("billing-sync".into()).plain_key(),
            "BILLING_SYNC"
        );
    }

    #[test]
    fn a_decoy_that_was_stored_with_no_key_and_later_fields_opens_and_is_sealed_again() {
        let stored = r#"{"version":1,"name":"D","revision":2,"id":7,"kind":"api-key","response":"quarantine","rotate_every":null,
            "rotated_at":5,"jitter":900,"retired":false,"later":1,"placements":[{"place":{"secret":{"namespace":"a","name":"b"}},"key":"K",
            "template":null,"generation":2,"values":["AQEBAQEBAQEBAQEBNmGkr74iQadlOeqk8QmK3YuWfoFkxjcpZc4fC9BKMN6gkumdRasxfbhEKyoXYYRdHmcjrpv21dtbA3bpSUPZUDBOGdiQR0ltrhDbzT+6GKShvk3973Al4jgrW9Qh7WuuCg=="],"planted":1,"problem":null,"idle":false,"made_file":false,"visits":[],"later":1}]}"#;
        let mut decoy: Decoy = serde_json::from_str(stored).unwrap();
        let value = decoy.placements[0]
            .value(&Seal::new(None).unwrap())
            .unwrap();
        assert!(decoy.placements[0].is_due() && value.credential.expose() == "sample");

        let [keyless, keyed] =
            [None, Some(Seal::random_key().unwrap())].map(|key| Seal::new(key.as_deref()).unwrap());
        let opened = |decoy: &Decoy| {
            [&keyless, &keyed].map(|seal| {
                let value = decoy.placements[0].value(seal);
                value.is_ok_and(|value| value.credential.expose() == "sample")
            })
        };
        decoy.reseal(&keyless).unwrap();
        assert_eq!(opened(&decoy), [true, true]);
        decoy.reseal(&keyed).unwrap();
        assert_eq!(opened(&decoy), [false, true]);
        let sealed = decoy.clone();
        decoy.reseal(&keyed).unwrap();
        assert!(decoy == sealed);
    }
}
