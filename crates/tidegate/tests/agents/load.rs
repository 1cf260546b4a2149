//! A real nginx in front of an application, and clients that keep it busy.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;
use tempfile::TempDir;
use tidegate_testkit::{Daemon, free_port, http, wait_until};

pub struct Nginx {
    url: String,
    _daemon: Daemon,
    _folder: TempDir,
}

impl Nginx {
    /// Balances over those of `ports` that listen, and waits until one does.
    pub fn start(ports: &[u16]) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let servers: String = ports.iter().map(|port| format!("server 127.0.0.1:{port} max_fails=0;")).collect();
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|use_| format!("{use_}_temp_path tmp;"));
        let config = format!(
            r#"daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {{}}
            http {{
                access_log off; {}
                upstream app {{ least_conn; {servers} }}
                server {{
                    listen 127.0.0.1:{port};
                    location / {{ proxy_pass http://app; proxy_set_header X-Request-Start "t=${{msec}}"; }}
                }}
            }}"#,
            temporary.concat()
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let daemon =
            Daemon::spawn(Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()));
        let url = format!("http://127.0.0.1:{port}/work");
        wait_until("the application to answer through nginx", 120, || is_answered(&url));
        Self { url, _daemon: daemon, _folder: folder }
    }

    /// Clients that each send a request, wait for its answer and `pause`, over and over.
    pub fn load(&self, clients: usize, pause: Duration) -> Load {
        let stop = Arc::new(AtomicBool::new(false));
        let client = |_| {
            let (stop, url) = (stop.clone(), self.url.clone());
            std::thread::spawn(move || {
                let mut answered = 0;
                while !stop.load(Relaxed) {
                    answered += u64::from(is_answered(&url));
                    std::thread::sleep(pause);
                }
                answered
            })
        };
        Load { clients: (0..clients).map(client).collect(), stop }
    }
}

fn is_answered(url: &str) -> bool {
    http().get(url).call().is_ok_and(|reply| reply.status() == 200)
}

pub struct Load {
    stop: Arc<AtomicBool>,
    clients: Vec<JoinHandle<u64>>,
}

impl Load {
    /// Gives the number of requests that were answered.
    pub fn stop(mut self) -> u64 {
        self.stop.store(true, Relaxed);
        self.clients.drain(..).map(|client| client.join().unwrap()).sum()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
