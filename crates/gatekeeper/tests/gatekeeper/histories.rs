//! Seeded histories of faults, played against the server's and the members' real state machines.
//!
//! Two nodes share one stored state. Messages are lost, delayed and repeated; members and nodes crash and freeze;
//! writes fail, with or without taking effect; clocks drift and wall clocks jump; and the state may be lost.

mod node;
mod worker;
mod world;

use world::World;

/// A safeguard that the world takes away, by tampering with what the state machines are told.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Safeguard {
    /// The server ignores a report that is older than another from its member.
    SequenceNumbers,
    /// A member ignores the answers to all reports but its latest.
    OnlyTheLatestAnswer,
    LeaseFromTheSending,
    MarginForDrift,
    WaitingOutSilentMembers,
    ListeningWithoutState,
    StoringBeforeAnswering,
    CompareAndSet,
    MonotonicClock,
}

#[derive(Debug, PartialEq)]
enum Violation {
    TwoClustersWork { at_ms: u64 },
    GenerationDidNotRise { at_ms: u64 },
    NeverSettled,
}

fn all_are_safe_and_settle(seeds: std::ops::Range<u64>) {
    let (count, mut handovers) = (seeds.end - seeds.start, 0);
    for seed in seeds {
        handovers += World::new(seed, None).run().unwrap_or_else(|violation| panic!("seed {seed}: {violation:?}"));
    }
    println!("{count} histories with {handovers} handovers");
    assert!(handovers > 2 * count, "{handovers} handovers in {count} histories prove little");
}

#[test]
fn two_clusters_never_work_at_once_and_in_the_end_one_does() {
    all_are_safe_and_settle(0..500);
}

#[test]
#[ignore = "slow: 10,000 histories"]
fn the_same_holds_in_ten_thousand_histories() {
    all_are_safe_and_settle(0..10_000);
}

#[test]
fn without_any_one_safeguard_two_clusters_work_at_once() {
    use Safeguard::*;
    let safeguards = [
        SequenceNumbers,
        OnlyTheLatestAnswer,
        LeaseFromTheSending,
        MarginForDrift,
        WaitingOutSilentMembers,
        ListeningWithoutState,
        StoringBeforeAnswering,
        CompareAndSet,
        MonotonicClock,
    ];
    for removed in safeguards {
        let overlaps =
            |seed: &u64| matches!(World::new(*seed, Some(removed)).run(), Err(Violation::TwoClustersWork { .. }));
        let seed = (0..10_000).find(overlaps).unwrap_or_else(|| panic!("no history needs {removed:?}"));
        println!("without {removed:?}: seed {seed}");
    }
}
