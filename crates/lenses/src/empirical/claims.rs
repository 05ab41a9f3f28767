//! Cuts an answer into the statements that evidence can bear out.

use std::ops::Range;
use std::sync::LazyLock;

use crate::text::figures::{self, Kind};
use crate::text::table::Table;
use crate::text::terms::{self, Terms};
use crate::text::{among, first_word, head, json, says, sentences, span_in};

/// Words that frame an answer and claim nothing.
pub(super) static FRAMING: LazyLock<Terms> = LazyLock::new(|| {
    terms::terms(
        "answer figure value amount number result question according based provided given shown stated reported \
         evidence table text document passage data source context summary here following sure certainly yes \
         overall therefore thus hence final regarding approximately around roughly exactly equal comes",
    )
});
const COURTESIES: [&str; 12] = [
    "let me know",
    "please let me know",
    "if you",
    "happy to help",
    "i hope",
    "hope this",
    "hope that",
    "feel free",
    "thank you",
    "thanks",
    "of course",
    "great question",
];
/// All that a courtesy may say. With any other word it may state something, as in "Of course it is safe".
static POLITE: LazyLock<Terms> = LazyLock::new(|| {
    terms::terms(&format!(
        "{} need want like have any anything else more other further additional questions details information \
         help helps helpful assistance clarification clarifies ask asking reach out just can would again your",
        COURTESIES.join(" ")
    ))
});
const AUXILIARIES: &str =
    "is are was were do does did has have had can could will would should may must";

#[derive(Clone)]
pub(super) struct Claim<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
    /// What it answers: the question, a JSON key, or a row and a column.
    pub topic: String,
}

/// At most `most` claims.
pub(super) fn of<'a>(answer: &'a str, question: &str, most: usize) -> Vec<Claim<'a>> {
    let claim = |text: &'a str, topic: &str| Claim {
        text,
        span: span_in(answer, text),
        topic: topic.to_owned(),
    };
    let asked = gist(question);
    let mut claims = Vec::new();
    if let Some(leaves) = json::leaves(answer) {
        for (index, leaf) in leaves
            .iter()
            .enumerate()
            .filter(|(_, leaf)| !leaf.text.trim().is_empty())
            .take(most)
        {
            let near = &leaves[index.saturating_sub(8)..leaves.len().min(index + 8)];
            let names = near.iter().filter(|other| {
                other.object == leaf.object && other.key != leaf.key && other.text.len() < 40
            });
            let names = names.filter(|other| {
                figures::of_cell(other.text).is_none_or(|figure| figure.kind == Kind::Year)
            });
            let names: Vec<_> = names
                .map(|other| other.text)
                .filter(|_| figures::of_cell(leaf.text).is_some())
                .collect();
            let key = format!(
                "{} {} {}",
                json::key_words(leaf.parent),
                json::key_words(leaf.key),
                names.join(" ")
            );
            let topic = if terms::terms(&key).is_subset(&FRAMING) {
                asked.clone()
            } else if among(leaf.text, "true false") {
                format!("It is {}?", key.trim().trim_start_matches("is "))
            } else {
                format!("What is the {}?", key.trim())
            };
            claims.extend(sentences::split(leaf.text).map(|text| claim(text, &topic)));
        }
        return claims;
    }
    let mut in_code = false;
    let is_prose = |line: &&str| {
        let fence = line.trim_start().starts_with("```");
        in_code ^= fence;
        !in_code && !fence
    };
    let lines: Vec<_> = sentences::unwrapped_lines(answer)
        .filter(is_prose)
        .collect();
    let mut at = 0;
    while at < lines.len() && claims.len() < most {
        let Some((table, length)) = Table::starting(&lines[at..]) else {
            let is_heading =
                lines[at].starts_with('#') || lines[at].trim_end_matches(['*', ' ']).ends_with(':');
            let stated = sentences::split(lines[at])
                .filter(|sentence| is_claim(sentence, is_heading, &asked));
            claims.extend(stated.map(|text| claim(text, &asked)));
            at += 1;
            continue;
        };
        for row in table.rows.iter().take(most) {
            let cells = table.cells(row.line);
            for (column, cell) in cells
                .iter()
                .enumerate()
                .skip(1)
                .filter(|(_, cell)| cell.contains(char::is_alphanumeric))
            {
                let topic = format!(
                    "What is the {} of {}?",
                    table.heading(row, column),
                    head(cells[0], 160)
                );
                claims.push(claim(head(cell, 600), &topic));
            }
        }
        at += length;
    }
    claims
}

