//! The `X-Request-Start` header, in which a proxy says when a request reached it.

/// The start of the year 2000 in Unix seconds. No header is older, which tells the units apart.
const YEAR_2000: u64 = 946_684_800;

/// The header's instant in Unix microseconds.
///
/// It takes seconds, milliseconds, microseconds or nanoseconds, with or without `t=` and decimals. Where several
/// proxies each added a value, the first counts.
#[inline]
pub fn parse(header: &[u8]) -> Option<u64> {
    let header = header.trim_ascii_start();
    let number = header.strip_prefix(b"t=").unwrap_or(header);
    let (whole, rest) = crate::digits::leading(number)?;
    let (decimals, rest) = match rest {
        [b'.', rest @ ..] => rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count()),
        _ => (&[][..], rest),
    };
    if !matches!(rest, [] | [b',' | b';' | b' ' | b'\t', ..]) {
        return None;
    }
    let places = match whole / YEAR_2000 {
        0 => return None,
        1..1_000 => 6,
        1_000..1_000_000 => 3,
        1_000_000..1_000_000_000 => 0,
        _ => return Some(whole / 1000),
    };
    let decimal = |place| decimals.get(place).map_or(0, |digit: &u8| u64::from(digit - b'0'));
    Some((0..places).fold(whole, |micros, place| micros * 10 + decimal(place)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn every_proxys_spelling_is_understood() {
        let cases = [
            ("1800000000123", 1_800_000_000_123_000),
            ("1800000000123456789", 1_800_000_000_123_456),
            ("t=1800000000.123", 1_800_000_000_123_000),
            ("t=1800000000.123456", 1_800_000_000_123_456),
            ("t=1800000000.123456789", 1_800_000_000_123_456),
            ("t=1800000000.5", 1_800_000_000_500_000),
            ("t=1800000000123", 1_800_000_000_123_000),
            ("t=1800000000123456", 1_800_000_000_123_456),
            ("1800000000123.4", 1_800_000_000_123_400),
            ("1800000000", 1_800_000_000_000_000),
            (" t=1800000000123456 D=3", 1_800_000_000_123_456),
            ("1800000000123, 1800000000456", 1_800_000_000_123_000),
        ];
        for (header, micros) in cases {
            assert_eq!(parse(header.as_bytes()), Some(micros), "{header}");
        }
    }

    #[test]
    fn what_is_no_instant_is_ignored() {
        let too_long = "18000000001231800000000456";
        for header in ["", "t=", "soon", "0", "12345", "-1800000000123", "1.8e12", "1800000000123x", too_long] {
            assert_eq!(parse(header.as_bytes()), None, "{header}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_value_parses_or_is_ignored(bytes: Vec<u8>, text in "(t=)?[0-9]{0,24}[.,]?[0-9]{0,24}.?") {
            for header in [&bytes, text.as_bytes()] {
                prop_assert!(parse(header).is_none_or(|micros| micros >= YEAR_2000 * 1_000_000));
            }
        }

        #[test]
        fn every_unit_gives_the_same_instant(ms in 1_000_000_000_000..9_000_000_000_000_u64) {
            let seconds = format!("t={}.{:03}", ms / 1000, ms % 1000);
            for header in [seconds, format!("{ms}"), format!("t={ms}000"), format!("{ms}000000")] {
                prop_assert_eq!(parse(header.as_bytes()), Some(ms * 1000));
            }
        }
    }
}
