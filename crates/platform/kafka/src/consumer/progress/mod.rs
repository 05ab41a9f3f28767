//! Which records of a partition are finished, and which its former owners still work on. There is
//! no I/O and no clock here.
//!
//! A consumer that loses a partition finishes the records that it has begun. The partition's commit
//! lists its *claim* on them, and it reports how far it is. The new owner works on all other records
//! meanwhile. It takes a claimed one only when the claim is released, or has not been renewed for a while.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;

use rangemap::RangeSet;

use super::commit::{Claim, Commit, FINISHED_BITS};
use super::run_lengths::{LONGEST_CODE, worst_bits};

/// A claim lapses when this many readings of the reports have shown no new heartbeat.
pub(super) const READINGS_TO_EXPIRE: u32 = 50;
/// An owner that left no report is most likely dead, and gets only this many.
const READINGS_TO_FIRST_REPORT: u32 = 4;
/// The owner of a lapsed claim may only have been cut off, so its reports count for this many more.
const READINGS_TO_FORGET: u32 = 300;
/// Bounds the claims in a commit when replicas die one after another.
const MOST_UNREPORTED: usize = 3;
/// A release must survive this many readings, since another former owner may overwrite it.
const READINGS_TO_CONFIRM: u32 = 3;

/// One consumer's view of one partition, from when it gets it until it has reported all.
#[derive(Debug)]
pub(super) struct Progress {
    id: u32,
    beat: u32,
    /// The offset after the last record that was read.
    position: i64,
    /// The offset and the timestamp of that record.
    last: Option<(i64, i64)>,
    finished: RangeSet<i64>,
    running: BTreeSet<i64>,
    former: Vec<FormerOwner>,
    /// At least as many bits as the finished offsets can come to take.
    bits: usize,
    is_leaving: bool,
    confirmations: u32,
}

#[derive(Debug)]
struct FormerOwner {
    claim: Claim,
    /// The readings left until the claim is forgotten.
    readings: u32,
}

impl FormerOwner {
    fn new(claim: Claim, readings_to_lapse: u32) -> Self {
        let readings = readings_to_lapse + READINGS_TO_FORGET;
        Self { claim, readings }
    }

    fn is_awaited(&self) -> bool {
        self.readings > READINGS_TO_FORGET
    }
}

/// What a reading of the reports has changed.
#[derive(Debug, Default)]
pub(super) struct ClaimChanges {
    pub has_report: bool,
    pub has_lapse: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Finished,
    /// A former owner may be working on it.
    Claimed,
    Free,
}

/// What a former owner does next.
#[derive(Debug, PartialEq)]
pub(super) enum Report {
    /// Store these reports.
    Write(Commit),
    Wait,
    /// Everything is reported. This is the partition's commit if it gets no new owner.
    Stored(Commit),
    /// No new owner is waiting for its reports.
    Dismissed,
}

