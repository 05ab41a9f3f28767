//! Reads tasks from a file or from the command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use thymus_messages::{BadMessage, ErrorCode, Message, Task};
use thymus_rows::{Column, Kind, Rows};

use crate::exit::wrong_call;

const COLUMNS: &[Column] = &[
    Column::anchor("prompt", Kind::Text),
    Column::anchor("messages", Kind::Json),
    Column::new("id", Kind::Text),
    Column::new("kind", Kind::Text),
    Column::new("privacy", Kind::Text),
    Column::new("critical", Kind::Boolean),
    Column::new("evidence", Kind::TextList),
    Column::new("agent", Kind::Text),
    Column::new("session", Kind::Text),
    Column::new("reply_to", Kind::Text),
    Column::new("max_tokens", Kind::Integer),
    Column::new("max_cost_usd", Kind::Number),
    Column::new("deadline", Kind::Text),
    Column::new("metadata", Kind::Json),
];

/// Where tasks come from.
#[derive(clap::Args, Clone)]
#[group(required = true, multiple = false)]
pub struct TaskSource {
    /// Tasks as JSON Lines, a JSON array or CSV; `-` is standard input
    pub file: Option<PathBuf>,
    /// One task with this prompt
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
}

/// A row, which holds a task or the reason that it does not.
pub struct Entry {
    pub line: u64,
    pub task: Result<Task, BadMessage>,
}

pub type Entries = Box<dyn Iterator<Item = Entry> + Send>;

impl TaskSource {
    /// Fails if the file cannot be opened or holds no row. `ignore` names fields that are not the task's.
    pub fn open(&self, ignore: &'static [&'static str]) -> Result<Entries> {
        let Some(path) = &self.file else {
            return Ok(Box::new(
                [Entry {
                    line: 1,
                    task: Task::from_value(json!({"prompt": self.prompt})),
                }]
                .into_iter(),
            ));
        };
        let rows: Rows = thymus_rows::open(path, COLUMNS).map_err(wrong_call)?;
        let mut entries = rows
            .map(move |row| match row {
                Ok(mut row) => {
                    row.fields
                        .retain(|name, _| !ignore.contains(&name.as_str()));
                    let on_line = |bad: BadMessage| BadMessage {
                        message: format!("line {}: {}", row.line, bad.message),
                        ..bad
                    };
                    Entry {
                        line: row.line,
                        task: Task::from_value(Value::Object(row.fields)).map_err(on_line),
                    }
                }
                Err(error) => Entry {
                    line: error.line().unwrap_or(0),
                    task: Err(BadMessage::new(ErrorCode::Malformed, error.to_string())),
                },
            })
            .peekable();
        entries
            .peek()
            .with_context(|| {
                format!(
                    "{} holds no tasks; give each row a `prompt`",
                    path.display()
                )
            })
            .map_err(wrong_call)?;
        Ok(Box::new(entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_a_task_has_a_column() {
        assert_eq!(COLUMNS.len(), Task::FIELDS.len());
        assert!(
            COLUMNS
                .iter()
                .all(|column| Task::FIELDS.contains(&column.name))
        );
    }
}
