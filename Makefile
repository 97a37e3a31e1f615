BIN := .venv/bin

.PHONY: demo test check install constraints

# The whole loop on creditcard.csv, or on your own data: make demo FILE=transactions.csv
demo: install
	$(BIN)/fraudstream demo $(if $(FILE),"$(FILE)")

test: install
	$(BIN)/pytest

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	sh scripts/install.sh
	@touch $@

# Pins new dependencies and keeps the other pins. With UPGRADE=1, every pin moves to the newest.
constraints:
	@test -x $(BIN)/uv || sh scripts/install.sh
	$(BIN)/uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make constraints" --quiet \
		$(if $(UPGRADE),--upgrade) --output-file constraints.txt
