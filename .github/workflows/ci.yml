# Tests every change. A tag such as v0.1.0 also publishes the images, the chart and the binary.
# Publishing needs the repository's variable REGISTRY, as HOST/OWNER. It logs in with the secrets
# REGISTRY_USERNAME and REGISTRY_PASSWORD, or without them with GitHub's own token.
name: ci

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        tier: [lint, test-quick, test-outside, test-soak]
    name: ${{ matrix.tier }}
    runs-on: ubuntu-24.04
    # The tests put their own binary into the image, and run that as root with runc.
    container: { image: "rust:1.95-bookworm", options: --privileged }
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: 17 }
      - uses: mamba-org/setup-micromamba@v2
        with: { init-shell: none }
      - uses: Swatinem/rust-cache@v2
        with: { key: "${{ matrix.tier }}" }
      - uses: actions/cache@v4
        with:
          path: ~/.cache/thymus
          key: tools-${{ matrix.tier }}-${{ hashFiles('tests/testbed/**') }}
      - run: .ci/run ${{ matrix.tier }}

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - name: Check the tag and the registry
        run: |
          test "$GITHUB_REF_NAME" = "v$(make -s version)" || { echo "the tag is not the version in Cargo.toml"; exit 1; }
          test -n "$REGISTRY" || { echo "set the repository's variable REGISTRY"; exit 1; }
      - uses: azure/setup-helm@v4
        with: { version: v4.2.0 }
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          echo "$PASSWORD" | docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin
          echo "$PASSWORD" | helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin
      - run: make image IMAGE_TARGET=with-model
      - name: Try both images
        run: |
          make image
          docker run --rm --read-only "$REGISTRY/thymus:$(make -s version)" route --prompt 'Say hello'
          echo '{"answer": "It opens at nine.", "evidence": ["The shop opens at 9 every day."]}' |
            docker run --rm --read-only --interactive --network none --env THYMUS_VERIFIER__MODEL=/models/nli \
              "$REGISTRY/thymus:$(make -s version)-with-model" verify -
      # The image's binary needs an older glibc than one that is built on the runner.
      - name: Pack the archive
        run: |
          docker cp "$(docker create "$REGISTRY/thymus:$(make -s version)"):/usr/local/bin/thymus" "$RUNNER_TEMP/thymus"
          make dist BINARY="$RUNNER_TEMP/thymus"
      - run: make push && make push IMAGE_TARGET=with-model
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
