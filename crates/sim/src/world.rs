//! The clock, which jumps from each event to the next.

use crate::fleet::Clock;
use crate::service::Service;
use crate::{Job, Outcome, Scenario, Step};
use std::convert::Infallible;
use std::ops::ControlFlow;

#[derive(Clone, Copy)]
enum Happening {
    Ready,
    Arrival,
    End,
    Step,
}

/// Runs services side by side, so that they can share a dependency and protect one another.
///
/// # Panics
/// If their loads differ in length.
pub fn run_together<const N: usize>(scenarios: [&Scenario; N]) -> [Outcome; N] {
    assert!(scenarios.is_sorted_by(|one, next| one.load.seconds() == next.load.seconds()), "loads of one length");
    let jobs = scenarios.map(|scenario| scenario.load.jobs(scenario.job, scenario.seed));
    let mut services: [_; N] = std::array::from_fn(|index| Service::new(scenarios[index], &jobs[index]));
    let mut timelines = [const { Vec::new() }; N];
    let ControlFlow::Continue(()) = run::<N, Infallible>(&mut services, |index, step| {
        timelines[index].push(step);
        ControlFlow::Continue(())
    });
    let mut timelines = timelines.into_iter();
    services.map(|service| service.outcome(timelines.next().unwrap_or_default()))
}

/// Runs one service on given jobs, and keeps only a step for each `every` seconds. `watch` sees them all.
pub(crate) fn run_sampled<Why>(
    scenario: &Scenario,
    jobs: &[Job],
    every: f64,
    mut watch: impl FnMut(&Step) -> ControlFlow<Why>,
) -> ControlFlow<Why, Outcome> {
    let (mut services, mut timeline, mut due) = ([Service::new(scenario, jobs)], Vec::new(), every);
    run(&mut services, |_, step| {
        watch(&step)?;
        if step.time + scenario.step.end() > due {
            due += every;
            timeline.push(step);
        }
        ControlFlow::Continue(())
    })?;
    let [service] = services;
    ControlFlow::Continue(service.outcome(timeline))
}

/// Shows each step to `watch` with its service's place, until the load ends or `watch` breaks off.
fn run<const N: usize, Why>(
    services: &mut [Service; N],
    mut watch: impl FnMut(usize, Step) -> ControlFlow<Why>,
) -> ControlFlow<Why> {
    let end = services.first().map_or(f64::NEG_INFINITY, |service| service.scenario.load.seconds());
    let mut clock = Clock::default();
    loop {
        let slowdown = slowdown(services);
        let mut next = (f64::INFINITY, 0, Happening::Step);
        for (index, Service { fleet, next_step, .. }) in services.iter().enumerate() {
            let happenings = [
                (fleet.next_ready(), Happening::Ready),
                (fleet.next_arrival(), Happening::Arrival),
                (clock.time + (fleet.next_end() - clock.progress).max(0.0) * slowdown, Happening::End),
                (*next_step, Happening::Step),
            ];
            for (time, happening) in happenings {
                if time < next.0 {
                    next = (time, index, happening);
                }
            }
        }
        let (time, index, happening) = next;
        if time > end {
            return ControlFlow::Continue(());
        }
        let passed = time - clock.time;
        clock = Clock { time, progress: clock.progress + if slowdown > 1.0 { passed / slowdown } else { passed } };
        match happening {
            Happening::Ready => services[index].fleet.become_ready(clock),
            Happening::Arrival => services[index].fleet.arrive(clock),
            Happening::End => services[index].fleet.finish(clock),
            Happening::Step => {
                let protected = services[index].scenario.protects.as_ref();
                let is_late = services.iter().any(|other| other.is_late && Some(&other.scenario.name) == protected);
                if let Some(step) = services[index].step(is_late) {
                    watch(index, step)?;
                }
            }
        }
    }
}

/// How many times longer jobs take for crowding the dependency.
fn slowdown(services: &[Service]) -> f64 {
    let capacity = services.iter().map(|service| service.fleet.conditions.dependency).fold(f64::INFINITY, f64::min);
    let busy = services.iter().map(|service| service.fleet.running.len() as u32).sum::<u32>().into();
    // A dependency that serves nothing still lets time pass.
    if capacity < busy { busy / capacity.max(f64::EPSILON) } else { 1.0 }
}
