//! What a node knows of credentials, from its start.

use crate::tokens::keyring::{Key, KeyError, Keyring, digest, new_secret};
use crate::tokens::{Role, Token};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use tidegate_store::Store;
use tidegate_wire::setting::Secret;

/// The names of the tokens that TIDEGATE_ADMIN_TOKEN and TIDEGATE_READ_TOKEN set.
const ADMIN: &str = "admin";
const READ: &str = "read";
const FAILED_SIGN_INS: Quota = Quota::per_minute(NonZeroU32::new(10).unwrap());
const FAILED_CALLS: Quota = Quota::per_minute(NonZeroU32::new(100).unwrap());

pub struct Credentials {
    pub keyring: Arc<Keyring>,
    /// These count only wrong tokens, after the check, so that no flood of them keeps a right one out. They are not
    /// kept by address, since behind a proxy every caller has the same one.
    pub failed_sign_ins: DefaultDirectRateLimiter,
    pub failed_calls: DefaultDirectRateLimiter,
    /// The hashes of the sign-in links' codes that have not been used.
    codes: Mutex<HashSet<String>>,
}

impl Credentials {
    /// Also gives the admin token, if it had to be generated now.
    pub async fn load(options: &crate::Options, store: &Store) -> tidegate_store::Result<(Self, Option<Secret>)> {
        let token = |name: &str, role| Token { name: name.into(), role, scope: None, generated_at: None };
        let from_environment = [(ADMIN, Role::Admin, &options.admin_token), (READ, Role::Read, &options.read_token)];
        let from_environment = from_environment.into_iter().filter_map(|(name, role, secret)| {
            Some(Key { token: token(name, role), hash: digest(secret.as_ref()?.expose()) })
        });
        let keyring = Keyring::open(store, from_environment.collect()).await?;

        let mut generated = None;
        if keyring.admins() == 0 && options.may_generate_token {
            match keyring.create(token(ADMIN, Role::Admin), "the first start").await {
                Ok(created) => generated = Some(created.token.into()),
                Err(KeyError::Store(error)) => return Err(error),
                Err(error) => tracing::warn!("no admin token was generated: {error}"),
            }
        } else if keyring.admins() == 0 {
            tracing::warn!("the API is locked: set TIDEGATE_ADMIN_TOKEN to at least 24 characters, and start again");
        }
        let [failed_sign_ins, failed_calls] = [FAILED_SIGN_INS, FAILED_CALLS].map(RateLimiter::direct);
        Ok((Self { keyring, failed_sign_ins, failed_calls, codes: Mutex::default() }, generated))
    }

    /// A path and query on this node that signs one browser in as the admin, once.
    pub fn sign_in_link(&self) -> String {
        let code = new_secret();
        self.codes.lock().insert(digest(&code));
        format!("/login?code={code}")
    }

    /// Uses up a link's code, and gives the token that it stands for.
    pub fn redeem(&self, code: &str) -> Option<Arc<Key>> {
        let is_unused = self.codes.lock().remove(&digest(code));
        self.keyring.named(ADMIN).filter(|_| is_unused)
    }
}
