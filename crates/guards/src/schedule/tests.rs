use super::*;
use jiff::civil::Weekday;
use proptest::prelude::*;
use serde_json::{Value, json};

const USUAL: Limits = Limits { min: 2, max: 10, max_wait: Some(Duration::from_secs(30)) };
const ZONES: [&str; 5] = ["UTC", "America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago"];

fn parse(mut fields: Value) -> Result<Schedule, String> {
    fields.as_object_mut().unwrap().entry("time_zone").or_insert("America/New_York".into());
    let schedule = serde_json::from_value(fields).map_err(|error| error.to_string())?;
    validate(std::slice::from_ref(&schedule), USUAL.max).map_err(|error| error.to_string())?;
    Ok(schedule)
}

fn second(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_second()
}

/// Each change of (min, max) in the three days from `start`, as New York's clock shows it.
fn changes(schedules: &[Value], start: &str, boot: f64) -> Vec<String> {
    let schedules: Vec<_> = schedules.iter().map(|fields| parse(fields.clone()).unwrap()).collect();
    let (mut last, mut changes) = ((USUAL.min, USUAL.max), Vec::new());
    for at in (second(start)..).step_by(60).take(3 * 24 * 60) {
        let InForce { min, max, .. } = in_force(&schedules, at as f64, boot, USUAL);
        if std::mem::replace(&mut last, (min, max)) != (min, max) {
            let time = Timestamp::from_second(at).unwrap().in_tz("America/New_York").unwrap();
            changes.push(format!("{} {min}-{max}", time.strftime("%a %H:%M %Z")));
        }
    }
    changes
}

const FRIDAY: &str = "2027-01-08T00:00-05:00";
const BEFORE_SPRING: &str = "2027-03-13T00:00-05:00";
const BEFORE_AUTUMN: &str = "2027-11-06T00:00-04:00";

#[test]
fn office_hours_start_early_by_the_boot_time_and_end_on_time() {
    let office = json!({"days": "weekdays", "hours": "8 to 18", "min": 5});
    assert_eq!(changes(&[office], FRIDAY, 120.0), ["Fri 07:58 EST 5-10", "Fri 18:00 EST 2-10"]);
}

#[test]
fn a_night_belongs_to_the_day_it_starts_and_takes_nothing_away_early() {
    let night = json!({"days": ["Friday"], "hours": "22:00-06:00", "max": 0});
    assert_eq!(changes(&[night], FRIDAY, 120.0), ["Fri 22:00 EST 0-0", "Sat 05:58 EST 2-10"]);
}

#[test]
fn a_period_shorter_than_the_boot_is_held_throughout() {
    let report = json!({"cron": "0 9 * * sat", "length": "1m", "min": 7});
    assert_eq!(changes(&[report], FRIDAY, 300.0), ["Sat 08:55 EST 7-10", "Sat 09:01 EST 2-10"]);
}

#[test]
fn whole_days_join_across_midnight() {
    let days = json!({"days": "fri-sat", "min": 0});
    assert_eq!(changes(&[days], FRIDAY, 60.0), ["Fri 00:00 EST 0-10", "Sat 23:59 EST 2-10"]);
}

#[test]
fn a_date_range_includes_its_last_day_and_limits_the_hours() {
    let sale = json!({"from": "2027-01-08 18:00", "until": "2027-01-09", "min": 20, "max": 40});
    assert_eq!(changes(&[sale], FRIDAY, 0.0), ["Fri 18:00 EST 20-40", "Sun 00:00 EST 2-10"]);
    let once = json!({"from": "2027-01-09", "until": "2027-01-09", "hours": "9-10", "min": 3});
    assert_eq!(changes(&[once], FRIDAY, 0.0), ["Sat 09:00 EST 3-10", "Sat 10:00 EST 2-10"]);
}

