//! The checks and dossiers that earlier releases stored still open whole.

#[path = "../../../tests/stored/samples.rs"]
mod samples;

use crate::check::Check;
use crate::dossier::Dossier;

#[test]
fn checks_open_whole() {
    samples::check::<Check>("verifier.state");
}

#[test]
fn dossiers_open_whole_and_give_the_digests_that_their_checks_name() {
    let checks = samples::of("verifier.state");
    for sample in samples::of("verifier.dossiers") {
        let digest = samples::open::<Dossier>("verifier.dossiers", &sample.value).digest();
        assert!(checks.iter().any(|check| check.value["digest"] == digest));
    }
}
