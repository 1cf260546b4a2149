//! A setting that is parsed once, and shown and stored as its author wrote it.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

const LONGEST: usize = 200;

#[derive(Clone, Debug)]
pub struct Written<T> {
    text: String,
    value: T,
}

impl<T> Deref for Written<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> PartialEq for Written<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<T> fmt::Display for Written<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl<T> Serialize for Written<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, T: FromStr<Err = String>> Deserialize<'de> for Written<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor(std::marker::PhantomData))
    }
}

struct Visitor<T>(std::marker::PhantomData<T>);

impl<'de, T: FromStr<Err = String>> de::Visitor<'de> for Visitor<T> {
    type Value = Written<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text in quotes")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Written<T>, E> {
        if text.len() > LONGEST {
            return Err(E::custom(format!("this setting can be at most {LONGEST} characters long")));
        }
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Written { value: text.parse().map_err(E::custom)?, text })
    }

    /// `["sat", "sun"]` means `"sat, sun"`.
    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Written<T>, A::Error> {
        self.visit_str(&Vec::<String>::deserialize(de::value::SeqAccessDeserializer::new(items))?.join(", "))
    }

    /// TOML hands over a date without quotes as a map that holds its text.
    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Written<T>, A::Error> {
        match map.next_entry::<String, String>()? {
            Some((key, text)) if key.starts_with("$__toml") => self.visit_str(&text),
            _ => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}

impl<T> JsonSchema for Written<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Written".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}
