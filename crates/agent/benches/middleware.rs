//! The time that the agent adds to a request and the size of its reports, beside Judoscale's middlewares.
//!
//! Each figure, theirs too, is the fastest of fifteen batches less that of the same loop without the middleware.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/agent/server.rs"]
mod server;

use futures_util::FutureExt;
use http::{Request, Response};
use server::Server;
use std::convert::Infallible;
use std::future::ready;
use std::hint::black_box;
use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use tidegate_agent::Agent;
use tidegate_testkit::bench::report;
use tidegate_testkit::{now, run, tool};
use tower::{Layer, Service, service_fn};

const REQUESTS: u32 = 10_000;

fn main() {
    let (server, peers) = (Server::up(), concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers"));
    let peer = |command: &mut Command| {
        let output = run(command.current_dir(peers).env("JUDOSCALE_URL", server.url()));
        let (nanoseconds, bytes) = output.trim().split_once(' ').unwrap();
        (nanoseconds.parse::<f64>().unwrap(), bytes.to_owned())
    };
    let (node, node_bytes) = peer(Command::new("node").arg("express.js").env("NODE_PATH", tool("node/node_modules")));
    let (python, python_bytes) = peer(Command::new(tool("python/bin/python")).arg("asgi.py"));

    let start = |server: &Server| Agent::builder().url(server.url()).report_interval(Duration::from_secs(300)).start();
    let agent = start(&server);
    let cores = std::thread::available_parallelism().unwrap().get().max(2);
    for (what, threads) in [("one thread".to_owned(), 1), (format!("{cores} contending threads"), cores)] {
        let added = added_nanoseconds(&agent, threads);
        let beside = format!("Node {node:.0} ns, Python {python:.0} ns: {:.0}x below", node.min(python) / added);
        report(&format!("agent: time added to a request, {what}"), &format!("{added:.0} ns"), &beside, "30x below");
    }

    let server = Server::up();
    let agent = start(&server);
    for request in 0..REQUESTS {
        let header = format!("t={:.3}", now() - f64::from(request % 250) / 1000.0);
        drop(agent.meter().begin(Some(header.as_bytes()), None));
    }
    agent.shutdown();
    assert_eq!(server.requests(), u64::from(REQUESTS));
    let bytes: usize = server.posts().iter().map(|(_, body)| body.len()).sum();
    let beside = format!("Node {node_bytes} B, Python {python_bytes} B");
    report("agent: report bytes for 10,000 requests", &format!("{bytes} B"), &beside, "at most 2 KB");
}

fn added_nanoseconds(agent: &Agent, threads: usize) -> f64 {
    // It hands the request back, so that building requests stays out of the figures.
    let echo = service_fn(|request: Request<()>| {
        let (parts, ()) = request.into_parts();
        let mut response = Response::new(());
        *response.headers_mut() = parts.headers;
        ready(Ok::<_, Infallible>(response))
    });
    let together = Barrier::new(threads);
    let added = || fastest(agent.layer().layer(echo), &together) - fastest(echo, &together);
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(added)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).sum::<f64>() / threads as f64
    })
}

fn fastest<B>(
    mut service: impl Service<Request<()>, Response = Response<B>, Error = Infallible>,
    together: &Barrier,
) -> f64 {
    let batch = |_| {
        together.wait();
        let request =
            Request::builder().header("host", "shop.example").header("x-request-start", format!("t={:.3}", now()));
        let (mut headers, start) = (request.body(()).unwrap().into_parts().0.headers, Instant::now());
        for _ in 0..REQUESTS {
            let mut request = Request::new(());
            *request.headers_mut() = headers;
            let Ok(response) = service.call(black_box(request)).now_or_never().unwrap();
            headers = black_box(response).into_parts().0.headers;
        }
        start.elapsed().as_nanos() as f64 / f64::from(REQUESTS)
    };
    (0..15).map(batch).fold(f64::INFINITY, f64::min)
}
