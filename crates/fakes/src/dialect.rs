//! How each platform speaks of the same model.

mod ecs;
mod fly;
mod heroku;
mod kubernetes;
mod nomad;
mod railway;
mod render;

use crate::{Request, World};
use serde_json::Value;

pub trait Dialect: Sync {
    fn name(&self) -> &'static str;

    fn settings(&self, target: &str, token: &str) -> Value;

    fn needs_credential(&self) -> bool {
        true
    }

    fn is_write(&self, request: &Request) -> bool {
        request.method != "GET"
    }

    /// The platform's way of saying what this HTTP status means.
    fn refusal(&self, status: u16, message: &str) -> Reply;

    fn answer(&self, world: &mut World, request: &Request) -> Reply;
}

pub fn named(name: &str) -> &'static dyn Dialect {
    let all: [&'static dyn Dialect; 7] = [
        &ecs::Ecs,
        &fly::Fly,
        &heroku::Heroku,
        &kubernetes::Kubernetes,
        &nomad::Nomad,
        &railway::Railway,
        &render::Render,
    ];
    all.into_iter().find(|dialect| dialect.name() == name).expect("a platform that has a fake")
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Reply {
    pub fn ok(body: Value) -> Self {
        Self::json(200, body)
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::text(status, &body.to_string()).header("content-type", "application/json")
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

/// The page of `items` from `start`, and where the next begins if there is one.
fn page(items: Vec<Value>, start: usize, size: usize) -> (Vec<Value>, Option<usize>) {
    let next = Some(start + size).filter(|next| *next < items.len());
    (items.into_iter().skip(start).take(size).collect(), next)
}

fn count_in(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}