#[test]
fn skipped_times_fall_on_the_jump() {
    let hours = json!({"days": "sun", "hours": "02:30-03:15", "min": 3});
    assert_eq!(changes(&[hours], BEFORE_SPRING, 0.0), ["Sun 03:00 EDT 3-10", "Sun 03:15 EDT 2-10"]);
    let cron = json!({"cron": "30 2 * * sun", "length": "1h", "min": 3});
    assert_eq!(changes(&[cron], BEFORE_SPRING, 60.0), ["Sun 01:59 EST 3-10", "Sun 04:00 EDT 2-10"]);
}

#[test]
fn repeated_times_start_one_period() {
    let hours = json!({"days": "sun", "hours": "01:15-01:45", "min": 3});
    assert_eq!(changes(&[hours], BEFORE_AUTUMN, 0.0), ["Sun 01:15 EDT 3-10", "Sun 01:45 EST 2-10"]);
    let cron = json!({"cron": "30 1 * * sun", "length": "10m", "min": 3});
    assert_eq!(changes(&[cron], BEFORE_AUTUMN, 0.0), ["Sun 01:30 EDT 3-10", "Sun 01:40 EDT 2-10"]);
}

#[test]
fn the_later_schedule_wins_each_limit_that_it_sets() {
    let day = json!({"hours": "8-18", "min": 6, "max": 20, "max_wait": "5s"});
    let holiday = json!({"name": "holiday", "from": "2027-01-08", "until": "2027-01-08", "min": 1});
    let (day, holiday, noon) = (parse(day).unwrap(), parse(holiday).unwrap(), second(FRIDAY) as f64 + 43_200.0);
    let names = vec!["8-18".into(), "holiday".into()];
    let expected = InForce { min: 1, max: 20, max_wait: Some(Duration::from_secs(5)), names };
    assert_eq!(in_force(&[day.clone(), holiday.clone()], noon, 30.0, USUAL), expected);
    assert_eq!(in_force(&[holiday, day], noon, 30.0, USUAL).min, 6);
}

#[test]
fn a_schedule_is_stored_as_written_and_takes_toml_dates() {
    let fields = json!({"time_zone": "UTC", "days": "Mon–Fri", "hours": "8-12, 13:30-24", "max_wait": "10s"});
    assert_eq!(serde_json::to_value(parse(fields.clone()).unwrap()).unwrap(), fields);
    let bare = "time_zone = 'UTC'\nfrom = 2027-11-26T18:00:00\nuntil = 2027-11-29\nmin = 1";
    assert_eq!(toml::from_str::<Schedule>(bare).unwrap().label(), "from 2027-11-26T18:00:00 until 2027-11-29");
}

