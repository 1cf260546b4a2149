//! Checks that the settings of several platforms share. No message repeats a value, which could be a misplaced secret.

use tidegate_wire::setting::Secret;
use url::Url;

/// A name that goes into a path or a query.
pub fn name(key: &str, value: &str) -> Result<(), String> {
    if value.is_empty() {
        Err(format!("`{key}` is empty"))
    } else if value.len() > 512 || value.trim() != value || value.contains(char::is_control) {
        Err(format!("`{key}` must be one line of at most 512 bytes, with no space around it"))
    } else if matches!(value, "." | "..") {
        Err(format!("`{key}` is not a name"))
    } else {
        Ok(())
    }
}

pub fn token(token: &Secret) -> Result<(), String> {
    match token.expose() {
        "" => Err("`token` is empty".into()),
        text if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => Ok(()),
        _ => Err("`token` has a line break or another character that no token has: copy it again".into()),
    }
}

pub fn api_url(url: Option<&Url>) -> Result<(), String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
    };
    if url.is_none_or(is_plain) {
        Ok(())
    } else {
        Err("`api_url` must be an http:// or https:// URL without credentials, query or fragment".into())
    }
}
