use super::*;
use proptest::prelude::*;

fn budgets(limits: &[(&str, u32)]) -> Budgets {
    limits.iter().map(|&(name, limit)| (name.into(), Budget { limit })).collect()
}

fn uses(amounts: &[(&str, u32)]) -> Uses {
    amounts.iter().map(|&(name, each)| (name.into(), each)).collect()
}

fn member(uses: &Uses, priority: i32, set: u32, wanted: u32) -> Member<'_> {
    Member { uses, priority, min: 1, wanted, set, draining: 0 }
}

fn ceilings(budgets: &Budgets, members: &[Member]) -> Vec<u32> {
    allocate(budgets, members).iter().map(|grant| grant.ceiling).collect()
}

fn held(budget: &str, members: &[Member]) -> u32 {
    members.iter().map(|member| member.uses.get(budget).unwrap_or(&0) * (member.set + member.draining)).sum()
}

#[test]
fn capacity_moves_to_the_higher_priority_only_as_it_is_released() {
    let (db, five, ten) = (budgets(&[("db", 120)]), uses(&[("db", 5)]), uses(&[("db", 10)]));
    let (web, worker) = (member(&five, 1, 4, 12), member(&ten, 0, 10, 10));
    let grants = allocate(&db, &[web, worker]);
    assert_eq!((grants[0].ceiling, grants[1].ceiling), (4, 6));
    let said = grants[0].binds.as_ref().unwrap().to_string();
    assert_eq!(
        said,
        "the budget `db` of 120 has no room for another replica, which takes 5, until others have stopped"
    );
    assert_eq!(ceilings(&db, &[web, Member { set: 6, draining: 4, ..worker }]), [4, 6]);
    assert_eq!(ceilings(&db, &[web, Member { set: 6, draining: 1, ..worker }]), [10, 6]);
    assert_eq!(allocate(&db, &[web, Member { set: 6, ..worker }])[0], Grant { ceiling: 12, binds: None });
}

#[test]
fn minimums_come_before_priority_and_equals_take_turns() {
    let (db, ten) = (budgets(&[("db", 100)]), uses(&[("db", 10)]));
    assert_eq!(ceilings(&db, &[member(&ten, 9, 0, 50), Member { min: 3, ..member(&ten, 0, 0, 50) }]), [7, 3]);
    assert_eq!(ceilings(&db, &[member(&ten, 0, 0, 50), member(&ten, 0, 0, 2), member(&ten, 0, 0, 9)]), [4, 2, 4]);
}

#[test]
fn a_members_own_draining_replicas_count_against_it() {
    let (db, ten) = (budgets(&[("db", 100)]), uses(&[("db", 10)]));
    assert_eq!(ceilings(&db, &[Member { draining: 4, ..member(&ten, 0, 3, 10) }]), [6]);
}

#[test]
fn the_tightest_budget_is_named_and_others_go_free() {
    let both = budgets(&[("api", 4), ("db", 100)]);
    let (heavy, none) = (uses(&[("api", 1), ("db", 10)]), uses(&[("db", 0)]));
    let grants = allocate(&both, &[member(&heavy, 0, 0, 8), member(&none, 0, 0, u32::MAX)]);
    let binds = Some(Binding { budget: "api".into(), limit: 4, each: 1, awaiting_release: false });
    assert_eq!(grants, [Grant { ceiling: 4, binds }, Grant { ceiling: u32::MAX, binds: None }]);
}

#[test]
fn claims_that_can_never_be_met_are_refused() {
    let (db, ten) = (budgets(&[("db", 100)]), uses(&[("db", 10)]));
    assert_eq!(validate(&db, [("a", &ten, 4), ("b", &ten, 6)]), Ok(()));
    let error = BudgetError::MinimumsExceed { budget: "db".into(), needed: 110, limit: 100 };
    assert_eq!(validate(&db, [("a", &ten, 5), ("b", &ten, 6)]), Err(error));
    std::assert_matches!(validate(&db, [("a", &uses(&[("bd", 1)]), 0)]), Err(BudgetError::Undeclared { .. }));
    std::assert_matches!(validate(&db, [("a", &uses(&[("db", 101)]), 0)]), Err(BudgetError::TooLarge { .. }));
}

