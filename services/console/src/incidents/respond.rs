//! Operators' changes to an incident: notes, the checklist, and closing it.

use std::time::Duration;

use jiff::Timestamp;
use thymus_api::incidents::{DutyChange, IncidentDetail, NewNote, PostMortem};
use thymus_incidents::{Closing, Incident, Note, Number};
use thymus_kafka::Entry;
use thymus_messages::{ErrorCode, TraceKind, limits};
use thymus_runtime::auth::Caller;
use thymus_runtime::{Problem, in_time};

use super::changed;
use crate::Console;

const NOTE_BYTES: usize = 1000;
const FINDING_BYTES: usize = 4000;
/// The same person's same note within this time is a double click or a retry.
const REPEAT_WINDOW: Duration = Duration::from_secs(10);

impl Console {
    pub(crate) async fn add_note(
        &self,
        number: Number,
        caller: &Caller,
        note: NewNote,
    ) -> Result<IncidentDetail, Problem> {
        let (by, now) = (self.signer(caller, note.by)?, Timestamp::now());
        let text = self.needed_words("text", note.text, NOTE_BYTES)?;
        let event = changed(number, "a note was added").by(&by);
        let is_same_recent_note = |note: &Note| {
            note.text == text && note.by.as_ref() == Some(&by) && note.at + REPEAT_WINDOW > now
        };
        let add = |incident: &mut Incident| {
            if !incident.timeline.iter().any(is_same_recent_note) {
                incident.note(now, Some(&by), text.clone());
            }
        };
        self.respond(number, event, add).await
    }

    pub(crate) async fn assign(
        &self,
        number: Number,
        caller: &Caller,
        change: DutyChange,
    ) -> Result<IncidentDetail, Problem> {
        let (by, duty, done) = (self.signer(caller, change.by)?, change.duty, change.done);
        let owner = self.words("owner", change.owner, limits::NAME_BYTES)?;
        if owner.is_none() && done.is_none() {
            return Err(Problem::invalid("give an `owner`, or `done`"));
        }
        let event = changed(number, "the checklist changed")
            .by(&by)
            .with("duty", Some(duty))
            .with("owner", owner.as_ref())
            .with("done", done);
        self.respond(number, event, |incident| {
            incident.assign(duty, owner.as_deref(), done, &by, Timestamp::now())
        })
        .await
    }

    pub(crate) async fn close(
        &self,
        number: Number,
        caller: &Caller,
        given: PostMortem,
    ) -> Result<IncidentDetail, Problem> {
        let by = self.signer(caller, given.by)?;
        let finding = |name, text| self.words(name, text, FINDING_BYTES);
        let root_cause = finding("root_cause", Some(given.root_cause))?;
        let prevention = finding("prevention", Some(given.prevention))?;
        let (root_cause, prevention) = root_cause.zip(prevention).ok_or_else(|| {
            Problem::invalid("closing an incident needs a `root_cause` and a `prevention`")
        })?;
        let reason: String = root_cause.chars().take(500).collect();
        let event = Entry::new(TraceKind::IncidentClosed, number.to_string(), reason).by(&by);
        let closing = Closing {
            by,
            at: Timestamp::now(),
            root_cause,
            prevention,
            impact: finding("impact", given.impact)?,
            fix: finding("fix", given.fix)?,
            lesson: finding("lesson", given.lesson)?,
        };
        self.respond(number, event, |incident| incident.close(closing.clone()))
            .await
    }

    async fn respond(
        &self,
        number: Number,
        event: Entry,
        mut change: impl FnMut(&mut Incident),
    ) -> Result<IncidentDetail, Problem> {
        self.incidents.store.sync().await?;
        let stored = self.change(number, |incident| {
            if let Some(Closing { by, .. }) = &incident.closing {
                let why = format!("{by} has closed {number}, so it no longer changes");
                return Err(Problem::new(ErrorCode::Conflict, why));
            }
            change(incident);
            Ok(())
        });
        in_time(stored).await?;
        self.trace.change(event);
        self.show_incident(number, true).await
    }
}
