//! A task has tools, a format and a model, and its result has tool calls, at every entry point.

use futures_util::StreamExt;
use serde_json::{Value, json};
use thymus_proto::v1::router_client::RouterClient;
use thymus_proto::v1::stream_event::Event;
use thymus_proto::v1::{self, ChatMessage, OutcomeRequest};

use crate::grpc::connect;
use crate::harness::*;

const QUESTION: &str = "Is it warm in Oslo?";
const SCHEMA: &str = r#"{"type":"object","properties":{"city":{"type":"string"}}}"#;

fn tools() -> Value {
    let schema: Value = SCHEMA.parse().unwrap();
    json!([{"type": "function", "function": {"name": "weather", "parameters": schema}}])
}

fn call(id: &str, name: &str, arguments: Value) -> Value {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    json!({"id": id, "type": "function", "function": function})
}

/// Two calls at once. The first is signed, as Gemini signs its calls.
fn calls() -> Value {
    let signed = json!({"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}});
    json!([
        with(call("a", "weather", json!({"city": "Oslo"})), signed),
        call("b", "weather", json!({"city": "Bergen"})),
    ])
}

/// A model that answers the question with calls, and repeats anything else.
fn calling(model: Model) -> Model {
    model.script(|prompt| match prompt {
        QUESTION => Reply::Says(json!({"content": null, "tool_calls": calls()})),
        _ => Reply::Echo,
    });
    model
}

/// The conversation once both calls have their results.
fn second_turn(calls: &Value) -> Value {
    json!([
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "content": "", "tool_call_id": "a"},
        {"role": "tool", "content": "18", "tool_call_id": "b"},
    ])
}

fn sent(model: &Model) -> Vec<Value> {
    model.requests(|request| serde_json::from_slice(&request.body).unwrap())
}

#[test]
fn a_tool_loop_runs_over_kafka_through_parking_and_over_http() {
    let (bus, home, cloud) = (
        Bus::in_memory(),
        Model::start(),
        calling(Model::unplugged()),
    );
    let backends = [home.local(), cloud.cloud()];
    let router = bus.router(json!({"backends": backends, "park_after": "20ms"}));
    let asked = json!({
        "tools": tools(), "tool_choice": "required", "temperature": 0.5,
        "response_format": {"type": "json_object"},
    });
    let task = |more: Value| with(with(asked.clone(), json!({"model": "cloud"})), more);

    bus.send(task(json!({"id": "1", "prompt": QUESTION})));
    bus.until_written("internal.router.parked.limited", 1);
    cloud.plug_in();
    let first = bus.results().of("1");
    assert_has(
        &first,
        json!({"tool_calls": calls(), "finish_reason": "tool_calls", "route.backend": "cloud"}),
    );
    bus.send(task(
        json!({"id": "2", "messages": second_turn(&first["tool_calls"])}),
    ));
    assert_has(
        &bus.results().of("2"),
        json!({"output": "re: 18", "tool_calls": null}),
    );
    let posted = post(&router.url("/v1/tasks")).json(&task(json!({"prompt": QUESTION})));
    assert_eq!(Answer::to(posted).json["tool_calls"], calls());

    let sent = sent(&cloud);
    sent.iter().for_each(|body| assert_has(body, asked.clone()));
    assert_eq!(sent[1]["messages"], second_turn(&calls()));
    assert_eq!((sent.len(), home.calls()), (3, 0));
}

fn grpc_task(prompt: &str) -> v1::Task {
    let function = v1::FunctionDefinition {
        name: "weather".into(),
        parameters: SCHEMA.into(),
        ..Default::default()
    };
    v1::Task {
        prompt: prompt.into(),
        tools: vec![v1::Tool {
            function: Some(function),
            ..Default::default()
        }],
        ..Default::default()
    }
}

fn streamed(router: &thymus_testbed::Thymus, task: v1::Task) -> v1::TaskResult {
    let mut client = RouterClient::new(connect(router));
    let events = async { reply(client.stream(task)).await.collect::<Vec<_>>().await };
    match RUNTIME.block_on(events).pop().unwrap().unwrap().event {
        Some(Event::Result(result)) => result,
        last => panic!("{last:?}"),
    }
}

#[test]
fn a_tool_loop_runs_over_grpc_whole_or_streamed() {
    let model = calling(Model::start());
    let router = Bus::in_memory().router(model.alone());
    let mut client = RouterClient::new(connect(&router));
    let first = rpc(client.run(grpc_task(QUESTION)));
    let message = |role: &str, content: &str, call: &str| ChatMessage {
        role: role.into(),
        content: content.into(),
        tool_call_id: call.into(),
        ..Default::default()
    };
    let called = ChatMessage {
        tool_calls: first.tool_calls.clone(),
        ..message("assistant", "", "")
    };
    let format = v1::JsonSchema {
        name: "place".into(),
        schema: SCHEMA.into(),
        ..Default::default()
    };
    let second = v1::Task {
        messages: vec![
            message("user", QUESTION, ""),
            called,
            message("tool", "", "a"),
            message("tool", "18", "b"),
        ],
        model: "home".into(),
        tool_choice: "none".into(),
        temperature: Some(0.0),
        response_format: Some(v1::ResponseFormat {
            r#type: "json_schema".into(),
            json_schema: Some(format),
        }),
        ..grpc_task("")
    };
    assert_eq!(rpc(client.run(second.clone())).output(), "re: 18");
    assert_has(
        &sent(&model)[1],
        json!({
            "messages": second_turn(&calls()), "tools": tools(), "tool_choice": "none", "temperature": 0.0,
            "response_format.json_schema": {"name": "place", "schema": tools()[0]["function"]["parameters"]},
        }),
    );
    let wrong = v1::Task {
        temperature: Some(f64::NAN),
        ..second
    };
    assert_holds(rpc_error(client.run(wrong)).message(), "`temperature`");

    for (ending, whole) in [("tool_calls", first.tool_calls), ("length", Vec::new())] {
        model.script(move |_| {
            let piece = |call: Value| chunk(json!({"tool_calls": [call]}), None);
            let begun = json!({"index": 0, "function": {"arguments": r#"{"city":"#}});
            Reply::Events(vec![
                piece(with(calls()[0].clone(), begun)),
                piece(json!({"index": 0, "function": {"arguments": r#""Oslo"}"#}})),
                piece(with(calls()[1].clone(), json!({"index": 1}))),
                chunk(json!({}), Some(ending)),
                "[DONE]".into(),
            ])
        });
        assert_eq!(streamed(&router, grpc_task(QUESTION)).tool_calls, whole);
    }
}

#[test]
fn a_secret_in_any_new_place_stays_local_and_is_masked_in_the_shared_result() {
    let (bus, home, cloud) = (Bus::in_memory(), Model::start(), Model::start());
    let _router = bus.router(json!({"backends": [home.local(), cloud.cloud()]}));
    let (key, body) = private_key();
    let leaked = call("a", "deploy", json!({"host": "db-7", "key": key}));
    home.script(move |_| Reply::Says(json!({"tool_calls": [leaked]})));
    let schema = json!({"properties": {"key": {"default": key}}});
    let function = |more: Value| json!({"tools": [{"function": with(json!({"name": "f"}), more)}]});
    let extra = json!({"extra_json": json!({"signature": key}).to_string()});
    let places = [
        function(json!({"description": key})),
        function(json!({"parameters": schema})),
        function(json!({"parameters": schema.to_string()})),
        json!({"response_format": {"type": "json_schema", "json_schema": {"schema": schema.to_string()}}}),
        json!({"prompt": null, "messages": second_turn(&json!([with(calls()[1].clone(), extra)]))}),
    ];
    let mut results = bus.results();
    for (id, place) in places.into_iter().enumerate() {
        bus.send(with(
            json!({"id": id, "prompt": "Hi", "kind": "code"}),
            place,
        ));
        let result = results.of(&id.to_string());
        assert_has(
            &result,
            json!({"route.sensitive": true, "route.backend": "home"}),
        );
        assert_eq!(result["masked"][0]["field"], "tool_calls");
        assert_holds(&result["tool_calls"][0]["function"]["arguments"], "db-7");
        assert_lacks(&result, &[&body]);
    }
    assert_eq!(cloud.calls(), 0);
}

#[test]
fn a_decoy_in_a_tool_is_refused() {
    let mut honey = Honey::start(|_| json!({}));
    let router = honey.join("router");
    let decoy = honey.plant("CI", "--kind github", &[&router]);
    let mut task = grpc_task("Hi");
    task.tools[0].function.as_mut().unwrap().parameters = json!({"default": decoy}).to_string();
    let status = rpc_error(RouterClient::new(connect(&router)).run(task));
    assert_eq!(status.code(), tonic::Code::PermissionDenied);
    honey.lift_next(&[&router]);

    let tools = json!([{"function": {"name": "f", "description": decoy}}]);
    honey
        .bus
        .send(json!({"id": "1", "prompt": "Hi", "tools": tools}));
    assert_eq!(honey.bus.results().of("1")["error"]["code"], "decoy");
    assert_eq!(honey.model.calls(), 0);
}

#[test]
fn a_critical_tasks_calls_reach_its_sender_only_once_they_pass_or_are_approved() {
    let limit = json!({"name": "large-order", "words": ["amount"], "max": 1000});
    let checked = Checked::start(|_| json!({"verifier": {"limits": [limit]}}));
    let order = |amount: u32| json!([call("a", "order", json!({"amount": amount}))]);
    checked.model.script(move |prompt| {
        let amount = if prompt.contains("many") { 5000 } else { 20 };
        Reply::Says(json!({"content": null, "tool_calls": order(amount)}))
    });
    let task = |id, prompt| json!({"id": id, "prompt": prompt, "critical": true, "tools": tools()});
    let mut results = checked.bus.results();
    checked.bus.send(task("small", "Order a few."));
    assert_has(
        &results.of("small"),
        json!({"tool_calls": order(20), "verification.verdict": "passed"}),
    );
    for (id, flags, status, calls) in [
        ("approve", "", "completed", order(5000)),
        ("reject", "", "rejected", Value::Null),
        ("edit", " --answer No.", "completed", Value::Null),
        (
            "edit-call",
            r#" --answer order({"amount":50})"#,
            "completed",
            order(50),
        ),
    ] {
        checked.bus.send(task(id, "Order many."));
        let paused = results.of(id);
        assert_has(&paused, json!({"status": "paused", "tool_calls": null}));
        let review = paused["review_id"].text();
        checked.run(&format!("review show {review}")).prints("5000");
        let broken = format!(r#"review edit {review} --answer order({{"amount":50)"#);
        checked.refuses(&broken, "not whole");
        let verb = id.trim_end_matches("-call");
        checked.ok(&format!("review {verb} {review}{flags}"));
        let decided = results.find(|seen| seen.key == id && seen.json["status"] != "paused");
        assert_has(
            &decided.json,
            json!({"status": status, "tool_calls": calls}),
        );
    }

    let critical = |prompt| v1::Task {
        critical: true,
        ..grpc_task(prompt)
    };
    let passed = streamed(&checked.router, critical("Order a few."));
    let paused = streamed(&checked.router, critical("Order many."));
    assert_eq!((passed.tool_calls.len(), paused.tool_calls.len()), (1, 0));
    checked.ok(&format!("review approve {}", paused.review_id()));
    let review_id = paused.review_id().into();
    let approved =
        rpc(RouterClient::new(connect(&checked.router)).outcome(OutcomeRequest { review_id }));
    assert_holds(
        &approved.tool_calls[0].function.as_ref().unwrap().arguments,
        "5000",
    );
}

#[test]
fn send_reads_tools_from_a_spreadsheet_and_shows_the_calls() {
    let (bus, model) = (Bus::in_memory(), calling(Model::start()));
    let config = bus.config(model.alone());
    let _router = router(&config);
    let cell = |json: Value| format!("\"{}\"", json.to_string().replace('"', "\"\""));
    let choice = json!({"type": "function", "function": {"name": "weather"}});
    let file = format!(
        "Prompt;Model;Tools;Tool choice;Temperature\r\n{QUESTION};home;{};{};0,7\r\n",
        cell(tools()),
        cell(choice.clone())
    );
    let ran = run(&config, &["send", "-"], &file).exits(0);
    ran.prints(r#"calls weather({"city":"Bergen"}) as b"#);
    assert_has(
        &sent(&model)[0],
        json!({"tools": tools(), "tool_choice": choice, "temperature": 0.7}),
    );
}

mod outside {
    use super::*;

    #[test]
    fn confluent_kafka_runs_a_tool_loop_in_avro() {
        let (bus, model) = (Bus::in_memory(), calling(Model::start()));
        let avro = json!({"kafka": {"format": "avro"}, "schema_registry": {"url": REGISTRY.url()}});
        let _router = router(&with(bus.config(model.alone()), avro));
        let settings = json!({
            "bootstrap": bus.bootstrap, "prefix": bus.name(""), "registry": REGISTRY.url(),
            "question": QUESTION, "schema": SCHEMA,
        });
        python("kafka_tools.py", settings);
        let sent = sent(&model);
        assert_has(
            &sent[0],
            json!({"tools": tools(), "tool_choice.function.name": "weather", "temperature": 0.5}),
        );
        assert_has(
            &sent[1],
            json!({
                "messages": second_turn(&calls()), "tool_choice": "none",
                "response_format.json_schema.schema": tools()[0]["function"]["parameters"],
            }),
        );
    }
}
