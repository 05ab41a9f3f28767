//! Operators' commands about agents. Automatic changes of level are in `maintain`.

mod actions;
mod maintain;
mod notify;

use jiff::Timestamp;
use thymus_api::agents::{AgentMode, AgentRecord, AgentVerb, NextLevel, OrderAgent};
use thymus_autonomy::{Action, Agent, Ladder, Level, Promotion};
use thymus_core::{AgentName, is_name, is_same_agent};
use thymus_fleet::trust::captures_topic;
use thymus_kafka::{Entry, Start};
use thymus_messages::{ErrorCode, TraceKind};
use thymus_runtime::{Problem, in_time};
use thymus_sandbox::Capture;

use crate::lab::Lab;
use crate::problems::{conflict, not_found};

/// Every gateway keeps all agents in memory.
const MOST_AGENTS: usize = 1000;
const REASON_BYTES: usize = 500;
const MOST_CALLS: usize = 200;
/// How far back in each partition an agent's calls are looked for.
const DEPTH: i64 = 20_000;

impl Lab {
    fn actions_of(&self, agent: &str) -> Vec<Action> {
        self.trust.actions.read(|all| {
            all.entries()
                .filter(|action| action.agent == agent)
                .cloned()
                .collect()
        })
    }

    fn agent_view(&self, agent: &Agent) -> AgentRecord {
        let mode = match (
            &agent.agent_version,
            agent.restrictions(None, false).is_sandboxed,
        ) {
            (None, _) => AgentMode::Unregistered,
            (_, true) => AgentMode::Sandboxed,
            (_, false) => AgentMode::Live,
        };
        let (ladder, actions) = (self.config.autonomy, self.actions_of(&agent.name));
        let can_rise = agent.level.is_some_and(|level| level < Level::Monitored);
        let notice = self.known_agents.notice(&agent.name);
        AgentRecord {
            name: agent.name.clone(),
            version: agent.agent_version.clone(),
            mode,
            promotions: agent.promotions.clone(),
            level: agent.level,
            level_since: agent.level.map(|_| agent.level_since),
            level_reason: agent.level.map(|_| agent.level_reason.clone()),
            next_level: can_rise.then(|| NextLevel {
                actions: Ladder::earned(agent, &actions),
                of: ladder.actions,
                not_before: agent.level_since + ladder.time,
            }),
            notice: notice.filter(|_| !agent.is_forgotten()),
        }
    }

    /// Lists the agents. While Kafka is unreachable, it uses the local copy.
    pub async fn agents(&self) -> Vec<AgentRecord> {
        let _ = tokio::join!(self.trust.agents.sync(), self.trust.actions.sync());
        let all = self.trust.agents.read(|all| {
            Vec::from_iter(all.entries().filter(|agent| !agent.is_forgotten()).cloned())
        });
        all.iter().map(|agent| self.agent_view(agent)).collect()
    }

    pub(crate) fn reason(&self, reason: Option<String>) -> Result<String, Problem> {
        Some(reason.unwrap_or_default())
            .filter(|reason| reason.len() <= REASON_BYTES && !self.holds_secret(reason))
            .ok_or_else(|| {
                Problem::invalid(format!(
                    "`reason` may have {REASON_BYTES} bytes, and no secret"
                ))
            })
    }

