//! Consecutive observations, packed into one row as lines of tab-separated JSON values.
//!
//! A line that starts with `#` names the fields of the lines after it. Each other line is the target and then those
//! fields, where nothing stands for the value on the line before. JSON holds no bare tab or newline, and a field that
//! is added to [`Observation`] needs no change here.

use crate::Recorded;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use tidegate_policy::Observation;

#[derive(Default)]
pub(crate) struct Chunk {
    text: String,
    previous: String,
}

impl Chunk {
    pub fn push(&mut self, observation: &Observation, target: u32) {
        let json = serde_json::to_string(observation).expect("an observation is plain data");
        let (now, mut before) = (fields(&json), fields(&self.previous));
        if !now.keys().eq(before.keys()) {
            before.clear();
            self.text.push('#');
            self.text.extend(now.keys().flat_map(|name| ["\t", name]));
            self.text.push('\n');
        }
        self.text += &target.to_string();
        for (name, value) in &now {
            self.text.push('\t');
            if before.get(name).is_none_or(|old| old.get() != value.get()) {
                self.text += value.get();
            }
        }
        self.text.push('\n');
        self.previous = json;
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

fn fields(json: &str) -> BTreeMap<&str, &RawValue> {
    serde_json::from_str(json).unwrap_or_default()
}

pub(crate) fn decode(body: &[u8]) -> Result<Vec<Recorded>, String> {
    let text = str::from_utf8(body).map_err(|error| error.to_string())?;
    let (mut fields, mut json, mut recorded) = (Vec::new(), String::new(), Vec::new());
    for line in text.split_terminator('\n') {
        let mut cells = line.split('\t');
        let first = cells.next().unwrap_or_default();
        if first == "#" {
            fields = cells.map(|name| (name, "")).collect();
            continue;
        }
        json.clear();
        for ((name, value), cell) in fields.iter_mut().zip(cells) {
            if !cell.is_empty() {
                *value = cell;
            }
            json.extend([if json.is_empty() { "{\"" } else { ",\"" }, name, "\":", value]);
        }
        json.push('}');
        let observation = serde_json::from_str(&json).map_err(|error| error.to_string())?;
        recorded.push(Recorded { observation, target: first.parse().map_err(|_| "a line has no target")? });
    }
    Ok(recorded)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::option::of;
    use proptest::prelude::*;

    fn recorded() -> impl Strategy<Value = Recorded> {
        let text = "[#\t\n\r\"\\\\\0é,a]{0,4}";
        let parts = (prop::num::f64::NORMAL, 0..3u32, of(any::<u64>()), of(0.0..1e6), of(text), any::<bool>(), 0..9u32);
        parts.prop_map(|(at, replicas, waiting, wait_ms, failed, capped, target)| Recorded {
            observation: Observation { at, replicas, waiting, wait_ms, failed, capped, ..Observation::default() },
            target,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn observations_come_back_exactly(lines in prop::collection::vec((recorded(), 1..3usize), 0..12)) {
            let lines: Vec<_> = lines.into_iter().flat_map(|(line, repeats)| vec![line; repeats]).collect();
            let mut chunk = Chunk::default();
            lines.iter().for_each(|line| chunk.push(&line.observation, line.target));
            prop_assert_eq!(decode(chunk.bytes()), Ok(lines));
        }
    }

    #[test]
    fn a_line_holds_only_what_changed() {
        let mut chunk = Chunk::default();
        for at in [1.5, 2.5] {
            chunk.push(&Observation { at, replicas: 4, waiting: Some(120), ..Observation::default() }, 6);
        }
        assert_eq!(chunk.text, "#\tat\treplicas\twaiting\n6\t1.5\t4\t120\n6\t2.5\t\t\n");
    }
}
