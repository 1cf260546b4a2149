//! Carries messages through the database to the node that holds their service.

use crate::node::Node;
use crate::queue::KEPT_FOR;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tidegate_store::coordination::Coordination;
use tidegate_store::{Error, Result};

/// A message waits for one round at each end.
const ROUND: Duration = Duration::from_millis(200);
const BATCH_BYTES: usize = 1 << 20;
const BATCH_MESSAGES: usize = 2000;

pub(crate) async fn run(node: Arc<Node>, tables: Coordination) {
    let mut next_expiry = Instant::now();
    loop {
        let round = async {
            let _carrying = node.carrying.lock().await;
            if Instant::now() >= next_expiry {
                let expired = tables.expire_mail(KEPT_FOR.as_secs_f64()).await?;
                node.state().dropped_messages += expired;
                next_expiry = Instant::now() + KEPT_FOR / 6;
            }
            Ok::<_, Error>(post_batch(&node, &tables).await? | collect(&node, &tables).await?)
        };
        // The heartbeat reports a database that is away.
        let has_more = round.await.inspect_err(|error| tracing::debug!(%error, "cannot carry messages"));
        if has_more != Ok(true) {
            tokio::time::sleep(ROUND).await;
        }
    }
}

/// Empties the outbox.
pub(crate) async fn post(node: &Node, tables: &Coordination) -> Result<()> {
    let _carrying = node.carrying.lock().await;
    while post_batch(node, tables).await? {}
    Ok(())
}

/// Says whether more is waiting.
async fn post_batch(node: &Node, tables: &Coordination) -> Result<bool> {
    let (messages, has_more) = {
        let mut state = node.state();
        state.dropped_messages += state.outbox.expire(Instant::now());
        (state.outbox.take(BATCH_BYTES), !state.outbox.is_empty())
    };
    if messages.is_empty() {
        return Ok(false);
    }
    let posted = tables.post(&Vec::from_iter(messages.iter().map(|(_, mail)| mail))).await;
    match posted {
        Ok(()) => {}
        // Better a report missed than counted twice.
        Err(Error::Unconfirmed(_)) => node.state().dropped_messages += messages.len() as u64,
        Err(_) => node.state().outbox.put_back(messages),
    }
    posted.map(|()| has_more)
}

/// Says whether more may be waiting. Mail for a lease that has just been dropped goes back out.
async fn collect(node: &Node, tables: &Coordination) -> Result<bool> {
    let Some(member) = node.member().filter(|member| member.is_permitted() && !node.stop.is_cancelled()) else {
        return Ok(false);
    };
    let mail = tables.collect(member.id, BATCH_MESSAGES).await?;
    let (has_more, mut state) = (mail.len() == BATCH_MESSAGES, node.state());
    for message in mail {
        state.route(message);
    }
    Ok(has_more)
}
