use thymus_rows::decode_text;

use crate::check;

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{text}");
    let forms = |text: &str| {
        [
            text.as_bytes().to_vec(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ]
    };
    [forms(text), forms(&marked)].concat()
}

#[test]
fn every_unicode_encoding_gives_the_same_text() {
    for file in ["prompt\r\né 語 🙂\r\n", "{\"prompt\":\"é 語 🙂\"}\r\n"] {
        for bytes in encodings(file) {
            check(&bytes, &[r#"{"prompt":"é 語 🙂"}"#]);
            assert_eq!(decode_text(&bytes).unwrap(), file.replace('\r', ""));
        }
    }
}

#[test]
fn windows_1252_is_recognised() {
    check(
        b"id,prompt\n\"\xe9\" , \x93Gr\xf6\xdfe\x94 \x80\n",
        &[r#"{"id":"é","prompt":"“Größe” €"}"#],
    );
    assert_eq!(decode_text(b"a: caf\xe9\rb: 1").unwrap(), "a: café\nb: 1");
}

#[test]
fn damaged_or_foreign_text_is_refused_by_line() {
    let error = "line 3: the text is damaged";
    check(b"prompt\ncaf\xc3\xa9\ncaf\xe9\nb\n", &["café", error, "4 "]);
    check(b"prompt\na\n\xc3\xa9\xc3\xa9 \xc3\n", &["2 ", error]);
    check(b"prompt\na\n\xcf\xf0\xe8\xe2\xe5\xf2\n", &["2 ", error]);
    let lone_surrogate = "prompt\na\n".encode_utf16().chain([0xd800, 10, 98]);
    check(
        lone_surrogate
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
        &["2 ", error, "4 "],
    );
    assert_eq!(
        decode_text(b"\xef\xbb\xbfa\n\xe9").unwrap_err().line(),
        Some(2)
    );
}

#[test]
fn files_that_are_not_text_are_named() {
    check(b"PK\x03\x04rest", &["a spreadsheet workbook"]);
    check(b"\x1f\x8b\x08\0", &["gzip"]);
    check(b"\xff\xfe\0\0p\0\0\0", &["UTF-32"]);
}
