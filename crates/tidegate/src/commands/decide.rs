//! `tidegate decide`.

mod input;

use crate::options::ConfigFile;
use anyhow::Context;
use input::{LONGEST_LINE, Line, Reader};
use serde::Serialize;
use std::io::{BufRead, Read, Write};
use std::process::ExitCode;
use tidegate_policy::{Decision, Policy};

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
    let (mut reader, mut line) = (Reader::default(), Vec::new());
    for number in 1_u64.. {
        line.clear();
        let at_line = || format!("line {number} of the input");
        if (&mut input).take(LONGEST_LINE).read_until(b'\n', &mut line).with_context(at_line)? == 0 {
            break;
        }
        let doubt =
            |text: &str| _ = writeln!(std::io::stderr(), "warning: {}: {}", at_line(), crate::output::plain(text));
        match reader.read(&line, doubt).with_context(at_line)? {
            Line::Blank => {}
            Line::Snapshot(state) => policy = Policy::restore(settings.clone(), *state),
            Line::Observation(observation) => {
                let answer = serde_json::to_string(&answer(&policy.decide(&observation))?)? + "\n";
                let written = output.write_all(answer.as_bytes()).and_then(|()| output.flush());
                written.unwrap_or_else(|error| crate::output::stop(&error));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn answer(decision: &Decision) -> anyhow::Result<Answer> {
    let whole = (decision.at.fract() == 0.0).then(|| (decision.at as i64).into());
    let at = whole.or(serde_json::Number::from_f64(decision.at)).context("`at` is not a time")?;
    Ok(Answer { at, target: decision.target, reason: decision.to_string() })
}
