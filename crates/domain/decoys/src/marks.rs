//! Digests of the armed values, which recognise a value without revealing it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use derive_more::Deref;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use thymus_messages::Response;

use crate::credential::AWS_PREFIX;
use crate::runs::{self, SHORTEST};
use crate::{Credential, DecoyTool, test_key};

/// Half a megabyte, in which 100,000 values let one window in 40 through to the tags.
const FILTER_BITS: u32 = 22;
const MOST_FINDINGS: usize = 16;

type Digest = [u8; 16];

/// Which value of which placement of which decoy. Only the sentinel can put names to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// The decoy's id.
    pub decoy: u64,
    /// The placement, counting from 1.
    pub placement: u16,
    /// The value, counting from 1.
    pub generation: u32,
}

/// What the use of any value of one decoy sets off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// A real response.
    Respond(Response),
    /// A drill.
    Drill {
        /// Whether it refuses work.
        stops_traffic: bool,
    },
}

impl Policy {
    /// The response that it has, or rehearses.
    pub fn response(self) -> Response {
        match self {
            Self::Respond(response) => response,
            Self::Drill { .. } => Response::Total,
        }
    }
}

/// One record of the marks topic. It is stored, so fields and variants are only ever added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// An armed value.
    Value {
        /// The first half of its SHA-256, in hex.
        digest: String,
        /// A quick hash of its first 20 bytes. An AWS key id is too short to give one away, and is
        /// found by its prefix.
        tag: Option<u32>,
        /// The value's length in bytes.
        length: u8,
        /// Where it belongs.
        origin: Origin,
    },
    /// A record that we planted, which is no use of the value in it.
    Bait {
        /// The digest of its topic and its value.
        digest: String,
    },
    /// A decoy's policy.
    Policy {
        /// The decoy's id.
        decoy: u64,
        /// What its use sets off.
        policy: Policy,
    },
    /// One name of a decoy tool.
    Tool(DecoyTool),
}

impl Mark {
    /// The marks that arm `credential`.
    pub fn of(credential: &Credential, origin: Origin) -> Vec<Self> {
        let mark = |secret: &String| {
            let core = runs::longest_run(secret.as_bytes());
            Self::Value {
                digest: hex(digest(core)),
                tag: core
                    .first_chunk()
                    .filter(|_| core.len() > SHORTEST)
                    .map(tag),
                length: core.len() as u8,
                origin,
            }
        };
        credential.secrets().iter().map(mark).collect()
    }

    /// The mark that exempts one record in one topic from detection.
    pub fn bait(topic: &str, value: &[u8]) -> Self {
        Self::Bait {
            digest: hex(bait_digest(topic, value)),
        }
    }

    /// Its record's key.
    pub fn key(&self) -> String {
        match self {
            Self::Value { digest, .. } | Self::Bait { digest } => digest.clone(),
            Self::Policy { decoy, .. } => format!("policy/{decoy}"),
            Self::Tool(tool) => tool.key(),
        }
    }
}

/// A decoy that was presented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    /// Which value it was. The name [`test_key::NAME`] has [`test_key::BY_NAME`].
    pub origin: Origin,
    /// What it sets off.
    pub policy: Policy,
}

/// The different values in one request: up to 16, and the most severe of them if there are more.
#[derive(Clone, Debug, Deref, Default, PartialEq, Eq)]
#[deref(forward)]
pub struct Findings(Vec<Found>);

impl Findings {
    /// Adds `found`, unless it is there.
    pub fn add(&mut self, found: Found) {
        if !self.0.contains(&found) {
            let graver = self
                .0
                .partition_point(|other| other.policy.response() >= found.policy.response());
            self.0.insert(graver, found);
            self.0.truncate(MOST_FINDINGS);
        }
    }
}

