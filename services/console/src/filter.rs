//! Filters and pages lists.

use thymus_runtime::Problem;

const MOST_WORDS: usize = 8;

/// The words of a search, in lower case.
pub(crate) struct Words(pub Vec<String>);

impl Words {
    pub fn new(text: Option<String>) -> Result<Self, Problem> {
        let text = text.unwrap_or_default();
        let words = Vec::from_iter(text.split_whitespace().map(str::to_ascii_lowercase));
        if words.len() > MOST_WORDS {
            return Err(Problem::invalid(format!(
                "`q` may have at most {MOST_WORDS} words"
            )));
        }
        Ok(Self(words))
    }

    /// Whether each word is in one of `texts`, in any letter case.
    pub fn are_in<'a>(&self, texts: impl Iterator<Item = &'a str> + Clone) -> bool {
        self.0.iter().all(|word| {
            texts.clone().any(|text| {
                let mut windows = text.as_bytes().windows(word.len());
                windows.any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
            })
        })
    }
}

pub(crate) fn page<T>(rows: Vec<T>, skip: Option<usize>, limit: usize) -> impl Iterator<Item = T> {
    rows.into_iter().skip(skip.unwrap_or(0)).take(limit)
}
