//! What each service needs to know of the other services' sections.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use thymus_console::Configured;
use thymus_coordinator::Known;
use thymus_kafka::Topics;
use thymus_verifier::Dependencies;

use super::Config;
use crate::services::Service;

impl Config {
    /// What the verifier needs to know of the other sections.
    pub fn dependencies(&self) -> Dependencies {
        let backends = self.router.backends.iter();
        Dependencies {
            privacy: self.router.privacy.clone(),
            primaries: backends.map(|backend| backend.url.clone()).collect(),
            reply_topics: self.router.further_result_topics(),
            content_retention: self.kafka.content_retention,
            is_dev: self.is_dev,
            chaos: self.chaos.opt_in(),
        }
    }

    /// What the chaos injector needs to know of the other sections.
    pub fn chaos_dependencies(&self) -> thymus_chaos::Dependencies {
        let (components, backends) = (self.gateway.components.iter(), self.router.backends.iter());
        let components = components.map(|component| (component.name.clone(), "gateway"));
        let backends = backends.map(|backend| (backend.name.clone(), "router"));
        thymus_chaos::Dependencies {
            callers: components.chain(backends).collect(),
            privacy: self.router.privacy.clone(),
        }
    }

    /// The queue that gateways hand calls off to. It takes a key, except in `thymus dev`.
    pub fn hand_off_queue(&self) -> Option<&str> {
        (self.is_dev || self.playbooks.has_key()).then_some(&self.playbooks.queue)
    }

    /// The gateway's section, with the rules that it shares with the router.
    pub fn whole_gateway(&self) -> thymus_gateway::GatewayConfig {
        self.gateway.with_rules_of(&self.router.privacy)
    }

    /// What the gateway needs to know of the other sections.
    pub fn gateway_dependencies(&self) -> Result<thymus_gateway::Dependencies> {
        Ok(thymus_gateway::Dependencies {
            tuning: self.breaker.tuning()?,
            tripwire: self.sentinel.tripwire(),
            chaos: self.chaos.opt_in(),
            playbooks: self.playbooks.clone(),
            model: crate::embedder::of(&self.playbooks),
            hands_off: self.hand_off_queue().is_some(),
        })
    }

    /// The agents that have a task topic of their own.
    pub fn bound_agents(&self) -> Vec<String> {
        self.router.agent_topics.values().cloned().collect()
    }

    /// What the lab needs to know of the other sections.
    pub fn lab_dependencies(&self) -> Result<thymus_lab::Dependencies> {
        Ok(thymus_lab::Dependencies {
            router: Service::Router.local_url(self).parse()?,
            bound_agents: self.bound_agents(),
            evidence_retention: self.kafka.evidence_retention,
            playbooks: self.playbooks.clone(),
            model: crate::embedder::of(&self.playbooks),
            privacy: self.router.privacy.clone(),
            tripwire: self.sentinel.tripwire(),
        })
    }

    /// thymus's consumer groups that work through users' records, each with its service and its topics.
    pub fn queues(&self, names: &Topics) -> Vec<(&'static str, String, Vec<String>)> {
        let routers = thymus_router::queues(&self.router, names, &self.chaos.opt_in())
            .into_iter()
            .map(|(group, topics)| ("router", group, topics));
        let verifiers =
            thymus_verifier::queues(names).map(|(group, topic)| ("verifier", group, vec![topic]));
        routers.chain(verifiers).collect()
    }

    /// The topics that users publish work to.
    pub fn inputs(&self, names: &Topics) -> Vec<String> {
        let is_public = |topic: &String| !topic.starts_with(&names.named("internal."));
        self.queues(names)
            .into_iter()
            .flat_map(|(.., topics)| topics)
            .filter(is_public)
            .collect()
    }

    /// The topics of tasks, each with those that its tasks may reply to.
    fn task_topics(&self, names: &Topics) -> BTreeMap<String, Vec<String>> {
        let with_replies = |topic: String| {
            let mut replies = self.router.reply_topics.clone();
            replies.push(names.results());
            replies.extend(self.router.result_topic_of(&topic).cloned());
            (topic, replies)
        };
        let inputs = self.inputs(names).into_iter();
        let tasks = inputs.filter(|topic| *topic != names.verification_requests());
        tasks.map(with_replies).collect()
    }

    /// What the console needs to know of the other sections.
    pub fn console_dependencies(&self) -> Result<thymus_console::Dependencies> {
        let names = Topics::new(&self.kafka.topic_prefix)?;
        let mut components = BTreeMap::new();
        for component in &self.gateway.components {
            let (backups, locality) = (component.backups.keys().cloned().collect(), None);
            components.insert(component.name.clone(), Configured { backups, locality });
        }
        for backend in &self.router.backends {
            let (backups, locality) = (Vec::new(), Some(backend.locality));
            components.insert(backend.name.clone(), Configured { backups, locality });
        }
        let budgets = self.router.budgets.iter();
        Ok(thymus_console::Dependencies {
            services: Service::all()
                .map(|service| Ok((service.name().to_owned(), service.local_url(self).parse()?)))
                .collect::<Result<_>>()?,
            components,
            queues: self.queues(&names),
            inputs: self.inputs(&names),
            task_topics: self.task_topics(&names),
            rules: self.breaker.rules()?,
            budgets: budgets.map(|budget| budget.agent.clone()).collect(),
            bound_agents: self.bound_agents(),
            webhooks: self.breaker.webhooks.clone(),
            notifications: self.notifications.clone(),
            oidc: self.auth.oidc.clone(),
            chaos: self.chaos.opt_in(),
            privacy: self.router.privacy.clone(),
            tripwire: self.sentinel.tripwire(),
            content_retention: self.kafka.content_retention,
        })
    }

    /// Everything that is configured and has a breaker. One name is one breaker, so none may be used twice.
    pub fn breakers(&self) -> Result<Known> {
        let components = || self.gateway.components.iter();
        let mut known: Known = components()
            .map(|c| (c.name.clone(), c.backups.keys().cloned().collect()))
            .collect();
        for backend in &self.router.backends {
            ensure!(
                components().all(|component| component.name != backend.name),
                "`{}` is both a backend and a component, which would share a breaker; rename one",
                backend.name
            );
            known.insert(backend.name.clone(), Vec::new());
        }
        Ok(known)
    }
}
