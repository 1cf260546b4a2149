//! One run of a user's program, bounded in time and output.

use rustix::process::{Pid, Signal, kill_process_group};
use std::io;
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Child;

const MOST_OUTPUT: usize = 1 << 20;
/// A replica that the program started may hold its output open for ever, so that is read only briefly after its exit.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// Kills the program's process group unless the program has exited, in which case what it started is meant to stay.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

pub(super) async fn output(command: Command) -> io::Result<Output> {
    let mut command = tokio::process::Command::from(command);
    let mut running = Running(command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?);
    let pipes = running.0.stdout.take().zip(running.0.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let exited = async {
        let _ = running.0.wait().await;
        tokio::time::sleep(LAST_WORDS).await;
    };
    tokio::select! {
        biased;
        read = async { tokio::try_join!(collect(pipes.0, &mut stdout), collect(pipes.1, &mut stderr)) } => drop(read?),
        () = exited => {}
    }
    Ok(Output { status: running.0.wait().await?, stdout, stderr })
}

async fn collect(mut pipe: impl AsyncRead + Unpin, into: &mut Vec<u8>) -> io::Result<()> {
    while pipe.read_buf(into).await? > 0 {
        if into.len() > MOST_OUTPUT {
            return Err(io::Error::other("it printed more than 1 MiB"));
        }
    }
    Ok(())
}
