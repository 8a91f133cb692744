# Each target installs what it needs. All that it takes is Python 3.11 or newer, with venv.

PYTHON ?= python3
TARGET ?= 0.30.0
# An engine takes about 9 GB, so it is kept outside the checkout.
CACHE ?= $(HOME)/.cache/omni-config
ENGINE_TESTS ?= tests/engine
# Only the compiler is held against these, and CI replays what `make record` took from them.
OLDER_TARGETS ?= 0.24.0 0.26.0 0.28.0
COMPILER_TESTS := $(addprefix tests/engine/,config/test_differential.py config/test_release_data.py rules/test_against_the_engine.py)

UV := $(CACHE)/tools/bin/uv
DEV := .venv
ENGINE := $(CACHE)/engine-$(TARGET)
PINS := constraints/engine-$(TARGET).txt

# The engine reports usage and probes outside addresses unless told not to.
export VLLM_NO_USAGE_STATS = 1
export DO_NOT_TRACK = 1
export VLLM_HOST_IP = 127.0.0.1
export RAY_USAGE_STATS_ENABLED = 0
export HUMMING_DISABLE_PARALLEL_BUILD = 1

.PHONY: test demo lint docs test-packaging test-engine test-matrix record sync probe-classes generate dev engine

test: dev
	$(DEV)/bin/pytest -q -n 3 --dist worksteal tests --ignore tests/engine --ignore tests/packaging

demo: engine
	PATH="$(ENGINE)/bin:$$PATH" examples/demo/run.sh

lint: dev
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

docs: dev
	$(DEV)/bin/mkdocs build

test-packaging: dev
	PATH="$(CURDIR)/$(DEV)/bin:$$PATH:$(dir $(UV))" pytest -q tests/packaging

test-engine: engine
	PATH="$(ENGINE)/bin:$$PATH:$(dir $(UV))" pytest -q -n 2 --dist loadgroup --durations 15 -m "not matrix" $(ENGINE_TESTS)

test-matrix: engine
	PATH="$(ENGINE)/bin:$$PATH:$(dir $(UV))" pytest -q --durations 15 -m matrix $(ENGINE_TESTS)
	for target in $(OLDER_TARGETS); do \
		DIFFERENTIAL_SEEDS=100 $(MAKE) test-engine TARGET=$$target ENGINE_TESTS="$(COMPILER_TESTS)" || exit 1; done
	$(MAKE) test-engine TARGET=0.28.0 ENGINE_TESTS=tests/engine/cpu/test_single_layout.py

record: engine
	$(ENGINE)/bin/python -m tests.engine.config.record

sync: engine
	$(ENGINE)/bin/omni-config sync -o pipelines
	$(MAKE) generate

probe-classes: engine
	$(ENGINE)/bin/python -m omni_config.probe.classes pipelines/classes

generate: dev
	$(DEV)/bin/python -m omni_config.rules.catalogue
	$(DEV)/bin/python -m omni_config.schemas
	$(DEV)/bin/omni-config rules --format markdown > docs/rules.md

dev: $(UV)
	test -x $(DEV)/bin/python || $(UV) venv -q -p $(PYTHON) $(DEV)
	$(UV) pip install -q -p $(DEV) -c constraints/dev.txt -e '.[dev]'

# Bytecode is compiled once, because an engine import takes four times as long without it.
engine: $(UV) $(PINS)
	test -x $(ENGINE)/bin/python || $(UV) venv -q -p $(PYTHON) $(ENGINE)
	cmp -s $(PINS) $(ENGINE)/pins.txt || { \
		$(UV) pip install --compile-bytecode -p $(ENGINE) -c $(PINS) vllm vllm-omni ray && cp $(PINS) $(ENGINE)/pins.txt; }
	$(UV) pip install -q -p $(ENGINE) -c $(PINS) -e . hypothesis pytest pytest-timeout pytest-xdist

$(UV):
	$(PYTHON) -m venv $(CACHE)/tools
	$(CACHE)/tools/bin/pip install -q uv==0.13.15
