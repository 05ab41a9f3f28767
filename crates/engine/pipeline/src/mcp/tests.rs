use bytes::Bytes;
use futures_util::{FutureExt, TryStreamExt, stream};
use proptest::prelude::*;
use serde_json::json;
use thymus_http::{EventParser, Framing};

use super::*;

fn cut(pieces: Vec<Bytes>) -> Vec<Event> {
    let events = Events::new(streamed(stream::iter(pieces.into_iter().map(Ok))));
    let all = events.into_stream().try_collect().now_or_never();
    all.unwrap().unwrap()
}

proptest! {
    #![proptest_config(thymus_seeded::config(25))]

    #[test]
    fn a_stream_keeps_its_bytes_and_its_events_wherever_it_is_split(
        lines in prop::collection::vec(prop::sample::select(vec!["data:1", "data: {}", "id: 7", ": ping", ""]), 0..16),
        ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        size in 1..12usize,
    ) {
        let text = String::from_iter(lines.iter().chain(&[""]).map(|line| format!("{line}{ending}")));
        let events = cut(text.as_bytes().chunks(size).map(Bytes::copy_from_slice).collect());
        prop_assert_eq!(Vec::from_iter(events.iter().flat_map(Event::bytes)), text.as_bytes());
        let words = |data: Vec<u8>| String::from_utf8(data).unwrap().replace(' ', "");
        let found = events.iter().map(|event| words(event.data())).filter(|data| !data.is_empty());
        let mut parser = EventParser::new(Framing::ServerSentEvents);
        let expected = parser.events(text.as_bytes()).map(|event| words(event.data));
        prop_assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
    }

    #[test]
    fn any_id_is_read_or_refused_without_a_panic(id in "[ -~]{0,40}") {
        let headers = [(SESSION_HEADER.parse().unwrap(), id.parse().unwrap())];
        prop_assert!(SessionId::of(&headers.into_iter().collect()).unwrap().params().is_none());
    }
}

#[test]
fn a_changed_event_keeps_its_id_and_every_other_value_as_it_was_written() {
    let text = "id: 7\r\ndata: {\"id\": 1,\r\ndata: \"result\": {\"n\": 123456789012345678901234567890, \"a\": 1.10}}\r\n\r\n";
    let event = cut(vec![text.into()]).remove(0);
    let mut message = Object::parse(&event.data()).unwrap();
    assert!(message.replace(&["result", "b"], |_| Some(2)).is_none());
    let old = message.replace(&["id"], |_| Some("x")).unwrap();
    let expected = "id: 7\ndata: {\"id\":\"x\",\"result\":{\"n\": 123456789012345678901234567890, \"a\": 1.10}}\n\n";
    assert_eq!(old.get(), "1");
    assert_eq!(event.with_data(&message.to_bytes()), expected);
}

#[test]
fn a_session_id_holds_as_much_of_the_handshake_as_fits() {
    let kept = |name: String| {
        let params = Object::default()
            .with("protocolVersion", "2025-06-18")
            .with("capabilities", json!({"sampling": {}}))
            .with("clientInfo", json!({"name": name}));
        let kept = SessionId::new(&params).unwrap().params().unwrap();
        assert!(kept.child("capabilities").raw("sampling").is_some());
        kept.child("clientInfo").text("name")
    };
    assert_eq!([kept("a".into()), kept("a".repeat(5000))], ["a", ""]);
}
