//! Chromium, the official MCP client, and the commands from a laptop. The first two's checks are in
//! `python/`.

use super::*;

impl Fleet {
    fn for_python(&self) -> Value {
        let Tokens {
            billing,
            support,
            viewer,
            responder,
            operator,
            ..
        } = &self.tokens;
        json!({
            "console": self.url("console", ""), "gateway": self.url("gateway", ""),
            "router": self.url("router", ""),
            "bootstrap": self.bus.bootstrap, "prefix": self.bus.name(""),
            "tokens": {
                "billing": billing, "support": support, "viewer": viewer, "responder": responder,
                "operator": operator,
            },
            "program": program(), "chromium": thymus_testbed::tools::chromium().unwrap(),
        })
    }
}

#[test]
fn commands_work_through_the_console_also_during_a_lockdown() {
    let fleet = Fleet::start(json!({}));
    let result = fleet.row("send --local --prompt Hello");
    assert_eq!(result["status"], "completed");
    assert_eq!(fleet.home.prompts(), vec!["Hello".to_owned()]);
    fleet.ok("honey plant key");
    fleet.ok("chaos http search --status 503 --dry-run");
    fleet.ok("lockdown engage --reason test");
    until("the lockdown", || {
        fleet.call(&fleet.tokens.billing, "ledger", 200) == 503
    });

    fleet.ok("honey list").prints("key");
    fleet.ok("breaker open ledger --reason test").prints("open");
    fleet.ok("breaker list --alerts").prints("ledger");
    assert_eq!(fleet.rows("review list"), [Value::Null; 0]);
    let printed = fleet.row("watch alerts.lockdown --count 1");
    assert_eq!(printed["by"], "on-call");
    fleet
        .ok("watch trace --exit-at-end")
        .prints("DECOY_CHANGED");
    assert_ne!(fleet.run("watch router.results --exit-at-end").code, 0);
    assert_eq!(fleet.get("/v1/health")["status"], "locked_down");
    fleet.ok("lockdown lift --reason test");
    until("the lift", || {
        fleet.call(&fleet.tokens.billing, "search", 200) == 200
    });
    for service in ["router", "gateway", "console"] {
        fleet.until("/v1/overview", |overview| {
            row(&overview["services"], "name", service).filter(|it| it["status"] == "healthy")
        });
    }
}

mod outside {
    use super::*;

    /// With THYMUS_SCREENSHOTS set to a folder, it leaves a picture of each page there.
    #[test]
    fn an_operator_sees_and_does_it_all_in_chromium() {
        let rule = json!({"name": "refunds", "metric": "refund_rate", "threshold": 0.1, "max_affected": 0});
        let (bus, proxy) = (
            Bus::shared(),
            thymus_testbed::kafka_proxy_config(1).unwrap(),
        );
        for topic in ["test.orders", "test.invoices"] {
            bus.create(topic, 1, &[]);
        }
        let fleet = Fleet::on(
            bus,
            json!({
                "chaos": {"kafka_proxy": proxy},
                "gateway": {"approval_wait": "0s"},
                "verifier": {"model": thymus_testbed::nli_model().unwrap()},
                "breaker": {"cool_down": "5m", "rules": [rule]},
                "router": {"budgets": [{"agent": "support", "daily_usd": 0.003}]},
            }),
        );
        fleet
            .home
            .script(|prompt| match prompt.split_once("Say: ") {
                Some((_, answer)) => Reply::Says(json!({"content": answer})),
                None => Reply::Echo,
            });
        python(
            "hud.py",
            with(fleet.for_python(), json!({"kafka_proxy": proxy["listen"]})),
        );
    }

    /// It has a broker of its own, which the script stops.
    #[test]
    fn the_hud_acts_on_what_it_shows_and_says_only_what_happened() {
        let halt = json!({"halt": {"components": ["search"]}});
        let rule = json!({
            "name": "refunds", "metric": "refund_rate", "threshold": 0.1, "max_affected": 0,
            "action": halt,
        });
        let kafka = thymus_testbed::Kafka::start().unwrap();
        let bus = Bus::on(&kafka);
        bus.create("orders", 1, &[]);
        let changes = json!({
            "breaker": {"rules": [rule]}, "playbooks": {"embeddings": false},
            "lab": {"mirror_topics": [bus.name("orders")]},
        });
        let fleet = Fleet::on(bus, changes);
        fleet
            .home
            .script(|prompt| match prompt.split_once("Say: ") {
                Some((_, message)) => Reply::Says(serde_json::from_str(message).unwrap()),
                None => Reply::Echo,
            });
        let pid = json!({"kafka_pid": kafka.process().pid()});
        python("hud_orders.py", with(fleet.for_python(), pid));
    }

    #[test]
    fn every_page_holds_a_thousand_agents_and_leads_from_an_alert_to_its_call() {
        let fleet = Fleet::on(Bus::shared(), json!({"playbooks": {"embeddings": false}}));
        python("hud_pages.py", fleet.for_python());
    }

    #[test]
    fn a_playbook_goes_to_production_and_meets_a_replay_in_chromium() {
        let fleet = Fleet::on(
            Bus::shared(),
            json!({
                "playbooks": {"embeddings": false},
                "breaker": {"consecutive_failures": 1000, "min_calls": 10_000},
            }),
        );
        python("hud_playbooks.py", fleet.for_python());
    }

    #[test]
    fn mcp_tools_change_real_traffic_over_both_transports() {
        let changes = json!({"playbooks": {"stage": "staging", "embeddings": false}});
        let fleet = Fleet::on(Bus::shared(), changes);
        // Its status tells the script which of the two has answered.
        fleet.backup.set_status(202);
        python("resilience.py", fleet.for_python());
        assert!(fleet.ledger.calls() >= 2 && fleet.backup.calls() >= 2);
        let id = &fleet.get("/v1/incidents")["incidents"];
        let incident = fleet.get(&format!(
            "/v1/incidents/{}",
            row(id, "title", "The breaker of ledger opened").unwrap()["id"].text()
        ));
        assert_holds(&incident["timeline"], "threshold 0.35");
    }
}
