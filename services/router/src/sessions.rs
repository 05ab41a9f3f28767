//! Which sessions have held a secret, on any replica.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use thymus_kafka::{Cluster, Fold, Kafka, StateLog, Topics};

const BITS: usize = 1 << 26;
const BITS_PER_MARK: usize = 6;

pub(crate) fn topic(topics: &Topics) -> String {
    topics.named("internal.router.sessions")
}

/// A Bloom filter: 8 MiB at most however many marks there are, and it errs only towards local.
struct Marks(RwLock<Vec<u8>>);

impl Marks {
    fn new() -> Self {
        Self(RwLock::new(vec![0; BITS / 8]))
    }

    fn bits(key: &[u8]) -> impl Iterator<Item = (usize, u8)> {
        let digest: [u8; 32] = Sha256::digest(key).into();
        (0..BITS_PER_MARK).map(move |index| {
            let bit = digest[index * 4..][..4]
                .iter()
                .fold(0, |sum, byte| sum << 8 | usize::from(*byte))
                % BITS;
            (bit / 8, 1 << (bit % 8))
        })
    }

    fn holds(&self, key: &[u8]) -> bool {
        let marks = self.0.read();
        Self::bits(key).all(|(byte, bit)| marks[byte] & bit != 0)
    }
}

impl Fold for Marks {
    fn apply(&self, key: &[u8], value: Option<&[u8]>) {
        if value.is_some() {
            let mut marks = self.0.write();
            Self::bits(key).for_each(|(byte, bit)| marks[byte] |= bit);
        }
    }
}

/// A session is not scoped by agent, so a conversation that is handed on stays local too.
pub(crate) struct Sessions {
    marks: Arc<Marks>,
    log: StateLog,
}

/// A session's name may itself be a secret, so only its digest is stored.
pub fn key(session: &str) -> String {
    format!("{:x}", Sha256::digest(session))
}

impl Sessions {
    pub async fn follow(kafka: &Kafka, cluster: &Cluster) -> Result<Self> {
        let marks = Arc::new(Marks::new());
        let log = StateLog::follow(
            kafka,
            cluster,
            &crate::group(kafka.topics()),
            topic(kafka.topics()),
            marks.clone(),
        )
        .await?;
        Ok(Self { marks, log })
    }

    /// As far as this replica has read.
    pub fn seems_marked(&self, session: &str) -> bool {
        self.marks.holds(key(session).as_bytes())
    }

    /// Reads the marks up to a freshly fetched end first, and fails if it cannot.
    pub async fn is_marked(&self, session: &str) -> Result<bool> {
        self.log.sync().await?;
        Ok(self.seems_marked(session))
    }

    /// Marks the session here at once, and returns when Kafka has the mark.
    pub async fn mark(&self, session: &str) -> Result<()> {
        let (key, value) = (key(session), Some(br#"{"version":1}"#.as_slice()));
        self.marks.apply(key.as_bytes(), value);
        Ok(self.log.write(key.as_bytes(), value).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_marks_are_all_kept_and_hardly_touch_other_sessions() {
        let marks = Marks::new();
        (0..1_000_000u32).for_each(|n| marks.apply(&n.to_be_bytes(), Some(b"{}")));
        assert!(
            (0..1_000_000u32)
                .step_by(97)
                .all(|n| marks.holds(&n.to_be_bytes()))
        );
        assert!(
            (1_000_000..1_100_000u32)
                .filter(|n| marks.holds(&n.to_be_bytes()))
                .count()
                <= 1
        );
    }

    #[test]
    fn the_stored_key_is_the_sha256_of_the_session() {
        assert_eq!(
            key("abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
    }
}
