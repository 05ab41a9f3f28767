//! Searches the trace log: the latest events in memory, or the topic itself.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use thymus_api::logs::{TraceMatches, TraceQuery};
use thymus_kafka::{Start, Tailed};
use thymus_messages::{ErrorCode, TraceEvent};
use thymus_runtime::Problem;
use tokio::sync::Semaphore;

use crate::Console;
use crate::feeds::is_routine;
use crate::filter::Words;

/// How far back a search of the topic begins, unless it is given a time.
const DEPTH: i64 = 2_000_000;
const MAX_WAIT: Duration = Duration::from_secs(25);
static SEARCHES: Semaphore = Semaphore::const_new(2);

pub(crate) struct Query {
    words: Words,
    kind: Option<String>,
    changes: bool,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    limit: usize,
    all: bool,
}

impl Query {
    pub fn new(asked: TraceQuery) -> Result<Self, Problem> {
        Ok(Self {
            words: Words::new(asked.q)?,
            kind: asked.kind.map(|kind| kind.to_ascii_uppercase()),
            changes: asked.changes,
            since: asked.since,
            until: asked.until,
            limit: asked.limit.unwrap_or(100),
            all: asked.all,
        })
    }

    fn matches(&self, event: &TraceEvent) -> bool {
        let fields = [
            &event.kind,
            &event.service,
            &event.actor,
            &event.subject,
            &event.reason,
        ];
        let texts = (fields.into_iter().chain(&event.trace_id)).chain(event.details.values());
        self.kind.as_ref().is_none_or(|kind| *kind == event.kind)
            && !(self.changes && is_routine(event))
            && self.since.is_none_or(|since| event.at >= since)
            && self.until.is_none_or(|until| event.at <= until)
            && self.words.are_in(texts.map(String::as_str))
    }

    /// A quick filter that avoids decoding most records. Avro and JSON both store plain text as is.
    fn may_match(&self, bytes: &mut [u8]) -> bool {
        let is_there =
            |bytes: &[u8], text: &String| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        let is_plain = |term: &&String| {
            term.bytes()
                .all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        self.kind.iter().all(|kind| is_there(bytes, kind)) && {
            bytes.make_ascii_lowercase();
            self.words
                .0
                .iter()
                .filter(is_plain)
                .all(|term| is_there(bytes, term))
        }
    }
}

struct Newest(BTreeMap<(Timestamp, String), TraceEvent>, usize);

impl Newest {
    fn offer(&mut self, event: &TraceEvent) {
        let oldest = self.0.keys().next();
        if self.0.len() < self.1 || oldest.is_some_and(|(at, _)| *at <= event.at) {
            self.0.insert((event.at, event.id.clone()), event.clone());
        }
        if self.0.len() > self.1 {
            self.0.pop_first();
        }
    }
}

impl Console {
    pub(crate) async fn search(&self, query: &Query) -> Result<TraceMatches, Problem> {
        let (mut newest, mut searched) = (Newest(BTreeMap::new(), query.limit), 0);
        let complete = if query.all {
            let _permit = SEARCHES.try_acquire().map_err(|_| {
                Problem::new(
                    ErrorCode::Overloaded,
                    "two searches of the whole log are running; try again shortly",
                )
            })?;
            let ended =
                tokio::time::timeout(MAX_WAIT, self.scan(query, &mut newest, &mut searched)).await;
            ended
                .ok()
                .transpose()
                .map_err(|error| Problem::new(ErrorCode::Unavailable, format!("{error:#}")))?
                .is_some()
        } else {
            self.feeds
                .recent
                .lock()
                .all()
                .inspect(|_| searched += 1)
                .filter(|event| query.matches(event))
                .for_each(|event| newest.offer(event));
            true
        };
        Ok(TraceMatches {
            events: newest.0.into_values().rev().collect(),
            searched,
            complete,
        })
    }

    async fn scan(
        &self,
        query: &Query,
        newest: &mut Newest,
        searched: &mut u64,
    ) -> anyhow::Result<()> {
        let topic = self.kafka.topics().trace();
        let start = match query.since {
            Some(since) => Start::Since(since.as_millisecond().max(0)),
            None => Start::Last(DEPTH / self.cluster.partitions(&topic)?.max(1) as i64),
        };
        let (mut tail, mut copy) = (self.tail(topic, start).await, Vec::new());
        while let Tailed::Record(record) = tail.next().await? {
            *searched += 1;
            let value = record.value.as_deref().unwrap_or_default();
            value.clone_into(&mut copy);
            if query.may_match(&mut copy)
                && let Some(event) = self.trace_event(&record).await
                && query.matches(&event)
            {
                newest.offer(&event);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use thymus_api::FromJson;

    use super::*;

    #[test]
    fn the_quick_look_never_loses_an_event_that_matches() {
        let event = json!({
            "id": "1", "at": "2030-01-01T00:00:00Z", "kind": "AMBER_RAISED", "service": "breaker",
            "actor": "Zoë", "subject": "Ledger", "reason": "said \"no\"",
            "details": {"alert": "a\\b"},
        });
        for (asked, is_found) in [
            (json!({"q": "LEDGER amber"}), true),
            (
                json!({"q": "\"no\" a\\b zoë", "kind": "amber_raised"}),
                true,
            ),
            (json!({"q": "ledger search"}), false),
            (json!({"q": "subject"}), false),
            (json!({"kind": "AMBER"}), false),
            (json!({"until": "2029-01-01T00:00:00Z"}), false),
        ] {
            let query = Query::new(TraceQuery::from_json(asked.clone()).unwrap()).unwrap();
            assert_eq!(
                query.matches(&serde_json::from_value(event.clone()).unwrap()),
                is_found,
                "{asked}"
            );
            assert!(
                !is_found || query.may_match(&mut event.to_string().into_bytes()),
                "{asked}"
            );
        }
    }
}
