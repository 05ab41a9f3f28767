//! Owners come and go on one partition, in any order of their readings and writings.

use super::super::commit::METADATA_BYTES;
use super::*;

const RECORDS: i64 = 400;

fn stored(commit: &Commit) -> Commit {
    Commit::read(commit.offset, &commit.metadata(METADATA_BYTES))
}

struct Member {
    progress: Progress,
    /// The records that were read and not begun.
    waiting: Vec<i64>,
    /// Reports that are on their way to the broker.
    writing: Option<Commit>,
}

struct Group {
    random: fastrand::Rng,
    commit: Commit,
    reports: Commit,
    /// The owner is the last.
    members: Vec<Member>,
    starts: Vec<u32>,
    done: Vec<bool>,
    /// Records that a killed member had begun, and that no commit listed.
    excused: Vec<u32>,
}

impl Group {
    fn new(seed: u64) -> Self {
        let mut group = Self {
            random: fastrand::Rng::with_seed(seed),
            commit: Commit::plain(0),
            reports: Commit::plain(0),
            members: Vec::new(),
            starts: vec![0; RECORDS as usize],
            done: vec![false; RECORDS as usize],
            excused: vec![0; RECORDS as usize],
        };
        group.assign(false);
        group
    }

    fn write(&mut self, commit: &Commit) {
        assert!(commit.offset >= self.commit.offset);
        self.commit = stored(commit);
        let listed = self.commit.finished.iter().flat_map(Clone::clone);
        assert!(listed.skip(1).all(|offset| self.done[offset as usize]));
    }

    fn assign(&mut self, after_outage: bool) {
        let progress = Progress::new(self.random.u32(..), self.commit.clone(), after_outage);
        self.write(&progress.commit());
        self.members.push(Member {
            progress,
            waiting: Vec::new(),
            writing: None,
        });
    }

    /// The owner hands over, or loses the partition in an outage, or is killed.
    fn rebalance(&mut self, how: u32) {
        let mut owner = self.members.pop().unwrap();
        owner.progress.leave();
        owner.waiting.clear();
        match how {
            0 => {
                self.write(&owner.progress.commit());
                self.members.push(owner);
            }
            1 => self.members.push(owner),
            _ => {
                let Progress {
                    running, finished, ..
                } = &owner.progress;
                for offset in (0..RECORDS).filter(|it| !self.commit.finished.contains(it)) {
                    let was_begun = running.contains(&offset) || finished.contains(&offset);
                    self.excused[offset as usize] += u32::from(was_begun);
                }
            }
        }
        self.assign(how == 1);
    }

    fn step(&mut self) {
        let index = self.random.usize(..self.members.len());
        let is_owner = index + 1 == self.members.len();
        let member = &mut self.members[index];
        let progress = &mut member.progress;
        match self.random.u32(..8) {
            0..3 if is_owner && progress.position < RECORDS => {
                member.waiting.push(progress.position);
                assert!(progress.read(progress.position));
            }
            3 => member.waiting.retain(|offset| {
                let status = progress.status(*offset);
                if status == Status::Free && progress.start(*offset) {
                    self.starts[*offset as usize] += 1;
                }
                status == Status::Claimed
            }),
            4 | 5 => {
                if let Some(&offset) = self.random.choice(&progress.running) {
                    self.done[offset as usize] = true;
                    progress.end(offset, true);
                }
            }
            _ => match member.writing.take() {
                Some(reports) => self.reports = stored(&reports),
                None if is_owner => {
                    progress.absorb(&self.reports);
                    let commit = progress.commit();
                    self.write(&commit);
                }
                None => match progress.report(&self.commit, self.reports.clone()) {
                    Report::Write(reports) => member.writing = Some(reports),
                    Report::Wait => {}
                    Report::Stored(_) | Report::Dismissed => self.leave(index),
                },
            },
        }
    }

    /// A write takes far less time than a release needs to be confirmed, so none is on its way.
    fn leave(&mut self, index: usize) {
        let id = self.members[index].progress.id;
        let is_stale = |reports: &Commit| !reports.claim(id).is_some_and(Claim::is_released);
        let mut writing = self.members.iter().flat_map(|it| &it.writing);
        if !writing.any(is_stale) {
            self.members.remove(index);
        }
    }

    fn run(mut self, kinds_of_rebalance: u32) -> Self {
        for _ in 0..3000 {
            self.step();
            if self.random.u32(..300) == 0 {
                let how = self.random.u32(..kinds_of_rebalance);
                self.rebalance(how);
            }
        }
        for _ in 0..20_000 {
            if (self.commit.offset, self.members.len()) == (RECORDS, 1) {
                return self;
            }
            self.step();
        }
        panic!("the group never finished: {:?}", self.commit);
    }
}

