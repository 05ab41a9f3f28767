//! What the decoders accept is what was sent, and survives being written again.

use serde_json::{Value, json};
use thymus_messages::avro::{Codec, unframe};
use thymus_messages::{
    AmberAlert, BadMessage, Command, ErrorCode, Lockdown, Message, MetricSample, Task, TaskResult,
    TraceEvent, Verdict, VerificationRequest, json,
};

use crate::{Fuzzer, mutate, pick};

struct Kind {
    schema: &'static str,
    codec: Codec,
    /// Builds the message, and writes it again.
    rewrite: fn(Value) -> Result<Value, BadMessage>,
    samples: Vec<String>,
}

fn kind<M: Message>(name: &str) -> Kind {
    let folder = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/stored/v1/messages"
    );
    let samples = std::fs::read_to_string(format!("{folder}/{name}.jsonl")).unwrap();
    Kind {
        schema: M::SCHEMA,
        codec: Codec::new(M::SCHEMA, &[]).unwrap(),
        rewrite: |value| Ok(serde_json::to_value(M::from_value(value)?).unwrap()),
        samples: samples.lines().map(str::to_owned).collect(),
    }
}

fn kinds() -> [Kind; 9] {
    [
        kind::<AmberAlert>("amber_alert"),
        kind::<Command>("command"),
        kind::<Lockdown>("lockdown"),
        kind::<MetricSample>("metric_sample"),
        kind::<Task>("task"),
        kind::<TaskResult>("task_result"),
        kind::<TraceEvent>("trace_event"),
        kind::<Verdict>("verdict"),
        kind::<VerificationRequest>("verification_request"),
    ]
}

impl Kind {
    /// Whether `value` is a message. If so, reading what it is written as changes nothing.
    fn accepts(&self, value: Value) -> bool {
        let Ok(written) = (self.rewrite)(value) else {
            return false;
        };
        assert_eq!((self.rewrite)(written.clone()).unwrap(), written);
        true
    }
}

#[test]
fn json_is_read_as_serde_reads_it_or_refused_by_a_stated_rule() {
    let (fuzzer, kinds) = (Fuzzer::new(), kinds());
    fuzzer.run(|rng| {
        let kind = pick(rng, &kinds);
        let sample = pick(rng, &kind.samples);
        let bytes = mutate::any(rng, sample.as_bytes(), &kind.samples);
        let unmarked = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
        match (
            json::parse(&bytes),
            serde_json::from_slice::<Value>(unmarked),
        ) {
            (Ok(ours), theirs) => {
                assert_eq!(ours, theirs.unwrap());
                kind.accepts(ours)
            }
            (Err(bad), theirs) => {
                let is_ruled_out = bad.code == ErrorCode::TooLarge || bad.message.contains("twice");
                assert!(theirs.is_err() || is_ruled_out, "{bad}");
                false
            }
        }
    });
}

#[test]
fn a_damaged_avro_record_is_refused_or_is_a_stable_message() {
    let (fuzzer, kinds) = (Fuzzer::new(), kinds());
    fuzzer.run(|rng| {
        let kind = pick(rng, &kinds);
        let sample = (kind.rewrite)(pick(rng, &kind.samples).parse().unwrap()).unwrap();
        let mut record = kind.codec.encode(1, sample).unwrap();
        // Most edits shift all that follows, so half of the records have only a bit flipped.
        if rng.bool() {
            record = mutate::bytes(rng, &record, &[&record]);
        } else {
            let at = rng.usize(..record.len());
            record[at] ^= 1 << rng.u8(..8);
        }
        let Some(Ok((_, datum))) = unframe(&record) else {
            return false;
        };
        let decoded = kind.codec.decode(datum);
        decoded.is_ok_and(|value| kind.accepts(value))
    });
}

#[test]
fn a_writers_odd_schema_is_refused_or_reads_only_whole_records() {
    let (fuzzer, kinds) = (Fuzzer::new(), kinds());
    let field = |name: &str, shape: Value| json!({"name": name, "type": shape});
    let mut schemas = Vec::from_iter(kinds.iter().map(|kind| kind.schema.parse().unwrap()));
    let unusual = json!({"type": "record", "name": "Node", "namespace": "a.b", "aliases": ["Old"], "fields": [
        field("next", json!(["null", "Node"])),
        field("nothings", json!({"type": "array", "items": "null"})),
        field("lists", json!({"type": "map", "values": {"type": "array", "items": "float"}})),
        field("hash", json!({"type": "fixed", "name": "Hash", "size": 4})),
        field("money", json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2})),
        field("day", json!({"type": "int", "logicalType": "date"})),
        field("key", json!({"type": "string", "logicalType": "uuid"})),
        {"name": "word", "type": {"type": "enum", "name": "Word", "symbols": ["a", "b"]}, "default": "a"},
    ]});
    schemas.extend(vec![unusual; kinds.len()]);
    fuzzer.run(|rng| {
        let schema = pick(rng, &schemas);
        let Ok(codec) = Codec::new(&mutate::tree(rng, schema).to_string(), &[]) else {
            return false;
        };
        let Ok(datum) = codec.example(&mut |below| rng.usize(..below)) else {
            return false;
        };
        let _ = codec.decode(&mutate::bytes(rng, &datum, &[&datum]));
        assert!(datum.is_empty() || codec.decode(&datum[..rng.usize(..datum.len())]).is_err());
        codec.decode(&datum).is_ok()
    });
}
