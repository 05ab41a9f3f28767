//! The container image by itself. `install.rs` runs the chart's pods from it.

use axum::http::{StatusCode, Uri};
use thymus_testbed::{Container, Image, Settings};

use crate::harness::*;

/// The image with models from a hub that lacks the files whose paths hold `missing`.
fn with_model(missing: &'static str) -> anyhow::Result<Image> {
    let serve = move |uri: Uri| async move {
        let path = uri.path().to_owned();
        (!path.contains(missing))
            .then_some(path)
            .ok_or(StatusCode::NOT_FOUND)
    };
    let hub = format!(
        "--build-arg=HF_ENDPOINT={}",
        host(axum::Router::new().fallback(serve))
    );
    Image::build(
        &in_repository(""),
        program(),
        &["--target=with-model", &hub],
    )
}

fn run_in(image: &Image, command: &[&str]) -> Ran {
    let command = command.iter().map(|word| word.to_string()).collect();
    let container = Container::new(
        image,
        Settings {
            command,
            ..Settings::default()
        },
    )
    .unwrap();
    Ran::of(&mut container.command().unwrap())
}

#[test]
fn the_image_has_every_file_of_its_models_or_is_not_built() {
    needs_a_core();
    assert_holds(&with_model("DeBERTa").unwrap_err(), "error: 404");
    let image = with_model("nothing").unwrap();
    run_in(&image, &[]).exits(0).prints("Usage: thymus");
    let models = run_in(
        &image,
        &[
            "sh",
            "-c",
            "id -u && cat /models/*/* | grep -o resolve | wc -l",
        ],
    );
    assert_eq!(models.exits(0).out, "65532\n6\n");
}
