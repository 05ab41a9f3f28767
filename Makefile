.DEFAULT_GOAL := help
.PHONY: help demo check test test-quick test-outside test-soak soak lint bench generate dist chart image push version build installer prepare compilers
.PHONY: quick-crates quick-docs quick-e2e quick-e2e-busy lint-rust lint-python lint-web lint-deploy

DEBUG := $(or $(CARGO_TARGET_DIR),target)/debug
INSTALL := $(DEBUG)/examples/install
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# What `make dist` packs, and where. With BINARY set, nothing is compiled.
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release/thymus
BINARY ?= $(RELEASE)
DIST ?= dist
ARCHIVE := thymus-$(VERSION)-$(shell uname -sm | tr 'A-Z ' 'a-z-')
HELM ?= $$(command -v helm || cargo run --locked --quiet -p thymus-testbed --example install helm)

# A test says that it needs Kafka, a model or another outside part by being in a module `outside`.
TEST := cargo test --locked --workspace --no-fail-fast
# Most tests of the binary wait more than they work. The others take turns at the cores.
CORES := $(shell getconf _NPROCESSORS_ONLN)
TOOLS := kafka java-client registry keycloak base-image ollama nli minilm names python web helm kubectl kubernetes docker-compose promtool buf \
	sdks llama-cpp companions faketime shellcheck actionlint

QUICK := TESTBED_NO_OUTSIDE_PARTS=1 $(TEST)
# The end-to-end tests that mostly compute. They get the time that the others leave while they wait.
BUSY := limits:: gym::
# Makes the named targets at once, and prints the output of each in one piece.
TOGETHER := --no-print-directory --keep-going --jobs $(if $(filter output-sync,$(.FEATURES)),--output-sync=target)

SEED ?= 1
MINUTES ?= 10

# IMAGE_TARGET=with-model bakes the in-process models in.
IMAGE_TARGET ?= plain
REPOSITORY := $(if $(REGISTRY),$(REGISTRY)/)thymus
IMAGE := $(REPOSITORY):$(VERSION)$(if $(filter-out plain,$(IMAGE_TARGET)),-$(IMAGE_TARGET))

help: ## List the targets
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 14

demo: build ## Tour thymus in a minute, with a real local model
	@$(DEBUG)/examples/demo $(DEBUG)/thymus

check: lint test-quick ## Run the linters, and the tests that need no outside part

test: ## Run every test: the three tiers below
	$(MAKE) --keep-going test-quick test-outside test-soak

test-quick: compilers ## Run the tests that need no outside part
	$(TEST) --no-run
	$(MAKE) $(TOGETHER) quick-crates quick-docs quick-e2e quick-e2e-busy

# Cargo cannot leave one target out, so the two patterns name every test target but e2e.
quick-crates:
	$(QUICK) --lib --bins --test '[!e]*' --test '?[!2]*' -- --skip outside::

quick-docs:
	$(QUICK) --doc

quick-e2e:
	$(QUICK) --test e2e -- --skip outside:: $(addprefix --skip ,$(BUSY)) --test-threads $$((4 * $(CORES)))

quick-e2e-busy:
	nice -n 5 env $(QUICK) --test e2e -- --skip outside:: $(BUSY) --test-threads $$((2 * $(CORES)))

test-outside: prepare ## Run the tests on Kafka, Ollama, Kubernetes and the other real parts
	$(TEST) --tests -- outside:: --skip soak:: --test-threads $$((2 * $(CORES)))

test-soak: compilers ## Run a minute of the soak, and the other tests that need the machine to themselves
	$(TEST) --test soak

soak: build ## Run the whole fleet under load and faults, and check it; SEED=1 MINUTES=10
	$(DEBUG)/thymus-soak run $(DEBUG)/thymus --seed $(SEED) --minutes $(MINUTES) $(if $(FULL),--full) --out $(dir $(DEBUG))soak/$(SEED)

lint: installer ## Check formats, and run the linters
	$(MAKE) $(TOGETHER) lint-rust lint-python lint-web lint-deploy

# The builds of C libraries must not inherit the unlimited --jobs.
lint-rust:
	cargo fmt --all --check
	MAKEFLAGS= cargo clippy --locked --workspace --all-targets -- -D warnings

lint-python:
	PATH="$$($(INSTALL) python):$$PATH" && ruff format --check . && ruff check . && mypy --strict clients/python/src crates/thymus/src/commands/run/sitecustomize.py

