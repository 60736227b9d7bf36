PYTHON ?= python$(file <.python-version)
BIN := .venv/bin

.PHONY: install demo test test-all lint bench keys

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/factory demo out/demo

test: MARKS := not slow
test test-all: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder -m '$(MARKS)'

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.installed-dev .venv/peers/.installed
	$(BIN)/python -m benchmarks.speed --peers .venv/peers/bin/python $(ARGS)

# Apart, since they bring another build of OpenCV.
.venv/peers/.installed:
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet datumaro supervision
	touch $@

keys: .venv/.installed
	$(BIN)/python -m docs.keys > docs/keys.md

.venv/.installed-dev: EXTRAS := [dev]
.venv/.installed .venv/.installed-dev: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.$(EXTRAS)'
	@# A torchvision built for another torch installs cleanly, and fails only here.
	$(BIN)/python -c "import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)"
	touch $@
