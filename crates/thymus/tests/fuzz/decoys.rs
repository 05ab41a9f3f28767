//! The search finds a decoy that is there, however its body is cut up, and none that is not.

use base64::prelude::*;
use fastrand::Rng;
use thymus_decoys::{Credential, Findings, Kind, Mark, Marks, Origin, Stream};

use crate::wrappers::{base64, fold, hex};
use crate::{Fuzzer, gzip, mutate, pick};

const KINDS: [Kind; 5] = [
    Kind::Bearer,
    Kind::ApiKey,
    Kind::Github,
    Kind::Aws,
    Kind::Database,
];

const FORMS: &[fn(&str) -> String] = &[
    str::to_owned,
    base64,
    |text| BASE64_URL_SAFE_NO_PAD.encode(text),
    |text| base64(&base64(text)),
    |text| fold(&base64(text), 64),
    |text| hex(text.as_bytes(), "", ""),
    |text| hex(text.as_bytes(), "%", ""),
    |text| hex(text.as_bytes(), "\\u00", ""),
];

fn mint() -> [Credential; 5] {
    KINDS.map(|kind| Credential::mint(kind, &["db.test:5432"]).unwrap())
}

fn found(rng: &mut Rng, marks: &Marks, is_gzip: bool, mut body: &[u8]) -> Vec<u64> {
    let (mut stream, mut findings) = (Stream::new(is_gzip), Findings::default());
    let longest = *pick(rng, &[40, 700, 100_000]);
    while !body.is_empty() {
        let (piece, rest) = body.split_at(body.len().min(rng.usize(1..longest)));
        stream.feed(piece, rest.is_empty(), |bytes| {
            marks.search_body(bytes, &mut findings)
        });
        body = rest;
    }
    findings.iter().map(|found| found.origin.decoy).collect()
}

#[test]
fn only_the_decoy_amid_wrecks_of_its_like_is_found() {
    let (fuzzer, armed, mut marks) = (Fuzzer::new(), mint(), Marks::default());
    for (decoy, value) in (10..).zip(&armed) {
        let origin = Origin {
            decoy,
            placement: 1,
            generation: 1,
        };
        Mark::of(value, origin)
            .iter()
            .for_each(|mark| marks.insert(mark));
    }
    let unarmed = mint();
    let likes = Vec::from_iter(
        unarmed
            .iter()
            .flat_map(|like| FORMS.iter().map(|form| form(like.expose()))),
    );
    fuzzer.run(|rng| {
        let [before, after] = [(); 2].map(|()| {
            let like = pick(rng, &likes);
            mutate::bytes(rng, like.as_bytes(), &likes)
        });
        assert!(found(rng, &marks, false, &before).is_empty());
        let damaged = mutate::bytes(rng, &gzip(&before), &likes);
        assert!(found(rng, &marks, true, &damaged).is_empty());

        let index = rng.usize(..armed.len());
        let value = pick(rng, FORMS)(armed[index].expose());
        let plain = [&before, &b", \""[..], value.as_bytes(), b"\", ", &after].concat();
        let is_gzip = rng.bool();
        let body = if is_gzip { gzip(&plain) } else { plain.clone() };
        assert_eq!(
            found(rng, &marks, is_gzip, &body),
            [10 + index as u64],
            "{}",
            plain.escape_ascii()
        );
        true
    });
}
