//! Asks the person at the terminal. With nobody there, the suggestion is taken.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use dialoguer::{Input, Select};

pub struct Questions {
    is_asked: bool,
}

impl Questions {
    pub fn new(is_quiet: bool) -> Self {
        Self {
            is_asked: !is_quiet && stdin().is_terminal() && stderr().is_terminal(),
        }
    }

    /// `given`, or else the answer, which may be empty.
    pub fn text(&self, given: Option<String>, question: &str, suggestion: &str) -> Result<String> {
        Ok(match given {
            Some(given) => given,
            None if self.is_asked => {
                let input = Input::<String>::new()
                    .with_prompt(question)
                    .with_initial_text(suggestion);
                input.allow_empty(true).interact_text()?.trim().to_owned()
            }
            None => suggestion.to_owned(),
        })
    }

    /// The same for what has no suggestion and must be known. `flag` would have given it.
    pub fn needed(&self, given: Option<String>, question: &str, flag: &str) -> Result<String> {
        let answer = self.text(given, question, "")?;
        ensure!(!answer.is_empty(), "{flag} is needed");
        Ok(answer)
    }

    pub fn choice<T: ValueEnum + PartialEq>(
        &self,
        given: Option<T>,
        question: &str,
        suggestion: T,
    ) -> Result<T> {
        if given.is_some() || !self.is_asked {
            return Ok(given.unwrap_or(suggestion));
        }
        let all = T::value_variants();
        let about = all
            .iter()
            .filter_map(|it| Some(it.to_possible_value()?.get_help()?.to_string()));
        let suggested = all
            .iter()
            .position(|it| *it == suggestion)
            .unwrap_or_default();
        let chosen = Select::new()
            .with_prompt(question)
            .items(about)
            .default(suggested)
            .interact()?;
        Ok(all[chosen].clone())
    }
}
