//! Keeps private keys, seed phrases and Neo4j identifiers from leaving for a public address.
//!
//! `address` says where a component is, and `reader` scans a body. The end of a body is held back
//! until what follows it has been scanned too, so that no part of a secret leaves before it is found.

mod address;
mod reader;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::stream::try_unfold;
use http::{HeaderMap, Request};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use thymus_privacy::Scanner;
use tokio::time::timeout;
use tower::BoxError;

pub(crate) use self::address::Exposure;
use self::reader::{OVERLAP, Reader, WINDOW};
use crate::{Body, Refusal, whole};

/// A sender of a body with no stated length may be waiting for a reply after this much silence.
const SILENCE: Duration = Duration::from_secs(1);

static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::keys_only);

/// Why a request may not leave.
#[derive(Clone, Debug, PartialEq)]
enum Leak {
    /// Where it was found, and by which rule.
    Found(&'static str, Cow<'static, str>),
    Unreadable,
}

impl From<Leak> for Refusal {
    fn from(leak: Leak) -> Self {
        const TRUST: &str = "If the component is your own, set `public: false` on it";
        match leak {
            Leak::Found(place, rule) => Self::Withheld(
                "sensitive",
                403,
                format!(
                    "the request's {place} holds a secret ({rule}), and the component's address is \
                     public; leave the secret out. {TRUST}"
                ),
            ),
            Leak::Unreadable => Self::Withheld(
                "unreadable",
                415,
                format!(
                    "the request cannot be scanned for secrets, and the component's address is \
                     public; send it plain, or as sound gzip or deflate of up to 256 MiB. {TRUST}"
                ),
            ),
        }
    }
}

fn find(place: &'static str, bytes: &[u8]) -> Result<(), Leak> {
    match SCANNER.find_in_bytes(bytes) {
        None => Ok(()),
        Some(finding) if finding.rule == "unreadable" => Err(Leak::Unreadable),
        Some(finding) => Err(Leak::Found(place, finding.rule)),
    }
}

/// Scans the request's head, except for the header that authenticates the call to the component.
fn find_in_head(rest: &str, headers: &HeaderMap) -> Result<(), Leak> {
    find("URL", rest.as_bytes())?;
    let mut scanned = headers.iter().filter(|(name, _)| {
        let name = name.as_str();
        !(name == "authorization" || name.ends_with("api-key") || name.ends_with("apikey"))
    });
    scanned.try_for_each(|(_, value)| find("header", value.as_bytes()))
}

/// Holds the refusal, if a body was broken off for a secret after the call had begun.
#[derive(Default)]
pub(crate) struct LateRefusal(Option<Arc<Mutex<Option<Refusal>>>>);

impl LateRefusal {
    pub fn take(&self) -> Option<Refusal> {
        self.0.as_ref()?.lock().take()
    }
}

/// Scans the request's head and the beginning of its body, and has the rest scanned as it is sent.
/// `rest` is its path and query within the component.
pub(crate) async fn screen(
    request: &mut Request<Body>,
    rest: &str,
    exposure: &Exposure,
) -> Result<LateRefusal, Refusal> {
    let reader = find_in_head(rest, request.headers()).and_then(|()| {
        let has_body = !request.body().is_end_stream();
        has_body.then(|| Reader::new(request.headers())).transpose()
    });
    let reader = match reader {
        Ok(Some(reader)) => reader,
        Err(leak) if exposure.is_public().await => return Err(leak.into()),
        _ => return Ok(LateRefusal::default()),
    };
    let body = std::mem::take(request.body_mut());
    let mut upload = Upload {
        is_open_ended: body.size_hint().exact().is_none(),
        body: Some(body),
        reader: Some(reader),
        exposure: exposure.clone(),
        held: BytesMut::new(),
        cleared: VecDeque::new(),
    };
    upload.clear_more().await?;
    if upload.body.is_none() && !upload.is_open_ended && upload.cleared.iter().all(Frame::is_data) {
        let data = upload.cleared.pop_front().map(Frame::into_data);
        *request.body_mut() = whole(data.and_then(Result::ok).unwrap_or_default());
        return Ok(LateRefusal::default());
    }
    let slot = Arc::<Mutex<_>>::default();
    let frames = try_unfold((upload, slot.clone()), |(mut upload, slot)| async move {
        while upload.cleared.is_empty() && upload.body.is_some() {
            if let Err(refusal) = upload.clear_more().await {
                *slot.lock() = Some(refusal);
                return Err(BoxError::from("the body was broken off"));
            }
        }
        let frame = upload.cleared.pop_front();
        Ok(frame.map(|frame| (frame, (upload, slot))))
    });
    *request.body_mut() = StreamBody::new(frames).boxed_unsync();
    Ok(LateRefusal(Some(slot)))
}

/// Scans one whole message, such as a WebSocket's.
pub(crate) async fn screen_message(message: &[u8], exposure: &Exposure) -> Result<(), Refusal> {
    if exposure.is_known_private() {
        return Ok(());
    }
    match find("message", message) {
        Err(leak) if exposure.is_public().await => Err(leak.into()),
        _ => Ok(()),
    }
}

/// A body on its way out.
struct Upload {
    /// None once it has ended.
    body: Option<Body>,
    is_open_ended: bool,
    /// None once the component has turned out to be private.
    reader: Option<Reader>,
    exposure: Exposure,
    held: BytesMut,
    cleared: VecDeque<Frame<Bytes>>,
}

impl Upload {
    /// Reads until there is a window's worth, or the sender stops, and clears what may be sent.
    async fn clear_more(&mut self) -> Result<(), Refusal> {
        let (mut kept, mut trailers) = (0, None);
        while let Some(body) = &mut self.body {
            let next = if self.is_open_ended {
                let Ok(next) = timeout(SILENCE, body.frame()).await else {
                    break;
                };
                next
            } else {
                body.frame().await
            };
            let next = next.transpose().map_err(|_| Refusal::Broken)?;
            let has_ended = next.is_none() || body.is_end_stream();
            match next.map(Frame::into_data) {
                Some(Ok(data)) => {
                    self.check(|reader| reader.feed(&data)).await?;
                    self.held.extend_from_slice(&data);
                }
                Some(Err(frame)) => {
                    if let Some(headers) = frame.trailers_ref() {
                        self.check(|_| find_in_head("", headers)).await?;
                    }
                    trailers = Some(frame);
                }
                None => {}
            }
            if has_ended || trailers.is_some() {
                self.body = None;
            } else if self.reader.as_ref().is_none_or(Reader::is_between_messages) {
                break;
            } else if self.held.len() >= WINDOW + OVERLAP {
                kept = OVERLAP;
                break;
            }
        }
        self.check(Reader::scan).await?;
        let data = self.held.split_to(self.held.len() - kept).freeze();
        let data = (!data.is_empty()).then(|| Frame::data(data));
        self.cleared.extend(data.into_iter().chain(trailers));
        Ok(())
    }

    /// A name is looked up only once something has been found.
    async fn check(
        &mut self,
        scan: impl FnOnce(&mut Reader) -> Result<(), Leak>,
    ) -> Result<(), Refusal> {
        if let Some(Err(leak)) = self.reader.as_mut().map(scan) {
            if self.exposure.is_public().await {
                return Err(leak.into());
            }
            self.reader = None;
        }
        Ok(())
    }
}
