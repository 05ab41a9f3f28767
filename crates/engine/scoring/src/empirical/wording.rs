//! Has the model read one claim, and weighs what it and the words say.

use thymus_inference::{Error, Relation};

use super::evidence::Evidence;
use super::hypothesis::Hypothesis;
use super::premise;
use crate::Entailment;
use crate::text::terms;

/// The model judges no better on more of a long document, and its time grows with the length.
const MODEL_BYTES: usize = 400;
/// Words are matched against more, since that costs nothing.
const MATCHED_BYTES: usize = 900;
/// Past this probability, the model's judgement is accepted.
pub(super) const SURE: f64 = 0.9;
/// Under this, it sees no support.
const UNSUPPORTED: f64 = 0.2;
/// The least that its judgement counts for then, in log-odds.
const CLEAR: f64 = 2.5;
/// A claim of so few words rests on one passage, which a search does not miss.
const SHORT: usize = 6;
/// A shorter claim counts as this long, so that one unmatched word does not weigh too much.
const FEWEST_WORDS: usize = 3;

/// What is known of one claim's wording. It holds no content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wording {
    /// What the model says of the claim.
    pub relation: Relation,
    /// The share of the claim's words that the best passages lack.
    pub unmatched: f64,
    /// How much of the claim's best document the model could read at once, from 0 to 1.
    pub legible: f64,
    /// How many of its names, codes and dates are nowhere in the evidence.
    pub unknown: usize,
    /// Whether the model has seen all that could support it.
    pub is_exhaustive: bool,
}

impl Wording {
    /// The weight of each of [`Wording::features`], as the `evaluate` example fits them.
    pub const FITTED: [f64; 6] = [-1.75, -0.17, 3.1, 1.27, 1.61, 0.3];

    /// The terms of the logistic model. The first is its constant. In a long document the search
    /// may have missed the passage, so the model's doubt counts for more in a short one.
    pub fn features(&self) -> [f64; 6] {
        let log_odds = |chance: f64| (chance / (1.0 - chance)).ln().clamp(-8.0, 8.0);
        [
            1.0,
            log_odds(self.relation.entails),
            self.unmatched,
            (self.unknown.min(3) as f64).sqrt(),
            self.legible,
            self.legible * log_odds(self.relation.contradicts),
        ]
    }

    /// Whether the doubt is too plain to be a false alarm.
    pub(super) fn is_firm(&self) -> bool {
        self.relation.contradicts > SURE
    }

    /// The log-odds that the claim is unsupported.
    pub fn log_odds(&self, weights: &[f64; 6]) -> f64 {
        let fitted: f64 = self
            .features()
            .iter()
            .zip(weights)
            .map(|(feature, weight)| feature * weight)
            .sum();
        let Relation {
            entails,
            contradicts,
        } = self.relation;
        if contradicts > SURE || self.is_exhaustive && entails < UNSUPPORTED {
            fitted.max(CLEAR)
        } else if entails > SURE && self.unknown == 0 {
            fitted.min(-CLEAR)
        } else {
            fitted
        }
    }
}

/// The wording, and the passages that it rests on, the best first. Most claims take one call of the model.
pub(super) fn read(
    hypothesis: &Hypothesis,
    evidence: &Evidence<'_>,
    model: &dyn Entailment,
) -> Result<(Wording, Vec<usize>), Error> {
    let shortlist = evidence.search(&hypothesis.searched);
    let select = |room| {
        premise::select(
            evidence,
            &shortlist,
            &hypothesis.required,
            &hypothesis.searched,
            room,
        )
    };
    let statement = terms::with_dates_in_words(&hypothesis.text);
    let compare = |passages: &[usize]| {
        let mut premise = premise::text(evidence, passages);
        if !hypothesis.given.is_empty() {
            premise = format!("{}: {premise}", hypothesis.given);
        }
        let Relation {
            entails,
            contradicts,
        } = model.compare(&premise, &statement)?;
        let (entails, contradicts) = if hypothesis.is_affirmed {
            (entails, contradicts)
        } else {
            (contradicts, entails)
        };
        Ok::<_, Error>((
            Relation {
                entails,
                contradicts,
            },
            passages.to_vec(),
        ))
    };
    let chosen = select(MODEL_BYTES);
    let whole = premise::whole_documents(evidence, &chosen);
    let mut best = compare(&chosen)?;
    // Sentences that are much alike confuse the model, so one that has most of the words is read alone.
    let has_most = |first: &&usize| {
        let shared = evidence
            .terms_of(**first)
            .iter()
            .filter(|it| hypothesis.terms.contains(it));
        3 * shared.count() >= 2 * hypothesis.terms.len()
    };
    if let Some(first) = chosen
        .first()
        .filter(has_most)
        .filter(|_| best.0.entails <= SURE && chosen.len() > 1)
    {
        best = Some(compare(&[*first])?)
            .filter(|alone| alone.0.entails > SURE)
            .unwrap_or(best);
    }
    match &whole {
        Some(whole) if best.0.entails < 0.5 && whole.len() > chosen.len() => {
            best = Some(compare(whole)?)
                .filter(|second| second.0.entails > best.0.entails.max(UNSUPPORTED))
                .unwrap_or(best);
        }
        // Sentences from all over a long document can seem to contradict what none of them does.
        None if best.0.contradicts > SURE && chosen.len() > 1 => {
            let alone = chosen
                .iter()
                .take(2)
                .map(|passage| compare(&[*passage]))
                .collect::<Result<Vec<_>, _>>()?;
            let surest =
                |(relation, _): &(Relation, Vec<usize>)| relation.entails.max(relation.contradicts);
            best = alone
                .into_iter()
                .max_by(|a, b| surest(a).total_cmp(&surest(b)))
                .unwrap_or(best);
        }
        _ => {}
    }
    let near = select(MATCHED_BYTES);
    let matched = terms::terms(&premise::text(evidence, &near));
    let bytes = chosen
        .first()
        .map_or(0, |first| evidence.source_bytes(*first));
    let wording = Wording {
        relation: best.0,
        unmatched: hypothesis.terms.difference(&matched).count() as f64
            / hypothesis.terms.len().max(FEWEST_WORDS) as f64,
        legible: (premise::MOST_BYTES as f64 / bytes as f64).min(1.0),
        unknown: hypothesis.unknown.len(),
        is_exhaustive: whole.is_some()
            || hypothesis.terms.len() + terms::words(&hypothesis.given).count() <= SHORT,
    };
    Ok((wording, best.1))
}
