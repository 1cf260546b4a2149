//! Whole numbers in text that may not be UTF-8.

/// The number that `text` starts with, and what follows it. It has at most 19 digits, and so cannot overflow.
#[inline]
pub(crate) fn leading(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut number, mut length) = match text.first_chunk().and_then(eight) {
        Some(number) => (number, 8),
        None => (0, 0),
    };
    while let Some(digit @ b'0'..=b'9') = text.get(length) {
        number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        length += 1;
    }
    (1..20).contains(&length).then(|| (number, &text[length..]))
}

/// Eight digits at once, since every row and header starts with a timestamp.
#[inline]
fn eight(bytes: &[u8; 8]) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*bytes) ^ (EACH * 0x30);
    if (digits | digits.wrapping_add(EACH * 0x06)) & (EACH * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_the_standard_library(digits in "[0-9]{0,22}", rest in "([/:?@,é].{0,9})?") {
            let expected = digits.parse().ok().filter(|_| digits.len() < 20).map(|number| (number, rest.as_bytes()));
            let text = format!("{digits}{rest}");
            prop_assert_eq!(super::leading(text.as_bytes()), expected);
        }
    }
}
