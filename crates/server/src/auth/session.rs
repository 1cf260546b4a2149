//! Browser sessions.
//!
//! A cookie is `NAME.NONCE.SEAL`. The seal is keyed by the hash of the token with that name, so the session ends with
//! that token, and a made-up cookie is refused without a query. The store holds the cookie's hash, so any node takes
//! it, signing out ends it, and a copy of the database opens no session.

use crate::tokens::keyring::{Key, Keyring, digest, new_secret};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use std::sync::Arc;
use std::time::Duration;
use tidegate_control::now;
use tidegate_store::{Edit, Result, Store};

pub const COOKIE: &str = "tidegate_session";
pub const LIFETIME: Duration = Duration::from_secs(7 * 86_400);
const SESSIONS: &str = "sessions";

/// Gives the cookie's value.
pub async fn open(store: &Store, key: &Key) -> Result<String> {
    let (cookie, ends) = (sealed(key, &new_secret()), now() + LIFETIME.as_secs_f64());
    store.apply(&[Edit::put(SESSIONS, &digest(&cookie), &ends).expires_at(ends)]).await?;
    Ok(cookie)
}

/// The token behind a cookie, while its session lasts.
pub async fn find(store: &Store, keyring: &Keyring, cookie: &str, at: f64) -> Result<Option<Arc<Key>>> {
    let Some(key) = sealer(keyring, cookie) else { return Ok(None) };
    let Some(stored) = store.get(SESSIONS, &digest(cookie)).await? else { return Ok(None) };
    Ok((at < stored.parse::<f64>()?).then_some(key))
}

pub async fn close(store: &Store, keyring: &Keyring, cookie: &str) -> Result<()> {
    if sealer(keyring, cookie).is_some() {
        store.delete(SESSIONS, &digest(cookie)).await?;
    }
    Ok(())
}

fn sealed(key: &Key, nonce: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key.hash.as_bytes()).expect("HMAC takes a key of any length");
    format!("{}.{nonce}.{}", key.token.name, hex::encode(mac.chain_update(nonce).finalize().into_bytes()))
}

fn sealer(keyring: &Keyring, cookie: &str) -> Option<Arc<Key>> {
    let (name, nonce) = cookie.rsplit_once('.')?.0.rsplit_once('.')?;
    keyring.named(name).filter(|key| digest(&sealed(key, nonce)) == digest(cookie))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokens::{Role, Token};

    #[tokio::test]
    async fn a_session_lasts_its_lifetime_and_cannot_be_moved_to_another_token() {
        let store = Store::open("sqlite::memory:").await.unwrap();
        let keys = [("admin", Role::Admin), ("ops.eu", Role::Read)].map(|(name, role)| Key {
            token: Token { name: name.into(), role, scope: None, generated_at: None },
            hash: digest(name),
        });
        let keyring = Keyring::open(&store, keys.to_vec()).await.unwrap();
        let holder = async |cookie: &str, at| Some(find(&store, &keyring, cookie, at).await.unwrap()?.token.role);

        let cookie = open(&store, &keys[1]).await.unwrap();
        assert_eq!(holder(&cookie, now()).await, Some(Role::Read));
        assert_eq!(holder(&cookie, now() + LIFETIME.as_secs_f64() + 1.0).await, None);

        let resealed = sealed(&keys[0], cookie.rsplit('.').nth(1).unwrap());
        for forged in [&cookie.replace("ops.eu", "admin"), &resealed, "", "admin..", "..."] {
            assert_eq!(holder(forged, now()).await, None, "{forged}");
        }
    }
}
