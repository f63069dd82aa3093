# `make demo` and `make test` each do all the set-up that they need.

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python3.14; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) apt-get update; $(SUDO) apt-get install -y --no-install-recommends
HAS_NGSPICE := $(BIN)/python -c 'from circuits.ngspice.library import find_library; find_library()'

.PHONY: demo test examples lint install ngspice layout-tools

demo: install
	$(BIN)/spikesmith demo --out out/demo

test: install
	$(BIN)/pytest -n auto --dist worksteal

examples: install
	@set -e; for script in $(wildcard examples/*.py examples/*/*.py); do \
		echo "$$script"; $(BIN)/python $$script out/examples/$$(basename $$script .py); done

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: ngspice

ngspice: .venv/.installed
	@$(HAS_NGSPICE) 2>/dev/null || { \
		echo "The ngspice library is missing; trying apt, dnf, pacman and Homebrew."; \
		if command -v apt-get >/dev/null; then $(APT_INSTALL) libngspice0; \
		elif command -v dnf >/dev/null; then $(SUDO) dnf install -y libngspice; \
		elif command -v pacman >/dev/null; then $(SUDO) pacman -S --needed --noconfirm ngspice; \
		elif command -v brew >/dev/null; then brew install libngspice; fi; \
		$(HAS_NGSPICE) 2>&1 | tail -n 1 | { ! grep .; }; }

# For `spikesmith layout --check`. Debian's Magic is too old for the PDK, so it is conda-forge's.
layout-tools: $(BIN)/magic
	@command -v netgen-lvs >/dev/null || { $(APT_INSTALL) netgen-lvs; }

$(BIN)/magic: | $(BIN)/pip
	@test -n "$(CONDA)" || { echo "Installing Magic needs micromamba, mamba or conda."; exit 1; }
	$(CONDA) create --quiet --yes --prefix $(abspath .venv/magic) --override-channels \
		--channel conda-forge 'magic>=8.3.486'
	ln -sf ../magic/bin/magic $@

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --only-binary numba,llvmlite \
		--editable '.[dev]' || { echo "If pip finds no Numba for this machine, as on an Intel Mac," \
		"take Numba from conda-forge and run pip install . in that environment."; exit 1; }
	touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Spikesmith needs Python 3.11 or later: make PYTHON=..."; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || ! command -v apt-get >/dev/null || { \
		echo "This Python cannot create environments; installing its venv package."; \
		$(APT_INSTALL) $(notdir $(PYTHON))-venv; }
	$(PYTHON) -m venv .venv
