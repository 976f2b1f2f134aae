PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench gpu picture

demo: .venv/installed
	$(BIN)/safeaug demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python benchmarks/engine.py

gpu: .venv/installed
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'no CUDA GPU found'"
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/gpu.py

picture: .venv/installed
	$(BIN)/python docs/figures/report.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