impl Progress {
    /// Goes on from `commit`. After an outage, its last owner may be as alive as this consumer.
    pub fn new(id: u32, commit: Commit, after_outage: bool) -> Self {
        let (mut former, mut unreported) = (Vec::new(), 0);
        for claim in commit.claims.into_iter().rev() {
            unreported += usize::from(claim.running.is_none());
            let readings = match claim.running {
                _ if claim.is_released() => continue,
                None if unreported > MOST_UNREPORTED => continue,
                None if !after_outage => READINGS_TO_FIRST_REPORT,
                _ => READINGS_TO_EXPIRE,
            };
            // Spelt out, so that the next owner waits too, even if it saw no outage.
            let running = claim.running.or(Some(0..i64::MAX));
            former.insert(0, FormerOwner::new(Claim { running, ..claim }, readings));
        }
        Self {
            id,
            beat: 0,
            position: commit.offset,
            last: None,
            finished: commit.finished,
            running: BTreeSet::new(),
            former,
            bits: usize::MAX,
            is_leaving: false,
            confirmations: 0,
        }
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    /// Notes that a record has come, and returns whether it is the last one once more. The first
    /// record of a replaced topic may have the same offset, but was written at another time.
    pub fn is_repeat(&mut self, offset: i64, timestamp: Option<i64>) -> bool {
        let this = timestamp.map(|timestamp| (offset, timestamp));
        std::mem::replace(&mut self.last, this) == this && this.is_some()
    }

    /// Notes that a record was read. Returns false if it precedes the last one, which means that
    /// the topic was replaced or truncated, and that this view is void.
    pub fn read(&mut self, offset: i64) -> bool {
        if offset < self.position {
            return false;
        }
        // Transactions, compaction and retention leave offsets with no record.
        if offset > self.position {
            self.finished.insert(self.position..offset);
            self.bits = self.bits.saturating_add(LONGEST_CODE);
        }
        (self.position, self.bits) = (offset + 1, self.bits.saturating_add(2));
        true
    }

    pub fn status(&self, offset: i64) -> Status {
        if self.finished.contains(&offset) {
            Status::Finished
        } else if self.awaited().any(|it| it.claim.covers(offset)) {
            Status::Claimed
        } else {
            Status::Free
        }
    }

    fn awaited(&self) -> impl Iterator<Item = &FormerOwner> {
        self.former.iter().filter(|it| it.is_awaited())
    }

    pub fn awaits_claims(&self) -> bool {
        self.awaited().next().is_some()
    }

    /// Whether a former owner may yet report.
    pub fn reads_reports(&self) -> bool {
        !self.former.is_empty()
    }

    /// Starts work on an unclaimed record, unless the partition is being given up.
    pub fn start(&mut self, offset: i64) -> bool {
        !self.is_leaving && self.running.insert(offset)
    }

    /// Ends the work on a record. An unfinished one is left for the next owner.
    pub fn end(&mut self, offset: i64, is_finished: bool) {
        if self.running.remove(&offset) && is_finished {
            self.finished.insert(offset..offset + 1);
        }
    }

    /// Whether the finished offsets could outgrow a commit if further records were read.
    pub fn is_full(&mut self) -> bool {
        let is_full = |bits: usize| bits > FINISHED_BITS - LONGEST_CODE - 2;
        // Reading what an earlier owner left unfinished is the only way to make room.
        if !is_full(self.bits)
            || self
                .finished
                .last()
                .is_some_and(|run| run.end > self.position)
        {
            return false;
        }
        let offset = self.finished.first().map_or(0, |run| run.end);
        self.bits = worst_bits(&self.finished, offset, self.position);
        is_full(self.bits)
    }

    /// Applies a reading of the former owners' reports.
    pub fn absorb(&mut self, reports: &Commit) -> ClaimChanges {
        let mut news = ClaimChanges::default();
        self.former.retain_mut(|former| {
            let known = &former.claim;
            match reports.claim(known.id).filter(|it| it.beat > known.beat) {
                Some(renewed) => {
                    *former = FormerOwner::new(renewed.clone(), READINGS_TO_EXPIRE);
                    news.has_report = true;
                }
                None => former.readings -= 1,
            }
            news.has_lapse |= former.readings == READINGS_TO_FORGET;
            !former.claim.is_released() && former.readings > 0
        });
        // Other reports may be from before an operator reset the offsets.
        if news.has_report {
            self.finished.extend(reports.finished.iter().cloned());
        }
        news
    }

    /// Stops any further record from starting.
    pub fn leave(&mut self) {
        self.is_leaving = true;
    }

    /// What the owner commits. Its last commit claims only the records that are still running.
    pub fn commit(&self) -> Commit {
        let own = Some(self.claim()).filter(|claim| !claim.is_released());
        let former = self.former.iter().map(|it| Claim {
            running: it.claim.running.clone().filter(|_| it.is_awaited()),
            ..it.claim
        });
        Commit::new(self.finished.clone(), former.chain(own).collect())
    }

    fn claim(&self) -> Claim {
        let ends = self.running.first().zip(self.running.last());
        let running: Range<i64> = ends.map_or(0..0, |(first, last)| *first..last + 1);
        Claim {
            id: self.id,
            beat: self.beat,
            running: self.is_leaving.then_some(running),
        }
    }

    /// A former owner's answer to a reading of the partition's commit, and of the reports on it.
    pub fn report(&mut self, commit: &Commit, mut reports: Commit) -> Report {
        if commit.claim(self.id).is_none() {
            return Report::Dismissed;
        }
        reports.claims.retain(|it| commit.claim(it.id).is_some());
        let mut finished = self.finished.clone();
        if !reports.claims.is_empty() {
            finished.extend(reports.finished.iter().cloned());
        }
        if !reports.claim(self.id).is_some_and(Claim::is_released) {
            (self.beat, self.confirmations) = (self.beat + 1, 0);
            reports.claims.retain(|it| it.id != self.id);
            reports.claims.push(self.claim());
            return Report::Write(Commit::new(finished, reports.claims));
        }
        self.confirmations += 1;
        if self.confirmations < READINGS_TO_CONFIRM {
            return Report::Wait;
        }
        finished.extend(commit.finished.iter().cloned());
        let mut open = commit.claims.clone();
        open.retain(|it| !reports.claim(it.id).is_some_and(Claim::is_released));
        Report::Stored(Commit::new(finished, open))
    }
}