/// Everything that is armed.
#[derive(Default)]
pub struct Marks {
    /// One bit for each tag that may be in `tags`. It is empty until the first is.
    filter: Vec<u64>,
    /// Each with how far its value's length passes 20. Trees take half the memory of hash tables,
    /// and few windows come as far as these.
    tags: BTreeSet<(u32, u8)>,
    /// Each with its tag and its length, so that its mark can be written again.
    origins: BTreeMap<Digest, (Origin, u32, u8)>,
    baits: HashSet<Digest>,
    policies: HashMap<u64, Policy>,
    /// The decoy tools of each server, by their records' keys.
    tools: HashMap<String, BTreeMap<String, DecoyTool>>,
}

impl Marks {
    /// Adds a mark.
    pub fn insert(&mut self, mark: &Mark) {
        match *mark {
            Mark::Value {
                ref digest,
                tag,
                length,
                origin,
            } => {
                let armed = (origin, tag.unwrap_or_default(), length);
                self.origins
                    .extend(unhex(digest).map(|digest| (digest, armed)));
                let extra = length.checked_sub(SHORTEST as u8);
                if let Some((tag, extra)) = tag.zip(extra.filter(|extra| *extra < 64)) {
                    let (word, mask) = slot(tag);
                    self.filter.resize(1 << (FILTER_BITS - 6), 0);
                    self.filter[word] |= mask;
                    self.tags.insert((tag, extra));
                }
            }
            Mark::Bait { ref digest } => self.baits.extend(unhex(digest)),
            Mark::Policy { decoy, policy } => _ = self.policies.insert(decoy, policy),
            Mark::Tool(ref tool) => {
                let of_server = self.tools.entry(tool.server.clone()).or_default();
                of_server.insert(tool.key(), tool.clone());
            }
        }
    }

    /// Drops the mark whose key is `key`. Only a drill's marks are ever dropped.
    pub fn remove(&mut self, key: &str) {
        match key.strip_prefix("policy/") {
            Some(decoy) => _ = decoy.parse().map(|decoy| self.policies.remove(&decoy)),
            None => _ = unhex(key).map(|digest| self.origins.remove(&digest)),
        }
    }

    /// Every mark, with the policies first.
    pub fn all(&self) -> impl Iterator<Item = Mark> {
        let policies = self.policies.iter();
        let policies = policies.map(|(&decoy, &policy)| Mark::Policy { decoy, policy });
        let baits = self
            .baits
            .iter()
            .map(|bait| Mark::Bait { digest: hex(*bait) });
        let values = self.origins.iter();
        let values = values.map(|(digest, &(origin, tag, length))| Mark::Value {
            digest: hex(*digest),
            tag: (usize::from(length) > SHORTEST).then_some(tag),
            length,
            origin,
        });
        let tools = self.tools.values().flat_map(BTreeMap::values).cloned();
        policies
            .chain(baits)
            .chain(values)
            .chain(tools.map(Mark::Tool))
    }

    /// Whether a mark with the key of `mark` has been added. A tool's must be the same in full.
    pub fn has(&self, mark: &Mark) -> bool {
        match mark {
            Mark::Value { digest, .. } => {
                unhex(digest).is_some_and(|it| self.origins.contains_key(&it))
            }
            Mark::Bait { digest } => unhex(digest).is_some_and(|it| self.baits.contains(&it)),
            Mark::Policy { decoy, .. } => self.policies.contains_key(decoy),
            Mark::Tool(tool) => self.tools_of(&tool.server).any(|known| known == tool),
        }
    }

    fn tools_of(&self, server: &str) -> impl Iterator<Item = &DecoyTool> + use<'_> {
        self.tools
            .get(server)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    /// The decoy tools that `server` should seem to offer: the latest name of each.
    pub fn listed_tools(&self, server: &str) -> impl Iterator<Item = &DecoyTool> {
        let mut all = Vec::from_iter(self.tools_of(server));
        all.sort_by_key(|tool| Reverse(tool.origin));
        all.dedup_by_key(|tool| (tool.origin.decoy, tool.origin.placement));
        all.into_iter().filter(|tool| !tool.retired)
    }