    /// Carries out `register`, `promote`, `sandbox`, `level` or `forget`.
    pub async fn order(&self, request: OrderAgent, by: &str) -> Result<AgentRecord, Problem> {
        let (name, verb, order) = (request.name.as_str(), request.order, request.body);
        order.check_for(verb)?;
        self.trust.agents.sync().await?;
        let (reason, now) = (self.reason(order.reason)?, Timestamp::now());
        let on_record = self.trust.spelling(name);
        let name = match &on_record {
            Some(name) => name.clone(),
            None if self.holds_secret(name) => {
                return Err(Problem::invalid("an agent's name may be no secret"));
            }
            None => name.parse::<AgentName>()?.into(),
        };
        let agents = &self.trust.agents;
        if agents.read(|all| all.get(&name).is_none() && all.entries().len() >= MOST_AGENTS) {
            return Err(Problem::new(
                ErrorCode::Overloaded,
                format!("{MOST_AGENTS} agents are on record; forget some"),
            ));
        }
        type Change<'a> = Box<dyn Fn(&mut Agent) -> Result<(), Problem> + Send + Sync + 'a>;
        let always = |change: Box<dyn Fn(&mut Agent) + Send + Sync>| -> Change<'_> {
            Box::new(move |agent| {
                change(agent);
                Ok(())
            })
        };
        let (what, change) = match verb {
            AgentVerb::Register => {
                let version = order
                    .version
                    .filter(|version| is_name(version) && !self.holds_secret(version))
                    .ok_or_else(|| {
                        Problem::invalid(
                            "give a `version` of up to 64 letters, digits, dots, dashes or \
                             underscores",
                        )
                    })?;
                (
                    format!("registered as version {version}"),
                    always(Box::new(move |agent| agent.register(&version, now))),
                )
            }
            AgentVerb::Promote => {
                let missing = || Problem::invalid("give the `backtest` that is the evidence");
                let backtest = order.backtest.ok_or_else(missing)?;
                let (promotion, began) = self.evidence(&name, &backtest, by).await?;
                let what = format!(
                    "version {} promoted, on {} with an IQ of {:.1}% in {} cases",
                    promotion.agent_version,
                    promotion.backtest,
                    promotion.iq * 100.0,
                    promotion.cases
                );
                let change: Change<'_> = Box::new(move |agent| {
                    if agent.agent_version.as_ref() != Some(&promotion.agent_version)
                        || began < agent.evidence_since
                    {
                        return Err(conflict(
                            "it is not promoted: the agent has had a new version, or was sent \
                             back to the sandbox, since that backtest began; run another",
                        ));
                    }
                    agent.promote(promotion.clone());
                    Ok(())
                });
                (what, change)
            }
            AgentVerb::Sandbox => (
                "sent back to the sandbox".to_owned(),
                always(Box::new(move |agent| agent.sandbox(now))),
            ),
            AgentVerb::Level => {
                let number = order
                    .level
                    .ok_or_else(|| Problem::invalid("give the `level`"))?;
                let (level, why) = ((number > 0).then(|| number.into()), format!("{by} set it"));
                let set = move |agent: &mut Agent| agent.set_level(level, why.clone(), now);
                (format!("set to level {number}"), always(Box::new(set)))
            }
            AgentVerb::Forget => (
                "forgotten".to_owned(),
                always(Box::new(|agent| {
                    (agent.agent_version, agent.promotions, agent.level) = Default::default()
                })),
            ),
        };
        if on_record.is_none() {
            let mut draft = Agent::default();
            change(&mut draft)?;
            if draft.is_forgotten() {
                return Err(not_found(format!(
                    "{name} is neither registered nor enrolled; see `thymus agent list`"
                )));
            }
            let group = crate::group(self.kafka.topics());
            self.known_agents
                .check(&name, &self.kafka, &self.cluster, &group)
                .await?;
        }
        let stored = agents.update(&name, |agent| change(agent).map(|()| agent.clone()));
        let agent = in_time(stored).await?;
        let event = Entry::new(TraceKind::AgentChanged, &name, reason).by(by);
        self.trace.change(event.with("what", Some(what)));
        Ok(self.agent_view(&agent))
    }

    /// Scores the run again, and returns when it began too. A refusal lists all unmet requirements.
    async fn evidence(
        &self,
        name: &str,
        backtest: &str,
        by: &str,
    ) -> Result<(Promotion, Timestamp), Problem> {
        let run = self.backtests.get(backtest).await?;
        if !is_same_agent(&run.agent, name) {
            return Err(conflict(format!(
                "it is not promoted: that backtest is of {}",
                run.agent
            )));
        }
        let score = self.score(&run).await?;
        let Some(iq) = score.iq.filter(|_| score.missing.is_empty()) else {
            let missing = score.missing.join("; ");
            return Err(conflict(format!("it is not promoted: {missing}")));
        };
        let promotion = Promotion {
            agent_version: run.agent_version,
            backtest: run.id,
            iq,
            cases: score.cases,
            by: by.to_owned(),
            at: Timestamp::now(),
        };
        Ok((promotion, run.started_at))
    }

    /// The agent's latest calls captured at gateways, newest first.
    pub async fn calls(&self, agent: &str) -> Result<Vec<Capture>, Problem> {
        let (_permit, mut calls) = (self.read_permit()?, std::collections::VecDeque::new());
        let on_record = self.trust.spelling(agent);
        let topic = captures_topic(self.kafka.topics());
        let key = on_record.as_deref().unwrap_or(agent);
        self.scan(topic, Start::Last(DEPTH), key, |record| {
            if let Ok(call) = serde_json::from_slice(record.value.as_deref().unwrap_or_default()) {
                calls.push_front(call);
                calls.truncate(MOST_CALLS);
            }
            Ok(())
        })
        .await?;
        Ok(calls.into())
    }
}
