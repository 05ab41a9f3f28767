//! The decoy HTTP API and the decoy PostgreSQL login.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;
use thymus_testbed::require;

use crate::harness::*;

#[test]
fn psql_at_the_ghost_database_is_refused_as_by_a_real_one_and_named() {
    let mut honey = Honey::start(|_| json!({}));
    let url = honey.plant("REPORTS", "--kind database", &[]);
    let guess = format!("postgres://admin:a-guess@{}/main", honey.sentinel.ghost());
    for (url, decoy, planted_at) in [
        (url, "REPORTS", json!("by hand")),
        (guess, "ghost", json!(null)),
    ] {
        assert_holds(&url, &honey.sentinel.ghost().to_string());
        let (pid, printed) = ended(
            require("psql", "postgresql-client")
                .unwrap()
                .args(["-X", "-w", "-c", "select 1", &url]),
        );
        assert_holds(&printed, "FATAL:  password authentication failed for user");
        let event = honey.lift_next(&[]);
        let map = &event["spatial_map"];
        let facts = json!([
            event["decoy"],
            event["sensor"],
            map["pid"],
            map["ip"],
            map["planted_at"]
        ]);
        assert_eq!(
            facts,
            json!([decoy, "ghost_postgres", pid, "127.0.0.1", planted_at])
        );
        assert_holds(&map["exe"], "psql");
    }
    assert_eq!(honey.status()["alerts"], json!([]));
}

#[test]
fn a_bare_probe_only_alerts_and_a_credential_locks_down() {
    let mut honey = Honey::start(|_| json!({"sentinel": {"quiet_after": "5s"}}));
    let (ghost, mut alerts) = (honey.sentinel.ghost(), honey.bus.read("alerts.amber"));
    let preview = Answer::to(get(&format!("http://{ghost}/admin?token=abc")));
    assert_eq!(preview.status, 401);
    assert!(!format!("{preview:?}").to_lowercase().contains("thymus"));
    for greeting in [&b""[..], b"\x16\x03\x01\x02\x00", b"\0\xFF\xFF\xFF"] {
        TcpStream::connect(ghost)
            .unwrap()
            .write_all(greeting)
            .unwrap();
    }
    let [raised, cleared] = [0, 1].map(|index| alerts.nth(index).json.clone());
    assert_eq!(
        json!([
            raised["component"],
            raised["state"],
            cleared["state"],
            cleared["id"]
        ]),
        json!(["decoy:ghost", "raised", "cleared", raised["id"]])
    );
    assert_holds(&raised["narrative"], &format!("pid {}", std::process::id()));
    assert_eq!(
        (
            metric(&honey.sentinel, "thymus_decoy_hits_total"),
            honey.bus.written("alerts.lockdown")
        ),
        (4.0, 0)
    );

    let value = honey.reveal("HONEY_TEST_KEY");
    for (decoy, request) in [
        (
            "ghost",
            get(&format!("http://{ghost}/")).bearer_auth("a-guess"),
        ),
        (
            "HONEY_TEST_KEY",
            post(&format!("http://{ghost}/login")).json(&json!({"password": value})),
        ),
    ] {
        assert_eq!(Answer::to(request).status, 401);
        let event = honey.lift_next(&[]);
        assert_eq!([&event["decoy"], &event["sensor"]], [decoy, "ghost_http"]);
    }
}
