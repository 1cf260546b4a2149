//! The gate without a server. With one, it is tested beside the `tidegate` binary.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use tidegate_gate::{BoxError, Builder, Error, Gate, Server};
use tidegate_testkit::wait_until;

const OFTEN: Duration = Duration::from_millis(1);
const NEVER: Duration = Duration::MAX;

/// An application in the blue cluster, whose look-up gives `answer`, or fails on "error" and "panic".
#[derive(Clone, Default)]
struct App(Arc<Records>);

#[derive(Default)]
struct Records {
    answer: Mutex<&'static str>,
    lookups: AtomicUsize,
    calls: Mutex<Vec<&'static str>>,
    log: Mutex<Vec<String>>,
}

impl App {
    fn new(answer: &'static str) -> Self {
        Self(Arc::new(Records { answer: Mutex::new(answer), ..Records::default() }))
    }

    fn builder(&self, refresh_interval: Duration) -> Builder {
        let (asked, logged) = (self.clone(), self.clone());
        (Gate::builder().cluster_name("blue").refresh_interval(refresh_interval))
            .determine_active_cluster(move || asked.look_up())
            .logger(move |level, message| logged.0.log.lock().unwrap().push(format!("{level} {message}")))
    }

    fn with_callbacks(&self) -> Gate {
        let (on, off) = (self.clone(), self.clone());
        self.builder(OFTEN)
            .activate(move || on.note("activate"))
            .deactivate(move || off.note("deactivate"))
            .build()
            .unwrap()
    }

    fn look_up(&self) -> Result<String, BoxError> {
        self.0.lookups.fetch_add(1, SeqCst);
        let answer = *self.0.answer.lock().unwrap();
        assert_ne!(answer, "panic");
        if answer == "error" { Err("the database is down".into()) } else { Ok(answer.into()) }
    }

    fn note(&self, call: &'static str) -> Result<(), BoxError> {
        self.0.calls.lock().unwrap().push(call);
        Ok(())
    }

    fn answer(&self, answer: &'static str) {
        *self.0.answer.lock().unwrap() = answer;
    }

    /// Changes the answer, and waits until the refresher has had it.
    fn refresh_to(&self, answer: &'static str) {
        self.answer(answer);
        let before = self.lookups();
        wait_until("two more look-ups", 60, || self.lookups() > before + 1);
    }

    fn lookups(&self) -> usize {
        self.0.lookups.load(SeqCst)
    }

    fn calls(&self) -> Vec<&'static str> {
        self.0.calls.lock().unwrap().clone()
    }

    fn has_logged(&self, text: &str) -> bool {
        self.0.log.lock().unwrap().iter().any(|line| line.contains(text))
    }
}

#[test]
fn settings_that_do_not_fit_are_refused() {
    let (app, server) = (App::new("blue"), Server::new("http://127.0.0.1:1", "jobs", "token").unwrap());
    std::assert_matches!(app.builder(OFTEN).cluster_name(" ").build(), Err(Error::NoClusterName));
    std::assert_matches!(Gate::builder().cluster_name("blue").build(), Err(Error::NotOneSource));
    std::assert_matches!(app.builder(OFTEN).server(server).build(), Err(Error::NotOneSource));
    std::assert_matches!(app.builder(Duration::ZERO).activate(|| Ok(())).build(), Err(Error::NoRefreshInterval));
    std::assert_matches!(app.builder(Duration::ZERO).deactivate(|| Ok(())).build(), Err(Error::NoRefreshInterval));
    std::assert_matches!(Server::new("localhost:7700", "jobs", "token"), Err(Error::BadUrl));
    std::assert_matches!(Server::new("http://localhost", "../tokens", "token"), Err(Error::BadName(_)));
    std::assert_matches!(Server::new("http://localhost", "jobs", "a\r\nb"), Err(Error::BadToken));
}

#[test]
fn without_a_refresh_interval_every_use_asks() {
    let app = App::new("blue\n");
    let gate = app.builder(Duration::ZERO).build().unwrap();
    assert_eq!(gate.when_active(|permit| (permit.generation(), permit.holds_lease())), Some((None, true)));
    for answer in ["green", "", "error", "panic"] {
        app.answer(answer);
        assert_eq!(gate.when_active_or(Duration::ZERO, "skipped", |_| "worked"), "skipped");
    }
    assert_eq!(app.lookups(), 5);
}

#[test]
fn with_a_refresh_interval_the_answer_is_cached() {
    let app = App::new("blue");
    let gate = app.builder(NEVER).build().unwrap();
    app.answer("green");
    assert_eq!((gate.when_active(|_| 1), gate.active_cluster().as_deref(), app.lookups()), (Some(1), Some("blue"), 1));
}

#[test]
fn an_active_start_activates_and_a_passive_one_calls_nothing() {
    let (active, passive) = (App::new("blue"), App::new("green"));
    let gates = (active.with_callbacks(), passive.with_callbacks());
    assert_eq!((active.calls(), passive.calls()), (vec!["activate"], vec![]));
    drop(gates);
    assert_eq!((active.calls(), passive.calls()), (vec!["activate", "deactivate"], vec![]));
}

#[test]
fn a_failed_look_up_changes_nothing_and_the_refresher_goes_on() {
    let app = App::new("error");
    let gate = app.with_callbacks();
    app.refresh_to("panic");
    assert!(!gate.is_active() && app.calls().is_empty());
    assert!(app.has_logged("ERROR determine_active_cluster failed: the database is down"));
    assert!(app.has_logged("ERROR determine_active_cluster panicked"));

    app.answer("blue");
    wait_until("activation", 60, || app.calls() == ["activate"]);
    app.refresh_to("error");
    assert!(gate.is_active());
}

