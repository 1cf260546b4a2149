//! The demo's job queue. tidegate reads its figures over HTTP, as it would an application's.

use serde::Serialize;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    arrival: Notify,
}

#[derive(Default)]
struct State {
    /// When each waiting job arrived, the oldest first.
    waiting: VecDeque<Instant>,
    busy: u32,
    completed: u64,
}

#[derive(Serialize)]
pub struct Figures {
    pub waiting: usize,
    pub wait_seconds: f64,
    pub busy: u32,
    pub completed: u64,
}

impl Queue {
    pub fn push(&self) {
        self.state().waiting.push_back(Instant::now());
        self.arrival.notify_one();
    }

    pub fn figures(&self) -> Figures {
        let state = self.state();
        let wait_seconds = state.waiting.front().map_or(0.0, |arrived| arrived.elapsed().as_secs_f64());
        Figures { waiting: state.waiting.len(), wait_seconds, busy: state.busy, completed: state.completed }
    }

    pub async fn serve_figures(self: Arc<Self>, listener: TcpListener) -> std::io::Result<()> {
        let figures = axum::routing::get(async move || axum::Json(self.figures()));
        axum::serve(listener, axum::Router::new().route("/", figures)).await
    }

    pub async fn serve_workers(self: Arc<Self>, listener: TcpListener) -> std::io::Result<()> {
        loop {
            tokio::spawn(Arc::clone(&self).feed(listener.accept().await?.0));
        }
    }

    /// Sends a worker one byte for a job, and waits for one back when it is done.
    async fn feed(self: Arc<Self>, mut worker: TcpStream) {
        loop {
            let arrived = self.take().await;
            let done = worker.write_u8(0).await.is_ok() && worker.read_u8().await.is_ok();
            let mut state = self.state();
            state.busy -= 1;
            if !done {
                // The worker had left, so the job goes to another.
                state.waiting.push_front(arrived);
                return self.arrival.notify_one();
            }
            state.completed += 1;
        }
    }

    async fn take(&self) -> Instant {
        loop {
            {
                let mut state = self.state();
                if let Some(arrived) = state.waiting.pop_front() {
                    state.busy += 1;
                    return arrived;
                }
            }
            self.arrival.notified().await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
