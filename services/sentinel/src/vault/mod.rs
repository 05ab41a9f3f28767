//! The decoys, and what can be done to them. A value is armed before it is stored, and stored
//! before it is planted.

mod attempt;
mod decoy;
mod planting;
mod repair;
#[cfg(test)]
mod stored;
mod view;

use thymus_api::decoys::{Place, PlacementView, Plant};
use thymus_core::{Millis, millis, now};
use thymus_decoys::{Credential, test_key};
use thymus_messages::{ErrorCode, Response, TraceKind};
use thymus_runtime::Problem;

pub(crate) use self::decoy::Decoy;
use self::decoy::{Mint, Placement};
use crate::Sentinel;

pub(crate) const MOST_DECOYS: usize = 10_000;
const MOST_PLACEMENTS: usize = 64;
pub(crate) const NO_KEY: &str = "the sentinel has no key, so it makes no new decoy values; make one with `openssl rand -hex 32`, and name its file in sentinel.key_file or its variable in sentinel.key_env";

pub(crate) fn cannot(error: anyhow::Error) -> Problem {
    Problem::new(ErrorCode::Conflict, format!("{error:#}"))
}

fn existing(decoy: &mut Decoy) -> Result<&mut Decoy, Problem> {
    let missing = || {
        Problem::new(
            ErrorCode::NotFound,
            "there is no such decoy; see `thymus honey list`",
        )
    };
    Some(decoy)
        .filter(|decoy| decoy.id != 0)
        .ok_or_else(missing)
}

fn placement(decoy: &mut Decoy, number: u16) -> Result<&mut Placement, Problem> {
    let missing = || {
        Problem::new(
            ErrorCode::NotFound,
            "the decoy has no such placement; see `thymus honey list`",
        )
    };
    existing(decoy)?.placement_mut(number).ok_or_else(missing)
}

/// Why a decoy is rotated. A cause names the decoy's state as its sender saw it, so that a repeated
/// request does not rotate the decoy again.
#[derive(Clone, Copy)]
pub(crate) enum RotationCause {
    /// This time of its next rotation has come.
    Due(Millis),
    /// An operator's order, which may name the generation of the first placement.
    Order(Option<u32>),
}

impl Sentinel {
    /// When `decoy` gets new values next. A sentinel with no key makes none.
    pub(crate) fn next_rotation(&self, decoy: &Decoy) -> Option<Millis> {
        let due = decoy.rotation(millis(self.settings.config.rotate_every));
        due.filter(|_| self.settings.seal.has_key())
    }

    /// With no key, even `HONEY_TEST_KEY` and the config's decoys are missing, and that is the cause.
    fn check_made(&self, decoy: &Decoy) -> Result<(), Problem> {
        if decoy.id != 0 || self.settings.seal.has_key() {
            return Ok(());
        }
        let message = format!("there is no such decoy, and {NO_KEY}");
        Err(Problem::new(ErrorCode::NotFound, message))
    }

