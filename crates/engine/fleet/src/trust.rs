//! What each agent may do, and what enrolled ones have done. The lab decides; gateways and
//! verifiers enforce and file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::{RwLock, RwLockReadGuard};
use thymus_autonomy::{Action, Agent, Level, Pending, Restrictions, Roster};
use thymus_core::{Holdings, Revised};
use thymus_kafka::{
    Access, Cluster, Entry, Kafka, Outgoing, Position, TopicKind, TopicSpec, Topics, TraceLog,
};
use thymus_messages::{ErrorCode, TraceKind};
use thymus_runtime::Problem;
use thymus_sandbox::Capture;
use tokio::sync::watch;

use crate::Store;

/// Every gateway keeps all open actions in memory.
const MOST_OPEN: usize = 12_500;
const MOST_OPEN_FOR_AGENT: usize = 1000;
/// The header with the agent's version on a sandboxed call's record, if its token names one.
pub const VERSION_HEADER: &str = "thymus-agent-version";

/// Holds calls with their headers, keyed by agent.
pub fn captures_topic(topics: &Topics) -> String {
    topics.named("internal.lab.captures")
}

/// The agents, their actions, and the captures. Only whoever `decides` may write the first, or read
/// the last.
pub fn topics(topics: &Topics, decides: bool) -> [TopicSpec; 3] {
    let or = |least| if decides { Access::ReadWrite } else { least };
    [
        TopicSpec::new(
            topics.named("internal.lab.agents"),
            TopicKind::State,
            or(Access::Read),
        ),
        TopicSpec::new(
            topics.named("internal.lab.actions"),
            TopicKind::State,
            Access::ReadWrite,
        ),
        TopicSpec::new(
            captures_topic(topics),
            TopicKind::Evidence,
            if decides { Access::Read } else { Access::Write },
        ),
    ]
}

/// A local copy of both state topics.
pub struct Trust {
    /// The agents, by name.
    pub agents: Store<Agent>,
    /// The actions, by id.
    pub actions: Store<Action>,
    /// Notified of each change to an action.
    pub news: watch::Receiver<()>,
    index: Arc<Index>,
    kafka: Kafka,
    trace: TraceLog,
}

/// Both topics by agent, for the look-ups that each call makes.
#[derive(Default)]
struct Index {
    /// A fleet that uses none of this takes no lock for it.
    is_used: AtomicBool,
    roster: RwLock<Roster>,
    pending: RwLock<Pending>,
}

impl Trust {
    /// Returns once it has caught up.
    pub async fn follow(
        kafka: &Kafka,
        cluster: &Cluster,
        group: &str,
        trace: &TraceLog,
    ) -> Result<Self> {
        let [agents, actions, _] = topics(kafka.topics(), false);
        let (teller, news) = watch::channel(());
        let index = Arc::<Index>::default();
        let (of_agents, of_actions) = (index.clone(), index.clone());
        let note_agent = move |name: &String, agent: Option<&Agent>| {
            of_agents.roster.write().apply(name, agent);
            of_agents.is_used.store(true, Ordering::Release);
        };
        let note_action = move |id: &String, action: Option<&Action>| {
            of_actions.pending.write().apply(id, action);
            of_actions.is_used.store(true, Ordering::Release);
            teller.send_replace(());
        };
        let (agents, actions) = tokio::try_join!(
            Store::follow(kafka, cluster, group, agents.name, note_agent),
            Store::follow(kafka, cluster, group, actions.name, note_action),
        )?;
        Ok(Self {
            agents,
            actions,
            news,
            index,
            kafka: kafka.clone(),
            trace: trace.clone(),
        })
    }

    fn is_used(&self) -> bool {
        self.index.is_used.load(Ordering::Acquire)
    }

    /// The restrictions on the agent `name`, from memory.
    pub fn restrictions(
        &self,
        name: &str,
        version: Option<&str>,
        requires_promotion: bool,
    ) -> Restrictions {
        if !self.is_used() {
            return Restrictions::unrecorded(requires_promotion);
        }
        let roster = self.index.roster.read();
        roster.restrictions(name, version, requires_promotion)
    }

    /// Whether some agent is sandboxed or at the lowest level.
    pub fn restricts_anyone(&self) -> bool {
        self.is_used() && self.index.roster.read().restricts_anyone()
    }

