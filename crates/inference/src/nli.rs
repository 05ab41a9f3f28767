//! Natural language inference: whether one text follows from another.

use std::path::Path;

use tokenizers::{Tokenizer, TruncationParams, TruncationStrategy};

use crate::attention::MOST_TOKENS;
use crate::checkpoint::Checkpoint;
use crate::encoder::{Config, Encoder};
use crate::hub::{CONFIG, TOKENIZER, WEIGHTS};
use crate::{Error, kernels};

/// The probabilities that a premise entails or contradicts a hypothesis. The rest is neither.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relation {
    /// That the hypothesis follows.
    pub entails: f64,
    /// That it cannot be true as well.
    pub contradicts: f64,
}

/// An NLI cross-encoder. Its calls block, and use every core.
pub struct Nli {
    tokenizer: Tokenizer,
    encoder: Encoder,
    entailment: usize,
    contradiction: usize,
}

impl Nli {
    /// Reads `config.json`, `tokenizer.json` and `model.safetensors` in `folder`.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let file = folder.join(CONFIG);
        let config = Config::read(&file)?;
        let label = |name: &str| {
            let found = config
                .id2label
                .iter()
                .find(|(_, label)| label.eq_ignore_ascii_case(name));
            found.map(|(index, _)| *index).ok_or_else(|| {
                Error::file(
                    &file,
                    format!("it has no label `{name}`; choose an NLI cross-encoder"),
                )
            })
        };
        let (entailment, contradiction) = (label("entailment")?, label("contradiction")?);
        let checkpoint = Checkpoint::open(&folder.join(WEIGHTS))?;
        Ok(Self {
            tokenizer: tokenizer(&folder.join(TOKENIZER))?,
            encoder: Encoder::load(&config, checkpoint)?,
            entailment,
            contradiction,
        })
    }

    /// Compares two texts. Past 512 tokens in all, the end of the premise is left unread.
    pub fn compare(&self, premise: &str, hypothesis: &str) -> Result<Relation, Error> {
        let tokens = self
            .tokenizer
            .encode_fast((premise, hypothesis), true)
            .map_err(|_| Error::TooLong)?;
        let mut shares =
            candle_core::utils::with_threadpool(|| self.encoder.classify(tokens.get_ids()))?;
        kernels::softmax(&mut shares, 1.0);
        let share = |label: usize| {
            let share = shares.get(label).filter(|share| share.is_finite());
            share
                .map(|&share| f64::from(share))
                .ok_or_else(|| Error::Compute("it gave no number".into()))
        };
        Ok(Relation {
            entails: share(self.entailment)?,
            contradicts: share(self.contradiction)?,
        })
    }
}

fn tokenizer(file: &Path) -> Result<Tokenizer, Error> {
    let unusable = |error| Error::file(file, error);
    let mut tokenizer = Tokenizer::from_file(file).map_err(unusable)?;
    // A text that spells out the separator must not get to end the premise.
    tokenizer.set_encode_special_tokens(true);
    let truncation = TruncationParams {
        max_length: MOST_TOKENS,
        strategy: TruncationStrategy::OnlyFirst,
        ..TruncationParams::default()
    };
    tokenizer
        .with_padding(None)
        .with_truncation(Some(truncation))
        .map_err(unusable)?;
    Ok(tokenizer)
}
