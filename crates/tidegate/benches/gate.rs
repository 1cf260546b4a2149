//! The gate's handover and the cost of `when_active`, with the real server and the real library.

use std::hint::black_box;
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};
use tidegate_gate::member::Member;
use tidegate_gate::{Gate, Server};
use tidegate_testkit::bench::{percentile, report, time_per_call};
use tidegate_testkit::{ADMIN_TOKEN, Tidegate, http, wait_until};

const TOKEN: &str = "a-gate-token-for-benchmarks";
const CLUSTERS: [&str; 2] = ["blue", "green"];

/// When each member drained or started during the current switch.
#[derive(Default)]
struct Moments {
    drained: Vec<Instant>,
    started: Vec<Instant>,
}

fn main() {
    // Each member holds a connection.
    let mut files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    files.current = files.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, files).unwrap();

    let gate = |name| format!("[gate.{name}]\nclusters = {CLUSTERS:?}\ntoken = \"{TOKEN}-{name}\"\n");
    let tidegate = Tidegate::serve(env!("CARGO_BIN_EXE_tidegate"), &(gate("few") + &gate("many")));
    for name in ["few", "many"] {
        tidegate.run(&["gate", "switch", name, "blue"]);
    }
    cost_of_when_active(&tidegate);

    let moments = Arc::default();
    let _members = real_members(&tidegate, &moments);
    handover(&tidegate, "few", 2, 200, &moments);

    #[allow(deprecated, reason = "the only provider that builds without cmake")]
    rustls::crypto::ring::default_provider().install_default().unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let (client, url) = (reqwest::Client::new(), format!("{}/v1/gates/many/members", tidegate.url()));
    for number in 0..1000 {
        runtime.spawn(light_member(number, url.clone(), client.clone(), Arc::clone(&moments)));
    }
    handover(&tidegate, "many", 1000, 100, &moments);
}

fn server(tidegate: &Tidegate, gate: &str) -> Server {
    Server::new(&tidegate.url(), gate, &format!("{TOKEN}-{gate}")).unwrap()
}

fn cost_of_when_active(tidegate: &Tidegate) {
    let cached = RwLock::new(String::from("blue"));
    let baseline = time_per_call(1_000_000, || _ = black_box(*black_box(&cached).read().unwrap() == "blue"));
    let blue = || Gate::builder().cluster_name("blue");
    let function = blue().determine_active_cluster(|| Ok("blue".into())).refresh_interval(Duration::from_secs(10));
    for (what, builder) in
        [("a cached function", function), ("a server's lease", blue().server(server(tidegate, "few")))]
    {
        let gate = builder.build().unwrap();
        let cost = time_per_call(1_000_000, || gate.when_active(|permit| _ = black_box(permit)).unwrap());
        let beside = format!("a name behind an RwLock: {baseline:?}");
        report(&format!("gate: when_active, with {what}"), &format!("{cost:?}"), &beside, "under 50 ns");
    }
}

fn real_members(tidegate: &Tidegate, moments: &Arc<Mutex<Moments>>) -> [Gate; 2] {
    CLUSTERS.map(|cluster| {
        let noting = |list: fn(&mut Moments) -> &mut Vec<Instant>| {
            let moments = Arc::clone(moments);
            move || {
                list(&mut moments.lock().unwrap()).push(Instant::now());
                Ok(())
            }
        };
        let builder = Gate::builder().cluster_name(cluster).server(server(tidegate, "few"));
        builder.activate(noting(|all| &mut all.started)).deactivate(noting(|all| &mut all.drained)).build().unwrap()
    })
}

/// The library's state machine as a task that drains at once. A thousand real members would stand for a thousand
/// machines with thousands of threads on this one, and time only its scheduler.
async fn light_member(number: usize, url: String, client: reqwest::Client, moments: Arc<Mutex<Moments>>) {
    let mut member = Member::new(format!("member-{number}"), CLUSTERS[number % 2].into(), Duration::ZERO);
    let (origin, mut was_working) = (Instant::now(), false);
    loop {
        let is_working = member.permission(origin.elapsed()).is_some();
        if std::mem::replace(&mut was_working, is_working) != is_working {
            let Moments { drained, started } = &mut *moments.lock().unwrap();
            if is_working { started } else { drained }.push(Instant::now());
        }
        let report = member.report(origin.elapsed(), is_working).expect("a report after every answer");
        let reply = client.post(&url).bearer_auth(format!("{TOKEN}-many")).json(&report).send().await.unwrap();
        member.answered(&reply.json().await.unwrap(), origin.elapsed());
    }
}

fn handover(tidegate: &Tidegate, gate: &str, members: usize, switches: usize, moments: &Mutex<Moments>) {
    let (client, url) = (http(), format!("{}/v1/gates/{gate}/switch", tidegate.url()));
    let switch_to = |cluster: &str| {
        let request = client.post(&url).header("Authorization", format!("Bearer {ADMIN_TOKEN}"));
        let start = Instant::now();
        let mut reply = request.content_type("application/json").send(format!(r#"{{"cluster":"{cluster}"}}"#)).unwrap();
        assert!(reply.status().is_success() && reply.body_mut().read_to_vec().is_ok());
        start.elapsed()
    };
    let once_started = || {
        wait_until("a cluster to start", 60, || moments.lock().unwrap().started.len() == members / 2);
        std::mem::take(&mut *moments.lock().unwrap())
    };
    once_started();
    let measure = |turn: usize| {
        // Back to back, switches would use up the token's rate of calls.
        std::thread::sleep(Duration::from_micros(300) * members as u32);
        let call = switch_to(CLUSTERS[(turn + 1) % 2]);
        let Moments { drained, started } = once_started();
        (started[0] - drained[members / 2 - 1], call)
    };
    let (gaps, calls): (Vec<_>, Vec<_>) = (0..switches).map(measure).unzip();
    let (median, call) = (percentile(gaps.clone(), 0.5), percentile(calls, 0.99));
    let what = format!("gate: last drained to first started, {members} members, p99");
    let beside = format!("median {median:.1?}; one stored API call: p99 {call:.1?}");
    report(&what, &format!("{:.1?}", percentile(gaps, 0.99)), &beside, "100 ms");
}
