//! A session that once held a secret stays local, on every replica.

use serde_json::json;
use thymus_testbed::Kafka;

use crate::harness::*;

#[test]
fn a_session_is_marked_on_every_replica_before_its_answer_is_released() {
    let (bus, home, cloud) = (Bus::shared(), Model::start(), Model::start());
    let config = bus.config(json!({"backends": [home.local(), cloud.cloud()]}));
    let (first, second, key) = (router(&config), router(&config), private_key().0);
    let hard = |router, prompt: &str, session: &str| {
        chat(router, prompt, &[("session", session), ("kind", "code")])
    };
    for session in (0..30).map(|number| format!("chat {number}")) {
        assert_eq!(hard(&second, "Before", &session).backend(), "cloud");
        assert_eq!(hard(&first, &key, &session).backend(), "home");
        let later = hard(&second, "After", &session);
        assert_eq!(later.backend(), "home");
        assert_holds(later.header("x-thymus-reasons"), "session held a secret");
    }

    drop((first, second));
    let _restarted = router(&config);
    bus.send(json!({"id": "later", "prompt": "After", "kind": "code", "session": "chat 7"}));
    assert_eq!(bus.results().of("later")["route"]["backend"], "home");
    assert_eq!(cloud.prompts(), ["Before"; 30]);
}

#[test]
fn while_kafka_is_down_sessions_fail_closed() {
    let mut kafka = Kafka::start().unwrap();
    let (bus, home, cloud) = (Bus::on(&kafka), Model::start(), Model::start());
    let backends = [home.local(), cloud.cloud()];
    let router = router(&bus.config(json!({"backends": backends, "call_wait": "1s"})));
    kafka.kill();

    let unsure = chat(&router, "Unsure", &[("session", "a"), ("kind", "code")]);
    assert_eq!(unsure.backend(), "home");
    // Its answer could be quoted on a replica that never heard of the mark.
    let secret = chat(&router, private_key().0, &[("session", "b")]);
    assert_eq!(secret.refusal(), (503, "unavailable"));
    assert_eq!(
        chat(&router, "Free", &[("kind", "code")]).backend(),
        "cloud"
    );
    assert_eq!(home.prompts(), ["Unsure"]);

    kafka.restart().unwrap();
    until("the cloud to be used again", || {
        chat(&router, "Sure", &[("session", "a"), ("kind", "code")]).backend() == "cloud"
    });
}
