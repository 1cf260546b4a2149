use super::{Step, Subject, drive};
use crate::support::server::respond;
use crate::support::{App, Server};
use serde_json::{Value, json};
use std::net::TcpStream;
use std::process::Command;
use tempfile::TempDir;
use tidegate_testkit::{Daemon, Signal, free_port, http, tool, wait_until};

/// A stand-in for a server that only reports figures.
pub struct Figures {
    server: Server,
    source: Value,
    /// The body for a request, given `waiting` and `busy`.
    body: fn(&str, &Value, &Value) -> Value,
    waiting: Value,
    busy: Value,
}

impl Figures {
    fn new(source: impl FnOnce(String) -> Value, body: fn(&str, &Value, &Value) -> Value) -> Self {
        let server = Server::start();
        let mut figures = Self { source: source(server.url()), server, body, waiting: 0.into(), busy: 0.into() };
        figures.perform(Step::ResumeStore);
        figures
    }

    pub fn http() -> Self {
        let source = |url| json!({"http": {"url": url, "queue": "live", "waiting": "/jobs/0", "busy": "/jobs/1"}});
        Self::new(source, |_, waiting, busy| json!({"jobs": [waiting, busy]}))
    }

    pub fn prometheus() -> Self {
        let source =
            |url| json!({"prometheus": {"url": url, "queue": "live", "waiting": "sum(depth)", "busy": "running"}});
        Self::new(source, |request, waiting, busy| {
            let figure = if request.starts_with("GET /api/v1/query?query=sum%28depth%29 ") { waiting } else { busy };
            let result = json!([{"metric": {}, "value": [1_799_000_000.5, figure.to_string()]}]);
            json!({"status": "success", "data": {"resultType": "vector", "result": result}})
        })
    }

    pub fn quivr() -> Self {
        Self::new(
            |url| json!({"quivr": {"url": url, "token": "hunter2"}}),
            |_, waiting, busy| json!({"queues": {"bulk": {"waiting": 0}, "live": {"waiting": waiting, "in_progress": busy}}}),
        )
    }
}

impl Subject for Figures {
    fn source(&self) -> Value {
        self.source.clone()
    }

    fn perform(&mut self, step: Step) {
        match step {
            Step::Run => self.busy = 1.into(),
            Step::Enqueue => self.waiting = 3.into(),
            Step::Corrupt => self.waiting = "3".into(),
            Step::StopStore => return self.server.answer(|_, _| Ok(())),
            _ => {}
        }
        let (body, waiting, busy) = (self.body, self.waiting.clone(), self.busy.clone());
        self.server.answer(move |request, stream| respond(stream, 200, &body(request, &waiting, &busy).to_string()));
    }
}

pub struct Rabbitmq {
    app: App,
    worker: Option<Daemon>,
    server: Option<Daemon>,
    _epmd: Daemon,
    /// For epmd, Erlang's distribution and the management API.
    ports: [u16; 3],
    folder: TempDir,
}

impl Rabbitmq {
    pub fn start() -> Self {
        let (folder, amqp, ports) = (TempDir::new().unwrap(), free_port(), [(); 3].map(|()| free_port()));
        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{amqp}\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {}\n\
             distribution.listener.interface = 127.0.0.1\ncollect_statistics_interval = 500\n",
            ports[2]
        );
        std::fs::write(folder.path().join("rabbitmq.conf"), settings).unwrap();
        std::fs::write(folder.path().join("plugins"), "[rabbitmq_management].").unwrap();
        let epmd = Daemon::spawn(Command::new(tool("conda/bin/epmd")).args([
            "-address",
            "127.0.0.1",
            "-port",
            &ports[0].to_string(),
        ]));
        let app = App::new("rabbitmq_app.py", format!("amqp://127.0.0.1:{amqp}"));
        let mut rabbitmq = Self { app, worker: None, server: None, _epmd: epmd, ports, folder };
        rabbitmq.perform(Step::ResumeStore);
        for (path, body) in [
            ("users/reader", json!({"password": "hunter2", "tags": "monitoring"})),
            ("permissions/%2F/reader", json!({"configure": "^$", "write": "^$", "read": "^$"})),
        ] {
            let request = http().put(rabbitmq.url("guest:guest") + "/api/" + path).content_type("application/json");
            assert_eq!(request.send(body.to_string()).unwrap().status(), 201);
        }
        rabbitmq.app.run("declare");
        rabbitmq
    }

    fn url(&self, user: &str) -> String {
        format!("http://{user}@127.0.0.1:{}", self.ports[2])
    }

    fn spawn_server(&self) -> Daemon {
        let (mut command, folder) = (Command::new(tool("conda/bin/rabbitmq-server")), self.folder.path());
        command.env("PATH", format!("{}:/usr/bin:/bin", tool("conda/bin").display())).env("HOME", folder);
        command.env("ERL_EPMD_PORT", self.ports[0].to_string()).env("RABBITMQ_DIST_PORT", self.ports[1].to_string());
        command.env("RABBITMQ_NODENAME", "test@localhost").env("RABBITMQ_CONFIG_FILE", folder.join("rabbitmq.conf"));
        command.env("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("plugins")).env("RABBITMQ_LOGS", "-");
        command.env("RABBITMQ_MNESIA_BASE", folder.join("data")).env("RABBITMQ_LOG_BASE", folder);
        let server = Daemon::spawn(&mut command);
        wait_until("RabbitMQ to start", 300, || server.log().contains("Server startup complete"));
        server
    }
}

impl Subject for Rabbitmq {
    fn source(&self) -> Value {
        json!({"rabbitmq": {"url": self.url("reader:hunter2")}})
    }

    fn perform(&mut self, step: Step) {
        match step {
            Step::StopStore => drop(self.server.take().unwrap().stop(Signal::TERM)),
            Step::ResumeStore => self.server = Some(self.spawn_server()),
            _ => drive(&self.app, &mut self.worker, step),
        }
    }
}

pub struct Moto {
    app: App,
    worker: Option<Daemon>,
    _server: Daemon,
    endpoint: String,
}

impl Moto {
    pub fn start() -> Self {
        let port = free_port();
        let server = Daemon::spawn(Command::new(tool("python/bin/moto_server")).args([
            "-H",
            "127.0.0.1",
            "-p",
            &port.to_string(),
        ]));
        wait_until("moto to listen", 180, || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let endpoint = format!("http://127.0.0.1:{port}");
        let app = App::new("sqs_app.py", &endpoint);
        app.run("declare");
        Self { app, worker: None, _server: server, endpoint }
    }
}

impl Subject for Moto {
    fn source(&self) -> Value {
        let url = format!("{}/123456789012/live", self.endpoint);
        json!({"sqs": {"url": url, "region": "us-east-1", "access_key_id": "moto", "secret_access_key": "hunter2"}})
    }

    fn perform(&mut self, step: Step) {
        match step {
            // The nearest that SQS has to a wrong type is a queue that is not there.
            Step::Corrupt => {
                assert_eq!(http().post(format!("{}/moto-api/reset", self.endpoint)).send_empty().unwrap().status(), 200)
            }
            _ => drive(&self.app, &mut self.worker, step),
        }
    }
}
