//! No new call passes during a lockdown, beyond the delay that `docs/lockdowns.md` states.

use thymus_breaker::Millis;

use super::Finding;
use super::record::{self, Job, Record, Span};
use crate::history::{Entry, Event, Fault, Replica, Service, Work};

/// From when a sentinel shows a lockdown, or from when a replica runs and reaches Kafka again.
const DELAY: Millis = 3000;
/// In its place after the loss of a broker, and from when Kafka has elected another leader.
const FAILOVER: Millis = 10_000;
/// The least that an election is given: the brokers' session time-out, and the choice of a controller.
const ELECTION: Millis = 10_000;

/// What can hold a lockdown up on its way to a replica.
struct Hindrances {
    faults: Vec<Span>,
    stalls: Vec<(Millis, Millis)>,
    /// The time of each broker's loss, and when Kafka had other leaders.
    losses: Vec<(Span, Millis)>,
}

impl Hindrances {
    fn of(entries: &[Entry]) -> Self {
        let stall = |entry: &Entry| match entry.event {
            Event::Stalled { from } => Some((from, entry.at)),
            _ => None,
        };
        let faults = record::faults(entries);
        let is_broker =
            |span: &&Span| matches!(span.fault, Fault::KillBroker(_) | Fault::FreezeBroker(_));
        let losses = faults
            .iter()
            .filter(is_broker)
            .map(|span| (*span, elected(entries, span.from)))
            .collect();
        Self {
            faults,
            stalls: entries.iter().filter_map(stall).collect(),
            losses,
        }
    }

    /// By when `replica` must have stopped for a lockdown that stood at `engaged`. A kill is no excuse.
    fn stops_by(&self, replica: Replica, engaged: Millis) -> Millis {
        let is_own = |span: &&Span| match span.fault {
            Fault::Freeze(frozen) => frozen == replica,
            Fault::CutOff => Replica::RELAYED.contains(&replica),
            _ => false,
        };
        let own = self
            .faults
            .iter()
            .filter(is_own)
            .map(|span| (span.from, span.to));
        let away: Vec<_> = own.chain(self.stalls.iter().copied()).collect();
        let mut due = engaged + DELAY;
        loop {
            let back = away
                .iter()
                .filter(|(from, _)| *from <= due)
                .fold(engaged, |back, (_, to)| back.max(*to));
            let lost = self
                .losses
                .iter()
                .filter(|(span, _)| span.from <= due && back <= span.to);
            let later = lost.fold(back + DELAY, |due, (_, elected)| {
                due.max(back.max(*elected) + FAILOVER)
            });
            if later <= due {
                return due;
            }
            due = later;
        }
    }

    /// A Kafka task may be taken by either router.
    fn binds(&self, to: Option<Replica>, engaged: Millis) -> Millis {
        let [first, second] = to.map_or(Service::Router.replicas(), |replica| [replica; 2]);
        self.stops_by(first, engaged)
            .max(self.stops_by(second, engaged))
    }
}

/// Every broker has a copy of the tasks, so none is acknowledged after a loss at `lost` until Kafka
/// has moved on without it.
fn elected(entries: &[Entry], lost: Millis) -> Millis {
    let later = &entries[entries.partition_point(|entry| entry.at < lost + 1000)..];
    let first = later.iter().find_map(|entry| match entry.event {
        Event::Sent { n, to: None, .. } => Some(n),
        _ => None,
    });
    let Some(first) = first else {
        return lost + ELECTION;
    };
    let accepted = later
        .iter()
        .find(|entry| matches!(entry.event, Event::Accepted { n, .. } if n >= first));
    accepted
        .or(later.last())
        .map_or(0, |entry| entry.at)
        .max(lost + ELECTION)
}

/// By when the gateway that is never killed or cut off must have stopped.
pub(crate) fn gateway_stops_by(history: &[Entry], engaged: Millis) -> Millis {
    Hindrances::of(history).stops_by(Replica(Service::Gateway, 0), engaged)
}

pub(super) fn check(record: &Record<'_>) -> Finding {
    let (mut finding, hindrances) = (Finding::default(), Hindrances::of(record.entries));
    let (mut count, mut latest, mut latest_hindered) = (0, 0, 0);
    for Entry { at: engaged, event } in record.entries {
        let Event::Engaged { id, agent } = event else {
            continue;
        };
        let is_lift =
            |entry: &&Entry| matches!(&entry.event, Event::Lifting { id: lifted } if lifted == id);
        let lifted = record
            .entries
            .iter()
            .find(is_lift)
            .map_or(Millis::MAX, |entry| entry.at);
        // A probe names no agent.
        let is_meant = |job: &&Job<'_>| {
            agent
                .as_ref()
                .is_none_or(|agent| agent == job.agent && job.work != Work::Probe)
        };
        count += 1;
        for job in record
            .jobs
            .values()
            .filter(|job| (*engaged..lifted).contains(&job.sent))
            .filter(is_meant)
        {
            let due = hindrances.binds(job.to, *engaged);
            finding.cases += usize::from(job.sent > due && !job.is_broken());
            if !has_passed(job, lifted) {
                continue;
            }
            let longest = if due == engaged + DELAY {
                &mut latest
            } else {
                &mut latest_hindered
            };
            *longest = (job.sent - engaged).max(*longest);
            if job.sent > due {
                let (since, due) = (record.clock(*engaged), record.clock(due));
                finding.violate(
                    job.sent,
                    Some(job.n),
                    format!("it passed, though {id} stood since {since}, and bound from {due}"),
                );
            }
        }
    }
    finding.about = format!(
        "sent after the delay, in {count} lockdowns; the last to pass was sent after {latest} ms, or under a fault {latest_hindered} ms"
    );
    finding
}

fn has_passed(job: &Job<'_>, lifted: Millis) -> bool {
    job.entries
        .iter()
        .filter(|entry| entry.at < lifted)
        .any(|entry| match &entry.event {
            Event::Arrived { .. } => true,
            Event::Result { status, .. } => status == "completed",
            _ => false,
        })
}
