//! `thymus send`: publishes tasks and waits for their results.

mod awaited;
mod remote;
mod tally;

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, select_all};
use futures_util::stream::{FuturesUnordered, StreamExt};
use thymus_core::ANONYMOUS;
use thymus_kafka::{
    Cluster, Encoder, IN_MEMORY_TOPIC_BYTES, Kafka, Outgoing, SEND_TAG, Start, Tail, Tailed,
};
use thymus_messages::{BadMessage, ErrorCode, Privacy, Status, Task, TaskResult, limits};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use self::awaited::{Awaited, Name, Sent, critical_tag, tag_of};
use self::tally::SendSummary;
use crate::api::Api;
use crate::cli::Options;
use crate::config::Config;
use crate::exit::Outcome;
use crate::task_file::{Entry, TaskSource};

const MOST_AWAITED: usize = 100_000;
const MOST_UNACKNOWLEDGED: usize = 256;
const HINT_AFTER: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: TaskSource,
    /// The agent of tasks that name none
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Keep every task on local models
    #[arg(long)]
    local: bool,
    /// Have every answer verified before it is released
    #[arg(long)]
    critical: bool,
    /// What the answers are checked against, beside each task's own evidence
    #[arg(long, value_name = "TEXT", requires = "critical")]
    evidence: Vec<String>,
    /// After a pause, go on waiting for what the reviewer decides
    #[arg(long)]
    wait_for_review: bool,
    /// Give tasks that have no deadline this long, such as 30s
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    deadline: Option<Duration>,
    /// Stop waiting after this long without a result
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "10m")]
    timeout: Duration,
    /// Only publish
    #[arg(long)]
    no_wait: bool,
    /// One of router.agent_topics, in place of the shared tasks topic
    #[arg(long)]
    topic: Option<String>,
}

impl Args {
    /// Gives `task` what the flags say, and `id` if it has none.
    fn fill_in(&self, task: &mut Task, id: &str) {
        task.id.get_or_insert_with(|| id.to_owned());
        task.agent = task.agent.take().or_else(|| self.agent.clone());
        task.deadline = task
            .deadline
            .or_else(|| self.deadline.map(|time| jiff::Timestamp::now() + time));
        task.critical |= self.critical;
        task.evidence.extend_from_slice(&self.evidence);
        if self.local {
            task.privacy = Privacy::Local;
        }
    }
}

/// The result of a row that is no task.
fn rejection(bad: BadMessage, id: String) -> TaskResult {
    TaskResult::new(
        bad.id.unwrap_or(id),
        bad.agent.unwrap_or_else(|| ANONYMOUS.to_owned()),
    )
    .with_error(bad.code, bad.message)
}

/// A bare number is seconds.
fn parse_time(text: &str) -> Result<Duration, String> {
    let time = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
        .map_err(|error| error.to_string())?;
    if time > Duration::from_secs(30 * 86_400) {
        Err("the most is 30d".to_owned())
    } else {
        Ok(time)
    }
}

/// A task, and whether the broker took it.
type Acknowledged = (Name, Sent, Result<(), String>);

struct Sender<'a> {
    args: &'a Args,
    kafka: &'a Kafka,
    cluster: Cluster,
    encoder: &'a Encoder<Task>,
    /// Keeps the ids that are made up here apart from those of other runs.
    run: u64,
    tails: Vec<(String, Tail)>,
    awaited: Awaited,
    unacknowledged: FuturesUnordered<LocalBoxFuture<'a, Acknowledged>>,
    tally: SendSummary<'a>,
}

