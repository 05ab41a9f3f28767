//! Turns the records under a CSV header into rows.

use serde_json::{Map, Value};

use crate::{
    Column, MAX_PREAMBLE_BYTES, Row, column,
    error::{Cause, Error},
    header::{self, Heading},
    number::Notation,
    record::{self, Record},
    source::Source,
    value,
};

const FENCE: &str = "```";

pub(crate) struct Table {
    columns: &'static [Column],
    delimiter: u8,
    headings: Vec<Heading>,
    notation: Notation,
    /// Whether the table was copied with its Markdown code fence.
    fenced: bool,
}

impl Table {
    /// Reads past any title rows and the header. A blank file has no table.
    pub(crate) fn find(
        source: &mut Source,
        columns: &'static [Column],
    ) -> Result<Option<Self>, Error> {
        let (mut declared, mut fenced, mut blank) = (None, false, true);
        let mut room = MAX_PREAMBLE_BYTES;
        while let Some(bytes) = peek_line(source, room)? {
            let line = String::from_utf8_lossy(&bytes);
            if let Some(delimiter) = header::delimiter(&line, declared, columns) {
                let notation = Notation::new(delimiter);
                let mut table = Self {
                    columns,
                    delimiter,
                    headings: Vec::new(),
                    notation,
                    fenced,
                };
                if let Some(record) =
                    record::read(source, delimiter).map_err(|error| error.fatal_if(true))?
                {
                    table.adopt_header(&record)?;
                }
                return Ok(Some(table));
            }
            declared = header::declared_delimiter(&line).or(declared);
            fenced |= line.starts_with(FENCE);
            blank &= line.trim().is_empty();
            room = room.saturating_sub(bytes.len() + 1);
            source.skip_line()?;
        }
        if blank && source.peek(0)?.is_none() {
            return Ok(None);
        }
        if columns.is_empty() {
            return Err(Cause::NotJson.into());
        }
        let names: Vec<_> = column::anchors(columns)
            .map(|column| format!("`{}`", column.name))
            .collect();
        Err(Cause::NoHeader(names.join(" or ")).into())
    }

    pub(crate) fn next(&mut self, source: &mut Source) -> Result<Option<Row>, Error> {
        while let Some(record) = record::read(source, self.delimiter)? {
            if header::is_repeat(&record.cells, &self.headings, self.columns) {
                self.adopt_header(&record)?;
            } else if !self.is_filler(&record.cells) {
                let Record { line, cells } = record;
                let fields = self.fields(cells).map_err(|cause| cause.at(line))?;
                return Ok(Some(Row { line, fields }));
            }
        }
        Ok(None)
    }

    fn adopt_header(&mut self, record: &Record) -> Result<(), Error> {
        self.headings = header::parse(&record.cells, self.columns)
            .map_err(|cause| cause.at(record.line).fatal_if(true))?;
        Ok(())
    }

    /// An empty row, a closing code fence, or the rule under a Markdown table's header.
    fn is_filler(&self, cells: &[String]) -> bool {
        let is_rule =
            |cell: &str| cell.contains("--") && cell.bytes().all(|byte| b"-:".contains(&byte));
        cells.iter().all(|cell| {
            cell.is_empty()
                || (self.fenced && cell == FENCE)
                || (self.delimiter == b'|' && is_rule(cell))
        })
    }

    fn fields(&mut self, cells: Vec<String>) -> Result<Map<String, Value>, Cause> {
        let filled = cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1);
        if filled > self.headings.len() {
            let delimiter = char::from(self.delimiter);
            return Err(Cause::ExtraCells {
                cells: filled,
                header: self.headings.len(),
                delimiter,
            });
        }
        // Any number in the row may show how the others are written.
        for (heading, cell) in self.headings.iter().zip(&cells) {
            if matches!(heading, Heading::Known(column) if value::is_numeric(column.kind)) {
                self.notation.learn(cell);
            }
        }
        let mut fields = Map::new();
        for (number, (heading, cell)) in (1..).zip(self.headings.iter().zip(cells)) {
            let (name, value) = match heading {
                _ if cell.is_empty() => continue,
                Heading::Blank => return Err(Cause::Unnamed(number)),
                Heading::Unknown(name) => (name.as_str(), Value::String(cell)),
                Heading::Known(column) => {
                    let value = value::from_cell(column.kind, cell, &self.notation);
                    (
                        column.name,
                        value.map_err(|bad| Cause::Value(column.name, bad))?,
                    )
                }
            };
            fields.insert(name.to_owned(), value);
        }
        Ok(fields)
    }
}

/// The next line, left unread. Nothing at the end of the file, or if it does not fit in `room`.
fn peek_line(source: &mut Source, room: usize) -> Result<Option<Vec<u8>>, Error> {
    let mut line = Vec::new();
    while line.len() < room {
        match source.peek(line.len())? {
            None if line.is_empty() => break,
            None | Some(b'\n') => return Ok(Some(line)),
            Some(byte) => line.push(byte),
        }
    }
    Ok(None)
}
