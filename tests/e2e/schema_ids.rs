//! Records that name their schema in a header, or that are JSON in the registry's framing.

use std::sync::{Arc, Mutex};

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, routing};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::harness::*;

const GUID: &str = "00000000-0000-4000-8000-00000000000";

/// Stands in for Confluent's registry, since Apicurio 2.1 has no GUIDs. It keeps the headers of each
/// lookup, and a schema's id is its place among `schemas`.
fn registry(schemas: Vec<Value>) -> (String, Arc<Mutex<Vec<HeaderMap>>>) {
    let (schemas, seen) = (
        Arc::new(Mutex::new(schemas)),
        Arc::<Mutex<Vec<_>>>::default(),
    );
    let described = |schema: &Value, id: usize| {
        Json(with(
            schema.clone(),
            json!({"id": id, "guid": format!("{GUID}{id}")}),
        ))
    };
    let (known, noted) = (schemas.clone(), seen.clone());
    let look_up = move |Path((_, id)): Path<(String, String)>, headers| async move {
        noted.lock().unwrap().push(headers);
        let id: usize = id.trim_start_matches(GUID).parse().unwrap();
        let found = known
            .lock()
            .unwrap()
            .get(id - 1)
            .map(|it| described(it, id));
        found.ok_or((
            StatusCode::NOT_FOUND,
            r#"{"error_code":40403,"message":"no"}"#,
        ))
    };
    let register = move |body: String| async move {
        let mut schemas = schemas.lock().unwrap();
        schemas.push(body.parse().unwrap());
        described(&schemas[schemas.len() - 1], schemas.len())
    };
    let routes = axum::Router::new()
        .route("/schemas/{by}/{id}", routing::get(look_up))
        .route("/subjects/{subject}/versions", routing::post(register));
    (host(routes), seen)
}

fn send(bus: &Bus, key: &str, header: &[u8], value: &[u8]) {
    let (topic, header) = (
        bus.name("router.tasks"),
        Header {
            key: "__value_schema_id",
            value: Some(header),
        },
    );
    bus.publish(
        BaseRecord::to(&topic)
            .key(key.as_bytes())
            .payload(value)
            .headers(OwnedHeaders::new().insert(header)),
    );
}

#[test]
fn a_headers_schema_follows_its_record_into_parking_and_the_dead_letters() {
    let fields = ["id", "prompt"].map(|name| json!({"name": name, "type": "string"}));
    let (url, _) = registry(vec![
        json!({"schema": json!({"type": "record", "name": "Task", "fields": fields}).to_string()}),
    ]);
    let (bus, model) = (Bus::in_memory(), Model::unplugged());
    let _router = router(&with(
        bus.config(model.alone()),
        json!({"schema_registry": {"url": url}}),
    ));
    // As in Avro, a text follows twice its length.
    let task = b"\x0cparked\x04Hi";
    send(&bus, "parked", &[0, 0, 0, 0, 1], task);
    send(&bus, "unknown", &[0, 0, 0, 0, 9], task);
    send(&bus, "garbled", &[7; 900], task);
    let mut letters = bus.read("dead-letters");
    let unknown = &letters.find(|it| it.key == "unknown").headers;
    assert_eq!(
        [&unknown["thymus-code"], &unknown["__value_schema_id"]],
        ["unknown_schema", "\0\0\0\0\t"]
    );
    assert_holds(
        &letters.find(|it| it.key == "garbled").headers["thymus-reason"],
        "holds no schema id",
    );
    bus.first("internal.router.parked.any-small");
    model.plug_in();
    assert_eq!(bus.results().of("parked")["output"], "re: Hi");
}

#[test]
fn framed_json_needs_no_registry() {
    let (bus, _model, _router) = routed(Bus::in_memory());
    bus.send_bytes(
        "router.tasks",
        None,
        b"\0\0\0\0\x01{\"id\": \"framed\", \"prompt\": \"Hi\"}",
    );
    assert_eq!(bus.results().of("framed")["status"], "completed");
}

mod outside {
    use super::*;

    #[test]
    fn every_framing_of_confluents_serializers_is_read_with_a_token_from_the_provider() {
        let (bus, model, identity) = (Bus::in_memory(), Model::start(), Identity::shared());
        let ((url, lookups), secret) = (registry(Vec::new()), temp_file(&identity.secret));
        let oauth = json!({
            "token_url": identity.token_url(), "client_id": "kafka", "client_secret_file": secret.path(),
            "extensions": {"logicalCluster": "lsrc-1"},
        });
        let _router = router(&with(
            bus.config(model.alone()),
            json!({"schema_registry": {"url": url, "oauth": oauth}}),
        ));
        let token_of_last_lookup = || {
            let headers = lookups.lock().unwrap().pop().unwrap();
            assert_eq!(headers["target-sr-cluster"], "lsrc-1");
            headers["authorization"].to_str().unwrap().to_owned()
        };
        python(
            "serializers.py",
            json!({"registry": url, "bootstrap": bus.bootstrap, "topic": bus.name("router.tasks")}),
        );
        bus.assert_completed(4);
        let first = token_of_last_lookup();
        std::thread::sleep(std::time::Duration::from_secs(Identity::TOKEN_SECONDS));
        send(&bus, "late", &[0, 0, 0, 0, 9], b"x");
        bus.first("dead-letters");
        assert!(first.starts_with("Bearer eyJ") && first != token_of_last_lookup());
    }
}
