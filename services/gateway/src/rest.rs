//! The gateway's own HTTP routes, under `/_thymus/`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::HeaderMap;
use serde_json::{Value, json};
use thymus_messages::ErrorCode;
use thymus_service::auth::Right;
use thymus_service::{Problem, read_json};

use crate::Gateway;
use crate::ask::Checked;

const ROUTES: &str =
    "the routes are GET /_thymus/v1/breakers, and POST /_thymus/v1/breakers/NAME/check and /report";

pub(crate) fn routes(gateway: Arc<Gateway>) -> Router {
    let unknown = || async { Problem::new(ErrorCode::NotFound, ROUTES) };
    Router::new()
        .route("/_thymus/v1/breakers", get(list))
        .route("/_thymus/v1/breakers/{name}/check", post(check))
        .route("/_thymus/v1/breakers/{name}/report", post(report))
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
        .with_state(gateway)
}

/// This replica's own view. Looking changes nothing.
async fn list(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Json<Value>, Problem> {
    gateway.let_in(&headers, Right::View)?;
    let mut breakers = gateway.breakers.all();
    breakers.sort_by(|a, b| a.name().cmp(b.name()));
    let rows = breakers.iter().map(|breaker| {
        let status = breaker.status();
        let (cause, only) = status.trip.map(|trip| (trip.cause, trip.only)).unzip();
        json!({"component": breaker.name(), "state": status.state, "cause": cause, "only_agent": only, "backup": status.backup})
    });
    Ok(Json(json!({"breakers": rows.collect::<Value>()})))
}

async fn check(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Checked>, Problem> {
    let agent = gateway.let_in(&headers, Right::Work)?;
    gateway.check(agent, &name).await.map(Json)
}

async fn report(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let agent = gateway.let_in(&headers, Right::Work)?;
    let report = serde_json::from_value(read_json(body).await?).map_err(|_| {
        Problem::invalid("a report has `outcome`, and may have `ticket`, `duration_ms` and `retry_after_seconds`")
    })?;
    Ok(Json(
        json!({"state": gateway.report(agent, &name, report)?}),
    ))
}
