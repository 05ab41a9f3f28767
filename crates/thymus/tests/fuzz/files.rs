//! The readers of rows and of YAML.

use std::io::{self, Cursor, Read};

use fastrand::Rng;
use serde_json::Value;
use thymus_playbook::Playbook;
use thymus_rows::{Column, Kind};

use crate::{Fuzzer, mutate, pick};

const COLUMNS: &[Column] = &[
    Column::anchor("prompt", Kind::Text),
    Column::new("max_tokens", Kind::Integer),
    Column::new("cost", Kind::Number),
    Column::new("critical", Kind::Boolean),
    Column::new("evidence", Kind::TextList),
    Column::new("metadata", Kind::Json),
];

const TABLES: &[&str] = &[
    "prompt,max_tokens,cost,critical\nHello,12,0.5,yes\n\"two\nlines, \"\"quoted\"\"\",\"4,000\",1.5E+03,no\n",
    "sep=;\r\nTasks of May\r\n\r\n Prompt ;Cost;Evidence\r\nCafé;1.500,5;\"[\"\"a\"\"]\"\r\nThé;0,05;b\r\n",
    "prompt\tmetadata\tmax tokens\nHello\t{\"a\": [1]}\t12.0\n",
    "| prompt | cost |\n|---|---|\n| Hello | 1 500,5 |\n",
    "{\"prompt\": \"Hello\", \"maxTokens\": \"12\"}\n// more\n{\"prompt\": \"\\u00e9\", \"metadata\": {\"a\": [1]}}\n",
    "[{\"prompt\": \"Hello\", \"cost\": 0.5, \"critical\": true}, {\"prompt\": \"é\", \"evidence\": [\"a\"]}]",
    "```json\n{\n  \"prompt\": \"Hello\",\n  \"max_tokens\": 12\n}\n{\n  \"prompt\": \"}\"\n}\n```\n",
];

/// Hands out a few bytes at a time, as a pipe may.
struct Pipe(Cursor<Vec<u8>>, Rng);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = buffer.len().min(self.1.usize(1..20));
        self.0.read(&mut buffer[..count])
    }
}

fn read(reader: impl Read + Send + 'static) -> Vec<Result<(u64, Value), String>> {
    let rows = match thymus_rows::from_reader(reader, COLUMNS) {
        Ok(rows) => rows.collect(),
        Err(error) => vec![Err(error)],
    };
    let plain = |row: thymus_rows::Row| (row.line, row.fields.into());
    let rows = rows.into_iter();
    rows.map(|row| row.map(plain).map_err(|error| error.to_string()))
        .collect()
}

#[test]
fn a_damaged_table_gives_typed_rows_in_order_however_it_arrives_or_is_encoded() {
    Fuzzer::new().run(|rng| {
        let sample = pick(rng, TABLES);
        let bytes = mutate::any(rng, sample.as_bytes(), TABLES);
        // The mark settles the encoding, which is otherwise told from whatever has arrived.
        let marked = [b"\xef\xbb\xbf", &bytes[..]].concat();
        let rows = read(Cursor::new(marked.clone()));
        let file = bytes.escape_ascii();
        assert_eq!(read(Pipe(Cursor::new(marked), rng.fork())), rows, "{file}");
        if let Some(text) = str::from_utf8(&bytes)
            .ok()
            .filter(|text| !text.starts_with('\0'))
        {
            let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
            let wide = Vec::from_iter(units.flat_map(u16::to_le_bytes));
            assert_eq!(read(Cursor::new(wide)), rows, "{file}");
        }
        let unmarked = read(Cursor::new(bytes.clone()));
        for rows in [&rows, &unmarked] {
            assert!(
                rows.iter().flatten().is_sorted_by_key(|(line, _)| *line),
                "{file}"
            );
            for (_, row) in rows.iter().flatten() {
                let fits = |name, test: fn(&Value) -> bool| row[name].is_null() || test(&row[name]);
                assert!(
                    fits("max_tokens", Value::is_number)
                        && fits("cost", Value::is_number)
                        && fits("critical", Value::is_boolean),
                    "{row} from {file}"
                );
            }
        }
        rows.iter().any(Result::is_ok)
    });
}

#[test]
fn a_damaged_playbook_is_refused_or_means_what_it_is_printed_as() {
    let samples = [
        include_str!("../../../../examples/playbooks/shop.yaml"),
        "rules:\n  - id: a\n    when: { status: [429, 5xx] }\n    then: &a { strategy: Retry, max_retries: 3, delay: 50ms }\n  - { id: b, then: *a }\n",
        r#"{"pay": {"500": {"strategy": "retry_exponential_backoff", "config": {"base_delay": 1, "factor": 2, "max_retries": 5}}}}"#,
    ];
    Fuzzer::new().run(|rng| {
        let sample = pick(rng, &samples);
        let bytes = mutate::any(rng, sample.as_bytes(), &samples);
        let Ok(playbook) = Playbook::parse(&String::from_utf8_lossy(&bytes), "a") else {
            return false;
        };
        assert_eq!(Playbook::parse(&playbook.to_yaml(), "a").unwrap(), playbook);
        true
    });
}
