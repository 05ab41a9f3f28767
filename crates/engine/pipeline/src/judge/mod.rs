//! Decides whether a response is the component's failure: by its status, by gRPC's, or by an MCP or
//! A2A error inside a 200. It only observes, and never delays a byte.

mod rpc;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::time::SystemTime;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use http_body::Frame;
use thymus_breaker::Outcome;
use thymus_http::{EventParser, Framing};

use self::rpc::Verdict;
use crate::{FAILURE_HEADER, REFUSAL_HEADER, is_grpc};

/// The most of a JSON body that is looked into. A larger one counts as a success.
pub(crate) const MOST_BYTES: usize = 1 << 20;

pub(crate) enum Judge {
    Known(Outcome),
    /// It is a success if it comes whole.
    Opaque,
    /// Its first piece, and all of it if there is more than one.
    Json {
        first: Bytes,
        all: Vec<u8>,
        gzip: bool,
        counts_errors: bool,
    },
    Events {
        parser: EventParser,
        subscription: bool,
        counts_errors: bool,
    },
    Grpc,
}

/// The last message that ended in a piece of an event stream.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Heard {
    Nothing,
    /// A request of the server's.
    Question,
    Other,
}

impl Judge {
    /// `counts_errors` makes a failure of an error that a tool reports itself.
    pub fn new(
        method: &Method,
        status: StatusCode,
        headers: &HeaderMap,
        counts_errors: bool,
    ) -> Self {
        let text = |name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let kind = text(header::CONTENT_TYPE)
            .split(';')
            .next()
            .unwrap_or_default()
            .trim();
        let encoding = text(header::CONTENT_ENCODING);
        match status.as_u16() {
            _ if headers.contains_key(REFUSAL_HEADER) => Self::Known(Outcome::Ignored),
            200..300 if headers.contains_key(FAILURE_HEADER) => Self::Known(failure(headers)),
            200..300 if is_grpc(headers) => grpc_outcome(headers).map_or(Self::Grpc, Self::Known),
            200..300 if kind.eq_ignore_ascii_case("text/event-stream") => Self::Events {
                parser: EventParser::new(Framing::ServerSentEvents),
                subscription: method == Method::GET,
                counts_errors,
            },
            200..300 if is_json(kind) && matches!(encoding, "" | "identity" | "gzip") => {
                Self::Json {
                    first: Bytes::new(),
                    all: Vec::new(),
                    gzip: encoding == "gzip",
                    counts_errors,
                }
            }
            ..400 => Self::Opaque,
            // 501 and 505 answer a request that the component was never meant to serve.
            429 | 500 | 502..=504 | 506.. => Self::Known(failure(headers)),
            _ => Self::Known(Outcome::Success),
        }
    }

    pub fn see(&mut self, frame: &Frame<Bytes>) -> Heard {
        let mut heard = Heard::Nothing;
        let known = match (&mut *self, frame.data_ref()) {
            (Self::Grpc, None) => frame.trailers_ref().and_then(grpc_outcome),
            (
                Self::Events {
                    parser,
                    subscription: false,
                    counts_errors,
                },
                Some(data),
            ) => parser.events(data).find_map(|event| {
                let verdict = rpc::verdict(&event.data);
                heard = match verdict {
                    Some(Verdict::Question) => Heard::Question,
                    _ => Heard::Other,
                };
                verdict?.outcome(*counts_errors)
            }),
            (Self::Json { first, all, .. }, Some(data)) => {
                if first.len() + all.len() + data.len() > MOST_BYTES {
                    *self = Self::Opaque;
                } else if first.is_empty() && all.is_empty() {
                    *first = data.clone();
                } else {
                    all.extend_from_slice(&std::mem::take(first));
                    all.extend_from_slice(data);
                }
                None
            }
            _ => None,
        };
        if let Some(outcome) = known {
            *self = Self::Known(outcome);
        }
        heard
    }

    pub fn so_far(&self) -> Option<Outcome> {
        match self {
            Self::Known(outcome) => Some(*outcome),
            _ => None,
        }
    }

    pub fn at_end(&mut self) -> Outcome {
        let outcome = match self {
            Self::Known(outcome) => Some(*outcome),
            Self::Json {
                first,
                all,
                gzip,
                counts_errors,
            } => {
                let body = if all.is_empty() { &first[..] } else { all };
                let verdict = match gzip {
                    true => rpc::verdict(&unzipped(body)),
                    false => rpc::verdict(body),
                };
                verdict.and_then(|verdict| verdict.outcome(*counts_errors))
            }
            Self::Events {
                parser,
                counts_errors,
                ..
            } => parser
                .finish()
                .and_then(|event| rpc::verdict(&event.data)?.outcome(*counts_errors)),
            // gRPC always ends with a status.
            Self::Grpc => Some(Outcome::FAILURE),
            Self::Opaque => None,
        };
        let outcome = outcome.unwrap_or(Outcome::Success);
        *self = Self::Known(outcome);
        outcome
    }

    pub fn is_stream(&self) -> bool {
        matches!(self, Self::Events { .. } | Self::Grpc)
    }

    /// Whether it is a stream that answers no one request.
    pub fn is_subscription(&self) -> bool {
        matches!(
            self,
            Self::Events {
                subscription: true,
                ..
            }
        )
    }
}

fn is_json(kind: &str) -> bool {
    kind.as_bytes()
        .last_chunk::<4>()
        .is_some_and(|end| end.eq_ignore_ascii_case(b"json"))
}

pub(crate) fn unzipped(body: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    // What cannot be unpacked is no JSON, and so no error of MCP's.
    let _ = flate2::read::GzDecoder::new(body)
        .take(MOST_BYTES as u64)
        .read_to_end(&mut plain);
    plain
}

fn grpc_outcome(headers: &HeaderMap) -> Option<Outcome> {
    Some(match headers.get("grpc-status")?.as_bytes() {
        // Unknown, deadline exceeded, resource exhausted, internal, unavailable and data loss.
        b"2" | b"4" | b"8" | b"13" | b"14" | b"15" => failure(headers),
        _ => Outcome::Success,
    })
}

fn failure(headers: &HeaderMap) -> Outcome {
    Outcome::Failure {
        retry_after: thymus_http::retry_after(headers, SystemTime::now()),
    }
}
