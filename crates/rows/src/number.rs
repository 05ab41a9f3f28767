//! Reads numbers with a decimal point or comma, and refuses those that could be either.

use serde_json::Number;

use crate::error::BadValue;

/// Longer text is no number that anyone means.
const MAX_LENGTH: usize = 64;
/// Past this a float no longer holds every whole number.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// What a file has shown about its decimal mark.
pub(crate) struct Notation {
    /// Spreadsheets separate with commas only where the decimal mark is a point.
    comma_separated: bool,
    seen_point: bool,
    seen_comma: bool,
}

impl Notation {
    pub(crate) fn new(delimiter: u8) -> Self {
        Self {
            comma_separated: delimiter == b',',
            seen_point: false,
            seen_comma: false,
        }
    }

    /// Notes the decimal mark of a number that can be read in only one way.
    pub(crate) fn learn(&mut self, text: &str) {
        match (read(text.trim(), '.'), read(text.trim(), ',')) {
            (Some(_), None) => self.seen_point = true,
            (None, Some(_)) => self.seen_comma = true,
            _ => {}
        }
    }

    pub(crate) fn number(&self, text: &str) -> Result<Number, BadValue> {
        let usual = self.comma_separated && !text.contains(',');
        self.choose(read(text, '.'), read(text, ','), usual)?
            .ok_or(BadValue::Number)
    }

    pub(crate) fn integer(&self, text: &str) -> Result<Number, BadValue> {
        let (point, comma) = (
            read(text, '.').and_then(whole),
            read(text, ',').and_then(whole),
        );
        // In a file that writes decimal points, 2.048 is a fraction and not a count.
        let comma = comma.filter(|_| {
            point.is_some() || self.seen_comma || !(self.comma_separated || self.seen_point)
        });
        let usual = self.comma_separated && text.contains(',');
        self.choose(point, comma, usual)?.ok_or(BadValue::Integer)
    }

    /// Picks between two readings. `usual` says that the one with a decimal point needs no proof.
    fn choose(
        &self,
        point: Option<Number>,
        comma: Option<Number>,
        usual: bool,
    ) -> Result<Option<Number>, BadValue> {
        match (point, comma) {
            (Some(point), Some(comma)) if point != comma => {
                match (self.seen_point, self.seen_comma) {
                    (true, false) => Ok(Some(point)),
                    (false, true) => Ok(Some(comma)),
                    (false, false) if usual => Ok(Some(point)),
                    _ => Err(BadValue::Ambiguous),
                }
            }
            (point, comma) => Ok(point.or(comma)),
        }
    }
}

/// The value of `text` if its decimal mark is `mark`.
fn read(text: &str, mark: char) -> Option<Number> {
    if text.len() > MAX_LENGTH {
        return None;
    }
    let (sign, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (grouped, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let digits = ungroup(grouped)?;
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if grouped == text {
        let plain = format!("{sign}{digits}");
        if let Ok(exact) = plain
            .parse::<i64>()
            .map(Number::from)
            .or(plain.parse::<u64>().map(Number::from))
        {
            return Some(exact);
        }
    }
    Number::from_f64(
        format!("{sign}{digits}.{fraction}e{exponent}")
            .parse()
            .ok()?,
    )
}

/// The digits of a whole part, which may be in groups of three set off by one kind of mark.
fn ungroup(text: &str) -> Option<String> {
    let Some(mark) = text.chars().find(|c| !c.is_ascii_digit()) else {
        return Some(text.to_owned());
    };
    let mut groups = text.split(mark);
    let first = groups.next()?;
    let well_formed = matches!(
        mark,
        ',' | '.' | ' ' | '\'' | '\u{2019}' | '\u{a0}' | '\u{202f}'
    ) && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    well_formed.then(|| text.replace(mark, ""))
}

fn whole(number: Number) -> Option<Number> {
    if !number.is_f64() {
        return Some(number);
    }
    let value = number.as_f64()?;
    (value.fract() == 0.0 && value.abs() < MAX_EXACT).then(|| Number::from(value as i64))
}
