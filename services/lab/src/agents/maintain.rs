//! Background work on every replica: changes agents' levels, announces their actions, and expires
//! them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use jiff::Timestamp;
use thymus_autonomy::{Action, ActionState, Agent, IncidentRef};
use thymus_core::{agent_key, round_robin};
use thymus_incidents::Kind;
use thymus_kafka::Entry;
use thymus_messages::TraceKind;
use thymus_runtime::notify::{Channels, EventKind};

use crate::lab::Lab;

const TICK: Duration = Duration::from_secs(1);
const TOLD_AT_ONCE: usize = 8;
/// Bounds the notifications per tick, so that a hung webhook cannot delay level changes for long.
const NOTICES_PER_TICK: usize = 64;
/// How many settled actions are kept per agent, besides those that its next level requires.
const KEPT: usize = 50;

impl Lab {
    pub(crate) async fn maintain_agents(self: Arc<Self>, channels: Channels) -> Result<()> {
        let sinks = channels.sinks(EventKind::Action);
        let mut is_behind = false;
        loop {
            let pause = if std::mem::take(&mut is_behind) {
                TICK / 10
            } else {
                TICK
            };
            tokio::time::sleep(pause).await;
            if !self.kafka.is_clock_right() {
                continue;
            }
            let (now, mut by_agent) = (Timestamp::now(), HashMap::<_, Vec<_>>::new());
            self.trust.actions.read(|all| {
                for action in all.entries() {
                    let own = by_agent.entry(action.agent.clone()).or_default();
                    own.push(action.clone());
                }
            });
            let enrolled = self.trust.agents.read(|all| {
                let enrolled = all.entries().filter(|agent| agent.level.is_some());
                Vec::from_iter(enrolled.map(|agent| agent.name.clone()))
            });
            let marks = if enrolled.is_empty() {
                HashMap::new()
            } else {
                self.marks()
            };
            for name in &enrolled {
                let actions = by_agent.get(name).map_or(&[][..], Vec::as_slice);
                let marks = marks.get(&*agent_key(name)).map_or(&[][..], Vec::as_slice);
                self.update_level(name, actions, marks, now).await;
            }
            let is_due = |action: &&Action| {
                let mut next = (*action).clone();
                next.tend(&sinks, self.trace.replica(), now);
                next != **action
            };
            let open = by_agent
                .values()
                .flatten()
                .filter(|action| action.is_open());
            let mut due = round_robin(
                open.filter(is_due)
                    .map(|action| (action.agent.as_str(), (action.at, action.id.clone()))),
            );
            is_behind = due.len() > NOTICES_PER_TICK;
            due.truncate(NOTICES_PER_TICK);
            futures_util::stream::iter(due)
                .for_each_concurrent(TOLD_AT_ONCE, |(_, id)| self.tell(id, &channels))
                .await;

            let oldest_kept = |actions: &Vec<Action>| {
                let done = actions.iter().filter(|it| it.state == ActionState::Done);
                let mut times = Vec::from_iter(done.map(|action| action.at));
                times.sort();
                let kept = self.config.autonomy.actions + KEPT;
                times.into_iter().nth_back(kept)
            };
            let oldest: HashMap<_, _> = by_agent
                .iter()
                .map(|(agent, actions)| (agent, oldest_kept(actions)))
                .collect();
            let is_over = |action: &Action| match action.state {
                _ if action.is_open() => false,
                ActionState::Done if enrolled.contains(&action.agent) => oldest
                    .get(&action.agent)
                    .is_some_and(|oldest| Some(action.at) < *oldest),
                // A rejection blocks repeats until it is due, and is kept long enough to be
                // counted.
                _ => match &action.decided {
                    Some((_, at, _)) => action.due.max(*at + 60 * TICK) < now,
                    None => action.due < now,
                },
            };
            tokio::try_join!(
                self.trust.actions.tidy(is_over),
                self.trust.agents.tidy(Agent::is_forgotten)
            )?;
        }
    }

    /// The incidents that count against each agent. Drills, chaos and its own grievances do not.
    fn marks(&self) -> HashMap<String, Vec<IncidentRef>> {
        let mut marks = HashMap::<_, Vec<_>>::new();
        self.incidents.read(|all| {
            for (incident, cause) in all
                .entries()
                .flat_map(|incident| incident.causes.iter().map(move |cause| (incident, cause)))
            {
                let is_grave = matches!(cause.kind, Kind::Lockdown | Kind::Decoy);
                if (is_grave || matches!(cause.kind, Kind::Trip | Kind::Rule))
                    && !cause.drill
                    && cause.experiment.is_none()
                {
                    let mark = IncidentRef {
                        incident: incident.number.to_string(),
                        at: cause.began,
                        is_grave,
                        stands: cause.is_active(),
                    };
                    for agent in &cause.affected {
                        let key = agent_key(agent).into_owned();
                        marks.entry(key).or_default().push(mark.clone());
                    }
                }
            }
        });
        marks
    }

    async fn update_level(
        &self,
        name: &String,
        actions: &[Action],
        marks: &[IncidentRef],
        now: Timestamp,
    ) {
        let apply = |agent: &mut Agent| {
            let has_moved = self.config.autonomy.apply(agent, actions, marks, now);
            Ok(has_moved.then(|| agent.clone()))
        };
        if let Ok(Some(agent)) = self.trust.agents.update(name, apply).await {
            let what = agent.level.map(|it| format!("moved to level {}", it as u8));
            let event = Entry::new(TraceKind::AgentChanged, name, agent.level_reason);
            self.trace.change(event.with("what", what));
        }
    }
}
