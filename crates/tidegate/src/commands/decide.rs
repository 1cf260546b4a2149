//! `tidegate decide`.

use crate::options::ConfigFile;
use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, Read, Write};
use std::process::ExitCode;
use tidegate_policy::{Observation, Policy, Settings, State};

/// Many times the largest snapshot.
const LONGEST_LINE: u64 = 1 << 20;

/// Answer each observation on standard input with the policy's target
///
/// Reads one JSON object per line and writes one for each. It runs the very policy that the server runs, and touches
/// no source or platform. A snapshot line from `tidegate export` sets the policy's state and gets no answer.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate export worker | tidegate decide worker")]
pub struct Args {
    /// The service whose settings to use
    service: String,
    #[command(flatten)]
    config: ConfigFile,
}

#[derive(Deserialize)]
struct Snapshot {
    snapshot: State,
}

#[derive(Serialize)]
struct Answer {
    at: serde_json::Number,
    target: u32,
    reason: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let settings = args.config.load()?.service(&args.service)?.policy_settings();
    let mut policy = Policy::new(settings.clone());
    let (mut input, mut output) = (std::io::stdin().lock(), std::io::stdout().lock());
    let mut line = String::new();
    for number in 1_u64.. {
        line.clear();
        let at_line = || format!("line {number} of the input");
        if (&mut input).take(LONGEST_LINE).read_line(&mut line).with_context(at_line)? == 0 {
            break;
        }
        if let Some(answer) = step(&mut policy, &settings, &line).with_context(at_line)? {
            let answer = serde_json::to_string(&answer)? + "\n";
            output
                .write_all(answer.as_bytes())
                .and_then(|()| output.flush())
                .unwrap_or_else(|error| crate::output::stop(&error));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn step(policy: &mut Policy, settings: &Settings, line: &str) -> anyhow::Result<Option<Answer>> {
    if line.len() as u64 >= LONGEST_LINE {
        bail!("it is longer than {} MiB", LONGEST_LINE >> 20);
    }
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(None);
    }
    let observation: Observation = match serde_json::from_str(line) {
        Ok(observation) => observation,
        Err(_) if line.contains("\"snapshot\"") => {
            *policy = Policy::restore(settings.clone(), serde_json::from_str::<Snapshot>(line)?.snapshot);
            return Ok(None);
        }
        Err(error) => {
            let fault = error.to_string().replace(" at line 1 ", " at ");
            bail!(
                "{fault}; an observation is one JSON object, such as {{\"at\":1799020812,\"replicas\":4,\"waiting\":120}}"
            )
        }
    };
    observation.validate()?;
    let decision = policy.decide(&observation);
    let whole = (decision.at.fract() == 0.0).then(|| (decision.at as i64).into());
    let at = whole.or(serde_json::Number::from_f64(decision.at)).context("`at` is not a time")?;
    Ok(Some(Answer { at, target: decision.target, reason: decision.to_string() }))
}
