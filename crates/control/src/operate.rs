//! Stores operators' adjustments, with an audit record, and brings them to the loops of every node.

use crate::{Adjustment, Adjustments, Control, Refused, Settled, now, overridable_values};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tidegate_config::Service;
use tidegate_guards::budget;
use tidegate_store::{AuditRecord, Document, Edit, Mirror};

pub const ADJUSTMENTS: &str = "adjustments";
/// The key of the pause that covers every service. No service can have this name.
const ALL: &str = "*";
const FOLLOW_EVERY: Duration = Duration::from_millis(500);
/// A lone node misses an adjustment only if the read after its own write fails.
const CATCH_UP_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum AdjustError {
    #[error("there is no service {0:?}")]
    NoSuchService(String),
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error("nothing was changed: {0}")]
    Store(#[from] tidegate_store::Error),
}

fn read(document: Option<&Document>) -> Adjustments {
    // What cannot be read may have been a pause, so it counts as one until the next change replaces it.
    let unreadable = |_| Adjustments { paused: true, ..Adjustments::default() };
    document.map_or_else(Adjustments::default, |document| document.parse().unwrap_or_else(unreadable))
}

pub fn settle(stored: &Mirror, name: &str, file: Arc<Service>) -> Settled {
    Settled::new(name, file, read(stored.get(name)), read(stored.get(ALL)).paused)
}

fn audit(actor: &str, action: &str, subject: &str, before: Value, after: Value) -> AuditRecord {
    AuditRecord { at: now(), actor: actor.into(), action: action.into(), subject: subject.into(), before, after }
}

impl Control {
    /// A service's settings as they stand.
    pub fn settled(&self, name: &str) -> Option<Arc<Settled>> {
        Some(self.plan().desks.get(name)?.settled())
    }

    /// What a service's settings would be after an adjustment, which is not made.
    pub fn try_out(&self, name: &str, adjustment: &Adjustment) -> Result<Settled, AdjustError> {
        let settled = self.settled(name).ok_or_else(|| AdjustError::NoSuchService(name.into()))?;
        self.settle_with(name, &settled, adjustment)
    }

    fn settle_with(&self, name: &str, before: &Settled, adjustment: &Adjustment) -> Result<Settled, AdjustError> {
        let adjustments = before.adjustments.clone().with(adjustment, name, &before.file)?;
        let after = Settled::new(name, before.file.clone(), adjustments, before.all_paused);
        if after.service.min > before.service.min && !after.service.uses.is_empty() {
            let plan = self.plan();
            let min =
                |other: &str| if other == name { after.service.min } else { plan.desks[other].settled().service.min };
            let users = plan.config.services.iter().map(|(other, service)| (other.as_str(), &service.uses, min(other)));
            budget::validate(&plan.config.budgets, users).map_err(|fault| Refused(fault.to_string()))?;
        }
        Ok(after)
    }

    /// Makes an adjustment. When this returns it is stored, and in force on this node.
    pub async fn adjust(&self, name: &str, adjustment: &Adjustment, actor: &str) -> Result<Settled, AdjustError> {
        loop {
            let known = self.settled(name).ok_or_else(|| AdjustError::NoSuchService(name.into()))?;
            let stored = self.store().get(ADJUSTMENTS, name).await?;
            let before = Settled::new(name, known.file.clone(), read(stored.as_ref()), known.all_paused);
            let after = self.settle_with(name, &before, adjustment)?;
            let shown = |settled: &Settled| match adjustment {
                Adjustment::Set(keys) => {
                    let mut values = overridable_values(&settled.service);
                    keys.keys().map(|key| (key.clone(), values[key].take())).collect()
                }
                Adjustment::Pause(_) => json!({"paused": settled.adjustments.paused}),
                Adjustment::Pin(_) => json!({"pin": settled.pin(now())}),
            };
            let record = audit(actor, adjustment.name(), name, shown(&before), shown(&after));
            let edit =
                Edit::put(ADJUSTMENTS, name, &after.adjustments).if_version(stored.map_or(0, |stored| stored.version));
            if self.store().apply(&[edit.audited(record)]).await?.is_some() {
                self.refresh_adjustments().await;
                return Ok(after);
            }
        }
    }

    /// Whether the pause that covers every service is on.
    pub async fn is_all_paused(&self) -> bool {
        read(self.0.adjustments.lock().await.get(ALL)).paused
    }

    /// Pauses every service, those added later too, or ends that pause. Each service's own pause is left as it is.
    pub async fn pause_all(&self, paused: bool, actor: &str) -> Result<(), AdjustError> {
        let before = json!({"paused": self.is_all_paused().await});
        let record = audit(actor, Adjustment::Pause(paused).name(), ALL, before, json!({"paused": paused}));
        self.store()
            .apply(&[Edit::put(ADJUSTMENTS, ALL, &Adjustments { paused, ..Adjustments::default() }).audited(record)])
            .await?;
        self.refresh_adjustments().await;
        Ok(())
    }

    async fn refresh_adjustments(&self) {
        let mut stored = self.0.adjustments.lock().await;
        let changed = match stored.refresh().await {
            Ok(changed) if !changed.is_empty() => changed,
            Ok(_) => return,
            Err(error) => return tracing::debug!("cannot read the adjustments: {error}"),
        };
        let all = changed.iter().any(|key| key == ALL);
        for (name, desk) in self.plan().desks.iter().filter(|(name, _)| all || changed.contains(name)) {
            desk.settle(settle(&stored, name, desk.settled().file.clone()));
        }
    }

    pub(crate) async fn follow_adjustments(self) {
        loop {
            tokio::time::sleep(if self.store().is_shared() { FOLLOW_EVERY } else { CATCH_UP_EVERY }).await;
            self.refresh_adjustments().await;
        }
    }

    /// Deletes the overrides whose key has changed in the file, so that changing it back does not revive them.
    pub(crate) async fn drop_lapsed_overrides(&self) {
        let (config, stored) = (self.config(), self.0.adjustments.lock().await.documents().clone());
        for (name, document) in &stored {
            let Some(file) = config.services.get(name) else { continue };
            let (before, after) = (read(Some(document)), read(Some(document)).current(file));
            let lapsed = before.overrides.into_iter().filter(|(key, _)| !after.overrides.contains_key(key));
            let lapsed: serde_json::Map<_, _> = lapsed.map(|(key, over)| (key, over.value)).collect();
            if lapsed.is_empty() {
                continue;
            }
            let in_file = lapsed.keys().map(|key| (key.clone(), overridable_values(file)[key].take())).collect();
            tracing::info!(service = name, "the file has changed, so overrides lapse: {}", json!(lapsed));
            let record = audit("the configuration file", "drop override", name, lapsed.into(), in_file);
            let edit = Edit::put(ADJUSTMENTS, name, &after).if_version(document.version).audited(record);
            if let Err(error) = self.store().apply(&[edit]).await {
                tracing::warn!(service = name, "cannot delete its lapsed overrides: {error}");
            }
        }
        self.refresh_adjustments().await;
    }
}
