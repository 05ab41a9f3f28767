//! The health of each of thymus's own services.

use std::collections::BTreeMap;

use thymus_api::fleet::{Service, ServiceStatus};
use thymus_api::overview::{Queue, Traffic};
use thymus_core::Millis;
use thymus_faults::Effect;
use thymus_runtime::call_stats::{Ending, Work};

use crate::Console;

/// Kept short, so that a recovery shows soon.
const HEALTH_WINDOW: Millis = 5000;
const FAILING: f64 = 0.05;
const BEHIND: i64 = 100;

impl Console {
    pub(super) fn services(&self, queues: &[Queue], now: Millis) -> Vec<Service> {
        let mut reasons = BTreeMap::<String, Vec<_>>::new();
        let mut blame = |service: &str, reason: String| {
            reasons.entry(service.to_owned()).or_default().push(reason)
        };
        if self.tripwire.locks().borrow().fleet {
            ["router", "gateway"]
                .into_iter()
                .for_each(|service| blame(service, "the fleet is locked down".to_owned()));
        }
        for lease in self.leases.orders().borrow().in_force(now).into_values() {
            match lease.effect {
                Effect::Calls { at, fault, .. } => {
                    for (service, names) in &at {
                        let (share, names) = (fault.peak_share(), names.join(", "));
                        blame(
                            service,
                            format!("chaos hits {share}% of the calls to {names}"),
                        );
                    }
                }
                Effect::Throttle {
                    service,
                    records_per_second,
                } => blame(
                    &service,
                    format!("chaos slows it to {records_per_second} records a second"),
                ),
                Effect::Quota { .. } | Effect::Kafka { .. } => {}
            }
        }
        let activity = self.feeds.activity.lock();
        for (service, is_gateway) in [("router", false), ("gateway", true)] {
            let mut traffic = Traffic::default();
            let sent = activity
                .since(now.saturating_sub(HEALTH_WINDOW))
                .filter(|span| {
                    (span.calls.work == Work::ToolCall) == is_gateway
                        && span.calls.ending != Ending::Refused
                });
            sent.for_each(|span| traffic.add(span.calls, span.sum.count));
            if traffic.failing() >= FAILING {
                let percent = traffic.failing() * 100.0;
                let reason = format!("{percent:.0}% of the calls that it makes fail");
                blame(service, reason);
            }
        }
        let (heard, settings) = (activity.services(), self.settings.load());
        let hears_kafka = !activity.has_lost(self.trace.replica(), now);
        let view = |name: &String| {
            let mut reasons = reasons.remove(name).unwrap_or_default();
            let waiting: i64 = queues
                .iter()
                .filter(|queue| queue.service.as_ref() == Some(name))
                .filter_map(|queue| queue.lag)
                .sum();
            reasons.extend((waiting >= BEHIND).then(|| format!("{waiting} records wait for it")));
            let status = match heard.get(name.as_str()) {
                None => ServiceStatus::Absent,
                Some(_) if !hears_kafka => {
                    reasons = vec!["the console hears nothing from Kafka".to_owned()];
                    ServiceStatus::Unknown
                }
                Some(0) => ServiceStatus::Down,
                Some(_) if reasons.is_empty() => ServiceStatus::Healthy,
                Some(_) => ServiceStatus::Degraded,
            };
            Service {
                name: name.clone(),
                status,
                replicas: heard.get(name.as_str()).copied().unwrap_or(0),
                reasons,
            }
        };
        settings.dependencies.services.keys().map(view).collect()
    }
}
