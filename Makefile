test: .venv/installed
	.venv/bin/pytest

.venv/installed: pyproject.toml
	python3 -m venv .venv
	.venv/bin/pip install --quiet uv
	.venv/bin/uv pip install --quiet --python .venv/bin/python --editable . --group dev
	touch $@
