//! Input past each limit, on a server whose memory and open files are capped.

use crate::scene::{AGENT_TOKEN, let_pass, logs, report, web};
use crate::{PATIENCE, TIDEGATE};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;
use tidegate_testkit::{ADMIN_TOKEN, Tidegate, wait_until};

const MIB: usize = 1 << 20;
const HEALTH: &str = "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n";

/// `files` is the limit on open files, as `prlimit` takes it.
fn capped(files: &str) -> Tidegate {
    let mut node = Tidegate::new(TIDEGATE, &(web("noisy") + &web("quiet")));
    let mut command = Command::new("prlimit");
    command.args([&format!("--data={}", 400 * MIB), &format!("--nofile={files}"), TIDEGATE, "serve"]);
    // Threads' stacks count against the cap.
    command.env("TOKIO_WORKER_THREADS", "2").env("TIDEGATE_ADMIN_TOKEN", ADMIN_TOKEN);
    node.start_as(command.current_dir(node.folder()));
    node
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn sending(node: &Tidegate, text: &str) -> Self {
        let socket = TcpStream::connect(node.url().trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(PATIENCE))).unwrap();
        let mut client = Self(BufReader::new(socket));
        client.send(text);
        client
    }

    /// A refusal may come, and the connection end, before all is sent.
    fn send(&mut self, text: &str) {
        let _ = self.0.get_mut().write_all(text.as_bytes());
    }

    /// The next reply's status and body.
    fn reply(&mut self) -> (u16, String) {
        let head: Vec<_> = self.0.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body = std::io::read_to_string(self.0.by_ref().take(length.unwrap_or(0))).unwrap();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), body)
    }

    fn is_closed(&mut self) -> bool {
        std::io::copy(&mut self.0, &mut std::io::sink())
            .map_or_else(|error| error.kind() == std::io::ErrorKind::ConnectionReset, |_| true)
    }
}

fn head(suffix: &str, framing: &str) -> String {
    format!("POST /api/{AGENT_TOKEN}-noisy/{suffix} HTTP/1.1\r\nHost: a\r\n{framing}\r\n\r\n")
}

fn post(suffix: &str, body: &str) -> String {
    head(suffix, &format!("Content-Length: {}", body.len())) + body
}

fn in_chunks(chunk: &str, count: usize) -> String {
    let chunks = format!("{:x}\r\n{chunk}\r\n", chunk.len()).repeat(count);
    head("v2/reports", "Transfer-Encoding: chunked") + &chunks + "0\r\n\r\n"
}

/// Announces a body, and waits to be asked for it.
fn announce(node: &Tidegate, bytes: usize) -> Client {
    Client::sending(node, &head("v2/reports", &format!("Content-Length: {bytes}\r\nExpect: 100-continue")))
}

