//! A trial in which every call to a tool is captured, and answered by a mock or not at all.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response};
use thymus_faults::Dice;
use thymus_pipeline::{Answer, Body, Refusal, whole};
use thymus_sandbox::{Capture, Mocks, NO_TUNNEL, UNMATCHED};

use crate::session::{Last, Outbound, Session};

/// Past either, a trial's calls are refused and it has failed. So all that it did fits one record.
const MOST_CALLS: usize = 200;
const MOST_BYTES: usize = 1 << 20;

/// What stands in for the world.
pub struct Sandbox {
    /// The tools.
    pub mocks: Mocks,
    /// What a command may reach without the sandbox, as `NO_PROXY` names it: its models.
    pub direct: Vec<String>,
    /// Finds the credentials that no header's name gives away.
    pub is_secret: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

/// One trial's calls.
#[derive(Default)]
pub(crate) struct Audit {
    pub captures: Vec<Capture>,
    bytes: usize,
    pub has_overflowed: bool,
}

impl Audit {
    pub fn complaint() -> String {
        format!(
            "past the limit of {MOST_CALLS} calls, or {MOST_BYTES} bytes of their headers, in one case"
        )
    }
}

impl Sandbox {
    /// What sends a command's other HTTP calls here too, if it heeds them. `tools_url` ends in its ticket.
    pub(crate) fn proxy_variables(&self, tools_url: &str) -> Vec<(String, String)> {
        let (door, ticket) = tools_url
            .trim_start_matches("http://")
            .split_once('/')
            .unwrap_or_default();
        let proxies = ["http_proxy", "https_proxy", "all_proxy"]
            .map(|name| (name, format!("http://trial:{ticket}@{door}")));
        let both_cases = |(name, value): (&str, String)| {
            [
                (name.to_uppercase(), value.clone()),
                (name.to_owned(), value),
            ]
        };
        proxies
            .into_iter()
            .chain([
                ("no_proxy", self.direct.join(",")),
                ("node_use_env_proxy", "1".to_owned()),
            ])
            .flat_map(both_cases)
            .collect()
    }
}

impl Session {
    /// `tool` may be any name or host.
    pub(crate) async fn call_mock(
        &self,
        sandbox: &Sandbox,
        tool: &str,
        rest: &str,
        request: Request<Bytes>,
    ) -> Result<Response<Body>, Refusal> {
        let asked = thymus_sandbox::Request {
            method: request.method(),
            tool,
            rest,
            body: request.body(),
        };
        let capture = Capture::new(
            asked,
            crate::tap::headers(&request),
            &sandbox.mocks,
            &sandbox.is_secret,
        );
        let (label, found) = (
            capture.call.clone(),
            sandbox.mocks.answer(asked).zip(self.tools.get(tool)),
        );
        // It is on record before it is answered, in case the trial ends meanwhile.
        let index = {
            let mut audit = self.audit.lock();
            audit.bytes += serde_json::to_vec(&capture).map_or(MOST_BYTES, |bytes| bytes.len());
            audit.has_overflowed |= audit.captures.len() >= MOST_CALLS || audit.bytes > MOST_BYTES;
            if audit.has_overflowed {
                return Err(Refusal::Halted(Audit::complaint()));
            }
            audit.captures.push(capture);
            audit.captures.len() - 1
        };
        let answer = match found {
            _ if request.method() == Method::CONNECT => {
                Err(Refusal::Withheld("no_tunnel", 403, NO_TUNNEL.to_owned()))
            }
            None => Err(Refusal::Withheld("unmatched", 501, UNMATCHED.to_owned())),
            Some((response, remote)) => {
                let last = move || -> Answer {
                    Box::pin(std::future::ready(Ok(response.clone().map(whole))))
                };
                self.send(
                    Outbound {
                        remote,
                        request,
                        rest,
                        label,
                        key: Dice::new(0),
                        is_exposed: false,
                    },
                    Last::Local(Arc::new(last)),
                )
                .await
            }
        };
        if let Some(capture) = self.audit.lock().captures.get_mut(index) {
            capture.result = Some(answer.as_ref().map_or_else(
                |refusal| refusal.code().to_owned(),
                |response| response.status().as_str().to_owned(),
            ));
        }
        answer
    }
}
