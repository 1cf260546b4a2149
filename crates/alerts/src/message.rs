//! An event as each destination wants it.

use crate::{Event, Phase, Subject};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

const LONGEST_TEXT: usize = 1500;

pub(crate) fn webhook(event: &Event, public_url: Option<&Url>) -> Value {
    let Event { subject, kind, phase, detail, since, at } = event;
    // The same for a problem's start, its end and any repeat of either.
    let id = hex::encode(&Sha256::digest(json!([subject, kind, since]).to_string())[..16]);
    json!({
        "id": id,
        "phase": phase,
        "kind": kind,
        "subject": subject,
        "summary": summary(event),
        "detail": plain(detail),
        "since": since,
        "at": at,
        "url": public_url.map(|base| link(base, subject)),
    })
}

pub(crate) fn slack(event: &Event, public_url: Option<&Url>) -> Value {
    let detail = (event.phase == Phase::Started).then(|| plain(&event.detail));
    let lines = [Some(summary(event)), detail, public_url.map(|base| link(base, &event.subject).into())];
    let text = Vec::from_iter(lines.into_iter().flatten()).join("\n");
    // With these three escaped, text cannot mention anyone or disguise a link; without `mrkdwn`, it cannot format.
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

/// The time is signed too, so that a receiver can refuse an old request played again.
pub(crate) fn signature(secret: &str, timestamp: u64, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    format!("sha256={}", hex::encode(mac.chain_update(format!("{timestamp}.{body}")).finalize().into_bytes()))
}

fn summary(event: &Event) -> String {
    let prefix = if event.phase == Phase::Ended { "Resolved: " } else { "" };
    plain(&format!("{prefix}tidegate {}: {}", event.subject, event.kind.title()))
}

/// One line of bounded length, with nothing that steers a terminal or reorders text.
fn plain(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut characters = text.chars().map(|c| if steers(c) { ' ' } else { c });
    let kept: String = characters.by_ref().take(LONGEST_TEXT).collect();
    if characters.next().is_some() { kept + "…" } else { kept }
}

fn link(base: &Url, subject: &Subject) -> Url {
    let page: &[&str] = match subject {
        Subject::Service(name) => &["services", name],
        Subject::Gate(name) => &["gates", name],
        Subject::Server => &[],
    };
    let mut url = crate::client::join(base, page.iter().copied());
    // A proxy's credentials are no business of the recipient's. A URL that cannot have any refuses these calls.
    let _ = (url.set_username(""), url.set_password(None));
    url
}
