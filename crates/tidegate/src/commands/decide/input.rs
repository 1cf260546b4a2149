//! Lines for `tidegate decide`, as tidegate, a script or a data frame writes them.

use anyhow::{Context, anyhow, bail};
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use tidegate_policy::{Observation, State};

/// Many times the largest snapshot.
pub const LONGEST_LINE: u64 = 1 << 20;
const MOST_DOUBTS: usize = 10;
const EXAMPLE: &str = r#"each line is one JSON object, such as {"at":1799020812,"replicas":4,"waiting":120}"#;

pub enum Line {
    Blank,
    Snapshot(Box<State>),
    Observation(Box<Observation>),
}

#[derive(Default)]
pub struct Reader {
    latest: f64,
    doubts: BTreeSet<String>,
}

impl Reader {
    /// `doubt` hears, once each, of things that are allowed and yet likely to be mistakes.
    pub fn read(&mut self, line: &[u8], doubt: impl Fn(&str)) -> anyhow::Result<Line> {
        if line.len() as u64 >= LONGEST_LINE {
            bail!("it is longer than {} MiB", LONGEST_LINE >> 20);
        }
        let line = str::from_utf8(line).ok().context("it is not UTF-8: save the file in that encoding")?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            return Ok(Line::Blank);
        }
        let malformed = |error: serde_json::Error| anyhow!("{}; {EXAMPLE}", error.to_string().replace(" line 1 ", " "));
        let mut fields: Map<String, Value> = serde_json::from_str(line).map_err(malformed)?;
        if let Some(snapshot) = fields.remove("snapshot") {
            self.latest = 0.0;
            return Ok(Line::Snapshot(serde_json::from_value(snapshot).context("this snapshot is damaged")?));
        }
        // An export's `target` is an answer, not an input.
        fields.remove("target");

        let mut doubt = |text: String| {
            if self.doubts.len() < MOST_DOUBTS && self.doubts.insert(text.clone()) {
                doubt(&text);
            }
        };
        let fields = fields.into_iter().map(|(key, value)| (key.to_ascii_lowercase(), whole(value))).collect();
        let mut unknown = |key: serde_ignored::Path| doubt(format!("`{key}` is not a known field, and is ignored"));
        let observation: Observation =
            serde_path_to_error::deserialize(serde_ignored::Deserializer::new(Value::Object(fields), &mut unknown))
                .map_err(|error| anyhow!("{}; {EXAMPLE}", tidegate_config::in_plain_words(&error.to_string())))?;
        observation.validate()?;
        if observation.at < std::mem::replace(&mut self.latest, observation.at) {
            doubt("`at` goes back, which is taken for a clock being reset: lines should come oldest first".into());
        }
        Ok(Line::Observation(Box::new(observation)))
    }
}

/// A data frame writes a column of counts as `4.0` once it has a gap.
fn whole(value: Value) -> Value {
    let is_count = |number: &f64| value.is_f64() && number.fract() == 0.0 && (0.0..1e15).contains(number);
    value.as_f64().filter(is_count).map_or(value, |number| (number as u64).into())
}
