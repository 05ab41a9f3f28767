//! Searches an HTTP request: its head at once, and its body before it is passed on.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Request, Uri, header};
use http_body::Body;
use thymus_decoys::{Findings, Stream, test_key};
use thymus_messages::{Sensor, json};
use thymus_runtime::Problem;
use thymus_runtime::auth::Denied;
use tower::BoxError;

use crate::tripwire::body::{AHEAD_BYTES, ScanResult, Screened};
use crate::tripwire::{DecoyHit, Suspect, Tripwire};

impl Tripwire {
    /// The decoys in a request's URL and headers.
    pub fn search_head(&self, uri: &Uri, headers: &HeaderMap) -> Vec<DecoyHit> {
        let (marks, mut findings) = (self.marks(), Findings::default());
        for (name, value) in headers {
            marks.search(value.as_bytes(), &mut findings);
            if test_key::is_in_header(name.as_str(), value.as_bytes()) {
                findings.add(marks.found(test_key::BY_NAME));
            }
        }
        let in_headers = findings.clone();
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        for part in [
            authority,
            uri.path_and_query().map_or("", |path| path.as_str()),
        ] {
            marks.search(part.as_bytes(), &mut findings);
        }
        if test_key::is_in_url(authority, uri.query().unwrap_or_default()) {
            findings.add(marks.found(test_key::BY_NAME));
        }
        let hit = |found| match in_headers.contains(&found) {
            true => DecoyHit::of(found, Sensor::Header),
            false => DecoyHit::of(found, Sensor::Url),
        };
        findings.iter().copied().map(hit).collect()
    }

    /// Acts on `hits`, if there are any. It fails if the request that held them must go no further.
    pub async fn weigh(
        self: &Arc<Self>,
        hits: Vec<DecoyHit>,
        suspect: impl FnOnce() -> Suspect,
    ) -> Result<(), Problem> {
        if hits.is_empty() {
            return Ok(());
        }
        self.trigger(hits, &suspect()).verdict().await
    }

    /// Checks the head, and a short body as a whole. It also checks the start of any body that
    /// `goes_nowhere`, since nothing else will read it. The rest is checked as it is read, and the
    /// returned scan result reports a hit there.
    pub async fn screen<B>(
        self: &Arc<Self>,
        request: Request<B>,
        goes_nowhere: bool,
        suspect: impl Fn(&Parts) -> Suspect,
    ) -> Result<(Request<Screened<B>>, ScanResult), Problem>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin,
    {
        let (request, scan) = self.screen_and_keep(request, goes_nowhere, suspect).await;
        Ok((request, scan?))
    }

    /// Like [`Self::screen`], but it also returns a request that it refuses, so that the refusal can
    /// take the form that its body asks for.
    pub async fn screen_and_keep<B>(
        self: &Arc<Self>,
        request: Request<B>,
        goes_nowhere: bool,
        suspect: impl Fn(&Parts) -> Suspect,
    ) -> (Request<Screened<B>>, Result<ScanResult, Problem>)
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin,
    {
        let (head, body) = request.into_parts();
        let in_head = self.search_head(&head.uri, &head.headers);
        let mut scan = self
            .weigh(in_head, || suspect(&head))
            .await
            .map(|()| ScanResult::default());
        let is_short = body
            .size_hint()
            .upper()
            .is_some_and(|bytes| bytes <= AHEAD_BYTES as u64);
        let mut body = Screened::new(body);
        if is_short || goes_nowhere {
            body.read_ahead().await;
        }
        if scan.is_ok() {
            let (hits, stream) = self.search_ahead(&head.headers, &body);
            scan = self.weigh(hits, || suspect(&head)).await.map(|()| {
                let watch = |stream| body.watch(self.clone(), stream, suspect(&head));
                stream.map(watch).unwrap_or_default()
            });
        }
        (Request::from_parts(head, body), scan)
    }

    /// Raises an alert for each decoy in a request that is refused as a web page's.
    pub async fn screen_stray<B>(self: &Arc<Self>, request: Request<B>)
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin,
    {
        let suspect = |head: &Parts| Suspect {
            may_be_page: true,
            ..self.sender(
                &head.headers,
                &head.extensions,
                Err(&Denied::Unauthenticated),
            )
        };
        let _ = self.screen(request, true, suspect).await;
    }

    /// The decoys in what has been read of a body, and if more is to come, how to go on.
    pub fn search_ahead<B>(
        &self,
        headers: &HeaderMap,
        body: &Screened<B>,
    ) -> (Vec<DecoyHit>, Option<Stream>) {
        let gzip = headers
            .get(header::CONTENT_ENCODING)
            .is_some_and(|name| name.as_bytes().to_ascii_lowercase().ends_with(b"gzip"));
        let (ahead, is_whole) = body.ahead();
        if is_whole && !gzip {
            let mut hits = self.search_message(ahead, Sensor::Body, || json::parse(ahead).ok());
            // This body is no task, so an `agent` in it need not be its sender.
            hits.iter_mut().for_each(|hit| hit.claimed_agent = None);
            return (hits, None);
        }
        let (mut stream, mut findings) = (Stream::new(gzip), Findings::default());
        stream.feed(ahead, is_whole, |bytes| {
            self.marks().search_body(bytes, &mut findings)
        });
        (
            DecoyHit::all(&findings, Sensor::Body),
            (!is_whole).then_some(stream),
        )
    }
}
