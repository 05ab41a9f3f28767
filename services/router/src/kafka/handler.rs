//! Takes a record from its bytes to an acknowledged result, or to its lane's parked topic.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use thymus_kafka::consumer::{Handler, Turn, Unfinished};
use thymus_kafka::{Kafka, Lines, Place, Record};
use thymus_messages::{ANONYMOUS, BadMessage, ErrorCode, Task, TaskResult};
use thymus_models::{ChatRequest, Completion};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::Outbox;
use super::parking::{self, Parking};
use crate::job::{self, Refusal};
use crate::policy::Lane;
use crate::run::{Patience, Run, Slot, Via};
use crate::{Router, RouterConfig};

/// A task whose deadline is this near waits in memory, since a long backlog would make its failure late.
const URGENT: Duration = Duration::from_secs(60);

/// A task that was in its topic for this long will not notice a few milliseconds more.
const QUEUED_MS: i64 = 250;

/// What the handlers of all lanes share.
pub(super) struct Desk {
    pub router: Arc<Router>,
    pub kafka: Kafka,
    pub config: RouterConfig,
    pub outbox: Outbox,
    /// In the order of [`Lane::ALL`].
    pub lanes: Vec<Arc<Parking>>,
    /// One task per lane and key runs at a time.
    pub running: Lines,
}

/// Handles the task topics, or one parked topic.
pub(super) struct Tasks {
    pub desk: Arc<Desk>,
    pub parked_in: Option<Lane>,
}

/// One record being handled.
struct Visit<'a> {
    desk: &'a Desk,
    record: &'a Record,
    turn: &'a mut Turn,
    run: Run<ChatRequest>,
    /// Its place among the tasks of its lane and key.
    place: Option<Place>,
    /// Kept until the result is acknowledged, so that memory stays bounded while Kafka is away.
    room: Option<SemaphorePermit<'a>>,
    may_move: bool,
}

enum End {
    Answered(Box<TaskResult>),
    Parked,
    Recalled,
}

impl Handler for Tasks {
    async fn handle(&self, record: &Record, turn: &mut Turn) -> Result<(), Unfinished> {
        let desk = &*self.desk;
        let queued = record
            .timestamp
            .is_some_and(|at| at < Timestamp::now().as_millisecond() - QUEUED_MS);
        let task = match self.read(record).await {
            Ok(task) => task,
            Err(bad) => return Err(Unfinished::Bad(Box::pin(self.reject(record, bad)).await)),
        };
        let (terms, request) = job::split(task, || record.position());
        let mut run = Run::begin(
            desk.router.clone(),
            Via::Kafka,
            record.trace_parent(),
            record.weight(),
            terms,
            request,
        );
        if let Some(reason) = self.parked_in.and_then(|_| parking::grounded_for(record)) {
            run.ground(reason);
        }
        let mut visit = Visit {
            desk,
            record,
            turn,
            run,
            place: None,
            room: None,
            may_move: self.parked_in.is_none() || parking::may_move(record),
        };
        let result = match visit.serve(self.parked_in).await {
            Ok(End::Answered(result)) => *result,
            Ok(End::Parked) => return Ok(()),
            Ok(End::Recalled) => return Err(Unfinished::Recalled),
            Err(refusal) => visit.run.refused(refusal),
        };
        let Visit { run, .. } = &visit;
        desk.outbox
            .publish(
                result,
                run.job.terms.reply_to.as_deref(),
                run.trace.onward(),
                queued,
            )
            .await
            .map_err(Unfinished::Bad)
    }

    fn assigned(&self) {
        if self.parked_in.is_none() {
            self.desk.lanes.iter().for_each(|lane| lane.inherit());
        }
    }
}

impl Tasks {
    async fn read(&self, record: &Record) -> Result<Task, BadMessage> {
        let mut task: Task = self
            .desk
            .kafka
            .codec()
            .decode(record.value.as_deref())
            .await?;
        if self.parked_in.is_some() {
            parking::restore(&mut task, record);
        }
        task.agent = self.bound_agent(record).or(task.agent);
        task.deadline.get_or_insert_with(|| {
            Timestamp::now()
                + self
                    .desk
                    .router
                    .fleet
                    .current()
                    .rules
                    .config
                    .default_deadline
        });
        if task
            .reply_to
            .as_deref()
            .is_some_and(|topic| !self.desk.outbox.allows(topic))
        {
            let bad = BadMessage::new(
                ErrorCode::Forbidden,
                "`reply_to` names a topic that is not allowed; add it to router.reply_topics",
            );
            return Err(BadMessage {
                id: task.id,
                agent: task.agent,
                ..bad
            });
        }
        Ok(task)
    }

    fn bound_agent(&self, record: &Record) -> Option<String> {
        self.desk.config.agent_topics.get(&*record.topic).cloned()
    }

