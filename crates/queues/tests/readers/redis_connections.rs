//! Each way of reaching Redis, and servers that misbehave.

use crate::support::{Reader, Server, live, lua, redis, source};
use serde_json::json;
use std::io::Write;
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;
use tidegate_queues::Connections;
use tidegate_testkit::{Daemon, Redis, Signal, free_port, run, wait_until};

fn enqueue(redis: &Redis) {
    redis.command(&["SADD", "queues", "live"]);
    redis.command(&["LPUSH", "queue:live", "{}"]);
}

#[test]
fn readers_of_one_store_share_a_connection_that_only_reads() {
    let ((redis, url), connections) = (redis(), Connections::default());
    let open = |name: &str| Reader(connections.open(&source(json!({name: {"url": url}}))).unwrap());
    let readers = ["sidekiq", "resque", "celery", "rq", "bullmq"].map(open);
    for reader in &readers {
        let reading = reader.read();
        assert_eq!((reading.queues.len(), reading.unlisted.waiting), (0, Some(0)));
        assert!(reading.warnings[0].contains("check the database's number and `prefix`"), "{:?}", reading.warnings);
    }
    let clients = || redis.command(&["CLIENT", "LIST"]).matches("user=reader").count();
    assert_eq!((clients(), redis.command(&["ACL", "LOG"]).as_str()), (1, ""));

    redis.command(&["CLIENT", "KILL", "USER", "reader"]);
    readers[0].read();
    drop(readers);
    wait_until("the connection to close", 60, || clients() == 0);
}

#[test]
fn a_refused_login_says_what_to_fix() {
    let redis = Redis::start_with(&["--user", "idle", "on", ">hunter2", "--user", "app", "on", ">p@ss", "~*", "+@all"]);
    let reader = |login| Reader::open(json!({"sidekiq": {"url": redis.url().replace("//", login) + "/3"}}));
    lua(&redis, "redis.call('SELECT', 3); redis.call('SADD', 'queues', 'third')");
    assert!(reader("//app:p%40ss@").read().queues.contains_key("third"));
    assert!(reader("//app:hunter2@").error().contains("check the user and password"));
    let idle = Reader::open(json!({"sidekiq": {"url": redis.url().replace("//", "//idle:hunter2@")}}));
    assert!(idle.error().contains("+@read"));
    redis.command(&["CONFIG", "SET", "requirepass", "hunter2"]);
    assert!(Reader::open(json!({"sidekiq": {"url": redis.url()}})).error().contains("put the password in `url`"));
}

#[test]
fn tls_is_verified_unless_the_settings_say_otherwise() {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let [key, certificate] = ["key.pem", "certificate.pem"].map(|name| folder.path().join(name).display().to_string());
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    run(Command::new("openssl").args(request.split(' ')).args(["-keyout", &key, "-out", &certificate]));
    let settings = ["--tls-port", &port.to_string(), "--tls-key-file", &key, "--tls-cert-file", &certificate];
    let redis = Redis::start_with(&[&settings[..], &["--tls-auth-clients", "no"]].concat());
    enqueue(&redis);

    let url = format!("rediss://127.0.0.1:{port}");
    let error = Reader::open(json!({"sidekiq": {"url": url}})).error();
    assert!(error.contains("skip_tls_verify"), "{error}");
    let error = Reader::open(json!({"sidekiq": {"url": url.replace("rediss", "redis")}})).error();
    assert!(error.contains("rediss://"), "{error}");
    let python_style = json!({"url": format!("{url}/0?ssl_cert_reqs=CERT_NONE")});
    for settings in
        [json!({"url": url, "ca_file": certificate}), json!({"url": url, "skip_tls_verify": true}), python_style]
    {
        assert_eq!(live(&Reader::open(json!({"sidekiq": settings})).read()).waiting, Some(1));
    }
}

