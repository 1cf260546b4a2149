//! `check` and start-up name what cannot work.

use crate::{BINARY, outcome, web};
use tidegate_fakes::{Fake, TOKEN, Target};
use tidegate_testkit::{Tidegate, wait_until};

fn tidegate(fake: &Fake, max: u32, target: &str, token: &str) -> Tidegate {
    Tidegate::new(BINARY, &web("web", &format!("max = {max}\n{}", fake.toml(target, token))))
}

#[track_caller]
fn fails_with(tidegate: &Tidegate, expected: &str) {
    let (passed, said) = outcome(tidegate, &["check"]);
    assert!(!passed && said.contains(expected), "{expected}: {said}");
}

#[test]
fn a_sound_set_up_passes_and_nothing_is_written() {
    for platform in ["heroku", "railway", "kubernetes", "render", "fly", "ecs", "nomad"] {
        let fake = Fake::start(platform, &[("web", 2)]);
        let said = tidegate(&fake, 6, "web", TOKEN).run(&["check"]);
        assert!(said.contains("web: 2 set, 2 ready") && !said.contains("warning"), "{said}");
        assert!(fake.writes().is_empty());
    }
}

#[test]
fn what_the_platform_would_refuse_or_fight_is_named() {
    let cases: [(_, fn(&mut Target), _); 8] = [
        ("heroku", |web| web.is_single = true, "cannot go above 1: lower `max`"),
        ("heroku", |web| web.has_autoscaler = true, "heroku ps:autoscale:disable"),
        ("railway", |web| web.regions.push("us-west2".into()), "several regions"),
        ("kubernetes", |web| web.has_autoscaler = true, "HorizontalPodAutoscaler web"),
        ("render", |web| web.has_autoscaler = true, "Render's own autoscaling is on"),
        ("fly", |web| web.limit = Some(4), "cannot go above 4"),
        ("ecs", |web| web.has_autoscaler = true, "Application Auto Scaling"),
        ("nomad", |web| web.limit = Some(5), "cannot go above 5"),
    ];
    for (platform, spoil, expected) in cases {
        let fake = Fake::start(platform, &[("web", 1)]);
        fake.edit("web", spoil);
        fails_with(&tidegate(&fake, 6, "web", TOKEN), expected);
    }
}

#[test]
fn a_limit_that_may_have_been_raised_is_only_a_warning() {
    let fake = Fake::start("railway", &[("web", 1)]);
    fake.world().hourly_limit = Some(1000);
    let said = tidegate(&fake, 10, "web", TOKEN).run(&["check"]);
    assert!(said.lines().any(|line| line.contains("warning") && line.contains(" 6")), "{said}");
}

#[test]
fn a_wrong_token_or_name_says_what_to_do() {
    let (heroku, railway) = (Fake::start("heroku", &[("web", 1)]), Fake::start("railway", &[("web", 1)]));
    fails_with(&tidegate(&heroku, 6, "web", "wrong"), "needs the scopes read and write");
    fails_with(&tidegate(&heroku, 6, "wbe", TOKEN), "has no process type wbe: it has web");
    fails_with(&tidegate(&railway, 6, "web", "wrong"), "token_kind = \"account\"");
}

#[test]
fn limits_that_never_hold_are_refused_without_a_call() {
    let fake = Fake::start("railway", &[("web", 1)]);
    fails_with(&tidegate(&fake, 51, "web", TOKEN), "cannot go above 50");
    let worker =
        web("worker", &format!("min = 0\nmax = 5\n{}", fake.toml("web", TOKEN))).replacen("\"web\"", "\"worker\"", 1);
    let (started, said) = outcome(&Tidegate::new(BINARY, &worker), &["serve"]);
    assert!(!started && said.contains("cannot go below 1"), "{said}");
    assert!(fake.requests().is_empty());
}

#[test]
fn start_up_names_a_rival_and_scales_all_the_same() {
    let fake = Fake::start("heroku", &[("web", 1)]);
    fake.edit("web", |web| web.has_autoscaler = true);
    let tidegate = Tidegate::serve(BINARY, &web("web", &format!("min = 3\nmax = 5\n{}", fake.toml("web", TOKEN))));
    tidegate.wait_for("web", "rise to min", 60, |state| state["replicas"] == 3);
    wait_until("the warning", 60, || tidegate.server().log().contains("ps:autoscale:disable"));
}
