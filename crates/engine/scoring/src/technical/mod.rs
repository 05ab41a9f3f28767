//! The technical lens: the answer is complete, and valid against its schema.

mod effort;
mod schema;

use thymus_messages::VerificationRequest;

use crate::doubt::{Doubt, LensReading};
use crate::text::{among, json, last_word, sentences, span_in, terms};

/// How the JSON `text` fails to fit `schema`. A schema that cannot be used finds no fault.
pub fn schema_violations(schema: &serde_json::Value, text: &str) -> Vec<String> {
    let doubts = schema::check(schema, text).into_iter();
    let faults = doubts.filter(|doubt| doubt.code != "bad_schema");
    faults.filter_map(|doubt| doubt.detail).collect()
}

pub(crate) fn read(request: &VerificationRequest) -> LensReading {
    let answer = request.answer.as_str();
    if answer.trim().is_empty() {
        return LensReading::of(vec![Doubt::hard("empty", "the answer is empty")]);
    }
    let last_line = answer.trim_end().lines().next_back().unwrap_or_default();
    let ending = span_in(
        answer,
        sentences::split(last_line).last().unwrap_or(last_line),
    );
    let mut doubts = Vec::new();
    match request.finish_reason.as_deref() {
        Some(reason) if among(reason, "length max_tokens") => {
            doubts.push(Doubt::hard("cut_off", "the model stopped at its token limit").at(ending));
        }
        Some(reason) if among(reason, "content_filter refusal") => {
            doubts.push(Doubt::hard("cut_off", "a content filter stopped the model").at(ending));
        }
        _ if breaks_off(answer) => {
            doubts.push(Doubt::new("unfinished", 0.95, "the answer seems to break off").at(ending))
        }
        _ => {}
    }
    doubts.extend(placeholder(answer));
    doubts.extend(
        request
            .schema
            .iter()
            .flat_map(|schema| schema::check(schema, answer)),
    );
    LensReading::of(doubts)
}

fn breaks_off(answer: &str) -> bool {
    let text = answer.trim_end();
    let inner = json::unfenced(answer);
    let opens_json = inner
        .trim_start_matches(['[', ' ', '\n'])
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'));
    let dangles = text.ends_with([',', ':', '(', '='])
        || text.ends_with(char::is_lowercase)
            && among(
                last_word(text),
                "a an the and or but of with than because which whose its their",
            );
    text.matches("```").count() % 2 == 1
        || opens_json
            && serde_json::from_str::<serde::de::IgnoredAny>(inner)
                .is_err_and(|error| error.is_eof())
        || dangles && terms::words(text).nth(2).is_some()
}

/// A gap of a template that was never filled.
fn placeholder(answer: &str) -> Option<Doubt> {
    let prose = answer.split("```").step_by(2);
    let mut gaps = prose
        .flat_map(|prose| prose.split_inclusive(']'))
        .filter_map(|part| part.get(part.rfind('[')?..));
    let gap = gaps.find(|gap| {
        gap.ends_with(']')
            && gap.len() < 60
            && terms::words(gap)
                .next()
                .is_some_and(|word| among(word, "insert todo tbd placeholder"))
    })?;
    Some(Doubt::new("placeholder", 0.95, "a gap was left to be filled in").at(span_in(answer, gap)))
}
