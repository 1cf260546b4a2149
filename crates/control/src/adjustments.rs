//! What operators change at run time: overrides of the file, a pause, a pin.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tidegate_config::Service;

/// The keys of a service that may be overridden. None of them is a command, a URL or a credential.
pub const OVERRIDABLE: [&str; 6] = ["min", "max", "max_wait", "rule", "schedule", "dry_run"];

/// One service's adjustments, as stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Adjustments {
    pub overrides: BTreeMap<String, Override>,
    pub paused: bool,
    pub pin: Option<Pin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub value: Value,
    /// What the file said when this was set. It lapses once the file says something else.
    pub file: Value,
}

/// A count that replaces the policy's until a Unix time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub count: u32,
    pub until: f64,
}

/// One change by an operator.
#[derive(Clone, Debug, PartialEq)]
pub enum Adjustment {
    /// Overrides these keys; `null` goes back to the file's value.
    Set(BTreeMap<String, Value>),
    Pause(bool),
    Pin(Option<Pin>),
}

impl Adjustment {
    /// The action in the audit log.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Set(_) => "set",
            Self::Pause(true) => "pause",
            Self::Pause(false) => "resume",
            Self::Pin(Some(_)) => "pin",
            Self::Pin(None) => "unpin",
        }
    }
}

/// An adjustment that cannot work, and why.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// A service's overridable settings, by key.
pub fn overridable_values(service: &Service) -> Value {
    let Service { min, max, max_wait, rule, schedule, dry_run, .. } = service;
    json!({"min": min, "max": max, "max_wait": max_wait, "rule": rule, "schedule": schedule, "dry_run": dry_run})
}

fn set(service: &mut Service, key: &str, value: &Value) -> Result<(), Refused> {
    let parsed = match key {
        "min" => Deserialize::deserialize(value).map(|min| service.min = min),
        "max" => Deserialize::deserialize(value).map(|max| service.max = max),
        "max_wait" => Deserialize::deserialize(value).map(|max_wait| service.max_wait = max_wait),
        "rule" => Deserialize::deserialize(value).map(|rule| service.rule = rule),
        "schedule" => Deserialize::deserialize(value).map(|schedule| service.schedule = schedule),
        "dry_run" => Deserialize::deserialize(value).map(|dry_run| service.dry_run = dry_run),
        _ => return Err(Refused(format!("{key:?} cannot be overridden, only {}", OVERRIDABLE.join(", ")))),
    };
    parsed.map_err(|error| Refused(format!("`{key}`: {error}")))
}

impl Adjustments {
    /// Without the overrides whose key has changed in the file.
    pub fn current(mut self, file: &Service) -> Self {
        if !self.overrides.is_empty() {
            let values = overridable_values(file);
            self.overrides.retain(|key, set| values[key] == set.file);
        }
        self
    }

    /// The service as it runs.
    pub fn apply(&self, name: &str, file: &Service) -> Result<Service, Refused> {
        let mut service = file.clone();
        self.overrides.iter().try_for_each(|(key, over)| set(&mut service, key, &over.value))?;
        service.problems(name).first().map_or(Ok(service), |problem| Err(Refused(problem.to_string())))
    }

    /// These adjustments after one more.
    pub fn with(mut self, adjustment: &Adjustment, name: &str, file: &Service) -> Result<Self, Refused> {
        match adjustment {
            Adjustment::Pause(paused) => self.paused = *paused,
            Adjustment::Pin(pin) => {
                let service = self.apply(name, file).unwrap_or_else(|_| file.clone());
                let allowed = service.floor()..=service.max;
                if let Some(pin) = pin.filter(|pin| !allowed.contains(&pin.count)) {
                    let (count, least, most) = (pin.count, allowed.start(), allowed.end());
                    return Err(Refused(format!(
                        "cannot pin {name} to {count}: choose from {least} to its `max`, {most}"
                    )));
                }
                self.pin = *pin;
            }
            Adjustment::Set(changes) => {
                self.set_overrides(changes, file)?;
                self.apply(name, file)?;
            }
        }
        Ok(self)
    }

    fn set_overrides(&mut self, changes: &BTreeMap<String, Value>, file: &Service) -> Result<(), Refused> {
        let (in_file, mut changed) = (overridable_values(file), file.clone());
        for (key, value) in changes {
            set(&mut changed, key, if value.is_null() { &in_file[key] } else { value })?;
            let (value, file) = (overridable_values(&changed)[key].take(), in_file[key].clone());
            if value == file {
                self.overrides.remove(key);
            } else {
                self.overrides.insert(key.clone(), Override { value, file });
            }
        }
        Ok(())
    }
}
