//! Commands that are sent together, each with a typed ticket for its reply.

use crate::Error;
use crate::tally::{MOST, too_many};
use redis::{Cmd, FromRedisValue, ToRedisArgs, Value};
use std::collections::BTreeSet;
use std::marker::PhantomData;

#[derive(Default)]
pub struct Batch {
    /// Each command after its key, which picks the node of a cluster.
    pub(super) commands: Vec<(String, Cmd)>,
}

pub struct Ticket<T>(usize, PhantomData<fn() -> T>);

/// The ticket of a whole set.
pub struct Members(Ticket<Vec<String>>, &'static str);

/// The values of some fields of a hash.
pub type Fields<const N: usize> = [Option<String>; N];

impl Batch {
    pub fn ask<T>(&mut self, command: &str, key: String, arguments: impl ToRedisArgs) -> Ticket<T> {
        let mut command = redis::cmd(command);
        command.arg(&key).arg(arguments);
        self.commands.push((key, command));
        Ticket(self.commands.len() - 1, PhantomData)
    }

    /// A command that takes only a key.
    pub fn of<T>(&mut self, command: &str, key: String) -> Ticket<T> {
        self.ask(command, key, None::<u8>)
    }

    pub fn fields<const N: usize>(&mut self, key: String, fields: [&str; N]) -> Ticket<Fields<N>> {
        self.ask("HMGET", key, &fields[..])
    }

    /// The members of a set of `what`.
    pub fn members(&mut self, key: String, what: &'static str) -> Members {
        // Unlike SMEMBERS it takes a limit, and below the limit it gives every member.
        Members(self.ask("SRANDMEMBER", key, MOST + 1), what)
    }

    /// The first entry of a sorted set with a score above `score`.
    pub fn first_above(&mut self, key: String, score: f64) -> Ticket<Vec<(String, f64)>> {
        self.ask("ZRANGEBYSCORE", key, (format!("({score}"), "+inf", "WITHSCORES", "LIMIT", 0, 1))
    }
}

pub struct Replies {
    pub(super) batch: Batch,
    pub(super) values: Vec<Value>,
}

impl Replies {
    pub fn take<T: FromRedisValue>(&mut self, ticket: Ticket<T>) -> Result<T, Error> {
        let key = &self.batch.commands[ticket.0].0;
        match std::mem::take(&mut self.values[ticket.0]) {
            Value::ServerError(error) if error.code() == "WRONGTYPE" => Err(Error(format!(
                "the Redis key {key:?} has the wrong type: check the source's library, database and `prefix`"
            ))),
            Value::ServerError(error) => Err(refusal(error.code(), error.details().unwrap_or_default())),
            // The library's error would quote the value, which may be a job's arguments.
            value => T::from_redis_value(value)
                .map_err(|_| Error(format!("the Redis key {key:?} holds something that its library would not write"))),
        }
    }

    pub fn members(&mut self, Members(ticket, what): Members) -> Result<BTreeSet<String>, Error> {
        let members = self.take(ticket)?;
        if members.len() > MOST { Err(too_many(what)) } else { Ok(members.into_iter().collect()) }
    }
}

fn refusal(code: &str, details: &str) -> Error {
    let remedy = match code {
        "NOAUTH" => ": put the password in `url`",
        "NOPERM" => ": grant this user +@read on the library's keys",
        "MOVED" => ": this is a Redis Cluster, which needs `cluster = true`",
        _ => "",
    };
    Error(format!("Redis refused a read ({code} {details}){remedy}"))
}