    /// The spelling that `name` is on record under. Its actions and captures are filed under that.
    pub fn spelling(&self, name: &str) -> Option<String> {
        self.index.roster.read().spelling(name).map(str::to_owned)
    }

    /// Whether an earlier action of `agent` may bear on its next call.
    pub fn has_pending(&self, agent: &str) -> bool {
        self.is_used() && self.pending().of(agent).next().is_some()
    }

    /// The actions that affect further calls. Hold the lock briefly.
    pub fn pending(&self) -> RwLockReadGuard<'_, Pending> {
        self.index.pending.read()
    }

    /// Stores a captured call, and returns once Kafka has it.
    pub async fn keep(
        &self,
        agent: &str,
        version: Option<&str>,
        capture: &Capture,
    ) -> Result<Position, Problem> {
        let topic = captures_topic(self.kafka.topics());
        let value = serde_json::to_vec(capture).unwrap_or_default();
        let agent = self.spelling(agent).unwrap_or_else(|| agent.to_owned());
        let record = version.into_iter().fold(
            Outgoing::new(&topic, Some(agent.as_bytes()), Some(&value)),
            |record, version| record.header(VERSION_HEADER, version.as_bytes()),
        );
        self.kafka
            .producer()
            .publish_at(record)
            .await
            .map_err(|error| {
                Problem::new(
                    ErrorCode::TooLarge,
                    format!("cannot keep the call for its audit: {error}"),
                )
            })
    }

    /// Fails while too many actions are open for `agent` to file another.
    pub fn check_room(&self, agent: &str) -> Result<(), Problem> {
        if has_room(&self.open_actions(), agent) {
            return Ok(());
        }
        Err(Problem::new(
            ErrorCode::Overloaded,
            "too many actions wait for a person, or for a lab to tell of them; see `thymus agent actions`",
        ))
    }

    /// The agents with open actions that [`Self::check_room`] refuses, each by its key.
    pub fn agents_without_room(&self) -> Vec<String> {
        let open = self.open_actions();
        let full = open.agents().filter(|agent| !has_room(&open, agent));
        full.map(str::to_owned).collect()
    }

    fn open_actions(&self) -> Holdings {
        self.actions.read(|all| {
            let open = all.entries().filter(|action| action.is_open());
            Holdings::of(MOST_OPEN, open.map(|action| action.agent.as_str()))
        })
    }

    /// Puts an action on record with its content, unless one has its id. One that is only monitored
    /// goes to the trace log alone.
    pub async fn file(&self, mut action: Action, content: Option<&Capture>) -> Result<(), Problem> {
        action.agent = self.spelling(&action.agent).unwrap_or(action.agent);
        let entry = acted(&action);
        if action.level == Level::Monitored && action.decided.is_none() {
            self.trace.routine(entry);
            return Ok(());
        }
        if let Some(content) = content {
            action.capture = self
                .keep(&action.agent, None, content)
                .await
                .map(|at| Some((at.partition, at.offset)))?;
        }
        let write = |stored: &mut Action| {
            let is_new = stored.revision() == 0;
            if is_new {
                *stored = action.clone();
            }
            Ok(is_new)
        };
        if self.actions.update(&action.id, write).await? {
            self.trace.routine(entry.with("action", Some(&action.id)));
        }
        Ok(())
    }

    /// Turns the waiting action `id` into one that was made at `level`. Says whether it still waited.
    pub async fn go_ahead(&self, id: &String, level: Level) -> Result<bool, Problem> {
        let go = |action: &mut Action| {
            Ok(action
                .go_ahead(level, Timestamp::now())
                .then(|| acted(action)))
        };
        let entry = self.actions.update(id, go).await?;
        Ok(entry
            .map(|entry| self.trace.routine(entry.with("action", Some(id))))
            .is_some())
    }
}

fn has_room(open: &Holdings, agent: &str) -> bool {
    open.held_by(agent) < MOST_OPEN_FOR_AGENT && open.has_room(agent, 1)
}

fn acted(action: &Action) -> Entry {
    Entry::new(TraceKind::AgentActed, &action.agent, &action.what)
        .by(&action.agent)
        .with("level", Some(action.level as u8))
        .with("state", Some(action.shown_state()))
}
