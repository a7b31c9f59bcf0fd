PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
PEERS_PYTHON := .venv-peers/bin/python
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-deploy fuzz lint bench bench-all docs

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

# One table of pcrl beside its peers, in about four minutes. RESULTS: the file to add it to.
# CPPRB_PYTHON: a Python that has cpprb, for the rows on replay.
bench: .venv/installed .venv-peers/installed
	$(BIN)/python benchmarks/peers.py $(PEERS_PYTHON) $(if $(RESULTS),--results "$(RESULTS)") \
		$(if $(CPPRB_PYTHON),--cpprb-python "$(CPPRB_PYTHON)")

# MAPS: a folder with the public maps. REVERB_PYTHON: a Python that has dm-reverb.
bench-all: .venv/installed-bench .venv-peers/installed
	$(BIN)/python benchmarks/learning.py $(if $(MAPS),--maps "$(MAPS)")
	$(if $(MAPS),$(BIN)/python benchmarks/routes.py "$(MAPS)")
	$(if $(MAPS),$(BIN)/python benchmarks/floors.py "$(MAPS)")
	$(BIN)/python benchmarks/pipeline.py
	$(BIN)/python benchmarks/replay_speed.py $(if $(REVERB_PYTHON),--reverb-python "$(REVERB_PYTHON)")
	$(BIN)/python benchmarks/spread.py
	$(BIN)/python benchmarks/spread_kernel.py --vmas-python $(PEERS_PYTHON)
	$(BIN)/python benchmarks/pong.py
	$(BIN)/python benchmarks/pong_kernel.py
	$(BIN)/python benchmarks/updates.py
	$(BIN)/python benchmarks/adapter.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/memory.py

docs: .venv/installed
	$(BIN)/python docs/make_settings_page.py > docs/settings.md

.venv/pyvenv.cfg .venv-peers/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear $(@D)

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) torch==2.13.0 --editable .
	touch $@

# The peers get the same torch and NumPy as pcrl.
.venv-peers/installed: benchmarks/peer-requirements.txt .venv-peers/pyvenv.cfg constraints.txt
	$(PEERS_PYTHON) -m pip install --quiet --constraint constraints.txt torch==2.13.0 numpy
	$(PEERS_PYTHON) -m pip install --quiet --no-deps --requirement $<
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@