#[test]
fn no_record_is_begun_twice_through_rebalances() {
    for seed in 0..60 {
        let group = Group::new(seed).run(1);
        assert!(group.starts.iter().all(|it| *it == 1), "seed {seed}");
    }
}

#[test]
fn kills_and_outages_repeat_only_what_was_in_flight_and_lose_nothing() {
    let mut repeats = 0;
    for seed in 0..60 {
        let group = Group::new(seed).run(3);
        for (starts, excused) in group.starts.iter().zip(&group.excused) {
            assert!((1..=1 + excused).contains(starts), "seed {seed}");
            repeats += starts - 1;
        }
    }
    assert!(repeats > 0, "no kill met any work");
}

fn begun(count: i64) -> Progress {
    let mut progress = Progress::new(1, Commit::plain(0), false);
    assert!((0..count).all(|offset| progress.read(offset) && progress.start(offset)));
    progress
}

#[test]
fn an_owner_that_left_without_a_word_is_waited_for_briefly_or_after_an_outage_for_longer() {
    for (after_outage, readings) in [
        (false, READINGS_TO_FIRST_REPORT),
        (true, READINGS_TO_EXPIRE),
    ] {
        let mut next = Progress::new(2, stored(&begun(1).commit()), after_outage);
        for _ in 0..readings {
            assert_eq!(next.status(0), Status::Claimed);
            next.absorb(&Commit::plain(0));
        }
        assert_eq!(next.status(0), Status::Free);
    }
}

#[test]
fn what_an_owner_finished_while_it_was_cut_off_counts_even_after_a_takeover() {
    let mut former = begun(2);
    let mut second = Progress::new(2, former.commit(), false);
    (0..READINGS_TO_EXPIRE).for_each(|_| _ = second.absorb(&Commit::plain(0)));
    let commit = stored(&second.commit());
    former.leave();
    former.end(0, true);
    let Report::Write(reports) = former.report(&commit, Commit::plain(0)) else {
        panic!("it has work to report");
    };
    for mut owner in [second, Progress::new(3, commit, false)] {
        owner.absorb(&reports);
        assert_eq!(owner.status(0), Status::Finished);
        assert_eq!(owner.status(1), Status::Claimed);
        (0..READINGS_TO_EXPIRE + READINGS_TO_FORGET).for_each(|_| _ = owner.absorb(&reports));
        assert_eq!(
            former.report(&owner.commit(), reports.clone()),
            Report::Dismissed
        );
    }
}

#[test]
fn replicas_that_die_one_after_another_leave_a_bounded_list_of_claims() {
    let mut commit = Commit::plain(0);
    for id in 0..20 {
        let mut owner = Progress::new(id, commit, false);
        (0..READINGS_TO_FIRST_REPORT).for_each(|_| _ = owner.absorb(&Commit::plain(0)));
        commit = owner.commit();
    }
    assert_eq!(commit.claims.len(), MOST_UNREPORTED + 1);
}

#[test]
fn reports_from_before_a_reset_of_the_offsets_count_for_nothing() {
    let (mut former, old) = (begun(1), Commit::plain(900));
    former.leave();
    let commit = former.commit();
    let mut next = Progress::new(2, commit.clone(), false);
    next.absorb(&old);
    let Report::Write(reports) = former.report(&commit, old) else {
        panic!("it has work to report");
    };
    next.absorb(&reports);
    assert_eq!(
        [0, 1].map(|it| next.status(it)),
        [Status::Claimed, Status::Free]
    );
}

#[test]
fn reading_pauses_before_the_finished_offsets_could_outgrow_a_commit() {
    let (mut progress, mut random) = (begun(0), fastrand::Rng::with_seed(1));
    let mut open = Vec::new();
    for round in 0..6 {
        while !progress.is_full() {
            let offset = progress.position + i64::from(random.u32(..500) == 0);
            assert!(progress.read(offset) && progress.start(offset));
            open.push(offset);
        }
        assert!(round > 0 || open.len() > 10_000, "{}", open.len());
        random.shuffle(&mut open);
        for offset in open.split_off(open.len() / 2) {
            progress.end(offset, true);
        }
        assert_eq!(stored(&progress.commit()), progress.commit());
    }
    let mut next = Progress::new(2, progress.commit(), false);
    assert!(!next.is_full());
}

#[test]
fn a_record_from_before_the_position_voids_the_view() {
    assert!(!begun(5).read(4));
    assert!(!Progress::new(1, Commit::plain(9), false).read(0));
}

#[test]
fn only_the_same_offset_with_the_same_timestamp_is_a_repeat() {
    let mut progress = Progress::new(1, Commit::plain(0), false);
    let records = [
        (0, Some(7)),
        (0, Some(7)),
        (0, Some(8)),
        (1, Some(8)),
        (1, None),
        (1, None),
    ];
    assert_eq!(
        records.map(|(offset, timestamp)| progress.is_repeat(offset, timestamp)),
        [false, true, false, false, false, false]
    );
}
