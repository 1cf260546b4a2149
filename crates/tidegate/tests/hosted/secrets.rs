//! Platforms that echo the token.

use crate::{BINARY, outcome, web};
use tidegate_fakes::{Fake, Mishap, TOKEN};
use tidegate_testkit::{Signal, Tidegate};

const PLATFORMS: [&str; 6] = ["heroku", "railway", "render", "fly", "ecs", "nomad"];

#[test]
fn no_token_reaches_a_log_an_error_the_api_or_the_database() {
    let fakes = PLATFORMS.map(|platform| Fake::start(platform, &[("web", 1)]));
    let service = |(name, fake): (&str, &Fake)| web(name, &format!("min = 3\nmax = 5\n{}", fake.toml("web", "${KEY}")));
    let config: String = PLATFORMS.into_iter().zip(&fakes).map(service).collect();
    let mut tidegate = Tidegate::new(BINARY, &config).env("KEY", TOKEN).env("TIDEGATE_LOG", "trace");
    fakes.iter().for_each(|fake| fake.world().next_writes.extend([Mishap::Status(500); 100]));
    tidegate.start();
    let mut seen = String::new();
    for (failure, outage) in [("cannot set the count", None), ("cannot read the count", Some(Mishap::Status(403)))] {
        fakes.iter().for_each(|fake| fake.world().outage = outage);
        if outage.is_some() {
            tidegate.stop(Signal::TERM);
            seen += &tidegate.server().log();
            tidegate.start();
        }
        for name in PLATFORMS {
            let state = tidegate.wait_for(name, failure, 60, |state| state["problems"].to_string().contains(failure));
            assert!(state["problems"].to_string().contains("[redacted]"), "{state:#}");
            seen += &outcome(&tidegate, &["explain", name]).1;
            seen += &outcome(&tidegate, &["export", name]).1;
        }
        seen += &(tidegate.get("/v1/services").to_string() + &outcome(&tidegate, &["check"]).1);
    }
    tidegate.stop(Signal::TERM);
    assert!(tidegate.server().log().contains("[redacted]"));
    seen += &tidegate.server().log();
    std::fs::remove_file(tidegate.folder().join("tidegate.toml")).unwrap();
    for file in std::fs::read_dir(tidegate.folder()).unwrap() {
        seen += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
    }
    assert!(seen.contains("SQLite format 3"));
    for secret in [TOKEN, "a-secret-key-for-tests-only", "a-variable-that-must-not-be-logged"] {
        assert_eq!(seen.lines().find(|line| line.contains(secret)), None);
    }
}
