//! One of the demo's replicas.

use std::net::SocketAddr;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::signal::unix::{SignalKind, signal};

pub const JOB: Duration = Duration::from_millis(200);

/// Runs one job at a time until the queue closes or TERM comes, which lets the running job finish.
pub fn work(queue: SocketAddr) -> std::io::Result<()> {
    // The shared runtime would start a thread for each core, in each replica.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut queue = TcpStream::connect(queue).await?;
        loop {
            tokio::select! {
                biased;
                _ = terminate.recv() => return Ok(()),
                job = queue.read_u8() => if job.is_err() { return Ok(()) },
            }
            tokio::time::sleep(JOB).await;
            queue.write_u8(0).await?;
        }
    })
}
