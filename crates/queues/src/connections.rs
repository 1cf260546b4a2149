//! Turns settings into readers.

use crate::layout::{Guarded, Layout};
use crate::{Error, QueueReader, SourceConfig};
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};

#[cfg(feature = "http")]
use crate::http;
#[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
use crate::{config::DatabaseUrl, sql};
#[cfg(feature = "redis")]
use crate::{config::RedisServer, redis};

/// Opens readers, and gives those of one store one connection. It closes with the last of them.
#[derive(Default)]
pub struct Connections {
    #[cfg(feature = "redis")]
    redis: Shared<RedisServer, redis::Redis>,
    #[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
    databases: Shared<DatabaseUrl, sql::Database>,
}

impl Connections {
    /// Uses no network: a reader connects at its first read.
    pub fn open(&self, source: &SourceConfig) -> Result<Arc<dyn QueueReader>, Error> {
        source.validate()?;
        let layout = None;
        #[cfg(feature = "redis")]
        let layout = layout.or(self.on_redis(source)?);
        #[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
        let layout = layout.or(self.in_database(source)?);
        #[cfg(feature = "http")]
        let layout = layout.or(over_http(source)?);
        #[cfg(feature = "aws")]
        let layout = layout.or(on_aws(source)?);
        let layout = layout.ok_or_else(|| Error(format!("this build has no driver for source.{}", source.name())))?;
        Ok(Arc::new(Guarded::new(layout, source)))
    }

    #[cfg(feature = "redis")]
    fn on_redis(&self, source: &SourceConfig) -> Result<Option<Box<dyn Layout>>, Error> {
        let store = |server| self.redis.get(server, redis::Redis::new);
        Ok(Some(match source {
            SourceConfig::Sidekiq(config) => Box::new(redis::Sidekiq::new(config, store(config.server()?))),
            SourceConfig::Resque(config) => Box::new(redis::Resque::new(config, store(config.server()?))),
            SourceConfig::Celery(config) => Box::new(redis::Celery::new(config, store(config.server()?))),
            SourceConfig::Rq(config) => Box::new(redis::Rq::new(config, store(config.server()?))),
            SourceConfig::Bullmq(config) => Box::new(redis::Bullmq::new(config, store(config.server()?))),
            _ => return Ok(None),
        }))
    }

    #[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
    fn in_database(&self, source: &SourceConfig) -> Result<Option<Box<dyn Layout>>, Error> {
        let store = |url| match DatabaseUrl::parse(url)? {
            url if sql::Database::supports(&url) => Ok(self.databases.get(url, sql::Database::new)),
            url => Err(Error(format!("this build has no driver for {:?}", url.dialect))),
        };
        Ok(Some(match source {
            SourceConfig::DelayedJob(config) => Box::new(sql::DelayedJob::new(config, store(&config.url)?)),
            SourceConfig::Que(config) => Box::new(sql::Que::new(config, store(&config.url)?)),
            SourceConfig::GoodJob(config) => Box::new(sql::GoodJob::new(config, store(&config.url)?)),
            SourceConfig::SolidQueue(config) => Box::new(sql::SolidQueue::new(config, store(&config.url)?)),
            SourceConfig::Sql(config) => Box::new(sql::Query::new(config, store(&config.url)?)),
            _ => return Ok(None),
        }))
    }
}

#[cfg(feature = "http")]
fn over_http(source: &SourceConfig) -> Result<Option<Box<dyn Layout>>, Error> {
    Ok(Some(match source {
        SourceConfig::Rabbitmq(config) => Box::new(http::Rabbitmq::new(config)?),
        SourceConfig::Http(config) => Box::new(http::Json::new(config)?),
        SourceConfig::Prometheus(config) => Box::new(http::Prometheus::new(config)?),
        SourceConfig::Quivr(config) => Box::new(http::QuivrReader::new(config)?),
        _ => return Ok(None),
    }))
}

#[cfg(feature = "aws")]
fn on_aws(source: &SourceConfig) -> Result<Option<Box<dyn Layout>>, Error> {
    let SourceConfig::Sqs(config) = source else { return Ok(None) };
    Ok(Some(Box::new(crate::sqs::Sqs::new(config)?)))
}

/// One value for each key, for as long as somebody holds it.
struct Shared<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V> Shared<K, V> {
    fn get(&self, key: K, make: impl FnOnce(K) -> V) -> Arc<V> {
        let mut values = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        values.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let value = Arc::new(make(key.clone()));
            values.retain(|_, value| value.strong_count() > 0);
            values.insert(key, Arc::downgrade(&value));
            value
        })
    }
}
