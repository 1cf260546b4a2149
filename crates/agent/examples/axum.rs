//! A web application that reports to tidegate.
//!
//!     TIDEGATE_AGENT_DEV=true cargo run -p tidegate-agent --example axum
//!     curl localhost:3000

use axum::Router;
use axum::routing::get;

#[tokio::main]
async fn main() -> std::io::Result<()> {
    tracing_subscriber::fmt::init();
    let agent = tidegate_agent::Agent::builder().framework("axum 0.8").start();
    let app = Router::new().route("/", get(hello)).layer(agent.layer());

    let port = std::env::var("PORT").unwrap_or("3000".into());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    axum::serve(listener, app).with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await }).await?;
    agent.shutdown();
    Ok(())
}

async fn hello() -> String {
    match tidegate_agent::queue_time() {
        Some(time) => format!("Hello, after {time:?} in a queue\n"),
        None => "Hello\n".into(),
    }
}
