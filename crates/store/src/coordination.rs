//! The tables through which nodes on one PostgreSQL share work: nodes, what each wants, leases and mail.
//!
//! Each call is a fixed number of statements, however many groups it concerns. What to call when is the cluster's business.

use crate::database::Database;
use crate::session::Session;
use crate::tables::{GENERATION, Table, Value, check_name};
use crate::{Error, Result, Store};
use sqlx::AssertSqlSafe;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Targets that are leased together, sorted and distinct.
pub type Group = Vec<String>;

/// Which nodes there are, cheaply enough to ask several times a second.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pulse {
    /// It changes whenever a node, a want or a lease does.
    pub epoch: i64,
    pub nodes: Vec<Node>,
}

/// Its times are seconds on the database's clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: i64,
    /// How often it has renewed.
    pub beats: i64,
    pub age: f64,
    pub silence: f64,
}

/// Who wants and who holds what.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    /// By node.
    pub wants: BTreeMap<i64, Vec<Group>>,
    pub leases: Vec<Held>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub node: i64,
    pub generation: u64,
    pub group: Group,
}

/// A message for whichever node holds a target.
#[derive(Clone, Debug, PartialEq)]
pub struct Mail {
    pub target: String,
    pub body: String,
}

#[derive(Clone)]
pub struct Coordination(Arc<Database>);

impl Store {
    /// `None` on SQLite, which has one node.
    pub fn coordination(&self) -> Option<Coordination> {
        self.is_shared().then(|| Coordination(self.database().clone()))
    }
}

/// Whether a target's name can be stored.
pub fn is_storable(target: &str) -> bool {
    check_name(target).is_ok()
}

impl Coordination {
    /// Adds a node, and gives its id.
    pub async fn join(&self) -> Result<i64> {
        let (mut session, id) = self.change(1).await?;
        session.execute("INSERT INTO tidegate_nodes (id) VALUES ($1)", vec![id.into()]).await?;
        session.commit().await.map(|()| id)
    }

    /// Renews all of a node's leases. False means that the node was removed, and its leases with it.
    pub async fn renew(&self, node: i64) -> Result<bool> {
        let sql = "UPDATE tidegate_nodes SET beats = beats + 1, renewed_at = clock_timestamp() WHERE id = $1";
        Ok(self.session().await?.execute(sql, vec![node.into()]).await? == 1)
    }

    /// Removes a node with its leases, unless it has renewed more than `beats` times.
    pub async fn remove(&self, node: i64, beats: i64) -> Result<()> {
        self.change_by("DELETE FROM tidegate_nodes WHERE id = $1 AND beats <= $2", vec![node.into(), beats.into()])
            .await
    }

    pub async fn pulse(&self) -> Result<Pulse> {
        let sql = "SELECT value, id, beats, extract(epoch FROM clock_timestamp() - joined_at)::float8, \
            extract(epoch FROM clock_timestamp() - renewed_at)::float8 \
            FROM tidegate_counters, tidegate_nodes WHERE name = $1 ORDER BY id";
        let mut pulse = Pulse::default();
        let add = |(epoch, id, beats, age, silence)| {
            pulse.epoch = epoch;
            pulse.nodes.push(Node { id, beats, age, silence });
        };
        self.session().await?.each(sql, vec![GENERATION.into()], add).await?;
        Ok(pulse)
    }

    /// Replaces the groups that a node is able to run.
    pub async fn want(&self, node: i64, groups: &[&Group]) -> Result<()> {
        let sql =
            "INSERT INTO tidegate_wants VALUES ($1, $2) ON CONFLICT (node) DO UPDATE SET groups = excluded.groups";
        self.change_by(sql, vec![node.into(), Value::json(&groups)?]).await
    }

    pub async fn survey(&self) -> Result<Survey> {
        // One statement, so that both halves are of the same moment.
        let sql = "SELECT node, 0::bigint, groups FROM tidegate_wants UNION ALL \
            SELECT node, generation, json_agg(target ORDER BY target)::text FROM tidegate_leases GROUP BY node, generation";
        let rows: Vec<(i64, i64, String)> = self.session().await?.all(sql, vec![]).await?;
        let (mut survey, unreadable) = (Survey::default(), |error| Error::unreadable("the table of leases", error));
        for (node, generation, json) in rows {
            if generation == 0 {
                survey.wants.insert(node, serde_json::from_str(&json).map_err(unreadable)?);
            } else {
                let group = serde_json::from_str(&json).map_err(unreadable)?;
                survey.leases.push(Held { node, generation: generation as u64, group });
            }
        }
        Ok(survey)
    }

