//! The tokens that this node knows by their hashes: those from the environment, and the generated ones in the store.

use super::{Role, Token, TokenWithSecret};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tidegate_control::now;
use tidegate_store::{AuditRecord, Edit, Mirror, Store};

const TOKENS: &str = "tokens";
const FOLLOW_EVERY: Duration = Duration::from_millis(400);
const MOST_TOKENS: usize = 20_000;

/// Tokens are looked up by their hashes, so the time that takes says nothing about them.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 20]>())
}

/// A token as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    pub token: Token,
    pub hash: String,
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("there is no token {0:?}: see `tidegate token list`")]
    Unknown(String),
    #[error("there is a token {0:?} already: rotate it, or choose another name")]
    Taken(String),
    #[error("{0:?} comes from the environment: change TIDEGATE_{upper}_TOKEN and restart", upper = .0.to_uppercase())]
    FromEnvironment(String),
    #[error("{0:?} is the only admin token: rotate it, or create another first")]
    LastAdmin(String),
    #[error("there are {MOST_TOKENS} tokens already: revoke some")]
    Full,
    #[error("someone else has just changed {0:?}: look at it and try again")]
    Raced(String),
    #[error(transparent)]
    Store(#[from] tidegate_store::Error),
}

#[derive(Default)]
struct Index {
    by_name: BTreeMap<String, Arc<Key>>,
    by_hash: HashMap<String, Arc<Key>>,
}

pub struct Keyring {
    store: Store,
    from_environment: Vec<Key>,
    stored: tokio::sync::Mutex<Mirror>,
    index: RwLock<Index>,
}

impl Keyring {
    /// On a shared database it follows other nodes' changes until it is dropped.
    pub async fn open(store: &Store, from_environment: Vec<Key>) -> tidegate_store::Result<Arc<Self>> {
        let mut stored = store.mirror(TOKENS);
        stored.refresh().await?;
        let index = RwLock::new(Index::new(&stored, &from_environment));
        let keyring = Arc::new(Self { store: store.clone(), from_environment, stored: stored.into(), index });
        keyring.revoke_replaced().await?;
        if store.is_shared() {
            tokio::spawn(Self::follow(Arc::downgrade(&keyring)));
        }
        Ok(keyring)
    }

    pub fn find(&self, secret: &str) -> Option<Arc<Key>> {
        self.index.read().by_hash.get(&digest(secret)).cloned()
    }

    pub fn named(&self, name: &str) -> Option<Arc<Key>> {
        self.index.read().by_name.get(name).cloned()
    }

    /// By name.
    pub fn list(&self) -> Vec<Token> {
        self.index.read().by_name.values().map(|key| key.token.clone()).collect()
    }

    pub fn admins(&self) -> usize {
        self.index.read().by_name.values().filter(|key| key.token.role == Role::Admin).count()
    }

    pub async fn create(&self, token: Token, actor: &str) -> Result<TokenWithSecret, KeyError> {
        let stored = &mut *self.stored.lock().await;
        self.catch_up(stored).await?;
        match self.named(&token.name) {
            Some(_) => Err(KeyError::Taken(token.name)),
            None if stored.documents().len() >= MOST_TOKENS => Err(KeyError::Full),
            None => self.issue(stored, token, None, actor).await,
        }
    }

    /// The old secret stops working, and so do its sessions.
    pub async fn rotate(&self, name: &str, actor: &str) -> Result<TokenWithSecret, KeyError> {
        let stored = &mut *self.stored.lock().await;
        let before = self.generated(stored, name).await?;
        self.issue(stored, before.clone(), Some(before), actor).await
    }

    pub async fn revoke(&self, name: &str, actor: &str) -> Result<Token, KeyError> {
        let stored = &mut *self.stored.lock().await;
        let token = self.generated(stored, name).await?;
        if token.role == Role::Admin && self.admins() == 1 {
            return Err(KeyError::LastAdmin(token.name));
        }
        let edit = Edit::delete(TOKENS, name).audited(audit(actor, "revoke", name, Some(&token), None));
        self.write(stored, name, edit).await.map(|()| token)
    }

    async fn generated(&self, stored: &mut Mirror, name: &str) -> Result<Token, KeyError> {
        self.catch_up(stored).await?;
        let token = self.named(name).ok_or_else(|| KeyError::Unknown(name.into()))?.token.clone();
        if token.generated_at.is_some() { Ok(token) } else { Err(KeyError::FromEnvironment(token.name)) }
    }

    async fn issue(
        &self,
        stored: &mut Mirror,
        token: Token,
        before: Option<Token>,
        actor: &str,
    ) -> Result<TokenWithSecret, KeyError> {
        let (token, secret) = (Token { generated_at: Some(now()), ..token }, new_secret());
        let action = if before.is_some() { "rotate" } else { "create" };
        let record = audit(actor, action, &token.name, before.as_ref(), Some(&token));
        let edit = Edit::put(TOKENS, &token.name, &Key { token: token.clone(), hash: digest(&secret) });
        self.write(stored, &token.name, edit.audited(record)).await?;
        Ok(TokenWithSecret { about: token, token: secret })
    }

    async fn write(&self, stored: &mut Mirror, name: &str, edit: Edit) -> Result<(), KeyError> {
        let version = stored.get(name).map_or(0, |document| document.version);
        self.store.apply(&[edit.if_version(version)]).await?.ok_or_else(|| KeyError::Raced(name.into()))?;
        Ok(self.catch_up(stored).await?)
    }

    /// A lost token may be in someone's hands, so it must not come back when the variable is unset again.
    async fn revoke_replaced(&self) -> tidegate_store::Result<()> {
        let stored = &mut *self.stored.lock().await;
        for Key { token: Token { name, .. }, .. } in &self.from_environment {
            let Some(document) = stored.get(name) else { continue };
            let record = audit("the environment", "revoke", name, Some(&document.parse::<Key>()?.token), None);
            self.store.apply(&[Edit::delete(TOKENS, name).if_version(document.version).audited(record)]).await?;
            tracing::info!("the generated token {name:?} is revoked, since the environment now sets it");
        }
        self.catch_up(stored).await
    }

    async fn catch_up(&self, stored: &mut Mirror) -> tidegate_store::Result<()> {
        if !stored.refresh().await?.is_empty() {
            *self.index.write() = Index::new(stored, &self.from_environment);
        }
        Ok(())
    }

    async fn follow(keyring: Weak<Self>) {
        loop {
            tokio::time::sleep(FOLLOW_EVERY).await;
            let Some(keyring) = keyring.upgrade() else { return };
            if let Err(error) = keyring.catch_up(&mut *keyring.stored.lock().await).await {
                tracing::debug!("cannot read the tokens: {error}");
            }
        }
    }
}

impl Index {
    fn new(stored: &Mirror, from_environment: &[Key]) -> Self {
        let generated = stored.documents().values().filter_map(|document| document.parse::<Key>().ok());
        let keys = generated.chain(from_environment.iter().cloned());
        let by_name: BTreeMap<_, _> = keys.map(|key| (key.token.name.clone(), Arc::new(key))).collect();
        Self { by_hash: by_name.values().map(|key| (key.hash.clone(), key.clone())).collect(), by_name }
    }
}

fn audit(actor: &str, action: &str, name: &str, before: Option<&Token>, after: Option<&Token>) -> AuditRecord {
    let shown = |token: Option<&Token>| json!(token.map(|token| json!({"role": token.role, "scope": token.scope})));
    let (actor, action, subject) = (actor.into(), action.into(), format!("token {name}"));
    AuditRecord { at: now(), actor, action, subject, before: shown(before), after: shown(after) }
}
