//! Writes to standard output.

use std::io::{self, Write};

use serde::Serialize;

use crate::cli::Options;

/// Prints `value` as a line of JSON if that was asked for, and otherwise as `text` puts it.
pub fn print<T: Serialize>(
    options: &Options,
    value: &T,
    text: impl FnOnce(&T) -> String,
) -> io::Result<()> {
    let line = if options.json {
        serde_json::to_string(value)?
    } else {
        harmless(&text(value))
    };
    writeln!(io::stdout().lock(), "{line}")
}

/// Users' text stays text: it cannot move the cursor or retitle the terminal.
pub fn harmless(text: &str) -> String {
    let shown = |c: char| {
        if c.is_control() && c != '\n' && c != '\t' {
            char::REPLACEMENT_CHARACTER
        } else {
            c
        }
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// Puts each line of `text` under a heading.
pub fn indented(text: &str) -> String {
    text.trim()
        .lines()
        .map(|line| format!("\n    {line}"))
        .collect()
}
