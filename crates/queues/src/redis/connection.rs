//! One Redis, be it a single server, a master that Sentinels name, or a cluster.
//!
//! The `redis` crate's Sentinel client needs commands that a read-only account lacks, and neither it nor the cluster
//! client takes a stream of ours, so masters are looked up here.

use super::batch::{Batch, Replies};
use super::stream::Stream;
use crate::Error;
use crate::config::{Address, RedisServer, Topology};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, RedisConnectionInfo, Value};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;

/// For one pipeline, with the connecting that it needs.
const REPLY_LIMIT: Duration = Duration::from_secs(5);
/// For one of several nodes that could say where the masters are.
const LOOKUP_LIMIT: Duration = Duration::from_secs(2);
/// A master that has been replaced may go on answering, so the look-up is repeated.
const LOOKUP_LIFE: Duration = Duration::from_secs(2);

pub struct Redis {
    server: RedisServer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    links: Links,
    /// By the first hash slot of each range that they serve.
    masters: BTreeMap<u16, Address>,
    looked_up: Option<Instant>,
    /// The nodes to ask for the masters, starting with the last that answered.
    guides: Vec<Address>,
}

impl Redis {
    pub fn new(server: RedisServer) -> Self {
        let guides = match &server.topology {
            Topology::Sentinels(sentinels) => sentinels.clone(),
            Topology::Single | Topology::Cluster => vec![server.address.clone()],
        };
        Self { server, state: Mutex::new(State { guides, ..Default::default() }) }
    }

    pub(super) async fn run(&self, batch: Batch) -> Result<Replies, Error> {
        let mut state = self.state.lock().await;
        self.look_up(&mut state).await?;
        let State { links, masters, .. } = &mut *state;
        let mut routes: BTreeMap<_, (&Address, Vec<usize>, Pipeline)> = BTreeMap::new();
        for (index, (key, command)) in batch.commands.iter().enumerate() {
            let range = masters.range(..=hash_slot(key)).next_back();
            let (_, master) = range.ok_or_else(|| Error("the Redis Cluster does not serve every slot".into()))?;
            let route = routes.entry((&master.host, master.port));
            let (_, indexes, pipeline) = route.or_insert_with(|| (master, Vec::new(), Pipeline::new()));
            indexes.push(index);
            pipeline.add_command(command.clone());
        }
        let mut values = vec![Value::Nil; batch.commands.len()];
        for (master, indexes, pipeline) in routes.into_values() {
            let replies = links.send(master, &pipeline, REPLY_LIMIT).await?;
            indexes.into_iter().zip(replies).for_each(|(index, reply)| values[index] = reply);
        }
        Ok(Replies { batch, values })
    }

    /// Runs a command without a key on the master with this number, if there are so many.
    pub(super) async fn on_master(&self, number: usize, command: Cmd) -> Result<Option<Value>, Error> {
        let mut state = self.state.lock().await;
        self.look_up(&mut state).await?;
        let State { links, masters, .. } = &mut *state;
        let distinct: BTreeMap<_, _> = masters.values().map(|master| ((&master.host, master.port), master)).collect();
        let Some(master) = distinct.values().nth(number) else { return Ok(None) };
        Ok(links.send(master, redis::pipe().add_command(command), REPLY_LIMIT).await?.pop())
    }

    async fn look_up(&self, state: &mut State) -> Result<(), Error> {
        if state.looked_up.is_some_and(|at| at.elapsed() < LOOKUP_LIFE) {
            return Ok(());
        }
        let mut untried = state.guides.len();
        state.masters = loop {
            untried -= 1;
            match self.ask_guide(&mut state.links, &state.guides[0]).await {
                Ok(masters) => break masters,
                Err(error) if untried == 0 => return Err(error),
                Err(_) => state.guides.rotate_left(1),
            }
        };
        let State { links, masters, guides, looked_up } = state;
        if self.server.topology == Topology::Cluster {
            guides.truncate(1);
            for node in masters.values().chain([&self.server.address]) {
                if !guides.contains(node) {
                    guides.push(node.clone());
                }
            }
        }
        links.0.retain(|node, _| *node == guides[0] || masters.values().any(|master| master == node));
        *looked_up = Some(Instant::now());
        Ok(())
    }

