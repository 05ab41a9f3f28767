//! The gRPC door.

use std::pin::Pin;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use thymus_messages::{ErrorCode, Task, TaskResult, limits};
use thymus_models::{ChatRequest, Completion};
use thymus_proto::v1::router_server::{self, RouterServer};
use thymus_proto::v1::stream_event::Event;
use thymus_proto::v1::{self, StreamEvent};
use thymus_service::TraceParent;
use thymus_service::auth::Right;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::{Code, Request, Response, Status};

use crate::door::{Door, Pass};
use crate::job::{self, Refusal};
use crate::run::{Run, Via};
use crate::streaming::{Piece, Streaming};

pub(crate) const NAME: &str = router_server::SERVICE_NAME;

/// A request's extensions must be cloneable, and a pass is not.
type SharedPass = Arc<Mutex<Option<Pass>>>;

pub(crate) fn routes(door: Arc<Door>) -> Routes {
    let server = RouterServer::new(Service).max_decoding_message_size(limits::MESSAGE_BYTES);
    // Before the message is read, so that a stranger cannot make the router buffer it.
    Routes::new(InterceptedService::new(
        server,
        move |mut request: Request<()>| {
            let pass = door.enter(request.metadata().as_ref(), Right::Work)?;
            request
                .extensions_mut()
                .insert::<SharedPass>(Arc::new(Mutex::new(Some(pass))));
            Ok(request)
        },
    ))
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.code {
            ErrorCode::Unauthenticated => Code::Unauthenticated,
            ErrorCode::Forbidden => Code::PermissionDenied,
            ErrorCode::Unavailable => Code::Unavailable,
            ErrorCode::Overloaded => Code::ResourceExhausted,
            _ => Code::InvalidArgument,
        };
        Self::new(code, refusal.message)
    }
}

fn begin(request: Request<v1::Task>) -> Result<(Run<ChatRequest>, Pass), Status> {
    let pass = request
        .extensions()
        .get::<SharedPass>()
        .and_then(|pass| pass.lock().take());
    let mut pass = pass.ok_or_else(|| Status::internal("the call did not pass the door"))?;
    pass.grow_to(prost::Message::encoded_len(request.get_ref()))?;
    let parent = TraceParent::of(request.metadata().as_ref());
    let mut task = Task::try_from(request.into_inner()).map_err(Refusal::from)?;
    task.agent = pass.caller.agent(task.agent);
    let (terms, chat) = job::split(task, job::fresh_id);
    Ok((
        Run::begin(
            pass.router.clone(),
            Via::Grpc,
            parent,
            pass.weight(),
            terms,
            chat,
        ),
        pass,
    ))
}

struct Service;

#[tonic::async_trait]
impl router_server::Router for Service {
    type StreamStream = Pin<Box<dyn Stream<Item = Result<StreamEvent, Status>> + Send>>;

    async fn run(&self, request: Request<v1::Task>) -> Result<Response<v1::TaskResult>, Status> {
        let (mut run, _pass) = begin(request)?;
        let result = match run.answer::<Completion>().await {
            Ok((answer, attempt)) => TaskResult {
                output: Some(answer.text),
                ..run.answered(attempt, answer.usage, answer.finish_reason, None)
            },
            Err(refusal) => run.refused(refusal),
        };
        Ok(Response::new(result.into()))
    }

    async fn stream(
        &self,
        request: Request<v1::Task>,
    ) -> Result<Response<Self::StreamStream>, Status> {
        let (run, pass) = begin(request)?;
        let (result, streaming) = Streaming::open(run, pass).await;
        let first = if streaming.is_some() {
            Event::Route(result.route.into())
        } else {
            Event::Result(result.into())
        };
        let rest = stream::unfold(streaming, |streaming| async move {
            let mut streaming = streaming?;
            loop {
                return match streaming.next().await? {
                    Piece::Chunk(chunk) if chunk.text.is_empty() => continue,
                    Piece::Chunk(chunk) => Some((Event::Text(chunk.text), Some(streaming))),
                    Piece::End(result) => Some((Event::Result((*result).into()), None)),
                };
            }
        });
        Ok(Response::new(
            stream::iter([first])
                .chain(rest)
                .map(|event| Ok(StreamEvent { event: Some(event) }))
                .boxed(),
        ))
    }

    async fn decide(&self, request: Request<v1::Task>) -> Result<Response<v1::TaskResult>, Status> {
        let (run, _pass) = begin(request)?;
        let result = match &run.plan {
            Ok(plan) => run.result(Some(run.fleet.stations[plan.choices[0].backend].config())),
            Err(refusal) => run.result(None).with_error(refusal.code, &refusal.message),
        };
        Ok(Response::new(result.into()))
    }
}