#[test]
fn input_past_a_limit_is_refused_in_words_and_input_within_it_is_taken() {
    let node = capped("1000");
    let queues = |count| String::from_iter((0..count).map(|number| format!("1,1,{number},qd\n")));
    let admin = |call: &str, body: &str| {
        let headers = format!("Authorization: Bearer {ADMIN_TOKEN}\r\nContent-Type: application/json");
        format!("{call} HTTP/1.1\r\nHost: a\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    };
    let (deep, row, settings) = (
        "[".repeat(20_000) + &"]".repeat(20_000),
        format!("1,1,,{}\n", " ".repeat(1018)),
        "PATCH /v1/services/quiet/settings",
    );
    let cases = [
        (post("v2/reports", &row.repeat(8192)), 200, ""),
        (post("v2/reports", &row.repeat(8193)), 413, "at most 8 MiB"),
        (in_chunks(&row, 8192), 200, ""),
        (in_chunks(&row, 8193), 413, "at most 8 MiB"),
        (head("v3/reports", "Content-Length: 99999999999999\r\nExpect: 100-continue"), 413, "at most 8 MiB"),
        (post("registrations", &" ".repeat(MIB + 1)), 413, "1048576 bytes"),
        (post("v2/reports", &"1,1,,\n".repeat(1_000_001)), 413, "1000000 rows"),
        (post("v2/reports", &queues(1000)), 200, ""),
        (post("v2/reports", &queues(1001)), 413, "1000 queues"),
        (post(&format!("v2/reports?dyno={}", "x".repeat(256)), ""), 413, "replica's name"),
        (post("v3/reports", &format!(r#"{{"other":{deep}}}"#)), 400, "64 deep"),
        (post("exceptions", &deep), 400, "64 deep"),
        (head("v2/reports", &format!("Cookie: {}", "x".repeat(30_000))), 200, ""),
        (head("v2/reports", &format!("Cookie: {}", "x".repeat(33_000))), 431, ""),
        (admin(settings, &format!(r#"{{"max":{deep}"#)), 400, "recursion limit"),
        (admin(settings, &" ".repeat(70_000)), 413, "length limit"),
        (admin(settings, r#"{"max":100001}"#), 422, "from 1 to 100000"),
    ];
    for (request, status, words) in cases {
        let reply = Client::sending(&node, &request).reply();
        assert!(reply.0 == status && reply.1.contains(words), "{reply:?}, not {status}, for {:.200}", request);
    }
    assert_eq!(report(&node, "quiet", 1), 200);
}

#[test]
fn a_token_that_fills_its_share_of_memory_is_refused_and_no_other_is() {
    let node = capped("1000");
    let mut uploads = [(); 8].map(|()| announce(&node, 8 * MIB));
    uploads.iter_mut().for_each(|upload| assert_eq!(upload.reply().0, 100));
    let (status, words) = announce(&node, 100).reply();
    assert!(status == 429 && words.contains("64 MiB"), "{status} {words}");
    assert_eq!(report(&node, "quiet", 1), 200);
    drop(uploads);
    wait_until("the share to come back", PATIENCE, || report(&node, "noisy", 1) == 200);
}

#[test]
#[ignore = "slow: takes over 20,000 calls"]
fn a_token_past_its_rate_is_refused_and_no_other_is() {
    // On a clock that runs a twentieth as fast, even a slow machine can call too often.
    let mut node = Tidegate::new(TIDEGATE, &(web("noisy") + &web("quiet")));
    let mut command = Command::new("faketime");
    node.start_as(command.args(["-m", "-f", "+0 x0.05", TIDEGATE, "serve"]).current_dir(node.folder()));
    let (mut noisy, calls) = (Client::sending(&node, ""), post("v2/reports", "").repeat(100));
    let replies = (0..10_000).flat_map(|_| {
        noisy.send(&calls);
        [(); 100].map(|()| noisy.reply())
    });
    let (taken, (status, words)) = replies.enumerate().find(|(_, (status, _))| *status != 200).unwrap();
    assert!(taken >= 20_000 && status == 429 && words.contains("10000 calls a second"), "{taken}: {status} {words}");
    assert_eq!(report(&node, "quiet", 1), 200);
}

#[test]
fn large_reports_on_one_token_hold_up_neither_another_token_nor_its_loop() {
    let node = capped("1000");
    let large = post("v2/reports", &"1.0,1.0,,\n".repeat(400_000));
    let mut uploads = [(); 16].map(|()| Client::sending(&node, &large));
    assert_eq!(report(&node, "quiet", 1), 200);
    let steps = |state: &serde_json::Value| state["limits"]["max"] == 5;
    assert_eq!(crate::scene::set_max(&node.url(), "quiet", 5), Some(200));
    node.wait_for("quiet", "a step", PATIENCE, steps);
    let totals = &node.service("noisy")["totals"];
    assert!(totals["duplicates"].as_u64() < Some(15), "the quiet service waited for every large report");
    assert_eq!(uploads[0].reply().0, 200);
}

#[test]
fn connections_past_the_limit_are_told_so() {
    // The soft limit is raised to the hard one, and half of that is for connections.
    let node = capped("64:200");
    let upload = |_| {
        let mut client = announce(&node, 100);
        (client.reply(), client)
    };
    let mut uploads = Vec::from_iter((0..60).map(upload));
    let mut not_kept = Client::sending(&node, HEALTH);
    assert!(not_kept.reply().0 == 200 && not_kept.is_closed(), "past half of the places, none is kept idle");

    uploads.extend((60..101).map(upload));
    let ((status, words), _) = &uploads[100];
    assert!(*status == 503 && words.contains("its 100 connections"), "{status} {words}");
    logs(&node, "its 100 connections");
    drop(uploads);
    wait_until("places to come back", PATIENCE, || Client::sending(&node, HEALTH).reply().0 == 200);
}

#[test]
fn silent_connections_make_way_for_others_and_are_closed() {
    let node = capped("200");
    let mut kept = Client::sending(&node, HEALTH);
    assert_eq!(kept.reply().0, 200);
    let mut silent = Vec::from_iter((0..100).map(|_| Client::sending(&node, "GET /healthz HTTP/1.1\r\n")));
    let_pass(4);
    assert_eq!(report(&node, "quiet", 1), 200);
    assert!(silent.iter_mut().all(Client::is_closed));
    kept.send(HEALTH);
    assert_eq!(kept.reply().0, 200, "a connection that has been used may stay idle for longer");
}

#[test]
#[ignore = "slow: a client has 30 seconds"]
fn a_client_that_trickles_its_body_or_reads_no_reply_is_dropped() {
    let node = capped("1000");
    let files = || std::fs::read_dir(format!("/proc/{}/fd", node.server().pid())).unwrap().count();
    let spec = format!("GET /openapi.json HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\r\n");
    let deaf = Client::sending(&node, &spec.repeat(1000));
    let mut slow = Client::sending(&node, &head("v2/reports", "Content-Length: 1000"));
    for _ in 0..25 {
        slow.send("1");
        let_pass(1);
    }
    let with_both = files();
    let (status, words) = slow.reply();
    assert!(status == 408 && words.contains("within 30 s"), "{status} {words}");
    wait_until("both connections to be closed", PATIENCE, || files() <= with_both - 2);
    drop(deaf);
}