pub async fn run(options: &Options, args: Args) -> Result<Outcome> {
    if Api::is_only_way(options) {
        return remote::run(options, &args).await;
    }
    let config = Config::load_for_client(options)?;
    let kafka = config.connect()?;
    let entries = tokio::task::block_in_place(|| args.source.open(&[], &config.router.privacy))?;
    let cluster = kafka.cluster().await?;
    let topic = args.topic.clone().unwrap_or_else(|| kafka.topics().tasks());
    cluster.partitions(&topic)?;
    let encoder = kafka.codec().encoder(topic).await?;

    let (read, mut entries_read) = mpsc::channel(64);
    std::thread::spawn(move || {
        entries
            .into_iter()
            .try_for_each(|entry| read.blocking_send(entry).ok())
    });
    let mut sender = Sender {
        args: &args,
        kafka: &kafka,
        cluster,
        encoder: &encoder,
        run: fastrand::u64(..1 << 40),
        tails: Vec::new(),
        awaited: Awaited::default(),
        unacknowledged: FuturesUnordered::new(),
        tally: SendSummary::new(options, &args.source),
    };
    // An agent with a result topic of its own may not be allowed to read the shared one.
    let shared = kafka.topics().results();
    let own = args
        .topic
        .as_deref()
        .and_then(|topic| config.router.result_topic_of(topic));
    if own.is_none() || sender.cluster.topics.contains_key(&shared) {
        sender.listen(&shared).await?;
    }
    if let Some(own) = own {
        sender.listen(own).await?;
    }
    sender.pump(&mut entries_read).await?;
    Ok(sender.tally.finish())
}

