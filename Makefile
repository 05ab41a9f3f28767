.DEFAULT_GOAL := help
.PHONY: help demo test lint bench generate build compilers

DEBUG := $(or $(CARGO_TARGET_DIR),target)/debug
INSTALL := $(DEBUG)/examples/install

help: ## List the targets
	@grep -E '^[a-z]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 10

demo: build ## Answer the example tasks with a real local model
	@$(DEBUG)/examples/demo $(DEBUG)/thymus

test: build ## Run every test, on real Kafka, a real registry and a real Ollama
	$(INSTALL) kafka kubernetes registry ollama nli python >/dev/null
	cargo test --locked --workspace --no-fail-fast

lint: build ## Check formats, and run the linters
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	PATH="$$($(INSTALL) python):$$PATH" && ruff format --check . && ruff check . && mypy --strict clients/python/src

bench: compilers ## Measure beside the peers; ONLY="http kafka" picks parts
	cargo bench --locked -p thymus --bench peers -- $(ONLY)
	$(if $(ONLY),,cargo bench --locked -p thymus-privacy --bench scan)
	$(if $(ONLY),,cargo bench --locked -p thymus-lenses --bench claims)

generate: compilers ## Write the gRPC code again after a change in proto/
	THYMUS_GENERATE=1 cargo test --workspace --test generated

build: compilers
	cargo build --locked --workspace --bins --examples

compilers:
	@command -v cargo >/dev/null || { echo "cargo is not on PATH: install Rust from rustup.rs"; exit 1; }
	@command -v c++ >/dev/null && command -v pkg-config >/dev/null && pkg-config --exists openssl || { \
		echo "librdkafka needs a C++ compiler, pkg-config and OpenSSL's headers (on Debian, \`apt-get install build-essential pkg-config libssl-dev zlib1g-dev\`)"; exit 1; }
