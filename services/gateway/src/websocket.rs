//! Carries a WebSocket whose handshake has passed every layer. Each message of the agent's is searched
//! for decoys and keys before it is passed on.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use http::{Response, StatusCode};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use thymus_fleet::tripwire::Suspect;
use thymus_messages::{Sensor, json};
use thymus_pipeline::{Body, Component, Refusal};
use thymus_runtime::{Problem, Upgrading};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use crate::Gateway;
use crate::tool_call::ToolCall;

const MESSAGE_BYTES: usize = 16 << 20;
const READ_BYTES: usize = 16 << 10;
/// How long each side gets to take the last frame.
const CLOSE_TIME: Duration = Duration::from_secs(1);

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub(crate) struct Handshake {
    gateway: Arc<Gateway>,
    component: Arc<Component>,
    agent: Option<Arc<str>>,
    suspect: Suspect,
    client: OnUpgrade,
    upgrading: Upgrading,
}

fn closing(code: CloseCode, reason: &str) -> Option<CloseFrame> {
    let reason = reason.into();
    Some(CloseFrame { code, reason })
}

async fn open(upgrade: OnUpgrade, role: Role) -> Option<Socket> {
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BYTES)
        .max_message_size(Some(MESSAGE_BYTES));
    let socket = TokioIo::new(upgrade.await.ok()?);
    Some(WebSocketStream::from_raw_socket(socket, role, Some(config)).await)
}

impl Handshake {
    pub fn begin(gateway: &Arc<Gateway>, call: &mut ToolCall<'_>) -> Result<Self, Refusal> {
        gateway.check_unseen(call.agent, &call.target.component, "a WebSocket")?;
        let (mut head, body) = std::mem::take(&mut call.request).into_parts();
        let (Some(client), Some(upgrading)) = (head.extensions.remove(), head.extensions.remove())
        else {
            let why = "a WebSocket must be asked for over HTTP/1.1";
            return Err(Refusal::Withheld("no_upgrade", 501, why.to_owned()));
        };
        let suspect = gateway.suspect(&head);
        call.request = http::Request::from_parts(head, body);
        Ok(Self {
            gateway: gateway.clone(),
            component: call.target.component.clone(),
            agent: call.agent.name.clone(),
            suspect,
            client,
            upgrading,
        })
    }

    /// Begins to carry messages, if the component has agreed.
    pub fn finish(self, mut response: Response<Body>) -> Response<Body> {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            // The body holds the call's place in the component's concurrency.
            let place = std::mem::take(response.body_mut());
            let server = hyper::upgrade::on(&mut response);
            tokio::spawn(async move {
                self.carry(server).await;
                drop(place);
            });
        }
        response
    }

    async fn check(&self, message: &[u8]) -> Result<(), Refusal> {
        let tripwire = &self.gateway.tripwire;
        let mut hits = tripwire.search_message(message, Sensor::Body, || json::parse(message).ok());
        hits.iter_mut().for_each(|hit| hit.claimed_agent = None);
        tripwire.weigh(hits, || self.suspect.clone()).await?;
        self.component.check_message(message).await
    }

    /// Each side's pings are answered here and also passed on, so that both connections stay alive.
    async fn carry(self, server: OnUpgrade) -> Option<()> {
        let (mut to_client, mut from_client) =
            open(self.client.clone(), Role::Server).await?.split();
        let (mut to_server, mut from_server) = open(server, Role::Client).await?.split();
        let (moved, broken) = (AtomicBool::new(true), closing(CloseCode::Error, "broken"));
        let last = {
            let up = pin!(async {
                loop {
                    let message = match from_client.next().await {
                        Some(Ok(Message::Close(frame))) => return frame,
                        Some(Ok(Message::Pong(_))) => continue,
                        Some(Ok(message)) => message,
                        _ => return broken.clone(),
                    };
                    moved.store(true, Relaxed);
                    if let Err(refusal) = self.check(&message.clone().into_data()).await {
                        self.gateway
                            .log_refusal(self.agent.as_deref(), &self.component, &refusal);
                        return closing(CloseCode::Policy, refusal.code());
                    }
                    if to_server.send(message).await.is_err() {
                        return broken.clone();
                    }
                }
            });
            let down = async {
                loop {
                    let message = match from_server.next().await {
                        Some(Ok(Message::Close(frame))) => return frame,
                        Some(Ok(Message::Pong(_))) => continue,
                        Some(Ok(message)) => message,
                        _ => return broken.clone(),
                    };
                    moved.store(true, Relaxed);
                    if to_client.send(message).await.is_err() {
                        return broken.clone();
                    }
                }
            };
            let silence = async {
                while moved.swap(false, Relaxed) {
                    tokio::time::sleep(self.component.config.idle_timeout).await;
                }
            };
            tokio::select! {
                biased;
                lock = self.gateway.tripwire.until_locked(self.agent.as_deref()) => {
                    closing(CloseCode::Policy, Problem::from(lock).code.as_str())
                }
                () = self.upgrading.stop.cancelled() => closing(CloseCode::Restart, "the gateway is stopping"),
                last = up => last,
                last = down => last,
                () = silence => closing(CloseCode::Away, "idle"),
            }
        };
        let close = async |mut sink: futures_util::stream::SplitSink<Socket, Message>| {
            let _ = sink.send(Message::Close(last.clone())).await;
            sink.flush().await
        };
        let both = async { tokio::join!(close(to_client), close(to_server)) };
        tokio::time::timeout(CLOSE_TIME, both).await.ok().map(drop)
    }
}
