PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-mail-servers lint docs deb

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
	packaging/build-deb

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.run
