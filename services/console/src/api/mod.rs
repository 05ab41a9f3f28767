//! The console's port: the HUD's files, its own REST routes, those that it passes on, and MCP.

mod activity;
mod components;
mod guard;
mod hud;
mod incidents;
mod mcp;
mod relay;
mod replays;
mod rest;
pub(crate) mod sign_in;
mod streams;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use http::HeaderMap;
use thymus_api::fleet::{Session, ShowSession};
use thymus_api::{Answer, Routes};
use thymus_core::{ANONYMOUS, Quota, QuotaPermit};
use thymus_messages::ErrorCode;
use thymus_runtime::auth::{Auth, Caller, Right};
use thymus_runtime::{Lifecycle, Problem, Runtime};

use self::guard::SiteGuard;
pub(crate) use self::guard::guarded;
pub(crate) use self::relay::{ForwardingClient, Relay};
use crate::{Console, Settings};

const MOST_CALLS: usize = 640;
const MOST_STREAMS: usize = 80;

pub(crate) struct ApiState {
    pub console: OnceLock<Arc<Console>>,
    auth: Auth,
    lifecycle: Lifecycle,
    sites: SiteGuard,
    relay: Relay,
    calls: Quota,
    streams: Quota,
    latest: streams::Latest,
}

impl ApiState {
    pub fn new(runtime: &Runtime, settings: &Settings) -> Result<Self> {
        Ok(Self {
            console: OnceLock::new(),
            auth: runtime.auth.clone(),
            lifecycle: runtime.lifecycle.clone(),
            sites: SiteGuard::new(&settings.config)?,
            relay: Relay::new(settings)?,
            calls: Quota::new(MOST_CALLS),
            streams: Quota::new(MOST_STREAMS),
            latest: streams::Latest::default(),
        })
    }

    /// One of the caller's share of `quota`. All callers with no valid token have one share.
    fn take(&self, quota: &Quota, headers: &HeaderMap) -> Option<QuotaPermit> {
        let caller = self.auth.check(headers, Right::View);
        quota.try_take(caller.as_ref().map_or(ANONYMOUS, |it| &it.name), 1)
    }
}

/// A call that has been let in.
struct Call {
    console: Arc<Console>,
    caller: Caller,
    headers: HeaderMap,
    state: Arc<ApiState>,
}

impl Call {
    fn admit(state: &Arc<ApiState>, headers: HeaderMap, right: Right) -> Answer<Self> {
        Ok(Self {
            caller: state.auth.check(&headers, right)?,
            console: state.console.get().ok_or_else(Problem::not_ready)?.clone(),
            headers,
            state: state.clone(),
        })
    }

    /// Calls other services with this caller's token.
    fn client(&self) -> ForwardingClient<'_> {
        ForwardingClient(&self.state.relay, &self.headers)
    }
}

pub(crate) fn routes(state: &Arc<ApiState>) -> Result<Router> {
    let unknown = || async {
        Problem::new(
            ErrorCode::NotFound,
            "there is no such route; /openapi.json lists them",
        )
    };
    let (signing_in, shared) = (state.clone(), state.clone());
    // A person can sign in before the console is ready.
    let check =
        move |headers, right| Ok((signing_in.auth.check(&headers, right)?, signing_in.clone()));
    let early = Routes::new(check).on(session);
    let own = Routes::new(move |headers, right| Call::admit(&shared, headers, right));
    let own = [
        rest::routes,
        activity::routes,
        incidents::routes,
        components::routes,
        replays::routes,
        streams::routes,
    ]
    .into_iter()
    .fold(own, |routes, add| add(routes));
    let api = own
        .into_router()
        .merge(early.into_router())
        .merge(relay::routes().with_state(state.clone()))
        .fallback(unknown)
        .method_not_allowed_fallback(unknown);
    let document = axum::Json(thymus_api::openapi());
    Ok(hud::routes()
        .route("/openapi.json", get(|| async { document }))
        .merge(mcp::routes(state, api.clone()))
        .merge(api))
}

async fn session((caller, state): (Caller, Arc<ApiState>), _: ShowSession) -> Answer<Session> {
    Ok(Session {
        name: caller.name.to_string(),
        role: caller.role,
        has_token: caller.proven,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        router_url: state.relay.url_of("router")?,
        gateway_url: state.relay.url_of("gateway")?,
    })
}
