//! A request on its way in, with what is known of it before anything is decided.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use thymus_fleet::tripwire::ScanResult;
use thymus_messages::limits::MESSAGE_BYTES;
use thymus_pipeline::{Body, Refusal, Target, whole};

use crate::Gateway;
use crate::body::{self, Read};
use crate::mcp::{self, Message};

/// The part of a request's body that has been read. It is still in the body too.
#[derive(Clone, Default)]
pub(crate) struct Ahead {
    pub bytes: Bytes,
    pub is_whole: bool,
    is_too_long: bool,
}

impl Ahead {
    pub fn whole(bytes: Bytes) -> Self {
        Self {
            bytes,
            is_whole: true,
            is_too_long: false,
        }
    }

    /// The whole body, or nothing.
    pub fn if_whole(&self) -> &[u8] {
        if self.is_whole { &self.bytes } else { b"" }
    }

    /// Reads the rest of `body`, unless it is longer than a message may be.
    pub async fn read_all(&mut self, body: &mut Body) -> Result<(), Refusal> {
        if self.is_whole || self.is_too_long {
            return Ok(());
        }
        match body::read_up_to(std::mem::take(body), MESSAGE_BYTES).await? {
            Read::Whole(bytes) => (*body, *self) = (whole(bytes.clone()), Self::whole(bytes)),
            Read::TooLong(again) => (*body, self.is_too_long) = (again, true),
        }
        Ok(())
    }
}

pub(crate) struct Inbound {
    pub request: Request<Body>,
    pub ahead: Ahead,
    /// An error if the request held a decoy, or could not be read.
    pub scan: Result<ScanResult, Refusal>,
    /// Set if it is MCP.
    pub message: Option<Arc<Message>>,
}

impl Gateway {
    /// Searches for decoys before any refusal, since a decoy counts whoever presents it.
    pub(crate) async fn screen(&self, request: Request<Incoming>, goes_nowhere: bool) -> Inbound {
        let suspect = |head: &_| self.suspect(head);
        let (request, scan) = self
            .tripwire
            .screen_and_keep(request, goes_nowhere, suspect)
            .await;
        let (bytes, is_whole) = request.body().ahead();
        Inbound {
            ahead: Ahead {
                bytes: bytes.clone(),
                is_whole,
                is_too_long: false,
            },
            request: request.map(BodyExt::boxed_unsync),
            scan: scan.map_err(Refusal::from),
            message: None,
        }
    }
}

impl Inbound {
    /// Finds the MCP message that it holds. `may_read` allows waiting for a long one.
    pub async fn identify(&mut self, target: Option<&Target>, may_read: bool) {
        if self.request.method() != Method::POST {
            return;
        }
        let is_declared = target.is_none_or(mcp::is_declared_endpoint);
        let is_expected = is_declared || mcp::has_its_headers(self.request.headers());
        if is_expected && may_read && !self.ahead.is_whole && self.scan.is_ok() {
            let mut read = Box::pin(self.ahead.read_all(self.request.body_mut())).await;
            if is_declared && self.ahead.is_too_long {
                read = Err(Refusal::mcp_message_too_large());
            }
            if let (Err(refusal), Ok(scan)) = (read, &self.scan) {
                let decoy = scan.clone().verdict().await.err();
                self.scan = Err(decoy.map_or(refusal, Refusal::from));
            }
        }
        self.message = Message::read(self.ahead.if_whole(), is_expected).map(Arc::new);
    }
}
