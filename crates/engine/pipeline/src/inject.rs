//! The layer that makes calls fail on purpose. It lies within the guard, so a breaker judges its
//! faults like the component's own.

use std::sync::Arc;
use std::task::{Context, Poll};

use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use serde_json::json;
use thymus_core::SeededRng;
use thymus_faults::{Attempt, Denial, EXPERIMENT_HEADER, Faults, Hit};
use thymus_http::ConnectFailure;
use tower::Service;

use crate::{Answer, Body, Call, Refusal};

/// Each names a request, so that its retries are known as such. The first that is there counts.
const KEY_HEADERS: [&str; 2] = ["idempotency-key", "x-request-id"];
pub(crate) const ATTEMPT_HEADER: &str = "x-thymus-attempt";
/// A body of a known length up to this tells one request from another.
const KEYED_BYTES: u64 = 64 << 10;

/// Applies a call's [`Call::faults`] around `S`. A call with none passes untouched.
#[derive(Clone, Debug)]
pub struct Inject<S>(pub S);

impl<S> Service<Call> for Inject<S>
where
    S: Service<Call, Response = Response<Body>, Error = Refusal, Future = Answer>
        + Clone
        + Send
        + 'static,
{
    type Response = Response<Body>;
    type Error = Refusal;
    type Future = Answer;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Refusal>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, mut call: Call) -> Answer {
        let Some(faults) = call.faults.take() else {
            return self.0.call(call);
        };
        let mut inner = self.0.clone();
        Box::pin(async move {
            let key = key(&mut call.request, &call.target.rest).await?;
            let component = call.target.component.clone();
            let tool = call.target.tool.as_ref().map(|tool| tool.key.clone());
            let tool = tool.filter(|tool| faults.covers(tool));
            let name = tool.as_ref().unwrap_or(&component.config.name);
            let hit = pick(
                &faults,
                name,
                component.backup().as_deref(),
                call.agent.as_deref(),
                key,
                call.request.headers(),
            );
            if let (Some(hit), Some(observer)) = (&hit, &call.observer) {
                observer.hit_by(hit.run());
            }
            if let Some(hit) = &hit
                && let Some(denial) = hit.strike().await
            {
                return denied(hit, denial);
            }
            let mut doubt = RealFailureGuard(&faults, Some(name));
            let response = inner.call(call).await?;
            doubt.1.take_if(|_| !response.status().is_server_error());
            Ok(match hit {
                Some(hit) => marked(response.map(|body| hit.shape(body).boxed_unsync()), &hit),
                None => response,
            })
        })
    }
}

/// Records a real failure on drop unless the component answered well, since a time-out only drops
/// the call.
struct RealFailureGuard<'a>(&'a Faults, Option<&'a str>);

impl Drop for RealFailureGuard<'_> {
    fn drop(&mut self) {
        if let Some(component) = self.1 {
            self.0.note_real_failure(component);
        }
    }
}

/// The fault that hits a call with these `headers`.
pub fn pick(
    faults: &Faults,
    component: &str,
    backup: Option<&str>,
    agent: Option<&str>,
    key: SeededRng,
    headers: &HeaderMap,
) -> Option<Hit> {
    let number = headers
        .get(ATTEMPT_HEADER)
        .and_then(|number| number.to_str().ok()?.parse::<u32>().ok())
        .map(|number| number.saturating_sub(1));
    faults.pick(&Attempt {
        component,
        backup,
        agent,
        key,
        number,
        has_header: &|name, value| headers.get_all(name).iter().any(|given| given == value),
    })
}

/// The key that identifies a request. An embedder may set it as [`SeededRng`] in the extensions.
async fn key(request: &mut Request<Body>, path: &str) -> Result<SeededRng, Refusal> {
    if let Some(given) = request.extensions().get::<SeededRng>() {
        return Ok(*given);
    }
    if let Some(named) = KEY_HEADERS
        .iter()
        .find_map(|name| request.headers().get(*name))
    {
        return Ok(SeededRng::new(0).with(named));
    }
    let key = SeededRng::new(0).with(request.method().as_str()).with(path);
    let length = request
        .headers()
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok());
    if !length.is_some_and(|length| (1..=KEYED_BYTES).contains(&length)) {
        return Ok(key);
    }
    // The guard knows whose fault a broken upload is.
    let whole = std::mem::take(request.body_mut())
        .collect()
        .await
        .map_err(|_| Refusal::Broken)?;
    let (trailers, bytes) = (whole.trailers().cloned(), whole.to_bytes());
    let (key, body) = (key.with(&bytes), crate::whole(bytes));
    *request.body_mut() = match trailers {
        Some(trailers) => body
            .with_trailers(std::future::ready(Some(Ok(trailers))))
            .boxed_unsync(),
        None => body,
    };
    Ok(key)
}

/// The injected failure that the caller gets instead of the component's response.
fn denied(hit: &Hit, denial: Denial) -> Result<Response<Body>, Refusal> {
    let Denial::Status {
        status,
        retry_after,
    } = denial
    else {
        return Err(refusal(hit.run().clone(), denial));
    };
    let error = json!({"error": {"code": "chaos", "message": format!("the chaos experiment {} gave this answer", hit.run())}});
    let mut response = Response::new(crate::whole(error.to_string()));
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    if let Some(time) = retry_after {
        let seconds = HeaderValue::from(time.as_secs_f64().ceil() as u64);
        response.headers_mut().insert(header::RETRY_AFTER, seconds);
    }
    Ok(marked(response, hit))
}

pub(crate) fn refusal(run: Arc<str>, denial: Denial) -> Refusal {
    let like = match denial {
        Denial::Closed => ConnectFailure::Refused.into(),
        Denial::Blocked => Refusal::Blocked,
        Denial::Reset | Denial::Status { .. } => Refusal::Broken,
    };
    Refusal::Injected(run, Box::new(like))
}

fn marked(mut response: Response<Body>, hit: &Hit) -> Response<Body> {
    if let Ok(run) = HeaderValue::from_str(hit.run()) {
        response.headers_mut().insert(EXPERIMENT_HEADER, run);
    }
    response
}