    /// Leases each group whose targets are all free, and gives the generations in order. The groups must not overlap.
    pub async fn acquire(&self, node: i64, groups: &[&Group]) -> Result<Vec<Option<u64>>> {
        let sql = "WITH wanted AS (SELECT $2 + place AS generation, target \
                FROM json_array_elements($3::text::json) WITH ORDINALITY AS listed (targets, place), \
                json_array_elements_text(targets) AS target) \
            INSERT INTO tidegate_leases (target, node, generation) SELECT target, $1, generation FROM wanted \
            WHERE generation NOT IN (SELECT wanted.generation FROM wanted JOIN tidegate_leases USING (target)) \
            RETURNING generation";
        let (mut session, last) = self.change(groups.len()).await?;
        let (base, mut generations) = (last - groups.len() as i64, vec![None; groups.len()]);
        let note = |(generation,): (i64,)| generations[(generation - base - 1) as usize] = Some(generation as u64);
        session.each(sql, vec![node.into(), base.into(), Value::json(&groups)?], note).await?;
        session.commit().await.map(|()| generations)
    }

    pub async fn release(&self, generations: &[u64]) -> Result<()> {
        let generations = Vec::from_iter(generations.iter().map(|generation| *generation as i64));
        let sql = "DELETE FROM tidegate_leases WHERE generation = ANY($1::text::bigint[])";
        self.change_by(sql, vec![Value::array(&generations)]).await
    }

    /// Stores all of the mail or none. Only after [`Error::Unconfirmed`] could sending it again deliver it twice.
    pub async fn post(&self, mail: &[&Mail]) -> Result<()> {
        const MAIL: Table = Table { name: "tidegate_mail", key: &["target"], rest: &["body"] };
        let rows = Vec::from_iter(
            mail.iter().map(|mail| vec![mail.target.as_str().into(), mail.body.as_bytes().to_vec().into()]),
        );
        let mut session = self.0.write_in(&self.0.leases).await?;
        session.insert_by(&rows, |count| MAIL.insert(count)).await?;
        session.commit().await
    }

    /// Removes and gives the oldest mail for a node's targets: at most `limit` messages, and about 8 MiB.
    pub async fn collect(&self, node: i64, limit: usize) -> Result<Vec<Mail>> {
        let sql = format!(
            "WITH oldest AS (SELECT id, length(body) AS size FROM tidegate_mail JOIN tidegate_leases USING (target) \
                WHERE node = $1 ORDER BY id LIMIT {limit}), \
            sized AS (SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM oldest) \
            DELETE FROM tidegate_mail WHERE id = ANY(ARRAY(SELECT id FROM sized WHERE before < 8388608)) \
            RETURNING id, target, body"
        );
        let mut rows: Vec<(i64, String, Vec<u8>)> =
            self.session().await?.all(AssertSqlSafe(sql), vec![node.into()]).await?;
        rows.sort_unstable_by_key(|(id, ..)| *id);
        Ok(rows
            .into_iter()
            .map(|(_, target, body)| Mail { target, body: String::from_utf8_lossy(&body).into() })
            .collect())
    }

    /// Deletes mail that nobody has collected in this many seconds, and gives its count.
    pub async fn expire_mail(&self, seconds: f64) -> Result<u64> {
        let sql = "DELETE FROM tidegate_mail WHERE id IN (SELECT id FROM tidegate_mail \
            WHERE abs(extract(epoch FROM clock_timestamp() - sent_at)) > $1 FOR UPDATE SKIP LOCKED)";
        self.session().await?.execute(sql, vec![seconds.into()]).await
    }

    async fn session(&self) -> Result<Session> {
        self.0.session(&self.0.leases).await
    }

    /// Begins a change by advancing the epoch, whose lock makes nodes take turns.
    async fn change(&self, generations: usize) -> Result<(Session, i64)> {
        let mut session = self.0.write_in(&self.0.leases).await?;
        let epoch = session.advance(GENERATION, generations).await?;
        Ok((session, epoch))
    }

    async fn change_by(&self, sql: &'static str, values: Vec<Value>) -> Result<()> {
        let (mut session, _) = self.change(1).await?;
        session.execute(sql, values).await?;
        session.commit().await
    }
}