    /// Tells the sender of a bad record, if it has an id to be told by.
    async fn reject(&self, record: &Record, bad: BadMessage) -> BadMessage {
        if let Some(id) = bad.id.clone() {
            let agent = self
                .bound_agent(record)
                .or_else(|| bad.agent.clone())
                .unwrap_or_else(|| ANONYMOUS.to_owned());
            let result = TaskResult::new(id, agent).with_error(bad.code, &bad.message);
            // The dead letter has the reason, even if the results topic cannot take it.
            let _ = self
                .desk
                .outbox
                .publish(result, None, record.trace_parent(), false)
                .await;
        }
        bad
    }
}

impl<'a> Visit<'a> {
    fn parking(&self, lane: Lane) -> &'a Parking {
        &self.desk.lanes[lane as usize]
    }

    async fn serve(&mut self, parked_in: Option<Lane>) -> Result<End, Refusal> {
        let lane = self.run.admit().await?;
        let mut patience = Patience::Deadline;
        let may_stay = match parked_in {
            Some(parked_in) => parked_in == lane || !self.may_move,
            None => {
                let limit = self
                    .parking(lane)
                    .patience(self.record.received + self.desk.config.park_after);
                patience = Patience::Until(limit);
                self.find_room(lane, limit).await
            }
        };
        self.place = self
            .record
            .order_key()
            .filter(|_| may_stay)
            .map(|key| self.desk.running.join((lane, key)));
        if let Some(parked_in) = parked_in {
            self.parking(parked_in).take_up(self.record);
            self.run
                .job
                .reasons
                .push("wait: the task was parked until a backend could take it".to_owned());
        }
        if !may_stay && self.park().await? {
            return Ok(End::Parked);
        }
        if !may_stay || parked_in.is_some() {
            patience = Patience::Deadline;
            self.turn.let_key_pass();
        }
        self.work(lane, patience).await
    }

    async fn find_room(&mut self, lane: Lane, limit: Instant) -> bool {
        let parking = self.parking(lane);
        if !parking.is_behind(self.record) {
            self.room = parking.room(self.record, limit).await;
            if self.room.is_none() {
                parking.note_congestion();
            }
        }
        self.room.is_some()
    }

    async fn work(&mut self, lane: Lane, mut patience: Patience) -> Result<End, Refusal> {
        let (parking, recall) = (self.parking(lane), self.turn.recall());
        loop {
            let slot = match patience {
                Patience::Until(_) => self.next_slot(lane, patience).await?,
                Patience::Deadline => match recall
                    .run_until_cancelled(self.next_slot(lane, patience))
                    .await
                {
                    Some(slot) => slot?,
                    None => return Ok(End::Recalled),
                },
            };
            let Some(slot) = slot else {
                // A lane that only shrank, because a backend was given up, is no reason to move.
                let moved = self.may_move
                    && self.run.lane()? != lane
                    && self.run.job.needs.given_up.is_empty();
                let urgent = self.run.deadline <= Instant::now() + URGENT
                    && parking.is_half_empty()
                    && !parking.is_behind(self.record);
                if moved || (patience != Patience::Deadline && !urgent) {
                    if !moved {
                        parking.note_congestion();
                    }
                    if self.park().await? {
                        return Ok(End::Parked);
                    }
                }
                patience = Patience::Deadline;
                self.step_aside();
                continue;
            };
            self.step_aside();
            if let Some((answer, attempt)) = self.run.attempt::<Completion>(slot).await? {
                let result = self
                    .run
                    .answered(attempt, answer.usage, answer.finish_reason, None);
                return Ok(End::Answered(Box::new(TaskResult {
                    output: Some(answer.text),
                    ..result
                })));
            }
            // Parking now would put it behind later tasks of its key, or forget which backends it has tried.
            if patience != Patience::Deadline {
                let stays = parking.is_behind(self.record) || self.run.has_strikes();
                patience = if stays {
                    Patience::Deadline
                } else {
                    Patience::Until(Instant::now() + self.desk.config.park_after)
                };
            }
        }
    }

    /// A task that has room of its own lets the records behind it in.
    fn step_aside(&mut self) {
        if self.room.is_some() {
            self.turn.step_aside();
        }
    }

    async fn next_slot(&mut self, lane: Lane, patience: Patience) -> Result<Option<Slot>, Refusal> {
        if let Some(place) = self.place.as_mut().filter(|place| !place.is_reached()) {
            match patience {
                Patience::Deadline => timeout_at(self.run.deadline, place.reached())
                    .await
                    .map_err(|_| self.run.past_deadline())?,
                // The task ahead may have left by being parked.
                Patience::Until(limit) => {
                    if timeout_at(limit, place.reached()).await.is_err()
                        || self.parking(lane).is_behind(self.record)
                    {
                        return Ok(None);
                    }
                }
            }
        }
        self.run.slot(patience).await
    }

    /// Returns false if the parked topic cannot take a record so large, which must then wait here.
    async fn park(&mut self) -> Result<bool, Refusal> {
        if Instant::now() >= self.run.deadline {
            return Err(self.run.past_deadline());
        }
        let (parking, turn, place) = (
            self.parking(self.run.lane()?),
            &mut *self.turn,
            &mut self.place,
        );
        let queued = || {
            *place = None;
            turn.let_key_pass();
        };
        let parked = Box::pin(parking.park(self.record, &self.run, queued));
        Ok(parked.await.is_ok())
    }
}
