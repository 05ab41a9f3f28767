//! The number of entries in each state topic levels off.

use std::collections::BTreeMap;

use thymus_core::Millis;

use super::Finding;
use super::memory::median;
use super::record::Record;
use crate::history::{Entry, Event};
use crate::state::{CHECKS, REVIEWS};

/// These keep their entries for longer than any run, by design. `docs/reference/soak.md` says for how long.
const GROWING: [&str; 7] = [
    "router.sessions",
    "router.spend",
    REVIEWS,
    "honey.state",
    "console.incidents",
    "console.spend",
    "chaos.runs",
];
/// What a topic is given to fill, beside the time for which it keeps an entry.
const WARM_UP: Millis = 30_000;
/// With fewer samples after that, which come 2 seconds apart, it is too early to tell.
const FEWEST: usize = 15;
/// The load is uneven, and each restart leaves a few entries for a minute.
const ALLOWED_ENTRIES: u64 = 20;

/// After the warm-up, the median of the last third of the samples is held to one and a half times
/// that of the first. Steady growth doubles it in a run of ten minutes, or more.
pub(super) fn check(record: &Record<'_>) -> Finding {
    let samples = record
        .entries
        .iter()
        .filter_map(|Entry { at, event }| match event {
            Event::Stored { entries } => Some((*at, entries)),
            _ => None,
        });
    let samples: Vec<_> = samples.collect();
    let mut finding = Finding::default();
    let mut figures = BTreeMap::<_, Vec<_>>::new();
    for (name, last) in samples.last().into_iter().flat_map(|(_, entries)| *entries) {
        let kept = if name == CHECKS {
            record.content_retention
        } else {
            0
        };
        let counts: Vec<_> = samples
            .iter()
            .filter(|(at, _)| *at >= record.began + WARM_UP + kept)
            .map(|(at, entries)| (*at, entries.get(name).map_or(0, |count| *count as u64)))
            .collect();
        let (group, figure) = if GROWING.contains(&name.as_str()) {
            ("growing by design", last.to_string())
        } else if counts.len() < FEWEST {
            ("too early to tell", last.to_string())
        } else {
            let third = counts.len() / 3;
            let (first, last) = (&counts[..third], &counts[counts.len() - third..]);
            let (before, after) = (median(first), median(last));
            finding.cases += 1;
            if after > before * 3 / 2 + ALLOWED_ENTRIES {
                let what = format!("{name} grew from {before} to {after} entries");
                finding.violate(last[0].0, None, what);
            }
            ("checked", format!("{before} to {after}"))
        };
        figures
            .entry(group)
            .or_default()
            .push(format!("{name} {figure}"));
    }
    finding.about = "state topics".to_owned();
    for (group, figures) in figures {
        finding.about += &format!("; {group}: {}", figures.join(", "));
    }
    finding
}
