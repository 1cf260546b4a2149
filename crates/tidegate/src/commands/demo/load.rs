//! The demo's load, which repeats.

use super::queue::Queue;
use std::time::Duration;
use tokio::time::Instant;

#[derive(PartialEq)]
pub struct Phase {
    seconds: u64,
    pub jobs_per_second: u32,
    pub caption: &'static str,
}

static PHASES: [Phase; 6] = [
    Phase { seconds: 3, jobs_per_second: 2, caption: "It is quiet" },
    Phase { seconds: 8, jobs_per_second: 25, caption: "A rush begins" },
    Phase { seconds: 6, jobs_per_second: 2, caption: "The rush is over" },
    Phase { seconds: 8, jobs_per_second: 35, caption: "A bigger one comes" },
    Phase { seconds: 10, jobs_per_second: 12, caption: "It eases" },
    Phase { seconds: 10, jobs_per_second: 2, caption: "It has passed" },
];

pub fn phase_at(elapsed: Duration) -> &'static Phase {
    let mut seconds = PHASES.iter().flat_map(|phase| std::iter::repeat_n(phase, phase.seconds as usize));
    let period = seconds.clone().count() as u64;
    seconds.nth((elapsed.as_secs() % period) as usize).unwrap_or(&PHASES[0])
}

pub async fn generate(queue: &Queue) -> ! {
    let (start, mut due) = (Instant::now(), Duration::ZERO);
    loop {
        queue.push();
        // Jobs that fell due while the demo was suspended are skipped.
        due = (due + Duration::from_secs(1) / phase_at(due).jobs_per_second).max(start.elapsed());
        tokio::time::sleep_until(start + due).await;
    }
}
