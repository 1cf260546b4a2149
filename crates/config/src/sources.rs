//! A service's `source` table: an agent, a queue reader, or one of each.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};
use std::borrow::Cow;
use std::fmt;
use tidegate_queues::SourceConfig;
use tidegate_wire::setting::Secret;

const AGENT: &str = "agent";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    pub agent: Option<AgentSource>,
    pub reader: Option<SourceConfig>,
}

/// Reports that agents in the application send to `/api/TOKEN`.
#[derive(Clone, Debug, PartialEq, serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentSource {
    /// The secret in the agents' URL. Services may share one.
    pub token: Secret,
    /// How this service's replica names begin, such as `web` for `web.1`. The default is the service's name.
    pub dyno: Option<String>,
    /// The URL that the agents used before, to pass their reports on to.
    pub forward_to: Option<Secret>,
}

impl<'de> Deserialize<'de> for Sources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Sources::default())
    }
}

impl<'de> Visitor<'de> for Sources {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table such as source.sidekiq = { url = \"...\" }")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(name) = map.next_key_seed(SourceName { has_reader: self.reader.is_some() })? {
            if name == AGENT {
                self.agent = Some(map.next_value()?);
            } else {
                let entry = MapAccessDeserializer::new(Entry { name: &name, map: &mut map });
                self.reader = Some(SourceConfig::deserialize(entry)?);
            }
        }
        Ok(self)
    }
}

/// Refuses a name while it is being read, so that the error points at it.
struct SourceName {
    has_reader: bool,
}

impl<'de> DeserializeSeed<'de> for SourceName {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        match String::deserialize(deserializer)? {
            name if name == AGENT => Ok(name),
            name if !SourceConfig::NAMES.contains(&name.as_str()) => {
                let names = SourceConfig::NAMES.join("`, `");
                Err(de::Error::custom(format!("unknown field `{name}`, expected one of `{AGENT}`, `{names}`")))
            }
            _ if self.has_reader => Err(de::Error::custom("a service reads one queue store, and this is a second")),
            name => Ok(name),
        }
    }
}

/// One entry of a map whose key has been read already.
struct Entry<'a, M> {
    name: &'a str,
    map: &'a mut M,
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Entry<'_, M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, M::Error> {
        seed.deserialize(StrDeserializer::new(self.name)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.map.next_value_seed(seed)
    }
}

impl JsonSchema for Sources {
    fn schema_name() -> Cow<'static, str> {
        "Sources".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let readers = SourceConfig::json_schema(generator);
        let variants = readers.get("oneOf").and_then(|variants| variants.as_array()).into_iter().flatten();
        let mut properties: serde_json::Map<_, _> =
            variants.filter_map(|variant| variant["properties"].as_object().cloned()).flatten().collect();
        properties.insert(AGENT.into(), generator.subschema_for::<AgentSource>().to_value());
        json_schema!({"type": "object", "properties": properties, "additionalProperties": false, "maxProperties": 2})
    }
}