lint-web:
	tools="$$($(INSTALL) web)" && PATH="$$tools:$$PATH" && biome ci --error-on-warnings \
		&& tsc --project crates/thymus/src/commands/run --typeRoots "$$tools/../@types" && cd services/console \
		&& openapi-typescript openapi.yaml --root-types --root-types-no-schema-prefix --output hud/schema.d.ts && tsc

lint-deploy:
	helm="$$($(INSTALL) helm)" && for values in helm/thymus/values-trial.yaml examples/helm-values.yaml examples/kafka/*.yaml; do \
		"$$helm" lint --strict --quiet helm/thymus --values $$values || exit 1; done
	"$$($(INSTALL) docker-compose)" --profile chaos config --quiet
	promtool="$$($(INSTALL) promtool)" && cd deploy/prometheus && "$$promtool" check rules rules.yaml \
		&& "$$promtool" test rules rules.test.yaml && "$$promtool" check config prometheus.yaml
	shellcheck="$$($(INSTALL) shellcheck)" && "$$shellcheck" .ci/run deploy/compose/*.sh \
		&& "$$($(INSTALL) actionlint)" -shellcheck "$$shellcheck" .github/workflows/*.yml

bench: compilers ## Measure beside the peers; ONLY="http kafka" picks parts
	cargo bench --locked -p thymus --bench peers -- $(ONLY)
	$(if $(ONLY),,cargo bench --locked -p thymus-privacy --bench scan)
	$(if $(ONLY),,cargo bench --locked -p thymus-scoring --bench claims)

generate: compilers ## Write the generated code, schemas and reference pages again
	THYMUS_GENERATE=1 cargo test --workspace --test generated --test openapi
	THYMUS_GENERATE=1 cargo test --workspace --bin thymus generate::

dist: chart $(if $(filter $(RELEASE),$(BINARY)),compilers) ## Pack the binary and the chart into dist/
	$(if $(filter $(RELEASE),$(BINARY)),cargo build --locked --release -p thymus)
	stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && mkdir "$$stage/$(ARCHIVE)" \
		&& install -s "$(BINARY)" "$$stage/$(ARCHIVE)/thymus" \
		&& cp -R LICENSE README.md CHANGELOG.md docs examples proto schemas "$$stage/$(ARCHIVE)" \
		&& tar -czf "$(DIST)/$(ARCHIVE).tar.gz" -C "$$stage" $(ARCHIVE)
	cd "$(DIST)" && $$(command -v sha256sum || echo shasum -a 256) $(ARCHIVE).tar.gz thymus-$(VERSION).tgz >SHA256SUMS

# The packed chart pulls from REGISTRY.
chart:
	stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && cp -R helm/thymus "$$stage" \
		&& sed 's|^  repository: thymus.*|  repository: $(REPOSITORY)|' helm/thymus/values.yaml >"$$stage/thymus/values.yaml" \
		&& "$(HELM)" package "$$stage/thymus" --destination "$(DIST)"

image: ## Build the container image
	docker build --file deploy/Dockerfile --target $(IMAGE_TARGET) --tag $(IMAGE) .

push: ## Push the image and the chart to REGISTRY=HOST/OWNER
	@test -n "$(REGISTRY)" || { echo "say where: make push REGISTRY=HOST/OWNER"; exit 2; }
	$(MAKE) image
	docker push $(IMAGE)
	$(if $(filter plain,$(IMAGE_TARGET)),$(MAKE) chart)
	$(if $(filter plain,$(IMAGE_TARGET)),"$(HELM)" push "$(DIST)/thymus-$(VERSION).tgz" oci://$(REGISTRY)/charts)

version:
	@echo $(VERSION)

build: compilers
	cargo build --locked --workspace --bins --examples

# With --workspace, its dependencies get the features of every other build, and are compiled once.
installer: compilers
	cargo build --locked --workspace --example install

# Compiles the tests, and downloads their tools meanwhile.
prepare: installer
	$(INSTALL) $(TOOLS) >/dev/null & $(TEST) --no-run; built=$$?; wait $$! && exit $$built

compilers:
	@command -v cargo >/dev/null || { echo "cargo is not on PATH: install Rust from rustup.rs"; exit 1; }
	@command -v c++ >/dev/null && command -v pkg-config >/dev/null && pkg-config --exists openssl || { \
		echo "librdkafka needs a C++ compiler, pkg-config and OpenSSL's headers (on Debian, \`apt-get install build-essential pkg-config libssl-dev zlib1g-dev\`)"; exit 1; }
