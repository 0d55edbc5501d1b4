# The first Python that is 3.11 or newer. Name another with `make PYTHON=...`.
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Many images set this. Each process that the tests start would then compile Tidings afresh.
unexport PYTHONDONTWRITEBYTECODE

# Suites that have a target of their own.
APART := --ignore tests/browser --ignore tests/deploy --ignore tests/js --ignore tests/upgrade/previous

.PHONY: run test test-slow test-upgrade test-browser test-js test-deploy test-oldest surface chaos fuzz bench bench-peers lint format

# Start everything on the example shop. ARGS go to `tidings dev`.
run: .venv/.run
	@exec $(BIN)/tidings dev $(ARGS)

# ARGS go to pytest.
test: .venv/.test
	$(BIN)/pytest --numprocesses 3 -m "not slow" $(APART) $(ARGS)

# Real processes, the local stack, and whatever else takes seconds.
test-slow: .venv/.test
	$(BIN)/pytest --numprocesses 2 -m slow $(APART) $(ARGS)

# Upgrades from the earlier releases, which it installs from this repository's history.
test-upgrade: .venv/.test
	$(BIN)/python -m tests.upgrade.previous.release
	$(BIN)/pytest --numprocesses 2 --timeout 600 tests/upgrade/previous $(ARGS)

# Needs Chromium on PATH.
test-browser: .venv/.test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 tests/browser $(ARGS)

# The npm package. Needs Node 20.19 or newer, and Chromium on PATH.
test-js: .venv/.test clients/js/node_modules/.package-lock.json
	cd clients/js && npm run build && npm run lint && npm test
	$(BIN)/pytest tests/js $(ARGS)

# PgBouncer, TLS, Postfix, a RabbitMQ cluster, alerts, the dashboard, the chart and Schemathesis.
# Needs pgbouncer, promtool, and postfix and dovecot, whose tests run only as root.
test-deploy: .venv/.test
	$(BIN)/pytest tests/deploy $(ARGS)

# The quick tests, on the oldest supported servers and the lowest allowed libraries. The
# shipped schema is left out, since it is the pinned pydantic that words it.
test-oldest: .venv/oldest/.test
	PYTHONPATH="$(CURDIR)" .venv/oldest/bin/pytest --oldest-servers --numprocesses 3 -m "not slow" $(APART) \
		--ignore tests/dev -k "not test_the_shipped_schema_is_current" $(ARGS)

# Record the API, the public Python names and the commands' options as promised.
surface: .venv/.test
	$(BIN)/python -m tests.surface.record

# The crash test of docs/crash-test.md. Takes SEED, MODE (broker or postgres), DURATION and RATE.
# MODE=failover, in docs/failover.md, takes FAILOVERS and EVENTS in place of DURATION.
chaos: .venv/.test
	@exec $(BIN)/python -m chaos $(SEED:%=--seed %) $(MODE:%=--mode %) \
		$(DURATION:%=--duration %) $(RATE:%=--rate %) $(PROCESSES:%=--processes %) \
		$(FAILOVERS:%=--failovers %) $(EVENTS:%=--events %)

# Each parser under atheris for a minute. ARGS="rates --seconds 10" chooses.
fuzz: .venv/.fuzz
	@exec $(BIN)/python -m tests.fuzz $(ARGS)

# docs/performance.md lists the other benchmarks. ARGS go to the benchmark.
bench: .venv/.test
	@exec $(BIN)/python -m benchmarks.pipeline $(ARGS)

# With OUT=FILE, also writes the figures as JSON.
bench-peers: .venv/.bench
	@exec $(BIN)/python -m benchmarks.peers.compare $(OUT:%=--out %) $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: .venv/.test
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Tidings needs Python 3.11 or newer on PATH." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Tidings into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Tidings and its test tools into .venv"
	@$(INSTALL) --editable '.[test]'
	@touch $@ .venv/.run

clients/js/node_modules/.package-lock.json: clients/js/package-lock.json
	cd clients/js && npm ci --no-audit --no-fund

.venv/.fuzz: pyproject.toml constraints.txt | $(BIN)/pip
	@$(INSTALL) --editable '.[fuzz]'
	@touch $@ .venv/.run

.venv/.bench: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Tidings and its peers into .venv"
	@$(INSTALL) --editable '.[bench]'
	@touch $@ .venv/.run

.venv/oldest/.test: pyproject.toml constraints.txt tests/support/oldest.py | $(BIN)/pip
	@echo "Installing Tidings with its lowest allowed libraries into $(@D)"
	@$(PYTHON) -m venv --clear $(@D)
	@$(PYTHON) tests/support/oldest.py > $(@D)/lowest.txt
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -c $(@D)/lowest.txt '.[test]'
	@touch $@
