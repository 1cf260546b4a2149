//! Numbers with either decimal mark, and with their thousands grouped or not.

use super::quoted;

/// What a column's numbers are like, which says which reading of `1,234` or `1.234` needs no proof.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    Whole,
    Fractions,
}

pub struct Numbers {
    expect: Expect,
    decimal_mark: Option<char>,
}

impl Numbers {
    pub fn new(expect: Expect) -> Self {
        Self { expect, decimal_mark: None }
    }

    pub fn learn(&mut self, cell: &str) {
        if self.decimal_mark.is_none() {
            self.decimal_mark = match (parse(cell, '.'), parse(cell, ',')) {
                (Some(_), None) => Some('.'),
                (None, Some(_)) => Some(','),
                _ => None,
            };
        }
    }

    pub fn read(&self, cell: &str, what: &str) -> Result<f64, String> {
        let Some(number) = parse(cell, self.decimal_mark.unwrap_or('.')) else {
            return Err(format!("{} is not a {what}: write a number from 0 up, or remove the row", quoted(cell)));
        };
        let surprising_mark = if self.expect == Expect::Whole { '.' } else { ',' };
        match parse(cell, ',').filter(|_| self.decimal_mark.is_none() && cell.contains(surprising_mark)) {
            Some(other) => Err(format!(
                "{} could be {number} or {other}: save the column without thousands separators or trailing zeros",
                quoted(cell)
            )),
            None => Ok(number),
        }
    }
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

fn parse(cell: &str, decimal_mark: char) -> Option<f64> {
    let number = cell.parse().ok().filter(|_| decimal_mark == '.').or_else(|| {
        let (whole, fraction) = cell.split_once(decimal_mark).unwrap_or((cell, ""));
        let groups: Vec<_> = whole.split(['.', ',', '\'', ' ', '\u{a0}', '\u{202f}']).collect();
        let (first, rest) = groups.split_first()?;
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let well_grouped = rest.is_empty()
            || leads && rest.iter().all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
        let point = if fraction.is_empty() { "" } else { "." };
        well_grouped.then(|| format!("{}{point}{fraction}", groups.concat()).parse().ok())?
    });
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0)
}
