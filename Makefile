# `make run` and `make test` install what they need. Build output and tools go to the user's cache.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/smial
export CARGO_TARGET_DIR ?= $(CACHE)/target
export PATH := $(CACHE)/tools/bin:$(HOME)/.cargo/bin:$(PATH):/usr/sbin:/sbin
SMIAL := $(CARGO_TARGET_DIR)/release/smial
PREFIX ?= $(HOME)/.local

# Installs the Python SDK beside the tools. It shares the target folder, and needs no RocksDB.
python-sdk = MATURIN_PEP517_ARGS="--locked --profile $(1)" \
	pip install --quiet --disable-pip-version-check --no-build-isolation ./sdk/python

# Building the Python client also generates its messages, which mypy reads.
python-client = pip install --quiet --disable-pip-version-check --no-build-isolation ./sdk/python/client

.PHONY: run build install deb test test-deploy soak timings lint bench

run: build
	$(SMIAL) run loadtest echo -p tasks=1000000

build:
	@deploy/setup.sh build
	cargo build --release --locked --package smial

install: build
	deploy/install.sh $(SMIAL) $(PREFIX)

deb: build
	@deploy/setup.sh deb
	deploy/debian/build.sh $(SMIAL) $(CARGO_TARGET_DIR)

test:
	@deploy/setup.sh build test
	$(call python-sdk,dev)
	$(python-client)
	cargo test --locked --workspace --no-fail-fast
	SMIAL=$(CARGO_TARGET_DIR)/debug/smial python -m unittest discover -s sdk/python/tests
	cd $(CACHE) && python -m mypy.stubtest smial._native

test-deploy: build
	@deploy/setup.sh deb deploy
	for way in deb compose ansible slurm; do tests/deploy/$$way.sh $(SMIAL) || exit; done
	tests/deploy/cargo-install.sh
	tests/deploy/fresh.sh --warm

soak: build
	python3 tests/soak.py $(SMIAL)

timings: build
	@deploy/setup.sh timings
	$(call python-sdk,release)
	$(python-client)
	python -B tests/timings $(SMIAL) $(TIMINGS_ARGS)

lint:
	@deploy/setup.sh build lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	buf lint proto
	$(python-client)
	ruff check --no-cache .
	ruff format --no-cache --check .
	mypy --cache-dir $(CACHE)/mypy

bench: build
	@deploy/setup.sh bench
	$(call python-sdk,release)
	cargo run --release --locked --package smial-peers -- --smial $(SMIAL) $(BENCH_ARGS)
