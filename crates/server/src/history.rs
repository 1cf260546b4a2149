//! Charts, changes of count and the audit log, as JSON or as CSV.

use crate::AppState;
use crate::auth::Reader;
use crate::error::ApiError;
use crate::extract::{Named, Query};
use crate::spreadsheet::{Cell, csv};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tidegate_control::now;
use tidegate_store::{AuditRecord, ChangeRecord, Filter, Logged, Point, Series};
use tidegate_wire::setting::Duration;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(history)).routes(routes!(changes)).routes(routes!(audit))
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Range {
    /// How long before `to` it starts, such as `24h`. Charts default to an hour, and logs to all that is kept.
    #[param(value_type = Option<String>)]
    since: Option<Duration>,
    /// The start in Unix seconds, instead of `since`.
    from: Option<f64>,
    /// The end in Unix seconds. The default is now.
    to: Option<f64>,
    /// The most points (2,000) or records (10,000).
    limit: Option<u32>,
    /// Logs only: records with an id below this, for the next page.
    before: Option<u64>,
    /// The audit log only: the service, gate or token that was changed.
    subject: Option<String>,
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

impl Range {
    fn filter(&self, subject: Option<String>) -> Result<Filter, ApiError> {
        let from = self.from.or(self.since.map(|since| (self.to.unwrap_or_else(now) - since.seconds()).max(0.0)));
        let is_time = |time: &f64| (0.0..1e11).contains(time);
        if !from.iter().chain(&self.to).all(is_time) || from.is_some_and(|from| from > self.to.unwrap_or(f64::MAX)) {
            return Err(ApiError::new(
                StatusCode::BAD_REQUEST,
                "`from` and `to` are Unix times in seconds, in that order",
            ));
        }
        Ok(Filter { subject, from, to: self.to, before: self.before, limit: self.limit.unwrap_or(100) })
    }

    fn chart(&self) -> Result<(f64, f64, usize), ApiError> {
        let to = self.to.unwrap_or_else(now);
        Ok((self.filter(None)?.from.unwrap_or(to - 3600.0), to, self.limit.unwrap_or(360) as usize))
    }
}

#[derive(Serialize)]
struct History {
    #[serde(flatten)]
    series: Series,
    cost: Cost,
}

/// What the range cost, beside a fixed fleet at its peak count. Money needs `price_per_hour`.
#[derive(Serialize)]
struct Cost {
    late_share: Option<f64>,
    replica_hours: f64,
    advised_replica_hours: f64,
    fixed_replica_hours: f64,
    money: Option<f64>,
    fixed_money: Option<f64>,
}

/// A service's replicas, wait, throughput and backlog over time, with what they cost; `null` is a gap
#[utoipa::path(get, path = "/v1/services/{name}/history", params(("name" = String, Path), Range), responses((status = OK, body = Object)))]
async fn history(
    _: Reader,
    State(state): State<AppState>,
    service: Named,
    Query(range): Query<Range>,
) -> Result<Response, ApiError> {
    let (from, to, points) = range.chart()?;
    let series = state.control.store().series(&service.name, from, to, points).await?;
    if range.format == Format::Csv {
        let header = [
            "replicas",
            "ready",
            "target",
            "wait_ms",
            "worst_wait_ms",
            "max_wait_ms",
            "backlog",
            "throughput",
            "work",
            "late",
        ];
        let row = |&Point {
                       at,
                       replicas,
                       ready,
                       target,
                       wait_ms,
                       worst_wait_ms,
                       max_wait_ms,
                       backlog,
                       throughput,
                       work,
                       late,
                   }| {
            (
                at,
                [replicas, ready, target, wait_ms, worst_wait_ms, max_wait_ms, backlog, throughput, work, late]
                    .map(Cell::Number),
            )
        };
        return Ok(csv(&format!("{}-history", service.name), header, series.points.iter().map(row)));
    }
    let (totals, price) = (&series.totals, service.settled.service.price_per_hour);
    let (replica_hours, fixed_replica_hours) =
        (totals.replica_seconds / 3600.0, totals.seconds * f64::from(totals.peak_replicas) / 3600.0);
    let cost = Cost {
        late_share: totals.late_share(),
        replica_hours,
        advised_replica_hours: totals.target_seconds / 3600.0,
        fixed_replica_hours,
        money: price.map(|price| price * replica_hours),
        fixed_money: price.map(|price| price * fixed_replica_hours),
    };
    Ok(Json(History { series, cost }).into_response())
}

/// A service's changes of count, newest first, each with its reason and inputs
#[utoipa::path(get, path = "/v1/services/{name}/changes", params(("name" = String, Path), Range), responses((status = OK, body = Vec<Object>)))]
async fn changes(
    _: Reader,
    State(state): State<AppState>,
    service: Named,
    Query(range): Query<Range>,
) -> Result<Response, ApiError> {
    let changes = state.control.store().changes(&range.filter(Some(service.name.clone()))?).await?;
    if range.format == Format::Json {
        return Ok(Json(changes).into_response());
    }
    let row = |Logged { record: ChangeRecord { at, from, to, reason, inputs, .. }, .. }| {
        (
            at,
            [
                Cell::Number(Some(from.into())),
                Cell::Number(Some(to.into())),
                Cell::Text(reason),
                Cell::Text(inputs.to_string()),
            ],
        )
    };
    Ok(csv(&format!("{}-changes", service.name), ["from", "to", "reason", "inputs"], changes.into_iter().map(row)))
}

/// Who changed what, newest first
#[utoipa::path(get, path = "/v1/audit", params(Range), responses((status = OK, body = Vec<Object>)))]
async fn audit(_: Reader, State(state): State<AppState>, Query(range): Query<Range>) -> Result<Response, ApiError> {
    let records = state.control.store().audit_log(&range.filter(range.subject.clone())?).await?;
    if range.format == Format::Json {
        return Ok(Json(records).into_response());
    }
    let row = |Logged { record: AuditRecord { at, actor, action, subject, before, after }, .. }| {
        (at, [actor, action, subject, before.to_string(), after.to_string()].map(Cell::Text))
    };
    Ok(csv("audit", ["actor", "action", "subject", "before", "after"], records.into_iter().map(row)))
}