impl Sender<'_> {
    async fn pump(&mut self, entries: &mut mpsc::Receiver<Entry>) -> Result<()> {
        let (mut reading, mut heard, mut hinted) = (true, Instant::now(), false);
        while reading || !self.awaited.is_empty() {
            let may_send = reading && self.has_room();
            let idle = self.awaited.is_empty();
            let listening = !self.tails.is_empty();
            let tails = &mut self.tails;
            tokio::select! {
                entry = entries.recv(), if may_send => match entry {
                    Some(entry) => self.publish(entry).await?,
                    None => reading = false,
                },
                Some(acknowledged) = self.unacknowledged.next() => {
                    self.acknowledged(acknowledged)?;
                    heard = Instant::now();
                }
                tailed = async { select_all(tails.iter_mut().map(|(_, tail)| tail.next().boxed())).await.0 }, if listening => {
                    if self.hear(tailed?).await? {
                        heard = Instant::now();
                    }
                }
                () = sleep_until(heard + HINT_AFTER), if !idle && !hinted => {
                    self.tally.note("no result for a while: the model may be slow, or it, the router or the verifier may be down. `thymus doctor` checks");
                    hinted = true;
                }
                () = sleep_until(heard + self.args.timeout), if !idle => return self.give_up(reading),
            }
            if idle {
                heard = Instant::now();
            }
        }
        Ok(())
    }

    /// The in-memory broker would refuse the rest of a file that is larger than a topic's memory.
    fn has_room(&self) -> bool {
        let paced = self.cluster.in_memory && self.awaited.bytes() >= IN_MEMORY_TOPIC_BYTES / 4;
        !paced
            && self.awaited.len() < MOST_AWAITED
            && self.unacknowledged.len() < MOST_UNACKNOWLEDGED
    }

    /// Starts to read `topic` from its present end, if it is not read yet.
    async fn listen(&mut self, topic: &str) -> Result<()> {
        if !self.args.no_wait && self.tails.iter().all(|(name, _)| name != topic) {
            let (group, topics) = (self.kafka.topics().named("cli"), vec![topic.to_owned()]);
            let tail = Tail::open(self.kafka, &self.cluster, &group, topics, Start::End).await?;
            self.tails.push((topic.to_owned(), tail));
        }
        Ok(())
    }

    async fn publish(&mut self, Entry { line, task }: Entry) -> Result<()> {
        self.tally.count_read();
        let id = format!("{:010x}-{line}", self.run);
        let (task, value) = match task.and_then(|task| self.complete(task, &id)) {
            Ok(ready) => ready,
            Err(bad) => return self.tally.show(&rejection(bad, id)),
        };
        if let Some(topic) = &task.reply_to
            && self.cluster.topics.contains_key(topic)
        {
            self.listen(topic).await?;
        }
        // A bound topic sets the agent, so only the id can be matched then.
        let agent = task.agent.unwrap_or_else(|| ANONYMOUS.to_owned());
        let name = Name {
            id: task.id.unwrap_or(id),
            agent: self.args.topic.is_none().then_some(agent),
        };
        let tag = task.metadata.get(SEND_TAG).and_then(|tag| tag.as_str());
        let sent = Sent {
            tag: tag.map(str::to_owned),
            has_reply_topic: task.reply_to.is_some(),
            bytes: value.len(),
        };
        self.awaited.add(name.clone(), sent.clone());
        // Tasks of one session share a key, which keeps them in order. Its name may be a secret,
        // and keys show in tools.
        let key = task
            .session
            .map(|session| thymus_router::session_key(&session));
        let (producer, topic) = (self.kafka.producer(), self.encoder.topic());
        let mut published = async move {
            let record = Outgoing::new(topic, key.as_deref().map(str::as_bytes), Some(&value));
            let outcome = producer.enqueue(record).await.outcome().await;
            (name, sent, outcome.map_err(|error| error.to_string()))
        }
        .boxed_local();
        // The first poll queues the record, so the file's order is the topic's.
        match (&mut published).now_or_never() {
            Some(acknowledged) => self.acknowledged(acknowledged)?,
            None => self.unacknowledged.push(published),
        }
        Ok(())
    }

    fn complete(&self, mut task: Task, id: &str) -> Result<(Task, Vec<u8>), BadMessage> {
        let has_own_id = task.id.is_some();
        self.args.fill_in(&mut task, id);
        // A critical task is tagged even if nobody waits, since a later run may wait for its result.
        if has_own_id && task.critical {
            let tag = critical_tag(&task, self.args.topic.as_deref());
            task.metadata.insert(SEND_TAG.to_owned(), tag.into());
        } else if has_own_id && !self.args.no_wait {
            task.metadata
                .insert(SEND_TAG.to_owned(), tag_of(&id).into());
        }
        let bad = match self.encoder.encode(&task) {
            Ok(value) if value.len() <= limits::MESSAGE_BYTES => return Ok((task, value)),
            Ok(value) => BadMessage::too_large(value.len()),
            Err(bad) => bad,
        };
        Err(BadMessage {
            id: task.id,
            agent: task.agent,
            ..bad
        })
    }

    fn acknowledged(&mut self, (name, sent, outcome): Acknowledged) -> Result<()> {
        match outcome {
            Err(why) if self.awaited.remove(&name, &sent) => self.tally.show(
                &name
                    .result()
                    .with_error(ErrorCode::Unavailable, format!("not published: {why}")),
            ),
            Ok(()) if self.args.no_wait && self.awaited.remove(&name, &sent) => {
                self.tally.show_published(&name.id)
            }
            _ => Ok(()),
        }
    }

    /// Returns whether it was a result that was awaited.
    async fn hear(&mut self, tailed: Tailed) -> Result<bool> {
        let Tailed::Record(record) = tailed else {
            return Ok(false);
        };
        let Ok(mut result) = self.kafka.codec().decode::<TaskResult>(&record).await else {
            return Ok(false);
        };
        if let Some(tag) = record.header_as::<String>(SEND_TAG) {
            result.metadata.insert(SEND_TAG.to_owned(), tag.into());
        }
        let name = Name {
            id: result.id.clone(),
            agent: self.args.topic.is_none().then(|| result.agent.clone()),
        };
        let Some(sent) = self.awaited.find(&name, &result) else {
            return Ok(false);
        };
        if result.status == Status::Paused && self.args.wait_for_review {
            self.tally.note(&format!(
                "an answer waits for the review {}",
                result.review_id.unwrap_or_default()
            ));
            return Ok(false);
        }
        self.awaited.remove(&name, &sent);
        result.metadata.shift_remove(SEND_TAG);
        self.tally.show(&result).map(|()| true)
    }

    fn give_up(&mut self, unsent_rows: bool) -> Result<()> {
        let waited = humantime::format_duration(self.args.timeout);
        let why = format!(
            "no result came within {waited}; the task may still be answered. Raise --timeout, or run `thymus doctor`"
        );
        for name in self.awaited.drain() {
            self.tally
                .show(&name.result().with_error(ErrorCode::Unavailable, &why))?;
        }
        if unsent_rows {
            self.tally.note("the rest of the file was not sent");
        }
        Ok(())
    }
}
