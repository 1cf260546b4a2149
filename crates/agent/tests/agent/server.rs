//! A server that records what it is sent, and misbehaves on request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use tidegate_testkit::{eventually, free_port};
use tidegate_wire::compact::{Report, SUFFIX};

pub const TOKEN: &str = "a-token-that-no-log-may-show";

/// Reads the request and never answers.
pub const HANG: &str = "hang";

#[derive(Clone)]
pub struct Server {
    port: u16,
    answer: Arc<Mutex<String>>,
    /// Each path after the token, and its body.
    posts: Arc<Mutex<Vec<(String, String)>>>,
}

pub fn answer(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

impl Server {
    /// One that refuses connections until it is told to listen.
    pub fn down() -> Self {
        Self {
            port: free_port(),
            answer: Arc::new(answer(200, r#"{"max_wait_ms":60000}"#).into()),
            posts: Arc::default(),
        }
    }

    pub fn up() -> Self {
        let server = Self::down();
        server.listen();
        server
    }

    pub fn listen(&self) {
        let (listener, server) = (TcpListener::bind(("127.0.0.1", self.port)).unwrap(), self.clone());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = server.serve(&stream)));
    }

    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
        reader.read_exact(&mut body).ok()?;
        let path = head[0].split(' ').nth(1)?.strip_prefix("/api/")?.strip_prefix(TOKEN)?;
        let answer = self.answer.lock().unwrap().clone();
        self.posts.lock().unwrap().push((path.into(), String::from_utf8(body).ok()?));
        if answer == HANG { reader.read(&mut [0]).ok().map(drop) } else { stream.write_all(answer.as_bytes()).ok() }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/api/{TOKEN}/", self.port)
    }

    pub fn answer_with(&self, answer: &str) {
        *self.answer.lock().unwrap() = answer.into();
    }

    pub fn posts(&self) -> Vec<(String, String)> {
        self.posts.lock().unwrap().clone()
    }

    /// The compact reports, without retries.
    pub fn reports(&self) -> Vec<Report> {
        let bodies = self.posts().into_iter().filter(|(path, _)| path == SUFFIX);
        let mut reports: Vec<Report> = bodies.map(|(_, body)| serde_json::from_str(&body).unwrap()).collect();
        reports.dedup_by_key(|report| report.seq);
        reports
    }

    pub fn requests(&self) -> u64 {
        self.reports().iter().flat_map(|report| &report.web).map(|web| web.requests()).sum()
    }

    /// Waits for a report, among those that are still to come.
    #[track_caller]
    pub fn next(&self, what: &str, wanted: impl Fn(&Report) -> bool) -> Report {
        let seen = self.reports().len();
        eventually(what, 60, || self.reports().into_iter().skip(seen).find(&wanted))
    }
}
