//! A dead man's switch: something outside raises the alarm when these requests stop.

use crate::AlertsConfig;
use crate::client::{self, Outage};
use crate::config::http_url;
use std::time::Duration;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const RECHECK: Duration = Duration::from_secs(5);

/// Fetches `heartbeat_url` regularly while `is_healthy`, until it is dropped. Without that URL it ends at once.
pub async fn heartbeat(config: AlertsConfig, is_healthy: impl Fn() -> bool) {
    let Some(Ok(url)) = config.heartbeat_url.as_ref().map(|url| http_url("heartbeat_url", url)) else { return };
    let (interval, outage) = (config.heartbeat_every.map_or(DEFAULT_INTERVAL, |every| every.0), Outage::default());
    loop {
        // A missed beat is made up soon, so that a slow start or one lost request raises no alarm.
        let mut pause = interval.min(RECHECK);
        if is_healthy() {
            let outcome = client::send(url.clone(), reqwest::Client::get).await;
            outage.note("the heartbeat", &outcome);
            if !outcome.is_err_and(|error| error.may_pass()) {
                pause = interval;
            }
        }
        tokio::time::sleep(pause).await;
    }
}