#[test]
fn a_sentinel_fail_over_is_followed_though_the_old_master_answers() {
    let master = Redis::start_with(&["--repl-diskless-sync-delay", "0"]);
    let replica = Redis::start_with(&["--replicaof", "127.0.0.1", &master.port().to_string()]);
    enqueue(&master);
    wait_until("the replica to catch up", 120, || replica.command(&["LLEN", "queue:live"]) == "1");
    let (folder, port) = (TempDir::new().unwrap(), free_port().to_string());
    let settings = format!(
        "bind 127.0.0.1\nport {port}\nrequirepass hunter2\nsentinel monitor Jobs 127.0.0.1 {} 1\n",
        master.port()
    );
    std::fs::write(folder.path().join("sentinel.conf"), settings).unwrap();
    let sentinel =
        Daemon::spawn(Command::new("redis-server").args(["sentinel.conf", "--sentinel"]).current_dir(folder.path()));

    let sentinels = [format!("redis://127.0.0.1:{}", free_port()), format!("redis://:hunter2@127.0.0.1:{port}")];
    let reader = Reader::open(json!({"sidekiq": {"url": "redis://Jobs", "sentinels": sentinels}}));
    reader.wait_for("the first master's job", |queue| queue.waiting == Some(1));
    assert!(
        Reader::open(json!({"sidekiq": {"url": "redis://other", "sentinels": sentinels}}))
            .error()
            .contains("no master")
    );

    let fail_over = ["-p", &port, "-a", "hunter2", "SENTINEL", "FAILOVER", "Jobs"];
    wait_until("the fail-over to start", 120, || run(Command::new("redis-cli").args(fail_over)).trim() == "OK");
    // The promotion closes the replica's connections, so it is not the one to ask.
    wait_until("the replica's promotion", 120, || sentinel.log().contains("+promoted-slave"));
    enqueue(&replica);
    reader.wait_for("the second master's job", |queue| queue.waiting == Some(2));
}

#[test]
fn a_cluster_is_read_across_its_nodes() {
    let buses = [(); 2].map(|()| free_port().to_string());
    let nodes = buses.each_ref().map(|bus| Redis::start_with(&["--cluster-enabled", "yes", "--cluster-port", bus]));
    nodes[0].command(&["CLUSTER", "ADDSLOTSRANGE", "0", "8191"]);
    nodes[1].command(&["CLUSTER", "ADDSLOTSRANGE", "8192", "16383"]);
    nodes[0].command(&["CLUSTER", "MEET", "127.0.0.1", &nodes[1].port().to_string(), &buses[1]]);
    wait_until("the cluster to form", 120, || {
        nodes.iter().all(|node| node.command(&["CLUSTER", "INFO"]).contains("state:ok"))
    });
    let names = ["{a}", "{b}", "{c}", "{d}", "untagged", "{}x"];
    for name in names {
        nodes[0].command(&["-c", "HSET", &format!("bull:{name}:meta"), "version", "5"]);
        nodes[0].command(&["-c", "LPUSH", &format!("bull:{name}:wait"), "1", "2"]);
    }
    assert!(nodes.iter().all(|node| node.command(&["DBSIZE"]) != "0"));

    let reading = Reader::open(json!({"bullmq": {"url": nodes[0].url(), "cluster": true}})).read();
    assert_eq!(names.map(|name| reading.queues[name].waiting), [Some(2); 6]);
    assert!(Reader::open(json!({"sidekiq": {"url": nodes[0].url()}})).error().contains("cluster = true"));
}

#[test]
fn a_frozen_server_fails_the_read_and_is_read_again_when_it_thaws() {
    let port = free_port().to_string();
    let server =
        Daemon::spawn(Command::new("redis-server").args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]));
    let reader = Reader::open(json!({"rq": {"url": format!("redis://127.0.0.1:{port}")}}));
    reader.wait_for("a first read", |_| true);
    server.signal(Signal::STOP);
    assert!(reader.error().contains("no whole reply within 5s"));
    server.signal(Signal::CONT);
    reader.wait_for("the server's return", |_| true);
}

#[test]
fn garbage_huge_and_trickling_replies_are_refused() {
    let cases = [
        ("HTTP/1.1 400 No\r\n", 0, "cannot read Redis"),
        ("$999999999\r\n", 1 << 20, "over 32 MiB"),
        ("$9999\r\n", 1, "within 5s"),
    ];
    for (start, bytes_a_step, words) in cases {
        let server = Server::start();
        let (sender, sent) = std::sync::mpsc::channel();
        server.answer(move |_, stream| {
            stream.write_all(start.as_bytes())?;
            loop {
                stream.write_all(&vec![b'x'; bytes_a_step])?;
                sender.send(bytes_a_step).map_err(std::io::Error::other)?;
                std::thread::sleep(Duration::from_millis(if bytes_a_step > 1 { 0 } else { 10 }));
            }
        });
        let error = Reader::open(json!({"sidekiq": {"url": server.url().replace("http", "redis")}})).error();
        assert!(error.contains(words), "{error}");
        assert!(sent.try_iter().sum::<usize>() < 128 << 20, "{error}");
    }
}
