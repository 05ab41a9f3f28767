//! Stands in for Slack, PagerDuty or a receiver of webhooks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Map, Value, json};

use super::{host, until};

pub struct Inbox {
    pub url: String,
    /// While it is set, posts are refused and not kept.
    pub is_down: Arc<AtomicBool>,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Inbox {
    pub fn start() -> Self {
        let (is_down, posts) = (
            Arc::<AtomicBool>::default(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let (down, kept) = (is_down.clone(), posts.clone());
        let take = move |headers: HeaderMap, body: String| async move {
            if down.load(SeqCst) {
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            let headers = headers
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
            let json: Value = body.parse().unwrap();
            kept.lock()
                .unwrap()
                .push(json!({"headers": Map::from_iter(headers), "body": body, "json": json}));
            StatusCode::ACCEPTED
        };
        let url = host(axum::Router::new().fallback(take));
        Self {
            url,
            is_down,
            posts,
        }
    }

    /// Each post's `headers`, its `body` and that as `json`, once there are `count`.
    #[track_caller]
    pub fn posts(&self, count: usize) -> Vec<Value> {
        until(&format!("{count} posts"), || {
            self.posts.lock().unwrap().len() >= count
        });
        self.posts.lock().unwrap().clone()
    }

    /// What each of those has at `pointer` in its JSON.
    #[track_caller]
    pub fn each(&self, count: usize, pointer: &str) -> Vec<Value> {
        let pick = |post: &Value| post["json"].pointer(pointer).cloned().unwrap_or_default();
        self.posts(count).iter().map(pick).collect()
    }
}
