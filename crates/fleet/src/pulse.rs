//! Sends a replica's pulses. No work ever waits for them.

use std::sync::Arc;
use std::time::Duration;

use thymus_breaker::now;
use thymus_kafka::{Access, Holds, Kafka, Outgoing, TopicSpec, Topics, TraceLog};
use thymus_pulse::{HEARTBEAT, Pulse, Tally};

const EVERY: Duration = Duration::from_secs(1);
/// A last pulse is not worth a slower stop.
const FAREWELL: Duration = Duration::from_millis(200);

/// The topic, which every service writes and consoles read.
pub fn topic(topics: &Topics, access: Access) -> TopicSpec {
    TopicSpec::new(
        topics.named("internal.console.pulses"),
        Holds::Brief,
        access,
    )
}

/// Tells consoles, until the process ends, that the replica of `trace` is there and what `tally`
/// has counted.
pub fn beat(kafka: &Kafka, trace: &TraceLog, tally: Arc<Tally>) {
    let (producer, topic) = (
        kafka.producer().clone(),
        topic(kafka.topics(), Access::Write).name,
    );
    let (service, replica, stopping) = (
        trace.service().to_owned(),
        trace.replica().to_owned(),
        kafka.lifecycle().stopping().clone(),
    );
    let send = async move |pulse: Pulse| {
        let pulse = Pulse {
            service: service.clone(),
            replica: replica.clone(),
            ..pulse
        };
        if let Ok(value) = serde_json::to_vec(&pulse) {
            let _ = producer
                .publish(Outgoing::new(
                    &topic,
                    Some(replica.as_bytes()),
                    Some(&value),
                ))
                .await;
        }
    };
    kafka.lifecycle().worker("pulse", async move {
        let beating = async {
            let (mut due, mut had_stuck) = (0, false);
            loop {
                let pulse = tally.take();
                if std::mem::replace(&mut had_stuck, pulse.stuck_count > 0)
                    || pulse != Pulse::default()
                    || now() >= due
                {
                    due = now() + HEARTBEAT;
                    send(pulse).await;
                }
                tokio::time::sleep(EVERY).await;
            }
        };
        stopping.run_until_cancelled(beating).await;
        let _ = tokio::time::timeout(
            FAREWELL,
            send(Pulse {
                leaving: true,
                ..tally.take()
            }),
        )
        .await;
        Ok(())
    });
}
