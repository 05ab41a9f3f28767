//! The registry's answers, for people.

use std::collections::BTreeSet;

use serde_json::Value;
use thymus_messages::json::to_text;
use thymus_playbook::{Playbook, Stage};

use crate::output::harmless;

/// A rule that names an operation would otherwise never fit a REST call, and nobody would know why.
pub fn warn_of_unmapped(playbook: &Playbook) {
    let named = playbook.rules.iter().flat_map(|rule| &rule.when.operation);
    let unmapped: BTreeSet<_> = named
        .filter(|name| !playbook.operations.contains_key(*name))
        .map(String::as_str)
        .collect();
    if !unmapped.is_empty() {
        let names = harmless(&Vec::from_iter(unmapped).join(", "));
        eprintln!(
            "These operations fit MCP tools and gym steps of their names: {names}. For a REST call, add --operation 'NAME=METHOD COMPONENT/PATH'."
        );
    }
}

pub fn shelf(shelf: &Value) -> String {
    let at = |stage: Stage| {
        format!(
            "{stage} {}",
            shelf["stages"][stage.as_str()]
                .as_u64()
                .map_or("-".to_owned(), |version| version.to_string())
        )
    };
    format!(
        "{:<24} {}",
        to_text(&shelf["name"]),
        Stage::ALL.map(at).join("   ")
    )
}

pub fn version(version: &Value) -> String {
    let mut line = format!("{}@{}", to_text(&version["name"]), version["version"]);
    line.extend(
        version["stage"]
            .as_str()
            .map(|stage| format!(" is in {stage}")),
    );
    line + &said(&version["note"])
}

pub fn source(version: &Value) -> String {
    to_text(&version["text"]).trim_end().to_owned()
}

pub fn diff(diff: &Value) -> String {
    diff["diff"]
        .as_str()
        .filter(|text| !text.is_empty())
        .unwrap_or("They are the same.")
        .trim_end()
        .to_owned()
}

pub fn change(change: &Value) -> String {
    let (stage, now, evidence) = (
        to_text(&change["stage"]),
        &change["version"],
        &change["evidence"],
    );
    let mut line = match change["rolled_back"].as_u64() {
        Some(gone) if now.is_null() => format!("{gone} was rolled back, and {stage} is empty"),
        Some(gone) => format!("{gone} was rolled back, and {now} is in {stage} again"),
        None => format!("{now} went to {stage}"),
    };
    if evidence.is_object() {
        line += &format!(
            ", with {} of {} at {} in {}",
            evidence["successes"],
            evidence["trials"],
            to_text(&evidence["stress"]),
            to_text(&evidence["run"])
        );
    }
    format!("version {line}{}", said(&change["reason"]))
}

pub fn history(history: &Value) -> String {
    let stamped = |row: &Value, what: String| {
        format!(
            "\n  {}  {:<12} {what}",
            to_text(&row["at"]).get(..19).unwrap_or_default(),
            to_text(&row["by"])
        )
    };
    let rows = |field: &str, describe: fn(&Value) -> String| -> String {
        history[field]
            .as_array()
            .into_iter()
            .flatten()
            .map(|row| stamped(row, describe(row)))
            .collect()
    };
    format!(
        "{}\nVersions:{}\nMoves:{}",
        shelf(history),
        rows("versions", |row| version(row) + &finding(&row["finding"])),
        rows("moves", change)
    )
}

fn finding(finding: &Value) -> String {
    let [before, after] = ["before", "after"].map(|side| finding[side]["success"].as_f64());
    before.zip(after).map_or(String::new(), |(before, after)| {
        format!(
            " (success from {:.1}% to {:.1}%)",
            before * 100.0,
            after * 100.0
        )
    })
}

fn said(words: &Value) -> String {
    words
        .as_str()
        .filter(|words| !words.is_empty())
        .map_or(String::new(), |words| format!(": {words}"))
}
