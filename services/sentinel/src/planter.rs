//! Rotates decoys when their time has come, and puts values in the places that this replica can reach.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use thymus_api::decoys::{AttemptBegun, Place, Plant, Planted};
use thymus_core::now;
use thymus_decoys::{Credential, Mark, Policy, test_key};
use thymus_kafka::Outgoing;
use thymus_messages::ErrorCode;
use thymus_runtime::Problem;

use crate::Sentinel;
use crate::vault::RotationCause;
use crate::vault::{Decoy, NO_KEY};

const TICK: Duration = Duration::from_millis(500);
const BAIT_LIMIT: Duration = Duration::from_secs(5);
const CONFIG: &str = "the config";

impl Sentinel {
    /// Makes `HONEY_TEST_KEY` and the config's decoys. One that cannot be made does not keep the
    /// sentinel from lifting lockdowns.
    pub(crate) async fn define_decoys(&self) -> Result<()> {
        let mut requests = vec![Plant {
            name: test_key::NAME.to_owned(),
            ..Plant::default()
        }];
        for decoy in &self.settings.config.decoys {
            requests.extend(decoy.requests()?);
        }
        if !self.settings.seal.has_key() {
            tracing::warn!("{NO_KEY}. The decoys that it has stay armed, and lockdowns work");
        }
        for request in requests {
            if let Err(Problem { message, .. }) = self.define(&request, CONFIG).await
                && message != NO_KEY
            {
                tracing::error!("cannot make one of sentinel.decoys: {message}");
            }
        }
        Ok(())
    }

