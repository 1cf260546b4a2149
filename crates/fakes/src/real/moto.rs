//! moto, which imitates AWS and takes any credentials.

use std::net::TcpStream;
use std::process::Command;
use tidegate_testkit::{Daemon, free_port, tool, wait_until};

pub struct Moto {
    _server: Daemon,
    port: u16,
}

impl Moto {
    pub fn start() -> Self {
        let (port, mut command) = (free_port(), Command::new(tool("python/bin/python")));
        command.args(["-m", "moto.server", "-H", "127.0.0.1", "-p", &port.to_string()]);
        let server = Daemon::spawn(command.env("AWS_EC2_METADATA_DISABLED", "true"));
        wait_until("moto to listen", 120, || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { _server: server, port }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}
