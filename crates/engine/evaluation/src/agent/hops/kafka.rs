//! An agent that reads requests from one topic, and writes replies to another.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use http::{Response, StatusCode};
use parking_lot::Mutex;
use thymus_http::ConnectFailure;
use thymus_kafka::{Cluster, Kafka, Outgoing, Producer, Start, Tail, Tailed};
use thymus_pipeline::{Body, Refusal};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::agent::listen::respond;

type Waiting = Arc<Mutex<HashMap<String, oneshot::Sender<Response<Body>>>>>;

/// Hands each reply to the trial whose id is its key, or its `id` field.
pub(crate) struct Mailbox {
    producer: Producer,
    waiting: Waiting,
    reader: AbortOnDropHandle<()>,
}

impl Mailbox {
    pub async fn open(kafka: &Kafka, cluster: &Cluster, group: &str, topic: &str) -> Result<Self> {
        let (mut tail, waiting) = (
            Tail::open(kafka, cluster, group, vec![topic.to_owned()], Start::End).await?,
            Waiting::default(),
        );
        let (known, reading) = (waiting.clone(), kafka.clone());
        let reader = tokio::spawn(async move {
            while let Ok(next) = tail.next().await {
                let Tailed::Record(record) = next else {
                    continue;
                };
                let reply = reading.codec().decode_any(&record).await.ok();
                let ids = [
                    record
                        .key
                        .as_deref()
                        .and_then(|key| std::str::from_utf8(key).ok()),
                    reply.as_ref().and_then(|reply| reply["id"].as_str()),
                ];
                let trial = ids
                    .into_iter()
                    .flatten()
                    .find_map(|id| known.lock().remove(id));
                if let Some(trial) = trial {
                    let _ = trial.send(match reply {
                        Some(reply) => {
                            respond(StatusCode::OK, "application/json", reply.to_string())
                        }
                        None => respond(
                            StatusCode::OK,
                            "text/plain",
                            record.value.unwrap_or_default(),
                        ),
                    });
                }
            }
        });
        Ok(Self {
            producer: kafka.producer().clone(),
            waiting,
            reader: AbortOnDropHandle::new(reader),
        })
    }

    pub async fn exchange(
        self: Arc<Self>,
        topic: String,
        id: String,
        body: String,
    ) -> Result<Response<Body>, Refusal> {
        if self.reader.is_finished() {
            return Err(Refusal::Unreachable(
                ConnectFailure::Other,
                "its topic of replies cannot be read; check the ACLs",
            ));
        }
        let (sender, reply) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            waiting.retain(|_, trial| !trial.is_closed());
            waiting.insert(id.clone(), sender);
        }
        self.producer
            .publish(Outgoing::new(
                &topic,
                Some(id.as_bytes()),
                Some(body.as_bytes()),
            ))
            .await
            .map_err(|_| Refusal::TooLarge(body.len() as u64))?;
        reply.await.map_err(|_| Refusal::Broken)
    }
}
