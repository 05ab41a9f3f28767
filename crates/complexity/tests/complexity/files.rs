use sha2::{Digest, Sha256};
use thymus_complexity::{Model, ModelError, train};

use crate::{QUICK, SAMPLE, sample, synthetic};

#[test]
fn a_saved_model_of_format_1_keeps_its_scores() {
    let long = "red boat 12 stone. ".repeat(100) + "tricky wind\nAnswer:";
    let prompts = [
        "tall tricky river, seven lamp wind red boat each 3.5?",
        "TALL simple river, 7 café wind red boat stone. 語 (12)?",
        "red boat tricky café 12 each stone. tall wind lamp\nAnswer:",
        "red boat simple 1,000 each stone. tall wind lamp\r\nAnswer:",
        &long,
        "",
    ];
    let model = sample();
    assert_eq!(
        prompts.map(|prompt| model.estimate(None, prompt).score.get()),
        [0.9, 0.308, 0.591, 0.036, 0.881, 0.533]
    );
}

#[test]
fn a_model_survives_its_file_and_leaves_no_text_in_it() {
    let (model, _) = train(&synthetic(200, 1), &QUICK).unwrap();
    let bytes = model.to_bytes();
    assert_eq!(Model::from_bytes(&bytes), Ok(model));
    assert!(!String::from_utf8_lossy(&bytes).contains("tricky"));
}

#[test]
fn any_changed_byte_or_cut_is_noticed() {
    for at in 12..SAMPLE.len() {
        let mut bytes = SAMPLE.to_vec();
        bytes[at] ^= 1;
        assert_eq!(Model::from_bytes(&bytes), Err(ModelError::Damaged));
        assert_eq!(Model::from_bytes(&SAMPLE[..at]), Err(ModelError::Damaged));
    }
}

#[test]
fn a_right_checksum_does_not_excuse_a_wrong_body() {
    let body = &SAMPLE[..SAMPLE.len() - 32];
    let with_first_knot = |knot: f32| [&body[..12], &knot.to_le_bytes(), &body[16..]].concat();
    for mut bytes in [
        with_first_knot(f32::NAN),
        with_first_knot(9.0),
        body[..body.len() - 1].to_vec(),
    ] {
        bytes.extend(Sha256::digest(&bytes));
        assert_eq!(Model::from_bytes(&bytes), Err(ModelError::Damaged));
    }
}

#[test]
fn other_and_newer_files_are_told_apart() {
    assert_eq!(Model::from_bytes(b""), Err(ModelError::NotAModel));
    assert_eq!(
        Model::from_bytes(b"{\"prompt\": \"a\"}"),
        Err(ModelError::NotAModel)
    );
    assert_eq!(
        Model::from_bytes(b"THYMUSCX\x02\0\0\0"),
        Err(ModelError::Newer(2))
    );
}
