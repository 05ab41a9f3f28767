//! A history, sorted by task and by fault.

use std::collections::BTreeMap;

use thymus_breaker::Millis;

use crate::history::{Entry, Event, Fault, Replica, Server, Work};

/// Faults that ended this long before a violation are shown with it.
const AROUND: Millis = 20_000;

pub(super) struct Record<'a> {
    pub entries: &'a [Entry],
    pub began: Millis,
    pub cool_down: Millis,
    pub jobs: BTreeMap<u64, Job<'a>>,
    pub faults: Vec<Span>,
}

/// A task or a call.
pub(super) struct Job<'a> {
    pub n: u64,
    pub sent: Millis,
    pub work: Work,
    pub agent: &'a str,
    pub to: Option<Replica>,
    /// All that followed.
    pub entries: Vec<&'a Entry>,
}

/// A fault's time. One that was never healed ends with time itself.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub fault: Fault,
    pub from: Millis,
    pub to: Millis,
}

pub(super) fn faults(entries: &[Entry]) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    for Entry { at, event } in entries {
        match *event {
            Event::Fault { fault } => spans.push(Span {
                fault,
                from: *at,
                to: Millis::MAX / 2,
            }),
            Event::Healed { fault } => {
                if let Some(span) = spans.iter_mut().rfind(|span| span.fault == fault) {
                    span.to = *at;
                }
            }
            _ => {}
        }
    }
    spans
}

impl<'a> Record<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let mut record = Self {
            entries,
            began: 0,
            cool_down: 0,
            jobs: BTreeMap::new(),
            faults: faults(entries),
        };
        for entry in entries {
            match entry.event {
                Event::Began { cool_down, .. } => {
                    (record.began, record.cool_down) = (entry.at, cool_down)
                }
                Event::Sent {
                    n,
                    work,
                    ref agent,
                    to,
                } => {
                    record.jobs.insert(
                        n,
                        Job {
                            n,
                            sent: entry.at,
                            work,
                            agent,
                            to,
                            entries: Vec::new(),
                        },
                    );
                }
                Event::Accepted { n, .. }
                | Event::Result { n, .. }
                | Event::Answered { n, .. }
                | Event::Broken { n, .. }
                | Event::Arrived { n: Some(n), .. }
                | Event::Cleared { n, .. }
                | Event::Released { n, .. } => {
                    if let Some(job) = record.jobs.get_mut(&n) {
                        job.entries.push(entry);
                    }
                }
                _ => {}
            }
        }
        record
    }

    pub fn doing(&self, work: Work) -> impl Iterator<Item = &Job<'a>> {
        self.jobs.values().filter(move |job| job.work == work)
    }

    /// Whether `replica` was killed, or not yet started again, at some time from `from` to `to`.
    pub fn was_killed(&self, replica: Replica, from: Millis, to: Millis) -> bool {
        self.faults
            .iter()
            .any(|span| span.fault == Fault::Kill(replica) && span.from <= to && from <= span.to)
    }

    /// `at`, in seconds since the load began.
    pub fn clock(&self, at: Millis) -> String {
        format!("{:.3} s", (at as f64 - self.began as f64) / 1000.0)
    }

    /// For a violation's message: the events of the job `n`, and the faults around `at`.
    pub fn around(&self, at: Millis, n: Option<u64>) -> String {
        let (mut text, mut last) = (String::new(), at);
        if let Some(job) = n.and_then(|n| self.jobs.get(&n)) {
            let to = job
                .to
                .map_or("Kafka".to_owned(), |replica| replica.to_string());
            text += &format!(
                "  {}: {:?} {} of {} was sent to {to}\n",
                self.clock(job.sent),
                job.work,
                job.n,
                job.agent
            );
            for entry in &job.entries {
                text += &format!("  {}: {:?}\n", self.clock(entry.at), entry.event);
                last = last.max(entry.at);
            }
        }
        for span in self
            .faults
            .iter()
            .filter(|span| span.from <= last + 1000 && at <= span.to + AROUND)
        {
            text += &format!(
                "  {} to {}: {:?}\n",
                self.clock(span.from),
                self.clock(span.to.min(self.entries.last().map_or(0, |entry| entry.at))),
                span.fault
            );
        }
        text
    }
}

impl Job<'_> {
    /// When it reached which server, and whether that made it fail.
    pub fn arrivals(&self) -> impl Iterator<Item = (Millis, Server, bool)> {
        self.entries.iter().filter_map(|entry| match entry.event {
            Event::Arrived { server, failed, .. } => Some((entry.at, server, failed)),
            _ => None,
        })
    }

    /// When it got an outcome that nothing need follow.
    pub fn ended(&self) -> Option<Millis> {
        let is_final = |entry: &&&Entry| match &entry.event {
            Event::Result { status, .. } => status != "paused",
            event => matches!(event, Event::Answered { .. } | Event::Broken { .. }),
        };
        self.entries.iter().find(is_final).map(|entry| entry.at)
    }

    pub fn is_broken(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| matches!(entry.event, Event::Broken { .. }))
    }

    pub fn has_ended(&self) -> bool {
        self.ended().is_some()
    }
}
