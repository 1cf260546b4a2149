//! A loopback server that answers with whatever bytes a test gives it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

type Answer = Arc<dyn Fn(&str, &mut TcpStream) -> std::io::Result<()> + Send + Sync>;

pub struct Server {
    pub port: u16,
    answer: Arc<Mutex<Answer>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// At first it closes each connection without an answer.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self { port, answer: Arc::new(Mutex::new(Arc::new(|_, _| Ok(())))), requests: Arc::default() };
        let (answer, requests) = (server.answer.clone(), server.requests.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (answer, requests) = (answer.lock().unwrap().clone(), requests.clone());
                std::thread::spawn(move || {
                    let mut request = [0; 8192];
                    let length = stream.read(&mut request)?;
                    let request = String::from_utf8_lossy(&request[..length]);
                    requests.lock().unwrap().push(request.to_string());
                    answer(&request, &mut stream)
                });
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn answer(&self, answer: impl Fn(&str, &mut TcpStream) -> std::io::Result<()> + Send + Sync + 'static) {
        *self.answer.lock().unwrap() = Arc::new(answer);
    }

    pub fn reply(&self, status: u16, body: impl ToString) {
        let body = body.to_string();
        self.answer(move |_, stream| respond(stream, status, &body));
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn respond(stream: &mut TcpStream, status: u16, body: &str) -> std::io::Result<()> {
    let head = format!("HTTP/1.1 {status} X\r\nlocation: /next\r\nconnection: close\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}
