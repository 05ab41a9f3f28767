//! What Slack, PagerDuty and a plain receiver are told.

use std::sync::atomic::Ordering::SeqCst;

use base64::prelude::*;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::*;

const HUD: &str = "https://thymus.example/";

struct Channels {
    slack: Inbox,
    pagerduty: Inbox,
    webhook: Inbox,
    key: String,
    key_file: NamedTempFile,
}

impl Channels {
    fn start() -> Self {
        let key = format!("whsec_{}", BASE64_STANDARD.encode(fresh_token()));
        let [slack, pagerduty, webhook] = [(); 3].map(|()| Inbox::start());
        Self {
            slack,
            pagerduty,
            webhook,
            key_file: temp_file(&key),
            key,
        }
    }

    /// Slack gets the events that are `chosen`, and the others get the usual ones.
    fn config(&self, chosen: &[&str]) -> Value {
        let key = self.key_file.path();
        json!({"notifications": {"hud_url": HUD, "channels": [
            {"name": "team", "kind": "slack", "url": self.slack.url, "events": chosen},
            {"name": "on-call", "kind": "pagerduty", "url": self.pagerduty.url, "key_file": key},
            {"name": "audit", "kind": "webhook", "url": self.webhook.url, "key_file": key},
        ]}})
    }
}

fn pause(checked: &Checked, agent: &str) -> String {
    let request = json!({"id": "task-Lyon", "agent": agent, "question": "Capital of France?", "answer": format!("It is Lyon, {}.", fresh_token())});
    checked.verifier.post("/v1/verify", &request).json["review_id"].string()
}

#[test]
fn a_review_is_announced_recalled_and_closed_with_none_of_its_content() {
    let channels = Channels::start();
    let config = with(
        channels.config(&["review"]),
        json!({"verifier": {"expire_after": "16s"}}),
    );
    let checked = Checked::start(|_| config);
    let id = pause(&checked, "<!channel>");
    let types = ["review.waiting", "review.expiring", "review.expired"];
    assert_eq!(channels.webhook.each(3, "/type"), types);
    assert_eq!(
        channels.pagerduty.each(3, "/event_action"),
        ["trigger", "trigger", "resolve"]
    );
    assert_eq!(
        channels.pagerduty.each(3, "/dedup_key"),
        vec![format!("thymus-review-{id}"); 3]
    );
    let (link, texts) = (
        format!("{HUD}#/reviews/{id}"),
        channels.slack.each(3, "/text"),
    );
    assert_eq!(channels.pagerduty.each(3, "/links/0/href")[0], link);
    assert_holds_all(
        &texts[0],
        &["&lt;!channel&gt; waits for review", &format!("<{link}|")],
    );
    let all =
        json!([&channels.slack, &channels.pagerduty, &channels.webhook].map(|it| it.posts(3)));
    assert_lacks(&all, &["Lyon", "France"]);
    assert_lacks(&checked.verifier.process.log(), &[&channels.key]);
    assert_metrics_are_in_the_manual(&checked.verifier);
}

#[test]
fn a_notification_outlasts_an_outage_and_its_sender_and_delays_no_other_channel() {
    let channels = Channels::start();
    channels.pagerduty.is_down.store(true, SeqCst);
    let mut checked = Checked::start(|_| channels.config(&["amber"]));
    let id = pause(&checked, "billing");
    checked
        .verifier
        .until_logged("channel on-call: it answered 503");
    checked.ok(&format!(
        "review reject {id} --reviewer on-duty --reason Lyon"
    ));
    assert_eq!(
        channels.webhook.each(2, "/type"),
        ["review.waiting", "review.rejected"]
    );
    checked.verifier.process.kill();
    channels.pagerduty.is_down.store(false, SeqCst);
    let _another = start("verifier", &checked.config);
    assert_eq!(
        channels.pagerduty.each(2, "/event_action"),
        ["trigger", "resolve"]
    );
    assert_eq!(
        channels.pagerduty.each(2, "/payload/summary")[1],
        "An answer of billing was rejected by on-duty."
    );
    assert!(channels.slack.posts(0).is_empty());
}

#[test]
fn a_flood_of_one_agents_reviews_pages_twenty_times_and_hides_no_others() {
    let channels = Channels::start();
    let checked = Checked::start(|_| channels.config(&[]));
    let first = pause(&checked, "busy");
    (1..25).for_each(|_| _ = pause(&checked, "busy"));
    pause(&checked, "quiet");
    let count = |posts, agent: &str| {
        channels
            .webhook
            .each(posts, "/data/subject")
            .iter()
            .filter(|it| *it == agent)
            .count()
    };
    until("the other agent's", || count(21, "quiet") == 1);
    assert_eq!(count(21, "busy"), 20);
    checked.ok(&format!("review reject {first}"));
    assert_eq!(
        count(23, "busy"),
        22,
        "one has ended, and the next has its place"
    );
}

#[test]
fn alerts_lockdowns_and_actions_are_raised_and_resolved_and_a_drill_pages_nobody() {
    let (channels, bus, tool) = (Channels::start(), Bus::in_memory(), Tool::start());
    let config = with(
        channels.config(&["drill"]),
        json!({"gateway": {"components": [tool.component("ledger")]}}),
    );
    let all = start_dev(&bus.config_with(config), |it| {
        it.args(["--kafka", &bus.bootstrap])
    });
    let url = |service, path: &str| format!("http://{}{path}", all.addr_of(service).unwrap());
    let order = |args: &str, posts| {
        let ran =
            Ran::of(aimed_at(&all, "any", args).env("THYMUS_URL", url("console", ""))).exits(0);
        channels.pagerduty.posts(posts);
        ran
    };
    order("lockdown drill", 0);
    assert_holds(&channels.slack.each(2, "/text")[0], "Drill: Lockdown");
    order("breaker open ledger --reason test", 1);
    order("breaker close ledger --reason test", 2);
    order("agent enroll billing", 2);
    until("a call that waits", || {
        Answer::to(post(&url("gateway", "/ledger/pay")).header("x-thymus-agent", "billing")).status
            == 409
    });
    let waiting = channels.webhook.each(3, "/data/id")[2].string();
    order(&format!("agent approve {waiting}"), 4);
    order("lockdown engage --reason test", 5);
    order("lockdown lift --reason test", 6);
    let types = [
        "amber.raised",
        "amber.cleared",
        "action.waiting",
        "action.approved",
        "lockdown.engaged",
        "lockdown.lifted",
    ];
    assert_eq!(channels.webhook.each(6, "/type"), types);
    assert_eq!(
        channels.pagerduty.each(6, "/event_action"),
        ["trigger", "resolve"].repeat(3)
    );
    assert!(
        channels
            .pagerduty
            .each(6, "/dedup_key")
            .chunks(2)
            .all(|pair| pair[0] == pair[1])
    );
}

mod outside {
    use super::*;

    #[test]
    fn the_standard_webhooks_library_accepts_the_signature() {
        let channels = Channels::start();
        let checked = Checked::start(|_| channels.config(&[]));
        pause(&checked, "caissière");
        python(
            "webhook.py",
            json!({"key": channels.key, "post": channels.webhook.posts(1)[0]}),
        );
    }
}
