# Each target first installs what it needs and the machine lacks.
.PHONY: demo test test-upgrade test-citus soak lint bench dist

MINUTES ?= 20
SEED ?= 1
# For `make bench PARTS="drain latency"`. `micro` is the criterion benchmarks.
PARTS ?=
# For `make test SKIP="api::fuzzing"`, which leaves out the tests with these in their names.
SKIP ?=

# With no terminal to press Ctrl-C on, it ends by itself.
demo:
	scripts/need postgres
	cargo run --locked -- demo $$([ -t 0 ] || echo --once)

# Tests mostly wait, so more run at once than there are cores.
test:
	scripts/need postgres pgbouncer prometheus chromium python openssl nss-wrapper nginx tinyproxy
	scripts/python-tools
	scripts/node-tools
	cargo test --locked --workspace -- --test-threads=8 $(SKIP:%=--skip %)

# Builds release 0.1.0, and runs it beside today's binary.
test-upgrade:
	scripts/need postgres
	released=$$(scripts/released-binary) && RELEASED_BINARY=$$released cargo test --locked --workspace --test all -- --ignored upgrade::

# Needs a PostgreSQL with Citus first on the PATH.
test-citus:
	cargo test --locked --workspace --test all -- --ignored citus::

soak:
	scripts/need postgres
	CHAOS_SECONDS=$$(($(MINUTES) * 60)) CHAOS_SEED=$(SEED) cargo test --locked --workspace --test all -- --nocapture chaos::

lint:
	scripts/need shellcheck python
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" cargo doc --locked --workspace --no-deps --lib
	shellcheck .ci/run scripts/*
	tools=$$(scripts/python-tools) && $$tools/ruff check --no-cache tests && $$tools/ruff format --no-cache --check tests \
		&& $$tools/mypy --cache-dir=/dev/null --check-untyped-defs --ignore-missing-imports tests/django tests/svix/every_route.py
	"$$(scripts/python-tools)/kubernetes-validate" --strict packaging/kubernetes.yaml
	scripts/with-node npm run --silent --prefix "$$(scripts/node-tools)" check
	scripts/with-node sh -c 'cd benches/peers && npm ci --silent && npm run --silent check'

bench:
	scripts/bench $(PARTS)

dist:
	scripts/dist