#[test]
fn callbacks_alternate_and_never_overlap_however_they_end() {
    let (app, is_inside, flips) = (App::new(""), Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    let callback = |name| {
        let (app, is_inside) = (app.clone(), Arc::clone(&is_inside));
        move || {
            app.note(if is_inside.swap(true, SeqCst) { "overlap" } else { name })?;
            std::thread::sleep(Duration::from_millis(3));
            is_inside.store(false, SeqCst);
            assert_ne!(app.calls().len(), 3);
            Err("no broker".into())
        }
    };
    let flip = move || Ok(["blue", "green", "green"][flips.fetch_add(1, SeqCst) % 3].into());
    let builder = app.builder(OFTEN).determine_active_cluster(flip);
    let gate = builder.activate(callback("activate")).deactivate(callback("deactivate")).build().unwrap();
    wait_until("many calls", 60, || app.calls().len() > 40);
    gate.shutdown();
    assert!(app.calls().chunks(2).all(|pair| pair == ["activate", "deactivate"]), "{:?}", app.calls());
    assert!(app.has_logged("deactivate failed: no broker") && app.has_logged("activate panicked"));
}

#[test]
fn a_slow_callback_does_not_keep_the_gate_open() {
    let (app, (release, released)) = (App::new("green"), mpsc::channel());
    let gate = app.builder(OFTEN).activate(move || Ok(released.recv()?)).build().unwrap();
    app.answer("blue");
    let permit = tidegate_testkit::eventually("activation", 60, || gate.enter());
    app.answer("green");
    wait_until("the gate to close", 60, || permit.is_draining());
    release.send(()).unwrap();
}

#[test]
fn a_delay_passes_in_full_or_ends_on_activation() {
    for refresh_interval in [Duration::ZERO, OFTEN] {
        let (app, start) = (App::new("green"), std::time::Instant::now());
        let gate = app.builder(refresh_interval).build().unwrap();
        assert_eq!(gate.when_active_or(Duration::from_millis(50), "skipped", |_| "worked"), "skipped");
        assert!(start.elapsed() >= Duration::from_millis(50));

        let waiter = std::thread::spawn(move || gate.when_active_or(NEVER, "skipped", |_| "worked"));
        app.refresh_to("green");
        app.answer("blue");
        assert_eq!(waiter.join().unwrap(), "worked");
    }
}

#[test]
fn shutdown_waits_for_work_even_if_that_panics() {
    let gate = App::new("blue").builder(NEVER).build().unwrap();
    let (has_ended, (entered, has_entered)) = (AtomicBool::new(false), mpsc::channel());
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            gate.when_active(|permit| {
                entered.send(()).unwrap();
                wait_until("the drain", 60, || permit.is_draining());
                has_ended.store(true, SeqCst);
                panic!("a bad job");
            })
        });
        has_entered.recv().unwrap();
        gate.shutdown();
        assert!(has_ended.load(SeqCst) && worker.join().is_err() && gate.enter().is_none());
    });
}

#[test]
fn an_unreachable_server_leaves_the_gate_passive() {
    let (app, url) = (App::default(), format!("http://user:hunter2@127.0.0.1:{}", tidegate_testkit::free_port()));
    let (server, log) = (Server::new(&url, "jobs", "token").unwrap(), app.clone());
    let builder = Gate::builder().cluster_name("blue").server(server);
    let gate = builder.logger(move |_, message| log.0.log.lock().unwrap().push(message.into())).build().unwrap();
    assert_eq!((gate.when_active(|_| ()), gate.active_cluster()), (None, None));
    assert!(app.has_logged("cannot reach the gate") && !app.has_logged("hunter2"));
}

#[test]
fn the_async_forms_need_no_particular_runtime() {
    let app = App::new("green");
    futures_lite::future::block_on(async {
        let gate = app.builder(Duration::ZERO).build_async().await.unwrap();
        assert_eq!(gate.when_active_or_async(Duration::from_millis(5), "skipped", async |_| "worked").await, "skipped");
        app.answer("blue");
        assert_eq!(gate.when_active_async(async |_| "worked").await, Some("worked"));
        gate.shutdown_async().await;
        assert_eq!(gate.when_active_async(async |_| "worked").await, None);
    });
}

#[tokio::test]
async fn async_look_ups_and_callbacks_run_on_a_single_threaded_runtime() {
    let app = App::new("green");
    let builder = || {
        let (asked, noted) = (app.clone(), app.clone());
        let pause = || tokio::time::sleep(OFTEN);
        let look_up = move |app: App| async move { (pause().await, app.look_up()).1 };
        let note = move |app: App| async move { (pause().await, app.note("deactivate")).1 };
        app.builder(OFTEN)
            .determine_active_cluster_async(move || look_up(asked.clone()))
            .deactivate_async(move || note(noted.clone()))
    };
    std::assert_matches!(builder().build(), Err(Error::NeedsBuildAsync));
    let gate = builder().build_async().await.unwrap();
    let worker = gate.clone();
    let waiter = tokio::spawn(async move { worker.when_active_or_async(NEVER, "skipped", async |_| "worked").await });
    app.answer("blue");
    assert_eq!(waiter.await.unwrap(), "worked");
    gate.shutdown_async().await;
    assert_eq!(app.calls(), ["deactivate"]);
}
