PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-deploy fuzz lint bench docs

demo: .venv/installed
	$(BIN)/pcrl train fleet-18

test: lint
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# Checks deploy/ with systemd-analyze, a Kubernetes control plane, Prometheus and hadolint.
test-deploy: .venv/installed-deploy-tests
	tests/deploy/install-tools.sh .tools
	PATH="$(CURDIR)/.tools/bin:$(CURDIR)/$(BIN):$$PATH" \
		$(BIN)/pytest -q --numprocesses 2 --dist loadfile tests/deploy

fuzz: .venv/installed-dev
	$(BIN)/pytest -q --numprocesses 2 --hypothesis-profile long --show-capture no \
		tests/test_bad_messages.py tests/test_wire.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# MAPS: a folder with random-32-32-10.map. REVERB_PYTHON and VMAS_PYTHON: Pythons that have
# dm-reverb and vmas.
bench: .venv/installed-bench
	$(BIN)/python benchmarks/learning.py $(if $(MAPS),--maps "$(MAPS)")
	$(BIN)/python benchmarks/pipeline.py
	$(BIN)/python benchmarks/replay_speed.py $(if $(REVERB_PYTHON),--reverb-python "$(REVERB_PYTHON)")
	$(BIN)/python benchmarks/spread.py
	$(BIN)/python benchmarks/spread_kernel.py $(if $(VMAS_PYTHON),--vmas-python "$(VMAS_PYTHON)")
	$(BIN)/python benchmarks/pong.py
	$(BIN)/python benchmarks/pong_kernel.py
	$(BIN)/python benchmarks/updates.py
	$(BIN)/python benchmarks/adapter.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/memory.py

docs: .venv/installed
	$(BIN)/python docs/make_settings_page.py > docs/settings.md

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) torch==2.13.0 --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@
