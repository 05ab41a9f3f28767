//! Passes a call on to the service that it is for. It goes with the caller's own token, so that
//! service decides who may.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::any;
use http::{HeaderMap, Method, header};
use reqwest::{Client, RequestBuilder};
use serde::de::DeserializeOwned;
use thymus_api::breakers::{BreakerOrder, BreakerVerb, OrderBreaker};
use thymus_api::fleet::RunTask;
use thymus_api::reviews::Verify;
use thymus_api::{Operation, Owner, Refusal};
use thymus_messages::{ErrorCode, Safeguards};
use thymus_runtime::auth::Right;
use thymus_runtime::{Problem, TraceParent, read_body};
use url::Url;

use super::ApiState;
use crate::Settings;

const CONNECT: Duration = Duration::from_secs(3);
/// Longer than any of them takes over an order.
const ORDER: Duration = Duration::from_secs(90);
/// A model may take minutes.
const ANSWER: Duration = Duration::from_secs(900);

pub(crate) struct Relay {
    client: Client,
    services: BTreeMap<String, Url>,
}

/// Makes calls in the name of one caller.
pub(crate) struct ForwardingClient<'a>(pub &'a Relay, pub &'a HeaderMap);

impl Relay {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut services = settings.dependencies.services.clone();
        services.extend(settings.config.services.clone());
        let client = thymus_http::client_for(services.values())
            .no_proxy()
            .connect_timeout(CONNECT)
            .pool_idle_timeout(Duration::from_secs(30));
        let ca_file = settings.config.ca_file.as_deref();
        Ok(Self {
            client: thymus_http::with_ca_file(client, "console.ca_file", ca_file)?.build()?,
            services,
        })
    }

    pub fn url_of(&self, service: &str) -> Result<Url, Problem> {
        let unknown = || Problem::new(ErrorCode::Internal, format!("{service} has no address"));
        self.services.get(service).cloned().ok_or_else(unknown)
    }
}

impl ForwardingClient<'_> {
    async fn send(
        &self,
        service: Owner,
        method: Method,
        place: impl FnOnce(&mut Url),
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<reqwest::Response, Problem> {
        let mut url = self.0.url_of(service.as_str())?;
        let origin = url.origin().ascii_serialization();
        place(&mut url);
        let mut request = self.0.client.request(method, url).timeout(ORDER);
        for name in ["authorization", "content-type", TraceParent::HEADER] {
            if let Some(value) = self.1.get(name) {
                request = request.header(name, value);
            }
        }
        finish(request).send().await.map_err(|error| {
            let why = if error.is_connect() {
                "start one, or check console.services and console.ca_file"
            } else {
                "the call may still have taken effect"
            };
            Problem::new(
                ErrorCode::Unavailable,
                format!("no `{service}` service answers at {origin}; {why}"),
            )
        })
    }

    /// Calls the service that owns `operation`. Its refusal is passed on as it is.
    pub async fn call<O: Operation>(&self, operation: &O) -> Result<O::Response, Problem>
    where
        O::Response: DeserializeOwned,
    {
        let (owner, outgoing) = (O::SPEC.owner, operation.to_request());
        let place = |url: &mut Url| {
            url.set_path("");
            *url = outgoing.url(url);
        };
        let add_body = |request| outgoing.body.iter().fold(request, RequestBuilder::json);
        let method = outgoing.method.clone();
        let response = self.send(owner, method, place, add_body).await?;
        let is_done = response.status().is_success();
        let body = response.bytes().await.unwrap_or_default();
        if !is_done {
            let Refusal { code, message } = Refusal::read(&body);
            let code = ErrorCode::parse(&code).unwrap_or(ErrorCode::Unavailable);
            return Err(Problem::new(code, message));
        }
        serde_json::from_slice(&body).map_err(|_| {
            let why = format!(
                "the `{owner}` service's answer could not be read; the call may still have taken effect"
            );
            Problem::new(ErrorCode::Unavailable, why)
        })
    }

    pub async fn close_breaker(&self, component: &str, reason: &str) -> Result<(), Problem> {
        let request = OrderBreaker {
            name: component.to_owned(),
            order: BreakerVerb::Close,
            body: BreakerOrder {
                backup: None,
                reason: Some(reason.to_owned()),
            },
        };
        self.call(&request).await.map(drop)
    }
}

/// Each first segment after `/v1`, and whose it is. If the console has an operation under a
/// segment, it answers for all of that segment.
fn owners() -> BTreeMap<&'static str, Owner> {
    let mut owners = BTreeMap::new();
    for spec in thymus_api::operations() {
        let segment = spec.path.split('/').nth(2).unwrap_or_default();
        let owner = owners.entry(segment).or_insert(spec.owner);
        if spec.owner == Owner::Console {
            *owner = Owner::Console;
        }
    }
    owners
}

pub(super) fn routes() -> Router<Arc<ApiState>> {
    let mut routes = Router::new();
    for (segment, service) in owners() {
        if service != Owner::Console {
            let pass = any(move |State(state), request| pass_on(state, service, request));
            routes = routes
                .route(&format!("/v1/{segment}"), pass.clone())
                .route(&format!("/v1/{segment}/{{*rest}}"), pass);
        }
    }
    routes
}

async fn pass_on(
    state: Arc<ApiState>,
    service: Owner,
    request: Request,
) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    state.auth.check(&head.headers, Right::View)?;
    let (path, body) = (head.uri.path(), read_body(body).await?);
    // A URL's parser takes these out, which would lead to a route that is not passed on.
    let plain = path.to_ascii_lowercase().replace("%2e", ".");
    if plain.split(['/', '\\']).any(|segment| segment == "..") {
        return Err(Problem::invalid("the path holds `..`; remove it"));
    }
    let place = |url: &mut Url| {
        url.set_path(path);
        url.set_query(head.uri.query());
    };
    let max_wait = if [RunTask::SPEC.path, Verify::SPEC.path].contains(&path) {
        ANSWER
    } else {
        ORDER
    };
    // The router honours or refuses these, so they must reach it.
    let options = head.headers.iter().filter(|(name, _)| {
        let name = name.as_str();
        path == RunTask::SPEC.path && (name.starts_with("x-thymus-") || Safeguards::is_header(name))
    });
    let answer = ForwardingClient(&state.relay, &head.headers)
        .send(service, head.method.clone(), place, |request| {
            let request = options.fold(request, |request, (name, value)| {
                request.header(name, value)
            });
            request.body(body).timeout(max_wait)
        })
        .await?;
    // So that the caller's next look at this replica shows its own order.
    let is_order = head.method == Method::POST && path.starts_with("/v1/breakers");
    if is_order && let Some(console) = state.console.get() {
        let _ = console.breakers.sync().await;
    }
    let status = answer.status();
    let kind = answer.headers().get(header::CONTENT_TYPE).cloned();
    let mut response = Response::new(Body::from_stream(answer.bytes_stream()));
    *response.status_mut() = status;
    let kind = kind.map(|kind| (header::CONTENT_TYPE, kind));
    response.headers_mut().extend(kind);
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_reaches_its_owner_or_a_handler_that_wraps_it() {
        let owners = owners();
        let elsewhere = thymus_api::operations()
            .filter(|spec| owners[spec.path.split('/').nth(2).unwrap()] != spec.owner);
        let mut paths = Vec::from_iter(elsewhere.map(|spec| spec.path));
        paths.sort_unstable();
        let wrapped = [
            "/v1/components/{name}/restore",
            "/v1/components/{name}/simulate-failure",
        ];
        assert_eq!(paths, wrapped);
    }
}
