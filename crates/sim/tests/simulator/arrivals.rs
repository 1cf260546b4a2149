use proptest::prelude::*;
use tidegate_sim::arrivals::{Arrivals, Columns, read};
use tidegate_sim::{JobLength, Load};

const TEN_O_CLOCK: f64 = 1_799_920_800.0;

fn parse(file: impl AsRef<[u8]>) -> Result<Arrivals, String> {
    read(file.as_ref(), &Columns::default()).map_err(|error| error.to_string())
}

#[test]
fn counts_are_read_however_they_were_saved() {
    let expected = Load::none(240.0).spread(0.0, 60.0, 1200.0).spread(60.0, 120.0, 30.0).spread(180.0, 240.0, 5.0);
    let clean = "timestamp,jobs\n2027-01-14 10:00:00,1200\n2027-01-14 10:01:00,30\n2027-01-14 10:03:00,5\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n\r\n")),
        format!("sep=;\nJobs over time;\nExported;2027-02-01\n;\n{};\nTotal;1235\n", clean.replace(',', ";")),
        clean.replace("jobs\n", "jobs\nUTC,per minute\n").replace("1200", "\"1,200\""),
        clean.replace(',', ";").replace("1200", "1\u{a0}200,0").replace("2027-01-14", "14.01.2027"),
        clean.replace("2027-01-14", "14/01/2027").replace(":00,", ","),
        clean.replace("2027-01-14", "1/14/27").replace(":00,", ":00 AM,"),
        clean.replace("2027-01-14", "14 Jan 2027").replace("timestamp,jobs\n", ""),
        clean.replace(" 10:", " 11:").replace(":00,", ":00 +0100,"),
        clean.replace("timestamp", "Date,Time").replace("14 ", "14,"),
        "Request Count,startTime\n5,1799920980000\n30,1799920860000\n1.2e3,1799920800000".into(),
    ];
    for file in files.map(String::into_bytes).into_iter().chain([utf16]) {
        let text = String::from_utf8_lossy(&file).into_owned();
        let arrivals = parse(&file).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_eq!((&arrivals.load, arrivals.start), (&expected, Some(TEN_O_CLOCK)), "{text}");
    }
    for file in ["seconds,arrivals\n0,1200\n60,30\n180,5", "minute,n\n7,1200\n8,30\n10,5", "9:00,1200\n9:01,30\n9:03,5"]
    {
        assert_eq!(parse(file).map(|arrivals| (arrivals.load, arrivals.start)), Ok((expected.clone(), None)), "{file}");
    }
}

#[test]
fn each_row_is_a_job_with_its_own_length() {
    let file =
        "job_id,finished_at,enqueued_at,duration_ms\n8,,2027-01-14T10:00:04.25Z,500\n7,,2027-01-14T10:00:00Z,1500\n";
    let arrivals = parse(file).unwrap();
    let jobs = arrivals.load.jobs(JobLength { mean: 9.0, spread: 1.0 }, 1);
    assert_eq!(jobs.iter().map(|job| (job.arrives, job.length)).collect::<Vec<_>>(), [(0.0, 1.5), (4.25, 0.5)]);
    assert_eq!(arrivals.job_length, Some(1.0));
}

#[test]
fn jobs_are_spread_over_what_their_times_leave_open() {
    for (time, open) in [("2027-01-14 10:00:00", 1.0), ("1/14/2027 10:00", 60.0), ("1799920800", 1.0)] {
        let jobs = parse(format!("{time}\n").repeat(500)).unwrap().load.jobs(JobLength { mean: 1.0, spread: 0.0 }, 1);
        assert!(jobs.len() == 500 && jobs[0].arrives < 0.1 * open && jobs[499].arrives > 0.9 * open, "{time}");
    }
}

#[test]
fn named_columns_settle_what_headers_do_not() {
    let file = "when,mails\n0,5\n60,7\n";
    let jobs = |count: &str| {
        let columns = Columns { time: Some("When".into()), count: Some(count.into()), ..Columns::default() };
        read(file.as_bytes(), &columns).map(|arrivals| arrivals.load.expected_jobs()).map_err(|error| error.to_string())
    };
    assert_eq!((jobs("mails"), jobs("none")), (Ok(12.0), Ok(2.0)));
    assert!(jobs("males").unwrap_err().contains("it has `when`, `mails`"));
}

#[test]
fn what_cannot_be_read_names_its_cause() {
    let cases = [
        ("", "no rows of data"),
        ("time,count\n", "no rows of data"),
        ("PK\u{3}\u{4}\0\0", "save it as CSV"),
        ("when,mails\n0,5\n60,7", "--time-column"),
        ("time,mails\n0,5\n60,7", "--count-column \"mails\""),
        ("1,2,3\n4,5,6", "no header"),
        ("time,count\r\n0,5\r\n\r\n60,#N/A", "line 4: `#N/A` is not a count"),
        ("time,count\n0,5\n60,", "line 3: an empty cell"),
        ("time,count\n0,-5\n60,inf", "line 2: `-5`"),
        ("time,count\n0,1.200\n60,7", "could be 1.2 or 1200"),
        ("time,count\n0,1,200\n60,7", "more cells than the header"),
        ("time,count\n0,5", "two different times"),
        ("time\n01/02/2027 10:00\n01/03/2027 10:00", "the day or the month first"),
        ("time\n46401.41667\n46401.41736", "serial dates"),
        ("time\n1.79992E+09", "has been rounded"),
        ("time\n2027-01-14\n2027-01-14", "no time of day"),
        ("time\n23:59\n00:01", "has no date"),
        ("time\n1\nso\u{1b}on", "`so\u{fffd}on` is not a time"),
    ];
    for (file, cause) in cases {
        let error = parse(file).map(|arrivals| arrivals.reading).expect_err(file);
        assert!(error.contains(cause), "{file}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_file_gives_a_sound_load_or_an_error(
        file in "(time|hour|count|date|duration|[,;\t\"\r]|\n|\n|é|1e30[0-8]|[0-9]{1,4}|[:/. -]|2027-01-14|10:00){0,30}",
    ) {
        if let Ok(Arrivals { load, .. }) = parse(file) {
            prop_assert!(load.seconds() > 0.0 && load.expected_jobs() >= 0.0);
        }
    }
}
