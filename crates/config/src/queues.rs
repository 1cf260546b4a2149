//! Which queues a worker claims.

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

const EVERY_QUEUE: &str = "*";

/// Names, or patterns with `*` and `?`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "Vec<String>")]
pub struct Queues(#[schemars(with = "Vec<String>")] Vec<(String, WildMatch)>);

impl Default for Queues {
    fn default() -> Self {
        vec![EVERY_QUEUE.to_owned()].into()
    }
}

impl From<Vec<String>> for Queues {
    fn from(patterns: Vec<String>) -> Self {
        Self(patterns.into_iter().map(|pattern| (pattern.clone(), WildMatch::new(&pattern))).collect())
    }
}

impl Queues {
    pub fn claims(&self, queue: &str) -> bool {
        self.0.iter().any(|(_, pattern)| pattern.matches(queue))
    }

    pub fn claims_all(&self) -> bool {
        self.patterns().any(|pattern| pattern == EVERY_QUEUE)
    }

    /// The queues that are named without a wildcard.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        self.patterns().filter(|pattern| !pattern.contains(['*', '?']))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(pattern, _)| pattern.as_str())
    }

    /// A pattern of each that can match one queue, unless both name that queue outright.
    pub(crate) fn clash<'a>(&'a self, other: &'a Self) -> Option<(&'a str, &'a str)> {
        let shared = |name: &str| self.named().any(|ours| ours == name) && other.named().any(|theirs| theirs == name);
        let mut pairs = self.patterns().flat_map(|ours| other.patterns().map(move |theirs| (ours, theirs)));
        pairs.find(|(ours, theirs)| !shared(ours) && !shared(theirs) && overlap(ours, theirs))
    }
}

/// Whether some name matches both patterns.
fn overlap(left: &str, right: &str) -> bool {
    let (left, right): (Vec<char>, Vec<char>) = (left.chars().collect(), right.chars().collect());
    // reached[i][j]: the first i and j characters can match the same text.
    let mut reached = vec![vec![false; right.len() + 2]; left.len() + 2];
    reached[0][0] = true;
    for i in 0..=left.len() {
        for j in 0..=right.len() {
            match (reached[i][j], left.get(i), right.get(j)) {
                (true, Some('*'), _) | (true, _, Some('*')) => (reached[i + 1][j], reached[i][j + 1]) = (true, true),
                (true, Some(a), Some(b)) if a == b || *a == '?' || *b == '?' => reached[i + 1][j + 1] = true,
                _ => {}
            }
        }
    }
    reached[left.len()][right.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn patterns_overlap_exactly_when_some_name_matches_both(left in "[ab*?]{0,4}", right in "[ab*?]{0,4}") {
            let spell = |length, bits: u32| (0..length).map(|i| ['a', 'b'][(bits >> i & 1) as usize]).collect::<String>();
            let mut names = (0..=8).flat_map(|length| (0..1 << length).map(move |bits| spell(length, bits)));
            let (ours, theirs) = (WildMatch::new(&left), WildMatch::new(&right));
            prop_assert_eq!(overlap(&left, &right), names.any(|name| ours.matches(&name) && theirs.matches(&name)));
        }
    }
}