    pub(crate) async fn keep_planted(self: Arc<Self>) -> Result<()> {
        if let Err(Problem { message, .. }) = self.repair_vault().await {
            tracing::error!("cannot arm or seal the stored decoys again: {message}");
        }
        let mut complaints = std::collections::HashMap::new();
        loop {
            let is_unpublished = |decoy: &Decoy| {
                let marks = self.tripwire().marks();
                marks.policy(decoy.id) != Some(Policy::Respond(decoy.response))
                    || decoy.tools().any(|tool| !marks.has(&Mark::Tool(tool)))
            };
            let needs_care = |decoy: &&Decoy| {
                let is_due = |number| {
                    decoy
                        .placement(number)
                        .is_some_and(|placement| !placement.is_resting(now()))
                };
                self.next_rotation(decoy).is_some_and(|due| due <= now())
                    || is_unpublished(decoy)
                    || self.reachable(decoy).any(is_due)
            };
            let names: Vec<_> = self.vault.read(|all| {
                all.entries()
                    .filter(needs_care)
                    .map(|decoy| decoy.name.clone())
                    .collect()
            });
            for name in names {
                let care = async {
                    // Another replica may have done it, or changed the policy.
                    self.vault.sync().await?;
                    let mut decoy = self.vault.read(|all| all.draft(&name));
                    if is_unpublished(&decoy) {
                        self.link
                            .arm(&decoy.settings())
                            .await
                            .map_err(crate::vault::cannot)?;
                    }
                    if let Some(due) = self.next_rotation(&decoy).filter(|due| *due <= now()) {
                        decoy = self
                            .rotate(&name, RotationCause::Due(due), &self.settings.name)
                            .await?;
                    }
                    self.replant(decoy, true, &self.settings.name).await
                };
                match care.await {
                    Ok(_) => _ = complaints.remove(&name),
                    Err(Problem { message, .. }) if complaints.get(&name) != Some(&message) => {
                        tracing::error!("cannot rotate or replant a decoy: {message}");
                        complaints.insert(name, message);
                    }
                    Err(_) => {}
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// A call to the API cannot make the sentinel add to a file: only its config can.
    fn may_add_to(&self, name: &str, place: &Place) -> bool {
        let configured = self
            .settings
            .config
            .decoys
            .iter()
            .filter(|decoy| decoy.name == name);
        configured
            .flat_map(|decoy| decoy.requests().unwrap_or_default())
            .any(|plant| plant.place.as_ref() == Some(place))
    }

    /// The numbers of the placements that are due, and that this replica can fill.
    fn reachable(&self, decoy: &Decoy) -> impl Iterator<Item = u16> {
        let due = (1..)
            .zip(&decoy.placements)
            .filter(|(_, placement)| placement.is_due() && !decoy.retired);
        due.filter_map(|(number, placement)| {
            let is_ours = match &placement.place {
                file @ Place::File { .. } => {
                    file.path_here().is_some()
                        && (placement.planted.is_some() || self.may_add_to(&decoy.name, file))
                }
                _ => true,
            };
            is_ours.then_some(number)
        })
    }

    /// Fills all that is due. A place that fails keeps its problem, and is tried again later.
    pub(crate) async fn replant(
        &self,
        mut decoy: Decoy,
        only_if_free: bool,
        by: &str,
    ) -> Result<Decoy, Problem> {
        let _turn = self.planting.lock().await;
        decoy = self.vault.read(|all| all.draft(&decoy.name));
        for number in self.reachable(&decoy).collect::<Vec<_>>() {
            decoy = self
                .attempt_planting(decoy, number, only_if_free, false, by)
                .await?;
        }
        Ok(decoy)
    }

    /// Makes a decoy, and fills the place unless it is a file, which the caller does on its own host.
    pub(crate) async fn plant(
        &self,
        plant: &Plant,
        by: &str,
    ) -> Result<(Decoy, Option<u16>), Problem> {
        let _turn = self.planting.lock().await;
        let (decoy, number) = self.define(plant, by).await?;
        let Some(number) =
            number.filter(|_| matches!(plant.place, Some(Place::Secret { .. } | Place::Topic(_))))
        else {
            return Ok((decoy, number));
        };
        let decoy = self
            .attempt_planting(decoy, number, false, true, by)
            .await?;
        match decoy
            .placement(number)
            .and_then(|placement| placement.problem.clone())
        {
            Some(why) => Err(Problem::new(ErrorCode::Conflict, why)),
            None => Ok((decoy, Some(number))),
        }
    }

    async fn attempt_planting(
        &self,
        decoy: Decoy,
        number: u16,
        only_if_free: bool,
        gives_up: bool,
        by: &str,
    ) -> Result<Decoy, Problem> {
        let pid = std::process::id();
        let visited = self
            .begin_attempt(&decoy.name, number, (pid, now()), only_if_free)
            .await?;
        let (Some(visited), Some(placement)) = (visited, decoy.placement(number)) else {
            return Ok(decoy);
        };
        let generation = visited.generation;
        let done = self.put(&decoy, &placement.place, visited).await;
        let problem = done.as_ref().err().map(|error| format!("{error:#}"));
        if problem.is_some() && problem != placement.problem {
            tracing::error!(
                decoy = format!("{:016x}", decoy.id),
                placement = number,
                "cannot plant a value; `thymus honey list` says why"
            );
        }
        let planted = Planted {
            pid,
            at: now(),
            generation,
            made_file: done.unwrap_or(false),
            problem,
        };
        self.end_attempt(&decoy.name, number, &planted, gives_up, by)
            .await
    }

    /// Returns whether a file was made.
    async fn put(
        &self,
        decoy: &Decoy,
        place: &Place,
        AttemptBegun { planting, bait, .. }: AttemptBegun,
    ) -> Result<bool> {
        match place {
            Place::Hand(_) | Place::Tool(_) => {}
            Place::File { path, .. } => {
                let (path, may_add) = (path.clone(), self.may_add_to(&decoy.name, place));
                return tokio::task::spawn_blocking(move || {
                    planting.in_file(path.as_ref(), may_add)
                })
                .await?;
            }
            Place::Secret { namespace, name } => {
                let kubernetes = self
                    .settings
                    .kubernetes
                    .as_ref()
                    .context("the sentinel is not in a pod; set kubernetes.kubeconfig")?;
                let is_ours = |held: &[u8]| {
                    let is_known = |value: &Credential| {
                        value
                            .variables("")
                            .iter()
                            .any(|(_, text)| text.as_bytes() == held)
                    };
                    planting.older.iter().chain([&planting.value]).any(is_known)
                };
                kubernetes
                    .put_in_secret(
                        namespace,
                        name,
                        &planting.value.variables(&planting.key),
                        is_ours,
                    )
                    .await?;
            }
            Place::Topic(topic) => {
                if !self.kafka.cluster().await?.topics.contains_key(topic) {
                    bail!(
                        "there is no topic {topic}, or ACLs hide it; create it, and allow the sentinel to write to it"
                    );
                }
                let record = Outgoing::new(topic, None, bait.as_ref().map(String::as_bytes));
                let sent = async { self.kafka.producer().enqueue(record).await.outcome().await };
                tokio::time::timeout(BAIT_LIMIT, sent)
                    .await
                    .map_err(|_| anyhow!("Kafka did not take the bait within 5 s"))??;
            }
        }
        Ok(false)
    }
}
