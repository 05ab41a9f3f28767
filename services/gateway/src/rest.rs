//! The gateway's own HTTP routes, under `/_thymus/`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use http::HeaderMap;
use serde_json::{Value, json};
use thymus_messages::ErrorCode;
use thymus_playbook::{Advice, Question};
use thymus_runtime::auth::Right;
use thymus_runtime::{Problem, read_json};

use crate::Gateway;
use crate::ask::Checked;
use crate::runs::RunReport;

const ROUTES: &str = "under /_thymus/v1, the routes are GET /authority, /breakers, /playbooks and /tickets/ID, POST /advice, /breakers/NAME/check and /breakers/NAME/report, and DELETE /runs/ID; MCP is at /_thymus/mcp";

pub(crate) fn routes(gateway: Arc<Gateway>) -> Router {
    let unknown = || async { Problem::new(ErrorCode::NotFound, ROUTES) };
    Router::new()
        .route("/_thymus/v1/breakers", get(list))
        .route("/_thymus/v1/breakers/{name}/check", post(check))
        .route("/_thymus/v1/breakers/{name}/report", post(report))
        .route("/_thymus/v1/playbooks", get(playbooks))
        .route("/_thymus/v1/advice", post(advise))
        .route("/_thymus/v1/tickets/{id}", get(ticket))
        .route("/_thymus/v1/authority", get(authority))
        .route("/_thymus/v1/runs/{id}", delete(end_run))
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
        .with_state(gateway)
}

/// The certificate that clients must trust, in PEM.
async fn authority(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<String, Problem> {
    gateway.let_in(&headers, Right::View)?;
    let none = || {
        Problem::new(
            ErrorCode::NotFound,
            "the gateway reads no HTTPS; set gateway.authority",
        )
    };
    Ok(gateway
        .authority
        .load_full()
        .ok_or_else(none)?
        .certificates())
}

/// Returns what this replica has counted of one of the agent's runs, and forgets it.
async fn end_run(
    State(gateway): State<Arc<Gateway>>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Json<RunReport>, Problem> {
    let agent = gateway.let_in(&headers, Right::Work)?;
    Ok(Json(RunReport {
        replica: gateway.breakers.replica().to_owned(),
        calls: gateway.runs.take(agent.name.as_deref(), &id),
    }))
}

/// Lists the breakers as this replica sees them, without changing them.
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
        json!({
            "component": breaker.name(), "state": status.state, "cause": cause, "only_agent": only,
            "backup": status.backup,
        })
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

/// Lists the playbooks that this replica applies, in order.
async fn playbooks(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Json<Value>, Problem> {
    gateway.let_in(&headers, Right::View)?;
    let labels: Value = gateway
        .playbooks
        .current()
        .iter()
        .map(|rules| rules.label.as_str())
        .collect();
    Ok(Json(json!({"playbooks": labels})))
}

async fn advise(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Advice>, Problem> {
    gateway.let_in(&headers, Right::Work)?;
    let question = Question::from_json(read_json(body).await?).map_err(Problem::invalid)?;
    gateway.playbooks.advise(question).await.map(Json)
}

/// Polls a ticket. Its result is task content, so a lockdown withholds it.
async fn ticket(
    State(gateway): State<Arc<Gateway>>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let agent = gateway.let_in(&headers, Right::Work)?;
    if let Some(lock) = gateway.tripwire.lock_on(agent.name.as_deref()) {
        return Err(lock.into());
    }
    let off = || {
        Problem::new(
            ErrorCode::NotFound,
            "this gateway hands no calls off; set playbooks.key_file",
        )
    };
    let queue = gateway.queue.get().ok_or_else(off)?;
    Ok(queue.poll(&agent, id).await?.map(Body::new))
}
