//! A comparison as one HTML page, with no script and no outside asset.

use crate::compare::slice_width;
use crate::words::{duration, rounded};
use crate::{Comparison, Entry};
use askama::Template;

/// The plots' own units. They are stretched to the page, and their labels are HTML, so that text keeps its size.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
/// The wait plots reach this multiple of the promise. Longer waits are drawn at the top.
const WAIT_RANGE: f64 = 2.0;

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page<'a> {
    comparison: &'a Comparison,
    panels: Vec<Panel<'a>>,
    work: String,
    most_replicas: String,
    promise: String,
    /// Each label of the time axis, and how far along it is, in percent.
    ticks: Vec<(String, f64)>,
}

struct Panel<'a> {
    entry: &'a Entry,
    replicas: String,
    waits: String,
}

impl Comparison {
    pub fn html(&self) -> String {
        let seconds = self.inputs.seconds;
        let paid = self.results.iter().flat_map(|entry| &entry.slices).map(|slice| slice.mean_replicas);
        let top = (paid.fold(1.0, f64::max) * 1.05 / 2.0).ceil() * 2.0;
        let longest = WAIT_RANGE * self.inputs.max_wait;
        let panel = |entry| Panel {
            entry,
            replicas: outline(seconds, entry.slices.iter().map(|slice| slice.mean_replicas / top)),
            waits: outline(seconds, entry.slices.iter().map(|slice| slice.p99_wait / longest)),
        };
        let page = Page {
            comparison: self,
            panels: self.results.iter().map(panel).collect(),
            work: outline(seconds, self.work.iter().map(|work| work / top)),
            most_replicas: rounded(top),
            promise: duration(self.inputs.max_wait),
            ticks: ticks(seconds),
        };
        page.to_string()
    }
}

/// An SVG path from left to right through one height for each slice, given from 0 to 1.
fn outline(seconds: f64, heights: impl Iterator<Item = f64>) -> String {
    let slice = WIDTH * slice_width(seconds) / seconds;
    let points = heights.enumerate().map(|(place, height)| {
        let (right, y) = (WIDTH.min((place + 1) as f64 * slice), HEIGHT * (1.0 - height.min(1.0)));
        if place == 0 { format!("M0 {y:.1}H{right:.1}") } else { format!("V{y:.1}H{right:.1}") }
    });
    points.collect()
}

fn ticks(seconds: f64) -> Vec<(String, f64)> {
    let (minute, hour, day) = ((60.0, "min"), (3600.0, "h"), (86_400.0, "d"));
    let choices =
        [(10, (1.0, "s")), (1, minute), (5, minute), (15, minute), (1, hour), (4, hour), (12, hour), (1, day)];
    let fits = |&(step, (unit, _)): &(u32, (f64, &str))| seconds <= 7.0 * f64::from(step) * unit;
    let (step, (unit, name)) = choices.into_iter().find(fits).unwrap_or((7, day));
    let all = (0..).map(|place| (format!("{} {name}", place * step), 100.0 * f64::from(place * step) * unit / seconds));
    all.take_while(|&(_, along)| along <= 100.0).collect()
}