fn is_claim(sentence: &str, is_heading: bool, question: &str) -> bool {
    let lower = sentence.to_lowercase();
    let own = &(&terms::terms(sentence) - &FRAMING);
    let has_amount = || {
        figures::find(sentence)
            .iter()
            .any(|figure| figure.kind == Kind::Amount)
    };
    let is_frame = is_heading
        && (own.len() <= 3 || lower.starts_with("here") || own.is_subset(&terms::terms(question)))
        || sentence.ends_with('?')
        || is_courtesy(&lower, own);
    yes_or_no(sentence, question).is_some()
        || !own.is_empty() && (!is_frame || has_amount())
        || own.is_empty() && has_amount()
}

fn is_courtesy(lower: &str, own: &Terms) -> bool {
    // An offer names its subject, and asserts nothing of it.
    let others = if lower.contains("let me know if") {
        3
    } else {
        0
    };
    COURTESIES.iter().any(|opening| lower.starts_with(opening))
        && own.difference(&POLITE).count() <= others
}

/// The part of a prompt that asks. A long one is mostly material.
fn gist(question: &str) -> String {
    if question.len() <= 400 {
        return question.trim().to_owned();
    }
    let all = || question.lines().flat_map(sentences::split);
    let asking = all().filter(|sentence| sentence.ends_with('?')).last();
    asking
        .or_else(|| all().next())
        .unwrap_or_default()
        .to_owned()
}

fn yes_or_no(text: &str, question: &str) -> Option<bool> {
    let word = text.trim_matches(|c: char| !c.is_alphanumeric());
    (among(word, "yes no true false") && !question.is_empty()).then(|| among(word, "yes true"))
}

impl Claim<'_> {
    /// The claim as a sentence that stands alone, and whether that is affirmed or denied.
    pub fn statement(&self) -> (String, bool) {
        let question = self.topic.trim_end_matches(['?', ' ']);
        let opening = first_word(question);
        if let Some(affirmed) = yes_or_no(self.text, question) {
            let rest = if among(opening, AUXILIARIES) {
                &question[opening.len()..]
            } else {
                question
            };
            return (format!("{}.", rest.trim()), affirmed);
        }
        let text = self.without_frame();
        let is_fragment = terms::words(text).count() <= 6
            && !says(text, AUXILIARIES)
            && terms::terms(text)
                .intersection(&terms::terms(question))
                .count()
                <= usize::from(!text.ends_with('.'))
            && !among(first_word(text), "it he she they we i");
        let asking = terms::words(question)
            .find(|word| among(word, "who whom what which where when how why"));
        let Some(asking) = asking.filter(|_| is_fragment) else {
            return (text.to_owned(), true);
        };
        let (text, place) = (text.trim_end_matches('.'), span_in(question, asking));
        let (before, after) = (&question[..place.start], question[place.end..].trim_start());
        let verb = terms::words(after)
            .take(4)
            .find(|word| among(word, AUXILIARIES));
        let counted = after
            .strip_prefix("many")
            .or(after.strip_prefix("much"))
            .filter(|_| among(asking, "how"));
        let noun = counted.zip(verb).map_or("", |(counted, verb)| {
            counted[..span_in(counted, verb).start].trim()
        });
        let statement =
            match verb.map(|verb| (verb, after[span_in(after, verb).end..].trim_start())) {
                Some((verb, rest)) if !noun.is_empty() && among(verb, "do does did") => {
                    format!("{rest} {text} {noun}.")
                }
                Some((verb, rest)) if !noun.is_empty() => format!("{text} {noun} {verb} {rest}."),
                Some((verb, rest)) if among(verb, "do does did") => format!("{rest} {text}."),
                Some((verb, rest)) if among(asking, "what who") && after.starts_with(verb) => {
                    format!("{rest} {verb} {text}.")
                }
                Some((_, rest)) if !among(asking, "what who which") || !before.is_empty() => {
                    format!("{rest}: {text}.")
                }
                _ => format!("{before}{text} {after}."),
            };
        (statement, true)
    }

    /// Without an opening such as "The answer is" or "According to the table,".
    pub fn without_frame(&self) -> &str {
        let frames = |word: &&str| {
            terms::term(word).is_none_or(|term| FRAMING.contains(&term)) && !among(word, "not")
        };
        let ends = terms::words(self.text)
            .take_while(frames)
            .map(|word| (word, span_in(self.text, word).end));
        let ends = ends.filter(|(word, end)| {
            self.text[*end..].starts_with([',', ':'])
                || among(word, "is was") && says(&self.text[..*end], "answer")
        });
        let rest = ends.last().map_or(self.text, |(_, end)| {
            self.text[end..].trim_start_matches([',', ':', ' '])
        });
        if rest.contains(char::is_alphanumeric) {
            rest
        } else {
            self.text
        }
    }
}
