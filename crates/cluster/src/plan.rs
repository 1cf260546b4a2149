//! Which groups a node should take or give up. Every node works out the same plan from the same survey, and does its part.

use std::collections::{BTreeMap, HashSet};
use tidegate_store::coordination::{Group, Held, Survey};

/// So that a new node is not handed thousands of services to start at once.
const MOST_MOVES: usize = 500;

/// The nodes that are renewing, and whether each has been there long enough to be handed running groups.
pub(crate) type Present = BTreeMap<i64, bool>;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Plan<'a> {
    pub take: Vec<&'a Group>,
    /// By generation.
    pub give_up: Vec<u64>,
}

/// How many groups each node has.
type Loads = BTreeMap<i64, usize>;

/// The present nodes that want each group.
type Takers<'a> = BTreeMap<&'a Group, Vec<i64>>;

pub(crate) fn plan<'a>(me: i64, present: &Present, survey: &'a Survey) -> Plan<'a> {
    let mut loads: Loads = present.keys().map(|node| (*node, 0)).collect();
    for lease in &survey.leases {
        *loads.entry(lease.node).or_default() += 1;
    }
    let mut takers = Takers::new();
    for (node, groups) in survey.wants.iter().filter(|(node, _)| present.contains_key(node)) {
        groups.iter().for_each(|group| takers.entry(group).or_default().push(*node));
    }
    let placed = place_free(&takers, survey, &mut loads);
    // Nothing running is disturbed until every free group has found its node.
    let moved = if placed.is_empty() { even_out(&takers, present, survey, loads) } else { Vec::new() };
    Plan {
        take: placed.into_iter().filter(|(node, _)| *node == me).map(|(_, group)| group).collect(),
        give_up: moved.into_iter().filter(|lease| lease.node == me).map(|it| it.generation).take(MOST_MOVES).collect(),
    }
}

fn place_free<'a>(takers: &Takers<'a>, survey: &Survey, loads: &mut Loads) -> Vec<(i64, &'a Group)> {
    let mut taken: HashSet<_> = survey.leases.iter().flat_map(|lease| &lease.group).collect();
    let (mut groups, mut placed) = (Vec::from_iter(takers), Vec::new());
    // Groups with the least choice go first, and the rest even things out.
    groups.sort_by_key(|(_, nodes)| nodes.len());
    for (group, nodes) in groups {
        if !group.iter().any(|target| taken.contains(target)) {
            let node = least_loaded(nodes.iter().copied(), loads).expect("somebody wants it");
            *loads.entry(node).or_default() += 1;
            taken.extend(*group);
            placed.push((node, *group));
        }
    }
    placed
}

/// The leases that should move. Each is from the busiest node at that point, so none has to move again.
fn even_out<'a>(takers: &Takers, present: &Present, survey: &'a Survey, mut loads: Loads) -> Vec<&'a Held> {
    let (mut unconsidered, mut moved) = (BTreeMap::<i64, Vec<&Held>>::new(), Vec::new());
    for lease in survey.leases.iter().filter(|lease| present.contains_key(&lease.node)) {
        unconsidered.entry(lease.node).or_default().push(lease);
    }
    // The newest leases go first: their services have the least in memory.
    unconsidered.values_mut().for_each(|leases| leases.sort_by_key(|lease| lease.generation));
    loop {
        let busiest =
            unconsidered.iter_mut().filter(|(_, leases)| !leases.is_empty()).max_by_key(|(node, _)| loads[node]);
        let Some(lease) = busiest.and_then(|(_, leases)| leases.pop()) else { return moved };
        let settled = takers.get(&lease.group).into_iter().flatten().copied().filter(|node| present[node]);
        if let Some(heir) = least_loaded(settled, &loads).filter(|heir| loads[heir] + 2 <= loads[&lease.node]) {
            *loads.entry(heir).or_default() += 1;
            *loads.entry(lease.node).or_default() -= 1;
            moved.push(lease);
        }
    }
}

fn least_loaded(nodes: impl Iterator<Item = i64>, loads: &Loads) -> Option<i64> {
    nodes.min_by_key(|node| loads[node])
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use std::collections::BTreeSet;

    fn groups(count: usize) -> Vec<Group> {
        (0..count).map(|number| vec![format!("t{number}")]).collect()
    }

    fn settled(survey: &Survey) -> Present {
        survey.wants.keys().map(|node| (*node, true)).collect()
    }

    /// Lets the nodes act in a random order until none wants to, and gives the number of hand-overs.
    fn settle(survey: &mut Survey, present: &Present, random: &mut ChaCha8Rng) -> usize {
        let (nodes, mut moves) = (Vec::from_iter(present.keys().copied()), 0);
        for _ in 0..1000 {
            if nodes.iter().all(|node| plan(*node, present, survey) == Plan::default()) {
                return moves;
            }
            let node = nodes[random.random_range(0..nodes.len())];
            let Plan { take, give_up } = plan(node, present, survey);
            let newest = survey.leases.iter().map(|lease| lease.generation).max().unwrap_or(0);
            let taken =
                (newest + 1..).zip(take).map(|(generation, group)| Held { node, generation, group: group.clone() });
            survey.leases.extend(taken.collect::<Vec<_>>());
            survey.leases.retain(|lease| !give_up.contains(&lease.generation));
            moves += give_up.len();
        }
        panic!("the nodes never came to rest: {survey:?}");
    }

    fn loads(survey: &Survey) -> Vec<usize> {
        let load = |node: &i64| survey.leases.iter().filter(|lease| lease.node == *node).count();
        survey.wants.keys().map(load).collect()
    }

    #[test]
    fn a_new_node_gets_its_share_once_settled_and_no_more_moves_than_that() {
        let (mut survey, mut random) = (Survey::default(), ChaCha8Rng::seed_from_u64(1));
        survey.wants.extend([(1, groups(3000)), (2, groups(3000))]);
        assert_eq!(settle(&mut survey, &Present::from([(1, true), (2, false)]), &mut random), 0);
        survey.wants.insert(3, groups(3000));
        assert_eq!(settle(&mut survey, &Present::from([(1, true), (2, true), (3, false)]), &mut random), 0);
        let present = settled(&survey);
        assert_eq!(settle(&mut survey, &present, &mut random), 1000);
        assert_eq!(loads(&survey), [1000; 3]);
    }

    #[test]
    fn nothing_is_left_for_a_node_that_has_gone_quiet() {
        let survey = Survey { wants: [(1, groups(4)), (2, groups(4))].into(), leases: Vec::new() };
        assert_eq!(plan(2, &Present::from([(2, true)]), &survey).take.len(), 4);
    }

    #[test]
    fn any_mix_of_configs_comes_to_rest_with_no_target_shared_and_none_needlessly_idle() {
        for seed in 0..200 {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let mut group =
                || Vec::from_iter(BTreeSet::from([0, 1].map(|_| format!("t{}", random.random_range(0..60)))));
            let all: Vec<Group> = (0..24).map(|_| group()).collect();
            let mut survey = Survey::default();
            for node in 0..4 {
                survey.wants.insert(node, all.iter().filter(|_| random.random_bool(0.6)).cloned().collect());
                let present = settled(&survey);
                settle(&mut survey, &present, &mut random);
                let held: Vec<_> = survey.leases.iter().flat_map(|lease| &lease.group).collect();
                assert_eq!(BTreeSet::from_iter(&held).len(), held.len(), "seed {seed}");
                let is_served = |group: &Group| group.iter().any(|target| held.contains(&target));
                assert!(survey.wants.values().flatten().all(is_served), "seed {seed}");
            }
        }
    }
}
