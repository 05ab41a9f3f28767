# From the repository's root: `make image`, or `make image IMAGE_TARGET=with-model`.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --locked --release -p thymus \
    && install -s target/release/thymus /usr/local/bin/thymus

FROM rust:1.95-bookworm AS model
ARG HF_ENDPOINT=https://huggingface.co
ARG NLI_MODEL=MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
ARG NLI_REVISION=6f5cf0a2b59cabb106aca4c287eed12e357e90eb
ARG EMBEDDING_MODEL=sentence-transformers/all-MiniLM-L6-v2
ARG EMBEDDING_REVISION=1110a243fdf4706b3f48f1d95db1a4f5529b4d41
# Without --fail-early, curl reports only its last download.
RUN curl --fail --fail-early --silent --show-error --location --retry 3 --create-dirs --output '/models/nli/#1' \
    "$HF_ENDPOINT/$NLI_MODEL/resolve/$NLI_REVISION/{config.json,tokenizer.json,model.safetensors}" \
    --output '/models/minilm/#1' \
    "$HF_ENDPOINT/$EMBEDDING_MODEL/resolve/$EMBEDDING_REVISION/{config.json,tokenizer.json,model.safetensors}" \
    && chmod -R a+rX /models

FROM debian:bookworm-slim AS base
# The two folders pass their owner on to Compose's volumes.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && find / -xdev -type f -perm /6000 -exec chmod a-s {} + \
    && useradd --uid 65532 --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin --user-group thymus \
    && install -d -o thymus -g thymus /models /run/thymus
COPY LICENSE /usr/share/doc/thymus/
COPY --from=build /usr/local/bin/thymus /usr/local/bin/
LABEL org.opencontainers.image.title="thymus" org.opencontainers.image.licenses="Apache-2.0"
# With a read-only root, `state import -` and MCP servers still need a temporary folder.
VOLUME /tmp
USER 65532:65532
ENTRYPOINT ["thymus"]
CMD ["--help"]

# For the chart's verifier.model.source=image, and playbooks.model.source=image.
FROM base AS with-model
COPY --from=model /models /models

# The last stage is the default.
FROM base AS plain