    /// What a call to the tool `name` of `server` sets off, if a decoy has ever had that name.
    pub fn find_tool(&self, server: &str, name: &str) -> Option<Found> {
        let tool = self.tools_of(server).find(|tool| tool.name == name)?;
        Some(self.found(tool.origin))
    }

    /// How many secrets are armed. An AWS pair is two.
    pub fn count(&self) -> usize {
        self.origins.len()
    }

    /// The policy that has been published for a decoy.
    pub fn policy(&self, decoy: u64) -> Option<Policy> {
        self.policies.get(&decoy).copied()
    }

    /// What the use of `origin` triggers. If its policy is unknown, that is a total lockdown.
    pub fn found(&self, origin: Origin) -> Found {
        Found {
            origin,
            policy: self
                .policy(origin.decoy)
                .unwrap_or(Policy::Respond(Response::Total)),
        }
    }

    /// Whether we planted exactly this record in this topic.
    pub fn is_bait(&self, topic: &str, value: &[u8]) -> bool {
        self.baits.contains(&bait_digest(topic, value))
    }

    /// Adds the armed values that `bytes` hold, plain or encoded.
    pub fn search(&self, bytes: &[u8], findings: &mut Findings) {
        runs::each(bytes, &mut |run| self.check(run, findings));
    }

    /// Like `search`, and also finds the test key's name where a body presents it as a credential.
    pub fn search_body(&self, bytes: &[u8], findings: &mut Findings) {
        self.search(bytes, findings);
        if test_key::is_in_body(bytes) {
            findings.add(self.found(test_key::BY_NAME));
        }
    }

    fn check(&self, run: &[u8], findings: &mut Findings) {
        for (start, window) in run.array_windows::<SHORTEST>().enumerate() {
            let (tag, mut lengths) = (
                tag(window),
                u64::from(window.starts_with(AWS_PREFIX.as_bytes())),
            );
            let (word, mask) = slot(tag);
            if self.filter.get(word).is_some_and(|bits| bits & mask != 0) {
                for (_, extra) in self.tags.range((tag, 0)..=(tag, u8::MAX)) {
                    lengths |= 1 << extra;
                }
            }
            while lengths != 0 {
                let core = run.get(start..start + SHORTEST + lengths.trailing_zeros() as usize);
                if let Some((origin, ..)) = core.and_then(|core| self.origins.get(&digest(core))) {
                    findings.add(self.found(*origin));
                }
                lengths &= lengths - 1;
            }
        }
    }
}

fn slot(tag: u32) -> (usize, u64) {
    let bit = tag >> (32 - FILTER_BITS);
    ((bit >> 6) as usize, 1 << (bit & 63))
}

/// A quick hash. It is stored, so it must never change. It reveals 32 of a value's 140 bits or
/// more.
fn tag(window: &[u8; SHORTEST]) -> u32 {
    let word = |at: usize| u64::from_le_bytes(std::array::from_fn(|index| window[at + index]));
    let product = u128::from(word(0) ^ word(12).rotate_left(29) ^ 0x9E37_79B9_7F4A_7C15)
        * u128::from(word(8) ^ 0xC2B2_AE3D_27D4_EB4F);
    let folded = (product >> 64) as u64 ^ product as u64;
    (folded >> 32) as u32 ^ folded as u32
}

fn digest(bytes: &[u8]) -> Digest {
    let whole = Sha256::digest(bytes);
    std::array::from_fn(|index| whole[index])
}

fn bait_digest(topic: &str, value: &[u8]) -> Digest {
    digest(&[topic.as_bytes(), b"\n", value].concat())
}

fn hex(digest: Digest) -> String {
    format!("{:032x}", u128::from_be_bytes(digest))
}

fn unhex(text: &str) -> Option<Digest> {
    u128::from_str_radix(text, 16).ok().map(u128::to_be_bytes)
}
