//! Which offset of a partition is safe to commit.

use std::collections::BTreeSet;

/// Remembers only unfinished offsets, so one slow record does not make it grow.
#[derive(Debug, Default)]
pub(super) struct Progress {
    unfinished: BTreeSet<i64>,
    next: Option<i64>,
}

impl Progress {
    /// A record was read. Returns the offset that would have followed the one before it.
    pub fn begin(&mut self, offset: i64) -> Option<i64> {
        self.unfinished.insert(offset);
        self.next.replace(offset + 1)
    }

    pub fn finish(&mut self, offset: i64) {
        self.unfinished.remove(&offset);
    }

    /// The end of the finished prefix: where a new owner must start.
    pub fn safe(&self) -> Option<i64> {
        self.unfinished.first().copied().or(self.next)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(thymus_seeded::config(4))]

        #[test]
        fn a_commit_never_passes_unfinished_work_or_moves_back(
            steps: Vec<(bool, prop::sample::Index)>,
        ) {
            let mut progress = Progress::default();
            let (mut open, mut next, mut committed) = (Vec::new(), 0, None);
            for (reads, pick) in steps {
                if reads || open.is_empty() {
                    // Transactions and compaction leave gaps.
                    let offset = next + pick.index(3) as i64;
                    progress.begin(offset);
                    open.push(offset);
                    next = offset + 1;
                } else {
                    progress.finish(open.remove(pick.index(open.len())));
                }
                prop_assert_eq!(progress.safe(), Some(open.first().copied().unwrap_or(next)));
                prop_assert!(progress.safe() >= committed);
                committed = progress.safe();
            }
        }
    }
}
