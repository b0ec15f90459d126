PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-mail-servers lint docs deb missing

run: .venv/.run
	$(BIN)/nbfilterd serve

test: .venv/.dev
	$(BIN)/pytest -n auto

# Real mail through Exim, Sendmail and Cyrus. Needs root and debootstrap. With CI=true, a skip is a failure.
test-mail-servers: .venv/.dev
	tests/debian13.sh --mail-servers
	CI=true $(BIN)/pytest tests/mail_servers

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python docs/generate.py

deb:
	PYTHON='$(PYTHON)' packaging/build-deb

# An environment cannot change its Python, so one whose Python is too old, or gone, is made anew.
.venv/.python: pyproject.toml $(if $(realpath $(BIN)/python),,missing)
	@packaging/check-python $(BIN)/python 2>/dev/null || { \
	  packaging/check-python '$(PYTHON)' && echo 'Making .venv with $(PYTHON)' && '$(PYTHON)' -m venv --clear .venv; }
	@touch $@

.venv/.run: .venv/.python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.run