#[test]
fn each_mistake_says_what_to_do() {
    let cases = [
        (json!({"time_zone": "Paris", "days": "mon", "min": 1}), "`Paris` is not a time zone"),
        (json!({"days": "mon-fry", "min": 1}), "`mon-fry` is not a day"),
        (json!({"hours": "8-25", "min": 1}), "24-hour clock"),
        (json!({"hours": "9-5", "min": 1}), "write \"9-17\", or \"09:00-05:00\""),
        (json!({"hours": "8-8", "min": 1}), "leave `hours` out"),
        (json!({"from": "26/11/2027", "min": 1}), "is not a date"),
        (json!({"from": "2027-11-26T10:00+01:00", "min": 1}), "has an offset"),
        (json!({"from": "2027-11-26", "until": "2027-11-25", "min": 1}), "must come after"),
        (json!({"cron": "0 0 8 * * *", "length": "1h", "min": 1}), "five fields"),
        (json!({"cron": "0 0 30 2 *", "length": "1h", "min": 1}), "no date that exists"),
        (json!({"cron": "0 8 * * *", "min": 1}), "how long it lasts"),
        (json!({"cron": "0 8 * * *", "length": "1h", "days": "mon", "min": 1}), "remove `days`"),
        (json!({"days": "mon", "length": "1h", "min": 1}), "goes with `cron`"),
        (json!({"days": "mon"}), "changes nothing"),
        (json!({"min": 1}), "does not say when"),
        (json!({"days": "mon", "min": 11}), "above the `max` of 10"),
        (json!({"days": "mon", "min": 1, "name": "a\nb"}), "one line"),
    ];
    for (fields, advice) in cases {
        let error = parse(fields).unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
}

/// A zone, and a moment within a day and a half of one of its changes of clock.
fn near_a_change() -> impl Strategy<Value = (&'static str, i64)> {
    (prop::sample::select(&ZONES[..]), 0..6usize, -130_000..130_000i64).prop_map(|(zone, nth, offset)| {
        let start = Timestamp::from_second(second(FRIDAY)).unwrap();
        let change = jiff::tz::TimeZone::get(zone).unwrap().following(start).nth(nth).map(|change| change.timestamp());
        (zone, change.unwrap_or(start).as_second() + offset)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn hours_follow_the_wall_clock((zone, at) in near_a_change(), start in 0..1440i32, length in 1..1440i32) {
        let clock = |minute: i32| format!("{:02}:{:02}", minute / 60 % 24, minute % 60);
        let hours = format!("{}-{}", clock(start), clock(start + length));
        let schedule = parse(json!({"time_zone": zone, "days": "sat-sun", "hours": hours, "min": 5})).unwrap();
        let shows = |at: i64| {
            let time = Timestamp::from_second(at).unwrap().in_tz(zone).unwrap();
            let minute = i32::from(time.hour()) * 60 + i32::from(time.minute());
            let day = if minute < start { time.weekday().previous() } else { time.weekday() };
            matches!(day, Weekday::Saturday | Weekday::Sunday) && (minute - start).rem_euclid(1440) < length
        };
        let running = in_force(&[schedule], at as f64, 0.0, USUAL).min == 5;
        let within_a_repeated_hour = [-3600, -1800, 1800, 3600].iter().any(|shift| {
            let wall = |at| Timestamp::from_second(at).unwrap().in_tz(zone).unwrap().datetime();
            wall(at + shift) == wall(at)
        });
        prop_assert!(running == shows(at) || (running && within_a_repeated_hour));
    }

    #[test]
    fn the_lead_gives_the_roomiest_limits_of_the_boot_ahead(
        (zone, at) in near_a_change(),
        boot in 0..20i64,
        lines in prop::collection::vec((1..30u32, 1..40u32, 0..10u32, prop::option::of(10..20u32)), 0..4),
    ) {
        let schedule = |&(every, length, min, max): &(u32, u32, u32, Option<u32>)| {
            let (cron, length) = (format!("*/{every} * * * *"), format!("{length}m"));
            parse(json!({"time_zone": zone, "cron": cron, "length": length, "min": min, "max": max})).unwrap()
        };
        let schedules: Vec<_> = lines.iter().map(schedule).collect();
        let each: Vec<_> = (0..=boot).map(|ahead| in_force(&schedules, (at + ahead * 60) as f64, 0.0, USUAL)).collect();
        let early = in_force(&schedules, at as f64, boot as f64 * 60.0, USUAL);
        prop_assert_eq!(Some(early.min), each.iter().map(|limits| limits.min).max());
        prop_assert_eq!(Some(early.max), each.iter().map(|limits| limits.max).max());
    }

    #[test]
    fn any_text_and_any_time_give_an_error_or_ordered_limits(
        key in prop::sample::select(&["days", "hours", "from", "until"][..]),
        text in "[0-9:, -]{0,12}|(mon|sun|tues|-|,| to ){1,4}|-?(00)?[0-9]{4}-12-31|.{0,8}",
        at in prop_oneof![any::<f64>(), -4e11..4e11],
        boot in prop::num::f64::ANY,
    ) {
        if let Ok(schedule) = parse(json!({key: text, "max": 1})) {
            let limits = in_force(&[schedule], at, boot, USUAL);
            prop_assert!(limits.min <= limits.max);
        }
    }
}
