//! A replica's part in chaos: it applies the leases that it has opted in to, and reports their
//! hits.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use thymus_core::{is_listed, now};
use thymus_faults::{Counts, Effect, Faults, Lease, LeaseRecords};
use thymus_kafka::{Cluster, Kafka, Outgoing};
use thymus_runtime::metrics::{IntGaugeVec, gauge};
use tokio::sync::{mpsc, watch};

use super::LeaseStore;

const TICK: Duration = Duration::from_millis(500);
/// While Kafka is away, counts past these are dropped.
const UNSENT: usize = 256;

static ACTIVE: std::sync::LazyLock<IntGaugeVec> = std::sync::LazyLock::new(|| {
    gauge(
        "thymus_chaos_faults",
        "Leases that this replica obeys now.",
        &["service"],
    )
});

/// Returns once it knows the leases, or at once if the service has not opted in to any. It then
/// obeys them until the process ends.
pub async fn obey(
    kafka: &Kafka,
    cluster: &Cluster,
    group: &str,
    replica: &str,
    faults: &Arc<Faults>,
) -> Result<()> {
    if !faults.opt_in().concerns(faults.service()) {
        return Ok(());
    }
    let store = LeaseStore::follow(kafka, cluster, group).await?;
    let (own, faults) = (kafka.clone(), faults.clone());
    let service = faults.service().to_owned();
    apply(kafka, &store, replica, &service, move |leases| {
        take_up(&own, &faults, leases)
    });
    kafka.lifecycle().background("chaos leases", async move {
        let _store = store;
        std::future::pending().await
    });
    Ok(())
}

/// Hands the leases in force to `take_up`, now and until the process ends, and reports the counts
/// that it returns.
pub fn apply(
    kafka: &Kafka,
    store: &LeaseStore,
    replica: &str,
    service: &str,
    take_up: impl Fn(&BTreeMap<String, Lease>) -> Vec<(String, Counts)> + Send + 'static,
) {
    let (unsent, mut sending) = mpsc::channel(UNSENT);
    let (mut orders, active) = (store.orders(), ACTIVE.with_label_values(&[service]));
    let mut reported = HashMap::new();
    let mut look = move |orders: &mut watch::Receiver<LeaseRecords>| {
        let leases = orders.borrow_and_update().in_force(now());
        let mut counts = take_up(&leases);
        active.set(counts.iter().filter(|(_, counts)| !counts.ended).count() as i64);
        // The first report, of no hits, tells the injector that the lease has been applied.
        counts.retain(|(key, counts)| {
            reported.get(key) == Some(counts)
                || unsent.try_send((key.clone(), counts.clone())).is_ok()
        });
        reported = counts.into_iter().collect();
    };
    look(&mut orders);
    kafka.lifecycle().background("chaos faults", async move {
        loop {
            tokio::time::timeout(TICK, orders.changed())
                .await
                .unwrap_or(Ok(()))?;
            look(&mut orders);
        }
    });
    let producer = kafka.producer().clone();
    let topic = super::hits_topic(kafka.topics());
    let replica = replica.to_owned();
    kafka.lifecycle().background("chaos hits", async move {
        while let Some((lease, counts)) = sending.recv().await {
            let key = format!("{lease}/{replica}");
            let value = serde_json::to_vec::<Counts>(&counts)?;
            producer
                .publish(Outgoing::new(&topic, Some(key.as_bytes()), Some(&value)))
                .await?;
        }
        Ok(())
    });
}

fn take_up(
    kafka: &Kafka,
    faults: &Faults,
    leases: &BTreeMap<String, Lease>,
) -> Vec<(String, Counts)> {
    let (mut counts, own) = (faults.obey(leases), faults.service());
    let throttle = leases.iter().find_map(|(key, lease)| match &lease.effect {
        Effect::Throttle {
            service,
            records_per_second,
        } if service == own && is_listed(&faults.opt_in().services, own) => {
            Some((key, *records_per_second, lease.until))
        }
        _ => None,
    });
    match throttle {
        Some((key, rate, until)) => {
            kafka
                .throttle()
                .set(rate, Duration::from_millis(until.saturating_sub(now())));
            counts.push((key.clone(), Counts::default()));
        }
        None => kafka.throttle().lift(),
    }
    counts
}
