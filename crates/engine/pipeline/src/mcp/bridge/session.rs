//! One client's session, which outlasts its connections to the server.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use http::HeaderValue;
use parking_lot::Mutex;
use thymus_core::QuotaPermit;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::{QUEUED, sse, stdio};
use crate::mcp::{Object, SessionId};
use crate::{Component, Refusal};

pub(super) struct Session {
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// Takes the messages that belong to no call.
    unasked: mpsc::Sender<Object>,
    /// Those messages, which wait here until the client has a stream for them.
    inbox: Arc<tokio::sync::Mutex<mpsc::Receiver<Object>>>,
    ended: CancellationToken,
    used_at: Mutex<Instant>,
    _place: QuotaPermit,
}

impl Session {
    pub fn new(place: QuotaPermit) -> Self {
        let (unasked, inbox) = mpsc::channel(QUEUED);
        Self {
            connection: tokio::sync::Mutex::default(),
            unasked,
            inbox: Arc::new(inbox.into()),
            ended: CancellationToken::new(),
            used_at: Instant::now().into(),
            _place: place,
        }
    }

    pub fn touch(&self) {
        *self.used_at.lock() = Instant::now();
    }

    pub fn used_at(&self) -> Instant {
        *self.used_at.lock()
    }

    /// Ends its stream.
    pub fn end(&self) {
        self.ended.cancel();
    }

    /// Whether its server has given no result yet.
    pub fn has_only_refused(&self) -> bool {
        let connection = self.connection.try_lock();
        connection.is_ok_and(|it| it.as_ref().is_none_or(|it| it.has_only_refused()))
    }

    /// The messages that belong to no call, unless another stream has them.
    pub fn listen(self: Arc<Self>) -> Option<impl Stream<Item = Object> + Send> {
        let inbox = self.inbox.clone().try_lock_owned().ok()?;
        let ended = self.ended.clone().cancelled_owned();
        let messages = stream::unfold((inbox, self), async |(mut inbox, session)| {
            Some((inbox.recv().await?, (inbox, session)))
        });
        Some(messages.take_until(ended))
    }

    /// The open connection, or a new one that has been sent the handshake that `id` stands for.
    pub async fn connect(
        &self,
        component: &Arc<Component>,
        login: Option<&HeaderValue>,
        id: Option<&SessionId>,
    ) -> Result<Arc<Connection>, Refusal> {
        let mut current = self.connection.lock().await;
        let connection = match current.as_ref().filter(|open| !open.is_closed()) {
            Some(open) => open.clone(),
            None => {
                let transport = match component.config.command.is_empty() {
                    true => sse::connect(component, login).await?,
                    false => stdio::spawn(&component.config)?,
                };
                let unasked = self.unasked.clone();
                let greeting = id.and_then(SessionId::params);
                // It is kept at once, so that a caller who leaves does not undo a slow start.
                current
                    .insert(Connection::start(transport, unasked, greeting))
                    .clone()
            }
        };
        drop(current);
        connection.until_greeted().await?;
        Ok(connection)
    }
}