    async fn ask_guide(&self, links: &mut Links, guide: &Address) -> Result<BTreeMap<u16, Address>, Error> {
        let name = &self.server.address.host;
        let node = |host: String, port| {
            let host = if host.is_empty() { guide.host.clone() } else { host };
            Address { host, port, ..self.server.address.clone() }
        };
        match self.server.topology {
            Topology::Single => Ok([(0, guide.clone())].into()),
            Topology::Sentinels(_) => {
                let master: Option<(String, u16)> =
                    links.ask(guide, &["SENTINEL", "GET-MASTER-ADDR-BY-NAME", name]).await?;
                let unknown = || Error(format!("the Sentinels know no master {name:?}: its name is the host in `url`"));
                master.map(|(host, port)| [(0, node(host, port))].into()).ok_or_else(unknown)
            }
            Topology::Cluster => {
                let ranges: Vec<Vec<Value>> = links.ask(guide, &["CLUSTER", "SLOTS"]).await?;
                let masters = ranges.iter().filter_map(|range| {
                    let [first_slot, _, Value::Array(master), ..] = &range[..] else { return None };
                    let host: Option<String> = convert(master.first()?)?;
                    Some((convert(first_slot)?, node(host.unwrap_or_default(), convert(master.get(1)?)?)))
                });
                Ok(masters.collect())
            }
        }
    }
}

fn convert<T: FromRedisValue>(value: &Value) -> Option<T> {
    T::from_redis_value_ref(value).ok()
}

/// The part of a key between its first braces, if there is any, alone decides the slot.
fn hash_slot(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    crc16::State::<crc16::XMODEM>::calculate(tag.filter(|tag| !tag.is_empty()).unwrap_or(key).as_bytes()) % 16_384
}

/// The open connections. One is put back only after a whole reply, so a failed or abandoned read closes it.
#[derive(Default)]
struct Links(HashMap<Address, Link>);

struct Link {
    connection: MultiplexedConnection,
    overflow: Arc<OnceLock<String>>,
    /// Holds the socket, and is aborted on drop.
    _driver: JoinSet<()>,
}

impl Links {
    async fn ask<T: FromRedisValue>(&mut self, node: &Address, words: &[&str]) -> Result<T, Error> {
        let reply = self.send(node, redis::pipe().cmd(words[0]).arg(&words[1..]), LOOKUP_LIMIT).await?.pop();
        let reply = reply.unwrap_or_default().extract_error().and_then(|reply| Ok(T::from_redis_value(reply)?));
        reply.map_err(|error| Error(format!("{}:{} refused {}: {error}", node.host, node.port, words[..2].join(" "))))
    }

    async fn send(&mut self, node: &Address, pipeline: &Pipeline, limit: Duration) -> Result<Vec<Value>, Error> {
        let exchange = async {
            // Servers and proxies close idle connections, which is no reason to fail a read.
            if let Some(link) = self.0.remove(node)
                && let Ok(done) = link.send(pipeline).await
            {
                return Ok(done);
            }
            Link::connect(node).await?.send(pipeline).await
        };
        let failure = match timeout(limit, exchange).await {
            Ok(Ok((link, replies))) => {
                self.0.insert(node.clone(), link);
                return Ok(replies);
            }
            Ok(Err(error)) => explain(&error, node),
            // A Redis without TLS takes a handshake for the start of a command, and waits for the rest.
            Err(_) if node.tls.is_some() => {
                format!("no whole reply within {limit:?} (if it does not speak TLS, start `url` with redis://)")
            }
            Err(_) => format!("no whole reply within {limit:?}"),
        };
        Err(Error(format!("cannot read Redis at {}:{}: {failure}", node.host, node.port)))
    }
}

impl Link {
    async fn connect(node: &Address) -> redis::RedisResult<Self> {
        let mut login = RedisConnectionInfo::default().set_db(node.database.into()).set_skip_set_lib_name();
        if let Some(username) = &node.username {
            login = login.set_username(username);
        }
        if let Some(password) = &node.password {
            login = login.set_password(password.expose());
        }
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let stream = Stream::connect(node).await?;
        let overflow = stream.overflow.clone();
        let (connection, driver) = MultiplexedConnection::new_with_config(&login, stream, config).await?;
        let mut _driver = JoinSet::new();
        _driver.spawn(driver);
        Ok(Self { connection, overflow, _driver })
    }

    async fn send(mut self, pipeline: &Pipeline) -> redis::RedisResult<(Self, Vec<Value>)> {
        let replies = self.connection.send_packed_commands(pipeline, 0, pipeline.len()).await;
        match self.overflow.get() {
            Some(message) => Err(std::io::Error::other(message.clone()).into()),
            None => Ok((self, replies?)),
        }
    }
}

fn explain(error: &redis::RedisError, node: &Address) -> String {
    let text = error.to_string();
    let remedy = if text.contains("certificate") {
        " (set `ca_file`, or `skip_tls_verify = true` for a self-signed one such as Heroku's)"
    } else if error.kind() == redis::ErrorKind::AuthenticationFailed {
        " (check the user and password in `url`)"
    } else if node.tls.is_none() && error.is_connection_dropped() && !error.is_connection_refusal() {
        " (if it expects TLS, start `url` with rediss://)"
    } else {
        ""
    };
    text + remedy
}