    /// Like an update of the store, but with the marks of new values published first. Those of a proposal
    /// that loses stay armed, and harm nobody. Returns the decoy, and whether this changed it.
    async fn change(
        &self,
        name: &str,
        mut change: impl FnMut(&mut Decoy, &mut Mint<'_>) -> Result<(), Problem>,
    ) -> Result<(Decoy, bool), Problem> {
        let config = &self.settings.config;
        let beside = config.ghost_address().map(|at| {
            if at.ip().is_unspecified() {
                format!("{}:{}", thymus_host::name(), at.port())
            } else {
                at.to_string()
            }
        });
        let hosts: Vec<_> = config
            .ghost
            .advertise
            .iter()
            .chain(beside.iter().filter(|_| config.ghost.advertise.is_empty()))
            .map(String::as_str)
            .collect();
        let task_topic = self.kafka.topics().tasks();
        loop {
            let before = self.vault.read(|all| all.draft(&name.to_owned()));
            let mut next = before.clone();
            let mut mint = Mint {
                seal: &self.settings.seal,
                hosts: &hosts,
                task_topic: &task_topic,
                marks: Vec::new(),
            };
            change(&mut next, &mut mint)?;
            if next == before {
                return Ok((next, false));
            }
            let first_policy = (before.id == 0).then(|| next.policy());
            let marks: Vec<_> = first_policy.into_iter().chain(mint.marks).collect();
            self.link.arm(&marks).await.map_err(cannot)?;
            if self.vault.propose(next.clone()).await? {
                if next.response != before.response || next.tools().ne(before.tools()) {
                    self.link.arm(&next.settings()).await.map_err(cannot)?;
                }
                return Ok((next, true));
            }
        }
    }

    /// Makes or changes a decoy. Returns it, and the number of the placement that was asked for.
    pub(crate) async fn define(
        &self,
        plant: &Plant,
        by: &str,
    ) -> Result<(Decoy, Option<u16>), Problem> {
        plant.check(self.kafka.topics())?;
        let conflict = |message: String| Err(Problem::new(ErrorCode::Conflict, message));
        let is_full = self.vault.read(|all| all.entries().len()) >= MOST_DECOYS;
        let mut number = None;
        let define = |decoy: &mut Decoy, mint: &mut Mint<'_>| {
            if decoy.id == 0 {
                if is_full {
                    return conflict(format!(
                        "there are {MOST_DECOYS} decoys, which is the limit; add a place to one of them"
                    ));
                }
                let is_test_key = decoy.name == test_key::NAME;
                decoy.id = if is_test_key {
                    test_key::ID
                } else {
                    thymus_decoys::random_id()
                        .map_err(cannot)?
                        .max(test_key::ID + 1)
                };
                decoy.kind = plant.kind.unwrap_or(decoy.kind);
                if let Some(Place::Tool(_)) = plant.place {
                    decoy.response = Response::Quarantine;
                }
                decoy.restart_period(now());
            }
            if plant.kind.is_some_and(|kind| kind != decoy.kind) {
                return conflict(format!(
                    "{} is of the kind {} already; choose another name",
                    decoy.name, decoy.kind
                ));
            }
            decoy.response = plant.response.unwrap_or(decoy.response);
            decoy.rotate_every = plant.rotate_every.map(millis).or(decoy.rotate_every);
            let Some(place) = plant.place.clone().or_else(|| {
                decoy
                    .placements
                    .is_empty()
                    .then(|| Place::Hand(String::new()))
            }) else {
                return Ok(());
            };
            let at = match decoy.number_of(&place) {
                Some(known) => known,
                None if decoy.placements.len() < MOST_PLACEMENTS => {
                    decoy.add(place, decoy.plain_key())
                }
                None => {
                    return conflict(format!(
                        "the decoy has {MOST_PLACEMENTS} places, which is the limit; make another"
                    ));
                }
            };
            (decoy.retired, number) = (false, Some(at));
            let there = placement(decoy, at)?;
            let key = plant.key.clone().unwrap_or(there.key.clone());
            let template = plant.template.clone().or(there.template.clone());
            if there.planted.is_some() && key != there.key {
                return conflict(format!(
                    "the decoy is there as {} already; make another for a second key",
                    there.key
                ));
            }
            let is_new =
                there.generation == 0 || (&key, &template) != (&there.key, &there.template);
            (there.key, there.template, there.idle) = (key, template, false);
            if is_new {
                decoy.renew(at, mint).map_err(cannot)
            } else {
                Ok(())
            }
        };
        let (decoy, changed) = self.change(&plant.name, define).await?;
        if changed {
            let event = decoy.trace_entry(TraceKind::DecoyChanged, "it was made or changed");
            self.trace.change(
                event
                    .by(by)
                    .with("placement", number)
                    .with("response", Some(decoy.response)),
            );
        }
        Ok((decoy, number))
    }

    /// Gives each placement a new value.
    pub(crate) async fn rotate(
        &self,
        name: &str,
        cause: RotationCause,
        by: &str,
    ) -> Result<Decoy, Problem> {
        let rotate = |decoy: &mut Decoy, mint: &mut Mint<'_>| {
            let current = decoy.placements.first().map(|first| first.generation);
            match cause {
                RotationCause::Due(at) if Some(at) != self.next_rotation(decoy) => return Ok(()),
                RotationCause::Order(Some(seen)) if current.is_some_and(|it| it != seen) => {
                    let why = "it has just been rotated; look at it again";
                    return Err(Problem::new(ErrorCode::Conflict, why));
                }
                _ => {}
            }
            self.check_made(decoy)?;
            if existing(decoy)?.retired {
                return Err(Problem::new(
                    ErrorCode::Conflict,
                    "the decoy is retired; plant it again first",
                ));
            }
            decoy.restart_period(now());
            (1..=decoy.placements.len() as u16)
                .try_for_each(|number| decoy.renew(number, mint))
                .map_err(cannot)
        };
        let (decoy, changed) = self.change(name, rotate).await?;
        if changed {
            let why = match cause {
                RotationCause::Due(_) => "its time had come",
                RotationCause::Order(_) => "on command",
            };
            self.trace
                .change(decoy.trace_entry(TraceKind::DecoyRotated, why).by(by));
        }
        Ok(decoy)
    }

    pub(crate) async fn retire(&self, name: &str, by: &str) -> Result<Decoy, Problem> {
        let (decoy, changed) = self
            .change(name, |decoy, _| {
                existing(decoy).map(|decoy| decoy.retired = true)
            })
            .await?;
        if changed {
            self.trace.change(
                decoy
                    .trace_entry(TraceKind::DecoyChanged, "it was retired")
                    .by(by),
            );
        }
        Ok(decoy)
    }

    pub(crate) fn reveal(
        &self,
        name: &str,
        number: u16,
        by: &str,
    ) -> Result<(Credential, PlacementView), Problem> {
        let mut decoy = self.vault.read(|all| all.draft(&name.to_owned()));
        self.check_made(&decoy)?;
        let there = placement(&mut decoy, number)?;
        if let Place::Tool(_) = there.place {
            let why = "a decoy tool has no value; `thymus honey list` shows its name";
            return Err(Problem::new(ErrorCode::Conflict, why));
        }
        let value = there.value(&self.settings.seal).map_err(cannot)?;
        let event = decoy.trace_entry(TraceKind::DecoyRevealed, "on command");
        self.trace
            .change(event.by(by).with("placement", Some(number)));
        let mut views = self.view(&decoy).placements;
        Ok((value.credential, views.swap_remove(usize::from(number) - 1)))
    }
}