fn claims() -> impl Strategy<Value = Vec<(Uses, i32, u32)>> {
    let claim = (0..12u32, 0..3u32, 0..3i32, 0..3u32);
    prop::collection::vec(
        claim.prop_map(|(db, api, priority, min)| (uses(&[("db", db), ("api", api)]), priority, min)),
        4,
    )
}

fn idle(claims: &[(Uses, i32, u32)]) -> Vec<Member<'_>> {
    claims.iter().map(|(uses, priority, min)| Member { min: *min, ..member(uses, *priority, 0, *min) }).collect()
}

/// Sets a member's count to its ceiling; what that removes goes on draining.
fn act(member: &mut Member, grant: &Grant) {
    member.draining += member.set.saturating_sub(grant.ceiling);
    member.set = grant.ceiling;
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_history_exceeds_a_limit_and_each_settles_on_the_same_shares(
        claims in claims(),
        (db, api) in (0..150u32, 0..30u32),
        history in prop::collection::vec((0..4usize, 0..20u32, any::<[bool; 4]>(), 0..5u32), 0..40),
    ) {
        let (budgets, mut members) = (budgets(&[("db", db), ("api", api)]), idle(&claims));
        for (index, wanted, acting, stopped) in history {
            members[index].wanted = wanted;
            members[index].draining = members[index].draining.saturating_sub(stopped);
            let grants = allocate(&budgets, &members);
            for ((member, grant), acts) in members.iter_mut().zip(&grants).zip(acting) {
                prop_assert!(grant.ceiling <= member.wanted);
                prop_assert_eq!(grant.binds.is_some(), grant.ceiling < member.wanted);
                if acts {
                    act(member, grant);
                }
            }
            prop_assert!(held("db", &members) <= db && held("api", &members) <= api);
        }
        for _ in 0..2 {
            let grants = allocate(&budgets, &members);
            members.iter_mut().zip(grants).for_each(|(member, grant)| (member.set, member.draining) = (grant.ceiling, 0));
        }
        let fresh: Vec<_> = members.iter().map(|member| Member { set: 0, ..*member }).collect();
        prop_assert_eq!(members.iter().map(|member| member.set).collect::<Vec<_>>(), ceilings(&budgets, &fresh));
    }

    #[test]
    fn a_lower_priority_takes_only_its_minimum_from_a_higher(claims in claims(), wanted in [0..20u32, 0..20, 0..20, 0..20]) {
        let (budgets, mut members) = (budgets(&[("db", 120), ("api", 25)]), idle(&claims));
        members.iter_mut().zip(wanted).for_each(|(member, wanted)| member.wanted = member.min + wanted);
        let before = ceilings(&budgets, &members);
        members.iter_mut().filter(|member| member.priority == 0).for_each(|member| member.wanted = member.min);
        for ((member, before), after) in members.iter().zip(before).zip(ceilings(&budgets, &members)) {
            prop_assert!(before >= member.min && (member.priority == 0 || before == after));
        }
    }

    #[test]
    fn an_overdrawn_budget_lets_nobody_grow(claims in claims(), set in [0..20u32, 0..20, 0..20, 0..20]) {
        let mut members = idle(&claims);
        members.iter_mut().zip(set).for_each(|(member, set)| (member.set, member.wanted) = (set, 20));
        let budgets = budgets(&[("db", held("db", &members) / 2), ("api", 1000)]);
        for (member, ceiling) in members.iter().zip(ceilings(&budgets, &members)) {
            prop_assert!(member.uses["db"] == 0 || ceiling <= member.set);
        }
    }
}
