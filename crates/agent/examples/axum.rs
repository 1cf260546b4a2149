//! A web application that reports to tidegate.
//!
//!     TIDEGATE_AGENT_DEV=true cargo run -p tidegate-agent --example axum
//!     curl localhost:3000

use axum::Router;
use axum::routing::get;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main]
pub async fn main() -> std::io::Result<()> {
    tracing_subscriber::fmt::init();
    let agent = tidegate_agent::Agent::builder().framework("axum 0.8").start();
    let app = Router::new().route("/", get(hello)).route("/work", get(work)).layer(agent.layer());

    let port = std::env::var("PORT").unwrap_or("3000".into());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    let mut terminate = signal(SignalKind::terminate())?;
    axum::serve(listener, app).with_graceful_shutdown(async move { _ = terminate.recv().await }).await?;
    agent.shutdown();
    Ok(())
}

/// Holds its thread as heavy computation would, so that requests queue under load.
async fn work() {
    std::thread::sleep(Duration::from_millis(40));
}

async fn hello() -> String {
    match tidegate_agent::queue_time() {
        Some(time) => format!("Hello, after {time:?} in a queue\n"),
        None => "Hello\n".into(),
    }
}
