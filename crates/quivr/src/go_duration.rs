//! Durations as Go reads and prints them, which is not how tidegate's own settings do.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;

/// `None` for what Go refuses, and for a negative duration.
pub fn parse(text: &str) -> Option<Duration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        total = total.checked_add(nanoseconds(number, unit)?)?;
        rest = tail;
        if rest.is_empty() {
            let fits = total <= i64::MAX as u128 && (total == 0 || !text.starts_with('-'));
            return fits.then(|| Duration::from_nanos(total as u64));
        }
    }
}

fn nanoseconds(number: &str, unit: &str) -> Option<u128> {
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') {
        return None;
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    Some(digits.checked_mul(unit)? / 10_u128.pow(fraction.len() as u32))
}

/// Such as `5m0s`, `1.5s` or `250ms`.
pub fn format(duration: Duration) -> String {
    let (all, seconds) = (duration.as_nanos(), duration.as_secs());
    let decimal = |value: u128, unit: u128| {
        let text = format!("{}.{:02$}", value / unit, value % unit, unit.ilog10() as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let within_minute = decimal(all % (60 * SECOND), SECOND);
    match (all, seconds) {
        (1..1_000, _) => format!("{all}ns"),
        (1_000..1_000_000, _) => format!("{}\u{b5}s", decimal(all, 1_000)),
        (1_000_000..SECOND, _) => format!("{}ms", decimal(all, 1_000_000)),
        (_, ..60) => format!("{within_minute}s"),
        (_, 60..3600) => format!("{}m{within_minute}s", seconds / 60),
        _ => format!("{}h{}m{within_minute}s", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn go_syntax_is_read_and_printed() {
        let cases = [
            ("90s", "1m30s"),
            ("5m", "5m0s"),
            ("1.5h", "1h30m0s"),
            ("1.5h30m", "2h0m0s"),
            ("30s1m", "1m30s"),
            ("250ms", "250ms"),
            (".5s", "500ms"),
            ("+10.s", "10s"),
            ("1500us", "1.5ms"),
            ("1001ns", "1.001µs"),
            ("100h", "100h0m0s"),
            ("0", "0s"),
            ("-0s", "0s"),
            ("9223372036854775807ns", "2562047h47m16.854775807s"),
        ];
        for (text, printed) in cases {
            assert_eq!(parse(text).map(format).as_deref(), Some(printed), "{text}");
        }
    }

    #[test]
    fn other_syntax_is_refused() {
        for text in
            ["30", "1d", "5 m", " 5m", "5m ", "5M", "-1s", "s", ".s", "1.2.3s", "00", "+", "1m30", "2562048h", ""]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_refused_or_prints_back_to_itself(text in "[+-]?([0-9]{0,12}\\.?[0-9]{0,30}([nuµm]?s|m|h)){1,3}|.*") {
            if let Some(duration) = parse(&text) {
                prop_assert_eq!(parse(&format(duration)), Some(duration));
            }
        }
    }
}
