//! The decoys that earlier releases stored still open whole.

#[path = "../../../../tests/stored/samples.rs"]
mod samples;

use thymus_decoys::Seal;

use super::decoy::{Decoy, Value};

#[test]
fn decoys_and_their_sealed_values_open_whole() {
    let mut opened = 0;
    for sample in samples::of("honey.vault") {
        samples::open::<Decoy>("honey.vault", &sample.value);
        let seal = Seal::new(sample.sealed_with.as_deref()).unwrap();
        for placement in sample.value["placements"].as_array().unwrap() {
            for sealed in placement["values"].as_array().unwrap() {
                let value = seal.open(sealed.as_str().unwrap()).unwrap();
                samples::open::<Value>("a decoy's value", &value);
                opened += 1;
            }
        }
    }
    assert!(opened > 0);
}
